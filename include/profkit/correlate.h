/* Correlation: merging the raw profiles of programs built with -mllvm -profile-correlate, which hold only
 * counters. A correlator finds out whose counters they are from the program's file, which it reads once.
 * Give it to pk_instr_merge in `pk_instr_merge_opts.correlator`. */
#ifndef PROFKIT_CORRELATE_H
#define PROFKIT_CORRELATE_H

#include "profkit/instr.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Where the program describes its counters: the value of -profile-correlate. */
enum pk_correlation {
    PK_CORRELATE_DETECT,
    PK_CORRELATE_DEBUG_INFO,
    PK_CORRELATE_BINARY,
};

struct pk_correlator_opts {
    PK_OPTS_HEAD;
    enum pk_correlation kind;
    /** Unstripped programs and shared libraries, or their debug files. Build ids pair them with profiles. */
    const char *const *files;
    size_t n_files;
    /** With no files, each profile's is sought by build id: in DIRECTORY/.build-id/, by default under
     *  /usr/lib/debug, and then, if asked for, on the servers in DEBUGINFOD_URLS. */
    const char *const *directories;
    size_t n_directories;
    bool use_debuginfod;
    unsigned max_warnings; /**< about the functions of one file; 0 is no limit */
    PK_OPTS_TAIL;
};

/** Reads the files. The directories are borrowed until the caller closes the result. One merge at a time may
 *  use it. */
PK_API pk_correlator *pk_correlator_open(const struct pk_correlator_opts *opts, struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_correlator_close(pk_correlator *correlator);

#ifdef __cplusplus
}
#endif
#endif
