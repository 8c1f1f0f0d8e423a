#include "instr/formats/intermediate.h"

#include "base/error.h"
#include "base/num.h"
#include "instr/formats/indexed_format.h"
#include "memprof/memprof.h"

enum {
    SIGNATURE = 'p' | 'k' << 8,
    LAYOUT = 1,
    MARK_OFFSET = 16,
};

/* The bytes of a mark after the signature. The last is zero. */
enum field {
    FIELD_LAYOUT = 2,
    FIELD_READABLE,
    FIELD_OLDEST_WANTED,
    FIELD_NEWEST_WANTED,
    FIELD_FACTS,
};

enum fact {
    MAY_BE_CLANG_10_TO_12 = 1,
    MAY_BE_CLANG_22 = 2,
    HAS_CLANG_18_BITMAPS = 4,
    HAS_LATER_BITMAPS = 8,
};

static uint64_t put(enum field field, uint64_t byte) {
    return byte << 8 * field;
}

static uint8_t get(uint64_t mark, enum field field) {
    return (uint8_t)(mark >> 8 * field);
}

uint64_t pk_intermediate_mark(const struct pk_origin *origin) {
    unsigned facts = (origin->may_be_clang_10_to_12 ? MAY_BE_CLANG_10_TO_12 : 0) |
                     (origin->may_be_clang_22 ? MAY_BE_CLANG_22 : 0) |
                     (origin->has_clang_18_bitmaps ? HAS_CLANG_18_BITMAPS : 0) |
                     (origin->has_later_bitmaps ? HAS_LATER_BITMAPS : 0);
    return SIGNATURE | put(FIELD_LAYOUT, LAYOUT) | put(FIELD_READABLE, origin->readable_version) |
           put(FIELD_OLDEST_WANTED, origin->oldest_wanted) | put(FIELD_NEWEST_WANTED, origin->newest_wanted) |
           put(FIELD_FACTS, facts);
}

bool pk_is_intermediate_mark(uint64_t word, uint32_t version) {
    return version >= PK_INDEXED_BITMAPS && (uint16_t)word == SIGNATURE;
}

bool pk_intermediate_read_mark(uint64_t mark, struct pk_origin *origin, struct pk_error *err) {
    unsigned facts = get(mark, FIELD_FACTS);
    *origin = (struct pk_origin){
        .readable_version = get(mark, FIELD_READABLE),
        .oldest_wanted = get(mark, FIELD_OLDEST_WANTED),
        .newest_wanted = get(mark, FIELD_NEWEST_WANTED),
        .may_be_clang_10_to_12 = facts & MAY_BE_CLANG_10_TO_12,
        .may_be_clang_22 = facts & MAY_BE_CLANG_22,
        .has_clang_18_bitmaps = facts & HAS_CLANG_18_BITMAPS,
        .has_later_bitmaps = facts & HAS_LATER_BITMAPS,
    };
    bool wants_writable = origin->oldest_wanted >= PK_INDEXED_SUMMARY || origin->newest_wanted == 0;
    bool is_sound = pk_intermediate_mark(origin) == mark && wants_writable &&
                    origin->oldest_wanted <= origin->newest_wanted &&
                    origin->newest_wanted <= PK_INDEXED_NEWEST &&
                    origin->readable_version <= PK_INDEXED_NEWEST;
    if (is_sound) return true;
    return pk_fail_at(err, PK_ERR_UNSUPPORTED, MARK_OFFSET,
                      "this intermediate is damaged, or needs a newer profkit");
}

bool pk_intermediate_version(const struct pk_origin *origin, const struct pk_contents *contents,
                             const struct pk_instr_write_opts *opts, uint32_t *version,
                             struct pk_error *err) {
    if (opts->text || opts->sparse || opts->llvm_release || opts->previous_version)
        return pk_fail(err, PK_ERR_ARGUMENT, "an intermediate cannot be text, sparse or for one release");
    if (opts->memprof && pk_heap_has_inputs(opts->memprof))
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "an intermediate cannot hold heap profiles; merge those in one step");
    if (contents->has_uniformity)
        *version = PK_INDEXED_UNIFORMITY;
    else if (origin->has_clang_18_bitmaps && !contents->has_vtables)
        *version = PK_INDEXED_BITMAPS;
    else // a user may give the file to clang 22, which must then hash functions as it did when it counted
         // them
        *version = PK_MAX(PK_INDEXED_VTABLES, origin->oldest_wanted);
    return true;
}
