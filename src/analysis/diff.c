/* Compares the shares of functions, so that a longer run of the same work is no change. The distance is the
 * total variation distance: half the sum of all changes, as each share that one function loses another
 * gains. */
#include "analysis/diff.h"

#include <math.h>

#include "base/job.h"
#include "instr/instr.h"
#include "sample/inner.h"

enum {
    LOOK_AHEAD = 8
};

static bool are_of_one_kind(const pk_profile *a, const pk_profile *b) {
    if (a->samples || b->samples) return a->samples && b->samples;
    if (a->context_sensitive != b->context_sensitive) return false;
    return (pk_instr_flags(a->instr) & PK_INSTR_IR) == (pk_instr_flags(b->instr) & PK_INSTR_IR);
}

static bool check_kinds(const pk_profile *before, const pk_profile *after, struct pk_error *err) {
    if (are_of_one_kind(before, after)) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "%s holds %s, but %s holds %s; their weights measure different things, so make both the "
                   "same way",
                   before->path, pk_profile_description(before), after->path, pk_profile_description(after));
}

static bool hash_changed(const pk_diff *diff, const struct pk_function *before,
                         const struct pk_function *after) {
    if (before->hash == after->hash) return false;
    if (diff->before->samples) return before->hash && after->hash;
    // Two functions may share a name, and a different one be the heavier.
    return !pk_instr_find_version(diff->after->instr, after->name_hash, before->hash) ||
           !pk_instr_find_version(diff->before->instr, before->name_hash, after->hash);
}

static enum pk_change_kind kind_of(const struct pk_change *change) {
    if (!change->before) return PK_CHANGE_APPEARED;
    if (!change->after) return PK_CHANGE_VANISHED;
    if (change->share_change > 0) return PK_CHANGE_GREW;
    return change->share_change < 0 ? PK_CHANGE_SHRANK : PK_CHANGE_NONE;
}

static void add_change(pk_diff *diff, const struct pk_function *before, const struct pk_function *after) {
    double old_share = pk_function_share(before, diff->before);
    double new_share = pk_function_share(after, diff->after);
    struct pk_change *change = &diff->changes.items[diff->changes.count++];
    *change = (struct pk_change){.before = before, .after = after, .share_change = new_share - old_share};
    change->kind = kind_of(change);
    if (before && after) change->hash_changed = hash_changed(diff, before, after);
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
