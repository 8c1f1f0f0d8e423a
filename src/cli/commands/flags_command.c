/* profkit flags: what to add to a build so that it links profkit's runtime, or for a step of PGO. */
#include "cli/commands/commands.h"

#include "cli/commands/pgo_recipe.h"
#include "os/file.h"
#include "os/path.h"
#include "os/system.h"

#include <stdio.h>
#include <string.h>

#define ARCHIVE_NAME "libprofkit_rt.a"
/* The way from the installed program to the installed libraries, which CMake defines. */
#ifndef PK_BINDIR_TO_LIBDIR
#define PK_BINDIR_TO_LIBDIR "../lib"
#endif

/* The one release that the runtime recognises only by the program's .comment section, and the oldest that it
 * serves. */
enum {
    AMBIGUOUS_RELEASE = 18,
    OLDEST_RELEASE = 13
};

/* LLVM would otherwise keep a loop's counts in registers until the loop ends, which a server's never does. */
#define NO_PROMOTION "-do-counter-promotion=false"

struct compiler_flags {
    bool clang, gcc, rustc, archive, coverage;
};

static const struct cli_flag compiler_flags[] = {
    CLI_FLAG("clang", BOOL, struct compiler_flags, clang,
             .help = "For clang's compile and link commands (the default)"),
    CLI_FLAG("gcc", BOOL, struct compiler_flags, gcc, .help = "For those of gcc; only with --pgo"),
    CLI_FLAG("rustc", BOOL, struct compiler_flags, rustc, .help = "For rustc, or RUSTFLAGS"),
    CLI_FLAG("archive", BOOL, struct compiler_flags, archive, .help = "Only the runtime's path, as for ld"),
    CLI_FLAG("coverage", BOOL, struct compiler_flags, coverage,
             .help = "Add the flags that instrument for coverage"),
};
static const struct cli_group compiler_group =
    CLI_GROUP("Compiler", compiler_flags, struct compiler_flags, NULL);

struct step_flags {
    enum pgo_stage stage;
    enum pgo_method method;
    const char *profile;
};

static const struct cli_flag step_flags[] = {
    CLI_FLAG("pgo", CHOICE, struct step_flags, stage, .value_name = PGO_STAGE_WORDS,
             .help = "Print the flags that 'profkit pgo' gives this build instead; only cs-instr retrains"),
    CLI_FLAG("method", CHOICE, struct step_flags, method, .value_name = PGO_METHOD_WORDS,
             .help = "As for 'profkit pgo'"),
    CLI_FLAG("profile", STRING, struct step_flags, profile, .value_name = "PATH",
             .help = "The profile (default: as for 'profkit pgo'). Raw profiles go to PATH.raw, and those of "
                     "retraining to PATH.raw2"),
};
static const struct cli_group step_group = CLI_GROUP("A step of PGO", step_flags, struct step_flags, NULL);

/* Looks beside this program, as in a build tree, and where an installation puts it, even a moved one. */
static bool find_archive_directory(char directory[PK_OS_PATH_BYTES], struct pk_error *err) {
    static const char *const places[] = {".", PK_BINDIR_TO_LIBDIR};
    char home[PK_OS_PATH_BYTES];
    if (!PK_OS_IS_LINUX)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "profkit's runtime needs Linux; here, build with the compiler's own, whose profiles "
                       "profkit reads too");
    if (!pk_os_own_path(home)) return pk_fail_errno(err, "profkit", "find this program");
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < PK_COUNT_OF(places); i++) {
        char path[PK_OS_PATH_BYTES + sizeof "/" PK_BINDIR_TO_LIBDIR "/" ARCHIVE_NAME];
        snprintf(path, sizeof path, "%s/%s/" ARCHIVE_NAME, home, places[i]);
        if (!pk_os_exists(path)) continue;
        *strrchr(path, '/') = '\0';
        return pk_os_real_path(path, directory) || pk_fail_errno(err, path, "resolve");
    }
    return pk_fail(err, PK_ERR_IO,
                   "%s: " ARCHIVE_NAME " is neither here nor in " PK_BINDIR_TO_LIBDIR "; build or install it",
                   home);
}

/* The output is meant for $(...), which splits and globs but knows no quoting, and for Make, which does
 * the opposite. No spelling of such a character suits both. To rustc, a colon renames a library, and to
 * -Wl a comma ends an argument. */
static const char *first_unsafe_character(const char *path) {
    if (pk_os_has_drive(path, strlen(path))) path += strlen("C:");
    return strpbrk(path, " \t\n\r\"'\\$`*?[]#;&|<>(){}:,");
}

static void print_for_clang(const char *directory, bool is_ambiguous) {
    // A build that takes all this as one argument, as Bazel's --linkopt does, still links the runtime: the
    // rest then reads as the name of a library directory that does not exist.
    printf("-Wl,%s%s/" ARCHIVE_NAME ",-L/nonexistent", is_ambiguous ? "-u,profkit_rt_llvm_18," : "",
           directory);
    // gcc may be what links, and it refuses a plain -mllvm. Each kind of command leaves some of these unused.
    printf(" -Xpreprocessor -mllvm -Xpreprocessor " NO_PROMOTION " -Wno-unused-command-line-argument");
}

static void print_for_rustc(const char *directory, bool is_ambiguous) {
    // rustc puts this ahead of the crates. GNU ld reads an archive once, so it is told what they may need.
    // A library crate passes the -l, but not the -L, on to links that lack these flags, such as doc tests.
    // So the name climbs to the root from the linker's own directories. A bundled copy would be mixed with
    // LLVM's runtime in a staticlib.
    printf("-Lnative=/ -lstatic:-bundle,+verbatim=../../../..%s/" ARCHIVE_NAME
           " -Clink-arg=-Wl,-u,__llvm_profile_runtime%s -Cllvm-args=" NO_PROMOTION,
           directory, is_ambiguous ? ",-u,profkit_rt_llvm_18" : "");
}

static bool list_step_flags(enum pgo_compiler compiler, const struct step_flags *step, cli_strings *words,
                            struct pk_arena *arena, struct pk_error *err) {
    const struct pgo_recipe *recipe = pgo_find_recipe(compiler, step->method, err);
    if (!recipe) return false;
    if (!recipe->flags[step->stage])
        return pk_fail(err, PK_ERR_ARGUMENT, "%s trains only once; --pgo=retrain is for --method=cs-instr",
                       recipe->title);
    const char *profile =
        pgo_absolute_path(step->profile ? step->profile : recipe->default_profile, arena, err);
    if (!profile) return false;
    if (first_unsafe_character(profile))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: a shell would split or expand this path; give another --profile", profile);
    struct pgo_paths paths = {pgo_hand_counts(recipe, step->stage, profile, arena), profile};
    if (!paths.counts || !pgo_list_flags(recipe, step->stage, paths, words, arena)) return pk_fail_nomem(err);
    return true;
}

static int print_step_flags(const struct cli_args *args, const struct compiler_flags *flags) {
    if (flags->archive || flags->coverage || cli_given(args, "llvm-version"))
        return cli_error("--pgo takes no --archive, --coverage or --llvm-version");
    enum pgo_compiler compiler = flags->gcc ? PGO_GCC : flags->rustc ? PGO_RUSTC : PGO_CLANG;
    struct pk_arena arena = {0};
    cli_strings words = {0};
    struct pk_error err;
    bool ok = list_step_flags(compiler, cli_values(args, &step_group), &words, &arena, &err);
    for (size_t i = 0; ok && i < words.count; i++)
        printf("%s%c", words.items[i], i + 1 < words.count ? ' ' : '\n');
    pk_vec_deinit(&words);
    pk_arena_deinit(&arena);
    return ok ? 0 : cli_fail(&err);
}

static const char *coverage_flags(const struct compiler_flags *flags) {
    return flags->rustc ? "-Cinstrument-coverage" : "-fprofile-instr-generate -fcoverage-mapping";
}

static int run_flags(const struct cli_args *args) {
    const struct compiler_flags *flags = cli_values(args, &compiler_group);
    if (args->operands.count) return cli_error("flags takes no operands; use --clang or --rustc");
    if (flags->clang + flags->rustc + flags->archive > 1)
        return cli_error("--clang, --rustc and --archive exclude each other; give one");
    if (flags->gcc && (flags->clang || flags->rustc)) return cli_error("--gcc excludes --clang and --rustc");
    if (cli_given(args, "pgo")) return print_step_flags(args, flags);
    if (flags->gcc || cli_given(args, "method") || cli_given(args, "profile"))
        return cli_error("--gcc, --method and --profile need --pgo=train or --pgo=use");
    if (flags->archive && flags->coverage)
        return cli_error("--archive prints only a path, and takes no --coverage");
    if (flags->coverage && !PK_OS_IS_LINUX) { // the compiler's own runtime serves
        puts(coverage_flags(flags));
        return 0;
    }
    struct pk_error err;
    unsigned release;
    char directory[PK_OS_PATH_BYTES];
    if (!cli_llvm_release(args, &release, &err) || !find_archive_directory(directory, &err))
        return cli_fail(&err);
    if (release && release < OLDEST_RELEASE)
        return cli_error("the runtime needs LLVM %d or later, not %u", OLDEST_RELEASE, release);
    if (!flags->archive && first_unsafe_character(directory))
        return cli_error("%s: a shell would split or expand this path; move profkit, or name " ARCHIVE_NAME
                         " in the build yourself",
                         directory);

    if (flags->coverage) printf("%s ", coverage_flags(flags));
    if (flags->archive)
        printf("%s/" ARCHIVE_NAME, directory);
    else if (flags->rustc)
        print_for_rustc(directory, release == AMBIGUOUS_RELEASE);
    else
        print_for_clang(directory, release == AMBIGUOUS_RELEASE);
    putchar('\n');
    return 0;
}

const struct cli_command cli_flags_command = {
    .name = "flags",
    .summary = "Print the flags that build a program with profkit's runtime, or for a step of PGO",
    .usage = "[--clang | --gcc | --rustc | --archive] [--coverage | --pgo=STEP] [FLAGS]",
    .examples = "clang -fprofile-generate app.c $(profkit flags --clang) -o app\n"
                "RUSTFLAGS=\"-Cinstrument-coverage $(profkit flags --rustc)\" cargo test\n"
                "clang tests.c $(profkit flags --coverage) -o tests\n"
                "make CC=clang {C,LD}FLAGS=\"-fprofile-generate $(profkit flags)\"\n"
                "gcc -O2 $(profkit flags --gcc --pgo=train) app.c -o app\n",
    .groups = (const struct cli_group *const[]){&compiler_group, &step_group, &cli_release_group, NULL},
    .run = run_flags,
};
