/* What both forms of recording share: where each process has the binary, and the way from a sample as
 * recorded to the caller. Events must come in the order in which they happened. */
#ifndef PK_GEN_PERF_TRACKER_H
#define PK_GEN_PERF_TRACKER_H

#include "base/intern.h"
#include "gen/perf/request.h"
#include "gen/perf/space.h"

/* The process of a sample that does not name one. */
#define PK_PERF_NO_PID UINT32_MAX

/* Executable memory, as a recording describes it. */
struct pk_perf_mapping {
    uint32_t pid;
    uint64_t start, size, file_offset;
    struct pk_str path, build_id; /* the id may be empty */
};

struct pk_perf_tracker {
    const char *path;
    const struct pk_perf_request *request;
    struct pk_warner warner;
    struct pk_perf_tally tally;
    bool caller_failed; /* the error came from the request's `take`, so the recording is not to blame */

    /* The branches and call stack of the sample being read, in run-time addresses. */
    PK_VEC(struct pk_perf_branch) branches;
    PK_VEC(uint64_t) frames;

    bool is_text;
    bool has_prefixes; /* the text has addresses of the form BUILD_ID:0xADDRESS, which need no mappings */
    /* Text may leave out a sample's process, a fork, or all mappings. Such samples are looked up in the pool.
     * Until the first mapping, it has the binary at its link-time addresses. It also holds the kernel, which
     * all processes share. */
    struct pk_perf_pool pool;
    struct pk_perf_spaces spaces; /* by process */

    struct pk_interner files; /* whose build id is known */
    PK_VEC(struct pk_str) build_id_by_file;

    /* To explain a binary that is never mapped. */
    struct pk_interner programs;
    struct pk_str other_build_id;
};

bool pk_perf_tracker_start_text(struct pk_perf_tracker *tracker, struct pk_error *err);
void pk_perf_tracker_deinit(struct pk_perf_tracker *tracker);

bool pk_perf_track_build_id(struct pk_perf_tracker *tracker, struct pk_str path, struct pk_str build_id,
                            struct pk_error *err);
bool pk_perf_track_mapping(struct pk_perf_tracker *tracker, const struct pk_perf_mapping *mapping,
                           struct pk_error *err);
bool pk_perf_track_fork(struct pk_perf_tracker *tracker, uint32_t parent, uint32_t child,
                        struct pk_error *err);
void pk_perf_track_exec(struct pk_perf_tracker *tracker, uint32_t pid);
/* Takes the tracker's branches and frames, and empties them. */
bool pk_perf_track_sample(struct pk_perf_tracker *tracker, uint32_t pid, uint64_t ip, uint64_t count,
                          struct pk_error *err);

#endif
