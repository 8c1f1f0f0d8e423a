/* Choosing and renaming functions, for every kind of profile. */
#ifndef PROFKIT_NAMES_H
#define PROFKIT_NAMES_H

#include "profkit/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A table of exact old and new names. Any number of threads may use it at once. */
typedef struct pk_renames pk_renames;

/** Reads a file with "OLD NEW" on each line and # comments, as llvm-cxxmap writes. The caller closes it. */
PK_API pk_renames *pk_renames_open(const char *path, struct pk_error *err);
PK_API void pk_renames_close(pk_renames *renames);
/** The new name, which the table owns, or `name` itself. */
PK_API struct pk_str pk_renames_apply(const pk_renames *renames, struct pk_str name);

#ifdef __cplusplus
}
#endif
#endif
