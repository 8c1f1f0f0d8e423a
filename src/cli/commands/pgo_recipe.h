/* The methods of profile-guided optimisation, and each compiler's flags for each of their builds. `pgo`
 * applies them, and `flags --pgo` prints them. */
#ifndef PK_CLI_COMMANDS_PGO_RECIPE_H
#define PK_CLI_COMMANDS_PGO_RECIPE_H

#include <stdarg.h>

#include "cli/cli.h"

/* Each enum is in the order of the words that a flag takes. */
#define PGO_COMPILER_WORDS "auto|clang|gcc|rustc"
enum pgo_compiler {
    PGO_NO_COMPILER,
    PGO_CLANG,
    PGO_GCC,
    PGO_RUSTC,
    PGO_N_COMPILERS
};

#define PGO_METHOD_WORDS "auto|instr|cs-instr|lines|probes"
enum pgo_method {
    PGO_BEST_METHOD,
    PGO_INSTR,
    PGO_CS_INSTR,
    PGO_LINES,
    PGO_PROBES,
};

#define PGO_STAGE_WORDS "train|retrain|use"
enum pgo_stage {
    PGO_TRAIN,
    PGO_RETRAIN, /* with a first profile, and counters that are placed after inlining */
    PGO_USE,
    PGO_PLAIN, /* the project's own build, to compare with */
    PGO_N_STAGES
};

/* How a training run becomes a profile. */
enum pgo_source {
    PGO_RAW_PROFILES,
    PGO_GCDA_FILES, /* gcc reads these as they are, so its profile is a directory */
    PGO_BRANCHES,
    PGO_BRANCHES_AND_CALLS,
};

struct pgo_recipe {
    enum pgo_compiler compiler;
    enum pgo_method method;
    const char *title;
    enum pgo_source source;
    const char *default_profile;
    /* NULL for a stage that the method lacks. A flag may end in {counts}, the directory that a training run
     * writes to, or in {profile}. */
    const char *flags[PGO_N_STAGES];
};

const char *pgo_compiler_name(enum pgo_compiler compiler);
/* NULL, with an error, if the compiler lacks the method. */
const struct pgo_recipe *pgo_find_recipe(enum pgo_compiler compiler, enum pgo_method method,
                                         struct pk_error *err);

struct pgo_paths {
    const char *counts, *profile;
};

/* Appends the stage's flags, which live in `arena`. False when memory is out. */
bool pgo_list_flags(const struct pgo_recipe *recipe, enum pgo_stage stage, struct pgo_paths paths,
                    cli_strings *flags, struct pk_arena *arena);
/* Where a user who follows the recipe by hand is to collect a stage's counts. NULL when memory is out. */
const char *pgo_hand_counts(const struct pgo_recipe *recipe, enum pgo_stage stage, const char *profile,
                            struct pk_arena *arena);
/* Compilers run in other directories, so they need absolute paths. NULL on failure. */
const char *pgo_absolute_path(const char *path, struct pk_arena *arena, struct pk_error *err);
/* Like sprintf and vsprintf. NULL when memory is out. */
PK_PRINTF(2) const char *pgo_format(struct pk_arena *arena, const char *format, ...);
const char *pgo_format_list(struct pk_arena *arena, const char *format, va_list args);

#endif
