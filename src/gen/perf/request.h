/* What the reader of recordings is asked for, and what it hands back. */
#ifndef PK_GEN_PERF_REQUEST_H
#define PK_GEN_PERF_REQUEST_H

#include "base/job.h"

/* Stands for any address that is not in an executable segment of the binary. */
#define PK_PERF_OUTSIDE UINT64_MAX

/* An executable PT_LOAD segment: p_vaddr, p_offset, p_memsz. */
struct pk_perf_segment {
    uint64_t address, file_offset, size;
};

/* A mapped file is this binary if their build ids agree or, where either lacks one, their base names do. */
struct pk_perf_binary {
    const char *path;
    struct pk_str build_id; /* raw bytes; may be empty */
    const struct pk_perf_segment *segments;
    size_t n_segments;
    bool is_kernel;
    uint64_t text_address; /* of a kernel's .text, where that does not start its first segment; else 0 */
};

struct pk_perf_branch {
    uint64_t from, to;
};

/* Valid during the call that hands it over. At least one of its addresses is inside the binary. A recording
 * with branch stacks may also hold samples whose stack is empty. */
struct pk_perf_sample {
    uint64_t count; /* 1, or the repeat count of aggregated text */
    uint64_t ip;
    const struct pk_perf_branch *branches; /* the taken branches, newest first */
    size_t n_branches;
    const uint64_t *frames; /* the call stack: the sampled address, then return addresses, innermost first */
    size_t n_frames;
};

/* Returns false, with `err` filled, to end the reading. */
typedef bool pk_perf_sample_fn(void *context, const struct pk_perf_sample *sample, struct pk_error *err);

struct pk_perf_request {
    struct pk_perf_binary binary;
    bool has_pid; /* take the samples of one process only */
    uint32_t pid;
    /* In text, the build id by which `BUILD_ID:0xADDRESS` names the binary. NULL stands for the binary's own.
     */
    const char *address_prefix;
    pk_perf_sample_fn *take;
    void (*note_mapping)(void *context, struct pk_str path, uint64_t start); /* may be NULL */
    void *context;
    struct pk_job job; /* its progress counts bytes */
};

/* What became of the samples. */
struct pk_perf_tally {
    uint64_t n_samples;       /* the sum of the next four */
    uint64_t n_taken;         /* handed over */
    uint64_t n_other_process; /* left out by `pid` */
    uint64_t n_outside;       /* with no address in the binary */
    uint64_t n_unreadable;    /* of an event that has no addresses, or text that is no sample */
    uint64_t n_lost;          /* dropped by the kernel while recording, so not among n_samples */
    bool is_damaged;          /* a warning has named the place; the samples before it were handed over */
    bool binary_was_mapped;
};

#endif
