file(GLOB readers CONFIGURE_DEPENDS *.cpp)
list(FILTER readers EXCLUDE REGEX entry.cpp)
add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL ${readers} ${PROJECT_SOURCE_DIR}/sw/cli/sweep_values.cpp)
target_link_libraries(fuzz_targets PUBLIC systole::compiler)
target_include_directories(fuzz_targets PRIVATE ..)
systole_compile_options(fuzz_targets)

# Only a sanitized build can link it. In any other, it gives the lint these files' flags.
add_executable(fuzzer EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
systole_compile_options(fuzzer)
