# All the examples in one build. Each folder is also a project of its own.
cmake_minimum_required(VERSION 3.25)
project(systole_examples LANGUAGES CXX)

add_subdirectory(one_mxu)
add_subdirectory(soc)
add_subdirectory(rtl_array)
