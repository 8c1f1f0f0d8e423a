/* The entry counts without which gcc takes code that ran for dead. */
#ifndef PK_GEN_GCC_ENTRIES_H
#define PK_GEN_GCC_ENTRIES_H

#include "gen/build.h"

/* Gives a head count of 1 to each function that must have been entered, though no sample saw that. */
bool pk_gcc_add_unseen_entries(struct pk_build *build);

#endif
