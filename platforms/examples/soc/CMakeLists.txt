cmake_minimum_required(VERSION 3.25)
project(soc LANGUAGES CXX)

find_package(systole 0.1 REQUIRED)

set(driver ${CMAKE_CURRENT_BINARY_DIR}/driver.elf)
add_custom_command(OUTPUT ${driver}
  COMMAND systole::systole cc ${CMAKE_CURRENT_SOURCE_DIR}/firmware/driver.cpp -o ${driver}
  DEPENDS firmware/driver.cpp firmware/request.hpp systole::systole VERBATIM)

add_executable(soc main.cpp ${driver})
target_link_libraries(soc PRIVATE systole::host systole::traces)
target_compile_definitions(soc PRIVATE DRIVER="${driver}")
