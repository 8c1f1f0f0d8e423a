#include "cli/commands/cov_flags.h"

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_cov_input_flags, field, __VA_ARGS__)
static const struct cli_flag input_flags[] = {
    FLAG("object", STRINGS, objects, .value_name = "FILE",
         .help = "A program, library, object file or archive to report on; may be repeated"),
    FLAG("instr-profile", STRINGS, profiles, .value_name = "FILE",
         .help = "The counts: a raw, indexed or text profile, or a directory of them; may be repeated"),
    FLAG("empty-profile", BOOL, empty_profile, .help = "Use no profile, so that every count is 0"),
    FLAG("arch", STRINGS, architectures, .value_name = "NAME",
         .help = "The architecture to take from universal binaries; give one in all, or one for each"),
    FLAG("debug-file-directory", STRINGS, debug_directories, .value_name = "DIR",
         .help = "Also report on the binaries that the profile names, if DIR/.build-id has them"),
    FLAG("debuginfod", BOOL, debuginfod, .help = "Ask the servers in DEBUGINFOD_URLS for those binaries"),
    FLAG("check-binary-ids", BOOL, check_binary_ids, .help = "Fail if one of those binaries is not found"),
    FLAG("dump-collected-objects", BOOL, dump_objects, .hidden = true, .help = "List the binaries and stop"),
    FLAG("dump-collected-paths", BOOL, dump_paths, .hidden = true, .help = "List the sources and stop"),
};
const struct cli_group cli_cov_input_group =
    CLI_GROUP("Inputs", input_flags, struct cli_cov_input_flags, NULL);
#undef FLAG

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_cov_common_flags, field, __VA_ARGS__)
static const struct cli_flag common_flags[] = {
    FLAG("format", STRING, format, .value_name = "text|html|lcov|cobertura|sonar|markdown|missed",
         .help = "show has html; export has lcov, cobertura and sonar, and its text is JSON; report has "
                 "markdown, and missed to add the missed lines. run has all, and json"),
    FLAG("sources", STRINGS, sources, .value_name = "FILE", .takes_later_operands = true,
         .help = "Report only these source files, or those in these directories"),
    FLAG("ignore-filename-regex", STRINGS, ignore_patterns, .value_name = "REGEX",
         .help = "Leave out the source files whose paths match; may be repeated"),
    FLAG("path-equivalence", STRINGS, path_equivalences, .value_name = "FROM,TO",
         .help = "Look in TO for the sources that were compiled in FROM; may be repeated"),
    FLAG("compilation-dir", STRING, compilation_dir, .value_name = "DIR",
         .help = "The directory that relative source paths start from"),
    FLAG("Xdemangler", STRINGS, demangler, .value_name = "WORD",
         .help = "A program that demangles names, such as c++filt; repeat it to give arguments"),
    FLAG("show-region-summary", BOOL, region_summary, .help = "With =false, tables leave regions out"),
    FLAG("show-branch-summary", BOOL, branch_summary, .help = "With =false, tables leave branches out"),
    FLAG("show-instantiation-summary", BOOL, instantiation_summary, .help = "Add instantiations to tables"),
    FLAG("show-mcdc-summary", BOOL, mcdc_summary, .help = "Add MC/DC conditions to tables"),
    FLAG("summary-only", BOOL, summary_only, .help = "Export only each file's totals"),
    FLAG("use-color", BOOL, use_color, .help = "Colour the report; by default only on a terminal"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "The most threads to use; by default one for each processor"),
    FLAG("dump", BOOL, dump, .help = "Name every function that a warning is about, and not only five"),
};
static const struct cli_cov_common_flags common_defaults = {
    .format = "text", .region_summary = true, .branch_summary = true};
const struct cli_group cli_cov_common_group =
    CLI_GROUP("Files and output", common_flags, struct cli_cov_common_flags, &common_defaults);
#undef FLAG

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_cov_function_flags, field, __VA_ARGS__)
static const struct cli_flag function_flags[] = {
    FLAG("name", STRINGS, names, .value_name = "TEXT", .help = "Functions whose mangled names contain TEXT"),
    FLAG("name-regex", STRINGS, name_patterns, .value_name = "REGEX",
         .help = "Functions whose mangled names match"),
    FLAG("name-allowlist", STRINGS, allowlists, .value_name = "FILE",
         .help = "Functions that FILE names, in lines such as allowlist_fun:parse_*"),
    FLAG("line-coverage-gt", DOUBLE, lines_above, .value_name = "PERCENT",
         .help = "Functions with more of their lines covered"),
    FLAG("line-coverage-lt", DOUBLE, lines_below, .value_name = "PERCENT",
         .help = "Functions with less of their lines covered"),
    FLAG("region-coverage-gt", DOUBLE, regions_above, .value_name = "PERCENT",
         .help = "Functions with more of their regions covered"),
    FLAG("region-coverage-lt", DOUBLE, regions_below, .value_name = "PERCENT",
         .help = "Functions with less of their regions covered"),
};
const struct cli_group cli_cov_function_group =
    CLI_GROUP("Choosing functions, for show only", function_flags, struct cli_cov_function_flags, NULL);
#undef FLAG

static const struct cli_flag report_flags[] = {
    CLI_FLAG("show-functions", BOOL, struct cli_cov_report_flags, show_functions,
             .help = "Print a row for each function of the named sources"),
};
const struct cli_group cli_cov_report_group =
    CLI_GROUP("Tables", report_flags, struct cli_cov_report_flags, NULL);

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_cov_show_flags, field, __VA_ARGS__)
static const struct cli_flag show_flags[] = {
    FLAG("output-dir", STRING, directory, .alias = "o", .value_name = "DIR",
         .help = "Write an index and a page for each file there"),
    FLAG("show-line-counts", BOOL, line_counts, .help = "Show each line's count, even with --show-regions"),
    FLAG("show-regions", BOOL, regions, .help = "Show the counts of regions instead"),
    FLAG("show-line-counts-or-regions", BOOL, counts_or_regions, .help = "Show both"),
    FLAG("show-branches", CHOICE, branches, .value_name = "count|percent",
         .help = "Show how often each condition was true and false"),
    FLAG("show-mcdc", BOOL, mcdc, .help = "Show each MC/DC decision's test vectors and covered conditions"),
    FLAG("show-expansions", BOOL, expansions, .help = "Show each macro's text where it is used"),
    FLAG("show-instantiations", BOOL, instantiations,
         .help = "With =false, do not show each instantiation of a template"),
    FLAG("binary-counters", BOOL, binary_counts, .help = "Show 1 for every count above 0"),
    FLAG("show-directory-coverage", BOOL, directory_coverage, .help = "Write an index for each directory"),
    FLAG("project-title", STRING, title, .value_name = "TEXT", .help = "The title of the pages"),
    FLAG("show-created-time", BOOL, created_time,
         .help = "With =false, pages do not say when the profile was made"),
    FLAG("tab-size", UINT, tab_size, .value_name = "N", .help = "The width of a tab in HTML; by default 2"),
    FLAG("coverage-watermark", STRING, watermarks, .value_name = "HIGH,LOW",
         .help = "The percentages from which HTML shows coverage as good and as fair; by default 100,80"),
};
static const struct cli_cov_show_flags show_defaults = {.instantiations = true, .created_time = true};
const struct cli_group cli_cov_show_group =
    CLI_GROUP("Annotated source", show_flags, struct cli_cov_show_flags, &show_defaults);
#undef FLAG

#define FLAG(name, field, text) CLI_FLAG(name, BOOL, struct cli_cov_export_flags, field, .help = (text))
static const struct cli_flag export_flags[] = {
    FLAG("skip-expansions", skip_expansions, "JSON: leave out the macro expansions"),
    FLAG("skip-functions", skip_functions, "Leave out the functions"),
    FLAG("skip-branches", skip_branches, "lcov: leave out the branches"),
    FLAG("unify-instantiations", unify_instantiations,
         "lcov: with =false, list a branch once for each instantiation"),
};
static const struct cli_cov_export_flags export_defaults = {.unify_instantiations = true};
const struct cli_group cli_cov_export_group =
    CLI_GROUP("Exports", export_flags, struct cli_cov_export_flags, &export_defaults);
