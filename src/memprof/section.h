/* The MemProf section of an indexed profile. Offsets are from the start of the file.
 *
 *     header   the version (but for 0); the offsets of the parts; in 4 a summary, as u32 number of words
 *              and the words; the schema, as u64 number of fields and their u64 numbers
 *     0 to 2   tables of the functions, the frames, and in 2 the stacks; the latter two by their hashes
 *     3 and 4  an array of frames, a tree of stacks, a table of the functions, and in 4 the data accesses
 *
 * A table is buckets and an index, as for the counters. A function is u64 number of allocations, each a stack
 * and the schema's fields; then u64 number of calls, each a stack and in 4 a list of callees. There, a stack
 * is a list of frame hashes up to version 1, its own hash in 2, and then its u32 position in the tree.
 *
 * The tree is an array of u32. A stack is its depth, then indexes of frames, innermost first. A negative
 * number among them is a jump forward, to where another stack has the same callers. */
#ifndef PK_MEMPROF_SECTION_H
#define PK_MEMPROF_SECTION_H

#include "base/input.h"
#include "memprof/model.h"

/* The first version that has each thing. */
enum pk_heap_version {
    PK_HEAP_VERSION_WORD = 1,
    PK_HEAP_STACK_TABLE = 2,
    PK_HEAP_STACK_TREE = 3,
    PK_HEAP_CALLEES = 4, /* and the summary and data accesses */
    PK_HEAP_NEWEST = 4,
};

/* The offsets in the header, up to version 2 and from version 3. */
enum {
    PK_HEAP_FUNCTION_INDEX,
    PK_HEAP_FRAME_BUCKETS,
    PK_HEAP_FRAME_INDEX,
    PK_HEAP_STACK_BUCKETS,
    PK_HEAP_STACK_INDEX,
    PK_HEAP_MAX_OFFSETS
};
enum {
    PK_HEAP_TREE,
    PK_HEAP_TREE_FUNCTION_BUCKETS,
    PK_HEAP_TREE_FUNCTION_INDEX,
    PK_HEAP_DATA_ACCESSES,
};

static inline size_t pk_heap_offset_count(unsigned version) {
    return version == PK_HEAP_STACK_TABLE ? 5 : version == PK_HEAP_CALLEES ? 4 : 3;
}

struct pk_heap_format {
    unsigned version;
    uint32_t fields;
};

/* Stages the section. Errors do not name the file. */
bool pk_heap_section_read(pk_memprof *profile, struct pk_input *in, uint64_t offset, struct pk_error *err);
/* Fills an empty buffer with the section, which is to lie at `offset`. A failure is left in the buffer. */
void pk_heap_section_write(const pk_memprof *profile, struct pk_heap_format format, uint64_t offset,
                           struct pk_buffer *out);

/* The frames and stacks that the functions use. */
struct pk_heap_usage {
    uint32_t *frames, *stacks; /* their numbers, rising */
    size_t n_frames, n_stacks;
    uint64_t *frame_hashes; /* by number */
};

/* Writes the array of frames and then the tree, and fills `positions`, by stack number. False when memory is
 * out. */
bool pk_heap_tree_write(const pk_memprof *profile, const struct pk_heap_usage *usage, uint64_t *positions,
                        struct pk_buffer *out);

#endif
