/* What the inputs of a merge tell about the compiler that made them, and so which version to write.
 *
 * An indexed version is more than a layout. For front-end profiles it tells clang how to hash functions and
 * number their counters, and for MC/DC what the bits of a bitmap mean. docs/versions.md has the rules. */
#ifndef PK_INSTR_ORIGIN_H
#define PK_INSTR_ORIGIN_H

#include "base/filetype.h"
#include "instr/record.h"

enum {
    /* Before clang 22, one digest in 16 is narrow by chance. This many without a wide one settle it. */
    PK_CONCLUSIVE_DIGESTS = 3
};

/* What the records of one input show. Zero it, then pass each to pk_evidence_add. */
struct pk_evidence {
    size_t n_rust_functions, n_other_functions;
    size_t n_wide_digests, n_narrow_digests;
    uint64_t narrow_digests[PK_CONCLUSIVE_DIGESTS]; /* each once, as a template's instances share theirs */
    bool has_bitmaps;
};

/* A zeroed struct knows nothing. */
struct pk_origin {
    uint8_t readable_version;             /* the newest that every input's compiler surely reads */
    uint8_t oldest_wanted, newest_wanted; /* by the front-end inputs that leave no doubt */
    bool may_be_clang_10_to_12, may_be_clang_22;
    bool has_clang_18_bitmaps, has_later_bitmaps;
};

/* What is to be written, as far as it limits the version. */
struct pk_contents {
    uint64_t flags;
    bool has_binary_ids, has_traces, has_bitmaps, has_vtables, has_uniformity;
};

/* Only front-end records tell anything. */
void pk_evidence_add(struct pk_evidence *evidence, struct pk_str name, uint64_t hash, bool has_bitmap);
/* Fails if the input's bitmaps cannot be combined with earlier ones. */
bool pk_origin_add(struct pk_origin *origin, enum pk_filetype type, uint32_t version, uint64_t flags,
                   const struct pk_evidence *evidence, struct pk_error *err);
/* The same for all the inputs that `other` has seen. */
bool pk_origin_join(struct pk_origin *origin, const struct pk_origin *other, struct pk_error *err);

/* The indexed version that the options ask for. For text, it only checks that the release can hold the
 * data. */
bool pk_origin_choose_version(const struct pk_origin *origin, const struct pk_contents *contents,
                              const struct pk_instr_write_opts *opts, uint32_t *version,
                              struct pk_error *err);

#endif
