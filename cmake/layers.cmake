# Warnings, and no contraction of a * b + c: results must not depend on whether the host has a fused multiply-add.
function(systole_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -ffp-contract=off
                         $<$<BOOL:${SYSTOLE_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 sees overlapping copies in std::string's own code at -O3: its bug 105329.
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
  if(NOT PROJECT_IS_TOP_LEVEL)
    # These come after the enclosing project's flags. Unoptimised, every SIMD operation would be a call.
    set(unoptimised $<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>)
    target_compile_options(${target} BEFORE PRIVATE -fno-fast-math $<$<AND:$<BOOL:${SYSTOLE_OPTIMIZE}>,${unoptimised}>:-O2>)
  endif()
endfunction()

# Compiles the target's sources in the groups that .ci/join.py chose. Further arguments are options for SYSTOLE_QUICK.
function(systole_join target)
  if(SYSTOLE_QUICK)
    target_compile_options(${target} PRIVATE ${ARGN})
  endif()
  if(NOT SYSTOLE_JOIN)
    return()
  endif()
  # GCC takes an included source for a header, in which types of anonymous namespaces would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  include(${PROJECT_BINARY_DIR}/groups/${target}.cmake OPTIONAL)
endfunction()

# systole_layer(NAME FOLDER...) makes the library systole::NAME from the sources in the folders.
#
# Headers sit beside their sources. The layer's include root holds one link per folder, so they are included as
# <systole/FOLDER/...>, as they are once installed, and only by targets that link the layer.
function(systole_layer name)
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root}/systole)
  set(sources)
  foreach(folder ${ARGN})
    get_filename_component(path ${folder} ABSOLUTE)
    get_filename_component(leaf ${path} NAME)
    file(CREATE_LINK ${path} ${root}/systole/${leaf} SYMBOLIC)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${path}/*.cpp)
    list(APPEND sources ${found})
    install(DIRECTORY ${path}/ DESTINATION include/systole/${leaf} FILES_MATCHING PATTERN *.hpp)
  endforeach()
  if(sources)
    add_library(systole_${name} STATIC ${sources})
    target_include_directories(systole_${name} PUBLIC $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:include>)
    systole_compile_options(systole_${name})
    # A user's shared library may take the layer in. The flag lets it be inlined as it would be in a program.
    set_target_properties(systole_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_compile_options(systole_${name} PRIVATE -fno-semantic-interposition)
  else()
    add_library(systole_${name} INTERFACE)
    target_include_directories(systole_${name} INTERFACE $<BUILD_INTERFACE:${root}> $<INSTALL_INTERFACE:include>)
    target_compile_features(systole_${name} INTERFACE cxx_std_20)
  endif()
  add_library(systole::${name} ALIAS systole_${name})
  set_target_properties(systole_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY SYSTOLE_LAYERS systole_${name})
endfunction()
