/* `profkit merge`: the flags for every kind of profile, and the calls to the library's pipeline. */
#include "cli/commands/merge.h"

#include "base/output.h"
#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/correlate.h"
#include "cli/commands/memprof.h"
#include "cli/commands/sample.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "merge/inputs.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/terminal.h"

struct merge_flags {
    const char *output, *keep_pattern, *drop_pattern;
    cli_strings input_lists, weighted_inputs;
    enum pk_profile_kind kind;
    enum pk_merge_format format;
    enum pk_failure_mode failure_mode;
    double max_loss_percent;
    unsigned n_threads;
    bool list_inputs;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct merge_flags, field, __VA_ARGS__)
static const struct cli_flag merge_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Where to write; - is standard output"),
    FLAG("input-files", STRINGS, input_lists, .alias = "f", .value_name = "LIST",
         .help = "Also merge the files in LIST, one [WEIGHT,]FILE a line; - is standard input"),
    FLAG("weighted-input", STRINGS, weighted_inputs, .value_name = "WEIGHT,FILE",
         .help = "Also merge FILE, with its counts multiplied by WEIGHT"),
    FLAG("instr", SWITCH, kind, .constant = PK_PROFILE_INSTR,
         .help = "The inputs are instrumentation profiles"),
    FLAG("sample", SWITCH, kind, .constant = PK_PROFILE_SAMPLE,
         .help = "The inputs are sample profiles; without either flag the kind is detected"),
    FLAG("binary", SWITCH, format, .constant = PK_MERGE_BINARY,
         .help = "Write an indexed profile, or a raw binary sample profile"),
    FLAG("extbinary", SWITCH, format, .constant = PK_MERGE_EXTBINARY,
         .help = "Write an indexed profile, or an extensible binary sample profile (the default)"),
    FLAG("text", SWITCH, format, .constant = PK_MERGE_TEXT, .help = "Write text"),
    FLAG("gcc", SWITCH, format, .constant = PK_MERGE_GCC,
         .help = "Write a sample profile for gcc (the default if every input is one)"),
    FLAG("failure-mode", CHOICE, failure_mode, .value_name = "any|all|warn",
         .help = "Fail if any input is unusable (the default), only if all are, or never"),
    FLAG("max-loss", DOUBLE, max_loss_percent, .value_name = "PERCENT",
         .help = "Fail if more than this share of the inputs is unusable or empty"),
    FLAG("function", STRING, keep_pattern, .value_name = "REGEX",
         .help = "Keep only the functions that match"),
    FLAG("no-function", STRING, drop_pattern, .value_name = "REGEX",
         .help = "Leave out the functions that match"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use N threads; the default is one for each processor. The output is the same for any N"),
    FLAG("dump-input-file-list", BOOL, list_inputs, .hidden = true,
         .help = "Print the inputs and their weights instead of merging"),
};
static const struct merge_flags merge_defaults = {.output = "-"};
static const struct cli_group merge_group =
    CLI_GROUP("Inputs and output", merge_flags, struct merge_flags, &merge_defaults);

/* As in llvm-profdata, an empty name stands for no list. */
static bool read_list_flags(struct cli_merge *merge, const cli_strings *given, struct pk_error *err) {
    const char **lists = pk_arena_array(&merge->arena, const char *, given->count);
    if (!lists) return pk_fail_nomem(err);
    for (size_t i = 0; i < given->count; i++)
        if (*given->items[i]) lists[merge->opts.n_lists++] = given->items[i];
    merge->opts.lists = lists;
    return true;
}

static bool read_common_flags(struct cli_merge *merge, const struct merge_flags *flags,
                              struct pk_error *err) {
    const struct cli_args *args = merge->args;
    if (flags->max_loss_percent < 0 || flags->max_loss_percent > 100)
        return pk_fail(err, PK_ERR_ARGUMENT, "--max-loss takes a percentage from 0 to 100");
    merge->opts = (struct pk_merge_opts){
        .size = sizeof merge->opts,
        .n_threads = flags->n_threads,
        .warn = cli_print_warning,
        .paths = args->operands.items,
        .n_paths = args->operands.count,
        .kind = flags->kind,
        .failure_mode = flags->failure_mode,
        .max_loss_percent = cli_given(args, "max-loss") ? &flags->max_loss_percent : NULL,
        .keep_functions = cli_unless_empty(flags->keep_pattern),
        .drop_functions = cli_unless_empty(flags->drop_pattern),
        .output = flags->output,
        .format = flags->format,
    };
    if (!read_list_flags(merge, &flags->input_lists, err)) return false;
    if (!cli_llvm_release(args, &merge->opts.llvm_release, err)) return false;
    // Whoever calls us by LLVM's name wants LLVM's format, even for gcc's files.
    if (strstr(args->program, "llvm-") && !flags->format && !merge->opts.llvm_release)
        merge->opts.format = PK_MERGE_EXTBINARY;
    return true;
}

/* These open files, so a mere listing of the inputs does without them. */
static bool read_flags_of_work(struct cli_merge *merge, struct pk_error *err) {
    const struct cli_args *args = merge->args;
    if (!cli_merge_read_repair_flags(merge, err)) return false;
    if (!cli_merge_read_sample_flags(merge, err)) return false;
    cli_merge_read_instr_flags(merge);
    if (merge->opts.kind == PK_PROFILE_SAMPLE) return true;
    merge->instr_read.memprof = cli_new_memprof(args, merge->opts.output, err);
    if (!merge->instr_read.memprof) return false;
    return cli_open_correlator(args, merge->opts.output, &merge->instr_read.correlator, err);
}

static bool read_flags(struct cli_merge *merge, const struct merge_flags *flags, struct pk_error *err) {
    if (!read_common_flags(merge, flags, err)) return false;
    if (!cli_merge_read_watch_flags(merge, err)) return false;
    if (!cli_merge_read_step_flags(merge, err)) return false;
    if (!flags->list_inputs) return read_flags_of_work(merge, err);
    merge->opts.kind = PK_PROFILE_SAMPLE; // with a kind given, no input is read; this one takes any format
    merge->opts.keep_functions = merge->opts.drop_functions = NULL;
    return true;
}

static bool is_list_typed(const struct pk_merge_opts *opts) {
    for (size_t i = 0; i < opts->n_lists; i++)
        if (strcmp(opts->lists[i], "-") == 0) return pk_os_is_terminal(PK_OS_STDIN);
    return false;
}

static pk_merge *open_pipeline(struct cli_merge *merge, const struct merge_flags *flags,
                               struct pk_error *err) {
    const cli_strings *weighted = &flags->weighted_inputs;
    struct pk_merge_input *inputs = calloc(weighted->count + 1, sizeof *inputs);
    bool ok = inputs || pk_fail_nomem(err);
    for (size_t i = 0; ok && i < weighted->count; i++) {
        struct pk_str path = {0};
        ok = pk_parse_weighted(pk_str_of(weighted->items[i]), &inputs[i].weight, &path, err);
        inputs[i].path = path.ptr;
    }
    // The terminal belongs to a watched command, and to whoever types or reads a list.
    if (merge->opts.watch || flags->list_inputs || is_list_typed(&merge->opts)) cli_progress_end();
    merge->opts.progress =
        cli_progress_stage(merge->opts.normalize ? "weighing" : "finding the inputs", CLI_INPUTS);
    pk_merge *pipeline = ok ? pk_merge_open(inputs, weighted->count, &merge->opts, err) : NULL;
    free(inputs);
    return pipeline;
}

static bool print_inputs(const pk_merge *pipeline, struct pk_error *err) {
    struct pk_output out;
    if (!pk_output_open(&out, "-", err)) return false;
    for (size_t i = 0; i < pk_merge_input_count(pipeline); i++) {
        const struct pk_merge_input *input = pk_merge_input_at(pipeline, i);
        pk_printf(&out.buf, "%" PRIu64 ",%s\n", input->weight, input->path);
    }
    return pk_output_commit(&out, err);
}

static bool check_flags_against_kind(const struct cli_merge *merge, enum pk_profile_kind kind,
                                     struct pk_error *err) {
    const struct cli_args *args = merge->args;
    const struct pk_merge_opts *opts = &merge->opts;
    if (!opts->supplement)
        cli_warn_no_effect(args, &cli_merge_supplement_group, "a merge without a sample profile to add");
    if (kind == PK_PROFILE_SAMPLE) {
        cli_warn_no_effect(args, &cli_merge_instr_group, "sample profiles");
        cli_warn_no_effect(args, &cli_merge_correlation_group, "sample profiles");
        cli_warn_no_effect(args, &cli_memprof_group, "sample profiles");
        cli_warn_no_effect(args, &cli_merge_memprof_group, "sample profiles");
        return true;
    }
    cli_warn_no_effect(args, &cli_merge_sample_group, "instrumentation profiles");
    if (opts->supplement)
        cli_sample_warn_of_trimming_flags(args, "supplementing");
    else
        cli_warn_no_effect(args, &cli_sample_group, "instrumentation profiles");
    if (opts->format != PK_MERGE_TEXT && strcmp(opts->output, "-") == 0 && pk_os_is_terminal(PK_OS_STDOUT))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "an indexed profile is not for a terminal; name a file with -o, or use --text");
    return true;
}

static bool run_pipeline(const struct cli_merge *merge, pk_merge *pipeline,
                         struct pk_os_supervisor *supervisor, struct pk_error *err) {
    const struct pk_merge_account *account = pk_merge_account_of(pipeline);
    if (!check_flags_against_kind(merge, account->kind, err)) return false;
    if (supervisor && !cli_merge_watch(merge, pipeline, supervisor, err)) return false;
    if (merge->opts.loss_report) cli_progress_write(merge->opts.loss_report); // it may go to the terminal
    cli_progress_stage("merging", CLI_INPUTS);
    if (!pk_merge_run(pipeline, err)) return false;
    if (account->kind == PK_PROFILE_SAMPLE) cli_merge_comment_on_samples(merge, pipeline);
    cli_progress_write(merge->opts.output);
    if (!pk_merge_write(pipeline, err)) return false;
    if (merge->renames) pk_renames_review(merge->renames, cli_print_warning, NULL);
    return true;
}

static bool merge_profiles(struct cli_merge *merge, struct pk_os_supervisor **supervisor,
                           struct pk_error *err) {
    const struct merge_flags *flags = cli_values(merge->args, &merge_group);
    if (!read_flags(merge, flags, err)) return false;
    if (merge->opts.watch) {
        cli_restore_signals();
        *supervisor = pk_os_supervisor_open(err);
        if (!*supervisor) return false;
    }
    pk_merge *pipeline = open_pipeline(merge, flags, err);
    if (!pipeline) return false;
    bool ok =
        flags->list_inputs ? print_inputs(pipeline, err) : run_pipeline(merge, pipeline, *supervisor, err);
    pk_merge_close(pipeline);
    return ok;
}

static int run_merge(const struct cli_args *args) {
    struct cli_merge merge = {.args = args};
    struct pk_os_supervisor *supervisor = NULL;
    struct pk_error err;
    int status = merge_profiles(&merge, &supervisor, &err) ? 0 : cli_fail(&err);
    pk_correlator_close(merge.instr_read.correlator);
    pk_memprof_close(merge.instr_read.memprof);
    pk_renames_close(merge.renames);
    pk_arena_deinit(&merge.arena);
    struct pk_os_exit command = pk_os_supervisor_close(supervisor);
    // A shell goes on with its script after Ctrl-C, unless the signal is what ended the program.
    if (command.was_interrupted) pk_os_die_by_signal(command.status - PK_OS_SIGNAL_STATUS);
    return command.status ? command.status : status;
}

const struct cli_command cli_merge_command = {
    .name = "merge",
    .summary = "Merge profiles into one that a compiler or llvm-cov can use",
    .usage = "[FLAGS] FILE|DIRECTORY... -o OUTPUT",
    .examples = "profkit merge *.profraw -o app.profdata\n"
                "profkit merge --sparse --failure-mode=all --max-loss=2 profiles/ -o coverage.profdata\n"
                "profkit merge --watch profiles --remove-inputs -o coverage.profdata -- make test\n"
                "profkit merge --llvm-version=16 new.profdata -o old.profdata\n",
    .groups =
        (const struct cli_group *const[]){
            &merge_group,
            &cli_merge_step_group,
            &cli_merge_watch_group,
            &cli_merge_repair_group,
            &cli_merge_instr_group,
            &cli_merge_correlation_group,
            &cli_memprof_group,
            &cli_merge_memprof_group,
            &cli_merge_supplement_group,
            &cli_merge_sample_group,
            &cli_sample_group,
            &cli_release_group,
            NULL,
        },
    .run = run_merge,
};
