#include "instr/formats/version_choice.h"

#include "base/num.h"
#include "instr/formats/evidence.h"
#include "instr/formats/indexed_format.h"

/* From release 9 on. */
static const uint8_t version_of_release[] = {5, 5, 6, 7, 7, 7, 8, 9, 10, 11, 12, 12, 12, 13, 14};
_Static_assert(sizeof version_of_release == PK_LLVM_NEWEST - PK_LLVM_OLDEST + 1, "a row for each release");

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
        {c->has_traces, 17, "temporal traces (a merge can drop them)"},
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

/* For a profile that may be from clang 22 or from an older release. Their versions differ only in how clang
 * hashes large functions for -fprofile-instr-use, so the choice often changes nothing. */
static uint32_t version_near_clang_22(const struct pk_contents *c, struct pk_warner warner) {
    bool serves_only_coverage = c->flags & PK_INSTR_BYTE_COVERAGE;
    if (c->n_narrow_digests == 0 || serves_only_coverage) return PK_INDEXED_LOGICAL_OPERATOR_COUNTERS;
    if (c->n_narrow_digests < PK_CONCLUSIVE_DIGESTS && !c->has_uniformity)
        pk_warn(warner, PK_ERR_AMBIGUOUS,
                "the program is too small to tell clang 22 from older releases for sure; writing for 22, the "
                "likelier; "
                "naming the LLVM release settles it");
    return PK_INDEXED_60_BIT_HASHES;
}

static uint32_t front_end_version(const struct pk_origin *origin, const struct pk_contents *c,
                                  struct pk_warner warner) {
    if (origin->oldest_wanted != origin->newest_wanted) {
        pk_warn(warner, PK_ERR_AMBIGUOUS,
                "the inputs are from clang releases that need different versions for -fprofile-instr-use; "
                "writing for the oldest, which serves every llvm-cov; "
                "naming the LLVM release settles it");
    } else if (origin->may_be_clang_10_to_12) {
        pk_warn(warner, PK_ERR_AMBIGUOUS,
                "the inputs may be from clang 10, 11 or 12; writing for 10, which serves every llvm-cov; for "
                "-fprofile-instr-use with 11 or 12, name the LLVM release");
    } else if (!origin->oldest_wanted && origin->may_be_clang_22) {
        return version_near_clang_22(c, warner);
    }
    return origin->oldest_wanted ? origin->oldest_wanted : PK_INDEXED_LOGICAL_OPERATOR_COUNTERS;
}

static uint32_t derive_version(const struct pk_origin *origin, const struct pk_contents *c,
                               struct pk_warner warner) {
    uint32_t version = c->flags & PK_INSTR_IR ? version_of_release[0] : front_end_version(origin, c, warner);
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
                           "LLVM %u cannot read version 11, which the option of the previous version writes",
                           opts->llvm_release);
        if (contents->has_uniformity)
            return pk_fail(err, PK_ERR_UNSUPPORTED,
                           "version 11 cannot hold GPU uniformity, which would be lost");
        return true;
    }
    if (opts->llvm_release) {
        if (!check_release(origin, contents, opts->llvm_release, opts->text, err)) return false;
        *version = version_of_release[opts->llvm_release - PK_LLVM_OLDEST];
    } else if (!opts->text) {
        *version = derive_version(origin, contents, (struct pk_warner){opts->warn, opts->warn_context});
    }
    return true;
}
