/* Opening and merging files. stage.h says how. */
#include "sample/merging/load.h"

#include "base/loss.h"
#include "sample/merging/stage.h"
#include "sample/transforms/transform.h"

struct loader {
    struct pk_sample_read_opts opts;
    struct pk_sample_stage stage;
    pk_sample_profile *profile;
};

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

pk_sample_profile *pk_sample_load(const char *path, const struct pk_sample_read_opts *opts,
                                  struct pk_sample_file *file, struct pk_error *err) {
    struct loader loader;
    bool ok = start(&loader, opts, err);
    loader.opts.contents = &loader.opts.content;
    loader.opts.failure_mode = PK_FAIL_IF_ANY;
    loader.stage.file = file;
    if (ok) ok = pk_sample_read_inputs(&loader.stage, &(struct pk_merge_input){path, 1}, 1, err);
    return finish(&loader, ok, err);
}

pk_sample_profile *pk_sample_open(const char *path, const struct pk_sample_read_opts *opts,
                                  struct pk_error *err) {
    struct pk_sample_file file = {0};
    pk_sample_profile *profile = pk_sample_load(path, opts, &file, err);
    pk_sample_file_deinit(&file);
    return profile;
}

pk_sample_profile *pk_sample_merge(const struct pk_merge_input *inputs, size_t n_inputs,
                                   const struct pk_sample_read_opts *opts, struct pk_merge_loss *loss,
                                   struct pk_error *err) {
    struct loader loader;
    struct pk_merge_loss own_loss;
    if (!loss) loss = &own_loss;
    *loss = (struct pk_merge_loss){0};
    bool ok = start(&loader, opts, err);
    loader.stage.loss = loss;
    if (ok) ok = pk_sample_read_inputs(&loader.stage, inputs, n_inputs, err);
    if (ok) ok = pk_loss_is_tolerated(loss, loader.opts.failure_mode, err);
    return finish(&loader, ok, err);
}
