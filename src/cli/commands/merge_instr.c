/* `merge`: the flags for instrumentation profiles. */
#include "cli/commands/merge.h"
#include "cli/commands/sample.h"

struct instr_flags {
    bool sparse, keep_vtable_names, compress_names, previous_version;
    uint64_t max_traces, max_trace_length;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct instr_flags, field, __VA_ARGS__)
static const struct cli_flag instr_flags[] = {
    FLAG("sparse", BOOL, sparse, .help = "Leave out the functions that never ran; for coverage, not for PGO"),
    FLAG("keep-vtable-symbols", BOOL, keep_vtable_names, .help = "Keep the names of vtables, for show"),
    FLAG("enable-name-compression", BOOL, compress_names, .hidden = true,
         .help = "Compress those names (default true)"),
    FLAG("temporal-profile-trace-reservoir-size", U64, max_traces, .value_name = "N",
         .help = "Keep at most N temporal traces (default 100)"),
    FLAG("temporal-profile-max-trace-length", U64, max_trace_length, .value_name = "N",
         .help = "Keep the first N functions of each trace (default 10000)"),
    FLAG("write-prev-version", BOOL, previous_version, .hidden = true,
         .help = "Write indexed version 11; --llvm-version is the general way"),
};
static const struct instr_flags instr_defaults = {
    .compress_names = true, .max_traces = 100, .max_trace_length = 10000};
const struct cli_group cli_merge_instr_group =
    CLI_GROUP("Instrumentation profiles", instr_flags, struct instr_flags, &instr_defaults);

struct supplement_flags {
    const char *samples;
    unsigned min_counters, cold_count;
    double max_zero_share;
};

#undef FLAG
#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct supplement_flags, field, __VA_ARGS__)
static const struct cli_flag supplement_flags[] = {
    FLAG("supplement-instr-with-sample", STRING, samples, .value_name = "FILE",
         .help = "Raise the functions that are cold in the one input but not in this sample profile"),
    FLAG("suppl-min-size-threshold", UINT, min_counters, .value_name = "N", .hidden = true,
         .help = "Leave functions with fewer than N counters as they are (default 10)"),
    FLAG("zero-counter-threshold", DOUBLE, max_zero_share, .value_name = "SHARE", .hidden = true,
         .help = "With a larger share of zeros, mark a function hot or warm instead of scaling its counters "
                 "(default 0.7)"),
    FLAG("instr-prof-cold-threshold", UINT, cold_count, .value_name = "N", .hidden = true,
         .help = "A function with no counter above N is cold; by default the profile's summary decides"),
};
const struct cli_group cli_merge_supplement_group =
    CLI_GROUP("Supplementing with samples", supplement_flags, struct supplement_flags, NULL);

/* In the library, zero asks for the default. */
static uint64_t as_limit(uint64_t flag) {
    return flag == 0 ? PK_NONE : PK_MIN(flag, PK_NONE - 1);
}

static void read_supplement_flags(struct cli_merge *merge) {
    const struct cli_args *args = merge->args;
    const struct supplement_flags *flags = cli_values(args, &cli_merge_supplement_group);
    merge->supplement = (struct pk_supplement_opts){
        .size = sizeof merge->supplement,
        .min_counters = {cli_given(args, "suppl-min-size-threshold"), flags->min_counters},
        .max_zero_share = cli_given(args, "zero-counter-threshold") ? &flags->max_zero_share : NULL,
        .cold_count = flags->cold_count,
        .summarize_by_context = cli_sample_summarizes_by_context(args),
    };
    merge->opts.supplement = cli_unless_empty(flags->samples);
    merge->opts.supplement_opts = &merge->supplement;
}

void cli_merge_read_instr_flags(struct cli_merge *merge) {
    const struct instr_flags *flags = cli_values(merge->args, &cli_merge_instr_group);
    merge->instr_read = (struct pk_instr_merge_opts){
        .size = sizeof merge->instr_read,
        .max_traces = as_limit(flags->max_traces),
        .max_trace_length = as_limit(flags->max_trace_length),
    };
    merge->instr_write = (struct pk_instr_write_opts){
        .size = sizeof merge->instr_write,
        .sparse = flags->sparse,
        .keep_vtable_names = flags->keep_vtable_names,
        .uncompressed_vtable_names = !flags->compress_names,
        .previous_version = flags->previous_version,
    };
    merge->opts.instr_read = &merge->instr_read;
    merge->opts.instr_write = &merge->instr_write;
    read_supplement_flags(merge);
}
