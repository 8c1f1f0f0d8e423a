#include "cli/commands/pgo_recipe.h"

#include <stdio.h>

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

/* The same flags go to compiling and to linking, each of which leaves some unused. A program that the
 * training did not run has a `main` that the profile does not fit. -Werror must fail on neither. */
#define CLANG_QUIET " -Wno-unused-command-line-argument -Wno-backend-plugin"
#define CLANG_LINES "-g -fdebug-info-for-profiling"
#define CLANG_PROBES "-g -fpseudo-probe-for-profiling"
/* Once gcc 12 has counted the sizes of a memset, it may use `rep stos`, which starts far more slowly than the
 * C library's code. Only gcc for x86 knows the flag. */
#ifdef __x86_64__
#define GCC_CALLS_MEMSET " -mstringop-strategy=libcall"
#else
#define GCC_CALLS_MEMSET ""
#endif
/* By default, a call that the counts show as hot lets gcc inline only twice its usual size. */
#define GCC_INLINES_HOT " --param=inline-heuristics-hint-percent=1000"

/* A compiler's first row is its default. */
static const struct pgo_recipe recipes[] = {
    {PGO_CLANG,
     PGO_INSTR,
     "instrumentation",
     PGO_RAW_PROFILES,
     "pgo.profdata",
     {[PGO_TRAIN] = "-fprofile-generate={counts}", [PGO_USE] = "-fprofile-use={profile}" CLANG_QUIET}},
    {PGO_CLANG,
     PGO_CS_INSTR,
     "context-sensitive instrumentation",
     PGO_RAW_PROFILES,
     "pgo.profdata",
     {[PGO_TRAIN] = "-fprofile-generate={counts}",
      [PGO_RETRAIN] = "-fprofile-use={profile} -fcs-profile-generate={counts}" CLANG_QUIET,
      [PGO_USE] = "-fprofile-use={profile}" CLANG_QUIET}},
    {PGO_CLANG,
     PGO_LINES,
     "sampling by line",
     PGO_BRANCHES,
     "pgo.afdo",
     {[PGO_TRAIN] = CLANG_LINES CLANG_QUIET,
      [PGO_USE] = CLANG_LINES " -fprofile-sample-use={profile}" CLANG_QUIET}},
    {PGO_CLANG,
     PGO_PROBES,
     "sampling by pseudo-probe",
     PGO_BRANCHES_AND_CALLS,
     "pgo.afdo",
     {[PGO_TRAIN] = CLANG_PROBES " -fno-omit-frame-pointer" CLANG_QUIET,
      [PGO_USE] = CLANG_PROBES " -fprofile-sample-use={profile}" CLANG_QUIET}},
    // Without partial training, gcc optimises for size whatever the training did not run. The correction is
    // for the counts that threads lose.
    {PGO_GCC,
     PGO_INSTR,
     "instrumentation",
     PGO_GCDA_FILES,
     "pgo.gcda",
     {[PGO_TRAIN] = "-fprofile-generate={counts}",
      [PGO_USE] = "-fprofile-use={profile} -fprofile-partial-training -fprofile-correction "
                  "-Wno-missing-profile" GCC_INLINES_HOT GCC_CALLS_MEMSET}},
    // -fauto-profile turns unrolling on, but gcc 12 does not trust samples to say that a loop is short.
    {PGO_GCC,
     PGO_LINES,
     "sampling by line",
     PGO_BRANCHES,
     "pgo.afdo",
     {[PGO_TRAIN] = "-g", [PGO_USE] = "-g -fauto-profile={profile} -fno-unroll-loops"}},
    {PGO_RUSTC,
     PGO_INSTR,
     "instrumentation",
     PGO_RAW_PROFILES,
     "pgo.profdata",
     {[PGO_TRAIN] = "-Cprofile-generate={counts}", [PGO_USE] = "-Cprofile-use={profile}"}},
};

const char *pgo_compiler_name(enum pgo_compiler compiler) {
    static const char *const names[PGO_N_COMPILERS] = {"no compiler", "clang", "gcc", "rustc"};
    return names[compiler];
}

const struct pgo_recipe *pgo_find_recipe(enum pgo_compiler compiler, enum pgo_method method,
                                         struct pk_error *err) {
    for (const struct pgo_recipe *recipe = recipes; recipe < recipes + PK_COUNT_OF(recipes); recipe++)
        if (recipe->compiler == compiler && (method == PGO_BEST_METHOD || recipe->method == method))
            return recipe;
    pk_error_set(err, PK_ERR_UNSUPPORTED, "with %s, --method can only be %s", pgo_compiler_name(compiler),
                 compiler == PGO_GCC ? "instr or lines" : "instr");
    return NULL;
}

bool pgo_list_flags(const struct pgo_recipe *recipe, enum pgo_stage stage, struct pgo_paths paths,
                    cli_strings *flags, struct pk_arena *arena) {
    struct pk_str rest = pk_str_of(recipe->flags[stage] ? recipe->flags[stage] : "");
    for (struct pk_str word; (word = pk_str_next_word(&rest)).len;) {
        struct pk_str placeholder;
        const char *path = "";
        if (pk_str_cut(word, '{', &word, &placeholder))
            path = pk_str_equal(placeholder, PK_STR("counts}")) ? paths.counts : paths.profile;
        const char *flag = pgo_format(arena, "%.*s%s", PK_STR_ARGS(word), path);
        if (!flag || !pk_vec_push(flags, flag)) return false;
    }
    return true;
}

const char *pgo_hand_counts(const struct pgo_recipe *recipe, enum pgo_stage stage, const char *profile,
                            struct pk_arena *arena) {
    if (recipe->source == PGO_GCDA_FILES) return profile;
    return pgo_format(arena, "%s.raw%s", profile, stage == PGO_RETRAIN ? "2" : "");
}

const char *pgo_absolute_path(const char *path, struct pk_arena *arena, struct pk_error *err) {
    char directory[PK_OS_PATH_BYTES];
    if (pk_os_is_absolute(path)) return path;
    if (!pk_os_real_path(".", directory)) {
        pk_error_from_errno(err, ".", "resolve");
        return NULL;
    }
    const char *absolute = pgo_format(arena, "%s/%s", directory, path);
    if (!absolute) (void)pk_fail_nomem(err);
    return absolute;
}

const char *pgo_format_list(struct pk_arena *arena, const char *format, va_list args) {
    va_list copy;
    va_copy(copy, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, copy) + 1;
    va_end(copy);
    char *text = pk_arena_array(arena, char, size);
    if (text) vsnprintf(text, size, format, args);
    return text;
}

const char *pgo_format(struct pk_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = pgo_format_list(arena, format, args);
    va_end(args);
    return text;
}
