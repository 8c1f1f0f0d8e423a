/* Renaming functions, for every kind of profile. */
#ifndef PROFKIT_NAMES_H
#define PROFKIT_NAMES_H

#include "profkit/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A table of old and new names. Any number of threads may use it at once. */
typedef struct pk_renames pk_renames;

/** Reads a file with "OLD NEW" on each line and # comments, as llvm-cxxmap writes. The caller closes it. */
PK_API pk_renames *pk_renames_open(const char *path, struct pk_error *err);
PK_API void pk_renames_close(pk_renames *renames);
/** Makes call targets, vtables and traces follow a table from pk_renames_open. Call it before any use. */
PK_API void pk_renames_follow_references(pk_renames *renames);
/** The new name, which the table owns, or `name` itself. Its `ptr` is NULL when memory is out. */
PK_API struct pk_str pk_renames_apply(const pk_renames *renames, struct pk_str name);
/** After use, warns of rules that matched nothing and of names that the table could not handle. */
PK_API void pk_renames_review(const pk_renames *renames, pk_warn_fn *warn, void *context);

#ifdef __cplusplus
}
#endif
#endif
