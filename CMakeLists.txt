cmake_minimum_required(VERSION 3.25)
project(systole VERSION 0.1.0 LANGUAGES CXX)

option(SYSTOLE_TESTS "Build the tests" OFF)
option(SYSTOLE_BENCHMARKS "Build the benchmarks" OFF)
option(SYSTOLE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
  endif()
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

# The build tree mirrors an install, so the program finds its data by one relative path in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(SYSTOLE_DATA_DIR ${PROJECT_BINARY_DIR}/share/systole)

add_subdirectory(sw/hal)
add_subdirectory(models)
add_subdirectory(platforms)
add_subdirectory(sw/host)

if(SYSTOLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SYSTOLE_BENCHMARKS)
  add_subdirectory(tests/bench)
endif()
