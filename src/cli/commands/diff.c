/* `profkit diff` */
#include "analysis/diff.h"

#include <math.h>
#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "report/explain.h"

struct diff_flags {
    unsigned limit;
    double max_distance_percent, max_change_percent;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct diff_flags, field, __VA_ARGS__)
static const struct cli_flag diff_flags[] = {
    FLAG("limit", UINT, limit, .alias = "n", .value_name = "N",
         .help = "Show N rows of each list (default 10); 0 shows all"),
    FLAG("threshold", DOUBLE, max_distance_percent, .value_name = "PERCENT",
         .help = "Exit with status 2 if the distance is larger"),
    FLAG("function-threshold", DOUBLE, max_change_percent, .value_name = "PERCENT",
         .help = "Exit with status 2 if one function's share moved by more points"),
};
static const struct diff_flags diff_defaults = {
    .limit = 10, .max_distance_percent = 100, .max_change_percent = 100};
static const struct cli_group diff_group =
    CLI_GROUP("Comparison", diff_flags, struct diff_flags, &diff_defaults);

/* Rounding must not carry a change of exactly 10% past a threshold of 10. */
static bool exceeds(double share, double percent) {
    return fabs(share) > percent / 100 * (1 + 1e-9);
}

static void apply_thresholds(struct cli_explanation *job, const pk_diff *diff,
                             const struct diff_flags *flags) {
    if (exceeds(diff->distance, flags->max_distance_percent)) {
        snprintf(job->failed_gate, sizeof job->failed_gate, "the distance is %.4g%%, above --threshold=%g",
                 100 * diff->distance, flags->max_distance_percent);
    } else if (diff->largest && exceeds(diff->largest->share_change, flags->max_change_percent)) {
        struct pk_buffer name = {0};
        pk_put_shown_name(&name, &job->printer, pk_change_name(diff->largest));
        snprintf(job->failed_gate, sizeof job->failed_gate,
                 "the share of %.400s moved by %+.4g points, above --function-threshold=%g",
                 pk_excerpt(pk_buffer_str(&name)).text, 100 * diff->largest->share_change,
                 flags->max_change_percent);
        pk_buffer_drop_scratch(job->printer.out, &name);
    }
}

static bool print_diff(struct cli_explanation *job, struct pk_error *err) {
    const struct diff_flags *flags = cli_values(job->args, &diff_group);
    pk_diff *diff = pk_diff_open(job->profiles[0], job->profiles[1], NULL, err);
    bool ok = diff && pk_print_diff(&job->printer, diff, flags->limit, err);
    if (ok) apply_thresholds(job, diff, flags);
    pk_diff_close(diff);
    return ok;
}

static int run_diff(const struct cli_args *args) {
    const struct diff_flags *flags = cli_values(args, &diff_group);
    if (PK_MIN(flags->max_distance_percent, flags->max_change_percent) < 0 ||
        PK_MAX(flags->max_distance_percent, flags->max_change_percent) > 100)
        return cli_error("a threshold is a percentage, from 0 to 100");
    return cli_explain(args, 2, 2, print_diff);
}

const struct cli_command cli_diff_command = {
    .name = "diff",
    .summary = "List the functions that grew, shrank, appeared, vanished or changed their hash",
    .usage = "[FLAGS] OLD NEW",
    .examples = "profkit diff release.profdata today.profdata\n"
                "profkit diff --threshold=10 checked-in.afdo fresh.afdo\n",
    .groups = (const struct cli_group *const[]){&diff_group, &cli_explain_group, &cli_json_group, NULL},
    .run = run_diff,
};
