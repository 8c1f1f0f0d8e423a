/* Compares the shares of functions, so that a longer run of the same work is no change. The distance is the
 * total variation distance: half the sum of all changes, as each share that one function loses another
 * gains. */
#include "analysis/diff.h"

#include <math.h>

#include "base/job.h"
#include "instr/profile.h"
#include "sample/model.h"

enum {
    LOOK_AHEAD = 8
};

static bool check_kinds(const pk_profile *before, const pk_profile *after, struct pk_error *err) {
    bool is_same = before->instr && after->instr
                       ? !((before->instr->flags ^ after->instr->flags) & PK_INSTR_IR) &&
                             before->context_sensitive == after->context_sensitive
                       : before->samples && after->samples;
    return is_same ||
           pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "%s holds %s, but %s holds %s; their weights measure different things, so make both the "
                   "same way",
                   before->path, pk_profile_description(before), after->path, pk_profile_description(after));
}

static bool has_hash(const pk_profile *profile, struct pk_str name, uint64_t hash) {
    const pk_instr_record *record = pk_instr_find(profile->instr, name);
    while (record && record->hash != hash) record = pk_instr_find_next(profile->instr, record);
    return record != NULL;
}

static bool hash_changed(const pk_diff *diff, const struct pk_function *before,
                         const struct pk_function *after) {
    if (before->hash == after->hash) return false;
    if (diff->before->samples) return before->hash && after->hash;
    // Two functions may share a name, and a different one be the heavier.
    return !has_hash(diff->after, after->name, before->hash) ||
           !has_hash(diff->before, before->name, after->hash);
}

static void add_change(pk_diff *diff, const struct pk_function *before, const struct pk_function *after) {
    double old_share = pk_function_share(before, diff->before),
           new_share = pk_function_share(after, diff->after);
    struct pk_change *change = &diff->changes.items[diff->changes.count++];
    *change = (struct pk_change){.before = before,
                                 .after = after,
                                 .share_change = new_share - old_share,
                                 .kind = !before                 ? PK_CHANGE_APPEARED
                                         : !after                ? PK_CHANGE_VANISHED
                                         : new_share > old_share ? PK_CHANGE_GREW
                                         : new_share < old_share ? PK_CHANGE_SHRANK
                                                                 : PK_CHANGE_NONE,
                                 .hash_changed = before && after && hash_changed(diff, before, after)};
    double size = fabs(change->share_change);
    diff->distance += (change->hash_changed ? old_share + new_share : size) / 2;
    if (size > (diff->largest ? fabs(diff->largest->share_change) : 0)) diff->largest = change;
}

static bool pair_functions(pk_diff *diff) {
    const struct pk_function *old = diff->before->functions.items, *new = diff->after->functions.items;
    size_t n_old = diff->before->functions.count, n_new = diff->after->functions.count;
    bool *is_paired = calloc(n_new + 1, sizeof *is_paired);
    bool ok = is_paired && pk_vec_reserve(&diff->changes, n_old + n_new);
    for (size_t i = 0; ok && i < n_old; i++) {
        if (i + LOOK_AHEAD < n_old) pk_map_prefetch(&diff->after->by_hash, old[i + LOOK_AHEAD].name_hash);
        const struct pk_function *partner = pk_profile_find_hash(diff->after, old[i].name_hash);
        if (partner) is_paired[partner - new] = true;
        add_change(diff, &old[i], partner);
    }
    for (size_t i = 0; ok && i < n_new; i++)
        if (!is_paired[i]) add_change(diff, NULL, &new[i]);
    free(is_paired);
    return ok;
}

pk_diff *pk_diff_open(const pk_profile *before, const pk_profile *after, const struct pk_diff_opts *opts,
                      struct pk_error *err) {
    struct pk_diff_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return NULL;
    if (!check_kinds(before, after, err)) return NULL;
    pk_diff *diff = malloc(sizeof *diff);
    if (diff) *diff = (pk_diff){.before = before, .after = after};
    if (!diff || !pair_functions(diff)) {
        pk_diff_close(diff);
        (void)pk_fail_nomem(err);
        return NULL;
    }
    bool one_is_empty = (before->weight == 0) != (after->weight == 0);
    diff->distance = one_is_empty ? 1 : PK_MIN(diff->distance, 1);
    return diff;
}

void pk_diff_close(pk_diff *diff) {
    if (diff) pk_vec_deinit(&diff->changes);
    free(diff);
}

double pk_diff_distance(const pk_diff *diff) {
    return diff->distance;
}

size_t pk_diff_count(const pk_diff *diff) {
    return diff->changes.count;
}

const struct pk_change *pk_diff_at(const pk_diff *diff, size_t index) {
    return index < diff->changes.count ? &diff->changes.items[index] : NULL;
}

struct pk_str pk_change_name(const struct pk_change *change) {
    uint64_t md5;
    if (!change->after) return change->before->name;
    return change->before && pk_sample_name_is_md5(change->after->name, &md5) ? change->before->name
                                                                              : change->after->name;
}
