# Sets SYSTOLE_CLANG to the compiler of the kernels. It is false if there is none, or if the user sets it to OFF.

function(systole_clang_links_riscv result candidate)
  execute_process(COMMAND ${candidate} --version OUTPUT_VARIABLE about ERROR_QUIET)
  execute_process(COMMAND ${candidate} --target=riscv64-unknown-elf -nostdlib -fuse-ld=lld -x c++ /dev/null
                          -o ${PROJECT_BINARY_DIR}/CMakeFiles/riscv_probe
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed OR NOT about MATCHES "clang version ([0-9]+)" OR CMAKE_MATCH_1 LESS 18)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(SYSTOLE_CLANG NAMES clang++-19 clang++-20 clang++-18 clang++-21 clang++-22 clang++
             VALIDATOR systole_clang_links_riscv DOC "clang 18 or later, with lld; OFF to build no kernels")

if(NOT SYSTOLE_CLANG)
  if(SYSTOLE_TESTS OR SYSTOLE_BENCHMARKS)
    message(FATAL_ERROR "Systole's tests and benchmarks run kernels, so they need clang 18 or later, with lld.")
  endif()
  message(NOTICE "Systole builds no kernels without clang 18 or later and its lld. The hardware needs neither.")
endif()
