/* Source lines of front-end instrumentation: the counts that the coverage model gives them. */
#include "analysis/annotate/source_lines.h"
#include "base/str.h"
#include "profkit/coverage.h"

struct lister {
    struct pk_line_counter *counter;
    const pk_cov *cov;
    struct pk_cov_view *view;
    PK_VEC(struct pk_keyed) uses; /* the address of a file, and a chosen function that has text in it */
    PK_VEC(const struct pk_cov_function *) of_file;
};

static bool add_viewed_lines(struct lister *l, struct pk_error *err) {
    uint32_t path = pk_intern(l->counter->paths, pk_str_of(l->view->file->path));
    if (path == PK_NO_ID) return pk_fail_nomem(err);
    for (struct pk_cov_line line = {0}; pk_cov_next_line(l->view, &line);) {
        struct pk_keyed count = {(uint64_t)path << 32 | line.number, line.count};
        if (line.is_code && !pk_vec_push(&l->counter->counts, count)) return pk_fail_nomem(err);
    }
    return true;
}

/* False when memory is out. */
static bool list_chosen_functions(struct lister *l) {
    for (size_t i = 0; i < pk_cov_function_count(l->cov); i++) {
        const struct pk_cov_function *function = pk_cov_function_at(l->cov, i);
        if (!pk_filter_passes_symbol(&l->counter->filter, function->name)) continue;
        for (uint32_t part = 0; part < function->n_parts; part++)
            if (!pk_vec_push(&l->uses, (struct pk_keyed){(uintptr_t)function->parts[part].file, i}))
                return false;
    }
    return pk_sort_keyed(l->uses.items, l->uses.count);
}

static bool view_chosen_functions(struct lister *l, const struct pk_cov_file *file, struct pk_error *err) {
    const struct pk_keyed *uses = l->uses.items;
    size_t first = pk_keyed_seek(uses, l->uses.count, (uintptr_t)file);
    l->of_file.count = 0;
    for (size_t i = first; i < l->uses.count && uses[i].key == (uintptr_t)file; i++) {
        if (i > first && uses[i].value == uses[i - 1].value) continue;
        if (!pk_vec_push(&l->of_file, pk_cov_function_at(l->cov, uses[i].value))) return pk_fail_nomem(err);
    }
    return pk_cov_view_functions(l->view, file, l->of_file.items, l->of_file.count, err);
}

/* False when memory is out. */
static bool note_starts(struct lister *l) {
    for (size_t i = 0; i < pk_cov_function_count(l->cov); i++) {
        const struct pk_cov_function *function = pk_cov_function_at(l->cov, i);
        uint32_t path = pk_intern(l->counter->paths, pk_str_of(function->file->path));
        if (path == PK_NO_ID) return false;
        uint64_t place = (uint64_t)path << 32 | function->line;
        if (!pk_note_function_line(l->counter, pk_name_hash(function->name), place)) return false;
    }
    return true;
}

static bool add_files(struct lister *l, struct pk_error *err) {
    bool is_filtered = l->counter->filter.has_keep;
    l->view = pk_cov_view_new();
    if (!l->view) return pk_fail_nomem(err);
    if (l->counter->starts && !note_starts(l)) return pk_fail_nomem(err);
    if (is_filtered && !list_chosen_functions(l)) return pk_fail_nomem(err);
    for (size_t i = 0; i < pk_cov_file_count(l->cov); i++) {
        const struct pk_cov_file *file = pk_cov_file_at(l->cov, i);
        if (!(is_filtered ? view_chosen_functions(l, file, err) : pk_cov_view_file(l->view, file, err)))
            return false;
        if (!add_viewed_lines(l, err)) return false;
    }
    return true;
}

static pk_cov_mappings *open_mappings(const struct pk_binaries *given, struct pk_error *err) {
    size_t n_binaries = pk_binary_count(given);
    struct pk_cov_binary *binaries = calloc(n_binaries, sizeof *binaries);
    if (!binaries) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    for (size_t i = 0; i < n_binaries; i++)
        binaries[i] =
            (struct pk_cov_binary){.path = pk_binary_path(given, i), .architecture = given->architecture};
    struct pk_cov_mappings_opts opts = {.size = sizeof opts, PK_JOB_FIELDS(&given->job)};
    pk_cov_mappings *mappings = pk_cov_mappings_open(binaries, n_binaries, &opts, err);
    free(binaries);
    return mappings;
}

bool pk_count_covered_lines(struct pk_line_counter *counter, struct pk_error *err) {
    pk_cov_mappings *mappings = open_mappings(&counter->binaries, err);
    if (!mappings) return false;
    struct pk_cov_opts opts = {.size = sizeof opts,
                               PK_JOB_FIELDS(&counter->binaries.job),
                               .profile = counter->profile->instr,
                               .without_names = !counter->filter.has_keep && !counter->starts};
    pk_cov *cov = pk_cov_open(mappings, NULL, 0, &opts, err);
    struct lister l = {.counter = counter, .cov = cov};
    bool ok = cov ? add_files(&l, err) : false;
    pk_vec_deinit(&l.uses);
    pk_vec_deinit(&l.of_file);
    pk_cov_view_free(l.view);
    pk_cov_close(cov);
    pk_cov_mappings_close(mappings);
    return ok;
}
