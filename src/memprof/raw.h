/* A raw heap profile: one or more dumps of one process, each little-endian and laid out as
 *
 *     header     magic, version, size of the dump, and the offsets in it of the next three
 *     segments   u64 number; each is the start, end and load bias of some code, and its build id
 *     statistics u64 number; each is a stack's id, its statistics, and from version 4 a histogram
 *     stacks     u64 number; each is its id, u64 depth, and the addresses of its calls, innermost first
 */
#ifndef PK_MEMPROF_RAW_H
#define PK_MEMPROF_RAW_H

#include "base/input.h"
#include "memprof/model.h"

struct pk_heap_segment {
    uint64_t start, end, bias;
    struct pk_str build_id;
};

struct pk_raw_stack {
    const uint8_t *addresses;
    size_t depth;
};

struct pk_raw_context {
    uint64_t stack_id, offset;
    struct pk_heap_stats *stats;
    struct pk_raw_stack stack; /* without addresses if no dump has it */
};

/* Zero it, and set `keep_histograms` if wanted. It borrows from the input. */
struct pk_heap_run {
    bool keep_histograms;
    unsigned version, n_fields;
    bool has_build_ids;
    PK_VEC(struct pk_heap_segment) segments;
    PK_VEC(struct pk_raw_context) contexts;
    PK_VEC(struct pk_raw_stack) stacks;
    struct pk_map context_by_id, stack_by_id; /* indexes, plus one */
    struct pk_input input;                    /* if the run has taken it over */
    struct pk_arena arena;     /* for the statistics; a profile that stages the run takes it over */
    size_t n_stacks_in_binary; /* known once it is staged */
};

/* Errors do not name the file. Release the run even if this fails. */
bool pk_heap_run_read(struct pk_heap_run *run, struct pk_input *in, struct pk_error *err);
void pk_heap_run_deinit(struct pk_heap_run *run);

/* A segment's build id in hexadecimal, or "none". Using object/'s function would make a program that only
 * merges link the readers of object files, and zstd with them. */
struct pk_heap_id_text {
    char text[129];
};
struct pk_heap_id_text pk_heap_id_text(struct pk_str build_id);

/* Turns the addresses of runs into frames, and asks the binary about each address once. It takes the binary
 * over, and closes it at once when memory is out. */
struct pk_heap_symbolizer *pk_heap_symbolizer_new(const struct pk_heap_binary *binary);
void pk_heap_symbolizer_close(struct pk_heap_symbolizer *symbolizer);
/* With the profile's symbolizer, which may be NULL: the error then names the binary that is needed. */
bool pk_heap_stage_run(pk_memprof *profile, struct pk_heap_run *run, struct pk_error *err);
/* The name of a function in a frame that the symbolizer made. */
struct pk_str pk_heap_symbolizer_name(const struct pk_heap_symbolizer *symbolizer, uint64_t guid);

#endif
