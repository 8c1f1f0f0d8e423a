/* `report`: one HTML file that holds its style, its script and its data. */
#ifndef PK_REPORT_HTML_H
#define PK_REPORT_HTML_H

#include "profkit/repair.h"
#include "report/explain.h"

struct pk_html_request {
    const pk_profile *profile;
    const pk_profile *old;  /* to compare it with, or NULL */
    unsigned max_functions; /* 0 is all */
    bool demangle;
    const char *binary_path; /* for annotated source, or NULL */
    const struct pk_path_prefix *source_prefixes;
    size_t n_source_prefixes;
    struct pk_warner warner;
};

enum {
    PK_HTML_DEFAULT_MAX_FUNCTIONS = 20000,
    PK_HTML_MAX_NAME_BYTES = 4096,
};

bool pk_put_html(struct pk_buffer *out, const struct pk_html_request *request, struct pk_error *err);

/* A count for the page's script, whose numbers have 53 bits: a larger one is a string. */
void pk_html_count(struct pk_json *json, const char *key, uint64_t count);
const char *pk_html_change_word(enum pk_change_kind kind);
/* html_lighter.c: appends the elements that hold these functions. False when memory is out. */
bool pk_html_lighter(struct pk_buffer *out, const struct pk_change *changes, size_t n_changes, bool demangle);
/* html_source.c: adds its keys to the open object, and a line to `omissions` if it leaves files out. */
bool pk_html_sources(struct pk_json *json, struct pk_buffer *omissions, const struct pk_html_request *request,
                     struct pk_error *err);

#endif
