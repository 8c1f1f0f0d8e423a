#include "instr/formats/evidence.h"

#include "base/str.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/raw_format.h"
#include "profkit/instr.h"

enum {
    RAW_OF_CLANG_10_TO_12 = 5,
    RAW_OF_CLANG_19_TO_22 = 10,
};

/* The hash of a small function is up to ten codes of six bits, each from 1 to 32, and the same in every
 * clang. That of a larger one is an MD5 digest, which clang 22 narrows to 60 bits. */
static bool is_digest(uint64_t hash) {
    if (hash >> 48 == 0) return false;
    for (; hash; hash >>= 6)
        if ((hash & 63) == 0 || (hash & 63) > 32) return true;
    return false;
}

/* rustc hashes in its own way, and uses front-end profiles only for coverage, where the version is no
 * matter. */
static bool is_rust(struct pk_str name) {
    const size_t legacy_tail = sizeof "17h0123456789abcdefE" - 1;
    return pk_str_starts_with(name, PK_STR("_R")) ||
           (name.len > legacy_tail && memcmp(name.ptr + name.len - legacy_tail, "17h", 3) == 0);
}

static void add_narrow_digest(struct pk_evidence *evidence, uint64_t hash) {
    for (size_t i = 0; i < evidence->n_narrow_digests; i++)
        if (evidence->narrow_digests[i] == hash) return;
    evidence->narrow_digests[evidence->n_narrow_digests++] = hash;
}

void pk_evidence_weigh(struct pk_evidence *evidence, struct pk_str name, uint64_t hash) {
    if (is_rust(name)) {
        evidence->n_rust_functions++;
        return;
    }
    evidence->n_other_functions++;
    if (pk_hash_is_wide(hash))
        evidence->n_wide_digests++;
    else if (is_digest(hash))
        add_narrow_digest(evidence, hash);
}

/* The version that a front-end input's compiler needs, or 0 if it leaves that open. */
static uint8_t wanted_version(struct pk_origin *origin, enum pk_filetype type, uint32_t version,
                              const struct pk_evidence *e) {
    bool is_raw = type == PK_FILE_INSTR_RAW, is_indexed = type == PK_FILE_INSTR_INDEXED;
    if (is_raw && version < RAW_OF_CLANG_19_TO_22) {
        origin->may_be_clang_10_to_12 |= version == RAW_OF_CLANG_10_TO_12 && e->n_other_functions > 0;
        return PK_MIN(pk_raw_format_of(version)->oldest_indexed, PK_INDEXED_LOGICAL_OPERATOR_COUNTERS);
    }
    if (is_indexed && version < PK_INDEXED_LOGICAL_OPERATOR_COUNTERS)
        return (uint8_t)PK_MAX(version, PK_INDEXED_SUMMARY);
    if (e->n_wide_digests) return PK_INDEXED_LOGICAL_OPERATOR_COUNTERS;
    if (is_indexed && version < PK_INDEXED_60_BIT_HASHES)
        return e->n_narrow_digests ? PK_INDEXED_LOGICAL_OPERATOR_COUNTERS : 0;
    if (is_indexed || version > RAW_OF_CLANG_19_TO_22 || e->n_narrow_digests >= PK_CONCLUSIVE_DIGESTS)
        return PK_INDEXED_60_BIT_HASHES;
    origin->may_be_clang_22 |= e->n_narrow_digests > 0 && e->n_rust_functions == 0;
    return 0;
}

static void lower(uint8_t *version, uint8_t other) {
    if (other && (!*version || other < *version)) *version = other;
}

bool pk_origin_add(struct pk_origin *origin, enum pk_filetype type, uint32_t version, uint64_t flags,
                   const struct pk_evidence *evidence, struct pk_error *err) {
    uint8_t readable =
        type == PK_FILE_INSTR_RAW ? pk_raw_format_of(version)->oldest_indexed : (uint8_t)version;
    struct pk_origin input = {
        .readable_version = readable,
        .has_clang_18_bitmaps = evidence->has_bitmaps && readable == PK_INDEXED_BITMAPS,
        .has_later_bitmaps = evidence->has_bitmaps && readable > PK_INDEXED_BITMAPS,
    };
    if (!(flags & PK_INSTR_IR))
        input.oldest_wanted = input.newest_wanted = wanted_version(&input, type, version, evidence);
    return pk_origin_join(origin, &input, err);
}

void pk_origin_retarget(struct pk_origin *origin, uint32_t raw_version, const struct pk_evidence *evidence) {
    // An older build's hashes tell nothing, and the profile may have been written for a named release.
    if (raw_version < RAW_OF_CLANG_19_TO_22) return;
    uint8_t wanted = wanted_version(origin, PK_FILE_INSTR_RAW, raw_version, evidence);
    if (!wanted) return;
    origin->oldest_wanted = origin->newest_wanted = wanted;
    origin->may_be_clang_10_to_12 = false;
}

bool pk_origin_join(struct pk_origin *origin, const struct pk_origin *other, struct pk_error *err) {
    lower(&origin->readable_version, other->readable_version);
    lower(&origin->oldest_wanted, other->oldest_wanted);
    origin->newest_wanted = PK_MAX(origin->newest_wanted, other->newest_wanted);
    origin->may_be_clang_10_to_12 |= other->may_be_clang_10_to_12;
    origin->may_be_clang_22 |= other->may_be_clang_22;
    origin->has_clang_18_bitmaps |= other->has_clang_18_bitmaps;
    origin->has_later_bitmaps |= other->has_later_bitmaps;
    if (!origin->has_clang_18_bitmaps || !origin->has_later_bitmaps) return true;
    return pk_fail(
        err, PK_ERR_INCOMPATIBLE,
        "the MC/DC bitmaps of LLVM 18 and of later releases mean different things, and the inputs have "
        "both; merge each release's by themselves");
}
