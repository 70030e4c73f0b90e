cmake_minimum_required(VERSION 3.25)
project(rtl_array LANGUAGES CXX)

set(RTL_ROWS 5 CACHE STRING "Rows of PEs")
set(RTL_COLS 3 CACHE STRING "Columns of PEs")

find_package(systole 0.1 REQUIRED)
find_package(verilator REQUIRED)

add_library(verilated_array STATIC)
verilate(verilated_array SOURCES systolic_array.sv OPT_SLOW -O0
         VERILATOR_ARGS -Wall -O3 --x-assign fast --output-split-cfuncs 500 -GROWS=${RTL_ROWS} -GCOLS=${RTL_COLS})
# Generated code is not held to the project's warnings.
set_target_properties(verilated_array PROPERTIES SYSTEM ON)
target_compile_options(verilated_array PRIVATE -w)

foreach(program rtl_array rtl_speed)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE verilated_array systole::models)
endforeach()
