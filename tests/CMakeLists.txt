find_package(GTest REQUIRED)
include(GoogleTest)

# SystemC elaborates once, so CTest gives each test a process of its own.
function(systole_test_binary name pattern)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${pattern})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock systole::host)
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE SYSTOLE_SHARED_DIR="${PROJECT_SOURCE_DIR}/../shared")
  target_compile_options(${name} PRIVATE -O1)
  systole_compile_options(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
endfunction()

systole_test_binary(plain_tests *_test.cpp GTest::gtest_main PkgConfig::SYSTOLE_HWY)
systole_test_binary(systemc_tests *_sim.cpp GTest::gtest)
