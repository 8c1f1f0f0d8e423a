#include "coverage/files.h"

#include "base/sort.h"
#include "coverage/paths.h"
#include "coverage/patterns.h"
#include "os/file.h"
#include "os/path.h"

/* ---- Which functions use which files ---- */

struct use {
    uint32_t path, function;
};

typedef PK_VEC(struct use) uses;

/* It reads the paths from the records, as functions may have been evaluated without their parts. False when
 * memory is out. */
static bool list_uses(const pk_cov *cov, uses *list) {
    uint32_t *last_user = calloc(cov->mappings->paths.strings.count + 1, sizeof *last_user);
    bool ok = last_user && pk_vec_reserve(list, cov->functions.count);
    for (uint32_t i = 0; ok && i < cov->functions.count; i++) {
        const struct pk_cov_record *record =
            &cov->mappings->records.items[cov->functions.items[i] - cov->evaluated];
        if (record->has_one_file) {
            ok = pk_vec_push(list, (struct use){record->first_path, i});
            continue;
        }
        struct pk_cursor c = pk_cov_record_cursor(record, NULL);
        for (uint64_t n = pk_cursor_uleb(&c, "the files"); ok && n; n--) {
            uint32_t path = record->unit->paths[pk_cursor_uleb(&c, "the files")];
            if (last_user[path] != i + 1) ok = pk_vec_push(list, (struct use){path, i});
            last_user[path] = i + 1;
        }
    }
    free(last_user);
    return ok;
}

static bool mark_used_files(pk_cov *cov) {
    uses list = {0};
    bool ok = list_uses(cov, &list);
    for (size_t i = 0; i < list.count; i++) cov->sources[list.items[i].path].is_used = true;
    pk_vec_deinit(&list);
    return ok;
}

/* ---- Local paths ---- */

struct equivalence {
    struct pk_str from, to;
};

static bool read_equivalence(pk_cov *cov, const char *text, struct equivalence *result,
                             struct pk_buffer *scratch, struct pk_error *err) {
    struct pk_str from, to;
    if (!pk_str_cut(pk_str_of(text), ',', &from, &to) || from.len == 0 || to.len == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "the path equivalence '%s' is not of the form FROM,TO",
                       pk_excerpt(pk_str_of(text)).text);
    result->from = pk_arena_copy_str(&cov->arena, pk_cov_join_path(scratch, PK_STR(""), from));
    result->to = to;
    return result->from.ptr || pk_fail_nomem(err);
}

/* Whether the path is inside the directory, and if so, what follows that. */
static bool strip_directory(struct pk_str path, struct pk_str directory, struct pk_str *rest) {
    if (!pk_str_starts_with(path, directory)) return false;
    *rest = pk_str_slice(path, directory.len, path.len);
    if (directory.len == 0 || pk_os_is_separator(directory.ptr[directory.len - 1])) return true;
    return rest->len && (rest->ptr[0] == '/' || rest->ptr[0] == '\\');
}

static const char *local_path_of(pk_cov *cov, struct pk_str path, const struct equivalence *equivalences,
                                 size_t n, struct pk_buffer scratch[2]) {
    if (n == 0) return path.ptr;
    struct pk_str tidy = pk_cov_join_path(&scratch[0], PK_STR(""), path), rest;
    for (size_t i = 0; i < n; i++) {
        if (!strip_directory(tidy, equivalences[i].from, &rest)) continue;
        // A path from Windows is of use here only with this system's slashes.
        bool has_windows_root = pk_cov_path_is_absolute(tidy) && tidy.ptr[0] != '/';
        bool is_from_windows = has_windows_root || pk_str_starts_with(rest, PK_STR("\\"));
        for (size_t k = tidy.len - rest.len; is_from_windows && k < tidy.len; k++)
            if (scratch[0].bytes[k] == '\\') scratch[0].bytes[k] = '/';
        return pk_arena_copy_str(&cov->arena, pk_cov_join_path(&scratch[1], equivalences[i].to, rest)).ptr;
    }
    return path.ptr;
}

bool pk_cov_locate_files(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err) {
    const struct pk_interner *paths = &cov->mappings->paths;
    size_t n = opts->path_equivalences.count;
    struct equivalence *equivalences = pk_arena_array(&cov->arena, struct equivalence, n);
    cov->sources = pk_arena_array(&cov->arena, struct pk_cov_source, paths->strings.count);
    if (!equivalences || !cov->sources) return pk_fail_nomem(err);
    if (opts->exclude && !mark_used_files(cov)) return pk_fail_nomem(err);
    struct pk_buffer scratch[2] = {{0}};
    bool ok = true;
    for (size_t i = 0; ok && i < n; i++)
        ok = read_equivalence(cov, opts->path_equivalences.items[i], &equivalences[i], scratch, err);
    for (size_t i = 0; ok && i < paths->strings.count; i++) {
        struct pk_cov_file *file = &cov->sources[i].file;
        file->path = paths->strings.items[i].ptr;
        file->local_path = local_path_of(cov, paths->strings.items[i], equivalences, n, scratch);
        if (!file->local_path || scratch[0].failure || scratch[1].failure) ok = pk_fail_nomem(err);
    }
    pk_buffer_deinit(&scratch[0]);
    pk_buffer_deinit(&scratch[1]);
    return ok;
}

/* ---- Groups and summaries ---- */

/* What is left of the coverage's `listed` and `groups`. */
struct room {
    const struct pk_cov_function **listed;
    struct pk_cov_group *groups;
};

/* A group takes the largest total and, separately, the largest covered number of its selected members. */
static void add_group(struct pk_cov_summary *sum, struct pk_cov_group group) {
    struct pk_cov_summary best = {0};
    struct pk_cov_tally instantiations = {0};
    bool has_run = false;
    for (size_t i = 0; i < group.n_functions; i++) {
        const struct pk_cov_function *function = group.functions[i];
        has_run |= function->count > 0;
        if (!function->is_selected) continue;
        instantiations.count++;
        instantiations.covered += function->count > 0;
        for (int metric = 0; metric < PK_COV_N_METRICS; metric++) {
            best.of[metric].count = PK_MAX(best.of[metric].count, function->summary.of[metric].count);
            best.of[metric].covered = PK_MAX(best.of[metric].covered, function->summary.of[metric].covered);
        }
    }
    best.of[PK_COV_FUNCTIONS].covered = has_run && instantiations.count > 0;
    best.of[PK_COV_INSTANTIATIONS] = instantiations;
    pk_cov_summary_add(sum, &best);
}

/* `keyed` has the position of each of the file's functions, and its index there. This, fill_file and
 * fill_files fail only when memory is out. */
static bool group_functions(struct room *room, struct pk_cov_file *file, struct pk_keyed *keyed) {
    size_t n = file->n_functions;
    if (!pk_sort_keyed(keyed, n)) return false;
    const struct pk_cov_function **sorted = room->listed;
    struct pk_cov_group *groups = room->groups;
    for (size_t i = 0; i < n; i++) {
        sorted[i] = file->functions[keyed[i].value];
        if (i == 0 || keyed[i].key != keyed[i - 1].key) groups[file->n_groups++].functions = &sorted[i];
        groups[file->n_groups - 1].n_functions++;
    }
    file->groups = groups;
    room->listed += n;
    room->groups += file->n_groups;
    for (size_t i = 0; i < file->n_groups; i++) add_group(&file->summary, groups[i]);
    return true;
}

static bool fill_file(struct room *room, struct pk_cov_source *source, struct pk_keyed *keyed) {
    const struct pk_cov_function **own = room->listed;
    size_t n = 0;
    for (size_t i = 0; i < source->n_users; i++) {
        if (i + 2 * PK_COV_PREFETCH_DISTANCE < source->n_users) {
            const struct pk_cov_function *later = source->users[i + 2 * PK_COV_PREFETCH_DISTANCE];
            __builtin_prefetch(&later->file);
            __builtin_prefetch(&later->is_selected);
        }
        const struct pk_cov_function *function = source->users[i];
        if (function->file != &source->file) continue;
        keyed[n] = (struct pk_keyed){pk_cov_position(function->line, function->column), n};
        own[n++] = function;
    }
    source->file.functions = own;
    source->file.n_functions = n;
    room->listed += n;
    return group_functions(room, &source->file, keyed);
}

/* Returns the most that one file has. */
static size_t hand_out_users(pk_cov *cov, const uses *list, struct room *room) {
    size_t most_users = 0;
    for (size_t i = 0; i < list->count; i++) cov->sources[list->items[i].path].n_users++;
    for (size_t i = 0; i < cov->mappings->paths.strings.count; i++) {
        struct pk_cov_source *source = &cov->sources[i];
        source->users = room->listed;
        room->listed += source->n_users;
        most_users = PK_MAX(most_users, source->n_users);
        source->is_used |= source->n_users > 0;
        source->n_users = 0;
    }
    for (size_t i = 0; i < list->count; i++) {
        struct pk_cov_source *source = &cov->sources[list->items[i].path];
        source->users[source->n_users++] = cov->functions.items[list->items[i].function];
    }
    return most_users;
}

static bool fill_files(pk_cov *cov) {
    uses list = {0};
    bool ok = list_uses(cov, &list);
    // Each function is also listed twice for the file of its body: in the binaries' order, and by position.
    cov->listed = calloc(list.count + 2 * cov->functions.count + 1, sizeof(const struct pk_cov_function *));
    cov->groups = calloc(cov->functions.count + 1, sizeof *cov->groups);
    struct room room = {cov->listed, cov->groups};
    if (!room.listed || !room.groups) ok = false;
    size_t most_users = ok ? hand_out_users(cov, &list, &room) : 0;
    pk_vec_deinit(&list);
    struct pk_keyed *keyed = ok ? calloc(most_users + 1, sizeof *keyed) : NULL;
    ok = keyed != NULL;
    for (size_t i = 0; ok && i < cov->mappings->paths.strings.count; i++)
        if (cov->sources[i].n_users) ok = fill_file(&room, &cov->sources[i], keyed);
    free(keyed);
    return ok;
}

/* ---- Listing ---- */

static bool has_reported_build(const pk_cov *cov, const struct pk_cov_record *record) {
    const pk_cov_mappings *m = cov->mappings;
    const struct pk_cov_record *other = pk_cov_first_record(m, record->name_hash);
    for (; other; other = pk_cov_next_record(m, other))
        if (other->first_path == record->first_path && cov->evaluated[other - m->records.items].file)
            return true;
    return false;
}

static void count_mismatches(pk_cov *cov) {
    for (size_t i = 0; i < cov->mappings->records.count; i++) {
        if (cov->problems[i] != PK_COV_OTHER_HASH && cov->problems[i] != PK_COV_OTHER_COUNTERS) continue;
        const struct pk_cov_record *record = &cov->mappings->records.items[i];
        if (!has_reported_build(cov, record)) cov->sources[record->first_path].n_mismatched++;
    }
}

static bool has_code(const struct pk_cov_source *source) {
    return source->is_used || source->n_mismatched;
}

static bool list_source(pk_cov *cov, struct pk_cov_source *source) {
    if (source->is_chosen) return true;
    source->is_chosen = true;
    cov->n_chosen++;
    cov->n_mismatched += source->n_mismatched;
    if (source->n_users == 0) return true;
    pk_cov_summary_add(&cov->totals, &source->file.summary);
    return pk_vec_push(&cov->files, &source->file);
}

static int compare_paths(const void *left, const void *right) {
    const struct pk_cov_file *const *a = left, *const *b = right;
    return strcmp((*a)->path, (*b)->path);
}

/* Interns the path as it would be from the root, without "." and "..". */
static uint32_t intern_absolute(struct pk_interner *interner, const char *directory, const char *path,
                                struct pk_buffer *scratch) {
    struct pk_str text = pk_str_of(path);
    struct pk_str start = pk_str_of(directory);
    if (pk_cov_path_is_absolute(text)) {
        // On Windows, "/a" is on the current drive.
        bool takes_drive = pk_os_has_drive(start.ptr, start.len) && pk_cov_path_needs_directory(text, start);
        start.len = takes_drive ? strlen("C:/") : 0;
    }
    text = pk_cov_join_path(scratch, start, text);
    return scratch->failure ? PK_NO_ID : pk_intern(interner, text);
}

static bool list_given_sources(pk_cov *cov, const struct pk_cov_opts *opts, const char *directory,
                               struct pk_cov_patterns *ignored) {
    struct pk_interner given = {0};
    struct pk_buffer scratch = {0};
    PK_VEC(struct pk_keyed) found = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < opts->sources.count; i++)
        ok = intern_absolute(&given, directory, opts->sources.items[i], &scratch) != PK_NO_ID;
    size_t n_given = given.strings.count;
    for (size_t i = 0; ok && i < cov->mappings->paths.strings.count; i++) {
        if (!has_code(&cov->sources[i])) continue;
        const struct pk_cov_file *file = &cov->sources[i].file;
        uint32_t rank = intern_absolute(&given, directory, file->local_path, &scratch);
        if (rank >= n_given && rank != PK_NO_ID)
            rank = intern_absolute(&given, directory, file->path, &scratch);
        ok = rank != PK_NO_ID;
        if (rank >= n_given) continue;
        if (!pk_cov_patterns_match(ignored, given.strings.items[rank].ptr))
            ok = pk_vec_push(&found, (struct pk_keyed){rank, i});
    }
    if (ok) ok = pk_sort_keyed(found.items, found.count);
    for (size_t i = 0; ok && i < found.count; i++) ok = list_source(cov, &cov->sources[found.items[i].value]);
    pk_vec_deinit(&found);
    pk_buffer_deinit(&scratch);
    pk_interner_deinit(&given);
    return ok;
}

static bool list_all_sources(pk_cov *cov, struct pk_cov_patterns *ignored) {
    for (size_t i = 0; i < cov->mappings->paths.strings.count; i++) {
        struct pk_cov_source *source = &cov->sources[i];
        if (!has_code(source) || pk_cov_patterns_match(ignored, source->file.path)) continue;
        if (!list_source(cov, source)) return false;
    }
    if (cov->files.count) qsort(cov->files.items, cov->files.count, sizeof *cov->files.items, compare_paths);
    return true;
}

bool pk_cov_fill_files(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err) {
    char directory[PK_OS_PATH_BYTES] = "";
    if (opts->sources.count && !pk_os_current_directory(directory)) return pk_fail_errno(err, ".", "find");
    struct pk_cov_patterns ignored = {0};
    pk_cov_patterns_add(&ignored, opts->ignore_patterns);
    count_mismatches(cov);
    bool ok = fill_files(cov);
    if (ok && opts->sources.count) ok = list_given_sources(cov, opts, directory, &ignored);
    bool lists_all = opts->sources.count == 0 || (cov->n_chosen == 0 && opts->falls_back_to_all_sources);
    if (ok && lists_all) ok = list_all_sources(cov, &ignored);
    return pk_cov_patterns_finish(&ignored, err) && (ok || pk_fail_nomem(err));
}
