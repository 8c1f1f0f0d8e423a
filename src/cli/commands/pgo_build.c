/* Runs the project's build, and adds a stage's flags to each compiler as it starts. The build system never
 * sees them, so it cannot override them, and has none to remember afterwards. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/pgo.h"
#include "os/clock.h"
#include "os/directory.h"
#include "os/file.h"

enum {
    FILE_CLOCK_TICK_MS = 10 /* files are stamped by a clock that may be this far behind */
};

struct build {
    struct pgo *pgo;
    enum pgo_stage stage;
    cli_strings flags;
    struct pk_arena arena; /* for one command */
    size_t n_compiled[PGO_N_COMPILERS], n_optimised;
    const char *remote_tool;
};

static enum pk_os_step refuse_other_file(void *context, const struct pk_os_entry *entry,
                                         struct pk_error *err) {
    const struct pgo *pgo = context;
    if (entry->name[0] == '.') return PK_OS_SKIP;
    if (entry->status.kind == PK_OS_DIRECTORY || pgo_ends_with(entry->name, ".gcda")) return PK_OS_CONTINUE;
    pk_error_set(err, PK_ERR_ARGUMENT,
                 "%s: holds other files, such as %s, but gcc's profile needs a directory of its own; give "
                 "another --output",
                 pgo_short_path(pgo->paths.profile), pk_excerpt(pk_str_of(entry->name)).text);
    return PK_OS_FAIL;
}

static bool check_profile_path(struct pgo *pgo, struct pk_error *err) {
    const char *path = pgo->paths.profile;
    bool wants_directory = pgo->recipe->source == PGO_GCDA_FILES;
    struct pk_os_status status;
    if (!pk_os_status(path, &status)) return true;
    if (!wants_directory && status.kind == PK_OS_REGULAR) return true;
    // Every .gcda file in it will be removed, so it must not be one where coverage data could lie.
    if (wants_directory && status.kind == PK_OS_DIRECTORY)
        return pk_os_walk(path, refuse_other_file, pgo, err);
    return pk_fail(err, PK_ERR_ARGUMENT, "%s: this is no %s, which %s's profile is; give another --output",
                   pgo_short_path(path), wants_directory ? "directory" : "regular file",
                   pgo_compiler_name(pgo->recipe->compiler));
}

bool pgo_choose_recipe(struct pgo *pgo, enum pgo_compiler compiler, struct pk_error *err) {
    const struct pgo_recipe *recipe = pgo_find_recipe(compiler, pgo->flags->method, err);
    if (!recipe) return false;
    if (pgo->flags->lto && compiler == PGO_RUSTC)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "--lto is for clang and gcc; for rustc, set lto in the profile of Cargo.toml");
    const char *output = pgo->flags->output ? pgo->flags->output : recipe->default_profile;
    pgo->paths.profile = pgo_absolute_path(output, &pgo->arena, err);
    if (!pgo->paths.profile) return false;
    pgo->recipe = recipe;
    if (check_profile_path(pgo, err)) return true;
    pgo->recipe = NULL;
    return false;
}

/* Fat objects hold machine code too, so the project's ar, nm and other compilers can still read them. */
static bool add_lto_flags(const struct pgo *pgo, cli_strings *flags) {
    if (!pk_vec_push(flags, pgo->recipe->compiler == PGO_GCC ? "-flto=auto" : "-flto=thin")) return false;
    return pk_vec_push(flags, "-ffat-lto-objects");
}

static bool add_layout_flags(const struct pgo *pgo, cli_strings *flags) {
    enum pgo_compiler compiler = pgo->recipe->compiler;
    if (!pgo->bolt) {
        // A linker moves sections. rustc gives each function its own anyway.
        if (compiler != PGO_RUSTC && !pk_vec_push(flags, "-ffunction-sections")) return false;
        return !pgo->order.flag || pk_vec_push(flags, pgo->order.flag);
    }
    // BOLT moves functions only if their relocations are kept, and cannot follow those that gcc has split.
    if (compiler == PGO_GCC && !pk_vec_push(flags, "-fno-reorder-blocks-and-partition")) return false;
    return pk_vec_push(flags, compiler == PGO_RUSTC ? "-Clink-arg=-Wl,--emit-relocs" : "-Wl,--emit-relocs");
}

bool pgo_list_build_flags(struct pgo *pgo, enum pgo_stage stage, struct pgo_paths paths, cli_strings *flags) {
    if (!pgo_list_flags(pgo->recipe, stage, paths, flags, &pgo->arena)) return false;
    if (stage != PGO_USE) return true;
    if (pgo->flags->lto && !add_lto_flags(pgo, flags)) return false;
    return !pgo->flags->layout || add_layout_flags(pgo, flags);
}

/* One compiler gets the flags. Two would need two runtimes in a link that only one of them makes. */
static bool handle_compiler(struct build *build, const struct pgo_job *job, struct pk_exec_edit *edit,
                            struct pk_error *err) {
    struct pgo *pgo = build->pgo;
    if (!job->compiles && !job->links) return true;
    if (!pgo->recipe && !pgo_choose_recipe(pgo, job->compiler, err)) return false;
    build->n_compiled[job->compiler] += job->compiles;
    if (job->compiler != pgo->recipe->compiler) return true;
    build->n_optimised += job->compiles && job->optimises;
    if (job->output && pk_intern(&pgo->outputs, pk_str_of(job->output)) == PK_NO_ID)
        return pk_fail_nomem(err);

    if (!build->flags.count && !pgo_list_build_flags(pgo, build->stage, pgo->paths, &build->flags))
        return pk_fail_nomem(err);
    if (build->stage == PGO_TRAIN) pgo->holds_training_build = true;
    const char **words = pk_arena_array(&build->arena, const char *, build->flags.count + 1);
    if (!words) return pk_fail_nomem(err);
    size_t n_words = 0;
    for (size_t i = 0; i < build->flags.count; i++)
        if (pgo_job_takes(job, build->flags.items[i])) words[n_words++] = build->flags.items[i];
    edit->words = words;
    edit->n_words = n_words;
    edit->position = job->end_of_flags;
    return true;
}

static bool handle_job(struct build *build, const struct pk_exec *exec, const struct pgo_job *job,
                       struct pk_exec_edit *edit, struct pk_error *err) {
    for (size_t i = 0; i < job->trees.count; i++)
        if (!pgo_outdate_tree(build->pgo, job->trees.items[i], err)) return false;
    build->pgo->has_installed |= job->installs;
    // A cache would answer from before the flags, and keep what they made for later builds.
    if (job->tool == PGO_CCACHE) edit->setting = "CCACHE_DISABLE=1";
    if (job->tool == PGO_REMOTE_TOOL && !build->remote_tool)
        build->remote_tool = pgo_text(build->pgo, "%s", strrchr(exec->path, '/') + 1);
    // What a compiler starts, such as the C compiler that links for rustc, is part of its own work.
    edit->stops_watching = job->tool == PGO_COMPILER || job->tool == PGO_REMOTE_TOOL;
    return job->tool != PGO_COMPILER || handle_compiler(build, job, edit, err);
}

static bool on_exec(void *context, const struct pk_exec *exec, struct pk_exec_edit *edit,
                    struct pk_error *err) {
    struct build *build = context;
    struct pgo_job job;
    pk_arena_reset(&build->arena);
    bool ok = pgo_examine(exec, &job, &build->arena, err);
    if (ok) ok = handle_job(build, exec, &job, edit, err);
    pk_vec_deinit(&job.trees);
    return ok;
}

static bool run_build(struct build *build, struct pk_error *err) {
    struct pgo *pgo = build->pgo;
    struct pk_os_command command = {
        .words = (const char *const[]){"/bin/sh", "-c", pgo->flags->build},
        .n_words = 3,
        // For the instrumented tools that a build runs, whose counts are then thrown away.
        .settings =
            (const char *const[]){pgo_text(pgo, "LLVM_PROFILE_FILE=%s/%%m.profraw", pgo->paths.counts)},
        .n_settings = 1,
        .prints_to_stderr = true,
    };
    // CMake does not install a file whose date is within a second of the installed one's.
    if (pgo->has_installed) pk_os_sleep_ms(PK_MS_PER_SECOND);
    bool ok = pgo_outdate_known(pgo, err);
    // Afterwards, a file is this build's exactly if it is not older than last_build_ns.
    pgo->last_build_ns = pk_os_calendar_ns();
    if (!pgo->first_build_ns) pgo->first_build_ns = pgo->last_build_ns;
    pk_os_sleep_ms(FILE_CLOCK_TICK_MS + 1);
    if (ok) ok = pk_intercept(&command, on_exec, build, &pgo->exit, err);
    pgo_restore_files(pgo);
    return ok && pgo_check_exit(pgo, pgo->flags->build, err);
}

/* ---- Whether the flags took effect ---- */

static bool fail_without_compiler(const struct build *build, struct pk_error *err) {
    const struct pgo *pgo = build->pgo;
    const char *compiler = pgo->recipe ? pgo_compiler_name(pgo->recipe->compiler) : "clang, gcc or rustc";
    if (build->remote_tool)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "the build ignored the flags: it compiles through %s, where they cannot reach; turn "
                       "that off, or give the build the flags of 'profkit flags --pgo=train'",
                       build->remote_tool);
    return pk_fail(
        err, PK_ERR_ARGUMENT,
        "the build ignored the flags: '%s' compiled nothing with %s. If it thinks that it is up to "
        "date, make it clean first; if it compiles in a container or a server, run profkit there",
        pgo->flags->build, compiler);
}

static void warn_of_old_outputs(const struct pgo *pgo) {
    size_t n_old = 0;
    const char *example = NULL;
    for (size_t i = 0; i < pgo->outputs.strings.count; i++) {
        const char *path = pgo->outputs.strings.items[i].ptr;
        struct pk_os_status status;
        if (!pk_os_status(path, &status) || status.kind != PK_OS_REGULAR) continue;
        if (status.modified_ns < pgo->last_build_ns && n_old++ == 0) example = path;
    }
    if (n_old)
        cli_warning("the build did not make %s again (%zu such in all), so that still has the flags of an "
                    "earlier step; make the build command clean first",
                    pgo_short_path(example), n_old);
}

static bool check_build(const struct build *build, struct pk_error *err) {
    const struct pgo *pgo = build->pgo;
    if (!pgo->recipe || build->n_compiled[pgo->recipe->compiler] == 0)
        return fail_without_compiler(build, err);
    enum pgo_compiler chosen = pgo->recipe->compiler;
    if (build->n_optimised == 0)
        return pk_fail(
            err, PK_ERR_ARGUMENT, "the build does not optimise, so a profile cannot help it; use %s",
            chosen == PGO_RUSTC ? "cargo's --release" : "-O2, or CMake's -DCMAKE_BUILD_TYPE=Release");
    bool is_for_training = build->stage == PGO_TRAIN || build->stage == PGO_RETRAIN;
    fprintf(stderr, "%s ran %zu time%s to compile%s%s.\n", pgo_compiler_name(chosen),
            build->n_compiled[chosen], build->n_compiled[chosen] == 1 ? "" : "s",
            is_for_training ? ", for " : "", is_for_training ? pgo->recipe->title : "");
    warn_of_old_outputs(pgo);
    if (build->stage != PGO_TRAIN) return true;
    for (enum pgo_compiler other = PGO_CLANG; other < PGO_N_COMPILERS; other++)
        if (other != chosen && build->n_compiled[other] && !pgo->flags->compiler)
            cli_warning("only what %s compiles is optimised, but the build uses %s too; --compiler chooses",
                        pgo_compiler_name(chosen), pgo_compiler_name(other));
    if (build->remote_tool)
        cli_warning("what the build compiles through %s is not optimised; turn that off", build->remote_tool);
    return true;
}

bool pgo_build(struct pgo *pgo, enum pgo_stage stage, struct pk_error *err) {
    struct build build = {.pgo = pgo, .stage = stage};
    bool ok = run_build(&build, err);
    if (!ok && stage == PGO_USE && pgo->flags->lto && pgo->exit.status != 0)
        pk_error_prefix(err, "with --lto, which not every project can take%s",
                        pgo->recipe->compiler == PGO_CLANG ? ", nor clang before 18" : "");
    if (ok) ok = check_build(&build, err);
    if (ok && stage == PGO_USE) pgo->holds_training_build = false;
    if (ok) ok = pgo_find_linked(pgo, err);
    pk_vec_deinit(&build.flags);
    pk_arena_deinit(&build.arena);
    return ok;
}
