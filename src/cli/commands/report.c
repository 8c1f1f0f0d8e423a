/* `profkit report` */
#include "cli/commands/commands.h"
#include "cli/commands/demangler.h"
#include "cli/commands/explain.h"
#include "cli/commands/path_prefix.h"
#include "report/html.h"

struct report_flags {
    const char *architecture;
    cli_strings binaries, source_prefixes, demangler;
    unsigned max_functions, n_threads;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct report_flags, field, __VA_ARGS__)
static const struct cli_flag report_flags[] = {
    FLAG("binary", STRINGS, binaries, .value_name = "FILE",
         .help = "The profiled program, to show counts beside its source; repeat it for shared libraries"),
    FLAG("arch", STRING, architecture, .value_name = "NAME",
         .help = "The architecture to read from a universal binary"),
    FLAG("source-prefix", STRINGS, source_prefixes, .value_name = "OLD=NEW",
         .help = "Read the sources that were compiled under OLD from NEW"),
    FLAG("demangler", STRINGS, demangler, .value_name = "PROGRAM",
         .help = "A program that demangles names, such as llvm-undname; repeat it to give arguments"),
    FLAG("max-functions", UINT, max_functions, .value_name = "N",
         .help = "Keep only the N heaviest functions, for a smaller file; by default, all"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Compress the page on N threads; the default is one for each processor"),
};
static const struct cli_group report_group = CLI_GROUP("Contents", report_flags, struct report_flags, NULL);

static bool run_demangler(const void *words, struct pk_str *names, size_t n_names, struct pk_arena *arena,
                          struct pk_error *err) {
    return cli_run_demangler(words, names, n_names, arena, err);
}

static bool put_report(struct cli_explanation *job, struct pk_error *err) {
    const struct report_flags *flags = cli_values(job->args, &report_group);
    const cli_strings *binaries = &flags->binaries;
    for (size_t i = 0; i < binaries->count; i++)
        if (!cli_explain_spares(job->args, binaries->items[i], err)) return false;
    if (flags->demangler.count && !job->printer.demangle)
        return pk_fail(err, PK_ERR_ARGUMENT, "choose one of --demangler and --no-demangle");

    bool compares = job->profiles[1] != NULL;
    struct pk_arena arena = {0};
    struct pk_html_request request = {
        .profile = job->profiles[compares],
        .opts = {.size = sizeof request.opts,
                 .n_threads = flags->n_threads,
                 .warn = cli_print_warning,
                 .old = compares ? job->profiles[0] : NULL,
                 .max_functions = flags->max_functions,
                 .keep_mangled = !job->printer.demangle,
                 .source_prefixes = cli_path_prefixes("source-prefix", &flags->source_prefixes, &arena, err),
                 .n_source_prefixes = flags->source_prefixes.count,
                 .architecture = flags->architecture},
        .demangler = flags->demangler.count ? run_demangler : NULL,
        .demangler_context = &flags->demangler,
    };
    if (binaries->count) {
        request.opts.binary_path = binaries->items[0];
        request.opts.other_binaries = binaries->items + 1;
        request.opts.n_other_binaries = binaries->count - 1;
    }
    bool ok = request.opts.source_prefixes != NULL;
    if (ok) ok = pk_put_html(job->printer.out, &request, err);
    pk_arena_deinit(&arena);
    return ok;
}

static int run_report(const struct cli_args *args) {
    if (!cli_given(args, "output")) return cli_error("report needs a file to write, as in -o report.html");
    if (cli_given(args, "source-prefix") && !cli_given(args, "binary"))
        return cli_error("--source-prefix needs --binary");
    if (cli_given(args, "arch") && !cli_given(args, "binary")) return cli_error("--arch needs --binary");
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
