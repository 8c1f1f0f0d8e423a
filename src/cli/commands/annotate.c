/* `profkit annotate` */
#include "report/annotate.h"

#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "cli/commands/path_prefix.h"

struct annotate_flags {
    const char *architecture, *function;
    cli_strings binaries, source_prefixes;
    unsigned n_context_lines;
    bool blocks, dot;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct annotate_flags, field, __VA_ARGS__)
static const struct cli_flag annotate_flags[] = {
    FLAG("binary", STRINGS, binaries, .value_name = "FILE",
         .help =
             "The profiled program, with debug lines or a coverage mapping; repeat it for shared libraries"),
    FLAG("arch", STRING, architecture, .value_name = "NAME",
         .help = "The architecture to read from a universal binary"),
    FLAG("function", STRING, function, .value_name = "REGEX",
         .help = "Only the functions whose mangled or readable name matches, and what was inlined into them"),
    FLAG("context", UINT, n_context_lines, .alias = "C", .value_name = "N",
         .help = "Show N lines around those that ran (default 3)"),
    FLAG("source-prefix", STRINGS, source_prefixes, .value_name = "OLD=NEW",
         .help = "Read the sources that were compiled under OLD from NEW"),
    FLAG("blocks", BOOL, blocks, .help = "Show the basic blocks and edges of one function, for samples"),
    FLAG("dot", BOOL, dot, .help = "The same as a graph for Graphviz"),
};
static const struct annotate_flags annotate_defaults = {.n_context_lines = 3};
static const struct cli_group annotate_group =
    CLI_GROUP("What to show", annotate_flags, struct annotate_flags, &annotate_defaults);

static bool print_blocks(struct cli_explanation *job, const struct annotate_flags *flags,
                         struct pk_error *err) {
    struct pk_blocks_opts opts = {.size = sizeof opts, .architecture = flags->architecture};
    pk_blocks *blocks =
        pk_blocks_open(job->profiles[0], flags->binaries.items[0], flags->function, &opts, err);
    if (!blocks) return false;
    if (flags->dot)
        pk_put_blocks_dot(job->printer.out, blocks, job->printer.demangle);
    else
        pk_print_blocks(&job->printer, blocks);
    pk_blocks_close(blocks);
    return true;
}

static bool list_lines(struct cli_explanation *job, const struct annotate_flags *flags,
                       const struct pk_listing_opts *listing, struct pk_error *err) {
    const char *binary = flags->binaries.items[0];
    struct pk_source_lines_opts opts = {.size = sizeof opts,
                                        .warn = cli_print_warning,
                                        .functions = flags->function,
                                        .other_binaries = flags->binaries.items + 1,
                                        .n_other_binaries = flags->binaries.count - 1,
                                        .architecture = flags->architecture};
    pk_source_lines *lines = pk_source_lines_open(job->profiles[0], binary, &opts, err);
    if (!lines) return false;
    bool ok;
    if (pk_source_file_count(lines))
        ok = pk_print_source_lines(&job->printer, lines, listing, err);
    else
        ok = pk_fail(err, PK_ERR_ARGUMENT, "%s: no line has a count%s", binary,
                     flags->function ? " in a function that matches; `profkit top` lists the names"
                                     : "; give the program that was profiled");
    pk_source_lines_close(lines);
    return ok;
}

static bool print_lines(struct cli_explanation *job, const struct annotate_flags *flags,
                        struct pk_error *err) {
    struct pk_arena arena = {0};
    struct pk_listing_opts listing = {
        .prefixes = cli_path_prefixes("source-prefix", &flags->source_prefixes, &arena, err),
        .n_prefixes = flags->source_prefixes.count,
        .n_context_lines = flags->n_context_lines,
        .shows_unrun = flags->function != NULL,
        .caveat = pk_source_lines_caveat(job->profiles[0]),
        .warner = {cli_print_warning, NULL},
    };
    bool ok = listing.prefixes ? list_lines(job, flags, &listing, err) : false;
    pk_arena_deinit(&arena);
    return ok;
}

static bool annotate(struct cli_explanation *job, struct pk_error *err) {
    const struct annotate_flags *flags = cli_values(job->args, &annotate_group);
    const pk_profile *profile = job->profiles[0];
    if (flags->dot && job->printer.as_json)
        return pk_fail(err, PK_ERR_ARGUMENT, "choose one of --dot and --json");
    for (size_t i = 0; i < flags->binaries.count; i++)
        if (!cli_explain_spares(job->args, flags->binaries.items[i], err)) return false;
    if (flags->blocks || flags->dot) return print_blocks(job, flags, err);
    if (flags->binaries.count) return print_lines(job, flags, err);
    if (profile->instr)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: counters have lines only through a program's coverage mapping or debug "
                       "information; give --binary=FILE",
                       profile->path);
    return pk_print_locations(&job->printer, profile, flags->function, err);
}

static int run_annotate(const struct cli_args *args) {
    const struct annotate_flags *flags = cli_values(args, &annotate_group);
    bool wants_blocks = flags->blocks || flags->dot;
    if (wants_blocks && (flags->binaries.count == 0 || !flags->function))
        return cli_error("--blocks and --dot need --binary and --function");
    if (wants_blocks && flags->binaries.count > 1)
        return cli_error("--blocks and --dot take one --binary: the one that holds the function");
    if (flags->architecture && flags->binaries.count == 0) return cli_error("--arch needs --binary");
    if ((wants_blocks || flags->binaries.count == 0) &&
        (flags->source_prefixes.count || cli_given(args, "context")))
        return cli_error(
            "--context and --source-prefix are for source lines: give --binary, and no --blocks or --dot");
    return cli_explain(args, 1, 1, annotate);
}

const struct cli_command cli_annotate_command = {
    .name = "annotate",
    .summary = "Show counts beside source lines, or on a function's basic blocks",
    .usage = "[FLAGS] PROFILE [--binary=FILE]",
    .examples = "profkit annotate app.afdo --binary=app --function=parse\n"
                "profkit annotate app.afdo --binary=app --function='^main$' --dot | dot -Tsvg -o main.svg\n",
    .groups = (const struct cli_group *const[]){&annotate_group, &cli_explain_group, &cli_json_group, NULL},
    .run = run_annotate,
};
