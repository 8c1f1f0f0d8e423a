/* Samples of probes apply to a function whose checksum is the same; otherwise it loses them all, with those
 * of its inlinees. Samples of lines have no checksum: each record applies if some code has its location, and
 * that is still the code that was sampled. Matching tells the latter, and what a compiler can salvage. */
#include "analysis/check/check.h"
#include "analysis/sites.h"
#include "base/sort.h"
#include "match/samples/plan.h"

struct checker {
    pk_check *check;
    const pk_profile *profile;
    const struct pk_binaries *binaries;
    struct pk_sites sites;
    struct tally {
        uint64_t n_records, n_lost_records, lost_weight, hash;
        bool is_stale, is_only_optimised, has_shifted;
    } *tallies;                      /* by function */
    PK_VEC(struct pk_plans) surveys; /* of the binaries whose code can be read, once something is stale */
};

static struct tally *tally_of(const struct checker *c, const pk_sample_function *part) {
    return &c->tallies[pk_profile_index_of(c->profile, pk_sample_name_of(part))];
}

/* ---- Where the samples belong now ---- */

static bool survey_binaries(struct checker *c, struct pk_error *err) {
    for (size_t i = 0; i < pk_binary_count(c->binaries); i++) {
        struct pk_match_request request = {
            pk_binary_path(c->binaries, i), NULL, c->binaries->architecture, {0}};
        if (!pk_vec_push(&c->surveys, (struct pk_plans){0})) return pk_fail_nomem(err);
        if (pk_plans_make(&c->surveys.items[c->surveys.count - 1], c->profile->samples, &request, err))
            continue;
        if (pk_error_is_machines(err)) return false;
        pk_plans_deinit(&c->surveys.items[--c->surveys.count]);
    }
    return true;
}

/* PK_MATCH_KEPT too where nothing is known of the function. */
static enum pk_match_outcome outcome_at(const struct checker *c, const pk_sample_function *part,
                                        uint64_t site) {
    for (size_t i = 0; i < c->surveys.count; i++) {
        const struct pk_plan *plan = pk_plan_of(&c->surveys.items[i], pk_sample_name_of(part));
        if (plan->new && !pk_plan_renames(plan))
            return pk_plan_move(&c->surveys.items[i], plan, site).outcome;
    }
    return PK_MATCH_KEPT;
}

/* A total need not be the sum of the lines, so some lines take their share of it. */
static uint64_t weight_of_samples(const pk_sample_function *part, uint64_t some) {
    uint64_t all = 0;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) all = pk_weight_sum(all, line->count);
    return (uint64_t)PK_MIN((double)pk_sample_own_total(part) * pk_share(some, all) + 0.5, 0x1p63);
}

/* clang moves the probes of an edited function by the calls between them, much as matching does without an
 * old binary. */
static uint64_t salvageable_weight(const struct checker *c, const pk_sample_function *part, bool is_lost) {
    uint64_t name_hash = pk_profile_function_of(c->profile, pk_sample_name_of(part))->name_hash;
    if (!c->surveys.count || !pk_sites_descriptor(&c->sites, name_hash, 0)) return 0;
    is_lost |= tally_of(c, part)->is_stale;
    uint64_t placed = 0;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part)))
        if (is_lost && outcome_at(c, part, line->site) != PK_MATCH_DROPPED)
            placed = pk_weight_sum(placed, line->count);
    uint64_t weight = weight_of_samples(part, placed);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee) && outcome_at(c, part, call->site) != PK_MATCH_DROPPED)
            weight = pk_weight_sum(weight, salvageable_weight(c, call->inlinee, is_lost));
    return weight;
}

/* ---- What applies as it is ---- */

/* `blamed` is the stale function that this part is inlined in, if any. */
static void tally_probes(const struct checker *c, const pk_sample_function *part, struct tally *blamed) {
    uint64_t name_hash = pk_profile_function_of(c->profile, pk_sample_name_of(part))->name_hash;
    uint64_t checksum = pk_sample_function_checksum(part);
    const struct pk_probe_descriptor *now = pk_sites_descriptor(&c->sites, name_hash, checksum);
    struct tally *own = tally_of(c, part);
    if (!now || now->checksum != checksum) {
        own->is_stale = true;
        own->hash = checksum;
        if (!blamed) blamed = own;
    }
    (blamed ? blamed : own)->n_records += pk_sample_lines(part).count;
    if (blamed) {
        blamed->n_lost_records += pk_sample_lines(part).count;
        blamed->lost_weight = pk_weight_sum(blamed->lost_weight, pk_sample_own_total(part));
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee)) tally_probes(c, call->inlinee, blamed);
}

static bool has_shifted(const struct checker *c, const pk_sample_function *part, uint64_t site) {
    if (pk_site_precedes_function(site) || outcome_at(c, part, site) == PK_MATCH_KEPT) return false;
    struct tally *tally = tally_of(c, part);
    tally->is_stale = tally->has_shifted = true;
    return true;
}

/* `blamed` is the function in which the call that leads to this part has shifted, if any. */
static void tally_lines(const struct checker *c, const pk_sample_function *part, struct tally *blamed) {
    uint64_t name_hash = pk_profile_function_of(c->profile, pk_sample_name_of(part))->name_hash;
    uint64_t lost_samples = 0;
    struct tally *own = tally_of(c, part), *tally = blamed ? blamed : own;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        if (pk_site_precedes_function(line->site)) continue;
        tally->n_records++;
        bool is_lost = blamed || has_shifted(c, part, line->site);
        if (!is_lost && pk_sites_find(&c->sites, name_hash, line->site).line) continue;
        lost_samples = pk_weight_sum(lost_samples, line->count);
        tally->n_lost_records++;
        tally->is_stale = true;
    }
    bool is_all_lost = blamed || !c->sites.is_present[own - c->tallies];
    tally->is_stale |= is_all_lost;
    tally->lost_weight = pk_weight_sum(
        tally->lost_weight, is_all_lost ? pk_sample_own_total(part) : weight_of_samples(part, lost_samples));
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee))
            tally_lines(c, call->inlinee, !blamed && has_shifted(c, part, call->site) ? own : blamed);
}

/* Returns whether any function is stale. */
static bool tally_all(const struct checker *c) {
    const pk_sample_functions *parts = pk_sample_functions_of(c->profile->samples);
    memset(c->tallies, 0, c->profile->functions.count * sizeof *c->tallies);
    for (size_t i = 0; i < parts->count; i++) {
        if (c->sites.uses_probes)
            tally_probes(c, parts->items[i], NULL);
        else
            tally_lines(c, parts->items[i], NULL);
    }
    for (size_t i = 0; i < c->profile->functions.count; i++)
        if (c->tallies[i].is_stale) return true;
    return false;
}

/* Bits 32 to 47 of a checksum count the edges between the function's blocks. */
static bool has_no_branches(uint64_t checksum) {
    return (checksum >> 32 & 0xffff) == 0;
}

static bool add_probed_newcomers(const struct checker *c, const struct pk_probes *probes) {
    for (size_t i = 0; i < probes->descriptors.count; i++) {
        const struct pk_probe_descriptor *now = &probes->descriptors.items[i];
        if (pk_profile_find_hash(c->profile, now->guid)) continue;
        if (pk_sites_descriptor(&c->sites, now->guid, now->checksum) != now)
            continue; // another binary has it too
        struct pk_newcomer newcomer = {now->name, now->checksum,
                                       .has_common_hash = has_no_branches(now->checksum)};
        if (!pk_check_add_newcomer(c->check, newcomer)) return false;
    }
    return true;
}

static bool check_probes(struct checker *c, struct pk_error *err) {
    if (!pk_sites_open_checksums(&c->sites, c->profile, c->binaries, err)) return false;
    if (!tally_all(c)) return true;
    if (!survey_binaries(c, err)) return false;
    const pk_sample_functions *parts = pk_sample_functions_of(c->profile->samples);
    uint64_t *salvageable = &c->check->totals.salvageable_weight;
    for (size_t i = 0; i < parts->count; i++)
        *salvageable = pk_weight_sum(*salvageable, salvageable_weight(c, parts->items[i], false));
    for (size_t i = 0; i < c->sites.binaries.count; i++)
        if (!add_probed_newcomers(c, &c->sites.binaries.items[i].probes)) return pk_fail_nomem(err);
    return true;
}

static bool add_unprofiled(const struct checker *c) {
    struct pk_interner seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < c->sites.unprofiled.count; i++) {
        struct pk_str name = c->sites.unprofiled.items[i];
        size_t n_seen = seen.strings.count;
        uint32_t number = pk_intern(&seen, name);
        ok = number != PK_NO_ID;
        if (ok && number == n_seen) ok = pk_check_add_newcomer(c->check, (struct pk_newcomer){.name = name});
    }
    pk_interner_deinit(&seen);
    return ok;
}

/* ---- Telling an edit from other optimisation ----
 *
 * Each build leaves some lines without code, and a build with the profile leaves others than one without.
 * Those are few and scattered. An edit that adds or removes lines shifts all that follow, so it shows in
 * records that fit again when they are shifted too. */

enum {
    MAX_SHIFT_LINES = 100,
    MIN_EVIDENCE = 2, /* one record may fit by chance */
};

typedef PK_VEC(struct pk_keyed) site_list; /* a function's index in `value`, and a site in `key` */

static bool list_stale_sites(const struct checker *c, const pk_sample_function *part, site_list *list) {
    const struct tally *tally = tally_of(c, part);
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        if (!tally->is_stale || pk_site_precedes_function(line->site)) continue;
        if (!pk_vec_push(list, (struct pk_keyed){line->site, (uint64_t)(tally - c->tallies)})) return false;
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!list_stale_sites(c, call->inlinee, list)) return false;
    return true;
}

static int compare_sites(const void *left, const void *right) {
    const struct pk_keyed *a = left, *b = right;
    return a->value != b->value ? PK_ORDER(a->value, b->value) : PK_ORDER(a->key, b->key);
}

static int fits(const struct checker *c, struct pk_keyed site, int64_t shift) {
    uint64_t name_hash = c->profile->functions.items[site.value].name_hash;
    return pk_sites_find(&c->sites, name_hash, site.key + ((uint64_t)shift << 32)).line != 0;
}

/* `sites` are one function's, distinct and in order. */
static bool looks_edited(const struct checker *c, const struct pk_keyed *sites, size_t n) {
    size_t n_lost = 0;
    for (size_t i = 0; i < n; i++) n_lost += !fits(c, sites[i], 0);
    if (n_lost > n / 2) return true;
    for (int64_t shift = -MAX_SHIFT_LINES; n_lost >= MIN_EVIDENCE && shift <= MAX_SHIFT_LINES; shift++) {
        int64_t n_gained = 0;
        for (size_t first = n; first-- > 0;) {
            n_gained += fits(c, sites[first], shift) - fits(c, sites[first], 0);
            int64_t line_before = first ? (int64_t)(sites[first - 1].key >> 32) : 0;
            bool keeps_order = (int64_t)(sites[first].key >> 32) + shift > line_before;
            if (keeps_order && n_gained >= MIN_EVIDENCE) return true;
        }
    }
    return false;
}

/* False when memory is out. */
static bool find_only_optimised(const struct checker *c) {
    const pk_sample_functions *parts = pk_sample_functions_of(c->profile->samples);
    site_list list = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < parts->count; i++) ok = list_stale_sites(c, parts->items[i], &list);
    if (list.count) qsort(list.items, list.count, sizeof *list.items, compare_sites);
    for (size_t next = 0; ok && next < list.count;) {
        struct pk_keyed *sites = &list.items[next++];
        size_t n_distinct = 1;
        for (; next < list.count && list.items[next].value == sites->value; next++)
            if (list.items[next].key != sites[n_distinct - 1].key) sites[n_distinct++] = list.items[next];
        c->tallies[sites->value].is_only_optimised = !looks_edited(c, sites, n_distinct);
    }
    pk_vec_deinit(&list);
    return ok;
}

static bool check_lines(struct checker *c, struct pk_error *err) {
    struct pk_sites *sites = &c->sites;
    if (!pk_sites_open(sites, c->profile, c->binaries, err)) return false;
    if (!pk_sites_read_likely_lines(sites, err)) return false;
    if (!c->check->counts_coverage && !tally_all(c)) return true;

    if (!pk_sites_read_lines(sites, err)) return false;
    if (tally_all(c) && !survey_binaries(c, err)) return false;
    if (tally_all(c) && !(add_unprofiled(c) && find_only_optimised(c))) return pk_fail_nomem(err);
    return c->check->counts_coverage ? pk_check_count_coverage(c->check, sites, err) : true;
}

static bool list_stale(const struct checker *c) {
    for (size_t i = 0; i < c->profile->functions.count; i++) {
        const struct pk_function *function = &c->profile->functions.items[i];
        const struct tally *tally = &c->tallies[i];
        c->check->totals.n_records += tally->n_records;
        if (!tally->is_stale) continue;
        const struct pk_probe_descriptor *now =
            pk_sites_descriptor(&c->sites, function->name_hash, tally->hash);
        bool is_present = c->sites.uses_probes ? now != NULL : c->sites.is_present[i];
        struct pk_stale_function stale = {.name = function->name,
                                          .cause = is_present ? PK_STALE_EDITED : PK_STALE_MISSING,
                                          .lost_weight = tally->lost_weight,
                                          .hash = tally->hash,
                                          .new_hash = now ? now->checksum : 0,
                                          .n_records = tally->n_records,
                                          .n_lost_records = tally->n_lost_records};
        if (is_present && tally->is_only_optimised && !tally->has_shifted) stale.cause = PK_STALE_OPTIMISED;
        if (!pk_vec_push(&c->check->stale, stale)) return false;
    }
    return true;
}

bool pk_check_samples(pk_check *check, const struct pk_binaries *binaries, struct pk_error *err) {
    struct checker c = {.check = check, .profile = check->profile, .binaries = binaries};
    c.tallies = calloc(c.profile->functions.count + 1, sizeof *c.tallies);
    if (!c.tallies) return pk_fail_nomem(err);
    bool has_probes = pk_sample_traits(c.profile->samples) & PK_SAMPLE_PROBES;
    bool ok = has_probes ? check_probes(&c, err) : check_lines(&c, err);
    if (ok && !list_stale(&c)) ok = pk_fail_nomem(err);
    free(c.tallies);
    for (size_t i = 0; i < c.surveys.count; i++) pk_plans_deinit(&c.surveys.items[i]);
    pk_vec_deinit(&c.surveys);
    pk_sites_deinit(&c.sites);
    return ok;
}
