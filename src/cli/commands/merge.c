/* `profkit merge`: the flags for every kind of profile, and the choice of kind. */
#include "cli/commands/merge.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/commands/correlate.h"
#include "cli/commands/memprof.h"
#include "cli/commands/sample.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "profkit/mangling.h"

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_merge_flags, field, __VA_ARGS__)
static const struct cli_flag merge_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Where to write; - is standard output"),
    FLAG("input-files", STRING, input_list, .alias = "f", .value_name = "LIST",
         .help = "Also merge the files in LIST, one [WEIGHT,]FILE a line; - is standard input"),
    FLAG("weighted-input", STRINGS, weighted_inputs, .value_name = "WEIGHT,FILE",
         .help = "Also merge FILE, with its counts multiplied by WEIGHT"),
    FLAG("instr", SWITCH, kind, .constant = CLI_KIND_INSTR,
         .help = "The inputs are instrumentation profiles"),
    FLAG("sample", SWITCH, kind, .constant = CLI_KIND_SAMPLE,
         .help = "The inputs are sample profiles; without either flag the kind is detected"),
    FLAG("binary", SWITCH, encoding, .constant = CLI_ENCODING_BINARY,
         .help = "Write an indexed profile, or a raw binary sample profile"),
    FLAG("extbinary", SWITCH, encoding, .constant = CLI_ENCODING_EXTBINARY,
         .help = "Write an indexed profile, or an extensible binary sample profile (the default)"),
    FLAG("text", SWITCH, encoding, .constant = CLI_ENCODING_TEXT, .help = "Write text"),
    FLAG("gcc", SWITCH, encoding, .constant = CLI_ENCODING_GCC, .help = "Write a sample profile for gcc"),
    FLAG("failure-mode", CHOICE, failure_mode, .value_name = "any|all|warn",
         .help = "Fail if any input is unusable (the default), only if all are, or never"),
    FLAG("max-loss", DOUBLE, max_loss_percent, .value_name = "PERCENT",
         .help = "Fail if more than this share of the inputs is unusable or empty"),
    FLAG("function", STRING, keep_pattern, .value_name = "REGEX",
         .help = "Keep only the functions that match"),
    FLAG("no-function", STRING, drop_pattern, .value_name = "REGEX",
         .help = "Leave out the functions that match"),
    FLAG("remapping-file", STRING, remapping_file, .alias = "r", .value_name = "FILE",
         .help = "Rename functions: each line of FILE has an old name and a new one"),
    FLAG("itanium-remapping-file", STRING, itanium_remapping_file, .value_name = "FILE",
         .help = "Rewrite C++ names for renamed namespaces, types and functions: each line of FILE is "
                 "'name|type|encoding OLD NEW', as for clang's -fprofile-remapping-file"),
    FLAG("new-symbols", STRING, new_symbols_file, .value_name = "LIST",
         .help = "With that: take each new name from the equivalent symbol in LIST, which nm prints"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use N threads; the default is one for each processor. The output is the same for any N"),
    FLAG("dump-input-file-list", BOOL, list_inputs, .hidden = true,
         .help = "Print the inputs and their weights instead of merging"),
};
static const struct cli_merge_flags merge_defaults = {.output = "-", .max_loss_percent = 100};
static const struct cli_group merge_group =
    CLI_GROUP("Inputs and output", merge_flags, struct cli_merge_flags, &merge_defaults);

bool cli_merge_accept_loss(const struct cli_merge *merge, const struct pk_merge_loss *loss,
                           uint64_t n_conflicts, struct pk_error *err) {
    if (!cli_merge_report_loss(merge, loss, n_conflicts, err)) return false;
    // Like llvm-profdata, the default mode passes over empty files in silence.
    bool asked = merge->flags->failure_mode != PK_FAIL_IF_ANY || cli_given(merge->args, "max-loss");
    if (loss->n_left_out == 0 || !asked) return true;
    double percent = 100.0 * (double)loss->n_left_out / (double)loss->n_inputs;
    if (!cli_given(merge->args, "loss-report"))
        cli_warning("left out %s of %s inputs (%.3g%%, %s empty) and %s of %s bytes",
                    pk_grouped(loss->n_left_out).text, pk_grouped(loss->n_inputs).text, percent,
                    pk_grouped(loss->n_empty).text, pk_grouped(loss->left_out_bytes).text,
                    pk_grouped(loss->input_bytes).text);
    return percent <= merge->flags->max_loss_percent ||
           pk_fail(
               err, PK_ERR_LOSS,
               "%.3g%% of the inputs were left out, which is more than --max-loss=%g; nothing was written",
               percent, merge->flags->max_loss_percent);
}

static bool open_renames(struct cli_merge *merge, struct pk_error *err) {
    const struct cli_merge_flags *flags = merge->flags;
    bool has_table = flags->remapping_file && *flags->remapping_file;
    if (has_table && flags->itanium_remapping_file)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--remapping-file and --itanium-remapping-file cannot be used together; merge twice");
    if (flags->new_symbols_file && !flags->itanium_remapping_file)
        return pk_fail(err, PK_ERR_ARGUMENT, "--new-symbols needs --itanium-remapping-file");
    if (!has_table && !flags->itanium_remapping_file) return true;
    merge->renames =
        has_table ? pk_renames_open(flags->remapping_file, err)
                  : pk_renames_open_itanium(flags->itanium_remapping_file, flags->new_symbols_file, err);
    return merge->renames != NULL;
}

static bool merge_profiles(struct cli_merge *merge, struct pk_error *err) {
    const struct cli_merge_flags *flags = merge->flags;
    if (flags->max_loss_percent < 0 || flags->max_loss_percent > 100)
        return pk_fail(err, PK_ERR_ARGUMENT, "--max-loss takes a percentage from 0 to 100");
    // The terminal belongs to a watched command, and to whoever types or reads a list.
    bool shares_terminal = cli_merge_watches(merge) || flags->list_inputs ||
                           (flags->input_list && strcmp(flags->input_list, "-") == 0 && isatty(STDIN_FILENO));
    if (shares_terminal) cli_progress_end();
    cli_progress_stage("finding the inputs", CLI_NO_UNIT);
    if (!cli_merge_check_watch(merge, err) || !cli_llvm_release(merge->args, &merge->llvm_release, err) ||
        (!cli_merge_watches(merge) && !cli_merge_gather_inputs(merge, err)) ||
        !cli_merge_prepare_step(merge, err))
        return false;
    if (flags->list_inputs) {
        if (!cli_merge_take_shard(merge, err)) return false;
        for (size_t i = 0; i < merge->inputs.count; i++)
            printf("%" PRIu64 ",%s\n", merge->inputs.items[i].weight, merge->inputs.items[i].path);
        return true;
    }
    if (!open_renames(merge, err) || !cli_merge_prepare_repairs(merge, err)) return false;
    merge->kind = flags->kind;
    // Every shard tells the kind from all the inputs, as its own may be bad or none.
    if (!cli_detect_kind(merge->inputs.items, merge->inputs.count, flags->failure_mode == PK_FAIL_IF_ANY,
                         &merge->kind, err) ||
        !cli_merge_take_shard(merge, err) || !cli_merge_check_supplement(merge, err))
        return false;
    if (merge->kind == CLI_KIND_SAMPLE) {
        cli_warn_no_effect(merge->args, &cli_merge_instr_group, "sample profiles");
        cli_warn_no_effect(merge->args, &cli_merge_correlation_group, "sample profiles");
        cli_warn_no_effect(merge->args, &cli_memprof_group, "sample profiles");
        cli_warn_no_effect(merge->args, &cli_merge_memprof_group, "sample profiles");
        return cli_merge_samples(merge, err);
    }
    cli_warn_no_effect(merge->args, &cli_merge_sample_group, "instrumentation profiles");
    if (!cli_merge_supplements(merge->args))
        cli_warn_no_effect(merge->args, &cli_sample_group, "instrumentation profiles");

    return cli_merge_instr(merge, err);
}

static int run_merge(const struct cli_args *args) {
    struct cli_command_end command_end = {0};
    struct cli_merge merge = {
        .args = args, .flags = cli_values(args, &merge_group), .command_end = &command_end};
    struct pk_error err;
    bool ok = merge_profiles(&merge, &err);
    if (ok && merge.renames) pk_renames_review(merge.renames, cli_print_warning, NULL);
    pk_renames_close(merge.renames);
    pk_vec_deinit(&merge.inputs);
    pk_arena_deinit(&merge.arena);
    int status = ok ? 0 : cli_fail(&err);
    // A shell goes on with its script after Ctrl-C, unless the signal is what ended the program.
    if (command_end.is_interrupted) cli_die_by_signal(SIGINT);
    return command_end.status ? command_end.status : status;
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
