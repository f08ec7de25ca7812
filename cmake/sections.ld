/* For strip.cmake.in: one section of each kind, in place of one for each template's instance. */
SECTIONS {
  .text 0 : { *(.text .text._Z*) }
  .rodata 0 : { *(.rodata .rodata._Z*) }
  .data.rel.ro 0 : { *(.data.rel.ro .data.rel.ro.*) }
  .gcc_except_table 0 : { *(.gcc_except_table .gcc_except_table.*) }
}
