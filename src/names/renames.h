/* Lets another part of the library stand behind a pk_renames, with names that it works out when asked. */
#ifndef PK_NAMES_RENAMES_H
#define PK_NAMES_RENAMES_H

#include "base/error.h"
#include "profkit/names.h"

/* Each has the contract of the pk_renames function of that name. */
struct pk_renamer {
    struct pk_str (*apply)(void *state, struct pk_str name);
    void (*review)(void *state, struct pk_warner warner);
    void (*close)(void *state);
};

/* Takes over `state`, also on failure. */
pk_renames *pk_renames_from(const struct pk_renamer *renamer, void *state, struct pk_error *err);

/* Whether an instrumentation profile's call targets, vtables and traces are renamed too. With a table of
 * exact names they are not by default, as in llvm-profdata. */
bool pk_renames_cover_references(const pk_renames *renames);

#endif
