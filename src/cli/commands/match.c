/* `profkit match` */
#include "report/match.h"

#include "base/output.h"
#include "cli/commands/commands.h"
#include "cli/commands/explain.h"

struct match_flags {
    const char *binary, *old_binary, *output, *architecture;
    unsigned limit, n_threads;
    bool text, keep_mangled;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct match_flags, field, __VA_ARGS__)
static const struct cli_flag match_flags[] = {
    FLAG("binary", STRING, binary, .value_name = "FILE",
         .help = "Today's sources, built as the profiled program was; it need not have run"),
    FLAG("old-binary", STRING, old_binary, .value_name = "FILE",
         .help = "The program that was profiled; without it, much less can be matched"),
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Where to write the new profile"),
    FLAG("text", BOOL, text, .help = "Write the text format, not the one that the profile has"),
    FLAG("arch", STRING, architecture, .value_name = "NAME",
         .help = "The architecture to read from a universal binary"),
    FLAG("limit", UINT, limit, .alias = "n", .value_name = "N",
         .help = "List N of the functions that changed (default 20); 0 lists all"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use N threads; the default is one for each processor. The result is the same for any N"),
    FLAG("no-demangle", BOOL, keep_mangled, .help = "Show C++ and Rust names as they are in the profile"),
};
static const struct match_flags match_defaults = {.limit = 20};
static const struct cli_group match_group =
    CLI_GROUP("Matching", match_flags, struct match_flags, &match_defaults);

static bool print_report(const struct cli_args *args, const pk_match *match, struct pk_error *err) {
    const struct match_flags *flags = cli_values(args, &match_group);
    const struct cli_table_flags *tables = cli_values(args, &cli_json_group);
    struct pk_output out;
    if (!pk_output_open(&out, "-", err)) return false;
    struct pk_printer printer = {.out = &out.buf,
                                 .as_json = tables->as_json,
                                 .demangle = !flags->keep_mangled,
                                 .brief_names = !tables->full_names};
    pk_print_match(&printer, match, flags->output, flags->limit);
    bool ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    return ok;
}

static bool match_profile(const struct cli_args *args, struct pk_error *err) {
    const struct match_flags *flags = cli_values(args, &match_group);
    struct pk_match_opts opts = {.size = sizeof opts,
                                 .n_threads = flags->n_threads,
                                 .warn = cli_print_warning,
                                 .old_binary = flags->old_binary,
                                 .architecture = flags->architecture,
                                 .text = flags->text};
    if (!cli_llvm_release(args, &opts.llvm_release, err)) return false;
    // The measured profile is the one to match again for the release after this.
    if (!cli_report_spares(flags->output, args->operands.items[0], err)) return false;
    if (!cli_report_spares(flags->output, flags->binary, err)) return false;
    if (flags->old_binary && !cli_report_spares(flags->output, flags->old_binary, err)) return false;
    pk_match *match = pk_match_open(args->operands.items[0], flags->binary, &opts, err);
    if (!match) return false;
    bool ok = print_report(args, match, err); // first, so that any failure leaves the output as it was
    if (ok) ok = pk_match_write(match, flags->output, err);
    pk_match_close(match);
    return ok;
}

static int run_match(const struct cli_args *args) {
    const struct match_flags *flags = cli_values(args, &match_group);
    if (args->operands.count != 1)
        return cli_error("match takes one profile, not %zu; usage: %s match %s", args->operands.count,
                         args->program, args->command->usage);
    if (!flags->binary)
        return cli_error("match needs --binary=FILE: a build of the sources that are to use the profile");
    if (!flags->output || strcmp(flags->output, "-") == 0)
        return cli_error("match needs -o FILE for the new profile; its report goes to standard output");
    struct pk_error err;
    return match_profile(args, &err) ? 0 : cli_fail(&err);
}

const struct cli_command cli_match_command = {
    .name = "match",
    .summary = "Carry a profile over to a later version of its program",
    .usage = "[FLAGS] PROFILE --old-binary=FILE --binary=FILE -o PROFILE",
    .examples = "profkit match app.profdata --old-binary=app-instrumented --binary=edited/app-instrumented "
                "-o new.profdata\n"
                "profkit match app.afdo --old-binary=app --binary=server -o new.afdo --json\n",
    .groups = (const struct cli_group *const[]){&match_group, &cli_release_group, &cli_json_group, NULL},
    .run = run_match,
};
