/* profkit cov: llvm-cov's report, show and export. */
#include "base/output.h"
#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/cov_job.h"
#include "cli/commands/cov_lines.h"
#include "coverage/paths.h"
#include "os/file.h"
#include "os/path.h"

static bool dump_inputs(const struct cli_cov_job *job, bool of_binaries, struct pk_error *err) {
    char directory[PK_OS_PATH_BYTES];
    if (!pk_os_current_directory(directory)) return pk_fail_errno(err, ".", "find");
    struct pk_output out;
    if (!pk_output_open(&out, "-", err)) return false;
    for (size_t i = 0; of_binaries && i < job->binaries.count; i++)
        pk_printf(&out.buf, "%s\n", job->binaries.items[i].path);
    struct pk_buffer joined = {0};
    for (size_t i = 0; !of_binaries && i < job->sources.count; i++) {
        const char *path = job->sources.items[i];
        pk_put_str(&out.buf, pk_cov_join_path(&joined, pk_str_of(pk_os_is_absolute(path) ? "" : directory),
                                              pk_str_of(path)));
        pk_put_char(&out.buf, '\n');
    }
    if (joined.failure) out.buf.failure = joined.failure;
    pk_buffer_deinit(&joined);
    return pk_output_commit(&out, err);
}

static bool make_report(struct cli_cov_job *job, struct pk_error *err) {
    const struct cli_cov_input_flags *flags = cli_values(job->args, &cli_cov_input_group);
    if (!cli_cov_check_threshold_flags(job->args, err)) return false;
    // All the other files must not pass a threshold in the place of those that were named.
    if (cli_cov_has_threshold(job->args)) job->opts.falls_back_to_all_sources = false;
    if (!cli_cov_choose_lines(job, (struct pk_cov_line_filter_opts){0}, err)) return false;
    if (!cli_cov_add_inputs(job, err)) return false;
    if (flags->dump_objects || flags->dump_paths) return dump_inputs(job, flags->dump_objects, err);
    if (!cli_cov_load(job, err)) return false;
    if (job->write_opts.show_functions && (job->sources.count == 0 || pk_cov_file_count(job->cov) == 0))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--show-functions needs the source files to be named, and covered");
    return cli_cov_write(job, "-", err);
}

static int run_report(const struct cli_args *args) {
    const struct cli_cov_common_flags *flags = cli_values(args, &cli_cov_common_group);
    struct pk_error err;
    enum pk_cov_format format;
    if (!cli_cov_find_format(cli_last_word(args->command), flags->format, &format, &err))
        return cli_fail(&err);
    struct cli_cov_job job;
    bool ok = cli_cov_init(&job, args, format, &err) && make_report(&job, &err);
    int status = ok ? 0 : cli_fail(&err);
    if (ok && job.cov) status = cli_cov_apply_thresholds(args, pk_cov_totals(job.cov), job.gap);
    cli_cov_deinit(&job);
    return status;
}

#define USAGE "[FLAGS] --instr-profile=PROFILE BINARY [--object=BINARY]... [SOURCE]..."
#define SHARED_GROUPS                                                                                        \
    &cli_cov_input_group, &cli_cov_common_group, &cli_cov_lines_group, &cli_cov_threshold_group

static const struct cli_command report_command = {
    .name = "cov report",
    .summary = "Print a table of each source file's coverage",
    .usage = USAGE,
    .examples = "profkit cov report ./tests --instr-profile=profiles/\n"
                "profkit cov report ./tests --instr-profile=tests.profdata --show-functions src/parser.c\n",
    .groups = (const struct cli_group *const[]){SHARED_GROUPS, &cli_cov_report_group, &cli_cov_function_group,
                                                NULL},
    .run = run_report,
};

static const struct cli_command show_command = {
    .name = "cov show",
    .summary = "Print the source with the count of each line",
    .usage = USAGE,
    .examples = "profkit cov show ./tests --instr-profile=profiles/ src/parser.c\n"
                "profkit cov show ./tests --instr-profile=profiles/ --show-branches=count --name=parse\n",
    .groups =
        (const struct cli_group *const[]){SHARED_GROUPS, &cli_cov_show_group, &cli_cov_function_group, NULL},
    .run = run_report,
};

static const struct cli_command export_command = {
    .name = "cov export",
    .summary = "Print coverage for other tools to read",
    .usage = USAGE,
    .examples = "profkit cov export ./tests --instr-profile=profiles/ > coverage.json\n"
                "profkit cov export ./tests --instr-profile=profiles/ --format=lcov > lcov.info\n",
    .groups = (const struct cli_group *const[]){SHARED_GROUPS, &cli_cov_export_group, &cli_release_group,
                                                &cli_cov_function_group, NULL},
    .run = run_report,
};

/* Reached only with a word that names no subcommand, or with none. */
static int run_cov(const struct cli_args *args) {
    if (args->operands.count == 0)
        return cli_error("no command given; '%s cov --help' lists the commands", args->program);
    const char *word = args->operands.items[0];
    if (strcmp(word, "gcov") == 0)
        return cli_error(
            "gcov is another tool, for the .gcda files of --coverage, and profkit does not replace "
            "it; use gcov, or LLVM's own llvm-cov gcov");
    return cli_unknown_subcommand(args->program, args->command, word);
}

const struct cli_command cli_cov_command = {
    .name = "cov",
    .summary = "Report which code the tests have run, as llvm-cov does",
    .usage = "COMMAND [FLAGS] ...",
    .examples = "profkit cov run -- make test\n"
                "profkit cov report ./tests --instr-profile=profiles/\n",
    .groups = (const struct cli_group *const[]){NULL},
    .subcommands = (const struct cli_command *const[]){&cli_cov_run_command, &report_command, &show_command,
                                                       &export_command, &cli_cov_tests_command, NULL},
    .operands_end_flags = true,
    .run = run_cov,
};
