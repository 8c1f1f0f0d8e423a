/* A built program or shared library, as the tools that read profiles need to know it. This header is the way
 * in:
 *
 *     its file       sections, symbols and build id                   object/object.h
 *     lines          the source location and inlining of an address   program/dwarf.h
 *     probes         pseudo-probes and the call sites among them      program/probes.h
 *     instructions   where each starts, and where it can go           program/code.h
 *     functions      their names and address ranges                   below
 *     frames         inline stacks as numbers                         below
 *     blocks         the control-flow graph of a function             program/flow_graph.h
 *                    the blocks that clang lists for code layout      program/block_map.h
 *
 * program/correlate/ adds the counters of an instrumented program. Addresses are link-time addresses. Errors
 * name the file. One thread at a time. */
#ifndef PK_PROGRAM_PROGRAM_H
#define PK_PROGRAM_PROGRAM_H

#include "program/code.h"
#include "program/dwarf.h"
#include "program/probes.h"

/* A run of one function's code. A function has several if the compiler split its cold code off. Functions are
 * known by name, so static ones that share a name are also one function with several parts. */
struct pk_program_part {
    uint64_t start, end;
    uint32_t function; /* the number of its name */
    uint32_t symbol;   /* its index; set only with `functions_are_symbols` */
    bool is_entry;     /* a branch to its start is a call */
    bool is_renamed;   /* its symbol is not named as DWARF names it */
};

/* A place in a function, which may be inlined at another frame. */
struct pk_program_frame {
    uint32_t caller; /* a frame, or PK_NO_ID */
    uint32_t name;
    uint32_t line;          /* from the function's first */
    uint32_t discriminator; /* as DWARF has it */
};

/* What is known of the program. Callers only read it. */
struct pk_program {
    struct pk_object *object;
    struct pk_dwarf *dwarf;          /* NULL if there is no debug information */
    const struct pk_symbol *symbols; /* from the debug file, if the program was stripped */
    size_t n_symbols;
    bool has_probes;
    bool is_flow_sensitive; /* it was built with -mllvm -enable-fs-discriminator */

    /* Set by pk_program_find_code. */
    struct pk_code code; /* the value of a start is its symbol's index, or PK_NO_ID */
    bool uses_probes;
    size_t n_functions;            /* they have the first numbers among the names */
    struct pk_program_part *parts; /* by start; where the linker folded functions, the first stands for all */
    size_t n_parts;
    uint64_t first_page, first_code_page; /* of its segments: what unsymbolized profiles count from */

    struct pk_program_tables *tables; /* private */
};

/* ---- Opening ---- */

/* NULL, or a zeroed struct, gives the defaults. */
struct pk_program_opts {
    struct pk_object_opts object;
    struct pk_debug_search search;
};

/* Reads the symbols, and opens the debug information if there is any. That is enough to look up lines. */
struct pk_program *pk_program_open(const char *path, const struct pk_program_opts *opts,
                                   struct pk_error *err);
void pk_program_close(struct pk_program *program);

/* Fails, saying why there is none, if `dwarf` is NULL. */
bool pk_program_require_dwarf(const struct pk_program *program, struct pk_error *err);

/* The major release of gcc, such as 12, if gcc compiled all the code that has debug information; the newest,
 * if several did. Otherwise 0. Assembly is passed over. */
bool pk_program_gcc_release(struct pk_program *program, unsigned *release, struct pk_error *err);
/* The same for only the compiled file that holds the address. */
bool pk_program_gcc_release_at(struct pk_program *program, uint64_t address, unsigned *release,
                               struct pk_error *err);

/* ---- Functions and instructions ---- */

struct pk_program_code_opts {
    bool ignores_probes;
    bool only_dwarf_functions; /* else, with probes, symbols add the functions that DWARF lacks */
    bool only_symbols;         /* functions are their symbols, which is quick and needs no DWARF */
    /* For gcc. Its clones, such as f.isra.0, have no symbol of the function's name by which to tell the entry
     * part, but its DWARF lists that part first. */
    bool first_range_is_entry;
    /* Each function symbol is a function, under its whole name, as for a linker. DWARF is not read. */
    bool functions_are_symbols;
};

/* Lists the functions and prepares to decode instructions. Call it once, before anything below. */
bool pk_program_find_code(struct pk_program *program, const struct pk_program_code_opts *opts,
                          struct pk_error *err);

/* NULL where there is none. */
const struct pk_program_part *pk_program_part_at(const struct pk_program *program, uint64_t address);
/* The index of the first part that starts at or after the address, or `n_parts`. */
size_t pk_program_seek_part(const struct pk_program *program, uint64_t address);
/* PK_NO_ID where there is none. */
uint32_t pk_program_function_at(const struct pk_program *program, uint64_t address);

struct pk_str pk_program_name(const struct pk_program *program, uint32_t name);
/* PK_NO_ID if there is no such name. */
uint32_t pk_program_find_name(const struct pk_program *program, struct pk_str name);
/* Adds the name if it is new. PK_NO_ID when memory is out. */
uint32_t pk_program_intern_name(struct pk_program *program, struct pk_str name);

/* ---- Probes. Release `probes` whatever the result. ---- */

/* `wanted` has an element for each function, or is NULL for all; then pk_program_find_code is not needed. */
bool pk_program_read_probes(const struct pk_program *program, const bool *wanted, struct pk_probes *probes,
                            struct pk_error *err);
/* Only the names and checksums of the functions. */
bool pk_program_read_probe_descriptors(const struct pk_program *program, struct pk_probes *probes,
                                       struct pk_error *err);

/* ---- Frames. Equal frames have one number, so comparing inline stacks is comparing numbers. ---- */

/* The innermost frame of an instruction, or PK_NO_ID if the debug information says nothing of it. */
bool pk_program_frame_at(struct pk_program *program, uint64_t address, uint32_t *frame, struct pk_error *err);
struct pk_program_frame pk_program_frame(const struct pk_program *program, uint32_t frame);
/* PK_NO_ID when memory is out. */
uint32_t pk_program_intern_frame(struct pk_program *program, struct pk_program_frame frame);

/* The part of a discriminator of clang or rustc by which the compiler looks a line up. */
uint32_t pk_program_base_discriminator(const struct pk_program *program, uint32_t discriminator);
/* By the same: how many runs of the source's code one run of the instruction stands for, after unrolling. */
uint32_t pk_program_duplication_factor(const struct pk_program *program, uint32_t discriminator);

#endif
