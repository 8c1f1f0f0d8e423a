/* The reports of `top`, `diff` and `export`, and the phrases that they share with the other reports.
 * docs/formats.md has the shapes of their JSON. */
#ifndef PK_REPORT_EXPLAIN_H
#define PK_REPORT_EXPLAIN_H

#include "analysis/overview.h"
#include "analysis/ranking.h"
#include "report/printer.h"

/* ---- phrases.c ---- */

/* The start of a report on one profile: its path, kind and weight. */
void pk_print_profile(struct pk_printer *p, const pk_profile *profile);
/* A word for scripts, and a sentence with the cause and the remedy. */
const char *pk_finding_id(enum pk_finding_kind kind);
void pk_put_finding(struct pk_buffer *out, const struct pk_overview *overview, enum pk_finding_kind kind,
                    bool demangle);
/* One column for both names, as two columns of long ones would leave wide gaps. Nothing in JSON. */
void pk_print_arrow(struct pk_printer *p, struct pk_str caller, struct pk_str callee);
/* A call without a line has line 0, from which a profile subtracts the function's first line in 16 bits.
 * People see "?" for such a number. JSON keeps it, as it is the profile's key. */
void pk_put_shown_site(struct pk_buffer *out, const struct pk_printer *p, const pk_profile *profile,
                       uint64_t site);
/* The last columns of a table of calls: the caller, the place and the callee. */
void pk_print_call(struct pk_printer *p, const struct pk_profiled_call *call, const pk_profile *profile);

/* "Grew (10 of 1,234)" if the ranking left some out. */
struct pk_title {
    char text[160];
};
struct pk_title pk_ranking_title(const char *title, const struct pk_ranking *ranking);

/* ---- top.c ---- */

enum pk_top_list {
    PK_TOP_ALL,
    PK_TOP_FUNCTIONS,
    PK_TOP_CALLS,
    PK_TOP_INDIRECT,
    PK_TOP_CONTEXTS,
    PK_TOP_NEVER_RAN,
};

enum pk_top_order {
    PK_TOP_BY_WEIGHT,
    PK_TOP_BY_INCLUSIVE_WEIGHT,
    PK_TOP_BY_MAX_COUNT,
    PK_TOP_BY_ENTRY_COUNT,
};

struct pk_top_opts {
    enum pk_top_list list;
    enum pk_top_order order; /* of the functions */
    unsigned limit;          /* rows in each list; 0 is all */
    struct pk_warner warner; /* hears of the findings */
};

bool pk_print_top(struct pk_printer *p, const pk_profile *profile, const struct pk_top_opts *opts,
                  struct pk_error *err);

/* ---- diff.c ---- */

bool pk_print_diff(struct pk_printer *p, const pk_diff *diff, unsigned limit, struct pk_error *err);

/* ---- export.c and pprof.c ---- */

bool pk_put_export(struct pk_buffer *out, const pk_profile *profile, enum pk_export_format format,
                   bool demangle, struct pk_error *err);
bool pk_put_pprof(struct pk_buffer *out, const pk_profile *profile, bool demangle, struct pk_error *err);

#endif
