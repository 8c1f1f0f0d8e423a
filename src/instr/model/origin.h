/* What the inputs of a merge have told about the compilers that made them.
 *
 * It decides which indexed version to write, as a version is more than a layout. For a front-end profile it
 * tells clang how to hash functions and number their counters, and for MC/DC what the bits of a bitmap mean.
 */
#ifndef PK_INSTR_MODEL_ORIGIN_H
#define PK_INSTR_MODEL_ORIGIN_H

#include <stdbool.h>
#include <stdint.h>

/* The numbers are indexed versions. A zeroed struct knows nothing. */
struct pk_origin {
    uint8_t readable_version;             /* the newest that every input's compiler surely reads */
    uint8_t oldest_wanted, newest_wanted; /* by the front-end inputs that leave no doubt */
    bool may_be_clang_10_to_12, may_be_clang_22;
    bool has_clang_18_bitmaps, has_later_bitmaps;
};

#endif
