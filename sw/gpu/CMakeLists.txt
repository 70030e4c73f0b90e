# Every .cu here becomes kernels/NAME.ptx: for Hopper if NAME ends in _sm90, for Ada if in _sm89, else for all GPUs.
file(STRINGS compile_flags.txt flags)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compile_flags.txt)
# File names end up in the PTX and in diagnoses, so they must not depend on where the build is.
list(APPEND flags -ffile-prefix-map=${CMAKE_CURRENT_SOURCE_DIR}/= -Wall -Wextra $<$<BOOL:${SYSTOLE_WERROR}>:-Werror>)

file(MAKE_DIRECTORY ${SYSTOLE_DATA_DIR}/kernels)
file(GLOB sources CONFIGURE_DEPENDS *.cu)
set(kernels)
macro(systole_gpu_kernel name source)
  if("${name}" MATCHES "_sm90$")
    set(target --cuda-gpu-arch=sm_90a)
  elseif("${name}" MATCHES "_sm89$")
    set(target --cuda-gpu-arch=sm_89 --cuda-feature=+ptx84)
  else()
    set(target --cuda-gpu-arch=sm_80)
  endif()
  set(kernel ${SYSTOLE_DATA_DIR}/kernels/${name}.ptx)
  add_custom_command(OUTPUT ${kernel}
    COMMAND ${SYSTOLE_CLANG} ${flags} ${target} ${ARGN} -MD -MF ${name}.d -MT ${kernel} -S ${source} -o ${kernel}
    DEPENDS ${source} compile_flags.txt DEPFILE ${name}.d COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND kernels ${kernel})
endmacro()
foreach(source ${sources})
  get_filename_component(stem ${source} NAME_WE)
  systole_gpu_kernel(${stem} ${source})
  # Ring attention needs these for blocks whose last query and last key do not line up.
  if(stem MATCHES "^attention_(general|mma|wgmma)")
    systole_gpu_kernel(part_${stem} ${source} -DSYSTOLE_PART)
  endif()
endforeach()

# What `systole cc` builds users' kernels from. The headers that a kernel names out of habit add nothing to ours.
set(cuda ${SYSTOLE_DATA_DIR}/cuda)
foreach(name assert.h cassert cfloat climits cmath cstddef cstdint cstdio cuda.h cuda_bf16.h cuda_fp16.h
        cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h math.h stdio.h)
  file(CONFIGURE OUTPUT ${cuda}/standard/${name} CONTENT "#include \"../include/cuda.cuh\"\n")
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/cuda ${cuda}/include SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/compile_flags.txt ${cuda}/compile_flags.txt SYMBOLIC)
install(FILES compile_flags.txt DESTINATION share/systole/cuda)
install(DIRECTORY ${cuda}/standard DESTINATION share/systole/cuda)
install(DIRECTORY cuda/ DESTINATION share/systole/cuda/include)

add_custom_target(systole_gpu_kernels ALL DEPENDS ${kernels})
add_dependencies(systole_kernels systole_gpu_kernels)
install(FILES ${kernels} DESTINATION share/systole/kernels)
