/* The public face of the model: walking and building. */
#include "sample/model.h"

unsigned pk_sample_traits(const pk_sample_profile *profile) {
    return profile->traits;
}

size_t pk_sample_function_count(const pk_sample_profile *profile) {
    return profile->functions.count;
}

const pk_sample_function *pk_sample_function_at(const pk_sample_profile *profile, size_t index) {
    return index < profile->functions.count ? profile->functions.items[index] : NULL;
}

struct pk_str pk_sample_function_name(const pk_sample_profile *profile, const pk_sample_function *function) {
    return pk_sample_name(profile, function->name);
}

uint64_t pk_sample_function_total(const pk_sample_function *function) {
    return function->total;
}

uint64_t pk_sample_function_head(const pk_sample_function *function) {
    return function->head;
}

uint64_t pk_sample_function_checksum(const pk_sample_function *function) {
    return function->checksum;
}

unsigned pk_sample_function_attributes(const pk_sample_function *function) {
    return function->attributes;
}

size_t pk_sample_function_frames(const pk_sample_profile *profile, const pk_sample_function *function,
                                 struct pk_sample_frame *frames, size_t capacity) {
    const struct pk_sample_context *context = function->context;
    size_t n_frames = context ? context->depth : 0;
    if (n_frames > capacity) return n_frames;
    uint64_t call = 0;
    for (size_t i = n_frames; i-- > 0; context = context->parent) {
        frames[i] =
            (struct pk_sample_frame){pk_sample_name(profile, context->name), pk_sample_location_of(call)};
        call = context->site;
    }
    return n_frames;
}

size_t pk_sample_item_count(const pk_sample_function *function, enum pk_sample_list list) {
    return (unsigned)list < PK_SAMPLE_N_LISTS ? function->lists[list].count : 0;
}

struct pk_sample_item pk_sample_item_at(const pk_sample_profile *profile, const pk_sample_function *function,
                                        enum pk_sample_list list, size_t index) {
    struct pk_sample_item item = {.name = PK_STR("")};
    if (index >= pk_sample_item_count(function, list)) return item;
    const struct pk_sample_entry *entry = &function->lists[list].items[index];
    item.location = pk_sample_location_of(entry->site);
    if (list != PK_SAMPLE_LINES) item.name = pk_sample_name(profile, entry->name);
    if (list == PK_SAMPLE_INLINEES) item.inlinee = entry->inlinee;
    item.count = item.inlinee ? item.inlinee->total : entry->count;
    return item;
}

size_t pk_sample_symbol_count(const pk_sample_profile *profile) {
    return profile->symbols.strings.count;
}

struct pk_str pk_sample_symbol_at(const pk_sample_profile *profile, size_t index) {
    return index < profile->symbols.strings.count ? profile->symbols.strings.items[index] : PK_STR("");
}

static uint64_t site_of(struct pk_sample_location location) {
    return pk_sample_site(location.line, location.discriminator);
}

const pk_sample_function *pk_sample_find(const pk_sample_profile *profile,
                                         const struct pk_sample_frame *frames, size_t n_frames) {
    const struct pk_sample_context *context = profile->root;
    for (size_t i = 0; context && i < n_frames; i++)
        context = pk_sample_find_child(profile, context, i ? site_of(frames[i - 1].call) : 0,
                                       pk_interner_find(&profile->names, frames[i].name));
    return context ? context->function : NULL;
}

void pk_sample_set_traits(pk_sample_profile *profile, unsigned traits) {
    profile->traits = (profile->traits & PK_SAMPLE_CONTEXTS) | (traits & ~(unsigned)PK_SAMPLE_CONTEXTS);
}

void pk_sample_set_warn(pk_sample_profile *profile, pk_warn_fn *warn, void *context) {
    profile->warner = (struct pk_warner){warn, context};
}

/* Every format ends a name at one of these. */
static bool check_name(struct pk_str name, struct pk_error *err) {
    if (name.len && !memchr(name.ptr, '\0', name.len) && !memchr(name.ptr, '\n', name.len)) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "the name '%s' is empty, or has a NUL or a newline",
                   pk_excerpt(name).text);
}

static bool check_depth(size_t depth, struct pk_error *err) {
    return depth <= PK_SAMPLE_MAX_DEPTH ||
           pk_fail(err, PK_ERR_LIMIT, "calls are nested more than %d deep", PK_SAMPLE_MAX_DEPTH);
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
    if (!check_name(name, err) || !check_depth(caller->level + 2, err)) return NULL;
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
    return check_name(name, err) && (pk_intern(&profile->symbols, name) != PK_NO_ID || pk_fail_nomem(err));
}

void pk_sample_drop_symbols(pk_sample_profile *profile) {
    pk_interner_deinit(&profile->symbols);
}
