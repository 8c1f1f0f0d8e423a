/* What every part of libprofkit shares: strings, errors, warnings and options.
 *
 * The library never prints, never exits and keeps no global state. Every part of it works the same way:
 *
 * - Opening. `pk_x_open(path, opts, err)` returns a handle, which the caller gives to `pk_x_close`. The path
 *   "-" is standard input. To read bytes that are already in memory, set `content` in the options; the path
 *   then only names them in messages.
 * - Iterating. `pk_x_count(handle)` gives the number of items, and `pk_x_at(handle, index)` gives one of
 * them. Items belong to the handle.
 * - Options. `opts` may be NULL. Else set its size, and leave zero wherever the default will do:
 *   `struct pk_x_opts opts = {.size = sizeof opts};`.
 * - Failing. A function that fails returns false or NULL, and fills the caller's `struct pk_error`.
 *
 * Later releases may add fields at the end of an option struct, or of a struct that the library hands out
 * singly, by pointer. They may add values to enums and to sets of bits. No other struct changes. An option or
 * a value that this release lacks is refused. */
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
    PK_ERR_CANCELLED,    /**< the caller's pk_cancel_fn asked to stop */
    PK_ERR_SYSTEM,       /**< no fault of the file: descriptors ran out, or a disk or a network failed */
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

/** Returns true to stop the work, which then fails with PK_ERR_CANCELLED and writes no output. It is asked
 * when a call starts, and as often as progress is reported. Calls never overlap, but may be on any thread. */
typedef bool pk_cancel_fn(void *context);

/** The fields with which every option struct begins:
 *  - `size`: sizeof the struct, which tells the library what release the caller was built with.
 *  - `n_threads`: the most threads to use; 0 is one for each processor. Results are the same for any number.
 *  - `warn`, `progress` and `cancel`: each may be NULL. Work that is always quick reports no progress.
 *  - `warn_context`: the first argument of all the struct's callbacks. */
#define PK_OPTS_HEAD                                                                                         \
    size_t size;                                                                                             \
    unsigned n_threads;                                                                                      \
    pk_warn_fn *warn;                                                                                        \
    pk_progress_fn *progress;                                                                                \
    pk_cancel_fn *cancel;                                                                                    \
    void *warn_context

/** The last field of every option struct; leave it zero. It keeps a struct from ending in padding, which
 *  would hold garbage just where a later release puts its next field. */
#define PK_OPTS_TAIL uint64_t reserved

/** The library's version, such as "0.1.0". */
PK_API const char *pk_version(void);

/** The 64-bit MD5 by which every profile format refers to a name. */
PK_API uint64_t pk_name_hash(struct pk_str name);

#ifdef __cplusplus
}
#endif
#endif
