# Never built: it gives the lint these files' flags.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz_sources PRIVATE systole::compiler)
target_compile_definitions(fuzz_sources PRIVATE SYSTOLE_FUZZ_TARGET=fuzz_npy)
systole_compile_options(fuzz_sources)

if(NOT SYSTOLE_FUZZ)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "SYSTOLE_FUZZ needs libFuzzer; configure with -DCMAKE_CXX_COMPILER=clang++-19")
endif()

# A fuzzer holds only the sources that its reader needs, so no layer has to be built with the sanitizers.
function(systole_fuzz_sources target)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE patterns)
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  target_sources(${target} PRIVATE ${found})
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:systole_compiler,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_compile_options(${target} PRIVATE -gline-tables-only -ffunction-sections -fno-sanitize-recover=all
                         -fsanitize=fuzzer-no-link,address,undefined)
  systole_compile_options(${target})
endfunction()

add_library(fuzz_common OBJECT)
systole_fuzz_sources(fuzz_common models/common/text.cpp platforms/config/text_file.cpp platforms/config/quantity.cpp
                     models/numerics/data_type.cpp models/numerics/element.cpp sw/host/tensor.cpp
                     tests/fuzz/input_file.cpp)
add_custom_target(fuzzers)

function(systole_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 its "" "" LINKS)
  add_executable(fuzz_${name} entry.cpp)
  systole_fuzz_sources(fuzz_${name} tests/fuzz/${name}_fuzz.cpp ${its_UNPARSED_ARGUMENTS})
  target_compile_definitions(fuzz_${name} PRIVATE SYSTOLE_FUZZ_TARGET=fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_common ${its_LINKS})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined -Wl,--gc-sections)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

systole_fuzzer(csv platforms/config/csv_*.cpp)
systole_fuzzer(elf models/scalar/elf_file.cpp LINKS PkgConfig::SYSTOLE_ELF)
systole_fuzzer(gdb sw/host/gdb/*.cpp)
systole_fuzzer(npy sw/host/npy*.cpp sw/host/checked_cast.cpp sw/host/reorder.cpp models/numerics/convert.cpp
               models/numerics/widen.cpp LINKS PkgConfig::SYSTOLE_HWY)
systole_fuzzer(ptx models/gpu/ptx/syntax/*.cpp models/gpu/ptx/types.cpp)
systole_fuzzer(quantity sw/cli/sweep_values.cpp)
systole_fuzzer(stablehlo sw/compiler/stablehlo/syntax/*.cpp)
systole_fuzzer(trace sw/host/trace/trace_reader.cpp)
systole_fuzzer(yaml platforms/config/flat_yaml.cpp platforms/config/ini_file.cpp LINKS PkgConfig::SYSTOLE_YAML)
