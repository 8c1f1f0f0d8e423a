/* What a merge asks of the parts that read ELF files, which this part does not know. Each of their public
 * handles starts with its table of functions. */
#ifndef PK_INSTR_HOOKS_H
#define PK_INSTR_HOOKS_H

#include "base/buffer.h"
#include "base/filetype.h"
#include "profkit/instr.h"

struct pk_raw_header;

/* The sections that a module with only counters lacks, as it would have stored them, with deltas of zero. */
struct pk_raw_description {
    const char *path; /* of the file that they come from */
    const uint8_t *records;
    uint64_t n_records;
    struct pk_str names;
};

struct pk_correlator_hooks {
    /* For any thread. Runs of one binary get the same pointer. Errors do not name the profile. */
    const struct pk_raw_description *(*describe)(pk_correlator *correlator,
                                                 const struct pk_raw_header *header, struct pk_str build_id,
                                                 struct pk_error *err);
    /* Passes on the warnings so far, in an order that does not depend on threads. */
    void (*report)(pk_correlator *correlator, struct pk_warner warner);
};

static inline const struct pk_correlator_hooks *pk_correlator_hooks(const pk_correlator *correlator) {
    return (const struct pk_correlator_hooks *)correlator;
}

#endif
