/* Changing the model from outside its folder. The public functions check their arguments. */
#include "sample/model.h"

static uint64_t site_of(struct pk_sample_location location) {
    return pk_sample_site(location.line, location.discriminator);
}

void pk_sample_set_traits(pk_sample_profile *profile, unsigned traits) {
    profile->traits = (profile->traits & PK_SAMPLE_CONTEXTS) | (traits & ~(unsigned)PK_SAMPLE_CONTEXTS);
}

void pk_sample_set_warn(pk_sample_profile *profile, pk_warn_fn *warn, void *context) {
    profile->warner = (struct pk_warner){warn, context};
}

/* A NUL ends a name in the binary formats, and a newline ends it in text. */
static bool check_name(struct pk_str name, struct pk_error *err) {
    if (name.len && !memchr(name.ptr, '\0', name.len) && !memchr(name.ptr, '\n', name.len)) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "the name '%s' is empty, or has a NUL or a newline",
                   pk_excerpt(name).text);
}

static bool check_depth(size_t depth, struct pk_error *err) {
    if (depth <= PK_SAMPLE_MAX_DEPTH) return true;
    return pk_fail(err, PK_ERR_LIMIT, "calls are nested more than %d deep", PK_SAMPLE_MAX_DEPTH);
}

static bool check_frames(const pk_sample_profile *profile, const struct pk_sample_frame *frames,
                         size_t n_frames, struct pk_error *err) {
    if (n_frames == 0 || (n_frames > 1 && !(profile->traits & PK_SAMPLE_CONTEXTS)))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "a function has one frame, or more in a context profile, not %zu", n_frames);
    for (size_t i = 0; i < n_frames; i++)
        if (!check_name(frames[i].name, err)) return false;
    return check_depth(n_frames, err);
}

pk_sample_function *pk_sample_add_function(pk_sample_profile *profile, const struct pk_sample_frame *frames,
                                           size_t n_frames, struct pk_error *err) {
    if (!check_frames(profile, frames, n_frames, err)) return NULL;
    struct pk_sample_context *context = profile->root;
    for (size_t i = 0; i < n_frames; i++)
        context = pk_sample_child(profile, context, i ? site_of(frames[i - 1].call) : 0,
                                  pk_sample_intern(profile, frames[i].name));
    pk_sample_function *function = pk_sample_function_of(profile, context);
    if (!function) (void)pk_fail_nomem(err);
    return function;
}

pk_sample_function *pk_sample_add_inlinee(pk_sample_profile *profile, pk_sample_function *caller,
                                          struct pk_sample_location location, struct pk_str name,
                                          struct pk_error *err) {
    if (!check_name(name, err)) return NULL;
    if (!check_depth(caller->level + 2, err)) return NULL;
    pk_sample_function *inlinee =
        pk_sample_inlinee(profile, caller, site_of(location), pk_sample_intern(profile, name));
    if (!inlinee) (void)pk_fail_nomem(err);
    return inlinee;
}

bool pk_sample_add_count(pk_sample_profile *profile, pk_sample_function *function, enum pk_sample_list list,
                         struct pk_sample_location location, struct pk_str name, uint64_t count,
                         struct pk_error *err) {
    if (location.line > PK_SAMPLE_MAX_LINE)
        return pk_fail(err, PK_ERR_LIMIT, "line %" PRIu32 " does not fit in 16 bits", location.line);
    uint64_t site = site_of(location);
    if (list == PK_SAMPLE_LINES)
        return pk_sample_count_line(profile, function, site, count) || pk_fail_nomem(err);
    if (list != PK_SAMPLE_TARGETS && list != PK_SAMPLE_VTABLES)
        return pk_fail(err, PK_ERR_ARGUMENT, "only lines, targets and vtables have counts");
    if (!check_name(name, err)) return false;
    uint32_t number = pk_sample_intern(profile, name);
    bool added = list == PK_SAMPLE_TARGETS ? pk_sample_count_target(profile, function, site, number, count)
                                           : pk_sample_count_vtable(profile, function, site, number, count);
    return added || pk_fail_nomem(err);
}

void pk_sample_add_totals(pk_sample_function *function, uint64_t total, uint64_t head) {
    bool overflowed;
    function->total = pk_add_saturating(function->total, total, &overflowed);
    function->head = pk_add_saturating(function->head, head, &overflowed);
}

void pk_sample_set_checksum(pk_sample_function *function, uint64_t checksum) {
    function->checksum = checksum;
}

void pk_sample_set_attributes(pk_sample_function *function, unsigned attributes) {
    function->attributes = attributes;
}

bool pk_sample_add_symbol(pk_sample_profile *profile, struct pk_str name, struct pk_error *err) {
    if (!check_name(name, err)) return false;
    return pk_intern(&profile->symbols, name) != PK_NO_ID || pk_fail_nomem(err);
}

void pk_sample_drop_symbols(pk_sample_profile *profile) {
    pk_interner_deinit(&profile->symbols);
}

void pk_sample_set_total(pk_sample_function *function, uint64_t total) {
    function->total = total;
}

void pk_sample_set_head(pk_sample_function *function, uint64_t head) {
    function->head = head;
}

void pk_sample_add_attributes(pk_sample_function *function, unsigned attributes) {
    function->attributes |= attributes;
}

void pk_sample_add_traits(pk_sample_profile *profile, unsigned traits) {
    pk_sample_set_traits(profile, profile->traits | traits);
}
