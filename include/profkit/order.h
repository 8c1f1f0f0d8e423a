/* An order of functions for the linker. It is one of two:
 *
 * - Given a binary, hot functions lie beside their callers, so that the program runs faster.
 * - Otherwise, it lowers the page faults at start-up, by the traces of a program built with
 *   -ftemporal-profile. That is the order that `llvm-profdata order` gives.
 *
 * An order owns all that it hands out, never changes, and may be read by any number of threads. */
#ifndef PROFKIT_ORDER_H
#define PROFKIT_ORDER_H

#include "profkit/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_order pk_order;

/** Who reads a file that orders functions. */
enum pk_linker {
    PK_LINKER_LLD,  /**< --symbol-ordering-file */
    PK_LINKER_GOLD, /**< --section-ordering-file */
    PK_LINKER_BFD,  /**< GNU ld: a script for -T, which adds to the usual one */
};

struct pk_order_opts {
    PK_OPTS_HEAD;
    size_t n_test_traces; /**< the last so many traces do not shape the order, but judge it */
    /** An ELF build of the program. The order then comes from the calls of a profile of either kind, and has
     *  only this file's symbols. */
    const char *binary_path;
    PK_OPTS_TAIL;
};

struct pk_order_function {
    struct pk_str symbol; /**< empty if the profile has the function only in a trace */
    struct pk_str file;   /**< the source file of a local symbol, else empty */
    uint64_t name_hash;
};

/** Orders the functions of a profile; "-" is standard input. Without a binary, a profile that has no traces
 *  gives no functions. `opts` may be NULL. The caller closes the result. */
PK_API pk_order *pk_order_open(const char *path, const struct pk_order_opts *opts, struct pk_error *err);
PK_API void pk_order_close(pk_order *order);

PK_API size_t pk_order_function_count(const pk_order *order);
/** NULL past the end. The struct may gain fields at its end. */
PK_API const struct pk_order_function *pk_order_function_at(const pk_order *order, size_t index);
/** Over every step of the test traces, the pages touched so far, at 32 functions a page. Lower is better. */
PK_API uint64_t pk_order_fault_area(const pk_order *order);

#ifdef __cplusplus
}
#endif
#endif
