/* Samples of probes apply to a function whose checksum is the same; otherwise it loses them all, with those
 * of its inlinees. Samples of lines have no checksum: each record applies if some code has its location. */
#include "analysis/check/check.h"
#include "analysis/sites.h"

struct checker {
    pk_check *check;
    const pk_profile *profile;
    const struct pk_binaries *binaries;
    struct pk_sites sites;
    struct tally {
        uint64_t n_records, n_lost_records, lost_weight, hash;
        bool is_stale;
    } *tallies; /* by function */
};

static struct tally *tally_of(const struct checker *c, const pk_sample_function *part) {
    return &c->tallies[pk_profile_index_of(c->profile, pk_sample_name_of(part))];
}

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

/* A total need not be the sum of the lines, so the lost lines take their share of it. */
static void tally_lines(const struct checker *c, const pk_sample_function *part) {
    uint64_t name_hash = pk_profile_function_of(c->profile, pk_sample_name_of(part))->name_hash;
    uint64_t samples = 0, lost_samples = 0;
    struct tally *tally = tally_of(c, part);
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        samples = pk_weight_sum(samples, line->count);
        if (pk_site_precedes_function(line->site)) continue;
        tally->n_records++;
        if (pk_sites_find(&c->sites, name_hash, line->site).line) continue;
        lost_samples = pk_weight_sum(lost_samples, line->count);
        tally->n_lost_records++;
        tally->is_stale = true;
    }
    uint64_t lost = pk_sample_own_total(part);
    if (!c->sites.is_present[tally - c->tallies])
        tally->is_stale = true;
    else
        lost = (uint64_t)PK_MIN((double)lost * pk_share(lost_samples, samples) + 0.5, 0x1p63);
    tally->lost_weight = pk_weight_sum(tally->lost_weight, lost);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee)) tally_lines(c, call->inlinee);
}

/* Returns whether any function is stale. */
static bool tally_all(const struct checker *c) {
    const pk_sample_functions *parts = pk_sample_functions_of(c->profile->samples);
    memset(c->tallies, 0, c->profile->functions.count * sizeof *c->tallies);
    for (size_t i = 0; i < parts->count; i++) {
        if (c->sites.uses_probes)
            tally_probes(c, parts->items[i], NULL);
        else
            tally_lines(c, parts->items[i]);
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

static bool check_lines(struct checker *c, struct pk_error *err) {
    struct pk_sites *sites = &c->sites;
    if (!pk_sites_open(sites, c->profile, c->binaries, err)) return false;
    if (!pk_sites_read_likely_lines(sites, err)) return false;
    if (!c->check->counts_coverage && !tally_all(c)) return true;

    if (!pk_sites_read_lines(sites, err)) return false;
    if (tally_all(c) && !add_unprofiled(c)) return pk_fail_nomem(err);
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
    pk_sites_deinit(&c.sites);
    return ok;
}
