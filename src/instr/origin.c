#include "instr/origin.h"

#include "base/str.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/raw_format.h"

enum {
    RAW_OF_CLANG_10_TO_12 = 5,
    RAW_OF_CLANG_19_TO_22 = 10,
};

/* From release 9 on. */
static const uint8_t version_of_release[] = {5, 5, 6, 7, 7, 7, 8, 9, 10, 11, 12, 12, 12, 13, 14};
/* From raw version 4 on: what the oldest compiler that writes it can read. */
static const uint8_t version_for_raw[] = {5, 5, 7, 7, 7, 11, 12, 14};
_Static_assert(sizeof version_of_release == PK_LLVM_NEWEST - PK_LLVM_OLDEST + 1, "a row for each release");
_Static_assert(sizeof version_for_raw == PK_RAW_NEWEST - PK_RAW_OLDEST + 1, "a row for each raw version");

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

void pk_evidence_add(struct pk_evidence *evidence, struct pk_str name, uint64_t hash, bool has_bitmap) {
    evidence->has_bitmaps |= has_bitmap;
    // More of the same would change nothing, and judging a name is a cache miss.
    if (hash >> 60 ? evidence->n_wide_digests > 0 : evidence->n_narrow_digests >= PK_CONCLUSIVE_DIGESTS)
        return;
    if (is_rust(name)) {
        evidence->n_rust_functions++;
        return;
    }
    evidence->n_other_functions++;
    if (hash >> 60)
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
        return PK_MIN(version_for_raw[version - PK_RAW_OLDEST], PK_INDEXED_LOGICAL_OPERATOR_COUNTERS);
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
        type == PK_FILE_INSTR_RAW ? version_for_raw[version - PK_RAW_OLDEST] : (uint8_t)version;
    struct pk_origin input = {
        .readable_version = readable,
        .has_clang_18_bitmaps = evidence->has_bitmaps && readable == PK_INDEXED_BITMAPS,
        .has_later_bitmaps = evidence->has_bitmaps && readable > PK_INDEXED_BITMAPS,
    };
    if (!(flags & PK_INSTR_IR))
        input.oldest_wanted = input.newest_wanted = wanted_version(&input, type, version, evidence);
    return pk_origin_join(origin, &input, err);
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

static bool check_release(const struct pk_origin *origin, const struct pk_contents *c, unsigned release,
                          bool text, struct pk_error *err) {
    if (release < PK_LLVM_OLDEST || release > PK_LLVM_NEWEST)
        return pk_fail(err, PK_ERR_ARGUMENT, "LLVM %u is not a release from %d to %d", release,
                       PK_LLVM_OLDEST, PK_LLVM_NEWEST);
    const struct {
        bool present;
        unsigned first_release;
        const char *what;
    } features[] = {
        {c->has_uniformity && !text, 23, "GPU uniformity"},
        {c->flags & PK_INSTR_LOOP_ENTRIES, 20, "counters on loop entries"},
        {c->has_vtables, 19, "vtable profiles"},
        {c->has_bitmaps && origin->has_later_bitmaps, 19, "the MC/DC bitmaps of later compilers"},
        {c->has_bitmaps, 18, "MC/DC bitmaps"},
        {c->has_traces, 17, "temporal traces (--temporal-profile-max-trace-length=0 drops them)"},
        {c->flags & PK_INSTR_BYTE_COVERAGE, 14, "one-byte coverage"},
        {c->flags & PK_INSTR_ENTRY_FIRST, 12, "counters with the entry count first"},
    };
    for (size_t i = 0; i < PK_COUNT_OF(features); i++)
        if (features[i].present && release < features[i].first_release)
            return pk_fail(err, PK_ERR_UNSUPPORTED,
                           "LLVM %u cannot hold %s, which would be lost; write for LLVM %u or later", release,
                           features[i].what, features[i].first_release);
    if (c->has_bitmaps && origin->has_clang_18_bitmaps && release > 18 && !text)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "LLVM %u would misread the MC/DC bitmaps of LLVM 18; write for LLVM 18", release);
    return true;
}

static uint32_t front_end_version(const struct pk_origin *origin, struct pk_warner warner) {
    if (origin->oldest_wanted != origin->newest_wanted) {
        pk_warn(warner, PK_ERR_AMBIGUOUS,
                "the inputs are from clang releases that need different versions for -fprofile-instr-use; "
                "writing for the oldest, which serves every llvm-cov; --llvm-version=N chooses");
    } else if (origin->may_be_clang_10_to_12) {
        pk_warn(warner, PK_ERR_AMBIGUOUS,
                "the inputs may be from clang 10, 11 or 12; writing for 10, which serves every llvm-cov; for "
                "-fprofile-instr-use with 11 or 12, give --llvm-version=N");
    } else if (!origin->oldest_wanted && origin->may_be_clang_22) {
        pk_warn(warner, PK_ERR_AMBIGUOUS,
                "the program is too small to tell clang 22 from older releases for sure; writing for 22, the "
                "likelier; --llvm-version=N chooses");
        return PK_INDEXED_60_BIT_HASHES;
    }
    return origin->oldest_wanted ? origin->oldest_wanted : PK_INDEXED_LOGICAL_OPERATOR_COUNTERS;
}

static uint32_t derive_version(const struct pk_origin *origin, const struct pk_contents *c,
                               struct pk_warner warner) {
    uint32_t version = c->flags & PK_INSTR_IR ? version_of_release[0] : front_end_version(origin, warner);
    // Binary ids are not worth an output that the compiler might refuse.
    if (c->has_binary_ids && origin->readable_version >= PK_INDEXED_BINARY_IDS)
        version = PK_MAX(version, PK_INDEXED_BINARY_IDS);
    if (c->has_traces) version = PK_MAX(version, PK_INDEXED_TRACES);
    if (c->has_bitmaps)
        version = PK_MAX(version, origin->has_clang_18_bitmaps ? PK_INDEXED_BITMAPS : PK_INDEXED_VTABLES);
    if (c->has_vtables) version = PK_MAX(version, PK_INDEXED_VTABLES);
    return c->has_uniformity ? PK_INDEXED_UNIFORMITY : version;
}

bool pk_origin_choose_version(const struct pk_origin *origin, const struct pk_contents *contents,
                              const struct pk_instr_write_opts *opts, uint32_t *version,
                              struct pk_error *err) {
    *version = 0;
    if (opts->previous_version && !opts->text) {
        *version = PK_INDEXED_BITMAPS;
        if (opts->llvm_release && opts->llvm_release < 18)
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "LLVM %u cannot read version 11, which --write-prev-version writes",
                           opts->llvm_release);
        return !contents->has_uniformity ||
               pk_fail(err, PK_ERR_UNSUPPORTED, "version 11 cannot hold GPU uniformity, which would be lost");
    }
    if (opts->llvm_release) {
        if (!check_release(origin, contents, opts->llvm_release, opts->text, err)) return false;
        *version = version_of_release[opts->llvm_release - PK_LLVM_OLDEST];
    } else if (!opts->text) {
        *version = derive_version(origin, contents, (struct pk_warner){opts->warn, opts->warn_context});
    }
    return true;
}
