/* A program that is one file loads no libraries. */
#include "os/library.h"

bool pk_dynamic_load(const struct pk_dynamic_library *library, void *functions, struct pk_error *err) {
    (void)functions;
    return pk_fail_lacking(err, library->purpose, library->soname);
}
