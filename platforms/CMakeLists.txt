systole_layer(platforms array config tpu)
target_link_libraries(systole_platforms PUBLIC systole::models PRIVATE PkgConfig::SYSTOLE_YAML)
