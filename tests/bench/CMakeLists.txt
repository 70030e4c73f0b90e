find_package(benchmark REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SYSTOLE_BLAS REQUIRED IMPORTED_TARGET openblas)

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
add_executable(micro_benchmarks ${sources})
target_link_libraries(micro_benchmarks PRIVATE benchmark::benchmark_main systole::host PkgConfig::SYSTOLE_BLAS
                      PkgConfig::SYSTOLE_HWY)
target_include_directories(micro_benchmarks PRIVATE ..)
systole_compile_options(micro_benchmarks)
