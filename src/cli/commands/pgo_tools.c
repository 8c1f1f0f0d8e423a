/* Recognises compilers and build systems by the name of their real file, and reads their command lines. */
#include "base/str.h"
#include "cli/commands/pgo.h"
#include "os/file.h"

static const struct tool {
    const char *names;
    enum pgo_tool tool;
    enum pgo_compiler compiler;
} tools[] = {
    {"clang clang++", PGO_COMPILER, PGO_CLANG},
    {"gcc g++ cc c++ gfortran", PGO_COMPILER, PGO_GCC},
    {"rustc", PGO_COMPILER, PGO_RUSTC},
    {"make gmake bmake ninja samu", PGO_BUILD_SYSTEM, PGO_NO_COMPILER},
    {"cargo", PGO_CARGO, PGO_NO_COMPILER},
    {"cmake", PGO_CMAKE, PGO_NO_COMPILER},
    {"ccache", PGO_CCACHE, PGO_NO_COMPILER},
    {"sccache distcc icecc buildcache bazel bazelisk buck2", PGO_REMOTE_TOOL, PGO_NO_COMPILER},
};

#define SOURCE_SUFFIXES "c i cc cp cpp cxx c++ C ii cppm m mm f F f90 F90 f95 f03 f08"
#define QUESTION_FLAGS "-E -M -MM -fsyntax-only -### --version --help -cc1 -cc1as"
/* Where CMake, Autoconf and Meson test the compiler. They would remember what the flags did there. */
#define PROBE_MARKS                                                                                          \
    "CMakeScratch/ CMakeTmp /CompilerId CMakeCCompiler CMakeCXXCompiler conftest meson-private"

static bool is_one_of(struct pk_str word, const char *list) {
    struct pk_str rest = pk_str_of(list);
    for (struct pk_str item; (item = pk_str_next_word(&rest)).len;)
        if (pk_str_equal(word, item)) return true;
    return false;
}

static bool has_probe_mark(const char *text) {
    struct pk_str rest = PK_STR(PROBE_MARKS);
    for (struct pk_str mark; (mark = pk_str_next_word(&rest)).len;)
        if (pk_str_contains(pk_str_of(text), mark)) return true;
    return false;
}

static bool has_suffix(const char *path, const char *suffixes) {
    const char *dot = strrchr(path, '.');
    return dot && is_one_of(pk_str_of(dot + 1), suffixes);
}

/* "gcc" for /usr/bin/x86_64-linux-gnu-gcc-12, and for x86_64-w64-mingw32-gcc-posix. */
static struct pk_str bare_name(const char *path) {
    struct pk_str name = pk_str_of(path), before, after;
    pk_str_cut_last(name, '/', &before, &name);
    while (pk_str_cut_last(name, '-', &before, &after)) {
        bool is_variant =
            (after.len && pk_is_digit(*after.ptr)) || is_one_of(after, "posix win32 build real");
        name = is_variant ? before : after;
    }
    return name;
}

struct command {
    const struct pk_exec *exec;
    cli_strings words; /* with those of response files, and without the program */
    struct pk_arena *arena;
};

static const char *resolve(const struct command *command, const char *directory, const char *path) {
    return *path == '/' ? path : pgo_format(command->arena, "%s/%s", directory, path);
}

static bool expand_words(struct command *command, struct pk_error *err) {
    for (size_t i = 1; i < command->exec->n_words; i++) {
        const char *word = command->exec->words[i];
        if (*word == '@') {
            const char *path = resolve(command, command->exec->directory, word + 1);
            word = path ? pgo_format(command->arena, "@%s", path) : NULL;
            if (!word) return pk_fail_nomem(err);
        }
        // What is wrong with a response file is for the compiler to say.
        if (!cli_expand_word(word, &command->words, command->arena, err) && pk_error_is_machines(err))
            return false;
    }
    return true;
}

/* The value in "FLAG VALUE", "FLAG=VALUE" or "-CVALUE" at word number `i`, or NULL. */
static const char *value_at(const struct command *command, size_t i, const char *flag) {
    if (!pk_str_starts_with(pk_str_of(command->words.items[i]), pk_str_of(flag))) return NULL;
    const char *rest = command->words.items[i] + strlen(flag);
    if (!*rest) return i + 1 < command->words.count ? command->words.items[i + 1] : NULL;
    if (flag[1] != '-') return rest;
    return *rest == '=' ? rest + 1 : NULL;
}

static const char *last_value(const struct command *command, const char *flag) {
    for (size_t i = command->words.count; i-- > 0;)
        if (value_at(command, i, flag)) return value_at(command, i, flag);
    return NULL;
}

static bool has_flag(const struct command *command, const char *flags) {
    for (size_t i = 0; i < command->words.count; i++)
        if (is_one_of(pk_str_of(command->words.items[i]), flags)) return true;
    return false;
}

static bool has_file(const struct command *command, const char *suffixes) {
    for (size_t i = 0; i < command->words.count; i++)
        if (*command->words.items[i] != '-' && has_suffix(command->words.items[i], suffixes)) return true;
    return false;
}

/* ---- Compilers ---- */

static bool is_probe(const struct command *command) {
    for (size_t i = 0; i < command->words.count; i++)
        if (*command->words.items[i] != '-' && has_probe_mark(command->words.items[i])) return true;
    return has_probe_mark(command->exec->directory);
}

/* Our flags come last, and so would override the project's. These give way instead. */
static const struct optional_flag {
    const char *start;
    const char *objections; /* the starts of the project's flags */
    bool needs_x86;
} optional_flags[] = {
    // Code without a C library has no memset to call, or is that memset and would call itself.
    {"-mstringop-strategy=",
     "-ffreestanding -fno-hosted -nostdlib -nodefaultlibs -nolibc -fno-builtin "
     "-fno-tree-loop-distribute-patterns -minline-all-stringops -mstringop-strategy= -mmemcpy-strategy= "
     "-mmemset-strategy=",
     .needs_x86 = true},
    {"-fno-unroll-loops", .objections = "-funroll-loops -funroll-all-loops"},
    {"--param=inline-heuristics-hint-percent=",
     .objections = "--param=inline-heuristics-hint-percent= inline-heuristics-hint-percent="},
    {"-flto=", .objections = "-fno-lto"},
    {"-ffat-lto-objects", .objections = "-fno-lto"},
};

static bool starts_with_one_of(struct pk_str word, const char *list) {
    struct pk_str rest = pk_str_of(list);
    for (struct pk_str start; (start = pk_str_next_word(&rest)).len;)
        if (pk_str_starts_with(word, start)) return true;
    return false;
}

/* A cross gcc has its target before its name. Without one it is for this machine, and pgo runs on x86. */
static bool is_gcc_for_x86(const char *path) {
    struct pk_str name = pk_str_of(path), directory;
    pk_str_cut_last(name, '/', &directory, &name);
    return pk_str_starts_with(name, bare_name(path)) || starts_with_one_of(name, "x86_64- i386- i586- i686-");
}

static bool is_unwanted(const struct command *command, const struct optional_flag *flag) {
    for (size_t i = 0; i < command->words.count; i++)
        if (starts_with_one_of(pk_str_of(command->words.items[i]), flag->objections)) return true;
    return flag->needs_x86 && !is_gcc_for_x86(command->exec->path);
}

bool pgo_job_takes(const struct pgo_job *job, const char *flag) {
    for (size_t i = 0; i < PK_COUNT_OF(optional_flags); i++)
        if (starts_with_one_of(pk_str_of(flag), optional_flags[i].start)) return !(job->unwanted & 1u << i);
    return true;
}

static bool examine_c_compiler(const struct command *command, struct pgo_job *job) {
    if (has_flag(command, QUESTION_FLAGS) || is_probe(command)) return true;
    for (size_t i = 0; i < PK_COUNT_OF(optional_flags); i++)
        if (is_unwanted(command, &optional_flags[i])) job->unwanted |= 1u << i;
    const char *output = NULL;
    for (size_t i = 0; i < command->words.count; i++) {
        const char *word = command->words.items[i];
        if (strcmp(word, "-o") == 0) output = value_at(command, i, "-o");
        if (strncmp(word, "-O", 2) == 0) job->optimises = strcmp(word, "-O0") != 0;
    }
    bool stops_early = has_flag(command, "-c -S");
    bool is_header = has_file(command, "h hh hpp hxx") && last_value(command, "-x"); // to precompile
    job->compiles = has_file(command, SOURCE_SUFFIXES) || is_header;
    job->links = !stops_early && (has_file(command, SOURCE_SUFFIXES) || has_file(command, "o obj lo a"));
    if (!output && job->links) output = "a.out";
    if (!output || !(job->compiles || job->links)) return true;
    job->output = resolve(command, command->exec->directory, output);
    return job->output != NULL;
}

static bool add_tree(struct pgo_job *job, const char *tree) {
    return tree && pk_vec_push(&job->trees, tree);
}

static bool examine_rustc(const struct command *command, struct pgo_job *job) {
    if (!has_file(command, "rs") || last_value(command, "--print")) return true;
    job->compiles = true;
    job->optimises = has_flag(command, "-O");
    for (size_t i = 0; i < command->words.count; i++) {
        const char *option = value_at(command, i, "-C");
        if (option && pk_str_starts_with(pk_str_of(option), PK_STR("opt-level=")))
            job->optimises = strcmp(option, "opt-level=0") != 0;
    }
    const char *directory = last_value(command, "--out-dir"), *output = last_value(command, "-o");
    // Cargo's configuration may have put its files anywhere.
    if (directory && pgo_ends_with(directory, "/deps")) {
        const char *parent = pgo_format(command->arena, "%s/..", directory);
        return parent && add_tree(job, resolve(command, command->exec->directory, parent));
    }
    if (output) job->output = resolve(command, command->exec->directory, output);
    return !output || job->output;
}

static size_t find_end_of_flags(const struct pk_exec *exec) {
    size_t end = 1;
    while (end < exec->n_words && strcmp(exec->words[end], "--") != 0) end++;
    return end;
}

/* ---- Build systems ---- */

static bool examine_build_system(const struct command *command, struct pgo_job *job) {
    if (has_flag(command, "--version -t") || is_probe(command)) return true;
    const char *tree = command->exec->directory;
    for (size_t i = 0; tree && i < command->words.count; i++) {
        const char *next = value_at(command, i, "-C");
        if (!next) next = value_at(command, i, "--directory");
        if (next) tree = resolve(command, tree, next);
    }
    return add_tree(job, tree);
}

static const char *find_setting(const struct pk_exec *exec, struct pk_str name_and_sign) {
    for (size_t i = 0; i < exec->n_settings; i++)
        if (pk_str_starts_with(pk_str_of(exec->settings[i]), name_and_sign))
            return exec->settings[i] + name_and_sign.len;
    return NULL;
}

static bool examine_cargo(const struct command *command, struct pgo_job *job) {
    const char *directory = command->exec->directory;
    const char *target = last_value(command, "--target-dir");
    if (!target) target = find_setting(command->exec, PK_STR("CARGO_TARGET_DIR="));
    if (target && *target) return add_tree(job, resolve(command, directory, target));

    // target/ is beside the manifest, or beside that of a workspace further up.
    const char *manifest = last_value(command, "--manifest-path");
    manifest = resolve(command, directory, manifest ? manifest : "Cargo.toml");
    if (!manifest) return false;
    for (struct pk_str folder = pk_str_of(manifest), name; pk_str_cut_last(folder, '/', &folder, &name);) {
        manifest = pgo_format(command->arena, "%.*s/Cargo.toml", PK_STR_ARGS(folder));
        if (!manifest) return false;
        if (!pk_os_exists(manifest)) continue;
        if (!add_tree(job, pgo_format(command->arena, "%.*s/target", PK_STR_ARGS(folder)))) return false;
    }
    return true;
}

static bool examine_command(const struct command *command, struct pgo_job *job) {
    if (job->tool == PGO_BUILD_SYSTEM) return examine_build_system(command, job);
    if (job->tool == PGO_CARGO) return examine_cargo(command, job);
    if (job->tool == PGO_CMAKE) {
        const char *script = last_value(command, "-P");
        job->installs =
            has_flag(command, "--install") || (script && pgo_ends_with(script, "cmake_install.cmake"));
        return true;
    }
    job->end_of_flags = find_end_of_flags(command->exec);
    return job->compiler == PGO_RUSTC ? examine_rustc(command, job) : examine_c_compiler(command, job);
}

bool pgo_examine(const struct pk_exec *exec, struct pgo_job *job, struct pk_arena *arena,
                 struct pk_error *err) {
    *job = (struct pgo_job){0};
    for (size_t i = 0; i < PK_COUNT_OF(tools); i++)
        if (is_one_of(bare_name(exec->path), tools[i].names))
            *job = (struct pgo_job){.tool = tools[i].tool, .compiler = tools[i].compiler};
    if (job->tool == PGO_OTHER_TOOL || job->tool == PGO_CCACHE || job->tool == PGO_REMOTE_TOOL) return true;
    struct command command = {.exec = exec, .arena = arena};
    bool ok = expand_words(&command, err);
    if (ok && !examine_command(&command, job)) ok = pk_fail_nomem(err);
    pk_vec_deinit(&command.words);
    return ok;
}
