/* Finding a function through a remapping file, as clang -fprofile-remapping-file does. */
#include "sample/model.h"

struct pk_sample_remapped_index {
    pk_sample_index *exact;
    const pk_remapping *remapping;
    struct pk_map functions; /* by pk_remapping_key */
};

/* A name that is no valid mangling has no key, and can only be found as it is. */
static bool is_out_of_memory(const struct pk_error *cause, struct pk_error *err) {
    if (cause->code == PK_ERR_NOMEM) *err = *cause;
    return cause->code == PK_ERR_NOMEM;
}

/* Of equivalent functions the hottest is found, whatever the order of the inputs was. */
static bool is_better(const pk_sample_profile *profile, const pk_sample_function *a,
                      const pk_sample_function *b) {
    int order = PK_ORDER(pk_sample_function_total(b), pk_sample_function_total(a));
    if (!order)
        order = pk_str_compare(pk_sample_function_name(profile, a), pk_sample_function_name(profile, b));
    return order < 0;
}

static bool add_function(pk_sample_remapped_index *index, const pk_sample_profile *profile,
                         const pk_sample_function *function, struct pk_error *err) {
    struct pk_str name = pk_sample_function_name(profile, function);
    uint64_t key;
    if (pk_sample_name_is_md5(name, &key))
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "a remapping needs names, but the profile has MD5s; write it with names");
    struct pk_error cause;
    if (!pk_remapping_key(index->remapping, name, &key, &cause)) return !is_out_of_memory(&cause, err);
    uint64_t *known = pk_map_at(&index->functions, key);
    if (!known) return pk_fail_nomem(err);
    if (!*known || is_better(profile, function, (const void *)(uintptr_t)*known))
        *known = (uintptr_t)function;
    return true;
}

pk_sample_remapped_index *pk_sample_remapped_index_open(const pk_sample_profile *profile,
                                                        const pk_remapping *remapping, struct pk_error *err) {
    pk_sample_remapped_index *index = calloc(1, sizeof *index);
    if (!index) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    *index = (pk_sample_remapped_index){pk_sample_index_open(profile, err), remapping, {0}};
    bool ok = index->exact != NULL;
    for (size_t i = 0; ok && i < pk_sample_function_count(profile); i++) {
        const pk_sample_function *function = pk_sample_function_at(profile, i);
        if (pk_sample_function_frames(profile, function, NULL, 0) == 1)
            ok = add_function(index, profile, function, err);
    }
    if (ok) return index;
    pk_sample_remapped_index_close(index);
    return NULL;
}

void pk_sample_remapped_index_close(pk_sample_remapped_index *index) {
    if (!index) return;
    pk_sample_index_close(index->exact);
    pk_map_deinit(&index->functions);
    free(index);
}

bool pk_sample_remapped_index_find(const pk_sample_remapped_index *index, struct pk_str symbol,
                                   const pk_sample_function **function, struct pk_error *err) {
    *function = pk_sample_index_find(index->exact, symbol);
    const struct pk_str forms[] = {symbol, pk_sample_canonical_name(symbol, true),
                                   pk_sample_canonical_name(symbol, false)};
    for (size_t i = 0; !*function && i < PK_COUNT_OF(forms); i++) {
        if (i > 0 && forms[i].len == forms[i - 1].len) continue;
        uint64_t key;
        struct pk_error cause;
        if (!pk_remapping_key(index->remapping, forms[i], &key, &cause))
            return !is_out_of_memory(&cause, err);
        *function = (const void *)(uintptr_t)pk_map_get(&index->functions, key);
    }
    return true;
}
