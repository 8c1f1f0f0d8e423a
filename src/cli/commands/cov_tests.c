/* profkit cov tests: which tests reach some lines, or the lines that a patch changes. */
#include "base/json.h"
#include "base/output.h"
#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/cov_job.h"
#include "cli/commands/cov_lines.h"
#include "cli/progress.h"
#include "os/directory.h"
#include "os/path.h"

struct tests_flags {
    cli_strings objects, directories, lines;
    bool before_patch;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct tests_flags, field, __VA_ARGS__)
static const struct cli_flag tests_flags[] = {
    FLAG("object", STRINGS, objects, .value_name = "FILE",
         .help = "Another program or library; may be repeated"),
    FLAG("instr-profile", STRINGS, directories, .value_name = "PATH",
         .help = "A folder with a profile, or a folder of profiles, for each test; or one test's profile. "
                 "May be repeated"),
    FLAG("line", STRINGS, lines, .value_name = "FILE:LINE",
         .help = "Ask about this line, or FILE:FIRST-LAST; may be repeated"),
    FLAG("before-diff", BOOL, before_patch,
         .help = "The binaries and profiles are from before the change that --diff shows"),
};
static const struct cli_group tests_group = CLI_GROUP("Tests", tests_flags, struct tests_flags, NULL);

struct query {
    struct cli_cov_job job;
    PK_VEC(struct pk_cov_test) tests; /* their profiles follow each other in the job's list */
    pk_cov_reach *reach;
};

/* ---- Inputs ---- */

/* A test is named by its file, without the extension, or by its folder. */
static bool add_test(struct query *q, const char *path, bool is_folder, struct pk_error *err) {
    struct pk_str name = pk_str_of(path), dropped;
    pk_os_cut_path(name, &dropped, &name);
    if (!is_folder) pk_str_cut_last(name, '.', &name, &dropped);
    size_t n_before = q->job.profiles.count;
    if (!cli_cov_add_profile(&q->job, path, err)) return false;
    struct pk_cov_test test = {.name = pk_arena_copy_str(&q->job.arena, name).ptr,
                               .n_profiles = q->job.profiles.count - n_before};
    if (!test.name || !pk_vec_push(&q->tests, test)) return pk_fail_nomem(err);
    return true;
}

static enum pk_os_step visit_test(void *query, const struct pk_os_entry *entry, struct pk_error *err) {
    return add_test(query, entry->path, entry->status.kind == PK_OS_DIRECTORY, err) ? PK_OS_SKIP : PK_OS_FAIL;
}

static bool add_tests(struct query *q, const cli_strings *paths, struct pk_error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        struct pk_os_status status;
        const char *path = paths->items[i];
        bool is_folder = pk_os_status(path, &status) && status.kind == PK_OS_DIRECTORY;
        if (is_folder ? !pk_os_walk(path, visit_test, q, err) : !add_test(q, path, false, err)) return false;
    }
    if (q->tests.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "no tests given; name the folder of their profiles with --instr-profile");
    const struct pk_merge_input *next = q->job.profiles.items;
    for (size_t i = 0; i < q->tests.count; next += q->tests.items[i++].n_profiles)
        q->tests.items[i].profiles = next;
    return true;
}

/* ---- Output ---- */

static bool put_names(struct pk_buffer *out, const struct query *q, struct pk_error *err) {
    bool *reaches = calloc(q->tests.count, sizeof *reaches);
    if (!reaches) return pk_fail_nomem(err);
    for (size_t i = 0; i < pk_cov_reach_count(q->reach); i++) {
        const struct pk_cov_reached_line *line = pk_cov_reach_at(q->reach, i);
        for (size_t k = 0; k < line->n_tests; k++) reaches[line->tests[k]] = true;
    }
    for (size_t i = 0; i < q->tests.count; i++)
        if (reaches[i]) pk_printf(out, "%s\n", q->tests.items[i].name);
    free(reaches);
    if (pk_cov_reach_count(q->reach) == 0)
        cli_warning("none of these lines is code with a counter, so no test can be said to reach them");
    return true;
}

static void put_json(struct pk_buffer *out, const struct query *q) {
    struct pk_json json = {.out = out, .compact = true};
    pk_json_begin_array(&json);
    for (size_t i = 0; i < pk_cov_reach_count(q->reach); i++) {
        const struct pk_cov_reached_line *line = pk_cov_reach_at(q->reach, i);
        pk_json_begin_object(&json);
        pk_json_text(pk_json_key(&json, "file"), line->path);
        pk_json_u64(pk_json_key(&json, "line"), line->line);
        pk_json_begin_array(pk_json_key(&json, "tests"));
        for (size_t k = 0; k < line->n_tests; k++) pk_json_text(&json, q->tests.items[line->tests[k]].name);
        pk_json_end_array(&json);
        pk_json_end_object(&json);
    }
    pk_json_end_array(&json);
    pk_put_char(out, '\n');
}

static bool print_answer(const struct query *q, bool as_json, struct pk_error *err) {
    struct pk_output out;
    if (!pk_output_open(&out, "-", err)) return false;
    bool ok = true;
    if (as_json)
        put_json(&out.buf, q);
    else
        ok = put_names(&out.buf, q, err);
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}

/* The common group has these too, but they are about reports. */
static bool refuse_report_flags(const struct cli_args *args, struct pk_error *err) {
    static const char *const names[] = {"Xdemangler",
                                        "show-region-summary",
                                        "show-branch-summary",
                                        "show-instantiation-summary",
                                        "show-mcdc-summary",
                                        "summary-only",
                                        "use-color"};
    for (size_t i = 0; i < PK_COUNT_OF(names); i++)
        if (cli_given(args, names[i]))
            return pk_fail(err, PK_ERR_ARGUMENT, "--%s does not apply to cov tests", names[i]);
    return true;
}

static bool answer(struct query *q, const struct cli_args *args, struct pk_error *err) {
    const struct tests_flags *flags = cli_values(args, &tests_group);
    const struct cli_cov_common_flags *common = cli_values(args, &cli_cov_common_group);
    bool as_json = strcmp(common->format, "json") == 0;
    if (!as_json && strcmp(common->format, "text") != 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "cov tests has --format=text and --format=json");
    if (!as_json && flags->lines.count == 0 && !cli_given(args, "diff"))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "ask about --line=FILE:LINE or --diff=PATCH, or about all lines with --format=json");
    if (flags->before_patch && !cli_given(args, "diff"))
        return pk_fail(err, PK_ERR_ARGUMENT, "--before-diff needs --diff");
    if (!refuse_report_flags(args, err)) return false;

    struct cli_cov_job *job = &q->job;
    struct pk_cov_line_filter_opts lines = {.lines = {flags->lines.items, flags->lines.count},
                                            .before_patch = flags->before_patch,
                                            .with_neighbours = true};
    if (!cli_cov_init(job, args, PK_COV_FORMAT_TABLE, err)) return false;
    if (!cli_cov_choose_lines(job, lines, err)) return false;
    if (!cli_cov_add_binaries(job, args->operands.items, args->operands.count, err)) return false;
    if (!cli_cov_add_binaries(job, flags->objects.items, flags->objects.count, err)) return false;
    if (job->binaries.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "no binary given; name the programs that the tests ran");
    if (!add_tests(q, &flags->directories, err)) return false;
    if (!cli_cov_load_mappings(job, err)) return false;
    job->opts.sources = (struct pk_cov_strings){job->sources.items, job->sources.count};
    job->opts.progress = cli_progress_stage("reading tests", CLI_INPUTS);
    q->reach = pk_cov_reach_open(job->mappings, q->tests.items, q->tests.count, &job->opts, err);
    if (!q->reach) return false;
    if (job->line_filter) pk_cov_line_filter_review(job->line_filter, NULL);
    return print_answer(q, as_json, err);
}

static int run_tests(const struct cli_args *args) {
    struct query query = {0};
    struct pk_error err;
    bool ok = answer(&query, args, &err);
    pk_cov_reach_close(query.reach);
    pk_vec_deinit(&query.tests);
    cli_cov_deinit(&query.job);
    return ok ? 0 : cli_fail(&err);
}

const struct cli_command cli_cov_tests_command = {
    .name = "cov tests",
    .summary = "List the tests that reach a line, or the lines that a patch changes",
    .usage = "[FLAGS] --instr-profile=DIR BINARY...",
    .examples = "profkit cov tests ./tests --instr-profile=profiles/ --line=parser.c:120\n"
                "git diff | profkit cov tests ./tests --instr-profile=profiles/ --diff=- --before-diff\n",
    .groups =
        (const struct cli_group *const[]){&tests_group, &cli_cov_lines_group, &cli_cov_common_group, NULL},
    .run = run_tests,
};
