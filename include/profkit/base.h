/* What every part of libprofkit shares: strings, errors and warnings.
 *
 * The library never prints, never exits and keeps no global state. A function that can fail returns false or
 * NULL and fills the caller's `struct pk_error`. Option structs begin with their own size and take zero as
 * the default, so that they can grow: `struct pk_x_opts opts = {.size = sizeof opts};`.
 *
 * Later releases may also add values to enums and to sets of bits, and fields at the end of a struct that the
 * library hands out singly, by pointer. No other struct ever changes. An option or a value of one that this
 * release lacks is refused. */
#ifndef PROFKIT_BASE_H
#define PROFKIT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PK_API __attribute__((visibility("default")))

/** The LLVM releases whose files profkit can write. A later library may know newer ones. */
#define PK_LLVM_OLDEST 9
#define PK_LLVM_NEWEST 23

/** Borrowed bytes. Not NUL-terminated: print with `"%.*s", (int)s.len, s.ptr`. */
struct pk_str {
    const char *ptr;
    size_t len;
};

/** An option for which zero is a value like any other. Unless it is set, the default applies. */
struct pk_setting {
    bool is_set;
    uint64_t value;
};

enum pk_status {
    PK_OK,
    PK_ERR_NOMEM,
    PK_ERR_IO,           /**< the system refused to open, read or write */
    PK_ERR_FOREIGN,      /**< not the kind of file that was asked for */
    PK_ERR_TRUNCATED,    /**< the file ends before its content does */
    PK_ERR_MALFORMED,    /**< the content contradicts itself or its format */
    PK_ERR_UNSUPPORTED,  /**< a version or feature that profkit, or the chosen output, lacks */
    PK_ERR_INCOMPATIBLE, /**< inputs that cannot be combined */
    PK_ERR_LIMIT,        /**< past a stated limit */
    PK_ERR_ARGUMENT,     /**< the caller's mistake */
    PK_ERR_OVERFLOW,     /**< a count reached its ceiling (as a warning) */
    PK_ERR_LOSS,         /**< data was left out */
    PK_ERR_AMBIGUOUS,    /**< the inputs left a choice open (as a warning) */
};

#define PK_NO_OFFSET UINT64_MAX

struct pk_error {
    enum pk_status code;
    uint64_t offset;    /**< where in a binary file, or PK_NO_OFFSET */
    uint64_t line;      /**< where in a text file, from 1, or 0 */
    char message[2048]; /**< whole and ready to print: file, place, cause and remedy */
};

/** Receives a problem that did not stop the work. Calls never overlap and come in the same order for any
 *  thread count, but not always on the caller's thread. */
typedef void pk_warn_fn(void *context, const struct pk_error *warning);

/** Hears how far long work has come; `total` is 0 if it is not known. Calls never overlap, but may be
 *  frequent and on any thread, and the work waits for each. */
typedef void pk_progress_fn(void *context, uint64_t done, uint64_t total);

/** The library's version, such as "0.1.0". */
PK_API const char *pk_version(void);

/** The 64-bit MD5 by which every profile format refers to a name. */
PK_API uint64_t pk_name_hash(struct pk_str name);

#ifdef __cplusplus
}
#endif
#endif
