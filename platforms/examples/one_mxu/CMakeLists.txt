cmake_minimum_required(VERSION 3.25)
project(one_mxu LANGUAGES CXX)

find_package(systole 0.1 REQUIRED)

add_executable(one_mxu main.cpp)
target_link_libraries(one_mxu PRIVATE systole::models)
