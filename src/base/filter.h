/* Chooses functions by POSIX extended regular expressions, which match anywhere in a name. */
#ifndef PK_BASE_FILTER_H
#define PK_BASE_FILTER_H

#include "base/buffer.h"

struct pk_filter {
    struct pk_os_regex *keep, *drop;
    bool has_keep, has_drop;
    struct pk_buffer name; /* a copy that ends in NUL; a failure here means that memory ran out */
};

/* A NULL or empty pattern is not applied. On failure there is nothing to release. */
bool pk_filter_init(struct pk_filter *filter, const char *keep, const char *drop, struct pk_error *err);
bool pk_filter_passes(struct pk_filter *filter, struct pk_str name);
/* Releases the filter. Fails if any answer was wrong for lack of memory. */
bool pk_filter_finish(struct pk_filter *filter, struct pk_error *err);

#endif
