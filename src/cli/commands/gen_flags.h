/* The flags of `gen`, which are llvm-profgen's. */
#ifndef PK_CLI_COMMANDS_GEN_FLAGS_H
#define PK_CLI_COMMANDS_GEN_FLAGS_H

#include "cli/cli.h"
#include "profkit/gen.h"

enum {
    CLI_MIN_HOT_COUNT = 5 /* below it, a longer recording would give a better profile */
};

struct cli_gen_flags {
    struct pk_gen_opts opts;
    const char *binary, *output, *sample_profile, *data_accesses, *symbol_order;
    cli_strings perf_data, perf_scripts, unsymbolized, listed_functions;
    int format, gcov_version, linker; /* places in the lists of choices */
    bool fit_counts, use_md5, skip_symbolization, show_density, show_mappings, write_vtables;
    double density_threshold;
    unsigned density_cutoff;
    bool list_only;
    struct pk_gen_listing_opts listing;
    /* On by default, where the library's options are off by default. */
    bool use_offsets, use_symbols, infer_frames, nest, merge_cold, preinline, sizes_from_binary;
};

extern const struct cli_group cli_gen_group;

/* The name of the format that the flags ask for, or NULL if they leave it to the binary. */
const char *cli_gen_format(const struct cli_args *args, const struct cli_gen_flags *flags);

/* Refuses flags that contradict each other, and warns of those that have no effect. */
bool cli_gen_check_flags(const struct cli_args *args, const struct cli_gen_flags *flags,
                         struct pk_error *err);

#endif
