/* The start of a changed copy of a profile. */
#ifndef PK_SAMPLE_BLANK_H
#define PK_SAMPLE_BLANK_H

#include "profkit/sample.h"

/* A profile without functions that has all else of `profile`: its traits, its symbol list, what gcc's format
 * needs, and its names by the same numbers. NULL when memory is out. The caller closes it. */
pk_sample_profile *pk_sample_blank_like(const pk_sample_profile *profile);

#endif
