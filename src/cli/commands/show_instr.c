/* `show` for instrumentation profiles. */
#include "base/cutoffs.h"
#include "cli/commands/show_kinds.h"
#include "report/llvm/instr_show.h"

struct instr_flags {
    struct pk_instr_show_opts opts;
    cli_numbers cutoffs;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct instr_flags, field, __VA_ARGS__)
static const struct cli_flag instr_flags[] = {
    FLAG("counts", BOOL, opts.counts, .help = "Show the counters of the functions shown"),
    FLAG("ic-targets", BOOL, opts.values[PK_VALUE_CALL_TARGET],
         .help = "Show the targets of their indirect calls"),
    FLAG("memop-sizes", BOOL, opts.values[PK_VALUE_MEMOP_SIZE],
         .help = "Show the sizes of their memory operations"),
    FLAG("show-vtables", BOOL, opts.values[PK_VALUE_VTABLE],
         .help = "Show the vtables of their virtual calls"),
    FLAG("text", BOOL, opts.as_text,
         .help = "Show those functions in the text profile format, and nothing else"),
    FLAG("covered", BOOL, opts.covered_only, .help = "List the functions that ran, and nothing else"),
    FLAG("showcs", BOOL, opts.context_sensitive,
         .help = "Report on the context-sensitive records, not the others"),
    FLAG("value-cutoff", UINT, opts.value_cutoff, .value_name = "N",
         .help = "Pass over functions whose counts are all below N"),
    FLAG("list-below-cutoff", BOOL, opts.below_cutoff_only, .help = "List those functions instead"),
    FLAG("detailed-summary-cutoffs", NUMBERS, cutoffs, .value_name = "N,...",
         .help = "The shares of the detailed summary, in millionths"),
    FLAG("binary-ids", BOOL, opts.binary_ids, .help = "Show the build ids of the profiled binaries"),
    FLAG("profile-version", BOOL, opts.version, .help = "Show the format's version"),
    FLAG("temporal-profile-traces", BOOL, opts.traces, .help = "Show the order in which functions first ran"),
};
const struct cli_group cli_show_instr_group =
    CLI_GROUP("Instrumentation profiles", instr_flags, struct instr_flags, NULL);

bool cli_show_instr(const struct cli_show *show, struct pk_error *err) {
    const struct cli_show_flags *common = show->flags;
    const struct instr_flags *flags = cli_values(show->args, &cli_show_instr_group);
    if (common->format != CLI_SHOW_TEXT)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "an instrumentation profile can be shown only as text");
    for (size_t i = 0; i < flags->cutoffs.count; i++)
        if (flags->cutoffs.items[i] > PK_CUTOFF_SCALE)
            return pk_fail(err, PK_ERR_ARGUMENT, "--detailed-summary-cutoffs takes millionths, up to %d",
                           PK_CUTOFF_SCALE);

    struct pk_instr_show_opts opts = flags->opts;
    opts.function = common->function;
    opts.all_functions = common->all_functions;
    opts.detailed_summary = common->detailed_summary;
    opts.hot_functions = common->hot_functions;
    opts.top_n = common->top_n;
    opts.hot_cutoff = common->hot_cutoff;
    opts.hot_count = cli_given(show->args, "profile-summary-hot-count") ? &show->flags->hot_count : NULL;
    opts.cutoffs = flags->cutoffs.items;
    opts.n_cutoffs = flags->cutoffs.count;
    return pk_instr_show(show->path, &opts, show->out, err);
}
