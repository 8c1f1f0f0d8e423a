/* What a report page is made from. */
#ifndef PK_REPORT_HTML_REQUEST_H
#define PK_REPORT_HTML_REQUEST_H

#include "analysis/profile.h"
#include "base/arena.h"

/* Replaces each name that it knows by its readable form, kept in `arena`. */
typedef bool pk_demangler_fn(const void *context, struct pk_str *names, size_t n_names,
                             struct pk_arena *arena, struct pk_error *err);

struct pk_html_request {
    const pk_profile *profile;
    struct pk_report_opts opts;
    pk_demangler_fn *demangler; /* it is asked before the library's own; or NULL */
    const void *demangler_context;
};

#endif
