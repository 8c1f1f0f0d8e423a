/* The flags of `profkit cov`, in groups that its subcommands share. They are llvm-cov's. */
#ifndef PK_CLI_COMMANDS_COV_FLAGS_H
#define PK_CLI_COMMANDS_COV_FLAGS_H

#include "cli/cli.h"
#include "profkit/coverage.h"

/* What to read. */
struct cli_cov_input_flags {
    cli_strings objects, profiles, architectures, debug_directories;
    bool empty_profile, debuginfod, check_binary_ids;
    bool dump_objects, dump_paths;
};
extern const struct cli_group cli_cov_input_group;

/* What to report, and how. Every subcommand has these. */
struct cli_cov_common_flags {
    cli_strings sources, ignore_patterns, path_equivalences, demangler;
    const char *compilation_dir, *format;
    unsigned n_threads;
    bool use_color, dump;
    bool region_summary, branch_summary, instantiation_summary, mcdc_summary, summary_only;
};
extern const struct cli_group cli_cov_common_group;

/* As in llvm-cov, every subcommand takes these, and they apply only to annotated source. */
struct cli_cov_function_flags {
    cli_strings names, name_patterns, allowlists;
    double lines_above, lines_below, regions_above, regions_below;
};
extern const struct cli_group cli_cov_function_group;

struct cli_cov_report_flags {
    bool show_functions;
};
extern const struct cli_group cli_cov_report_group;

struct cli_cov_show_flags {
    const char *directory, *title, *watermarks;
    int branches; /* count or percent, if the flag is given */
    unsigned tab_size;
    bool line_counts, regions, counts_or_regions, expansions, instantiations, mcdc;
    bool binary_counts, directory_coverage, created_time;
};
extern const struct cli_group cli_cov_show_group;

struct cli_cov_export_flags {
    bool skip_expansions, skip_functions, skip_branches, unify_instantiations;
};
extern const struct cli_group cli_cov_export_group;

#endif
