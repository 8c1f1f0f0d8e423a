/* `profkit check` */
#include "report/check.h"

#include <stdio.h>

#include "base/output.h"
#include "cli/commands/commands.h"
#include "cli/commands/explain.h"

struct check_flags {
    cli_strings binaries;
    const char *architecture, *renames;
    unsigned limit;
    double max_loss_percent;
    bool coverage;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct check_flags, field, __VA_ARGS__)
static const struct cli_flag check_flags[] = {
    FLAG("binary", STRINGS, binaries, .value_name = "FILE",
         .help = "Today's sources, built as the profiled program was: instrumented, with probes, or with -g; "
                 "repeat it for shared libraries"),
    FLAG("arch", STRING, architecture, .value_name = "NAME",
         .help = "The architecture to read from a universal binary"),
    FLAG("threshold", DOUBLE, max_loss_percent, .value_name = "PERCENT",
         .help = "Exit with status 2 if more of the profile's weight does not apply"),
    FLAG("limit", UINT, limit, .alias = "n", .value_name = "N",
         .help = "Show N rows of each list (default 20); 0 shows all"),
    FLAG("coverage", BOOL, coverage,
         .help = "For samples of lines, add each function's coverage as clang counts it"),
    FLAG("write-renames", STRING, renames, .value_name = "FILE",
         .help = "Write the old and new names of what moved or was renamed, for merge --renames"),
};
static const struct check_flags check_defaults = {.limit = 20, .max_loss_percent = 100};
static const struct cli_group check_group =
    CLI_GROUP("Checking", check_flags, struct check_flags, &check_defaults);

static bool save_renames(const pk_check *check, const struct check_flags *flags, struct pk_error *err) {
    const char *path = flags->renames;
    if (!cli_report_spares(path, check->profile->path, err)) return false;
    for (size_t i = 0; i < flags->binaries.count; i++)
        if (!cli_report_spares(path, flags->binaries.items[i], err)) return false;
    struct pk_output out;
    bool ok = pk_output_open(&out, path, err);
    size_t n_left_out = ok ? pk_put_check_renames(&out.buf, check) : 0;
    if (n_left_out)
        cli_warning("%s renamings are left out, as their names have spaces; use merge --path-prefix",
                    pk_grouped(n_left_out).text);
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}

static void apply_threshold(struct cli_explanation *job, const pk_check *check, double max_percent) {
    double percent = 100 * pk_share(check->totals.lost_weight, check->totals.weight);
    if (percent > max_percent * (1 + 1e-9)) // rounding must not fail a loss of exactly the threshold
        snprintf(job->failed_gate, sizeof job->failed_gate,
                 "%.4g%% of the profile's weight does not apply, above --threshold=%g", percent, max_percent);
    else if (check->totals.weight == 0 && cli_given(job->args, "threshold"))
        snprintf(job->failed_gate, sizeof job->failed_gate, "the profile has no counts at all");
}

static bool print_check(struct cli_explanation *job, struct pk_error *err) {
    const struct check_flags *flags = cli_values(job->args, &check_group);
    for (size_t i = 0; i < flags->binaries.count; i++)
        if (!cli_explain_spares(job->args, flags->binaries.items[i], err)) return false;
    struct pk_binaries binaries = {.first = flags->binaries.items[0],
                                   .others = flags->binaries.items + 1,
                                   .n_others = flags->binaries.count - 1,
                                   .architecture = flags->architecture};
    pk_check *check = pk_check_run(job->profiles[0], &binaries, flags->coverage, err);
    if (!check) return false;
    bool ok = flags->renames ? save_renames(check, flags, err) : true;
    if (ok) {
        pk_print_check(&job->printer, check, flags->limit);
        apply_threshold(job, check, flags->max_loss_percent);
    }
    pk_check_close(check);
    return ok;
}

static int run_check(const struct cli_args *args) {
    const struct check_flags *flags = cli_values(args, &check_group);
    if (flags->binaries.count == 0)
        return cli_error("check needs --binary=FILE: a build of the sources that are to use the profile");
    if (flags->max_loss_percent < 0 || flags->max_loss_percent > 100)
        return cli_error("a threshold is a percentage, from 0 to 100");
    return cli_explain(args, 1, 1, print_check);
}

const struct cli_command cli_check_command = {
    .name = "check",
    .summary = "Tell how much of a profile still applies to a program, and why the rest does not",
    .usage = "[FLAGS] PROFILE --binary=FILE",
    .examples = "profkit check app.profdata --binary=app-instrumented\n"
                "profkit check --threshold=5 app.afdo --binary=app\n",
    .groups = (const struct cli_group *const[]){&check_group, &cli_explain_group, &cli_json_group, NULL},
    .run = run_check,
};
