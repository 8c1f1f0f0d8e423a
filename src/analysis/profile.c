/* Opens a profile of either kind and adds up what it says of each name. */
#include "analysis/profile.h"

#include <sys/stat.h>

#include "base/filetype.h"
#include "base/job.h"
#include "base/md5.h"
#include "instr/profile.h"
#include "sample/merging/load.h"
#include "sample/prefetch.h"

/* The function of that hash, made if absent. It moves when the next is made. NULL when memory is out. */
static struct pk_function *function_named(pk_profile *profile, struct pk_str name, uint64_t name_hash) {
    uint64_t *place = pk_vec_reserve(&profile->functions, 1) ? pk_map_at(&profile->by_hash, name_hash) : NULL;
    if (!place) return NULL;
    if (!*place) {
        profile->functions.items[profile->functions.count] =
            (struct pk_function){.name = name, .name_hash = name_hash};
        *place = ++profile->functions.count;
    }
    return &profile->functions.items[*place - 1];
}

/* ---- Instrumentation ---- */

/* A front end's hashes use the same bit for nothing special. */
static bool is_second_pass(const pk_instr_profile *instr, const pk_instr_record *record) {
    return instr->flags & PK_INSTR_CONTEXT_SENSITIVE && pk_record_is_context_sensitive(record);
}

bool pk_profile_shows_record(const pk_profile *profile, const pk_instr_record *record) {
    return is_second_pass(profile->instr, record) == profile->context_sensitive;
}

uint64_t pk_record_weight(const pk_instr_record *record) {
    uint64_t weight = 0;
    if (pk_record_is_pseudo(record)) return 0;
    for (uint32_t i = 0; i < record->n_counters; i++) weight = pk_weight_sum(weight, record->counters[i]);
    return weight;
}

static bool choose_pass(pk_profile *profile, bool wants_second, struct pk_error *err) {
    const pk_instr_profile *instr = profile->instr;
    size_t n_second = 0;
    if (instr && instr->flags & PK_INSTR_CONTEXT_SENSITIVE)
        for (size_t i = 0; i < instr->records.count; i++)
            n_second += is_second_pass(instr, &instr->records.items[i]);
    profile->context_sensitive = n_second && (wants_second || n_second == instr->records.count);
    return profile->context_sensitive || !wants_second ||
           pk_fail(err, PK_ERR_ARGUMENT,
                   "%s: there are no context-sensitive records; they come from -fcs-profile-generate",
                   profile->path);
}

/* Adds the records of one name, from its first. */
static bool weigh_records(pk_profile *profile, const pk_instr_record *record) {
    struct pk_function *function = NULL;
    uint64_t heaviest = 0;
    for (; record; record = pk_instr_find_next(profile->instr, record)) {
        if (!pk_profile_shows_record(profile, record)) continue;
        uint64_t weight = pk_record_weight(record);
        bool is_first = !function;
        if (is_first && !(function = function_named(profile, record->name, record->name_hash))) return false;
        if (is_first || weight > heaviest) {
            heaviest = weight;
            function->hash = record->hash;
        }
        if (weight == 0) continue;
        function->weight = function->inclusive_weight = pk_weight_sum(function->weight, weight);
        for (uint32_t i = 0; i < record->n_counters; i++)
            function->max_count = PK_MAX(function->max_count, record->counters[i]);
        if (pk_profile_has_entry_counts(profile))
            function->entry_count = pk_weight_sum(function->entry_count, record->counters[0]);
        profile->weight = pk_weight_sum(profile->weight, weight);
    }
    return true;
}

static bool weigh_instr(pk_profile *profile) {
    enum {
        LOOK_AHEAD = 8
    };
    const pk_instr_records *records = &profile->instr->records;
    if (!pk_vec_reserve(&profile->functions, records->count) ||
        !pk_map_reserve(&profile->by_hash, records->count))
        return false;
    for (size_t i = 0; i < records->count; i++) {
        if (i + LOOK_AHEAD < records->count)
            pk_map_prefetch(&profile->by_hash, records->items[i + LOOK_AHEAD].name_hash);
        if (!records->items[i].follows && !weigh_records(profile, &records->items[i])) return false;
    }
    return true;
}

/* ---- Samples ---- */

uint64_t pk_sample_inlined_total(const pk_sample_function *function) {
    uint64_t total = 0;
    for (PK_SAMPLE_EACH(call, function->inlinees)) total = pk_weight_sum(total, call->inlinee->total);
    return total;
}

uint64_t pk_sample_own_weight(const pk_sample_function *function) {
    uint64_t inlined = pk_sample_inlined_total(function);
    return function->total - PK_MIN(function->total, inlined);
}

static bool are_in_bases(const pk_sample_profile *samples, const pk_sample_function *function) {
    for (PK_SAMPLE_EACH(call, function->inlinees)) {
        const pk_sample_function *base = pk_sample_find_base(samples, call->name);
        if (!base || base->total < call->inlinee->total) return false;
    }
    return true;
}

/* After --generate-merged-base-profiles every inlinee is also counted in its base, but a binary file keeps
 * the attribute that says so only if it was pre-inlined. Its summary still tells, as that leaves copies
 * out. */
static void mark_copies(const pk_sample_profile *samples, const struct pk_sample_summary *stored) {
    const pk_sample_functions *parts = &samples->functions;
    uint64_t n_lines = 0;
    for (size_t i = 0; i < parts->count; i++) n_lines += parts->items[i]->lines.count;
    if (n_lines != stored->n_counts) return;
    for (size_t i = 0; i < parts->count; i++)
        if (!are_in_bases(samples, parts->items[i])) return;
    for (size_t i = 0; i < parts->count; i++)
        for (PK_SAMPLE_EACH(call, parts->items[i]->inlinees))
            call->inlinee->attributes |= PK_SAMPLE_COPIED_TO_BASE;
}

static bool read_samples(pk_profile *profile, const struct pk_profile_opts *opts, struct pk_error *err) {
    struct pk_sample_read_opts read_opts = {
        .size = sizeof read_opts, .warn = opts->warn, .warn_context = opts->warn_context};
    struct pk_sample_file file = {0};
    profile->samples = pk_sample_load(profile->path, &read_opts, &file, err);
    if (profile->samples && file.has_summary &&
        !(profile->samples->traits & (PK_SAMPLE_CONTEXTS | PK_SAMPLE_PREINLINED)))
        mark_copies(profile->samples, &file.summary);
    pk_sample_file_deinit(&file);
    return profile->samples != NULL;
}

struct weigher {
    pk_profile *profile;
    uint64_t *md5s; /* by name */
    bool *is_open;  /* by name: the functions that a part is inlined in, as recursion must not count twice */
};

static struct pk_function *function_of_part(const struct weigher *w, const pk_sample_function *part) {
    pk_profile *profile = w->profile;
    uint32_t *place = &profile->by_name[part->name];
    if (*place) return &profile->functions.items[*place - 1];
    struct pk_str name = pk_sample_name(profile->samples, part->name);
    uint64_t md5;
    bool is_md5 = pk_sample_name_is_md5(name, &md5);
    profile->has_md5_names |= is_md5;
    struct pk_function *function = function_named(profile, name, is_md5 ? md5 : w->md5s[part->name]);
    if (function) *place = (uint32_t)(function - profile->functions.items) + 1;
    return function;
}

/* No call leads to inlined code, so its first count stands in for head samples. */
static uint64_t entries_of(const pk_sample_function *part) {
    bool was_inlined = !part->context || part->attributes & PK_SAMPLE_WAS_INLINED;
    return was_inlined ? pk_sample_entry_count(part, part->context != NULL) : part->head;
}

static bool weigh_part(const struct weigher *w, const pk_sample_function *part) {
    pk_profile *profile = w->profile;
    bool *is_open = w->is_open;
    struct pk_function *function = function_of_part(w, part);
    if (!function) return false;
    uint64_t weight = pk_sample_own_weight(part);
    bool was_open = is_open[part->name];
    profile->weight = pk_weight_sum(profile->weight, weight);
    function->weight = pk_weight_sum(function->weight, weight);
    if (!was_open) function->inclusive_weight = pk_weight_sum(function->inclusive_weight, part->total);
    function->entry_count = pk_weight_sum(function->entry_count, entries_of(part));
    if (!function->hash) function->hash = part->checksum;
    for (PK_SAMPLE_EACH(line, part->lines)) function->max_count = PK_MAX(function->max_count, line->count);

    is_open[part->name] = true;
    for (PK_SAMPLE_EACH(call, part->inlinees))
        if (!(call->inlinee->attributes & PK_SAMPLE_COPIED_TO_BASE) && !weigh_part(w, call->inlinee))
            return false;
    is_open[part->name] = was_open;
    return true;
}

static bool weigh_samples(pk_profile *profile) {
    const pk_sample_functions *parts = &profile->samples->functions;
    size_t n_names = profile->samples->names.strings.count;
    struct weigher w = {profile, calloc(n_names + 1, sizeof *w.md5s), calloc(n_names + 1, sizeof *w.is_open)};
    profile->by_name = calloc(n_names + 1, sizeof *profile->by_name);
    bool ok = w.md5s && w.is_open && profile->by_name && pk_vec_reserve(&profile->functions, n_names) &&
              pk_map_reserve(&profile->by_hash, n_names);
    if (ok) pk_md5_many(pk_cpu_level(), profile->samples->names.strings.items, n_names, w.md5s);
    for (size_t i = 0; ok && i < parts->count; i++) {
        pk_sample_prefetch_ahead(parts->items + i, parts->count - i);
        ok = weigh_part(&w, parts->items[i]);
    }
    free(w.md5s);
    free(w.is_open);
    return ok;
}

/* ---- Either kind ---- */

bool pk_can_be_read_twice(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static bool detect_samples(const char *path, bool *is_sample, struct pk_error *err) {
    struct pk_input in = {0};
    enum pk_filetype type;
    bool ok = pk_input_open(&in, path, err) && pk_filetype_of(&in, &type, err);
    *is_sample = ok && pk_filetype_is_sample(type);
    pk_input_deinit(&in);
    return ok || pk_fail_in(err, path);
}

static bool read_file(pk_profile *profile, const struct pk_profile_opts *opts, struct pk_error *err) {
    const char *path = profile->path;
    bool is_sample = opts->kind == PK_PROFILE_SAMPLE;
    if (opts->kind == PK_PROFILE_DETECT && pk_can_be_read_twice(path) &&
        !detect_samples(path, &is_sample, err))
        return false;
    if (is_sample) return read_samples(profile, opts, err);
    return (profile->instr = pk_instr_open(path, NULL, err)) != NULL;
}

pk_profile *pk_profile_open(const char *path, const struct pk_profile_opts *opts, struct pk_error *err) {
    struct pk_profile_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return NULL;
    if ((unsigned)known.kind > PK_PROFILE_SAMPLE) {
        pk_error_set(err, PK_ERR_ARGUMENT, "there is no kind of profile %u", (unsigned)known.kind);
        return NULL;
    }
    pk_profile *profile = calloc(1, sizeof *profile);
    bool ok = ((profile && (profile->path = strdup(path))) || pk_fail_nomem(err)) &&
              read_file(profile, &known, err) && choose_pass(profile, known.context_sensitive, err) &&
              ((profile->instr ? weigh_instr(profile) : weigh_samples(profile)) || pk_fail_nomem(err));
    if (ok) return profile;
    pk_profile_close(profile);
    return NULL;
}

void pk_profile_close(pk_profile *profile) {
    if (!profile) return;
    pk_instr_close(profile->instr);
    pk_sample_close(profile->samples);
    pk_vec_deinit(&profile->functions);
    pk_map_deinit(&profile->by_hash);
    free(profile->by_name);
    free(profile->path);
    free(profile);
}

const pk_instr_profile *pk_profile_instr(const pk_profile *profile) {
    return profile->instr;
}

const pk_sample_profile *pk_profile_samples(const pk_profile *profile) {
    return profile->samples;
}

uint64_t pk_profile_weight(const pk_profile *profile) {
    return profile->weight;
}

bool pk_profile_has_entry_counts(const pk_profile *profile) {
    if (!profile->instr) return true;
    uint64_t flags = profile->instr->flags;
    return !(flags & PK_INSTR_BYTE_COVERAGE) && (!(flags & PK_INSTR_IR) || flags & PK_INSTR_ENTRY_FIRST);
}

size_t pk_profile_function_count(const pk_profile *profile) {
    return profile->functions.count;
}

const struct pk_function *pk_profile_function_at(const pk_profile *profile, size_t index) {
    return index < profile->functions.count ? &profile->functions.items[index] : NULL;
}

const struct pk_function *pk_profile_find(const pk_profile *profile, struct pk_str name) {
    uint64_t md5;
    if (profile->instr) return pk_profile_find_hash(profile, pk_name_hash(name));
    if (profile->has_md5_names || pk_sample_name_is_md5(name, &md5))
        return pk_profile_find_hash(profile, pk_sample_name_md5(name));
    uint32_t number = pk_interner_find(&profile->samples->names, name); // much quicker than an MD5
    uint32_t found = number == PK_NO_ID ? 0 : profile->by_name[number];
    return found ? &profile->functions.items[found - 1] : NULL;
}

size_t pk_profile_name_count(const pk_profile *profile) {
    return profile->samples ? profile->samples->names.strings.count : profile->functions.count;
}

struct pk_str pk_profile_name(const pk_profile *profile, uint32_t name) {
    return profile->samples ? pk_sample_name(profile->samples, name) : profile->functions.items[name].name;
}

const char *pk_profile_description(const pk_profile *profile) {
    if (profile->context_sensitive) return "context-sensitive IR instrumentation";
    if (profile->instr)
        return profile->instr->flags & PK_INSTR_IR ? "IR instrumentation" : "front-end instrumentation";
    bool has_contexts = profile->samples->traits & PK_SAMPLE_CONTEXTS;
    if (profile->samples->traits & PK_SAMPLE_PROBES)
        return has_contexts ? "samples of probes, with contexts" : "samples of probes";
    return has_contexts ? "samples of lines, with contexts" : "samples of lines";
}
