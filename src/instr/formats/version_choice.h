/* Chooses the indexed version to write. docs/formats.md has the rules. */
#ifndef PK_INSTR_FORMATS_VERSION_CHOICE_H
#define PK_INSTR_FORMATS_VERSION_CHOICE_H

#include "instr/model/origin.h"
#include "profkit/instr.h"

/* What is to be written, as far as it limits the version. */
struct pk_contents {
    uint64_t flags;
    bool has_binary_ids, has_traces, has_bitmaps, has_vtables, has_uniformity;
    size_t n_narrow_digests; /* see evidence.h; counted only if the origin may be clang 22 */
};

/* The indexed version that the options ask for. For text, it only checks that the release can hold the
 * data. */
bool pk_origin_choose_version(const struct pk_origin *origin, const struct pk_contents *contents,
                              const struct pk_instr_write_opts *opts, uint32_t *version,
                              struct pk_error *err);

#endif
