#include "sample/copies.h"

static bool has_lines(const pk_sample_function *function) {
    if (function->lines.count) return true;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function)))
        if (has_lines(call->inlinee)) return true;
    return false;
}

bool pk_sample_have_bases(pk_sample_function *const *functions, size_t n_functions, bool *are_there) {
    struct pk_map bases = {0}; // by name
    if (!pk_map_reserve(&bases, n_functions + 1)) return false;
    for (size_t i = 0; i < n_functions; i++) pk_map_put(&bases, functions[i]->name, (uintptr_t)functions[i]);
    bool all_have_bases = true, some_have_lines = false;
    for (size_t i = 0; all_have_bases && i < n_functions; i++) {
        for (PK_SAMPLE_EACH(call, pk_sample_inlinees(functions[i]))) {
            const pk_sample_function *base = (const void *)(uintptr_t)pk_map_get(&bases, call->name);
            if (!base || base->total < call->inlinee->total) all_have_bases = false;
            if (has_lines(call->inlinee)) some_have_lines = true;
        }
    }
    pk_map_deinit(&bases);
    *are_there = all_have_bases && some_have_lines;
    return true;
}

void pk_sample_mark_copies(pk_sample_function *function) {
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        call->inlinee->attributes |= PK_SAMPLE_COPIED_TO_BASE;
        pk_sample_mark_copies(call->inlinee);
    }
}

bool pk_sample_must_store_copies(pk_sample_function *const *functions, size_t n_functions, bool *must_store) {
    size_t n_inlinees = 0, n_copies = 0;
    for (size_t i = 0; i < n_functions; i++) {
        n_inlinees += functions[i]->inlinees.count;
        for (PK_SAMPLE_EACH(call, pk_sample_inlinees(functions[i])))
            n_copies += pk_sample_is_copy(call->inlinee);
    }
    *must_store = n_copies > 0;
    if (n_copies == 0 || n_copies < n_inlinees) return true;
    bool have_bases;
    if (!pk_sample_have_bases(functions, n_functions, &have_bases)) return false;
    *must_store = !have_bases;
    return true;
}
