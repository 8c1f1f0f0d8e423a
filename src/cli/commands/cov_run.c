/* profkit cov run: runs a command, finds the instrumented binaries that ran, and reports their coverage. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/cov_job.h"
#include "cli/commands/cov_lines.h"
#include "coverage/discovery.h"
#include "os/directory.h"
#include "os/path.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/terminal.h"
#include "profkit/pipeline.h"
#include "report/coverage/formats.h"

#define BUILD_ADVICE                                                                                         \
    "build with clang -fprofile-instr-generate -fcoverage-mapping, or with rustc -Cinstrument-coverage; "    \
    "'profkit flags --coverage' prints the flags"

enum {
    MAX_ENTRIES_OUTSIDE = 200000 /* of a folder that the user has not pointed to, which may be a whole disk */
};

struct run_flags {
    cli_strings objects, search_paths;
    const char *output_file, *output_profile;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct run_flags, field, __VA_ARGS__)
static const struct cli_flag run_flags[] = {
    FLAG("output-file", STRING, output_file, .value_name = "FILE",
         .help = "Write the report of --format there, and print the table too"),
    FLAG("output-profile", STRING, output_profile, .value_name = "FILE",
         .help = "Also keep the merged profile"),
    FLAG("object", STRINGS, objects, .value_name = "FILE",
         .help = "Also report on this program, library or archive, even if it does not run; may be repeated"),
    FLAG("search", STRINGS, search_paths, .value_name = "PATH",
         .help = "A binary, or a folder to look for binaries in, outside the current one; may be repeated"),
};
static const struct cli_group run_group = CLI_GROUP("Running", run_flags, struct run_flags, NULL);

struct run {
    struct cli_cov_job job;
    const struct run_flags *flags;
    char directory[PK_OS_PATH_BYTES]; /* for the raw profiles; empty until it is made */
    struct pk_os_exit exit;
    struct pk_discovery discovery;
};

/* ---- Before the command, so that a mistake costs no test run ---- */

static bool choose_format(const struct cli_args *args, enum pk_cov_format *format, struct pk_error *err) {
    const char *name = ((const struct cli_cov_common_flags *)cli_values(args, &cli_cov_common_group))->format;
    if (strcmp(name, "json") == 0) // which `export` calls text
        *format = PK_COV_FORMAT_JSON;
    else if (strcmp(name, "text") == 0)
        *format = cli_given(args, "output-dir") ? PK_COV_FORMAT_TEXT : PK_COV_FORMAT_MISSED;
    else
        return cli_cov_find_format(NULL, name, format, err);
    return true;
}

/* Cargo instruments a project's dependencies too, and the standard library's macros and generics. False when
 * memory is out. */
static bool ignore_dependencies(struct cli_cov_job *job) {
    struct pk_cov_strings given = job->opts.ignore_patterns;
    const char **patterns = pk_arena_array(&job->arena, const char *, given.count + 1);
    if (!patterns) return false;
    for (size_t i = 0; i < given.count; i++) patterns[i] = given.items[i];
    patterns[given.count] =
        PK_OS_IS_WINDOWS ? "\\\\(rustc\\\\[0-9a-f]{40}|\\.?cargo\\\\(registry|git)|lib\\\\rustlib\\\\src)\\\\"
                         : "^/rustc/|/\\.?cargo/(registry|git)/|/lib/rustlib/src/";
    job->opts.ignore_patterns = (struct pk_cov_strings){patterns, given.count + 1};
    return true;
}

static bool prepare(struct run *run, const struct cli_args *args, struct pk_error *err) {
    enum pk_cov_format format;
    if (args->operands.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "no command given; try: profkit cov run -- make test");
    if (!cli_cov_check_threshold_flags(args, err)) return false;
    if (!choose_format(args, &format, err)) return false;
    struct cli_cov_job *job = &run->job;
    if (!cli_cov_init(job, args, format, err)) return false;
    if (job->write_opts.directory && !pk_cov_format_row(format)->writes_pages)
        return pk_fail(err, PK_ERR_ARGUMENT, "this format is one file; name it with --output-file");
    if (job->write_opts.directory && run->flags->output_file)
        return pk_fail(err, PK_ERR_ARGUMENT, "give either --output-dir or --output-file");
    // A test that is killed may leave half a file, and the other tests still count.
    job->opts.failure_mode = PK_FAIL_IF_ALL;
    job->opts.without_regions = false;
    job->opts.falls_back_to_all_sources = false;
    if (job->sources.count == 0 && !ignore_dependencies(job)) return pk_fail_nomem(err);
    return cli_cov_choose_lines(job, (struct pk_cov_line_filter_opts){.exclusion_comments = true}, err);
}

/* ---- The command ---- */

static bool has_destination(const struct run *run) {
    const char *file = run->flags->output_file;
    return run->job.write_opts.directory || (file && strcmp(file, "-") != 0);
}

/* %p keeps processes from tearing each other's files. %m keeps a process's libraries apart, and adds to the
 * file of an earlier process that had the same id. */
static bool run_command(struct run *run, struct pk_error *err) {
    const struct cli_args *args = run->job.args;
    if (!pk_os_make_temporary_directory(run->directory)) {
        *run->directory = '\0';
        return pk_fail_errno(err, NULL, "make a temporary directory");
    }
    char setting[PK_OS_PATH_BYTES + 64];
    snprintf(setting, sizeof setting, "LLVM_PROFILE_FILE=%s/%%p-%%m.profraw", run->directory);
    struct pk_os_command command = {
        .words = args->operands.items,
        .n_words = args->operands.count,
        .settings = (const char *const[]){setting},
        .n_settings = 1,
        .prints_to_stderr = run->job.write_opts.format != PK_COV_FORMAT_MISSED && !has_destination(run),
    };
    return pk_os_run(&command, &run->exit, err);
}

static enum pk_os_step list_profile(void *job, const struct pk_os_entry *entry, struct pk_error *err) {
    return cli_cov_add_profile(job, entry->path, err) ? PK_OS_SKIP : PK_OS_FAIL;
}

static enum pk_os_step remove_profile(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    (void)context, (void)err;
    pk_os_remove(entry->path);
    return PK_OS_SKIP;
}

static void remove_profiles(const char *directory) {
    struct pk_error ignored;
    if (!*directory) return;
    pk_os_walk(directory, remove_profile, NULL, &ignored);
    pk_os_remove_directory(directory);
}

static bool keep_profile(const struct run *run, struct pk_error *err) {
    struct pk_merge_opts opts = {.size = sizeof opts,
                                 .n_threads = run->job.opts.n_threads,
                                 .kind = PK_PROFILE_INSTR,
                                 .failure_mode = PK_FAIL_IF_ALL,
                                 .output = run->flags->output_profile};
    pk_merge *merge = pk_merge_open(run->job.profiles.items, run->job.profiles.count, &opts, err);
    if (!merge) return false;
    bool ok = pk_merge_run(merge, err) && pk_merge_write(merge, err);
    pk_merge_close(merge);
    return ok;
}

/* ---- Finding the binaries ---- */

static bool search_outside(struct run *run, struct pk_str path, struct pk_error *err) {
    char copy[PK_OS_PATH_BYTES];
    if (path.len == 0 || pk_discovery_is_complete(&run->discovery)) return true;
    snprintf(copy, sizeof copy, "%.*s", PK_STR_ARGS(path));
    return pk_discovery_search(&run->discovery, copy, MAX_ENTRIES_OUTSIDE, err);
}

/* For words such as ../build, --test-dir=../build and "cd /build && ./tests". Of a file, its folder is
 * searched too. */
static bool search_near_words(struct run *run, struct pk_str words, struct pk_error *err) {
    for (struct pk_str word; (word = pk_str_next_word(&words)).len;) {
        struct pk_str folder, rest;
        pk_str_cut(word, '=', &rest, &word);
        if (!search_outside(run, word, err)) return false;
        if (pk_os_cut_path(word, &folder, &rest) && !search_outside(run, folder, err)) return false;
    }
    return true;
}

static bool search_variable(struct run *run, const char *name, struct pk_error *err) {
    const char *value = getenv(name);
    struct pk_str rest = pk_str_of(value ? value : "");
    for (struct pk_str folder; pk_str_cut(rest, PK_OS_PATH_LIST_SEPARATOR, &folder, &rest);)
        if (!search_outside(run, folder, err)) return false;
    return search_outside(run, rest, err);
}

static bool search_named(struct run *run, const cli_strings *paths, struct pk_error *err) {
    for (size_t i = 0; i < paths->count; i++) {
        struct pk_os_status status;
        if (!pk_os_status(paths->items[i], &status)) return pk_fail_errno(err, paths->items[i], "open");
        if (!pk_discovery_search(&run->discovery, paths->items[i], SIZE_MAX, err)) return false;
    }
    return true;
}

/* From the likeliest place to the least likely. */
static bool search_everywhere(struct run *run, struct pk_error *err) {
    const cli_strings *command = &run->job.args->operands;
    if (!search_named(run, &run->flags->objects, err)) return false;
    if (!search_named(run, &run->flags->search_paths, err)) return false;
    if (!pk_discovery_search(&run->discovery, ".", SIZE_MAX, err)) return false;
    for (size_t i = 0; i < command->count; i++)
        if (!search_near_words(run, pk_str_of(command->items[i]), err)) return false;
    if (!search_variable(run, "CARGO_TARGET_DIR", err)) return false;
    if (!search_variable(run, "LD_LIBRARY_PATH", err)) return false;
    if (!search_outside(run, PK_STR(".."), err)) return false;
    return search_variable(run, "PATH", err);
}

static bool warn_of_missing(struct run *run, struct pk_error *err) {
    struct pk_buffer list = {0};
    bool ok = pk_discovery_describe_missing(&run->discovery, &list, err);
    if (ok)
        cli_warning("some programs or libraries that ran are left out: they were deleted or rebuilt, have no "
                    "coverage mapping, or are in a folder that --search must name. They have these "
                    "functions:%.*s",
                    PK_STR_ARGS(pk_buffer_str(&list)));
    pk_buffer_deinit(&list);
    run->job.gap = "a program or library that ran is left out";
    return ok;
}

static bool find_binaries(struct run *run, struct pk_error *err) {
    struct cli_cov_job *job = &run->job;
    struct pk_discovery *discovery = &run->discovery;
    if (!pk_discovery_init(discovery, job->profiles.items, job->profiles.count, err)) return false;
    if (discovery->n_missing_builds == 0 && discovery->n_missing_functions == 0)
        return pk_fail(
            err, PK_ERR_LOSS,
            "the programs were stopped before they wrote their counts; link them with $(profkit flags), "
            "whose runtime keeps the counts of a killed program");
    if (!search_everywhere(run, err)) return false;
    if (discovery->binaries.count == 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "programs wrote profiles, but none with a coverage mapping was found; " BUILD_ADVICE
                       ". If they are outside this folder, name theirs with --search");
    if (!pk_discovery_is_complete(discovery) && !warn_of_missing(run, err)) return false;
    if (!cli_cov_add_binaries(job, discovery->binaries.items, discovery->binaries.count, err)) return false;
    return cli_cov_add_binaries(job, run->flags->objects.items, run->flags->objects.count, err);
}

/* ---- The report ---- */

static bool report(struct run *run, struct pk_error *err) {
    struct cli_cov_job *job = &run->job;
    if (!pk_os_walk(run->directory, list_profile, job, err)) return false;
    if (job->profiles.count == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "no instrumented program ran to its end; " BUILD_ADVICE);
    if (run->flags->output_profile && !keep_profile(run, err)) return false;
    if (!find_binaries(run, err)) return false;
    if (!cli_cov_load(job, err)) return false;
    if (!cli_cov_write(job, run->flags->output_file ? run->flags->output_file : "-", err)) return false;
    if (!has_destination(run)) return true;
    job->write_opts.format = PK_COV_FORMAT_MISSED;
    job->write_opts.directory = NULL;
    job->write_opts.use_color = pk_os_is_screen(PK_OS_STDOUT);
    return cli_cov_write(job, "-", err);
}

static int run_and_report(const struct cli_args *args) {
    struct run run = {.flags = cli_values(args, &run_group)};
    struct pk_error err;
    bool ok = prepare(&run, args, &err);
    if (ok) ok = run_command(&run, &err);
    if (ok && !run.exit.was_interrupted) ok = report(&run, &err);
    int status = ok ? 0 : cli_fail(&err);
    if (ok && run.job.cov) status = cli_cov_apply_thresholds(args, pk_cov_totals(run.job.cov), run.job.gap);
    remove_profiles(run.directory);
    cli_cov_deinit(&run.job);
    pk_discovery_deinit(&run.discovery);
    if (run.exit.was_interrupted) pk_os_die_by_signal(run.exit.status - PK_OS_SIGNAL_STATUS);
    return run.exit.status ? run.exit.status : status;
}

const struct cli_command cli_cov_run_command = {
    .name = "cov run",
    .summary = "Run the tests, and report the coverage of every instrumented binary that ran",
    .usage = "[FLAGS] -- COMMAND [ARGUMENT]...",
    .examples = "profkit cov run -- make test\n"
                "profkit cov run --format=html --output-dir=coverage --fail-under-lines=80 -- cargo test\n"
                "profkit cov run --format=cobertura --output-file=coverage.xml -- ctest --test-dir build\n",
    .groups = (const struct cli_group *const[]){&run_group, &cli_cov_common_group, &cli_cov_lines_group,
                                                &cli_cov_threshold_group, &cli_cov_show_group,
                                                &cli_cov_export_group, &cli_cov_function_group, NULL},
    .operands_end_flags = true,
    .run = run_and_report,
};
