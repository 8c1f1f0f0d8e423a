/* `profkit show`: the flags for every kind of profile, and the choice of kind. */
#include "base/cutoffs.h"
#include "base/output.h"
#include "cli/commands/commands.h"
#include "cli/commands/correlate.h"
#include "cli/commands/memprof.h"
#include "cli/commands/sample.h"
#include "cli/commands/show_kinds.h"

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_show_flags, field, __VA_ARGS__)
static const struct cli_flag show_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Write here, not to standard output"),
    FLAG("instr", SWITCH, kind, .constant = PK_PROFILE_INSTR,
         .help = "The file is an instrumentation profile"),
    FLAG("sample", SWITCH, kind, .constant = PK_PROFILE_SAMPLE,
         .help = "The file is a sample profile; without such a flag the kind is detected"),
    FLAG("memory", SWITCH, kind, .constant = PK_PROFILE_HEAP, .help = "Show the file's MemProf heap profile"),
    FLAG("all-functions", BOOL, all_functions, .help = "Show every function"),
    FLAG("function", STRING, function, .value_name = "NAME",
         .help = "Show the functions whose names contain NAME; in a sample profile, the one with that name"),
    FLAG("topn", UINT, top_n, .value_name = "N", .help = "List the N hottest functions"),
    FLAG("hot-func-list", BOOL, hot_functions, .help = "List the functions that the compiler takes as hot"),
    FLAG("profile-summary-cutoff-hot", UINT, hot_cutoff, .value_name = "N", .hidden = true,
         .help = "The counts that make up N millionths of the total are hot (default 990000)"),
    FLAG("profile-summary-hot-count", U64, hot_count, .value_name = "N", .hidden = true,
         .help = "Counts from N up are hot, whatever their share"),
    FLAG("detailed-summary", BOOL, detailed_summary,
         .help = "Show how many counts make up each share of the total"),
    FLAG("show-format", CHOICE, format, .value_name = "text|json|yaml", .help = "The form of the report"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use at most N threads; the default is one for each processor"),
    FLAG("json", SWITCH, format, .constant = CLI_SHOW_JSON, .hidden = true,
         .help = "The same as --show-format=json"),
};
static const struct cli_show_flags show_defaults = {.output = "-", .hot_cutoff = PK_CUTOFF_HOT};
static const struct cli_group show_group =
    CLI_GROUP("Any profile", show_flags, struct cli_show_flags, &show_defaults);

static bool show_profile(struct cli_show *show, struct cli_operand *operand, struct pk_error *err) {
    const struct cli_show_flags *flags = show->flags;
    if (cli_given(show->args, "debug-info")) return cli_show_debug_info(show, err);
    if (show->args->operands.count != 1)
        return pk_fail(err, PK_ERR_ARGUMENT, "show takes one profile, not %zu", show->args->operands.count);
    if (!cli_report_spares(flags->output, show->args->operands.items[0], err)) return false;
    if (!cli_find_operand(operand, show->args->operands.items[0], err)) return false;
    show->path = operand->path;
    if (!cli_report_spares(flags->output, show->path, err)) return false;
    if (flags->all_functions && flags->function && *flags->function)
        cli_warning("--function has no effect beside --all-functions");

    enum pk_profile_kind kind = flags->kind;
    if (!pk_detect_kind_of(show->path, &kind, err)) return false;
    if (kind != PK_PROFILE_HEAP)
        cli_warn_no_effect(show->args, &cli_memprof_group, "this report; see --memory");
    if (kind == PK_PROFILE_SAMPLE) {
        // LLVM's tool needs --sample here. Without it there are no bytes of LLVM's to match, even in a pipe.
        if (flags->kind != PK_PROFILE_SAMPLE && flags->format == CLI_SHOW_TEXT)
            show->out->is_for_terminal = true;
        cli_warn_no_effect(show->args, &cli_show_instr_group, "sample profiles");
        return cli_show_samples(show, err);
    }
    cli_warn_no_effect(show->args, &cli_show_sample_group, "instrumentation profiles");
    cli_warn_no_effect(show->args, &cli_sample_group, "instrumentation profiles");

    if (kind == PK_PROFILE_HEAP) return cli_show_memprof(show, err);
    return cli_show_instr(show, err);
}

static int run_show(const struct cli_args *args) {
    struct pk_output out;
    struct cli_show show = {.args = args, .flags = cli_values(args, &show_group), .out = &out.buf};
    struct pk_error err;
    if (!pk_output_open(&out, *show.flags->output ? show.flags->output : "-", &err)) return cli_fail(&err);
    struct cli_operand operand;
    bool ok = show_profile(&show, &operand, &err);
    if (ok) ok = pk_output_commit(&out, &err);
    pk_output_discard(&out);
    return ok ? 0 : cli_fail(&err);
}

const struct cli_command cli_show_command = {
    .name = "show",
    .summary = "Print what a profile holds",
    .usage = "[FLAGS] FILE",
    .examples = "profkit show --all-functions --counts app.profdata\n"
                "profkit show --function=parse --ic-targets default.profraw\n"
                "profkit show --topn=10 --detailed-summary app.profdata\n",
    .groups =
        (const struct cli_group *const[]){
            &show_group,
            &cli_show_instr_group,
            &cli_show_correlation_group,
            &cli_memprof_group,
            &cli_show_sample_group,
            &cli_sample_group,
            NULL,
        },
    .run = run_show,
};
