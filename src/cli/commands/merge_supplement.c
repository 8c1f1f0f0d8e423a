/* `merge --supplement-instr-with-sample`. */
#include "cli/commands/sample.h"
#include "profkit/supplement.h"

enum {
    FIRST_RELEASE_WITH_MARKS = 16
};

struct supplement_flags {
    const char *samples;
    unsigned min_counters, cold_count;
    double max_zero_share;
};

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

bool cli_merge_supplements(const struct cli_args *args) {
    const struct supplement_flags *flags = cli_values(args, &cli_merge_supplement_group);
    return flags->samples && *flags->samples;
}

bool cli_merge_check_supplement(const struct cli_merge *merge, struct pk_error *err) {
    if (!cli_merge_supplements(merge->args)) {
        cli_warn_no_effect(merge->args, &cli_merge_supplement_group,
                           "a merge without a sample profile to add");
        return true;
    }
    if (merge->kind != CLI_KIND_INSTR)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--supplement-instr-with-sample needs an instrumentation profile as the input");
    if (merge->inputs.count != 1 || merge->inputs.items[0].weight != 1)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--supplement-instr-with-sample takes one input, without a weight; merge first");
    return merge->llvm_release == 0 || merge->llvm_release >= FIRST_RELEASE_WITH_MARKS ||
           pk_fail(
               err, PK_ERR_UNSUPPORTED,
               "--supplement-instr-with-sample marks functions in a way that LLVM %u would take for counts; "
               "it needs release %d or later",
               merge->llvm_release, FIRST_RELEASE_WITH_MARKS);
}

bool cli_merge_supplement(const struct cli_args *args, pk_instr_profile *profile, struct pk_error *err) {
    if (!cli_merge_supplements(args)) return true;
    cli_sample_warn_of_trimming_flags(args, "supplementing");
    const struct supplement_flags *flags = cli_values(args, &cli_merge_supplement_group);
    struct pk_sample_read_opts read_opts = cli_sample_read_opts(args);
    struct pk_supplement_opts opts = {
        .size = sizeof opts,
        .read = &read_opts,
        .min_counters = {cli_given(args, "suppl-min-size-threshold"), flags->min_counters},
        .max_zero_share = cli_given(args, "zero-counter-threshold") ? &flags->max_zero_share : NULL,
        .cold_count = flags->cold_count,
        .summarize_by_context = cli_sample_summarizes_by_context(args),
    };
    return pk_instr_supplement(profile, flags->samples, &opts, err);
}
