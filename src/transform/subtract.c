/* Takes a baseline's counts off a profile. No count goes below zero, and a function that the baseline has
 * with another hash or checksum is left alone. */
#include <stdatomic.h>

#include "base/md5.h"
#include "base/parallel.h"
#include "instr/instr.h"
#include "profkit/match.h"
#include "profkit/repair.h"
#include "sample/inner.h"

/* ---- Instrumentation ---- */

static bool subtract_record(pk_instr_profile *profile, const pk_instr_record *baseline) {
    const pk_instr_record *record =
        pk_instr_find_version(profile, pk_instr_record_name_hash(baseline), pk_instr_record_hash(baseline));
    if (!record) return false;
    return pk_instr_subtract_record(profile, pk_instr_record_index(profile, record), baseline);
}

bool pk_instr_subtract(pk_instr_profile *profile, const pk_instr_profile *baseline, size_t *n_unmatched,
                       struct pk_error *err) {
    *n_unmatched = 0;
    if (!pk_instr_check_same_meaning(profile, baseline, err)) return false;
    for (size_t i = 0; i < pk_instr_record_count(baseline); i++) {
        const pk_instr_record *from = pk_instr_record_at(baseline, i);
        if (pk_instr_record_sum(from) == 0) continue;
        if (pk_str_equal(pk_instr_record_name(from), PK_STR(PK_MATCH_MARK))) continue;
        if (!subtract_record(profile, from)) ++*n_unmatched;
    }
    return true;
}

/* ---- Samples ---- */

static uint64_t less(uint64_t count, uint64_t baseline) {
    return count - PK_MIN(count, baseline);
}

/* `names` gives the profile's number for each of the baseline's, or PK_NO_ID. False if the checksums
 * differ. */
static bool subtract_function(pk_sample_function *function, const pk_sample_function *baseline,
                              const uint32_t *names) {
    uint64_t checksum = pk_sample_function_checksum(function), other = pk_sample_function_checksum(baseline);
    if (checksum && other && checksum != other) return false;
    for (unsigned list = 0; list < PK_SAMPLE_INLINEES; list++) {
        for (PK_SAMPLE_EACH(from, pk_sample_list_of(baseline, list))) {
            uint32_t name = list == PK_SAMPLE_LINES ? 0 : names[from->name];
            struct pk_sample_entry *entry = pk_sample_look_up(function, list, from->site, name);
            if (entry) entry->count = less(entry->count, from->count);
        }
    }
    // The total loses the baseline's own samples, and only what was really taken off its inlinees.
    uint64_t own = pk_sample_own_total(function), baseline_own = pk_sample_own_total(baseline);
    uint64_t total = pk_sample_function_total(function) - PK_MIN(own, baseline_own);
    uint64_t inlined = pk_sample_inlinees_total(function);
    for (PK_SAMPLE_EACH(from, pk_sample_inlinees(baseline))) {
        struct pk_sample_entry *call =
            pk_sample_look_up(function, PK_SAMPLE_INLINEES, from->site, names[from->name]);
        if (call) subtract_function(call->inlinee, from->inlinee, names);
    }
    pk_sample_set_total(function, less(total, inlined - pk_sample_inlinees_total(function)));
    pk_sample_set_head(function, less(pk_sample_function_head(function), pk_sample_function_head(baseline)));
    return true;
}

/* The MD5 that each name has or is, from malloc; or NULL. */
static uint64_t *md5s_of(const pk_sample_profile *profile) {
    size_t n_names = pk_sample_name_count(profile);
    uint64_t *md5s = calloc(n_names + 1, sizeof *md5s), md5;
    if (!md5s) return NULL;
    pk_md5_many(pk_cpu_level(), pk_sample_names(profile), n_names, md5s);
    for (uint32_t i = 0; i < n_names; i++)
        if (pk_sample_name_is_md5(pk_sample_name(profile, i), &md5)) md5s[i] = md5;
    return md5s;
}

/* By MD5, as either profile may have those for names. */
static bool pair_names(const pk_sample_profile *profile, const pk_sample_profile *baseline, uint32_t *names) {
    struct pk_map by_md5 = {0};
    uint64_t *md5s = md5s_of(profile), *baseline_md5s = md5s_of(baseline);
    bool ok = md5s && baseline_md5s;
    for (uint32_t i = 0; ok && i < pk_sample_name_count(profile); i++) {
        uint64_t md5, *place = pk_map_at(&by_md5, md5s[i]);
        // Where a profile has met both forms, its functions use the name.
        if (place && (!*place || !pk_sample_name_is_md5(pk_sample_name(profile, i), &md5)))
            *place = (uint64_t)i + 1;
        ok = place != NULL;
    }
    for (uint32_t i = 0; ok && i < pk_sample_name_count(baseline); i++) {
        names[i] = (uint32_t)(pk_map_get(&by_md5, baseline_md5s[i]) - 1);
        if (pk_sample_is_hint(baseline, i)) names[i] = PK_NO_ID; // a distance is not subtracted
    }
    pk_map_deinit(&by_md5);
    free(md5s);
    free(baseline_md5s);
    return ok;
}

static const struct pk_sample_context *
partner_of(const pk_sample_profile *profile, const struct pk_sample_context *context, const uint32_t *names) {
    if (pk_sample_context_depth(context) == 0) return pk_sample_root(profile);
    const struct pk_sample_context *parent = partner_of(profile, pk_sample_context_parent(context), names);
    if (!parent) return NULL;
    return pk_sample_find_child(profile, parent, pk_sample_context_site(context),
                                names[pk_sample_context_name(context)]);
}

struct subtraction {
    const pk_sample_profile *profile, *baseline;
    const uint32_t *names;
    unsigned n_shares;
    atomic_size_t n_unmatched;
};

/* Two functions of the baseline may have one partner, by its name and by its MD5. So threads share the
 * functions out by their partner's name. */
static void subtract_share(void *context, size_t share, unsigned worker) {
    (void)worker;
    struct subtraction *job = context;
    const pk_sample_functions *functions = pk_sample_functions_of(job->baseline);
    size_t n_unmatched = 0;
    for (size_t i = 0; i < functions->count; i++) {
        const pk_sample_function *from = functions->items[i];
        if (job->names[pk_sample_name_of(from)] % job->n_shares != share) continue;
        const struct pk_sample_context *place =
            partner_of(job->profile, pk_sample_context_of(from), job->names);
        pk_sample_function *partner = place ? pk_sample_context_function(place) : NULL;
        if (partner && subtract_function(partner, from, job->names)) continue;
        if (pk_sample_function_total(from)) n_unmatched++;
    }
    job->n_unmatched += n_unmatched;
}

bool pk_sample_subtract(pk_sample_profile *profile, const pk_sample_profile *baseline, size_t *n_unmatched,
                        struct pk_error *err) {
    *n_unmatched = 0;
    unsigned differences =
        (pk_sample_traits(profile) ^ pk_sample_traits(baseline)) & (PK_SAMPLE_CONTEXTS | PK_SAMPLE_PROBES);
    if (differences && pk_sample_function_count(profile) && pk_sample_function_count(baseline))
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "only one of the baseline and the inputs has %s; make both in the same way",
                       differences & PK_SAMPLE_PROBES ? "pseudo-probes" : "calling contexts");
    uint32_t *names = calloc(pk_sample_name_count(baseline) + 1, sizeof *names);
    bool ok = (names && pair_names(profile, baseline, names)) || pk_fail_nomem(err);
    unsigned n_threads =
        pk_thread_count(pk_sample_threads(profile), pk_sample_step_count(pk_sample_function_count(baseline)));
    struct subtraction job = {profile, baseline, names, n_threads, 0};
    if (ok) pk_parallel_for(n_threads, n_threads, subtract_share, &job);
    *n_unmatched = job.n_unmatched;
    free(names);
    return ok;
}
