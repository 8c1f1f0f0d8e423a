/* What merges of every kind of profile share: the inputs, and the account of those left out.
 * pipeline.h has the whole of `profkit merge`. */
#ifndef PROFKIT_MERGE_H
#define PROFKIT_MERGE_H

#include "profkit/base.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pk_profile_kind {
    PK_PROFILE_DETECT, /**< by the first bytes of the files */
    PK_PROFILE_INSTR,
    PK_PROFILE_SAMPLE,
    PK_PROFILE_HEAP, /**< MemProf's, which is merged and written with instrumentation profiles */
};

struct pk_merge_input {
    const char *path; /**< "-" is standard input, for one input at most */
    uint64_t weight;  /**< multiplies the counts; 0 counts as 1 */
};

/** When unusable inputs fail a merge. One that is left out is reported as a warning, and adds nothing. */
enum pk_failure_mode {
    PK_FAIL_IF_ANY,
    PK_FAIL_IF_ALL,
    PK_FAIL_NEVER,
};

/** An empty file never fails a merge, but it is what a killed process leaves, so it counts as left out. */
struct pk_merge_loss {
    uint64_t n_inputs, n_left_out, n_empty; /**< each includes the next */
    uint64_t input_bytes, left_out_bytes;
};

#ifdef __cplusplus
}
#endif
#endif
