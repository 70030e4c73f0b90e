systole_layer(hal .)
