/* `report`: one HTML file that holds its style, its script and its data. */
#ifndef PK_REPORT_HTML_H
#define PK_REPORT_HTML_H

#include "report/explain.h"

struct pk_html_request {
    const pk_profile *profile;
    const pk_profile *old;  /* to compare it with, or NULL */
    unsigned max_functions; /* 0 is all */
    bool demangle;
};

enum {
    PK_HTML_DEFAULT_MAX_FUNCTIONS = 20000
};

bool pk_put_html(struct pk_buffer *out, const struct pk_html_request *request, struct pk_error *err);

/* A count for the page's script, whose numbers have 53 bits: a larger one is a string. */
void pk_html_count(struct pk_json *json, const char *key, uint64_t count);

#endif
