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
    pk_arena_deinit(&profile->arena);
    free(profile);
}

uint64_t pk_sample_name_md5(struct pk_str name) {
    uint64_t md5;
    return pk_sample_name_is_md5(name, &md5) ? md5 : pk_name_hash(name);
}

uint32_t pk_sample_intern_md5(pk_sample_profile *profile, uint64_t md5) {
    char digits[20];
    size_t start = sizeof digits;
    do digits[--start] = (char)('0' + md5 % 10);
    while (md5 /= 10);
    return pk_sample_intern(profile, (struct pk_str){digits + start, sizeof digits - start});
}

/* Calls whose keys collide take the next free key. Leaves that key in `*key` if the call is absent. */
static struct pk_sample_context *probe(const pk_sample_profile *profile,
                                       const struct pk_sample_context *parent, uint64_t site, uint32_t name,
                                       uint64_t *key) {
    for (*key = ((uint64_t)parent->number << 32 | name) + (site ^ site >> 29) * 0xbf58476d1ce4e5b9;; ++*key) {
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
    if (!child || profile->contexts.count == PK_NO_ID || !pk_vec_reserve(&profile->contexts, 1) ||
        !pk_map_put(&profile->children, key, (uintptr_t)child))
        return NULL;
    *child = (struct pk_sample_context){.parent = parent,
                                        .next_sibling = parent->first_child,
                                        .site = site,
                                        .name = name,
                                        .depth = parent->depth + 1,
                                        .number = (uint32_t)profile->contexts.count};
    parent->first_child = profile->contexts.items[profile->contexts.count++] = child;
    return child;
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

void pk_sample_put_site(struct pk_buffer *out, uint64_t site) {
    struct pk_sample_location location = pk_sample_location_of(site);
    pk_put_decimal(out, location.line);
    if (!location.discriminator) return;
    pk_put_char(out, '.');
    pk_put_decimal(out, location.discriminator);
}

static void put_callers(struct pk_buffer *out, const pk_sample_profile *profile,
                        const struct pk_sample_context *context) {
    if (context->depth == 1) return;
    put_callers(out, profile, context->parent);
    pk_put_str(out, pk_sample_name(profile, context->parent->name));
    pk_put_char(out, ':');
    pk_sample_put_site(out, context->site);
    pk_put_text(out, " @ ");
}

void pk_sample_put_context(struct pk_buffer *out, const pk_sample_profile *profile,
                           const pk_sample_function *function) {
    if (function->context) put_callers(out, profile, function->context);
    pk_put_str(out, pk_sample_name(profile, function->name));
}

/* Some tools write a call from above the function's first line with a minus sign. */
static bool parse_call(struct pk_str text, uint64_t *call) {
    struct pk_str line_text = text, discriminator_text = PK_STR("0");
    pk_str_cut(text, '.', &line_text, &discriminator_text);
    bool negative = pk_str_starts_with(line_text, PK_STR("-"));
    uint64_t line, discriminator;
    if (!pk_str_to_u64(pk_str_slice(line_text, negative, line_text.len), 10, &line) || line > UINT32_MAX ||
        !pk_str_to_u64(discriminator_text, 10, &discriminator) || discriminator > UINT32_MAX)
        return false;
    *call = pk_sample_site((uint32_t)(negative ? 0 - line : line), (uint32_t)discriminator);
    return true;
}

static struct pk_str take_frame(struct pk_str *rest) {
    struct pk_str all = *rest;
    const char *end = all.ptr + all.len;
    for (const char *at = all.ptr; (at = memchr(at, '@', (size_t)(end - at))); at++) {
        if (at == all.ptr || at + 1 == end || at[-1] != ' ' || at[1] != ' ') continue;
        *rest = (struct pk_str){at + 2, (size_t)(end - at - 2)};
        return pk_str_slice(all, 0, (size_t)(at - 1 - all.ptr));
    }
    *rest = pk_str_slice(all, all.len, all.len);
    return all;
}

bool pk_sample_next_frame(struct pk_str *rest, struct pk_str *name, uint64_t *call) {
    if (rest->len == 0) return false;
    struct pk_str frame = take_frame(rest), location;
    if (!pk_str_cut_last(frame, ':', name, &location) || !parse_call(location, call)) {
        *name = frame;
        *call = 0;
    }
    return true;
}
