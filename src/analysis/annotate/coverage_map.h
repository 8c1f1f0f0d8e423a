/* The coverage mapping of a program, versions 4 to 7 (LLVM 11 on): regions of source, each with a sum or
 * difference of its function's counters. */
#ifndef PK_ANALYSIS_ANNOTATE_COVERAGE_MAP_H
#define PK_ANALYSIS_ANNOTATE_COVERAGE_MAP_H

#include "analysis/annotate/source_lines.h"

/* Of regions with the same bounds, the earliest kind stands for all. */
enum pk_region_kind {
    PK_REGION_CODE,
    PK_REGION_EXPANSION, /* the use of a macro */
    PK_REGION_SKIPPED,   /* by the preprocessor, or blank */
    PK_REGION_GAP,       /* between statements */
};

struct pk_region {
    uint32_t path; /* a number in the counter's `paths` */
    enum pk_region_kind kind;
    uint64_t start, end; /* line << 32 | column */
    uint64_t count;
};

typedef PK_VEC(struct pk_region) pk_regions;

/* Appends the regions of the chosen functions, with the profile's counts. Warns of those whose hash
 * differs. */
bool pk_read_regions(struct pk_line_counter *counter, pk_regions *regions, struct pk_error *err);

#endif
