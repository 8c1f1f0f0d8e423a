/* What both forms of recording share: where each process has the binary, and the way from a sample as
 * recorded to the caller. Events must come in the order in which they happened. */
#ifndef PK_GEN_PERF_TRACKER_H
#define PK_GEN_PERF_TRACKER_H

#include "base/intern.h"
#include "gen/perf/reader.h"
#include "gen/perf/stream.h"

/* The process of a sample that does not name one. */
#define PK_PERF_NO_PID UINT32_MAX

/* Executable memory, as a recording describes it. */
struct pk_perf_mapping {
    uint32_t pid;
    uint64_t start, size, file_offset;
    struct pk_str path, build_id; /* the id may be empty */
};

/* Run-time addresses that hold code of the binary. Adding `bias` gives the binary's own. */
struct pk_perf_window {
    uint64_t start, end, bias;
};

/* By address, without overlaps. */
typedef PK_VEC(struct pk_perf_window) pk_perf_space;

struct pk_perf_tracker {
    const char *path;
    const struct pk_perf_request *request;
    struct pk_perf_tally tally;
    bool caller_failed; /* so the error is not damage */

    /* The next sample's, in run-time addresses. */
    PK_VEC(struct pk_perf_branch) branches;
    PK_VEC(uint64_t) frames;

    /* Text may leave out a sample's process, a fork, or all mappings. Then `pool`, which has the newest
     * mapping of each address in any process, stands in; until there is one, it has the link-time
     * addresses. */
    bool is_text;
    pk_perf_space pool; /* also the kernel's, which every process shares */
    PK_VEC(pk_perf_space) spaces;
    struct pk_map space_by_pid;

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

/* data.c and script.c: the two forms, from the start of the stream. Errors do not name the file. */
bool pk_perf_read_data(struct pk_perf_tracker *tracker, struct pk_stream *stream, struct pk_error *err);
bool pk_perf_read_script(struct pk_perf_tracker *tracker, struct pk_stream *stream, struct pk_error *err);

#endif
