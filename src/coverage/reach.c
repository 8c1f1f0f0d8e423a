/* Which tests reach which lines. Each test's profile is evaluated by itself, and every chosen line of code
 * gets a number when it is first seen. The pairs of a line and a test are then sorted by line. */
#include "base/intern.h"
#include "base/job.h"
#include "base/num.h"
#include "base/sort.h"
#include "base/str.h"
#include "profkit/coverage_lines.h"

struct pk_cov_reach {
    PK_VEC(struct pk_cov_reached_line) lines;
    struct pk_interner paths;
    uint32_t *tests; /* of all lines, one line's after another's */
};

struct collector {
    pk_cov_reach *reach;
    struct pk_map line_numbers;   /* from (path << 32 | line) to the index in `lines`, plus one */
    PK_VEC(struct pk_keyed) hits; /* a line's index, and a test */
    struct pk_cov_view *view;
};

static bool add_line(struct collector *c, uint32_t path, const struct pk_cov_line *line, uint32_t test) {
    pk_cov_reach *reach = c->reach;
    if (!pk_vec_reserve(&reach->lines, 1)) return false;
    uint64_t *number = pk_map_at(&c->line_numbers, (uint64_t)path << 32 | line->number);
    if (!number) return false;
    if (!*number) {
        reach->lines.items[reach->lines.count] =
            (struct pk_cov_reached_line){reach->paths.strings.items[path].ptr, line->number, NULL, 0};
        *number = ++reach->lines.count;
    }
    if (line->count == 0) return true;
    return pk_vec_push(&c->hits, (struct pk_keyed){*number - 1, test});
}

static bool add_files(struct collector *c, const pk_cov *cov, uint32_t test, struct pk_error *err) {
    for (size_t i = 0; i < pk_cov_file_count(cov); i++) {
        const struct pk_cov_file *file = pk_cov_file_at(cov, i);
        uint32_t path = pk_intern(&c->reach->paths, pk_str_of(file->path));
        if (path == PK_NO_ID) return pk_fail_nomem(err);
        if (!pk_cov_view_file(c->view, file, err)) return false;
        for (struct pk_cov_line line = {0}; pk_cov_next_line(c->view, &line);)
            if (line.is_code && !add_line(c, path, &line, test)) return pk_fail_nomem(err);
    }
    return true;
}

static int by_path_and_line(const void *left, const void *right) {
    const struct pk_cov_reached_line *a = left, *b = right;
    return a->path != b->path ? strcmp(a->path, b->path) : PK_ORDER(a->line, b->line);
}

/* The sort is stable, so each line's tests stay in their order. */
static bool hand_out_tests(struct collector *c) {
    pk_cov_reach *reach = c->reach;
    reach->tests = calloc(c->hits.count + 1, sizeof *reach->tests);
    if (!reach->tests || !pk_sort_keyed(c->hits.items, c->hits.count)) return false;
    for (size_t i = 0; i < c->hits.count; i++) {
        struct pk_cov_reached_line *line = &reach->lines.items[c->hits.items[i].key];
        reach->tests[i] = (uint32_t)c->hits.items[i].value;
        if (line->n_tests++ == 0) line->tests = &reach->tests[i];
    }
    if (reach->lines.count)
        qsort(reach->lines.items, reach->lines.count, sizeof *reach->lines.items, by_path_and_line);
    return true;
}

static bool collect(struct collector *c, const pk_cov_mappings *mappings, const struct pk_cov_test *tests,
                    size_t n_tests, const struct pk_cov_opts *given, struct pk_error *err) {
    struct pk_cov_opts opts;
    if (!c->reach || !c->view) return pk_fail_nomem(err);
    if (!pk_opts_copy(&opts, sizeof opts, given, err)) return false;
    struct pk_job job = pk_job_of(&opts);
    opts.size = sizeof opts;
    opts.progress = NULL;
    opts.without_regions = false;
    for (uint32_t test = 0; test < n_tests; test++) {
        pk_cov *cov = pk_cov_open(mappings, tests[test].profiles, tests[test].n_profiles, &opts, err);
        bool ok = cov && add_files(c, cov, test, err);
        pk_cov_close(cov);
        if (!ok || !pk_job_advance(&job, test + 1, n_tests, err)) return false;
    }
    return hand_out_tests(c) || pk_fail_nomem(err);
}

pk_cov_reach *pk_cov_reach_open(const pk_cov_mappings *mappings, const struct pk_cov_test *tests,
                                size_t n_tests, const struct pk_cov_opts *opts, struct pk_error *err) {
    struct collector c = {.reach = calloc(1, sizeof *c.reach), .view = pk_cov_view_new()};
    bool ok = collect(&c, mappings, tests, n_tests, opts, err);
    pk_cov_view_free(c.view);
    pk_map_deinit(&c.line_numbers);
    pk_vec_deinit(&c.hits);
    if (ok) return c.reach;
    pk_cov_reach_close(c.reach);
    return NULL;
}

void pk_cov_reach_close(pk_cov_reach *reach) {
    if (!reach) return;
    pk_vec_deinit(&reach->lines);
    pk_interner_deinit(&reach->paths);
    free(reach->tests);
    free(reach);
}

size_t pk_cov_reach_count(const pk_cov_reach *reach) {
    return reach->lines.count;
}

const struct pk_cov_reached_line *pk_cov_reach_at(const pk_cov_reach *reach, size_t index) {
    return index < reach->lines.count ? &reach->lines.items[index] : NULL;
}
