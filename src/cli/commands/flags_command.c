/* profkit flags: what to add to a build so that it links profkit's runtime. */
#include "cli/commands/commands.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARCHIVE_NAME "libprofkit_rt.a"
/* The way from the installed program to the installed libraries, which CMake defines. */
#ifndef PK_BINDIR_TO_LIBDIR
#define PK_BINDIR_TO_LIBDIR "../lib"
#endif

/* The one release whose front-end objects the runtime cannot recognise, and the oldest that it serves. */
enum {
    AMBIGUOUS_RELEASE = 18,
    OLDEST_RELEASE = 13
};

struct compiler_flags {
    bool clang, rustc;
};

static const struct cli_flag compiler_flags[] = {
    CLI_FLAG("clang", BOOL, struct compiler_flags, clang,
             .help = "For the end of clang's link command (the default)"),
    CLI_FLAG("rustc", BOOL, struct compiler_flags, rustc, .help = "For rustc, or RUSTFLAGS"),
};
static const struct cli_group compiler_group =
    CLI_GROUP("Compiler", compiler_flags, struct compiler_flags, NULL);

/* Looks beside this program, as in a build tree, and where an installation puts it, even a moved one. */
static bool find_archive_directory(char directory[PATH_MAX], struct pk_error *err) {
    static const char *const places[] = {".", PK_BINDIR_TO_LIBDIR};
    char home[PATH_MAX];
    if (!realpath("/proc/self/exe", home)) return pk_fail_errno(err, "/proc/self/exe", "find this program");
    *strrchr(home, '/') = '\0';
    for (size_t i = 0; i < PK_COUNT_OF(places); i++) {
        char path[PATH_MAX + sizeof "/" PK_BINDIR_TO_LIBDIR "/" ARCHIVE_NAME];
        snprintf(path, sizeof path, "%s/%s/" ARCHIVE_NAME, home, places[i]);
        if (access(path, R_OK) != 0) continue;
        *strrchr(path, '/') = '\0';
        return realpath(path, directory) || pk_fail_errno(err, path, "resolve");
    }
    return pk_fail(err, PK_ERR_IO,
                   "%s: " ARCHIVE_NAME " is neither here nor in " PK_BINDIR_TO_LIBDIR "; build or install it",
                   home);
}

/* The output is meant for $(...), which splits and globs but knows no quoting, and for Make, which does
 * the opposite. No spelling of such a character suits both. To rustc, a colon renames a library. */
static const char *first_unsafe_character(const char *path) {
    return strpbrk(path, " \t\n\r\"'\\$`*?[]#;&|<>(){}:");
}

static void print_for_rustc(const char *directory) {
    // rustc puts this ahead of the crates. GNU ld reads an archive once, so it is told what they may need.
    // A library crate passes the -l, but not the -L, on to links that lack these flags, such as doc tests.
    // So the name climbs to the root from the linker's own directories. A bundled copy would be mixed with
    // LLVM's runtime in a staticlib.
    printf("-Lnative=/ -lstatic:-bundle,+verbatim=../../../..%s/" ARCHIVE_NAME
           " -Clink-arg=-Wl,-u,__llvm_profile_write_file,-u,__llvm_profile_begin_counters",
           directory);
}

static int run_flags(const struct cli_args *args) {
    const struct compiler_flags *flags = cli_values(args, &compiler_group);
    if (args->operands.count) return cli_error("flags takes no operands; use --clang or --rustc");
    if (flags->clang && flags->rustc) return cli_error("--clang and --rustc exclude each other; give one");
    struct pk_error err;
    unsigned release;
    char directory[PATH_MAX];
    if (!cli_llvm_release(args, &release, &err) || !find_archive_directory(directory, &err))
        return cli_fail(&err);
    if (release && release < OLDEST_RELEASE)
        return cli_error("the runtime needs LLVM %d or later, not %u", OLDEST_RELEASE, release);
    if (first_unsafe_character(directory))
        return cli_error("%s: a shell would split or expand this path; move profkit, or name " ARCHIVE_NAME
                         " in the build yourself",
                         directory);

    if (flags->rustc)
        print_for_rustc(directory);
    else
        printf("%s/" ARCHIVE_NAME, directory);
    if (release == AMBIGUOUS_RELEASE)
        printf(" %s-Wl,-u,profkit_rt_llvm_18", flags->rustc ? "-Clink-arg=" : "");
    putchar('\n');
    return 0;
}

const struct cli_command cli_flags_command = {
    .name = "flags",
    .summary = "Print what links profkit's runtime into a program",
    .usage = "[--clang | --rustc] [--llvm-version=N]",
    .examples = "clang -fprofile-generate app.c $(profkit flags --clang) -o app\n"
                "RUSTFLAGS=\"-Cinstrument-coverage $(profkit flags --rustc)\" cargo test\n"
                "# To keep the counts of an optimised loop that forks or is killed:\n"
                "clang -O2 -fprofile-generate -mllvm -do-counter-promotion=false server.c $(profkit flags)\n",
    .groups = (const struct cli_group *const[]){&compiler_group, &cli_release_group, NULL},
    .run = run_flags,
};
