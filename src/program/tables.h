/* The private part of a pk_program. */
#ifndef PK_PROGRAM_TABLES_H
#define PK_PROGRAM_TABLES_H

#include "program/program.h"

struct pk_program_tables {
    struct pk_error no_dwarf;      /* why there is no debug information */
    struct pk_object *symbol_file; /* the program, or its debug file */
    struct pk_object *probe_file;  /* likewise */

    struct pk_interner names;
    struct pk_keyed *part_starts; /* the start of each of `parts`, and its index before they were sorted */

    struct pk_interner frames;
    struct pk_map frame_by_address; /* to a frame plus two, so that PK_NO_ID is kept too */
    struct {
        uint64_t start, end;
        uint32_t frame;
    } last_row; /* the addresses that share the frame that was last read */
};

#endif
