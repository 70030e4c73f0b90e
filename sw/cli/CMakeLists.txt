file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(systole ${sources})
target_link_libraries(systole PRIVATE systole::compiler systole::traces Boost::program_options Boost::filesystem
                      nlohmann_json::nlohmann_json)
target_compile_definitions(systole PRIVATE SYSTOLE_VERSION="${PROJECT_VERSION}")
systole_compile_options(systole)
