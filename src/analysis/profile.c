/* Opens a profile of either kind and adds up what it says of each name. */
#include "analysis/profile.h"

#include "base/job.h"
#include "base/md5.h"
#include "instr/instr.h"
#include "merge/kind.h"
#include "sample/inner.h"

/* Finds or makes the function with that MD5. The pointer lasts until the next is made. NULL when memory is
 * out. */
static struct pk_function *function_named(pk_profile *profile, struct pk_str name, uint64_t name_hash) {
    if (!pk_vec_reserve(&profile->functions, 1)) return NULL;
    uint64_t *place = pk_map_at(&profile->by_hash, name_hash);
    if (!place) return NULL;
    if (!*place) {
        profile->functions.items[profile->functions.count] =
            (struct pk_function){.name = name, .name_hash = name_hash};
        *place = ++profile->functions.count;
    }
    return &profile->functions.items[*place - 1];
}

static bool reserve_functions(pk_profile *profile, size_t count) {
    return pk_vec_reserve(&profile->functions, count) && pk_map_reserve(&profile->by_hash, count);
}

/* ---- Instrumentation ---- */

/* -fcs-profile-generate marks its records by a bit of the function hash. In other profiles that bit is as
 * random as the rest. */
static bool is_second_pass(const pk_instr_profile *instr, const pk_instr_record *record) {
    return pk_instr_flags(instr) & PK_INSTR_CONTEXT_SENSITIVE && pk_instr_record_is_context_sensitive(record);
}

bool pk_profile_shows_record(const pk_profile *profile, const pk_instr_record *record) {
    return is_second_pass(profile->instr, record) == profile->context_sensitive;
}

static bool choose_pass(pk_profile *profile, bool wants_second, struct pk_error *err) {
    const pk_instr_profile *instr = profile->instr;
    size_t n_records = instr ? pk_instr_record_count(instr) : 0;
    size_t n_second = 0;
    for (size_t i = 0; i < n_records; i++) n_second += is_second_pass(instr, pk_instr_record_at(instr, i));
    if (wants_second && n_second == 0)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: there are no context-sensitive records; they come from -fcs-profile-generate",
                       profile->path);
    profile->context_sensitive = wants_second || (n_second > 0 && n_second == n_records);
    return true;
}

static void add_counters(pk_profile *profile, struct pk_function *function, const pk_instr_record *record,
                         uint64_t weight) {
    size_t n_counters;
    const uint64_t *counters = pk_instr_record_counters(record, &n_counters);
    for (size_t i = 0; i < n_counters; i++) function->max_count = PK_MAX(function->max_count, counters[i]);
    if (pk_profile_has_entry_counts(profile))
        function->entry_count = pk_weight_sum(function->entry_count, counters[0]);
    function->weight = pk_weight_sum(function->weight, weight);
    function->inclusive_weight = function->weight;
    profile->weight = pk_weight_sum(profile->weight, weight);
}

/* Adds up all the records of one name, given the first. The function takes the hash of the heaviest. */
static bool weigh_records(pk_profile *profile, const pk_instr_record *record) {
    struct pk_function *function = NULL;
    uint64_t heaviest = 0;
    for (; record; record = pk_instr_find_next(profile->instr, record)) {
        if (!pk_profile_shows_record(profile, record)) continue;
        uint64_t weight = pk_instr_record_sum(record);
        if (!function || weight > heaviest) {
            function =
                function_named(profile, pk_instr_record_name(record), pk_instr_record_name_hash(record));
            if (!function) return false;
            function->hash = pk_instr_record_hash(record);
            heaviest = weight;
        }
        if (weight) add_counters(profile, function, record, weight);
    }
    return true;
}

static bool weigh_instr(pk_profile *profile) {
    enum {
        LOOK_AHEAD = 8
    };
    size_t n_records = pk_instr_record_count(profile->instr);
    if (!reserve_functions(profile, n_records)) return false;
    for (size_t i = 0; i < n_records; i++) {
        const pk_instr_record *later = pk_instr_record_at(profile->instr, i + LOOK_AHEAD);
        if (later) pk_map_prefetch(&profile->by_hash, pk_instr_record_name_hash(later));
        const pk_instr_record *record = pk_instr_record_at(profile->instr, i);
        if (pk_instr_record_is_first(record) && !weigh_records(profile, record)) return false;
    }
    return true;
}

/* ---- Samples ---- */

static bool read_samples(pk_profile *profile, const struct pk_profile_opts *opts, struct pk_error *err) {
    struct pk_sample_read_opts read_opts = {
        .size = sizeof read_opts, PK_JOB_FIELDS(opts), .content = opts->content};
    profile->samples = pk_sample_open(profile->path, &read_opts, err);
    return profile->samples != NULL;
}

/* A function's samples lie in several parts: one for each calling context, and one for each inlined copy. */
struct weigher {
    pk_profile *profile;
    uint64_t *md5s; /* by name */
    bool *
        is_open; /* by name: the walk is inside that function, so a recursive copy adds no inclusive weight */
};

static struct pk_function *function_of_part(const struct weigher *w, const pk_sample_function *part) {
    pk_profile *profile = w->profile;
    uint32_t *place = &profile->by_name[pk_sample_name_of(part)];
    if (*place) return &profile->functions.items[*place - 1];
    struct pk_str name = pk_sample_name(profile->samples, pk_sample_name_of(part));
    uint64_t md5;
    bool is_md5 = pk_sample_name_is_md5(name, &md5);
    profile->has_md5_names |= is_md5;
    struct pk_function *function =
        function_named(profile, name, is_md5 ? md5 : w->md5s[pk_sample_name_of(part)]);
    if (function) *place = (uint32_t)(function - profile->functions.items) + 1;
    return function;
}

/* No call leads to inlined code, so its first count stands in for head samples. */
static uint64_t entries_of(const pk_sample_function *part) {
    if (!pk_sample_context_of(part)) return pk_sample_entry_count(part, false);
    if (pk_sample_function_attributes(part) & PK_SAMPLE_WAS_INLINED) return pk_sample_entry_count(part, true);
    return pk_sample_function_head(part);
}

static bool weigh_part(const struct weigher *w, const pk_sample_function *part) {
    struct pk_function *function = function_of_part(w, part);
    if (!function) return false;
    bool *is_open = &w->is_open[pk_sample_name_of(part)];
    bool was_open = *is_open;
    uint64_t weight = pk_sample_own_total(part);
    w->profile->weight = pk_weight_sum(w->profile->weight, weight);
    function->weight = pk_weight_sum(function->weight, weight);
    if (!was_open)
        function->inclusive_weight =
            pk_weight_sum(function->inclusive_weight, pk_sample_function_total(part));
    function->entry_count = pk_weight_sum(function->entry_count, entries_of(part));
    if (!function->hash) function->hash = pk_sample_function_checksum(part);
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part)))
        function->max_count = PK_MAX(function->max_count, line->count);

    *is_open = true;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part))) {
        if (pk_sample_is_copy(call->inlinee)) continue;
        if (!weigh_part(w, call->inlinee)) return false;
    }
    *is_open = was_open;
    return true;
}

static bool weigh_samples(pk_profile *profile) {
    const pk_sample_functions *parts = pk_sample_functions_of(profile->samples);
    size_t n_names = pk_sample_name_count(profile->samples);
    struct weigher w = {profile, calloc(n_names + 1, sizeof *w.md5s), calloc(n_names + 1, sizeof *w.is_open)};
    profile->by_name = calloc(n_names + 1, sizeof *profile->by_name);
    bool ok = w.md5s && w.is_open && profile->by_name;
    if (ok) ok = reserve_functions(profile, n_names);
    if (ok) pk_md5_many(pk_cpu_level(), pk_sample_names(profile->samples), n_names, w.md5s);
    for (size_t i = 0; ok && i < parts->count; i++) {
        pk_sample_prefetch_ahead(parts->items + i, parts->count - i);
        ok = weigh_part(&w, parts->items[i]);
    }
    free(w.md5s);
    free(w.is_open);
    return ok;
}

/* ---- Either kind ---- */

static bool read_file(pk_profile *profile, const struct pk_profile_opts *opts, struct pk_error *err) {
    const char *path = profile->path;
    enum pk_profile_kind kind = opts->kind;
    if (!pk_detect_kind(&(struct pk_merge_input){path, 1}, &opts->content, 1, true, &kind, err)) return false;
    if (kind == PK_PROFILE_SAMPLE) return read_samples(profile, opts, err);
    struct pk_instr_open_opts read_opts = {
        .size = sizeof read_opts, PK_JOB_FIELDS(opts), .content = opts->content};
    profile->instr = pk_instr_open(path, &read_opts, err);
    return profile->instr != NULL;
}

static bool load(pk_profile *profile, const char *path, const struct pk_profile_opts *opts,
                 struct pk_error *err) {
    if (!profile) return pk_fail_nomem(err);
    profile->path = strdup(path);
    if (!profile->path) return pk_fail_nomem(err);
    if (!read_file(profile, opts, err)) return false;
    if (!choose_pass(profile, opts->context_sensitive, err)) return false;
    bool is_weighed = profile->instr ? weigh_instr(profile) : weigh_samples(profile);
    return is_weighed || pk_fail_nomem(err);
}

pk_profile *pk_profile_open(const char *path, const struct pk_profile_opts *opts, struct pk_error *err) {
    struct pk_profile_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return NULL;
    if ((unsigned)known.kind > PK_PROFILE_SAMPLE) {
        pk_error_set(err, PK_ERR_ARGUMENT, "there is no kind of profile %u", (unsigned)known.kind);
        return NULL;
    }
    pk_profile *profile = calloc(1, sizeof *profile);
    if (load(profile, path, &known, err)) return profile;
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
    uint64_t flags = pk_instr_flags(profile->instr);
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
    uint32_t number = pk_sample_find_name(profile->samples, name); // much quicker than an MD5
    uint32_t found = number == PK_NO_ID ? 0 : profile->by_name[number];
    return found ? &profile->functions.items[found - 1] : NULL;
}

size_t pk_profile_name_count(const pk_profile *profile) {
    return profile->samples ? pk_sample_name_count(profile->samples) : profile->functions.count;
}

struct pk_str pk_profile_name(const pk_profile *profile, uint32_t name) {
    return profile->samples ? pk_sample_name(profile->samples, name) : profile->functions.items[name].name;
}

const char *pk_profile_description(const pk_profile *profile) {
    if (profile->context_sensitive) return "context-sensitive IR instrumentation";
    if (profile->instr)
        return pk_instr_flags(profile->instr) & PK_INSTR_IR ? "IR instrumentation"
                                                            : "front-end instrumentation";
    bool has_contexts = pk_sample_traits(profile->samples) & PK_SAMPLE_CONTEXTS;
    if (pk_sample_traits(profile->samples) & PK_SAMPLE_PROBES)
        return has_contexts ? "samples of probes, with contexts" : "samples of probes";
    return has_contexts ? "samples of lines, with contexts" : "samples of lines";
}
