/* Reading the model from outside its folder. */
#include "sample/prefetch.h"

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
    const struct pk_sample_entry *entry = &pk_sample_list_of(function, list).items[index];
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

unsigned pk_sample_gcov_version(const pk_sample_profile *profile) {
    return profile->has_llvm_input ? 0 : profile->gcov_version;
}

const pk_sample_functions *pk_sample_functions_of(const pk_sample_profile *profile) {
    return &profile->functions;
}

void pk_sample_prefetch_ahead(pk_sample_function *const *functions, size_t n_left) {
    if (n_left > 4) pk_sample_prefetch_next(functions[1], functions[2], functions[3], functions[4]);
}

unsigned pk_sample_threads(const pk_sample_profile *profile) {
    return profile->n_threads;
}

bool pk_sample_has_vtables(const pk_sample_profile *profile) {
    return profile->met_vtables;
}

bool pk_sample_inputs_are_partial(const pk_sample_profile *profile) {
    return profile->traits & PK_SAMPLE_PARTIAL && !profile->has_whole_input;
}

uint32_t pk_sample_name_of(const pk_sample_function *function) {
    return function->name;
}

struct pk_sample_context *pk_sample_context_of(const pk_sample_function *function) {
    return function->context;
}

bool pk_sample_is_copy(const pk_sample_function *function) {
    return !function->context && function->attributes & PK_SAMPLE_COPIED_TO_BASE;
}

size_t pk_sample_context_count(const pk_sample_profile *profile) {
    return profile->contexts.count;
}

struct pk_sample_context *pk_sample_context_at(const pk_sample_profile *profile, size_t number) {
    return profile->contexts.items[number];
}

struct pk_sample_context *pk_sample_root(const pk_sample_profile *profile) {
    return profile->root;
}

uint32_t pk_sample_context_number(const struct pk_sample_context *context) {
    return context->number;
}

uint32_t pk_sample_context_name(const struct pk_sample_context *context) {
    return context->name;
}

uint64_t pk_sample_context_site(const struct pk_sample_context *context) {
    return context->site;
}

uint32_t pk_sample_context_depth(const struct pk_sample_context *context) {
    return context->depth;
}

pk_sample_function *pk_sample_context_function(const struct pk_sample_context *context) {
    return context->function;
}

struct pk_sample_context *pk_sample_context_parent(const struct pk_sample_context *context) {
    return context->parent;
}

struct pk_sample_context *pk_sample_context_first_child(const struct pk_sample_context *context) {
    return context->first_child;
}

struct pk_sample_context *pk_sample_context_next_sibling(const struct pk_sample_context *context) {
    return context->next_sibling;
}
