/* A raw profile has its binary's build id if the linker made one. Else it still has a record for every
 * function of that binary, run or not, so a binary ran if the profiles have all the functions that it counts.
 */
#include "coverage/discovery.h"

#include "instr/instr.h"
#include "object/object.h"
#include "os/directory.h"
#include "profkit/mangling.h"

/* A record's size depends on the raw version and on the width of pointers. All begin with the two hashes. */
enum {
    MIN_RECORD_BYTES = 32,
    MAX_RECORD_BYTES = 96,
};

struct search {
    struct pk_discovery *discovery;
    size_t n_entries_left;
    bool is_over;
};

/* ---- What to look for ---- */

static bool sum_anonymous(struct pk_discovery *d, const struct pk_merge_input *profiles, size_t n_profiles,
                          struct pk_error *err) {
    // Whoever merges the profiles for the report warns of the bad ones.
    struct pk_instr_merge_opts opts = {.size = sizeof opts, .failure_mode = PK_FAIL_NEVER};
    d->anonymous = pk_instr_merge(profiles, n_profiles, &opts, err);
    if (!d->anonymous) return false;
    d->n_missing_functions = pk_instr_record_count(d->anonymous);
    d->is_function_found = pk_arena_array(&d->arena, bool, d->n_missing_functions);
    return d->is_function_found || pk_fail_nomem(err);
}

static bool read_build_ids(struct pk_discovery *d, const struct pk_merge_input *profile, bool *has_any,
                           struct pk_error *err) {
    struct pk_interner ids = {0};
    bool ok = pk_instr_read_binary_ids(profile->path, &ids, err) || !pk_error_is_machines(err);
    for (size_t i = 0; ok && i < ids.strings.count; i++) {
        uint32_t build = pk_intern(&d->build_ids, ids.strings.items[i]);
        if (build == d->build_profiles.count) ok = pk_vec_push(&d->build_profiles, profile);
        if (!ok || build == PK_NO_ID) ok = pk_fail_nomem(err);
    }
    *has_any = ids.strings.count > 0;
    pk_interner_deinit(&ids);
    return ok;
}

bool pk_discovery_init(struct pk_discovery *d, const struct pk_merge_input *profiles, size_t n_profiles,
                       struct pk_error *err) {
    *d = (struct pk_discovery){0};
    struct pk_merge_input *anonymous = pk_arena_array(&d->arena, struct pk_merge_input, n_profiles);
    if (!anonymous) return pk_fail_nomem(err);
    size_t n_anonymous = 0;
    for (size_t i = 0; i < n_profiles; i++) {
        bool has_build_id;
        if (!read_build_ids(d, &profiles[i], &has_build_id, err)) return false;
        if (!has_build_id) anonymous[n_anonymous++] = profiles[i];
    }
    d->n_missing_builds = d->build_ids.strings.count;
    d->is_build_found = pk_arena_array(&d->arena, bool, d->n_missing_builds);
    if (!d->is_build_found) return pk_fail_nomem(err);
    return n_anonymous == 0 || sum_anonymous(d, anonymous, n_anonymous, err);
}

void pk_discovery_deinit(struct pk_discovery *d) {
    pk_vec_deinit(&d->binaries);
    pk_vec_deinit(&d->build_profiles);
    pk_interner_deinit(&d->build_ids);
    pk_instr_close(d->anonymous);
    pk_map_deinit(&d->visited);
    pk_arena_deinit(&d->arena);
}

/* ---- One file ---- */

static bool claim_build(struct pk_discovery *d, const struct pk_object *object) {
    uint32_t build = pk_interner_find(&d->build_ids, object->build_id);
    if (build == PK_NO_ID || d->is_build_found[build]) return false;
    d->is_build_found[build] = true;
    d->n_missing_builds--;
    return true;
}

/* Whether the profiles have every record, if those are of that size. With `marks`, they then count as found.
 */
static bool has_records(struct pk_discovery *d, struct pk_str records, size_t record_size, bool swap,
                        bool marks) {
    if (records.len % record_size) return false;
    size_t n_functions = 0;
    for (const char *record = records.ptr; record < records.ptr + records.len; record += record_size) {
        uint64_t name_hash = pk_load64(record, swap);
        if (name_hash == 0) continue; // a marker, on Windows
        const pk_instr_record *found =
            pk_instr_find_version(d->anonymous, name_hash, pk_load64(record + 8, swap));
        if (!found) return false;
        n_functions++;
        bool *is_found = &d->is_function_found[pk_instr_record_index(d->anonymous, found)];
        if (!marks || *is_found) continue;
        *is_found = true;
        d->n_missing_functions--;
    }
    return n_functions > 0;
}

static bool claim_functions(struct pk_discovery *d, struct pk_object *object, bool *has_run,
                            struct pk_error *err) {
    struct pk_str records;
    if (!pk_object_section_data(object, pk_object_section(object, PK_SECTION_PROFILE_DATA), &records, err))
        return false;
    bool swap = pk_object_swaps(object);
    for (size_t size = MIN_RECORD_BYTES; !*has_run && records.len && size <= MAX_RECORD_BYTES; size += 8)
        if (has_records(d, records, size, swap, false)) *has_run = has_records(d, records, size, swap, true);
    return true;
}

static bool examine_object(struct pk_discovery *d, struct pk_object *object, const char *path,
                           struct pk_error *err) {
    // A stripped copy has the build id, but is of no use.
    if (!object->is_linked || !pk_object_section(object, PK_SECTION_COVERAGE_MAP)) return true;
    bool has_run = claim_build(d, object);
    if (!has_run && d->anonymous && !claim_functions(d, object, &has_run, err)) return false;
    if (!has_run) return true;
    const char *copy = pk_arena_copy_str(&d->arena, pk_str_of(path)).ptr;
    if (!copy || !pk_vec_push(&d->binaries, copy)) return pk_fail_nomem(err);
    return true;
}

static bool examine_file(struct pk_discovery *d, const char *path, struct pk_error *err) {
    struct pk_str stem, extension;
    if (pk_str_cut_last(pk_str_of(path), '.', &stem, &extension) && pk_str_equal(extension, PK_STR("o")))
        return true;
    struct pk_object *object = pk_object_open(path, NULL, err);
    bool ok = object && examine_object(d, object, path, err);
    pk_object_close(object);
    return ok || !pk_error_is_machines(err);
}

/* ---- Folders ---- */

static enum pk_os_step visit_path(struct pk_discovery *d, const char *path, const struct pk_os_status *status,
                                  struct pk_error *err) {
    uint64_t *visited = pk_map_at(&d->visited, pk_hash_bytes(&status->identity, sizeof status->identity));
    if (!visited) {
        (void)pk_fail_nomem(err);
        return PK_OS_FAIL;
    }
    if (*visited) return PK_OS_SKIP;
    *visited = 1;
    if (status->kind == PK_OS_REGULAR) return examine_file(d, path, err) ? PK_OS_SKIP : PK_OS_FAIL;
    if (status->kind != PK_OS_DIRECTORY) return PK_OS_SKIP;
    int fd = pk_os_open(path, PK_OS_HOLD_DIRECTORY);
    pk_os_close(fd);
    return fd < 0 ? PK_OS_SKIP : PK_OS_CONTINUE;
}

static enum pk_os_step visit_entry(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    struct search *search = context;
    // Without build ids, a later program may have just the same functions as one found already.
    bool has_all = !search->discovery->anonymous && pk_discovery_is_complete(search->discovery);
    search->is_over = has_all || search->n_entries_left-- == 0;
    if (search->is_over) return PK_OS_FAIL;
    if (strcmp(entry->name, ".git") == 0) return PK_OS_SKIP;
    return visit_path(search->discovery, entry->path, &entry->status, err);
}

bool pk_discovery_search(struct pk_discovery *d, const char *path, size_t max_entries, struct pk_error *err) {
    struct pk_os_status status;
    if (strcmp(path, "-") == 0 || !pk_os_status(path, &status)) return true;
    enum pk_os_step step = visit_path(d, path, &status, err);
    if (step != PK_OS_CONTINUE) return step == PK_OS_SKIP;
    struct search search = {.discovery = d, .n_entries_left = max_entries};
    if (pk_os_walk(path, visit_entry, &search, err) || search.is_over) return true;
    return !pk_error_is_machines(err);
}

/* ---- What is left ---- */

enum {
    MAX_LISTED_BINARIES = 5,
    MAX_LISTED_FUNCTIONS = 3,
};

/* `is_found` is NULL, or marks the records to pass over. False when memory is out. */
static bool put_functions(struct pk_buffer *out, const pk_instr_profile *profile, const bool *is_found) {
    size_t n = 0;
    for (size_t i = 0; i < pk_instr_record_count(profile); i++) {
        if (is_found && is_found[i]) continue;
        if (++n > MAX_LISTED_FUNCTIONS) continue;
        char *name = pk_demangle(pk_instr_record_name(pk_instr_record_at(profile, i)));
        if (!name) return false;
        pk_printf(out, "%s%.80s", n == 1 ? "\n  " : ", ", pk_excerpt(pk_str_of(name)).text);
        free(name);
    }
    if (n > MAX_LISTED_FUNCTIONS) pk_printf(out, " and %s more", pk_grouped(n - MAX_LISTED_FUNCTIONS).text);
    return true;
}

bool pk_discovery_describe_missing(const struct pk_discovery *d, struct pk_buffer *out,
                                   struct pk_error *err) {
    if (d->anonymous && !put_functions(out, d->anonymous, d->is_function_found)) return pk_fail_nomem(err);
    struct pk_instr_merge_opts opts = {.size = sizeof opts, .failure_mode = PK_FAIL_NEVER};
    size_t n_listed = 0;
    for (size_t i = 0; i < d->build_profiles.count && n_listed < MAX_LISTED_BINARIES; i++) {
        if (d->is_build_found[i]) continue;
        n_listed++;
        pk_instr_profile *profile = pk_instr_merge(d->build_profiles.items[i], 1, &opts, err);
        if (!profile) return false;
        bool ok = put_functions(out, profile, NULL);
        pk_instr_close(profile);
        if (!ok) return pk_fail_nomem(err);
    }
    if (d->n_missing_builds > n_listed)
        pk_printf(out, "\n  and those of %s more binaries", pk_grouped(d->n_missing_builds - n_listed).text);
    return !out->failure || pk_fail_nomem(err);
}
