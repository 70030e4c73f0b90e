# cmake -DBUILD=build -P cmake/build_examples.cmake
#
# Installs a build tree, moves the install to BUILD/examples/prefix, and builds the examples against that in
# BUILD/examples/build, with the tree's compiler and SystemC. With -DSIDE=N it builds only rtl_speed, optimised and for
# N x N PEs, in BUILD/examples/speed. Files keep their times, so a second run builds only what has changed.
cmake_minimum_required(VERSION 3.25)
get_filename_component(BUILD ${BUILD} ABSOLUTE)
set(work ${BUILD}/examples)

function(run)
  execute_process(COMMAND ${CMAKE_COMMAND} ${ARGN} OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed)
  if(failed)
    message(NOTICE "${log}")
    message(FATAL_ERROR "cmake ${ARGN} failed")
  endif()
endfunction()

file(REMOVE_RECURSE ${work}/staging ${work}/prefix)
run(--install ${BUILD} --prefix ${work}/staging)
file(RENAME ${work}/staging ${work}/prefix)

load_cache(${BUILD} READ_WITH_PREFIX "tree_" CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS
           SystemCLanguage_DIR SYSTOLE_WERROR)
set(options -S ${CMAKE_CURRENT_LIST_DIR}/../platforms/examples -G Ninja -DCMAKE_PREFIX_PATH=${work}/prefix
    -DCMAKE_CXX_COMPILER=${tree_CMAKE_CXX_COMPILER} -DCMAKE_CXX_COMPILER_LAUNCHER=${tree_CMAKE_CXX_COMPILER_LAUNCHER}
    -DSystemCLanguage_DIR=${tree_SystemCLanguage_DIR})
if(SIDE)
  run(${options} -B ${work}/speed -DCMAKE_BUILD_TYPE=Release -DRTL_ROWS=${SIDE} -DRTL_COLS=${SIDE})
  run(--build ${work}/speed --parallel 1 --target rtl_speed)
else()
  run(${options} -B ${work}/build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_COMPILE_WARNING_AS_ERROR=${tree_SYSTOLE_WERROR}
      "-DCMAKE_CXX_FLAGS=${tree_CMAKE_CXX_FLAGS} -Wall -Wextra -Wconversion")
  run(--build ${work}/build --parallel 1)
endif()
