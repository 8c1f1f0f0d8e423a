/* Works out what an input tells about the compiler that made it, from its version and its function hashes.
 * docs/formats.md has the rules. */
#ifndef PK_INSTR_FORMATS_EVIDENCE_H
#define PK_INSTR_FORMATS_EVIDENCE_H

#include "base/filetype.h"
#include "instr/model/origin.h"

enum {
    /* The hash of a large function is a digest: 64 bits wide up to clang 21, and narrowed to 60 bits by 22.
     * One old digest in 16 looks narrow by chance, so it takes this many, and no wide one, to be sure. */
    PK_CONCLUSIVE_DIGESTS = 3
};

/* What the records of one input show. Zero it, then pass each to pk_evidence_add. */
struct pk_evidence {
    size_t n_rust_functions, n_other_functions;
    size_t n_wide_digests, n_narrow_digests;
    uint64_t narrow_digests[PK_CONCLUSIVE_DIGESTS]; /* each once, as a template's instances share theirs */
    bool has_bitmaps;
};

static inline bool pk_hash_is_wide(uint64_t hash) {
    return hash >> 60 != 0;
}

/* The slow half of the next. */
void pk_evidence_weigh(struct pk_evidence *evidence, struct pk_str name, uint64_t hash);

/* Only front-end records tell anything. */
static inline void pk_evidence_add(struct pk_evidence *evidence, struct pk_str name, uint64_t hash,
                                   bool has_bitmap) {
    evidence->has_bitmaps |= has_bitmap;
    // More of the same would change nothing, and judging a name is a cache miss.
    bool has_enough = pk_hash_is_wide(hash) ? evidence->n_wide_digests > 0
                                            : evidence->n_narrow_digests >= PK_CONCLUSIVE_DIGESTS;
    if (!has_enough) pk_evidence_weigh(evidence, name, hash);
}

/* Fails if the input's bitmaps cannot be combined with earlier ones. */
bool pk_origin_add(struct pk_origin *origin, enum pk_filetype type, uint32_t version, uint64_t flags,
                   const struct pk_evidence *evidence, struct pk_error *err);
/* For front-end records that now have another build's hashes: what that build shows outranks the inputs. */
void pk_origin_retarget(struct pk_origin *origin, uint32_t raw_version, const struct pk_evidence *evidence);
/* pk_origin_add for all the inputs that `other` has seen. */
bool pk_origin_join(struct pk_origin *origin, const struct pk_origin *other, struct pk_error *err);

#endif
