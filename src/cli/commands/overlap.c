/* `profkit overlap`. */
#include "report/llvm/overlap.h"

#include "cli/commands/commands.h"
#include "cli/commands/sample.h"
#include "cli/commands/show_kinds.h"

struct overlap_flags {
    const char *output, *function;
    enum pk_profile_kind kind;
    uint64_t min_count;
    unsigned n_threads;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct overlap_flags, field, __VA_ARGS__)
static const struct cli_flag overlap_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Write here, not to standard output"),
    FLAG("instr", SWITCH, kind, .constant = PK_PROFILE_INSTR,
         .help = "The files are instrumentation profiles"),
    FLAG("sample", SWITCH, kind, .constant = PK_PROFILE_SAMPLE,
         .help = "The files are sample profiles; without either flag the kind is detected"),
    FLAG("function", STRING, function, .value_name = "NAME",
         .help = "Also report on each function whose name or context contains NAME"),
    FLAG("value-cutoff", U64, min_count, .value_name = "N",
         .help = "Also report on each function that has a count of N or more in TEST"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use at most N threads; the default is one for each processor"),
};
static const struct overlap_flags overlap_defaults = {.output = "-"};
static const struct cli_group overlap_group =
    CLI_GROUP("Any profiles", overlap_flags, struct overlap_flags, &overlap_defaults);

struct instr_flags {
    bool context_sensitive;
};

static const struct cli_flag instr_flags[] = {
    CLI_FLAG("cs", BOOL, struct instr_flags, context_sensitive,
             .help = "Compare the context-sensitive records, not the others"),
};
static const struct cli_group instr_group =
    CLI_GROUP("Instrumentation profiles", instr_flags, struct instr_flags, NULL);

struct sample_flags {
    uint64_t similarity_cutoff, hot_count;
    unsigned hot_cutoff;
};

#define SAMPLE_FLAG(name, type, field, ...)                                                                  \
    CLI_FLAG(name, type, struct sample_flags, field, .value_name = "N", __VA_ARGS__)
static const struct cli_flag sample_flags[] = {
    SAMPLE_FLAG("similarity-cutoff", U64, similarity_cutoff,
                .help = "Also report on each function whose similarity is below N millionths"),
    SAMPLE_FLAG("profile-summary-cutoff-hot", UINT, hot_cutoff, .hidden = true,
                .help = "The counts that make up N millionths of a profile are hot (default 990000)"),
    SAMPLE_FLAG("profile-summary-hot-count", U64, hot_count, .hidden = true,
                .help = "Counts from N up are hot, whatever their share"),
};
static const struct sample_flags sample_defaults = {.hot_cutoff = PK_CUTOFF_HOT};
static const struct cli_group sample_group =
    CLI_GROUP("Sample profiles", sample_flags, struct sample_flags, &sample_defaults);

static struct pk_overlap_listing listing_of(const struct cli_args *args) {
    const struct overlap_flags *flags = cli_values(args, &overlap_group);
    return (struct pk_overlap_listing){flags->function, {cli_given(args, "value-cutoff"), flags->min_count}};
}

static bool overlap_instr(const struct cli_args *args, const char *base, const char *test,
                          struct pk_buffer *out, struct pk_error *err) {
    cli_warn_no_effect(args, &sample_group, "instrumentation profiles");
    cli_warn_no_effect(args, &cli_sample_group, "instrumentation profiles");
    const struct instr_flags *flags = cli_values(args, &instr_group);
    struct pk_instr_overlap_opts opts = {
        .size = sizeof opts, .listing = listing_of(args), .context_sensitive = flags->context_sensitive};
    pk_instr_overlap *overlap = pk_instr_overlap_open(base, test, &opts, err);
    if (!overlap) return false;
    pk_report_instr_overlap(out, overlap, base, test);
    pk_instr_overlap_close(overlap);
    return true;
}

static bool overlap_samples(const struct cli_args *args, const char *base, const char *test,
                            struct pk_buffer *out, struct pk_error *err) {
    cli_warn_no_effect(args, &instr_group, "sample profiles");
    cli_sample_warn_of_trimming_flags(args, "overlap");
    const struct sample_flags *flags = cli_values(args, &sample_group);
    struct pk_sample_read_opts read_opts = cli_sample_read_opts(args);
    const struct overlap_flags *common = cli_values(args, &overlap_group);
    read_opts.n_threads = common->n_threads;
    struct pk_sample_overlap_opts opts = {
        .size = sizeof opts,
        .listing = listing_of(args),
        .list_below_similarity = (double)flags->similarity_cutoff / PK_CUTOFF_SCALE,
        .read = &read_opts,
        .hot_cutoff = {true, flags->hot_cutoff},
        .hot_count = {cli_given(args, "profile-summary-hot-count"), flags->hot_count},
        .summarize_by_context = cli_sample_summarizes_by_context(args),
    };
    pk_sample_overlap *overlap = pk_sample_overlap_open(base, test, &opts, err);
    if (!overlap) return false;
    pk_report_sample_overlap(out, overlap, base, test);
    pk_sample_overlap_close(overlap);
    return true;
}

static bool write_overlap(const struct cli_args *args, struct pk_buffer *out, struct pk_error *err) {
    const struct overlap_flags *flags = cli_values(args, &overlap_group);
    struct cli_operand base, test;
    if (!cli_find_operand(&base, args->operands.items[0], err)) return false;
    if (!cli_find_operand(&test, args->operands.items[1], err)) return false;
    if (strcmp(base.path, "-") == 0 && strcmp(test.path, "-") == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "only one of the two profiles can come from standard input");
    const struct pk_merge_input inputs[] = {{base.path, 1}, {test.path, 1}};
    enum pk_profile_kind kind = flags->kind;
    if (!pk_detect_kind(inputs, NULL, PK_COUNT_OF(inputs), true, &kind, err)) return false;
    if (kind == PK_PROFILE_SAMPLE) return overlap_samples(args, base.path, test.path, out, err);
    return overlap_instr(args, base.path, test.path, out, err);
}

static int run_overlap(const struct cli_args *args) {
    if (args->operands.count != 2)
        return cli_error("overlap takes two profiles, the base and the test, not %zu", args->operands.count);
    const struct overlap_flags *flags = cli_values(args, &overlap_group);
    return cli_write_report(args, flags->output, write_overlap);
}

const struct cli_command cli_overlap_command = {
    .name = "overlap",
    .summary = "Measure how alike two profiles are",
    .usage = "[FLAGS] BASE TEST",
    .examples = "profkit overlap training.profdata production.profdata\n"
                "profkit overlap --value-cutoff=1000000 training.profdata production.profdata\n"
                "profkit overlap --similarity-cutoff=800000 monday.afdo friday.afdo\n",
    .groups = (const struct cli_group *const[]){&overlap_group, &instr_group, &sample_group,
                                                &cli_sample_group, NULL},
    .run = run_overlap,
};
