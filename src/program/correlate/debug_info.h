/* The counters of a program built with -profile-correlate=debug-info.
 *
 * Each function's DWARF has a variable __profc_NAME, which lies at its counters and has annotations for its
 * name, its hash and their number. From clang 23, a function with an MC/DC bitmap has a variable
 * __profbm_NAME before that. */
#ifndef PK_PROGRAM_CORRELATE_DEBUG_INFO_H
#define PK_PROGRAM_CORRELATE_DEBUG_INFO_H

#include "instr/formats/correlation.h"
#include "program/dwarf.h"

/* Strings are valid until the DWARF is closed. */
struct pk_described_function {
    const struct pk_dwarf_variable *variable; /* of its counters; valid during the visit only */
    const char *missing;                      /* what the description lacks, such as "hash"; or NULL */
    struct pk_str name;
    struct pk_counted_function counted; /* with addresses in place of the offsets, and no name hash */
};

/* Returns false when memory is out. */
typedef bool pk_described_function_fn(void *context, const struct pk_described_function *function);

/* Visits the functions in DWARF's order. `with_sources` is as for pk_dwarf_visit_variables. */
bool pk_visit_described_functions(struct pk_dwarf *dwarf, bool with_sources, pk_described_function_fn *visit,
                                  void *context, struct pk_error *err);

#endif
