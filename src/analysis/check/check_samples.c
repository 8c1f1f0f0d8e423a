/* Samples of probes apply to a function whose checksum is the same; otherwise it loses them all, with those
 * of its inlinees. Samples of lines have no checksum: each record applies if some code has its location. */
#include "analysis/check/check.h"
#include "analysis/sites.h"
#include "sample/model.h"

struct checker {
    pk_check *check;
    const pk_profile *profile;
    struct pk_sites sites; /* for probes, only its `probes` */
    struct tally {
        uint64_t n_records, n_lost_records, lost_weight, hash;
        bool is_stale;
    } *tallies; /* by function */
};

static struct tally *tally_of(const struct checker *c, const pk_sample_function *part) {
    return &c->tallies[pk_profile_index_of(c->profile, part->name)];
}

static bool is_counted(const pk_sample_function *inlinee) {
    return !(inlinee->attributes & PK_SAMPLE_COPIED_TO_BASE);
}

/* `blamed` is the stale function that this part is inlined in, if any. */
static void tally_probes(const struct checker *c, const pk_sample_function *part, struct tally *blamed) {
    const struct pk_probe_descriptor *now =
        pk_probes_descriptor(&c->sites.probes, pk_profile_function_of(c->profile, part->name)->name_hash);
    struct tally *own = tally_of(c, part);
    if (!now || now->checksum != part->checksum) {
        own->is_stale = true;
        own->hash = part->checksum;
        if (!blamed) blamed = own;
    }
    (blamed ? blamed : own)->n_records += part->lines.count;
    if (blamed) {
        blamed->n_lost_records += part->lines.count;
        blamed->lost_weight = pk_weight_sum(blamed->lost_weight, pk_sample_own_weight(part));
    }
    for (PK_SAMPLE_EACH(call, part->inlinees))
        if (is_counted(call->inlinee)) tally_probes(c, call->inlinee, blamed);
}

/* A total need not be the sum of the lines, so the lost lines take their share of it. */
static void tally_lines(const struct checker *c, const pk_sample_function *part) {
    uint64_t name_hash = pk_profile_function_of(c->profile, part->name)->name_hash, samples = 0,
             lost_samples = 0;
    struct tally *tally = tally_of(c, part);
    for (PK_SAMPLE_EACH(line, part->lines)) {
        samples = pk_weight_sum(samples, line->count);
        if (pk_site_precedes_function(line->site)) continue;
        tally->n_records++;
        if (pk_sites_find(&c->sites, name_hash, line->site).line) continue;
        lost_samples = pk_weight_sum(lost_samples, line->count);
        tally->n_lost_records++;
        tally->is_stale = true;
    }
    uint64_t lost = pk_sample_own_weight(part);
    if (!c->sites.is_present[tally - c->tallies])
        tally->is_stale = true;
    else
        lost = (uint64_t)PK_MIN((double)lost * pk_share(lost_samples, samples) + 0.5, 0x1p63);
    tally->lost_weight = pk_weight_sum(tally->lost_weight, lost);
    for (PK_SAMPLE_EACH(call, part->inlinees))
        if (is_counted(call->inlinee)) tally_lines(c, call->inlinee);
}

static bool uses_probes(const struct checker *c) {
    return c->profile->samples->traits & PK_SAMPLE_PROBES;
}

/* Returns whether any function is stale. */
static bool tally_all(const struct checker *c) {
    const pk_sample_functions *parts = &c->profile->samples->functions;
    memset(c->tallies, 0, c->profile->functions.count * sizeof *c->tallies);
    for (size_t i = 0; i < parts->count; i++) {
        if (uses_probes(c))
            tally_probes(c, parts->items[i], NULL);
        else
            tally_lines(c, parts->items[i]);
    }
    for (size_t i = 0; i < c->profile->functions.count; i++)
        if (c->tallies[i].is_stale) return true;
    return false;
}

static bool read_descriptors(struct checker *c, struct pk_error *err) {
    if (!pk_sites_open(&c->sites, c->profile, c->check->binary_path, err)) return false;
    return pk_program_read_probe_descriptors(c->sites.program, &c->sites.probes, err);
}

static bool check_probes(struct checker *c, struct pk_error *err) {
    if (!read_descriptors(c, err)) return false;
    if (!tally_all(c)) return true;
    const struct pk_probes *probes = &c->sites.probes;
    for (size_t i = 0; i < probes->descriptors.count; i++) {
        const struct pk_probe_descriptor *now = &probes->descriptors.items[i];
        if (pk_probes_descriptor(probes, now->guid) == now && !pk_profile_find_hash(c->profile, now->guid) &&
            !pk_check_add_newcomer(c->check, now->name, now->checksum))
            return pk_fail_nomem(err);
    }
    return true;
}

static bool add_unprofiled(const struct checker *c) {
    struct pk_interner seen = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < c->sites.unprofiled.count; i++) {
        struct pk_str name = c->sites.unprofiled.items[i];
        size_t n_seen = seen.strings.count;
        uint32_t number = pk_intern(&seen, name);
        ok = number != PK_NO_ID && (number < n_seen || pk_check_add_newcomer(c->check, name, 0));
    }
    pk_interner_deinit(&seen);
    return ok;
}

static bool check_lines(struct checker *c, struct pk_error *err) {
    struct pk_sites *sites = &c->sites;
    if (!pk_sites_open(sites, c->profile, c->check->binary_path, err) ||
        !pk_sites_read_likely_lines(sites, err))
        return false;
    if (sites->has_first_lines && !c->check->counts_coverage && !tally_all(c)) return true;
    return pk_sites_read_lines(sites, err) && (!tally_all(c) || add_unprofiled(c) || pk_fail_nomem(err)) &&
           (!c->check->counts_coverage || pk_check_count_coverage(c->check, sites, err));
}

static bool list_stale(const struct checker *c) {
    for (size_t i = 0; i < c->profile->functions.count; i++) {
        const struct pk_function *function = &c->profile->functions.items[i];
        const struct tally *tally = &c->tallies[i];
        c->check->totals.n_records += tally->n_records;
        if (!tally->is_stale) continue;
        const struct pk_probe_descriptor *now = pk_probes_descriptor(&c->sites.probes, function->name_hash);
        bool is_present = uses_probes(c) ? now != NULL : c->sites.is_present[i];
        struct pk_stale_function stale = {.name = function->name,
                                          .cause = is_present ? PK_STALE_EDITED : PK_STALE_MISSING,
                                          .lost_weight = tally->lost_weight,
                                          .hash = tally->hash,
                                          .new_hash = now ? now->checksum : 0,
                                          .n_records = tally->n_records,
                                          .n_lost_records = tally->n_lost_records};
        if (!pk_vec_push(&c->check->stale, stale)) return false;
    }
    return true;
}

bool pk_check_samples(pk_check *check, struct pk_error *err) {
    struct checker c = {.check = check, .profile = check->profile};
    c.tallies = calloc(c.profile->functions.count + 1, sizeof *c.tallies);
    bool ok = (c.tallies || pk_fail_nomem(err)) &&
              (uses_probes(&c) ? check_probes(&c, err) : check_lines(&c, err)) &&
              (list_stale(&c) || pk_fail_nomem(err));
    free(c.tallies);
    pk_sites_deinit(&c.sites);
    return ok;
}
