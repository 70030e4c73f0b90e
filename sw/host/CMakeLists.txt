systole_layer(host .)
target_link_libraries(systole_host PUBLIC systole::platforms PRIVATE PkgConfig::SYSTOLE_HWY)
