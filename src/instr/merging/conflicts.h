/* Functions that have one name and hash but different numbers of counters. A compiler finds only one. */
#ifndef PK_INSTR_MERGING_CONFLICTS_H
#define PK_INSTR_MERGING_CONFLICTS_H

#include "instr/model/profile.h"

/* Of the records with one name and hash, keeps the first that ran, or else the first. So the stub of an
 * unused function cannot shut out real counts. */
bool pk_settle_conflicts(pk_instr_profile *profile, struct pk_error *err);

#endif
