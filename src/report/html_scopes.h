/* Instrumentation has no stacks, so its flame graph groups functions by namespace and class. */
#ifndef PK_REPORT_HTML_SCOPES_H
#define PK_REPORT_HTML_SCOPES_H

#include "base/str.h"

enum {
    PK_MAX_SCOPES = 32 /* any more stay in the function's own name */
};

/* Of "int geo::Box<int>::area(geo::Unit)", the scopes are "geo" and "Box<int>", and its own name starts at
 * "area". A static function that has no scope goes under its file. */
struct pk_scopes {
    struct pk_str items[PK_MAX_SCOPES]; /* parts of the readable name, the outermost first */
    size_t count;
    size_t own_name_offset;
};

struct pk_scopes pk_scopes_of(struct pk_str symbol, struct pk_str readable);

#endif
