/* The profile, its names and its trie of contexts. */
#include "sample/model.h"

static bool start_trie(pk_sample_profile *profile) {
    profile->contexts.count = 0;
    pk_map_clear(&profile->children);
    profile->root = pk_arena_array(&profile->arena, struct pk_sample_context, 1);
    return profile->root && pk_vec_push(&profile->contexts, profile->root);
}

pk_sample_profile *pk_sample_create(unsigned traits, struct pk_error *err) {
    pk_sample_profile *profile = calloc(1, sizeof *profile);
    if (profile && start_trie(profile)) {
        profile->traits = traits;
        profile->n_threads = 1;
        return profile;
    }
    pk_sample_close(profile);
    (void)pk_fail_nomem(err);
    return NULL;
}

void pk_sample_close(pk_sample_profile *profile) {
    if (!profile) return;
    pk_vec_deinit(&profile->functions);
    pk_vec_deinit(&profile->contexts);
    pk_map_deinit(&profile->children);
    pk_interner_deinit(&profile->names);
    pk_interner_deinit(&profile->symbols);
    pk_vec_deinit(&profile->sources);
    pk_interner_deinit(&profile->files);
    pk_arena_deinit(&profile->arena);
    free(profile);
}

size_t pk_sample_name_count(const pk_sample_profile *profile) {
    return profile->names.strings.count;
}

struct pk_str pk_sample_name(const pk_sample_profile *profile, uint32_t name) {
    return profile->names.strings.items[name];
}

const struct pk_str *pk_sample_names(const pk_sample_profile *profile) {
    return profile->names.strings.items;
}

uint32_t pk_sample_find_name(const pk_sample_profile *profile, struct pk_str name) {
    return pk_interner_find(&profile->names, name);
}

uint32_t pk_sample_add_name(pk_sample_profile *profile, struct pk_str name, bool is_new) {
    if (pk_str_starts_with(name, PK_STR(PK_SAMPLE_HINT_PREFIX))) profile->has_hints = true;
    return is_new ? pk_interner_append(&profile->names, name) : pk_intern(&profile->names, name);
}

uint32_t pk_sample_intern(pk_sample_profile *profile, struct pk_str name) {
    return pk_sample_add_name(profile, name, false);
}

bool pk_sample_is_hint(const pk_sample_profile *profile, uint32_t name) {
    return profile->has_hints &&
           pk_str_starts_with(pk_sample_name(profile, name), PK_STR(PK_SAMPLE_HINT_PREFIX));
}

uint64_t pk_sample_name_md5(struct pk_str name) {
    uint64_t md5;
    return pk_sample_name_is_md5(name, &md5) ? md5 : pk_name_hash(name);
}

uint32_t pk_sample_intern_md5(pk_sample_profile *profile, uint64_t md5) {
    uint8_t digits[PK_MAX_DECIMAL_BYTES];
    size_t n_digits = (size_t)(pk_format_decimal(digits, md5) - digits);
    return pk_sample_intern(profile, (struct pk_str){(const char *)digits, n_digits});
}

/* Until subtrees are moved, a call's key follows from its path alone, so it is known before any node of the
 * path is fetched. */
static uint64_t call_key(uint32_t parent_path_hash, uint64_t site, uint32_t name) {
    return ((uint64_t)parent_path_hash << 32 | name) + (site ^ site >> 29) * 0xbf58476d1ce4e5b9;
}

static uint32_t path_hash_of(uint64_t key) {
    key = (key ^ key >> 32) * 0x94d049bb133111eb;
    return (uint32_t)(key >> 32) + 1;
}

/* Calls whose keys collide take the next free key. Leaves that key in `*key` if the call is absent. */
static struct pk_sample_context *probe(const pk_sample_profile *profile,
                                       const struct pk_sample_context *parent, uint64_t site, uint32_t name,
                                       uint64_t *key) {
    for (*key = call_key(parent->path_hash, site, name);; ++*key) {
        struct pk_sample_context *child = (void *)(uintptr_t)pk_map_get(&profile->children, *key);
        if (!child || (child->parent == parent && child->site == site && child->name == name)) return child;
    }
}

struct pk_sample_context *pk_sample_find_child(const pk_sample_profile *profile,
                                               const struct pk_sample_context *parent, uint64_t site,
                                               uint32_t name) {
    uint64_t key;
    return probe(profile, parent, site, name, &key);
}

struct pk_sample_context *pk_sample_child(pk_sample_profile *profile, struct pk_sample_context *parent,
                                          uint64_t site, uint32_t name) {
    if (!parent || name == PK_NO_ID) return NULL;
    uint64_t key;
    struct pk_sample_context *child = probe(profile, parent, site, name, &key);
    if (child) return child;
    child = pk_arena_array(&profile->arena, struct pk_sample_context, 1);
    if (!child || profile->contexts.count == PK_NO_ID) return NULL;
    if (!pk_vec_reserve(&profile->contexts, 1)) return NULL;
    if (!pk_map_put(&profile->children, key, (uintptr_t)child)) return NULL;
    *child = (struct pk_sample_context){.parent = parent,
                                        .next_sibling = parent->first_child,
                                        .site = site,
                                        .name = name,
                                        .depth = parent->depth + 1,
                                        .number = (uint32_t)profile->contexts.count,
                                        .path_hash = path_hash_of(call_key(parent->path_hash, site, name))};
    parent->first_child = profile->contexts.items[profile->contexts.count++] = child;
    return child;
}

bool pk_sample_link(pk_sample_profile *profile, struct pk_sample_context *parent,
                    struct pk_sample_context *child) {
    uint64_t key = call_key(parent->path_hash, child->site, child->name);
    while (pk_map_get(&profile->children, key)) key++;
    if (!pk_map_put(&profile->children, key, (uintptr_t)child)) return false;
    child->parent = parent;
    child->next_sibling = parent->first_child;
    parent->first_child = child;
    return true;
}

struct pk_sample_context *pk_sample_unlink_children(struct pk_sample_context *node) {
    struct pk_sample_context *first = node->first_child;
    node->first_child = NULL;
    node->path_hash++; // its calls have other keys from now on
    return first;
}

bool pk_sample_follow_steps(pk_sample_profile *profile, struct pk_sample_step *steps, size_t n_steps) {
    enum {
        AHEAD = 12
    };
    for (size_t i = 0; i < n_steps; i++) {
        uint32_t caller = steps[i].caller;
        steps[i].key =
            call_key(caller == PK_NO_ID ? 0 : path_hash_of(steps[caller].key), steps[i].site, steps[i].name);
    }
    for (size_t i = 0; i < n_steps; i++) {
        if (i + 2 * AHEAD < n_steps) {
            pk_map_prefetch(&profile->children, steps[i + 2 * AHEAD].key);
            uintptr_t node = (uintptr_t)pk_map_get(&profile->children, steps[i + AHEAD].key);
            __builtin_prefetch((const void *)node);
            __builtin_prefetch((const void *)(node + sizeof(struct pk_sample_context) - 1));
        }
        struct pk_sample_step *step = &steps[i];
        struct pk_sample_context *parent =
            step->caller == PK_NO_ID ? profile->root : steps[step->caller].context;
        step->context = pk_sample_child(profile, parent, step->site, step->name);
        if (!step->context) return false;
    }
    return true;
}

struct pk_sample_context *pk_sample_context_suffix(pk_sample_profile *profile,
                                                   const struct pk_sample_context *context,
                                                   uint32_t n_frames) {
    if (n_frames <= 1 || context->depth == 1)
        return pk_sample_child(profile, profile->root, 0, context->name);
    struct pk_sample_context *caller = pk_sample_context_suffix(profile, context->parent, n_frames - 1);
    return pk_sample_child(profile, caller, context->site, context->name);
}

bool pk_sample_attach(pk_sample_profile *profile, struct pk_sample_context *context,
                      pk_sample_function *function) {
    function->index = (uint32_t)profile->functions.count;
    if (!pk_vec_push(&profile->functions, function)) return false;
    function->context = context;
    function->name = context->name;
    context->function = function;
    return true;
}

void pk_sample_detach(pk_sample_profile *profile, pk_sample_function *function) {
    pk_sample_function *last = profile->functions.items[--profile->functions.count];
    profile->functions.items[function->index] = last;
    last->index = function->index;
    function->context->function = NULL;
    function->context = NULL;
}

pk_sample_function *pk_sample_function_of(pk_sample_profile *profile, struct pk_sample_context *context) {
    if (!context) return NULL;
    if (context->function) return context->function;
    pk_sample_function *function = pk_arena_array(&profile->arena, pk_sample_function, 1);
    return function && pk_sample_attach(profile, context, function) ? function : NULL;
}

pk_sample_function *pk_sample_find_base(const pk_sample_profile *profile, uint32_t name) {
    const struct pk_sample_context *context = pk_sample_find_child(profile, profile->root, 0, name);
    return context ? context->function : NULL;
}

pk_sample_function *pk_sample_base(pk_sample_profile *profile, uint32_t name) {
    return pk_sample_function_of(profile, pk_sample_child(profile, profile->root, 0, name));
}

bool pk_sample_take_all(pk_sample_profile *profile, pk_sample_functions *taken) {
    *taken = profile->functions;
    profile->functions = (pk_sample_functions){0};
    return start_trie(profile);
}
