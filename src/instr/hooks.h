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

/* A merge calls the first two for one input at a time, in order. */
struct pk_memprof_hooks {
    /* Checks a raw or YAML heap profile, or an indexed profile's section, but does not add it yet. */
    bool (*read)(pk_memprof *profile, struct pk_input *in, enum pk_filetype type, uint64_t section_offset,
                 struct pk_error *err);
    bool (*commit)(pk_memprof *profile, struct pk_error *err);
    bool (*has_inputs)(const pk_memprof *profile);
    /* Fails if it cannot be written for that release, or else gives the oldest indexed version to put it
     * in. */
    bool (*plan)(const pk_memprof *profile, unsigned llvm_release, uint32_t *indexed_version,
                 struct pk_error *err);
    /* Fills an empty buffer with the section that is to lie at `offset`. A failure is left in the buffer. */
    void (*write)(const pk_memprof *profile, unsigned llvm_release, uint64_t offset, struct pk_buffer *out);
};

static inline const struct pk_memprof_hooks *pk_memprof_hooks(const pk_memprof *profile) {
    return (const struct pk_memprof_hooks *)profile;
}

#endif
