/* The reports of `annotate`. docs/formats.md has the shapes of their JSON. */
#ifndef PK_REPORT_ANNOTATE_H
#define PK_REPORT_ANNOTATE_H

#include "analysis/annotate/source_lines.h"
#include "analysis/annotate/source_text.h"
#include "report/printer.h"

struct pk_listing_opts {
    const struct pk_path_prefix *prefixes;
    size_t n_prefixes;
    unsigned n_context_lines;
    bool shows_unrun;        /* the text form shows lines whose count is 0 even far from the others */
    const char *caveat;      /* a first line, or NULL */
    struct pk_warner warner; /* hears of source files that cannot be read */
};

bool pk_print_source_lines(struct pk_printer *p, const pk_source_lines *lines,
                           const struct pk_listing_opts *opts, struct pk_error *err);
/* Without a binary: the locations of a sample profile's functions that match, with all copies added up. */
bool pk_print_locations(struct pk_printer *p, const pk_profile *profile, const char *pattern,
                        struct pk_error *err);

void pk_print_blocks(struct pk_printer *p, const pk_blocks *blocks);
void pk_put_blocks_dot(struct pk_buffer *out, const pk_blocks *blocks, bool demangle);

#endif
