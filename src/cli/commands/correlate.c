#include "cli/commands/correlate.h"

#include "cli/commands/sample.h"
#include "report/llvm/debug_info_show.h"

struct correlation_flags {
    cli_strings debug_files, binaries, directories;
    const char *shown_file;
    enum pk_correlation kind;
    bool use_debuginfod;
    unsigned max_warnings;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct correlation_flags, field, __VA_ARGS__)
#define MAX_WARNINGS_FLAG                                                                                    \
    FLAG("max-debug-info-correlation-warnings", UINT, max_warnings, .value_name = "N",                       \
         .help = "Warn of at most N functions that cannot be correlated (default 5; 0 is no limit)")
static const struct cli_flag merge_flags[] = {
    FLAG("debug-info", STRINGS, debug_files, .value_name = "FILE",
         .help =
             "The program, or its debug file, for -profile-correlate=debug-info; repeat it for libraries"),
    FLAG("binary-file", STRINGS, binaries, .value_name = "FILE",
         .help = "The unstripped program, for -profile-correlate=binary; repeat it for libraries"),
    FLAG("debug-file-directory", STRINGS, directories, .value_name = "DIR",
         .help = "Find each program by its build id, in DIR/.build-id/; may be repeated"),
    FLAG("debuginfod", BOOL, use_debuginfod, .help = "Also ask the servers in DEBUGINFOD_URLS for it"),
    FLAG("correlate", CHOICE, kind, .value_name = "detect|debug-info|binary",
         .help = "How the programs found by build id were built"),
    MAX_WARNINGS_FLAG,
};
static const struct cli_flag show_flags[] = {
    FLAG("debug-info", STRING, shown_file, .value_name = "FILE",
         .help = "Show the counters that FILE's debug information describes, instead of a profile"),
    MAX_WARNINGS_FLAG,
};
static const struct correlation_flags defaults = {.max_warnings = 5};
const struct cli_group cli_merge_correlation_group =
    CLI_GROUP("Raw profiles with only counters", merge_flags, struct correlation_flags, &defaults);
const struct cli_group cli_show_correlation_group =
    CLI_GROUP("Programs built for correlation", show_flags, struct correlation_flags, &defaults);

bool cli_open_correlator(const struct cli_args *args, const char *output, pk_correlator **correlator,
                         struct pk_error *err) {
    const struct correlation_flags *flags = cli_values(args, &cli_merge_correlation_group);
    *correlator = NULL;
    bool by_build_id = flags->directories.count || flags->use_debuginfod;
    int n_ways = by_build_id + (flags->debug_files.count > 0) + (flags->binaries.count > 0);
    if (n_ways == 0 && !cli_given(args, "correlate")) return true;
    if (n_ways > 1)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "choose one way to correlate: --debug-info, --binary-file, or by build id with "
                       "--debug-file-directory and --debuginfod");

    const cli_strings *files = flags->binaries.count ? &flags->binaries : &flags->debug_files;
    for (size_t i = 0; i < files->count; i++)
        if (!cli_report_spares(output, files->items[i], err)) return false;
    struct pk_correlator_opts opts = {
        .size = sizeof opts,
        .kind = flags->binaries.count      ? PK_CORRELATE_BINARY
                : flags->debug_files.count ? PK_CORRELATE_DEBUG_INFO
                                           : flags->kind,
        .files = files->items,
        .n_files = files->count,
        .directories = flags->directories.items,
        .n_directories = flags->directories.count,
        .use_debuginfod = flags->use_debuginfod,
        .max_warnings = flags->max_warnings,
    };
    if (flags->kind && flags->kind != opts.kind)
        cli_warning("--correlate has no effect beside --debug-info or --binary-file");
    *correlator = pk_correlator_open(&opts, err);
    return *correlator != NULL;
}

bool cli_show_debug_info(const struct cli_show *show, struct pk_error *err) {
    const struct correlation_flags *flags = cli_values(show->args, &cli_show_correlation_group);
    if (show->flags->format == CLI_SHOW_JSON)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "debug information can be shown only as text or YAML");
    if (!cli_report_spares(show->flags->output, flags->shown_file, err)) return false;
    struct pk_debug_info_show_opts opts = {
        .as_yaml = show->flags->format == CLI_SHOW_YAML,
        .names = cli_show_lists_symbols(show->args),
        .detailed_summary = show->flags->detailed_summary,
        .max_warnings = flags->max_warnings,
        .warner = {cli_print_warning, NULL},
    };
    return pk_debug_info_show(flags->shown_file, &opts, show->out, err);
}
