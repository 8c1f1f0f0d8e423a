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

#endif
