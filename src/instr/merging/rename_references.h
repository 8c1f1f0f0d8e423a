/* Call targets, vtables and temporal traces refer to names by MD5. When functions are renamed these must
 * follow, or the compiler would promote no indirect call to a renamed function. */
#ifndef PK_INSTR_MERGING_RENAME_REFERENCES_H
#define PK_INSTR_MERGING_RENAME_REFERENCES_H

#include "instr/model/profile.h"

/* For a profile whose records have their new names already. False when memory is out. */
bool pk_instr_rename_references(pk_instr_profile *profile, const pk_renames *renames);

#endif
