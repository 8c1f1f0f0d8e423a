/* Transforms that go by name: renaming, and joining MD5s with their names. */
#include "base/md5.h"
#include "sample/formats/order.h"
#include "sample/model.h"
#include "sample/transforms/transform.h"

/* For each node of the old trie, its place in the new one. */
static struct pk_sample_context *renumbered_context(pk_sample_profile *profile,
                                                    struct pk_sample_context **places,
                                                    const struct pk_sample_context *old,
                                                    const uint32_t *numbers) {
    if (old->depth == 0) return profile->root;
    if (!places[old->number])
        places[old->number] =
            pk_sample_child(profile, renumbered_context(profile, places, old->parent, numbers), old->site,
                            numbers[old->name]);
    return places[old->number];
}

static bool renumber_profile(pk_sample_profile *profile, const uint32_t *numbers, struct pk_error *err) {
    struct pk_sample_context **places = calloc(profile->contexts.count, sizeof *places);
    pk_sample_functions old = {0};
    bool ok = places && pk_sample_take_all(profile, &old);
    if (!ok || !pk_sample_renumber_sources(profile, numbers)) ok = pk_fail_nomem(err);
    for (size_t i = 0; ok && i < old.count; i++) {
        pk_sample_function *function = old.items[i];
        unsigned mishaps = pk_sample_renumber(&profile->arena, function, 0, numbers);
        struct pk_sample_context *place = renumbered_context(profile, places, function->context, numbers);
        ok = pk_sample_report(profile, NULL, function, mishaps, err);
        if (ok) ok = pk_sample_settle(profile, place, function, err);
    }
    pk_vec_deinit(&old);
    free(places);
    return ok;
}

static const bool *used_names(const pk_sample_profile *profile, struct pk_arena *arena) {
    return pk_sample_used_names(profile, profile->functions.items, profile->functions.count, true,
                                profile->n_threads, arena);
}

static bool intern_renamed(struct pk_interner *interner, struct pk_str name, pk_sample_rename_fn *rename,
                           void *context, uint32_t *number, struct pk_error *err) {
    struct pk_str renamed = rename(context, name);
    if (!renamed.ptr) return pk_fail_nomem(err);
    if (renamed.len == 0 || memchr(renamed.ptr, '\0', renamed.len))
        return pk_fail(err, PK_ERR_ARGUMENT, "the new name of '%s' is empty or has a NUL",
                       pk_excerpt(name).text);
    *number = pk_intern(interner, renamed);
    return *number != PK_NO_ID || pk_fail_nomem(err);
}

static bool rename_symbols(pk_sample_profile *profile, pk_sample_rename_fn *rename, void *context,
                           struct pk_error *err) {
    struct pk_interner old = profile->symbols;
    profile->symbols = (struct pk_interner){0};
    bool ok = true;
    uint32_t ignored;
    for (size_t i = 0; ok && i < old.strings.count; i++)
        ok = intern_renamed(&profile->symbols, old.strings.items[i], rename, context, &ignored, err);
    pk_interner_deinit(&old);
    return ok;
}

static bool rename_functions(pk_sample_profile *profile, pk_sample_rename_fn *rename, void *context,
                             struct pk_arena *scratch, struct pk_error *err) {
    size_t n_names = profile->names.strings.count;
    const bool *used = used_names(profile, scratch);
    uint32_t *numbers = pk_arena_array(scratch, uint32_t, n_names);
    if (!used || !numbers) return pk_fail_nomem(err);
    for (uint32_t i = 0; i < n_names; i++) {
        numbers[i] = PK_NO_ID;
        if (!used[i]) continue;
        if (!intern_renamed(&profile->names, pk_sample_name(profile, i), rename, context, &numbers[i], err))
            return false;
    }
    return renumber_profile(profile, numbers, err);
}

bool pk_sample_rename(pk_sample_profile *profile, pk_sample_rename_fn *rename, void *context,
                      struct pk_error *err) {
    struct pk_arena scratch = {0};
    bool ok = rename_functions(profile, rename, context, &scratch, err);
    pk_arena_deinit(&scratch);
    if (!ok) return false;
    if (!rename_symbols(profile, rename, context, err)) return false;
    return pk_sample_resolve_md5s(profile, err);
}

static bool has_names_and_md5s(const pk_sample_profile *profile) {
    size_t n_names = profile->names.strings.count, n_md5s = 0;
    for (uint32_t i = 0; i < n_names; i++) {
        uint64_t md5;
        n_md5s += pk_sample_name_is_md5(pk_sample_name(profile, i), &md5);
    }
    return n_md5s && n_md5s < n_names;
}

static uint32_t *numbers_by_md5(const pk_sample_profile *profile, struct pk_arena *scratch,
                                struct pk_map *named) {
    const struct pk_str *names = profile->names.strings.items;
    size_t n_names = profile->names.strings.count;
    const bool *used = used_names(profile, scratch);
    uint64_t *hashes = pk_arena_array(scratch, uint64_t, n_names), md5;
    uint32_t *numbers = pk_arena_array(scratch, uint32_t, n_names);
    if (!used || !hashes || !numbers) return NULL;
    pk_md5_many(pk_cpu_level(), names, n_names, hashes);
    for (size_t i = 0; i < n_names; i++)
        if (used[i] && !pk_sample_name_is_md5(names[i], &md5) && !pk_map_put(named, hashes[i], i + 1))
            return NULL;
    for (size_t i = 0; i < n_names; i++) {
        uint64_t found = pk_sample_name_is_md5(names[i], &md5) ? pk_map_get(named, md5) : 0;
        numbers[i] = (uint32_t)(found ? found - 1 : i);
    }
    return numbers;
}

bool pk_sample_resolve_md5s(pk_sample_profile *profile, struct pk_error *err) {
    if (!has_names_and_md5s(profile)) return true;
    struct pk_arena scratch = {0};
    struct pk_map named = {0};
    const uint32_t *numbers = numbers_by_md5(profile, &scratch, &named);
    bool ok = numbers ? renumber_profile(profile, numbers, err) : pk_fail_nomem(err);
    pk_map_deinit(&named);
    pk_arena_deinit(&scratch);
    return ok;
}
