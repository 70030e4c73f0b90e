systole_layer(traces report vcd)
target_link_libraries(systole_traces PUBLIC systole::common PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
