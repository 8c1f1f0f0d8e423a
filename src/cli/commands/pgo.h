/* What the files of `profkit pgo` share. */
#ifndef PK_CLI_COMMANDS_PGO_H
#define PK_CLI_COMMANDS_PGO_H

#include "base/intern.h"
#include "cli/commands/pgo_recipe.h"
#include "record/intercept.h"

struct pgo_flags {
    const char *build, *train, *measure, *output;
    enum pgo_method method;
    enum pgo_compiler compiler;
    unsigned n_runs;
    bool lto, layout, skips_training;
};

struct pgo_backdated_file {
    const char *path;
    int64_t modified_ns;
};

/* A linked file, and its copy from the build without a profile. */
struct pgo_plain_copy {
    const char *path, *copy;
};

/* An order of functions, which the last build's linker gets where there is no BOLT. */
struct pgo_order {
    const char *path, *linker, *flag;
};

struct pgo {
    const struct pgo_flags *flags;
    struct pk_arena arena;
    bool is_out_of_memory;           /* see pgo_text */
    const char *scratch;             /* a temporary directory */
    struct pgo_paths paths;          /* both absolute; `profile` is set with `recipe` */
    const struct pgo_recipe *recipe; /* NULL until a build has started a compiler */
    const char *bolt;                /* the program, with --layout, if it is installed */
    struct pgo_order order;
    struct pk_os_exit exit; /* of the last command */

    /* What the builds have made. */
    int64_t first_build_ns, last_build_ns; /* their starts, as in a file's `modified_ns` */
    struct pk_interner outputs;            /* of the compilers' commands */
    struct pk_interner trees;              /* the directories that Make, Ninja and Cargo work in */
    bool holds_training_build;
    bool has_installed; /* with CMake */
    cli_strings linked; /* the programs and shared libraries of the last build */

    /* While a build runs. */
    PK_VEC(struct pgo_backdated_file) backdated;
    cli_strings hidden;

    PK_VEC(struct pgo_plain_copy) plain_copies;
};

/* pgo.c */
/* Like sprintf, into the arena. When memory is out it gives "", which names no file, and the step fails. */
PK_PRINTF(2) const char *pgo_text(struct pgo *pgo, const char *format, ...);
/* A pk_cancel_fn. */
bool pgo_is_asked_to_stop(void *unused);
/* Fails unless the last command succeeded, and no signal has asked this process to stop. */
bool pgo_check_exit(const struct pgo *pgo, const char *command, struct pk_error *err);

/* pgo_tools.c: what a program that the build starts is about to do. */
enum pgo_tool {
    PGO_OTHER_TOOL,
    PGO_COMPILER,
    PGO_BUILD_SYSTEM, /* Make or Ninja */
    PGO_CARGO,
    PGO_CMAKE,
    PGO_CCACHE,
    PGO_REMOTE_TOOL, /* it has a server run the compiler, or has a cache that cannot be turned off */
};

struct pgo_job {
    enum pgo_tool tool;
    enum pgo_compiler compiler;
    bool compiles, links, optimises; /* all false if it only answers a question or tests the compiler */
    bool installs;
    const char *output;  /* absolute, or NULL if that is not one known file */
    size_t end_of_flags; /* where more can go among the command's words */
    cli_strings trees;   /* directories in which the build system keeps what it has made */
    unsigned unwanted;   /* for pgo_job_takes */
};

/* The strings live in `arena`, and the caller frees `trees`. */
bool pgo_examine(const struct pk_exec *exec, struct pgo_job *job, struct pk_arena *arena,
                 struct pk_error *err);
/* False for a flag that only tunes, if this compiler lacks it or the command has made its own choice. */
bool pgo_job_takes(const struct pgo_job *job, const char *flag);

/* pgo_files.c */
/* These make the build systems think that what they have made is out of date: all that is known so far, or
 * what is in one more tree. */
bool pgo_outdate_known(struct pgo *pgo, struct pk_error *err);
bool pgo_outdate_tree(struct pgo *pgo, const char *tree, struct pk_error *err);
/* Undoes that for the files that the build did not make again. */
void pgo_restore_files(struct pgo *pgo);
/* For good, and only for what these builds made, so that the next ordinary build replaces it. */
void pgo_abandon_outputs(struct pgo *pgo);
/* Fills `linked`. */
bool pgo_find_linked(struct pgo *pgo, struct pk_error *err);
/* Lists the files in a directory and below, if their names end so. */
bool pgo_list_files(struct pgo *pgo, const char *directory, const char *suffix, cli_strings *paths,
                    struct pk_error *err);
/* Only for directories that this command has made. */
void pgo_empty_directory(const char *directory);
bool pgo_ends_with(const char *text, const char *suffix);
/* For messages: without the current directory in front. */
const char *pgo_short_path(const char *path);

/* pgo_build.c */
bool pgo_build(struct pgo *pgo, enum pgo_stage stage, struct pk_error *err);
/* The recipe's flags, and those that LTO and a layout need. False when memory is out. */
bool pgo_list_build_flags(struct pgo *pgo, enum pgo_stage stage, struct pgo_paths paths, cli_strings *flags);
/* Sets `recipe` and the profile's path. */
bool pgo_choose_recipe(struct pgo *pgo, enum pgo_compiler compiler, struct pk_error *err);

/* pgo_train.c */
/* The build with the profile is always recorded, as that is for its layout. PGO_PLAIN only runs the
 * command. */
bool pgo_train(struct pgo *pgo, enum pgo_stage stage, struct pk_error *err);
const char *pgo_recording_path(struct pgo *pgo);
bool pgo_make_profile(struct pgo *pgo, enum pgo_stage stage, struct pk_error *err);

/* pgo_reuse.c */
bool pgo_keep_trained(struct pgo *pgo, struct pk_error *err);
/* Makes the kept profile fit the training build. The result, beside it, becomes `paths.profile`. */
bool pgo_match_profile(struct pgo *pgo, struct pk_error *err);

/* pgo_layout.c */
bool pgo_lay_out(struct pgo *pgo, struct pk_error *err);

/* pgo_bolt.c */
#define PGO_BOLT_FLAGS "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold"

/* A linked file, and what `gen` wrote for its layout. */
struct pgo_layout_file {
    const char *path, *counts;
};
typedef PK_VEC(struct pgo_layout_file) pgo_layout_files;

/* NULL if it is not in PATH. */
const char *pgo_find_bolt(struct pgo *pgo);
/* On failure, all the files are as before. */
bool pgo_rewrite_with_bolt(struct pgo *pgo, const pgo_layout_files *files, struct pk_error *err);

/* pgo_measure.c */
enum {
    PGO_MIN_RUNS = 6, /* fewer cannot give 95% confidence */
    PGO_MAX_RUNS = 1000,
};

/* Times as fast as without a profile, and the 95% confidence interval of that. */
struct pgo_speedup {
    double median, low, high;
    double plain_seconds, optimised_seconds;
    size_t n_runs;
};

bool pgo_keep_plain_build(struct pgo *pgo, struct pk_error *err);
bool pgo_measure(struct pgo *pgo, struct pgo_speedup *speedup, struct pk_error *err);

#endif
