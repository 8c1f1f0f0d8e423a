/* MemProf heap profiles: what programs built with -fmemory-profile write, and -fmemory-profile-use reads.
 *
 * An indexed profile holds one beside its counters, so it is merged and written with them:
 *
 *     pk_memprof *heap = pk_memprof_new(&opts, &err);
 *     merge_opts.memprof = heap;   // collects raw and YAML heap profiles, and those in indexed inputs
 *     write_opts.memprof = heap;
 */
#ifndef PROFKIT_MEMPROF_H
#define PROFKIT_MEMPROF_H

#include "profkit/instr.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pk_memprof_opts {
    PK_OPTS_HEAD;
    /** The program or shared library whose allocations raw profiles are to describe, or NULL. */
    const char *profiled_binary;
    /** The version to write, from 0 to 4. Without one, it is that of the LLVM release written for, or else
     *  one that holds the data and that the compiler of the inputs reads. */
    struct pk_setting version;
    bool full_schema; /**< write every statistic, not only those that the compiler uses */
    /** For testing compilers: unless 0, each allocation is made cold or not at random, from this seed. */
    uint32_t random_hotness_seed;
    PK_OPTS_TAIL;
};

/** An empty profile, which the caller closes. `opts` may be NULL. One merge at a time may add to it. */
PK_API pk_memprof *pk_memprof_new(const struct pk_memprof_opts *opts, struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_memprof_close(pk_memprof *profile);

#ifdef __cplusplus
}
#endif
#endif
