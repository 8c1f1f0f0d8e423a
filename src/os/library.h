/* Shared libraries that are loaded when first needed, so that other commands neither wait for them nor need
 * them installed. */
#ifndef PK_OS_LIBRARY_H
#define PK_OS_LIBRARY_H

#include "base/error.h"

struct pk_dynamic_symbol {
    const char *name;
    size_t offset; /* of its pointer in the caller's struct */
};

struct pk_dynamic_library {
    const char *soname;
    const char *purpose; /* reads as in "reading DWARF needs ..." */
    const char *package; /* what to install */
    const struct pk_dynamic_symbol *symbols;
    size_t n_symbols;
};

/* Fills the function pointers in `functions`. The library stays loaded until the process ends. */
bool pk_dynamic_load(const struct pk_dynamic_library *library, void *functions, struct pk_error *err);

/* Whether this build is a single file, as those for musl, Windows and macOS are. It then loads no library,
 * and has no zstd, which only debug information and recordings need. */
#ifndef PK_IS_STANDALONE
#define PK_IS_STANDALONE false
#endif

#define pk_fail_lacking(err, purpose, library)                                                               \
    pk_fail(err, PK_ERR_UNSUPPORTED,                                                                         \
            "%s needs %s, which this single-file build of profkit lacks; use a build for Linux with glibc, " \
            "such as the .deb",                                                                              \
            purpose, library)

#endif
