/* Finding a function by its symbol, as a compiler does. Everything goes by MD5, so names and MD5s are
 * alike. */
#include "base/md5.h"
#include "sample/model.h"

struct pk_sample_index {
    struct pk_map functions; /* by MD5 */
    bool has_unique_names;
};

/* Only a suffix that no other dot follows is dropped. */
static struct pk_str drop_suffix(struct pk_str name, struct pk_str suffix) {
    struct pk_str stem, number;
    if (!pk_str_cut_last(name, '.', &stem, &number) || stem.len < suffix.len) return name;
    size_t start = stem.len - suffix.len;
    return pk_str_equal(pk_str_slice(stem, start, stem.len), suffix) ? pk_str_slice(name, 0, start) : name;
}

struct pk_str pk_sample_canonical_name(struct pk_str name, bool keep_unique_suffix) {
    name = drop_suffix(drop_suffix(name, PK_STR(".llvm")), PK_STR(".part"));
    return keep_unique_suffix ? name : drop_suffix(name, PK_STR(".__uniq"));
}

static bool fill(pk_sample_index *index, const pk_sample_profile *profile, struct pk_arena *scratch) {
    size_t n_all = profile->functions.count, n_bases = 0;
    const pk_sample_function **bases = pk_arena_array(scratch, const pk_sample_function *, n_all);
    struct pk_str *names = pk_arena_array(scratch, struct pk_str, n_all);
    uint64_t *md5s = pk_arena_array(scratch, uint64_t, n_all);
    if (!bases || !names || !md5s) return false;
    index->has_unique_names = profile->traits & PK_SAMPLE_UNIQUE_MD5S;
    for (size_t i = 0; i < profile->names.strings.count; i++)
        index->has_unique_names |= pk_sample_has_unique_suffix(profile->names.strings.items[i]);
    for (size_t i = 0; i < n_all; i++) {
        const pk_sample_function *function = profile->functions.items[i];
        if (function->context->depth > 1) continue;
        names[n_bases] = pk_sample_name(profile, function->name);
        bases[n_bases++] = function;
    }
    pk_md5_many(pk_cpu_level(), names, n_bases, md5s);
    for (size_t i = 0; i < n_bases; i++) {
        uint64_t md5;
        if (!pk_map_put(&index->functions, pk_sample_name_is_md5(names[i], &md5) ? md5 : md5s[i],
                        (uintptr_t)bases[i]))
            return false;
    }
    return true;
}

pk_sample_index *pk_sample_index_open(const pk_sample_profile *profile, struct pk_error *err) {
    pk_sample_index *index = calloc(1, sizeof *index);
    struct pk_arena scratch = {0};
    bool ok = (index && fill(index, profile, &scratch)) || pk_fail_nomem(err);
    pk_arena_deinit(&scratch);
    if (ok) return index;
    pk_sample_index_close(index);
    return NULL;
}

void pk_sample_index_close(pk_sample_index *index) {
    if (!index) return;
    pk_map_deinit(&index->functions);
    free(index);
}

const pk_sample_function *pk_sample_index_find_md5(const pk_sample_index *index, uint64_t md5) {
    return (const void *)(uintptr_t)pk_map_get(&index->functions, md5);
}

const pk_sample_function *pk_sample_index_find(const pk_sample_index *index, struct pk_str symbol) {
    const pk_sample_function *found = pk_sample_index_find_md5(index, pk_sample_name_md5(symbol));
    if (found) return found;
    struct pk_str canonical = pk_sample_canonical_name(symbol, index->has_unique_names);
    return canonical.len == symbol.len ? NULL
                                       : pk_sample_index_find_md5(index, pk_sample_name_md5(canonical));
}
