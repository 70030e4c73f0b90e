# Defines systole::systemc: the SystemC library, with the definitions that C++20 code needs to link against it.

if(NOT TARGET SystemC::systemc)
  find_package(SystemCLanguage CONFIG QUIET)
endif()
if(TARGET SystemC::systemc)
  set(systemc_target SystemC::systemc)
elseif(DEFINED ENV{SYSTEMC_HOME})
  find_path(SYSTEMC_INCLUDE_DIR systemc PATHS $ENV{SYSTEMC_HOME}/include NO_DEFAULT_PATH REQUIRED)
  find_library(SYSTEMC_LIBRARY systemc PATHS $ENV{SYSTEMC_HOME} PATH_SUFFIXES lib lib64 lib-linux64 lib-linuxaarch64
               NO_DEFAULT_PATH REQUIRED)
  add_library(systole::systemc_home UNKNOWN IMPORTED)
  set_target_properties(systole::systemc_home PROPERTIES IMPORTED_LOCATION ${SYSTEMC_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${SYSTEMC_INCLUDE_DIR})
  set(systemc_target systole::systemc_home)
else()
  pkg_check_modules(SYSTOLE_SYSTEMC REQUIRED IMPORTED_TARGET systemc)
  set(systemc_target PkgConfig::SYSTOLE_SYSTEMC)
endif()

# The library exports a symbol that names the C++ standard it was built with, and its headers ask for the one that
# SC_CPLUSPLUS names. Only a link tells which that is.
if(NOT SYSTOLE_SC_CPLUSPLUS)
  foreach(standard 201703L 202002L 201402L 201103L)
    try_compile(linked
      SOURCE_FROM_CONTENT probe.cpp "#include <systemc>\nint sc_main(int, char**) { return 0; }\n"
      COMPILE_DEFINITIONS -DSC_CPLUSPLUS=${standard} LINK_LIBRARIES ${systemc_target} CXX_STANDARD 20
      OUTPUT_VARIABLE log NO_CACHE)
    if(linked)
      set(SYSTOLE_SC_CPLUSPLUS ${standard} CACHE STRING "The C++ standard that the SystemC library was built with")
      break()
    endif()
  endforeach()
  if(NOT SYSTOLE_SC_CPLUSPLUS)
    message(FATAL_ERROR "SystemC was found, but nothing links against it:\n${log}")
  endif()
endif()

add_library(systole::systemc INTERFACE IMPORTED)
target_link_libraries(systole::systemc INTERFACE ${systemc_target})
target_compile_definitions(systole::systemc INTERFACE SC_CPLUSPLUS=${SYSTOLE_SC_CPLUSPLUS} SC_INCLUDE_DYNAMIC_PROCESSES)
