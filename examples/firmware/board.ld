/* QEMU's mps2-an385, whose memory at 0 is RAM. The linker places the profile's sections by itself. On a board with
 * flash, the start-up code must also copy __llvm_prf_cnts and __llvm_prf_bits to RAM, as it does .data. */
SECTIONS {
    .vectors 0 : { KEEP(*(.vectors)) }
    .text : { *(.text*) }
    .rodata : { *(.rodata*) }
    .data : { *(.data*) }
    .bss : { *(.bss*) }
    /DISCARD/ : { *(.ARM.exidx*) }
    stack_top = 0x400000;
}
