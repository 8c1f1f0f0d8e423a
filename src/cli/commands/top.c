/* `profkit top` */
#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "report/explain.h"

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct pk_top_opts, field, __VA_ARGS__)
static const struct cli_flag top_flags[] = {
    FLAG("limit", UINT, limit, .alias = "n", .value_name = "N",
         .help = "Show N rows of each list (default 10); 0 shows all"),
    FLAG("list", CHOICE, list, .value_name = "all|functions|calls|indirect|contexts|never-ran",
         .help = "Show only this list"),
    FLAG("sort", CHOICE, order, .value_name = "weight|inclusive|max|entries",
         .help =
             "Rank functions by their own weight, that with inlinees, their largest count or their calls"),
};
static const struct pk_top_opts top_defaults = {.limit = 10, .warner = {cli_print_warning, NULL}};
static const struct cli_group top_group = CLI_GROUP("Lists", top_flags, struct pk_top_opts, &top_defaults);

static bool print_top(struct cli_explanation *job, struct pk_error *err) {
    return pk_print_top(&job->printer, job->profiles[0], cli_values(job->args, &top_group), err);
}

static int run_top(const struct cli_args *args) {
    return cli_explain(args, 1, 1, print_top);
}

const struct cli_command cli_top_command = {
    .name = "top",
    .summary = "List a profile's hottest functions, calls and contexts, and what never ran",
    .usage = "[FLAGS] PROFILE",
    .examples = "profkit top app.profdata\n"
                "profkit top --list=never-ran -n 0 app.profdata\n"
                "profkit top --sort=inclusive --json app.afdo\n",
    .groups = (const struct cli_group *const[]){&top_group, &cli_explain_group, &cli_json_group, NULL},
    .run = run_top,
};
