/* `profkit annotate` */
#include "report/annotate.h"

#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "cli/commands/path_prefix.h"

struct annotate_flags {
    const char *binary, *function;
    cli_strings source_prefixes;
    unsigned n_context_lines;
    bool blocks, dot;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct annotate_flags, field, __VA_ARGS__)
static const struct cli_flag annotate_flags[] = {
    FLAG("binary", STRING, binary, .value_name = "FILE",
         .help = "The profiled program, with debug lines or a coverage mapping; without it, lines are only "
                 "offsets"),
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
    pk_blocks *blocks = pk_blocks_open(job->profiles[0], flags->binary, flags->function, NULL, err);
    if (!blocks) return false;
    if (flags->dot)
        pk_put_blocks_dot(job->printer.out, blocks, job->printer.demangle);
    else
        pk_print_blocks(&job->printer, blocks);
    pk_blocks_close(blocks);
    return true;
}

static bool print_lines(struct cli_explanation *job, const struct annotate_flags *flags,
                        struct pk_error *err) {
    struct pk_arena arena = {0};
    struct pk_source_lines_opts opts = {
        .size = sizeof opts, .functions = flags->function, .warn = cli_print_warning};
    struct pk_listing_opts listing = {
        .prefixes = cli_path_prefixes("source-prefix", &flags->source_prefixes, &arena, err),
        .n_prefixes = flags->source_prefixes.count,
        .n_context_lines = flags->n_context_lines,
        .shows_unrun = flags->function != NULL,
        .caveat = pk_source_lines_caveat(job->profiles[0]),
        .warner = {cli_print_warning, NULL},
    };
    pk_source_lines *lines =
        listing.prefixes ? pk_source_lines_open(job->profiles[0], flags->binary, &opts, err) : NULL;
    bool ok = lines &&
              (pk_source_file_count(lines) ||
               pk_fail(err, PK_ERR_ARGUMENT, "%s: no line has a count%s", flags->binary,
                       flags->function ? " in a function that matches; `profkit top` lists the names"
                                       : "; give the program that was profiled")) &&
              pk_print_source_lines(&job->printer, lines, &listing, err);
    pk_source_lines_close(lines);
    pk_arena_deinit(&arena);
    return ok;
}

static bool annotate(struct cli_explanation *job, struct pk_error *err) {
    const struct annotate_flags *flags = cli_values(job->args, &annotate_group);
    const pk_profile *profile = job->profiles[0];
    if (flags->dot && job->printer.as_json)
        return pk_fail(err, PK_ERR_ARGUMENT, "choose one of --dot and --json");
    if (flags->binary)
        return cli_explain_spares(job->args, flags->binary, err) &&
               (flags->blocks || flags->dot ? print_blocks : print_lines)(job, flags, err);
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
    if (wants_blocks && (!flags->binary || !flags->function))
        return cli_error("--blocks and --dot need --binary and --function");
    if ((wants_blocks || !flags->binary) && (flags->source_prefixes.count || cli_given(args, "context")))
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
