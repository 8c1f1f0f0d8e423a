#include "cli/commands/cov_lines.h"

enum {
    BELOW_THRESHOLD = 2 /* the exit status; 1 is for errors */
};

struct lines_flags {
    const char *diff;
    bool exclusion_comments;
};

static const struct cli_flag lines_flags[] = {
    CLI_FLAG("diff", STRING, struct lines_flags, diff, .value_name = "PATCH",
             .help = "Count only the lines that this unified diff adds or changes; - is standard input"),
    CLI_FLAG("exclusion-comments", BOOL, struct lines_flags, exclusion_comments,
             .help = "Leave out what LCOV_EXCL_LINE and its kin mark; 'cov run' does unless given =false"),
};
const struct cli_group cli_cov_lines_group =
    CLI_GROUP("Choosing lines", lines_flags, struct lines_flags, NULL);

void cli_cov_take_line_flags(const struct cli_args *args, struct pk_cov_line_filter_opts *opts) {
    const struct lines_flags *flags = cli_values(args, &cli_cov_lines_group);
    opts->size = sizeof *opts;
    opts->warn = cli_print_warning;
    opts->patch = flags->diff;
    if (cli_given(args, "exclusion-comments")) opts->exclusion_comments = flags->exclusion_comments;
}

struct threshold_flags {
    double percent[PK_COV_N_METRICS];
    bool allow_incomplete;
};

#define FLAG(name, metric, text)                                                                             \
    CLI_FLAG(name, DOUBLE, struct threshold_flags, percent[metric], .value_name = "PERCENT", .help = (text))
static const struct cli_flag threshold_flags[] = {
    FLAG("fail-under-lines", PK_COV_LINES, "Exit with status 2 if fewer of the lines are covered"),
    FLAG("fail-under-functions", PK_COV_FUNCTIONS, "The same for functions"),
    FLAG("fail-under-regions", PK_COV_REGIONS, "The same for regions"),
    FLAG("fail-under-branches", PK_COV_BRANCHES, "The same for branches"),
    FLAG("fail-under-mcdc", PK_COV_MCDC, "The same for MC/DC conditions"),
    CLI_FLAG("allow-incomplete", BOOL, struct threshold_flags, allow_incomplete,
             .help = "Let thresholds pass although a binary is missing, or does not fit the profile or diff"),
};
enum {
    N_THRESHOLDS = PK_COUNT_OF(threshold_flags) - 1
};
const struct cli_group cli_cov_threshold_group =
    CLI_GROUP("Thresholds", threshold_flags, struct threshold_flags, NULL);

static const char *const metric_names[PK_COV_N_METRICS] = {
    [PK_COV_LINES] = "lines",       [PK_COV_FUNCTIONS] = "functions",   [PK_COV_REGIONS] = "regions",
    [PK_COV_BRANCHES] = "branches", [PK_COV_MCDC] = "MC/DC conditions",
};

static enum pk_cov_metric metric_of(const struct cli_flag *flag) {
    return (enum pk_cov_metric)(flag->offset / sizeof(double));
}

bool cli_cov_check_threshold_flags(const struct cli_args *args, struct pk_error *err) {
    const struct threshold_flags *flags = cli_values(args, &cli_cov_threshold_group);
    for (size_t i = 0; i < N_THRESHOLDS; i++) {
        double percent = flags->percent[metric_of(&threshold_flags[i])];
        if (!(percent >= 0 && percent <= 100))
            return pk_fail(err, PK_ERR_ARGUMENT, "--%s is a percentage, from 0 to 100",
                           threshold_flags[i].name);
    }
    return true;
}

bool cli_cov_has_threshold(const struct cli_args *args) {
    const struct threshold_flags *flags = cli_values(args, &cli_cov_threshold_group);
    for (size_t i = 0; i < PK_COV_N_METRICS; i++)
        if (flags->percent[i] > 0) return true;
    return false;
}

int cli_cov_apply_thresholds(const struct cli_args *args, const struct pk_cov_summary *totals,
                             const char *gap) {
    const struct threshold_flags *flags = cli_values(args, &cli_cov_threshold_group);
    int status = 0;
    for (const struct cli_flag *flag = threshold_flags; flag < threshold_flags + N_THRESHOLDS; flag++) {
        enum pk_cov_metric metric = metric_of(flag);
        struct pk_cov_tally tally = totals->of[metric];
        double wanted = flags->percent[metric];
        if (wanted == 0) continue;
        // A patch may well change no code. A whole program without any was built or filtered wrongly.
        if (tally.count == 0 && cli_given(args, "diff")) continue;
        // Rounding must not take a coverage of exactly 57% below a threshold of 57.
        if (pk_cov_percent(tally) >= wanted * (1 - 1e-12)) continue;
        status = BELOW_THRESHOLD;
        if (tally.count == 0)
            cli_error("there are no %s to measure for --%s%s", metric_names[metric], flag->name,
                      metric == PK_COV_MCDC ? "; build with -fcoverage-mcdc" : "");
        else
            cli_error("%s of %s %s are covered, which is %.2f%% and below --%s=%g",
                      pk_grouped(tally.covered).text, pk_grouped(tally.count).text, metric_names[metric],
                      pk_cov_percent(tally), flag->name, wanted);
    }
    if (status || !gap || flags->allow_incomplete || !cli_cov_has_threshold(args)) return status;
    return cli_error(
        "the thresholds cannot be checked, because %s; put that right, or give --allow-incomplete", gap);
}
