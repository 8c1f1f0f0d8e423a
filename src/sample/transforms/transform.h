/* The transforms that are not public. */
#ifndef PK_SAMPLE_TRANSFORMS_TRANSFORM_H
#define PK_SAMPLE_TRANSFORMS_TRANSFORM_H

#include "sample/model.h"

/* Where a profile has both a name and its MD5, makes them one under the name. */
bool pk_sample_resolve_md5s(pk_sample_profile *profile, struct pk_error *err);

#endif
