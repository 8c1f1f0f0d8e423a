/* The profiled binary: its code, its functions, and the source location of each instruction. */
#ifndef PK_PROGRAM_IMAGE_H
#define PK_PROGRAM_IMAGE_H

#include "profkit/gen.h"
#include "program/code.h"
#include "program/dwarf.h"
#include "program/probes.h"

/* Functions are known by name, so static ones that share a name are one function with several parts. */
struct pk_image_part {
    uint64_t start, end;
    uint32_t function; /* the number of its name */
    bool is_entry;     /* a branch to its start is a call */
    bool is_renamed;   /* its symbol is not named as DWARF names it */
};

/* A place in a function, which may be inlined at another frame. */
struct pk_image_frame {
    uint32_t caller; /* a frame, or PK_NO_ID */
    uint32_t name;
    uint32_t line; /* from the function's first */
    uint32_t discriminator;
};

enum pk_discriminator_style {
    PK_DISCRIMINATORS_PACKED, /* clang's: a base and a duplication factor */
    PK_DISCRIMINATORS_WHOLE,  /* flow-sensitive ones, and gcc's */
    PK_DISCRIMINATORS_IGNORED,
};

/* A zeroed struct can be released. */
struct pk_image {
    struct pk_object *elf;
    struct pk_dwarf *dwarf;   /* NULL if there is no debug information */
    struct pk_error no_dwarf; /* then the reason */
    struct pk_code code;      /* the value of a start is its symbol's index, or PK_NO_ID */
    const struct pk_symbol *symbols;
    size_t n_symbols;
    uint64_t first_page, first_code_page; /* what unsymbolized profiles count from */
    bool uses_probes, is_flow_sensitive;
    enum pk_discriminator_style discriminators;

    struct pk_interner names; /* the first n_functions are those of functions that have parts */
    size_t n_functions;
    struct pk_image_part *parts;  /* by start; where the linker folded functions, the first stands for all */
    struct pk_keyed *part_starts; /* parallel to `parts` */
    size_t n_parts;

    struct pk_interner frames;
    struct pk_map frame_by_address; /* to a frame plus two, so that PK_NO_ID is kept too */
    struct {
        uint64_t start, end;
        uint32_t frame;
    } last_row;
};

/* ---- image.c ---- */

bool pk_image_open(struct pk_image *program, const char *path, const struct pk_gen_opts *opts,
                   struct pk_error *err);
/* Its two steps. The first is enough to read lines: the second finds the functions' parts and their code. */
bool pk_image_open_debug_info(struct pk_image *program, const char *path, const struct pk_gen_opts *opts,
                              struct pk_error *err);
bool pk_image_find_code(struct pk_image *program, const struct pk_gen_opts *opts, struct pk_error *err);
void pk_image_deinit(struct pk_image *program);

/* NULL where there is none. */
const struct pk_image_part *pk_image_part_at(const struct pk_image *program, uint64_t address);
/* PK_NO_ID where there is none. */
uint32_t pk_image_function_at(const struct pk_image *program, uint64_t address);

/* `wanted` has an element for each function, or is NULL for all. */
bool pk_image_read_probes(const struct pk_image *program, const bool *wanted, struct pk_probes *probes,
                          struct pk_error *err);

static inline struct pk_str pk_image_name(const struct pk_image *program, uint32_t name) {
    return program->names.strings.items[name];
}

/* ---- frames.c ---- */

/* The innermost frame of an instruction, or PK_NO_ID if the debug information says nothing of it. */
bool pk_image_frame_at(struct pk_image *program, uint64_t address, uint32_t *frame, struct pk_error *err);
/* Equal frames have one number. PK_NO_ID when memory is out. */
uint32_t pk_image_intern_frame(struct pk_image *program, struct pk_image_frame frame);

static inline struct pk_image_frame pk_image_frame(const struct pk_image *program, uint32_t frame) {
    struct pk_image_frame result;
    memcpy(&result, program->frames.strings.items[frame].ptr, sizeof result);
    return result;
}

/* The part of a discriminator by which the compiler looks a line up. */
uint32_t pk_image_base_discriminator(const struct pk_image *program, uint32_t discriminator);
/* How many runs of the source's code one run of the instruction stands for, after unrolling. */
uint32_t pk_image_duplication_factor(const struct pk_image *program, uint32_t discriminator);

#endif
