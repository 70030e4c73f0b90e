systole_layer(platforms array base catalog config cost gpu memory pod tpu)
target_link_libraries(systole_platforms PUBLIC systole::models PRIVATE PkgConfig::SYSTOLE_YAML)

file(MAKE_DIRECTORY ${SYSTOLE_DATA_DIR})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/presets ${SYSTOLE_DATA_DIR}/presets SYMBOLIC)
install(DIRECTORY presets DESTINATION share/systole)
