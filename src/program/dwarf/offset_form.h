/* With -mllvm -minimize-addr-in-v5=Form, clang writes addresses in a form of its own,
 * DW_FORM_LLVM_addrx_offset: an index into .debug_addr, then four bytes to add. libdw cannot step over a form
 * that it does not know. The same bytes can be described as two standard attributes, so the descriptions (the
 * abbreviations) are rewritten. */
#ifndef PK_PROGRAM_DWARF_OFFSET_FORM_H
#define PK_PROGRAM_DWARF_OFFSET_FORM_H

#include "base/arena.h"
#include "base/str.h"

/* The attribute that then holds what to add to DW_AT_low_pc. It is the last that DWARF leaves to vendors. */
#define PK_AT_LOW_PC_OFFSET 0x3fff

/* If any abbreviation has that form, replaces both sections by copies in `arena`, and sets `*is_changed`.
 * Damage is left for libdw to report. False when memory is out. */
bool pk_respell_offset_form(struct pk_str *abbreviations, struct pk_str *info, bool swap,
                            struct pk_arena *arena, bool *is_changed);

#endif
