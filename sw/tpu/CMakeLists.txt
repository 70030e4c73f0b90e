# Kernels are cross-compiled for the scalar core, whatever compiles the simulator.
file(STRINGS compile_flags.txt flags)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compile_flags.txt)
set(hal_root ${PROJECT_BINARY_DIR}/include/hal)
# File names end up in the image and in diagnoses, so they must not depend on where the build is.
list(APPEND flags -I${hal_root} -ffile-prefix-map=${hal_root}/= -ffile-prefix-map=${CMAKE_CURRENT_SOURCE_DIR}/=
     -ffile-compilation-dir=. -Wall -Wextra -Wconversion $<$<BOOL:${SYSTOLE_WERROR}>:-Werror>)

function(systole_firmware_object name)
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${SYSTOLE_CLANG} ${flags} -MD -MF ${name}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp -o ${name}.o
    DEPENDS ${name}.cpp compile_flags.txt DEPFILE ${name}.d COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

systole_firmware_object(runtime)
file(MAKE_DIRECTORY ${SYSTOLE_DATA_DIR}/kernels)
set(kernels)
foreach(name attention matmul softmax rmsnorm add copy collective sharded_matmul ring_attention graph)
  systole_firmware_object(${name})
  set(kernel ${SYSTOLE_DATA_DIR}/kernels/${name}.elf)
  add_custom_command(OUTPUT ${kernel}
    COMMAND ${SYSTOLE_CLANG} ${flags} -nostdlib -fuse-ld=lld -Wl,--gc-sections
            -T ${CMAKE_CURRENT_SOURCE_DIR}/kernel.ld ${name}.o runtime.o -o ${kernel}
    DEPENDS ${name}.o runtime.o kernel.ld COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND kernels ${kernel})
endforeach()

# What `systole cc` builds users' kernels from.
set(firmware ${SYSTOLE_DATA_DIR}/firmware)
file(MAKE_DIRECTORY ${firmware})
file(CREATE_LINK ${hal_root} ${firmware}/include SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_BINARY_DIR}/runtime.o ${firmware}/runtime.o SYMBOLIC)
foreach(name compile_flags.txt kernel.ld)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${firmware}/${name} SYMBOLIC)
endforeach()
install(FILES compile_flags.txt kernel.ld ${CMAKE_CURRENT_BINARY_DIR}/runtime.o DESTINATION share/systole/firmware)
install(DIRECTORY ../hal DESTINATION share/systole/firmware/include/systole FILES_MATCHING PATTERN *.hpp)

add_custom_target(systole_kernels ALL DEPENDS ${kernels})
install(FILES ${kernels} DESTINATION share/systole/kernels)
