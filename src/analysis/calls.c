/* One call in the source appears many times in a profile: in each calling context and each inlined copy of
 * its caller. All these sightings are listed, the list is sorted, and equal neighbours are added up.
 *
 * The marks for inlining and promotion follow clang's defaults; tests/analysis/test_graph.py compares them
 * with its remarks. Its cost model may still decline a marked call, it judges each inlined copy of a caller
 * by itself, and a hot call takes the other inlinees of its basic block along. */
#include "analysis/calls.h"

#include "analysis/ranking.h"
#include "instr/instr.h"
#include "profkit/contexts.h"
#include "sample/inner.h"

/* clang's -icp-max-prom, -icp-remaining-percent-threshold and -icp-total-percent-threshold. */
enum {
    MAX_PROMOTIONS = 3,
    MIN_PERCENT_OF_REST = 30,
    MIN_PERCENT_OF_SITE = 5
};

struct collector {
    const pk_profile *profile;
    struct pk_sample_thresholds thresholds;
    bool for_linker;
    PK_VEC(struct pk_call_row) seen;
};

static bool see(struct collector *c, struct pk_call_row row) {
    if (c->for_linker) row.site = 0;
    return row.count == 0 || pk_vec_push(&c->seen, row);
}

/* ---- Instrumentation ---- */

static uint32_t name_of_hash(const pk_profile *profile, uint64_t name_hash) {
    return (uint32_t)(pk_map_get(&profile->by_hash, name_hash) - 1); // PK_NO_ID if absent
}

static bool see_record(struct collector *c, const pk_instr_record *record, uint32_t record_index) {
    size_t n_sites = pk_instr_record_site_count(record, PK_VALUE_CALL_TARGET);
    for (uint32_t site = 0; site < n_sites; site++) {
        size_t n_targets;
        const struct pk_instr_value *targets =
            pk_instr_record_values(record, PK_VALUE_CALL_TARGET, site, &n_targets);
        for (size_t i = 0; i < n_targets; i++) {
            // Records of one name are different code, so their sites stay apart.
            struct pk_call_row row = {.site = pk_sample_site(site, record_index),
                                      .count = targets[i].count,
                                      .caller = name_of_hash(c->profile, pk_instr_record_name_hash(record)),
                                      .callee = name_of_hash(c->profile, targets[i].value)};
            if (!see(c, row)) return false;
        }
    }
    return true;
}

static bool see_records(struct collector *c) {
    for (uint32_t i = 0; i < pk_instr_record_count(c->profile->instr); i++) {
        const pk_instr_record *record = pk_instr_record_at(c->profile->instr, i);
        if (!pk_profile_shows_record(c->profile, record)) continue;
        if (!see_record(c, record, i)) return false;
    }
    return true;
}

/* ---- Samples ---- */

bool pk_inlinee_is_hot(const pk_sample_profile *samples, const pk_sample_function *inlinee,
                       struct pk_sample_thresholds thresholds) {
    uint64_t total = pk_sample_function_total(inlinee);
    // A symbol list makes clang trust the profile, and replay all inlining that is not cold.
    return pk_sample_symbol_count(samples) ? total > thresholds.cold : total >= thresholds.hot;
}

static bool asks_for_inlining(const struct collector *c, const pk_sample_function *callee, uint64_t n_calls) {
    const pk_sample_profile *samples = c->profile->samples;
    if (pk_sample_traits(samples) & PK_SAMPLE_PREINLINED &&
        pk_sample_function_attributes(callee) & PK_SAMPLE_SHOULD_INLINE)
        return true;
    if (pk_sample_traits(samples) & (PK_SAMPLE_CONTEXTS | PK_SAMPLE_PROBES | PK_SAMPLE_PREINLINED))
        return n_calls > c->thresholds.hot;
    return pk_inlinee_is_hot(samples, callee, c->thresholds);
}

/* Whether the callee has a context of its own for this call, through which see_context will count it. */
static bool has_context(const struct collector *c, const pk_sample_function *caller,
                        const struct pk_sample_entry *target) {
    const struct pk_sample_context *context = pk_sample_context_of(caller);
    if (!context || !pk_sample_context_first_child(context)) return false;
    const struct pk_sample_context *callee =
        pk_sample_find_child(c->profile->samples, context, target->site, target->name);
    return callee && pk_sample_context_function(callee);
}

/* `host` is the function whose machine code holds that of `part`. */
static bool see_part(struct collector *c, const pk_sample_function *part, uint32_t host) {
    uint32_t caller = c->for_linker ? host : pk_sample_name_of(part);
    for (PK_SAMPLE_EACH(target, pk_sample_targets(part))) {
        if (has_context(c, part, target)) continue;
        struct pk_call_row row = {target->site, target->count, .caller = caller, .callee = target->name};
        if (!see(c, row)) return false;
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part))) {
        struct pk_call_row row = {call->site, pk_sample_entry_count(call->inlinee, false), .caller = caller,
                                  .callee = call->name, .is_inlined = true};
        row.marked_inline = asks_for_inlining(c, call->inlinee, row.count);
        if (!c->for_linker && !see(c, row)) return false;
        if (pk_sample_is_copy(call->inlinee)) continue;
        if (!see_part(c, call->inlinee, host)) return false;
    }
    return true;
}

/* The nearest context that is a real function after the next build, and so holds this context's machine code.
 */
static const struct pk_sample_context *host_of(const struct pk_sample_context *context) {
    for (; pk_sample_context_depth(context) > 1; context = pk_sample_context_parent(context)) {
        const pk_sample_function *function = pk_sample_context_function(context);
        unsigned attributes = function ? pk_sample_function_attributes(function) : 0;
        if (!(attributes & (PK_SAMPLE_WAS_INLINED | PK_SAMPLE_SHOULD_INLINE))) break;
    }
    return context;
}

static bool see_context(struct collector *c, const pk_sample_function *function) {
    const struct pk_sample_context *context = pk_sample_context_of(function);
    const struct pk_sample_context *host = c->for_linker ? host_of(context) : context;
    if (!see_part(c, function, pk_sample_context_name(host))) return false;
    if (pk_sample_context_depth(context) == 1 || host != context) return true;

    const struct pk_sample_context *parent = pk_sample_context_parent(context);
    struct pk_call_row row = {.site = pk_sample_context_site(context),
                              .count = pk_context_call_count(function),
                              .caller = pk_sample_context_name(c->for_linker ? host_of(parent) : parent),
                              .callee = pk_sample_context_name(context),
                              .is_inlined = pk_sample_function_attributes(function) & PK_SAMPLE_WAS_INLINED};
    row.marked_inline = !c->for_linker && asks_for_inlining(c, function, row.count);
    return see(c, row);
}

static bool see_samples(struct collector *c) {
    const pk_sample_functions *functions = pk_sample_functions_of(c->profile->samples);
    for (size_t i = 0; i < functions->count; i++) {
        pk_sample_prefetch_ahead(functions->items + i, functions->count - i);
        if (!see_context(c, functions->items[i])) return false;
    }
    return true;
}

/* ---- Adding up ---- */

static int by_site_and_callee(const void *left, const void *right) {
    const struct pk_call_row *a = left, *b = right;
    return a->site != b->site ? PK_ORDER(a->site, b->site) : PK_ORDER(a->callee, b->callee);
}

static int by_falling_count(const void *left, const void *right) {
    const struct pk_call_row *a = left, *b = right;
    return a->count != b->count ? PK_ORDER(b->count, a->count) : PK_ORDER(a->callee, b->callee);
}

static bool is_percent_of(uint64_t count, unsigned percent, uint64_t whole) {
    return 100.0 * (double)count >= percent * (double)whole;
}

static void mark_promotions(struct pk_call_row *rows, size_t n_rows) {
    uint64_t rest = rows[0].site_count;
    for (size_t i = 0; i < PK_MIN(n_rows, MAX_PROMOTIONS); i++) {
        if (rows[i].callee == PK_NO_ID) return;
        if (!is_percent_of(rows[i].count, MIN_PERCENT_OF_REST, rest)) return;
        if (!is_percent_of(rows[i].count, MIN_PERCENT_OF_SITE, rows[i].site_count)) return;
        rows[i].marked_promote = true;
        rest -= PK_MIN(rest, rows[i].count);
    }
}

/* A probe stands for one call. A line may hold several, as in a(b()), and rustc gives them no discriminators;
 * but most of those are inlined, which an indirect call seldom is. */
static bool seems_indirect(const pk_profile *profile, const struct pk_call_row *rows, size_t n_rows) {
    if (profile->instr) return true;
    size_t n_callees = 0;
    for (size_t i = 0; i < n_rows; i++)
        n_callees += !rows[i].is_inlined || pk_sample_traits(profile->samples) & PK_SAMPLE_PROBES;
    return n_callees > 1;
}

static void finish_site(struct pk_call_rows *calls, const struct collector *c, struct pk_call_row *rows,
                        size_t n_rows) {
    uint64_t count = 0;
    bool is_indirect = !c->for_linker && seems_indirect(c->profile, rows, n_rows);
    if (n_rows > 1) qsort(rows, n_rows, sizeof *rows, by_falling_count);
    for (size_t i = 0; i < n_rows; i++) count = pk_weight_sum(count, rows[i].count);
    for (size_t i = 0; i < n_rows; i++) {
        rows[i].site_count = count;
        rows[i].is_indirect = is_indirect;
    }
    calls->count = pk_weight_sum(calls->count, count);
    if (!is_indirect) return;
    calls->indirect_count = pk_weight_sum(calls->indirect_count, count);
    if (count >= c->thresholds.hot) mark_promotions(rows, n_rows);
}

/* Adds up one caller's sightings and appends the sums to the rows. It works in place: `seen` points into the
 * rows' own array, at or past the last row. */
static void add_caller(struct pk_call_rows *calls, const struct collector *c, struct pk_call_row *seen,
                       size_t n_seen) {
    struct pk_call_row *rows = calls->rows.items;
    if (n_seen > 1) qsort(seen, n_seen, sizeof *seen, by_site_and_callee);
    for (size_t i = 0, site_start = calls->rows.count; i < n_seen;) {
        struct pk_call_row sum = seen[i++];
        for (; i < n_seen && by_site_and_callee(&sum, &seen[i]) == 0; i++) {
            sum.count = pk_weight_sum(sum.count, seen[i].count);
            sum.marked_inline |= seen[i].marked_inline;
            sum.is_inlined &= seen[i].is_inlined;
        }
        rows[calls->rows.count++] = sum;
        if (i < n_seen && seen[i].site == sum.site) continue;
        finish_site(calls, c, rows + site_start, calls->rows.count - site_start);
        site_start = calls->rows.count;
    }
}

/* A counting sort brings each caller's sightings together. */
static bool add_up(struct pk_call_rows *calls, const struct collector *c) {
    if (c->seen.count == 0) return true;
    size_t n_names = pk_profile_name_count(c->profile);
    size_t *next = calloc(n_names + 1, sizeof *next);
    bool ok = next && pk_vec_reserve(&calls->rows, c->seen.count);
    if (ok) {
        for (size_t i = 0; i < c->seen.count; i++) next[c->seen.items[i].caller + 1]++;
        for (size_t name = 0; name < n_names; name++) next[name + 1] += next[name];
        for (size_t i = 0; i < c->seen.count; i++)
            calls->rows.items[next[c->seen.items[i].caller]++] = c->seen.items[i];
        for (size_t name = 0, start = 0; name < n_names; start = next[name++])
            add_caller(calls, c, calls->rows.items + start, next[name] - start);
    }
    free(next);
    return ok;
}

static bool collect(struct pk_call_rows *calls, struct collector c, struct pk_error *err) {
    *calls = (struct pk_call_rows){0};
    bool ok = c.profile->instr ? see_records(&c) : see_samples(&c);
    if (ok) ok = add_up(calls, &c);
    pk_vec_deinit(&c.seen);
    return ok || pk_fail_nomem(err);
}

bool pk_call_rows_collect(struct pk_call_rows *calls, const pk_profile *profile,
                          struct pk_sample_thresholds thresholds, struct pk_error *err) {
    return collect(calls, (struct collector){.profile = profile, .thresholds = thresholds}, err);
}

bool pk_call_rows_collect_linked(struct pk_call_rows *calls, const pk_profile *profile,
                                 struct pk_error *err) {
    return collect(calls, (struct collector){.profile = profile, .for_linker = true}, err);
}

struct pk_profiled_call pk_call_row_named(const struct pk_call_row *row, const pk_profile *profile) {
    struct pk_profiled_call call = {.caller = pk_profile_name(profile, row->caller),
                                    .location = pk_sample_location_of(row->site),
                                    .count = row->count,
                                    .site_count = row->site_count,
                                    .is_indirect = row->is_indirect,
                                    .marked_inline = row->marked_inline,
                                    .marked_promote = row->marked_promote};
    if (row->callee != PK_NO_ID) call.callee = pk_profile_name(profile, row->callee);
    if (profile->instr) call.location.discriminator = 0;
    return call;
}

/* ---- The public list ---- */

struct pk_profiled_calls {
    size_t count;
    struct pk_profiled_call items[];
};

static pk_profiled_calls *list_by_count(const struct pk_call_rows *calls, const pk_profile *profile,
                                        struct pk_error *err) {
    size_t n = calls->rows.count;
    struct pk_ranking ranking = {0};
    for (size_t i = 0; i < n; i++) pk_ranking_offer(&ranking, calls->rows.items[i].count, i);
    pk_profiled_calls *list = NULL;
    if (pk_ranking_finish(&ranking, err)) list = malloc(sizeof *list + n * sizeof *list->items);
    if (list) {
        list->count = n;
        for (size_t i = 0; i < n; i++)
            list->items[i] = pk_call_row_named(&calls->rows.items[pk_ranked(&ranking, i)], profile);
    }
    pk_ranking_deinit(&ranking);
    if (!list) (void)pk_fail_nomem(err);
    return list;
}

pk_profiled_calls *pk_profiled_calls_open(const pk_profile *profile, struct pk_error *err) {
    struct pk_sample_thresholds thresholds;
    if (!pk_profile_thresholds(profile, &thresholds, err)) return NULL;
    struct pk_call_rows calls;
    bool ok = pk_call_rows_collect(&calls, profile, thresholds, err);
    pk_profiled_calls *list = ok ? list_by_count(&calls, profile, err) : NULL;
    pk_vec_deinit(&calls.rows);
    return list;
}

void pk_profiled_calls_close(pk_profiled_calls *calls) {
    free(calls);
}

size_t pk_profiled_calls_count(const pk_profiled_calls *calls) {
    return calls->count;
}

const struct pk_profiled_call *pk_profiled_calls_at(const pk_profiled_calls *calls, size_t index) {
    return index < calls->count ? &calls->items[index] : NULL;
}
