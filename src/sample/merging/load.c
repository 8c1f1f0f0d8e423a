/* Opening and merging files: each in turn is staged by its format's reader, checked against those before it,
 * and committed. */
#include "sample/merging/load.h"

#include "base/loss.h"
#include "sample/copies.h"
#include "sample/merging/stage.h"
#include "sample/transforms/transform.h"

struct loader {
    struct pk_sample_read_opts opts;
    struct pk_sample_stage stage;
    pk_sample_profile *profile;
    const char *first_path; /* of the first input that had functions */
};

void pk_sample_file_deinit(struct pk_sample_file *file) {
    pk_vec_deinit(&file->sections);
    *file = (struct pk_sample_file){0};
}

bool pk_sample_file_summarize(struct pk_sample_file *file, const pk_sample_profile *profile, bool by_context,
                              struct pk_error *err) {
    if (file->has_summary && file->summary.n_cutoffs) return true;
    return pk_sample_summarize(profile, profile->functions.items, profile->functions.count, by_context,
                               &file->summary, err);
}

static bool start(struct loader *loader, const struct pk_sample_read_opts *opts, struct pk_error *err) {
    *loader = (struct loader){0};
    if (!pk_opts_copy(&loader->opts, sizeof loader->opts, opts, err)) return false;
    if ((unsigned)loader->opts.pass > PK_SAMPLE_PASS_3)
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no discriminator pass %u",
                       (unsigned)loader->opts.pass);
    if ((unsigned)loader->opts.failure_mode > PK_FAIL_NEVER)
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no failure mode %u",
                       (unsigned)loader->opts.failure_mode);
    loader->profile = pk_sample_create(0, err);
    if (!loader->profile) return false;
    loader->profile->n_threads = loader->opts.n_threads;
    pk_sample_set_warn(loader->profile, loader->opts.warn, loader->opts.warn_context);
    return pk_sample_stage_init(&loader->stage, loader->profile, &loader->opts, err);
}

static pk_sample_profile *finish(struct loader *loader, bool ok, struct pk_error *err) {
    pk_sample_stage_deinit(&loader->stage);
    if (ok) ok = pk_interner_index(&loader->profile->names) || pk_fail_nomem(err);
    if (ok && pk_sample_resolve_md5s(loader->profile, err)) return loader->profile;
    pk_sample_close(loader->profile);
    return NULL;
}

static bool read_by_type(struct pk_sample_stage *stage, struct pk_error *err) {
    switch (stage->file->type) {
    case PK_FILE_EMPTY: return true;
    case PK_FILE_INSTR_TEXT: // perhaps only its first line is wrong, and the reader says how
    case PK_FILE_SAMPLE_TEXT: return pk_sample_read_text(stage, err);
    case PK_FILE_SAMPLE_BINARY:
    case PK_FILE_SAMPLE_COMPACT: return pk_sample_read_binary(stage, err);
    case PK_FILE_SAMPLE_EXTBINARY: return pk_sample_read_extbinary(stage, err);
    case PK_FILE_SAMPLE_GCC: return pk_sample_read_gcc(stage, err);
    default: return pk_fail_foreign(err, stage->file->type, "a sample profile");
    }
}

static bool stage_file(struct pk_sample_stage *stage, const char *path, struct pk_str content,
                       struct pk_sample_file *file, struct pk_error *err) {
    pk_sample_stage_begin(stage);
    stage->file = file;
    bool ok = pk_input_open_content(&stage->in, path, content, err);
    file->size_bytes = stage->in.size;
    if (ok) ok = pk_filetype_of(&stage->in, &file->type, err);
    if (ok) ok = read_by_type(stage, err);
    return ok || pk_fail_in(err, path);
}

/* ---- Copies of inlinees; see copies.h ---- */

static bool summary_omits_inlinees(const struct pk_sample_stage *stage) {
    if (!stage->may_hide_copies || !stage->file->has_summary) return false;
    uint64_t n_lines = 0;
    bool has_inlinees = false;
    for (size_t i = 0; i < stage->pieces.count; i++) {
        n_lines += stage->pieces.items[i].n_lines;
        has_inlinees |= stage->pieces.items[i].has_inlinees;
    }
    return has_inlinees && n_lines == stage->file->summary.n_counts;
}

static bool list_staged(const struct pk_sample_stage *stage, pk_sample_functions *functions) {
    for (size_t i = 0; i < stage->pieces.count; i++) {
        const struct pk_sample_piece *piece = &stage->pieces.items[i];
        for (size_t j = 0; j < piece->functions.count; j++) {
            if (!pk_vec_push(functions, piece->functions.items[j].function)) return false;
        }
    }
    return true;
}

static bool mark_copies(struct pk_sample_stage *stage, struct pk_error *err) {
    if (!summary_omits_inlinees(stage)) return true;
    pk_sample_functions staged = {0};
    bool are_copies = false;
    bool ok = list_staged(stage, &staged) && pk_sample_have_bases(staged.items, staged.count, &are_copies);
    for (size_t i = 0; are_copies && i < staged.count; i++) pk_sample_mark_copies(staged.items[i]);
    pk_vec_deinit(&staged);
    return ok || pk_fail_nomem(err);
}

/* ---- Adding an input ---- */

static bool has_functions(const struct pk_sample_stage *stage) {
    for (size_t i = 0; i < stage->pieces.count; i++)
        if (stage->pieces.items[i].functions.count) return true;
    return false;
}

static bool check_trait(const struct loader *loader, unsigned trait, const char *with, const char *without,
                        struct pk_error *err) {
    bool has_trait = loader->stage.traits & trait;
    if (has_trait == ((loader->profile->traits & trait) != 0)) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE, "%s %s, but %s %s; they cannot be merged", loader->stage.in.path,
                   has_trait ? with : without, loader->first_path, has_trait ? without : with);
}

/* An input without functions goes with any other. */
static bool check_kind(const struct loader *loader, struct pk_error *err) {
    if (!loader->first_path || !has_functions(&loader->stage)) return true;
    if (!check_trait(loader, PK_SAMPLE_PROBES, "counts pseudo-probes", "counts lines", err)) return false;
    return check_trait(loader, PK_SAMPLE_CONTEXTS, "has calling contexts", "has no calling contexts", err);
}

static void remember_format(pk_sample_profile *profile, const struct pk_sample_file *file) {
    if (file->type != PK_FILE_SAMPLE_GCC) {
        profile->has_llvm_input = true;
        return;
    }
    // The version "407*" is the oldest, although its number is the largest.
    uint32_t before = profile->gcov_version, now = file->gcov_version;
    if (!before || before == PK_SAMPLE_GCOV_407 || (now != PK_SAMPLE_GCOV_407 && now > before))
        profile->gcov_version = now;
}

static bool add_staged(struct loader *loader, struct pk_error *err) {
    const unsigned kind = PK_SAMPLE_CONTEXTS | PK_SAMPLE_PROBES;
    struct pk_sample_stage *stage = &loader->stage;
    bool has_samples = has_functions(stage);
    if (has_samples && !loader->first_path) {
        loader->first_path = stage->in.path;
        loader->profile->traits &= ~kind;
    }
    if (!has_samples && loader->first_path) stage->traits &= ~kind;
    // A file in gcc's format counts even without functions, so that a merge of only such files keeps it.
    if (has_samples || stage->file->type == PK_FILE_SAMPLE_GCC) remember_format(loader->profile, stage->file);
    if (has_samples && !(stage->traits & PK_SAMPLE_PARTIAL)) loader->profile->has_whole_input = true;
    if (!mark_copies(stage, err)) return false;
    return pk_sample_commit(stage, err) || pk_fail_in(err, stage->in.path);
}

pk_sample_profile *pk_sample_load(const char *path, const struct pk_sample_read_opts *opts,
                                  struct pk_sample_file *file, struct pk_error *err) {
    struct loader loader;
    bool ok = start(&loader, opts, err);
    if (ok) ok = stage_file(&loader.stage, path, loader.opts.content, file, err);
    if (ok) ok = add_staged(&loader, err);
    return finish(&loader, ok, err);
}

pk_sample_profile *pk_sample_open(const char *path, const struct pk_sample_read_opts *opts,
                                  struct pk_error *err) {
    struct pk_sample_file file = {0};
    pk_sample_profile *profile = pk_sample_load(path, opts, &file, err);
    pk_sample_file_deinit(&file);
    return profile;
}

static bool merge_input(struct loader *loader, struct pk_merge_input input, struct pk_str content,
                        struct pk_merge_loss *loss, struct pk_error *err) {
    struct pk_sample_file file = {0};
    loader->stage.weight = input.weight ? input.weight : 1;
    // Where a bad input fails the merge anyway, pieces are added while they are in the cache. The first input
    // gains nothing from that, as its functions become the result without being copied.
    loader->stage.adds_early = loader->opts.failure_mode == PK_FAIL_IF_ANY && loader->first_path &&
                               !pk_sample_is_selecting(&loader->stage);
    bool is_usable = stage_file(&loader->stage, input.path, content, &file, err) && check_kind(loader, err);
    bool ok = is_usable ? add_staged(loader, err) : pk_loss_blames_input(err);
    if (ok) pk_loss_count(loss, file.size_bytes, is_usable ? NULL : err, loader->profile->warner);
    pk_sample_file_deinit(&file);
    return ok;
}

pk_sample_profile *pk_sample_merge(const struct pk_merge_input *inputs, size_t n_inputs,
                                   const struct pk_sample_read_opts *opts, struct pk_merge_loss *loss,
                                   struct pk_error *err) {
    struct loader loader;
    struct pk_merge_loss own_loss;
    if (!loss) loss = &own_loss;
    *loss = (struct pk_merge_loss){0};
    bool ok = start(&loader, opts, err);
    struct pk_job job = loader.stage.job;
    loader.stage.job.progress = NULL; // a merge counts inputs, not their pieces
    for (size_t i = 0; ok && i < n_inputs; i++) {
        struct pk_str content = loader.opts.contents ? loader.opts.contents[i] : (struct pk_str){0};
        ok = merge_input(&loader, inputs[i], content, loss, err);
        if (ok) ok = pk_job_advance(&job, i + 1, n_inputs, err);
    }
    if (ok) ok = pk_loss_is_tolerated(loss, loader.opts.failure_mode, err);
    return finish(&loader, ok, err);
}
