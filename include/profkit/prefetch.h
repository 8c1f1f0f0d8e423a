/* Prefetch hints, for the -prefetch-hints-file of LLVM's x86 back end, which LLVM 22 no longer has.
 *
 * They are kept in a sample profile, as call targets named __prefetch_KIND_INDEX whose counts are
 * distances. */
#ifndef PROFKIT_PREFETCH_H
#define PROFKIT_PREFETCH_H

#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

enum pk_prefetch_kind {
    PK_PREFETCH_NTA,
    PK_PREFETCH_T0,
    PK_PREFETCH_T1,
    PK_PREFETCH_T2,
};

struct pk_prefetch_hint {
    struct pk_str function;             /**< a symbol, or "main:3 @ sum" for code that was inlined */
    struct pk_sample_location location; /**< of the instruction that accesses memory */
    enum pk_prefetch_kind kind;
    int64_t distance; /**< in bytes, from the address accessed; it must fit in 32 bits */
};

/** "nta", "t0", "t1" or "t2"; NULL for no kind. */
PK_API const char *pk_prefetch_kind_name(enum pk_prefetch_kind kind);

/** Adds a hint after those at its location, of which there can be 256. */
PK_API bool pk_prefetch_add(pk_sample_profile *profile, const struct pk_prefetch_hint *hint,
                            struct pk_error *err);
/** Adds the hints of a file with "FUNCTION LINE[.DISCRIMINATOR] KIND DISTANCE" on each line, and #
 *  comments. */
PK_API bool pk_prefetch_add_list(pk_sample_profile *profile, const char *path, struct pk_error *err);

/** The hint lasts until it returns. */
typedef void pk_prefetch_fn(void *context, const struct pk_prefetch_hint *hint);
/** Visits the hints, and passes over all else. Fails only when memory is out. */
PK_API bool pk_prefetch_visit(const pk_sample_profile *profile, pk_prefetch_fn *visit, void *context,
                              struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
