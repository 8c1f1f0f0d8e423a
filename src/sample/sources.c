/* The source file and the time of the first sample, which version 3 of gcc's format has for each name. */
#include "sample/model.h"

/* NULL when memory is out. */
static struct pk_sample_source *source_for(pk_sample_profile *profile, uint32_t name) {
    if (name == PK_NO_ID) return NULL;
    while (profile->sources.count <= name)
        if (!pk_vec_push(&profile->sources, (struct pk_sample_source){0})) return NULL;
    return &profile->sources.items[name];
}

/* Static functions of two files may have one name. The suffix is of the kind that clang gives them. */
static uint32_t intern_apart(pk_sample_profile *profile, struct pk_str name, struct pk_str file) {
    struct pk_buffer text = {0};
    pk_put_str(&text, name);
    pk_printf(&text, ".__uniq.%" PRIu64, pk_name_hash(file));
    uint32_t number = text.failure ? PK_NO_ID : pk_sample_intern(profile, pk_buffer_str(&text));
    pk_buffer_deinit(&text);
    return number;
}

uint32_t pk_sample_intern_in_file(pk_sample_profile *profile, struct pk_str name, struct pk_str file) {
    uint32_t number = pk_sample_intern(profile, name);
    if (number == PK_NO_ID || file.len == 0) return number;
    uint32_t file_number = pk_intern(&profile->files, file);
    if (file_number == PK_NO_ID) return PK_NO_ID;
    uint32_t known_file = pk_sample_source_of(profile, number).file;
    if (known_file && known_file != file_number + 1) number = intern_apart(profile, name, file);
    struct pk_sample_source *source = source_for(profile, number);
    if (!source) return PK_NO_ID;
    source->file = file_number + 1;
    source->n_added = (uint32_t)(pk_sample_name(profile, number).len - name.len);
    return number;
}

bool pk_sample_note_time(pk_sample_profile *profile, uint32_t name, uint64_t time) {
    if (time == 0) return true;
    struct pk_sample_source *source = source_for(profile, name);
    if (!source) return false;
    if (!source->first_time || time < source->first_time) source->first_time = time;
    return true;
}

bool pk_sample_renumber_sources(pk_sample_profile *profile, const uint32_t *numbers) {
    struct pk_sample_source *old = profile->sources.items;
    size_t n_old = profile->sources.count;
    memset(&profile->sources, 0, sizeof profile->sources);
    bool ok = true;
    for (uint32_t name = 0; ok && name < n_old; name++) {
        if (numbers[name] == PK_NO_ID) continue;
        struct pk_sample_source *source = source_for(profile, numbers[name]);
        if (source && !source->file) source->file = old[name].file;
        if (source && numbers[name] == name) source->n_added = old[name].n_added;
        ok = source && pk_sample_note_time(profile, numbers[name], old[name].first_time);
    }
    free(old);
    return ok;
}
