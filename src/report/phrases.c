/* Words that several reports use. */
#include <stdio.h>

#include "analysis/sites.h"
#include "report/explain.h"
#include "sample/inner.h"

void pk_print_profile(struct pk_printer *p, const pk_profile *profile) {
    pk_print_line(p, "%s: %s; total weight %s", profile->path, pk_profile_description(profile),
                  pk_grouped(profile->weight).text);
    pk_print_text(p, "profile", NULL, profile->path);
    pk_print_text(p, "kind", NULL, profile->instr ? "instr" : "sample");
    pk_print_count(p, "weight", NULL, profile->weight);
}

const char *pk_finding_id(enum pk_finding_kind kind) {
    static const char *const ids[] = {
        [PK_FINDING_EMPTY] = "empty",
        [PK_FINDING_COVERAGE_ONLY] = "coverage-only",
        [PK_FINDING_DOMINATED] = "dominated",
        [PK_FINDING_IMPOSSIBLE_COUNT] = "impossible-count",
        [PK_FINDING_IMPOSSIBLE_TOTAL] = "impossible-total",
    };
    return ids[kind];
}

void pk_put_finding(struct pk_buffer *out, const struct pk_overview *overview, enum pk_finding_kind kind,
                    bool demangle) {
    const struct pk_finding *finding = &overview->findings[kind];
    struct pk_buffer name = {0};
    if (finding->example.len)
        pk_put_shown_name(&name, &(struct pk_printer){.demangle = demangle, .brief_names = true},
                          finding->example);
    struct pk_excerpt example = pk_excerpt(pk_buffer_str(&name));
    pk_buffer_drop_scratch(out, &name);
    char others[64] = "";
    if (finding->count > 1)
        snprintf(others, sizeof others, " and %s more", pk_grouped(finding->count - 1).text);

    switch (kind) {
    case PK_FINDING_EMPTY:
        pk_put_text(out, "nothing ran; see that the training run does its work and writes this profile");
        break;
    case PK_FINDING_COVERAGE_ONLY:
        pk_put_text(out, "the counters tell only whether code ran, so weights measure coverage and not heat");
        break;
    case PK_FINDING_DOMINATED:
        pk_printf(out,
                  "a few loops dominate: 90%% of the total is in %" PRIu64
                  " of %s counts, the largest in %s, "
                  "and only counts from %s up are hot; if real use is broader, train on more of it",
                  finding->count, pk_grouped(overview->n_counts).text, example.text,
                  pk_grouped(overview->thresholds.hot).text);
        break;
    case PK_FINDING_IMPOSSIBLE_COUNT:
        pk_printf(out,
                  "impossible count in %s%s: it is above 2^56, from damage, overflow or a huge merge weight, "
                  "and makes all else look cold; merge again without the input that has it",
                  example.text, others);
        break;
    default:
        pk_printf(out,
                  "impossible total in %s%s: its inlinees have more samples than it has with them, so the "
                  "profile was edited or badly converted; make it again",
                  example.text, others);
    }
}

void pk_print_arrow(struct pk_printer *p, struct pk_str caller, struct pk_str callee) {
    if (p->as_json) return;
    struct pk_buffer text = {0};
    pk_put_shown_name(&text, p, caller);
    pk_put_text(&text, " -> ");
    pk_put_shown_name(&text, p, callee);
    pk_print_str(p, NULL, "Caller -> callee", pk_buffer_str(&text));
    pk_buffer_drop_scratch(p->out, &text);
}

void pk_put_shown_site(struct pk_buffer *out, const struct pk_printer *p, const pk_profile *profile,
                       uint64_t site) {
    bool counts_lines = profile->samples && !(pk_sample_traits(profile->samples) & PK_SAMPLE_PROBES);
    if (counts_lines && !p->as_json && pk_site_precedes_function(site))
        pk_put_char(out, '?');
    else
        pk_sample_put_site(out, site);
}

void pk_print_call(struct pk_printer *p, const struct pk_profiled_call *call, const pk_profile *profile) {
    struct pk_buffer text = {0};
    if (profile->instr) pk_put_char(&text, '#');
    pk_put_shown_site(&text, p, profile, pk_sample_site(call->location.line, call->location.discriminator));
    pk_print_str(p, "site", "Site", pk_buffer_str(&text));
    pk_buffer_drop_scratch(p->out, &text);
    pk_print_arrow(p, call->caller, call->callee.ptr ? call->callee : PK_STR("(not profiled)"));
    pk_print_name(p, "caller", NULL, call->caller);
    if (call->callee.ptr) {
        pk_print_name(p, "callee", NULL, call->callee);
    } else {
        pk_print_nothing(p, "callee", NULL);
        pk_print_nothing(p, "callee_symbol", NULL);
    }
}

struct pk_title pk_ranking_title(const char *title, const struct pk_ranking *ranking) {
    struct pk_title full;
    if (ranking->best.count == ranking->n_offered)
        snprintf(full.text, sizeof full.text, "%s", title);
    else
        snprintf(full.text, sizeof full.text, "%s (%s of %s)", title, pk_grouped(ranking->best.count).text,
                 pk_grouped(ranking->n_offered).text);
    return full;
}
