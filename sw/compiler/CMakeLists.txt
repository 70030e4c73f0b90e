systole_layer(compiler .)
target_link_libraries(systole_compiler PUBLIC systole::host PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
