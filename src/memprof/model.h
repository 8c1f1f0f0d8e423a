/* A heap profile in memory. Each function has the allocations made in it, or in code inlined into it, each
 * with its whole call stack; and the calls in it that lead to allocations. Frames and stacks are stored once,
 * and known by number. Functions are known by GUID, the MD5 of their names.
 *
 * A reader only stages what it finds, so that an input that fails adds nothing. The frames and stacks that it
 * leaves behind are never written. */
#ifndef PK_MEMPROF_MODEL_H
#define PK_MEMPROF_MODEL_H

#include "base/intern.h"
#include "base/str.h"
#include "memprof/data_access.h"
#include "memprof/setup.h"
#include "memprof/stats.h"
#include "profkit/memprof.h"
#include "profkit/sample.h"

enum {
    PK_HEAP_FRAME_BYTES = 17,
    /* The runtime records 256 calls, each with those inlined into it. */
    PK_HEAP_MAX_DEPTH = 16384,
};

#define PK_HEAP_PREFETCH_DISTANCE ((size_t)8)

struct pk_heap_frame {
    uint64_t guid;
    uint32_t line_offset, column; /* the line counts from the function's first */
    bool is_inlined;
};

struct pk_heap_stack {
    const uint32_t *frames; /* innermost first */
    size_t depth;
};

struct pk_heap_allocation {
    uint32_t stack;
    const struct pk_heap_stats *stats;
};

struct pk_heap_call {
    uint32_t stack; /* of one instruction: its frame, and those that it is inlined into */
    uint32_t n_callees;
    const uint64_t *callees;
};

struct pk_heap_function {
    uint64_t guid;
    PK_VEC(struct pk_heap_allocation) allocations;
    PK_VEC(struct pk_heap_call) calls;
    /* The latest input that added to it, from 1, and what it had before that. */
    size_t last_input, n_earlier_allocations, n_earlier_calls;
};

/* An allocation or a call of a function, as a reader found it. An entry with neither statistics nor `is_call`
 * only says that the function exists. */
struct pk_heap_entry {
    uint64_t guid;
    struct pk_heap_call call; /* its stack is also an allocation's */
    const struct pk_heap_stats *stats;
    bool is_call;
};

/* In the order stored. */
enum pk_heap_summary_word {
    PK_HEAP_N_CONTEXTS,
    PK_HEAP_N_COLD,
    PK_HEAP_N_HOT,
    PK_HEAP_MAX_COLD_SIZE,
    PK_HEAP_MAX_WARM_SIZE,
    PK_HEAP_MAX_HOT_SIZE,
    PK_HEAP_SUMMARY_WORDS
};

struct pk_heap_summary {
    uint64_t words[PK_HEAP_SUMMARY_WORDS];
};

/* What a reader has found in one input. Its pointers lead into the profile's arena. */
struct pk_heap_stage {
    PK_VEC(struct pk_heap_entry) entries;
    pk_data_facts data;
    uint32_t fields;          /* a bit for each statistic that it has */
    unsigned compiler_fields; /* how many statistics its compiler knows */
    bool has_summary;
    struct pk_heap_summary summary;
};

/* The sequence of glibc's rand, which is what llvm-profdata draws random hotness from. */
struct pk_heap_coin {
    uint32_t words[31];
    unsigned next;
};

struct pk_memprof {
    struct pk_memprof_opts opts;
    struct pk_heap_thresholds thresholds;
    struct pk_heap_symbolizer *symbolizer; /* or NULL */

    struct pk_interner frames; /* as stored in files */
    struct pk_interner stacks; /* as arrays of frame numbers */
    PK_VEC(struct pk_heap_function) functions;
    struct pk_map function_by_guid, call_by_place; /* indexes, plus one */
    struct pk_data_access data;
    size_t n_inputs;
    uint32_t fields;          /* a bit for each statistic that every input has */
    unsigned compiler_fields; /* how many the newest compiler of the inputs knows */
    bool has_callees;

    struct pk_heap_stage stage;
    struct pk_heap_coin coin;
    struct pk_arena arena;
};

/* A name without the suffixes that optimisers add. Its hash is the function's GUID. */
static inline struct pk_str pk_heap_canonical_name(struct pk_str name) {
    return pk_sample_canonical_name(name, true);
}

/* These give a number, or PK_NO_ID when memory is out. */
uint32_t pk_heap_intern_frame(pk_memprof *profile, struct pk_heap_frame frame);
static inline uint32_t pk_heap_intern_stack(pk_memprof *profile, const uint32_t *frames, size_t depth) {
    return pk_intern(&profile->stacks,
                     (struct pk_str){depth ? (const char *)frames : "", depth * sizeof *frames});
}

static inline struct pk_heap_frame pk_heap_frame_from(const void *stored) {
    const uint8_t *bytes = stored;
    return (struct pk_heap_frame){pk_load_le64(bytes), pk_load_le32(bytes + 8), pk_load_le32(bytes + 12),
                                  bytes[16] != 0};
}

static inline struct pk_heap_frame pk_heap_frame(const pk_memprof *profile, uint32_t number) {
    return pk_heap_frame_from(profile->frames.strings.items[number].ptr);
}

static inline struct pk_heap_stack pk_heap_stack(const pk_memprof *profile, uint32_t number) {
    struct pk_str bytes = profile->stacks.strings.items[number];
    return (struct pk_heap_stack){(const uint32_t *)bytes.ptr, bytes.len / sizeof(uint32_t)};
}

/* A function's allocations have their statistics and stacks all over memory, so a loop over them asks for
 * those of later ones. */
static PK_ALWAYS_INLINE void pk_heap_prefetch_allocations(const pk_memprof *profile,
                                                          const struct pk_heap_function *function,
                                                          size_t index) {
    if (index + 2 * PK_HEAP_PREFETCH_DISTANCE >= function->allocations.count) return;
    const struct pk_heap_allocation *soon = &function->allocations.items[index + PK_HEAP_PREFETCH_DISTANCE];
    __builtin_prefetch(&profile->stacks.strings.items[soon[PK_HEAP_PREFETCH_DISTANCE].stack]);
    __builtin_prefetch(profile->stacks.strings.items[soon->stack].ptr);
    pk_heap_prefetch_stats(soon->stats);
}

static inline bool pk_heap_stage_entry(pk_memprof *profile, struct pk_heap_entry entry,
                                       struct pk_error *err) {
    if (entry.call.stack == PK_NO_ID) return pk_fail_nomem(err);
    return pk_vec_push(&profile->stage.entries, entry) || pk_fail_nomem(err);
}

/* Empties the stage, for the next input. */
void pk_heap_begin_input(pk_memprof *profile);
/* Adds the stage to the profile. False when memory is out, here and below. */
bool pk_heap_add_stage(pk_memprof *profile);

/* Changes the allocations of the latest input. */
bool pk_heap_randomize_hotness(pk_memprof *profile);
bool pk_heap_summarize(const pk_memprof *profile, struct pk_heap_summary *summary);

#endif
