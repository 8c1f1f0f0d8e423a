/* Pairs the functions that only the profile has with those that only the program has. */
#include "analysis/check/check.h"
#include "match/pairing.h"

static bool list_strays(const pk_check *check, pk_strays *old, pk_strays *new) {
    for (size_t i = 0; i < check->stale.count; i++) {
        const struct pk_stale_function *stale = &check->stale.items[i];
        if (stale->cause != PK_STALE_MISSING) continue;
        if (!pk_vec_push(old, (struct pk_stray){.name = stale->name, .hash = stale->hash})) return false;
    }
    for (size_t i = 0; old->count && i < check->newcomers.count; i++) {
        const struct pk_newcomer *newcomer = &check->newcomers.items[i];
        struct pk_stray stray = {
            .name = newcomer->name, .hash = newcomer->hash, .has_common_hash = newcomer->has_common_hash};
        if (!pk_vec_push(new, stray)) return false;
    }
    return true;
}

static void note_causes(pk_check *check, const pk_strays *old, const pk_strays *new) {
    const struct pk_stray *stray = old->items;
    for (size_t i = 0; stray && i < check->stale.count; i++) {
        struct pk_stale_function *stale = &check->stale.items[i];
        if (stale->cause != PK_STALE_MISSING) continue;
        if (stray->has_namesake) stale->cause = PK_STALE_MOVED; // perhaps to one of several
        if (stray->partner) {
            if (!stray->has_namesake) stale->cause = PK_STALE_RENAMED;
            stale->new_name = stray->partner->name;
            stale->new_hash = stray->partner->hash;
            check->newcomers.items[stray->partner - new->items].is_paired = true;
        }
        stray++;
    }
}

bool pk_check_find_causes(pk_check *check) {
    pk_strays old = {0}, new = {0};
    bool ok = list_strays(check, &old, &new) && pk_pair_by_name(&old, &new);
    if (ok) note_causes(check, &old, &new);
    pk_vec_deinit(&old);
    pk_vec_deinit(&new);
    return ok;
}
