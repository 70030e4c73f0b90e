# Warnings, and no contraction of a * b + c: results must not depend on whether the host has a fused multiply-add.
function(systole_compile_options target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -ffp-contract=off
                         $<$<BOOL:${SYSTOLE_WERROR}>:-Werror>)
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
  endforeach()
  if(sources)
    add_library(systole_${name} STATIC ${sources})
    target_include_directories(systole_${name} PUBLIC $<BUILD_INTERFACE:${root}>)
    systole_compile_options(systole_${name})
  else()
    add_library(systole_${name} INTERFACE)
    target_include_directories(systole_${name} INTERFACE $<BUILD_INTERFACE:${root}>)
  endif()
  add_library(systole::${name} ALIAS systole_${name})
endfunction()
