find_package(GTest REQUIRED)
include(GoogleTest)

set(slowdown 1)
if(SYSTOLE_SANITIZE)
  set(slowdown 10)
endif()
math(EXPR test_seconds "120 * ${slowdown}")
math(EXPR script_seconds "600 * ${slowdown}")

# SystemC elaborates once, so CTest gives each test a process of its own.
function(systole_test_binary name pattern)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${pattern})
  add_executable(${name} main.cpp ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock systole::conformance systole::compiler systole::traces
                        PkgConfig::SYSTOLE_HWY)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE SYSTOLE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                             SYSTOLE_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
  target_compile_options(${name} PRIVATE -O1)
  systole_compile_options(${name})
  systole_join(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT ${test_seconds})
endfunction()

systole_test_binary(plain_tests *_test.cpp)
systole_test_binary(systemc_tests *_sim.cpp)

# The command as users run it, with NumPy for the right answers. The first python3 on PATH may be a private one that
# lacks the system's packages.
function(systole_python_has_modules result candidate)
  execute_process(COMMAND ${candidate} -c "import numpy, pytest, yaml" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(SYSTOLE_PYTHON python3 HINTS /usr/bin VALIDATOR systole_python_has_modules REQUIRED
             DOC "Python 3 with NumPy, pytest and PyYAML")

file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME cli.${name} COMMAND ${SYSTOLE_PYTHON} -B -m pytest -q -ra -p no:cacheprovider ${script})
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT SYSTOLE=$<TARGET_FILE:systole> TIMEOUT ${script_seconds})
endforeach()
