/* `profkit report` */
#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "cli/commands/path_prefix.h"
#include "report/html.h"

struct report_flags {
    const char *binary;
    cli_strings source_prefixes;
    unsigned max_functions;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct report_flags, field, __VA_ARGS__)
static const struct cli_flag report_flags[] = {
    FLAG("binary", STRING, binary, .value_name = "FILE",
         .help = "The profiled program, to show counts beside its source"),
    FLAG("source-prefix", STRINGS, source_prefixes, .value_name = "OLD=NEW",
         .help = "Read the sources that were compiled under OLD from NEW"),
    FLAG("max-functions", UINT, max_functions, .value_name = "N",
         .help = "List the N heaviest functions, frames and calls (default 20000); 0 lists all"),
};
static const struct report_flags report_defaults = {.max_functions = PK_HTML_DEFAULT_MAX_FUNCTIONS};
static const struct cli_group report_group =
    CLI_GROUP("Contents", report_flags, struct report_flags, &report_defaults);

static bool put_report(struct cli_explanation *job, struct pk_error *err) {
    const struct report_flags *flags = cli_values(job->args, &report_group);
    bool compares = job->profiles[1] != NULL;
    struct pk_arena arena = {0};
    struct pk_html_request request = {
        .profile = job->profiles[compares],
        .old = compares ? job->profiles[0] : NULL,
        .max_functions = flags->max_functions,
        .demangle = job->printer.demangle,
        .binary_path = flags->binary,
        .source_prefixes = cli_path_prefixes("source-prefix", &flags->source_prefixes, &arena, err),
        .n_source_prefixes = flags->source_prefixes.count,
        .warner = {cli_print_warning, NULL},
    };
    bool ok = request.source_prefixes &&
              (!flags->binary || cli_explain_spares(job->args, flags->binary, err)) &&
              pk_put_html(job->printer.out, &request, err);
    pk_arena_deinit(&arena);
    return ok;
}

static int run_report(const struct cli_args *args) {
    if (!cli_given(args, "output")) return cli_error("report needs a file to write, as in -o report.html");
    if (cli_given(args, "source-prefix") && !cli_given(args, "binary"))
        return cli_error("--source-prefix needs --binary");
    return cli_explain(args, 1, 2, put_report);
}

const struct cli_command cli_report_command = {
    .name = "report",
    .summary = "Write one HTML page that explains a profile, or compares two",
    .usage = "[FLAGS] [OLD] PROFILE -o FILE",
    .examples = "profkit report --binary=app app.afdo -o report.html\n"
                "profkit report release.profdata today.profdata -o changes.html\n",
    .groups = (const struct cli_group *const[]){&report_group, &cli_explain_group, NULL},
    .run = run_report,
};
