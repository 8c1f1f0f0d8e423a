/* Runs the training command, and turns what it leaves into the profile. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/gen_flags.h"
#include "cli/commands/pgo.h"
#include "object/object.h"
#include "os/copy.h"
#include "os/directory.h"
#include "profkit/gen.h"
#include "profkit/pipeline.h"

#define WRONG_PROGRAM_ADVICE                                                                                 \
    "it must run a program that the build makes, and not an installed copy or one that it compiles itself"

static bool is_sampled(const struct pgo *pgo) {
    return pgo->recipe->source == PGO_BRANCHES || pgo->recipe->source == PGO_BRANCHES_AND_CALLS;
}

const char *pgo_recording_path(struct pgo *pgo) {
    return pgo_text(pgo, "%s/perf.data", pgo->paths.counts);
}

bool pgo_train(struct pgo *pgo, enum pgo_stage stage, struct pk_error *err) {
    char profkit[PK_OS_PATH_BYTES];
    if (!pk_os_own_path(profkit)) return pk_fail_errno(err, "profkit", "find this program");
    pgo_empty_directory(pgo->paths.counts);
    bool needs_calls = stage == PGO_TRAIN && pgo->recipe->source == PGO_BRANCHES_AND_CALLS;
    const char *call_stacks = needs_calls ? "-g=true" : "-g=false";
    const char *recorded[] = {profkit,   "record", call_stacks,      "-o", pgo_recording_path(pgo), "--",
                              "/bin/sh", "-c",     pgo->flags->train};
    bool is_recorded = stage == PGO_USE || (stage != PGO_PLAIN && is_sampled(pgo));
    size_t n_words = is_recorded ? PK_COUNT_OF(recorded) : 3;
    // With %m, each program adds to one file of its own, however often it runs.
    const char *setting = pgo_text(pgo, "LLVM_PROFILE_FILE=%s/%%m.profraw", pgo->paths.counts);
    struct pk_os_command command = {
        .words = recorded + PK_COUNT_OF(recorded) - n_words,
        .n_words = n_words,
        .settings = &setting,
        .n_settings = 1,
        .prints_to_stderr = true,
    };
    if (!pk_os_run(&command, &pgo->exit, err)) return false;
    return pgo_check_exit(pgo, pgo->flags->train, err);
}

static bool merge_into_profile(const struct pgo *pgo, const cli_strings *inputs, struct pk_error *err) {
    struct pk_merge_opts opts = {.size = sizeof opts,
                                 .warn = cli_print_warning,
                                 .cancel = pgo_is_asked_to_stop,
                                 .paths = inputs->items,
                                 .n_paths = inputs->count,
                                 .failure_mode = PK_FAIL_IF_ALL,
                                 .output = pgo->paths.profile};
    pk_merge *merge = pk_merge_open(NULL, 0, &opts, err);
    if (!merge) return false;
    bool ok = pk_merge_run(merge, err) && pk_merge_write(merge, err);
    pk_merge_close(merge);
    return ok;
}

/* ---- Instrumentation ---- */

static bool fail_without_counts(const struct pgo *pgo, struct pk_error *err) {
    return pk_fail(err, PK_ERR_LOSS,
                   "'%s' left no counts: " WRONG_PROGRAM_ADVICE
                   ", and that program must exit normally; for one that is killed, use --method=lines",
                   pgo->flags->train);
}

static bool merge_raw_profiles(struct pgo *pgo, enum pgo_stage stage, cli_strings *files,
                               struct pk_error *err) {
    if (!pgo_list_files(pgo, pgo->paths.counts, ".profraw", files, err)) return false;
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct pk_os_status status;
        if (pk_os_status(files->items[i], &status)) size_bytes += status.size_bytes;
    }
    if (size_bytes == 0) return fail_without_counts(pgo, err);
    fprintf(stderr, "Programs and libraries that ran: %zu.\n", files->count);
    if (stage == PGO_RETRAIN && !pk_vec_push(files, pgo->paths.profile)) return pk_fail_nomem(err);
    return merge_into_profile(pgo, files, err);
}

static bool copy_gcda_file(struct pgo *pgo, const char *path, struct pk_error *err) {
    const char *copy = pgo_text(pgo, "%s%s", pgo->paths.profile, path + strlen(pgo->paths.counts));
    struct pk_str directory = {0}, name;
    pk_str_cut_last(pk_str_of(copy), '/', &directory, &name);
    if (pk_os_make_directories(pgo_text(pgo, "%.*s", PK_STR_ARGS(directory))) && pk_os_copy_file(path, copy))
        return true;
    return pk_fail_errno(err, copy, "write");
}

static bool keep_gcda_files(struct pgo *pgo, cli_strings *files, struct pk_error *err) {
    if (!pgo_list_files(pgo, pgo->paths.counts, ".gcda", files, err)) return false;
    size_t n_new = files->count;
    if (n_new == 0) return fail_without_counts(pgo, err);
    fprintf(stderr, "Object files in the programs and libraries that ran: %zu.\n", n_new);
    // gcc would take an earlier training's counts for the files that this one lacks.
    if (!pgo_list_files(pgo, pgo->paths.profile, ".gcda", files, err)) return false;
    for (size_t i = n_new; i < files->count; i++)
        if (!pk_os_remove(files->items[i])) return pk_fail_errno(err, files->items[i], "remove");
    for (size_t i = 0; i < n_new; i++)
        if (!copy_gcda_file(pgo, files->items[i], err)) return false;
    return true;
}

/* ---- Sampling ---- */

/* Copies of one program would count its samples twice, and a stripped one cannot use them. */
static bool is_new_build(const char *path, struct pk_interner *seen) {
    struct pk_error ignored;
    struct pk_object *object = pk_object_open(path, NULL, &ignored);
    if (!object) return false;
    struct pk_str id = object->build_id.len ? object->build_id : pk_str_of(strrchr(path, '/'));
    bool is_new = pk_object_has_dwarf(object) && pk_interner_find(seen, id) == PK_NO_ID;
    if (is_new) pk_intern(seen, id);
    pk_object_close(object);
    return is_new;
}

/* Adds the binary's profile to `profiles`, unless it did not run, and raises `*hot_count` to that profile's.
 */
static bool convert_samples(struct pgo *pgo, const char *binary, cli_strings *profiles, uint64_t *hot_count,
                            struct pk_error *err) {
    struct pk_gen_opts opts = {.size = sizeof opts,
                               .cancel = pgo_is_asked_to_stop,
                               .compiler = PK_GEN_FOR_BUILDER,
                               .fit_counts = {true, 1}};
    pk_gen *gen = pk_gen_open(binary, &opts, err);
    if (!gen) return false;
    const char *profile = pgo_text(pgo, "%s/%zu.afdo", pgo->paths.counts, profiles->count);
    bool ok = pk_gen_add_recording(gen, pgo_recording_path(pgo), err);
    if (ok) ok = pk_gen_write(gen, profile, NULL, err);
    if (ok) {
        const struct pk_gen_account *account = pk_gen_get_account(gen);
        fprintf(stderr, "%s: %s samples\n", pk_excerpt(pk_str_of(pgo_short_path(binary))).text,
                pk_grouped(account->n_used).text);
        *hot_count = PK_MAX(*hot_count, account->hot_count);
        ok = pk_vec_push(profiles, profile) || pk_fail_nomem(err);
    } else {
        // It has no samples, or other builds of the same name have them.
        ok = err->code == PK_ERR_LOSS || err->code == PK_ERR_INCOMPATIBLE;
    }
    pk_gen_close(gen);
    return ok;
}

static bool convert_recording(struct pgo *pgo, cli_strings *profiles, struct pk_error *err) {
    struct pk_interner seen = {0};
    uint64_t hot_count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < pgo->linked.count; i++)
        if (is_new_build(pgo->linked.items[i], &seen))
            ok = convert_samples(pgo, pgo->linked.items[i], profiles, &hot_count, err);
    bool has_debug_information = seen.strings.count > 0;
    pk_interner_deinit(&seen);
    if (!ok) return false;
    if (!has_debug_information)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "the build strips its programs, and sampling needs their debug information; turn "
                       "that off, or use --method=instr");
    if (profiles->count == 0)
        return pk_fail(err, PK_ERR_LOSS, "'%s' left no samples: " WRONG_PROGRAM_ADVICE ", for some seconds",
                       pgo->flags->train);
    if (hot_count < CLI_MIN_HOT_COUNT)
        cli_warning("the samples are too few; train for longer, or use --method=instr");
    return merge_into_profile(pgo, profiles, err);
}

bool pgo_make_profile(struct pgo *pgo, enum pgo_stage stage, struct pk_error *err) {
    cli_strings files = {0};
    bool ok;
    if (is_sampled(pgo))
        ok = convert_recording(pgo, &files, err);
    else if (pgo->recipe->source == PGO_GCDA_FILES)
        ok = keep_gcda_files(pgo, &files, err);
    else
        ok = merge_raw_profiles(pgo, stage, &files, err);
    pk_vec_deinit(&files);
    return ok;
}
