/* GCC's AutoFDO format. A word is a little-endian u32, and a counter a u64.
 *
 *     header:     magic, version, a stamp that gcc and LLVM skip
 *     summary:    from version 3: tag; counters for the total, the largest count, the largest head count,
 *                 the counts, the functions and n; n x {cutoff, counter least count, counter counts}
 *     names:      tag, length, from version 3 {n, n x file name}, n, n x {string, from version 3 its file}
 *     functions:  tag, length, n, n x {counter head count, from version 3 a counter of time, instance}
 *     instance:   name, lines, inlinees,
 *                 lines x {site, n, counter, n x {kind, counter name, counter}},
 *                 inlinees x {site, instance}
 *     modules and the working set, which only old releases of gcc use
 *
 * A site is line << 16 | discriminator. A string is its length and its bytes with a NUL; before version 2 it
 * is padded, and the length is in words. No total is stored. No reader heeds the lengths after the tags. */
#ifndef PK_SAMPLE_FORMATS_GCC_H
#define PK_SAMPLE_FORMATS_GCC_H

#include "profkit/sample.h"

#define PK_GCOV_MAGIC 0x67636461u
#define PK_GCOV_TAG_SUMMARY 0xa8000000u
#define PK_GCOV_TAG_NAMES 0xaa000000u
#define PK_GCOV_TAG_FUNCTIONS 0xac000000u
#define PK_GCOV_TAG_MODULES 0xae000000u
#define PK_GCOV_TAG_WORKING_SET 0xaf000000u
/* profkit's own stamp: every inlinee is a copy, as sample/copies.h describes. Otherwise it is 0. */
#define PK_GCOV_STAMP_COPIES 0x79706f63u
#define PK_GCOV_NO_FILE UINT32_MAX

enum {
    PK_GCOV_CALL_TARGET = 7, /* the only kind of histogram */
    PK_GCOV_WORKING_SET_ENTRIES = 128,
    PK_GCOV_MAX_FIELD = 0xffff, /* of a line or a discriminator */
};

static inline bool pk_gcov_pads_strings(uint32_t version) {
    return version == 1 || version == PK_SAMPLE_GCOV_407;
}

static inline bool pk_gcov_has_files(uint32_t version) {
    return version == 3;
}

#endif
