/* The two origins are those of hal/memory_map.hpp. The loader checks the sizes against the platform's. */
ENTRY(_start)

PHDRS {
  code PT_LOAD FLAGS(5);
  data PT_LOAD FLAGS(6);
}

SECTIONS {
  . = 0x10000;
  .text : { *(.text .text.*) } :code

  . = 0x8000000;
  .data : {
    *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*)
    . = ALIGN(8);
    systole_constructors = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    systole_constructors_end = .;
  } :data
  .bss : { *(.sbss .sbss.* .bss .bss.* COMMON) } :data

  /DISCARD/ : { *(.eh_frame .comment) }
}
