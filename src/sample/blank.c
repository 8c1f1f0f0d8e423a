#include "sample/blank.h"

#include "sample/model.h"

static bool copy_strings(struct pk_interner *to, const struct pk_interner *from) {
    for (size_t i = 0; i < from->strings.count; i++)
        if (pk_intern(to, from->strings.items[i]) == PK_NO_ID) return false;
    return true;
}

static bool copy_names(pk_sample_profile *to, const pk_sample_profile *from) {
    if (!copy_strings(&to->names, &from->names)) return false;
    if (!copy_strings(&to->symbols, &from->symbols)) return false;
    if (!copy_strings(&to->files, &from->files)) return false;
    for (size_t i = 0; i < from->sources.count; i++)
        if (!pk_vec_push(&to->sources, from->sources.items[i])) return false;
    return true;
}

pk_sample_profile *pk_sample_blank_like(const pk_sample_profile *profile) {
    struct pk_error ignored;
    pk_sample_profile *blank = pk_sample_create(profile->traits, &ignored);
    if (!blank) return NULL;
    blank->has_hints = profile->has_hints;
    blank->warner = profile->warner;
    blank->n_threads = profile->n_threads;
    blank->gcov_version = profile->gcov_version;
    blank->has_llvm_input = profile->has_llvm_input;
    blank->met_vtables = profile->met_vtables;
    blank->has_whole_input = profile->has_whole_input;
    if (copy_names(blank, profile)) return blank;
    pk_sample_close(blank);
    return NULL;
}
