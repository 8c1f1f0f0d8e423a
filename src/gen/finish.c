/* The last steps, which turn all that was counted into what the compiler should see. */
#include "base/cutoffs.h"
#include "gen/gen.h"

static bool find_thresholds(const struct pk_build *build, struct pk_sample_thresholds *thresholds) {
    const struct pk_gen_opts *opts = &build->gen->opts;
    if (!pk_sample_compute_thresholds(
            build->profile, (unsigned)pk_setting_or(opts->hot_cutoff, PK_CUTOFF_HOT),
            (unsigned)pk_setting_or(opts->cold_cutoff, PK_CUTOFF_COLD), thresholds, build->err))
        return false;
    thresholds->hot = pk_setting_or(opts->hot_count, thresholds->hot);
    thresholds->cold = pk_setting_or(opts->cold_count, thresholds->cold);
    return true;
}

static bool finish_contexts(struct pk_build *build) {
    const struct pk_gen_opts *opts = &build->gen->opts;
    struct pk_sample_thresholds thresholds;
    if (!find_thresholds(build, &thresholds) ||
        (!opts->no_preinliner && !pk_preinline(build, thresholds.cold)))
        return false;
    /* What the pre-inliner chose stays, however cold, unless merging is asked for. */
    struct pk_sample_trim_opts trim = {.size = sizeof trim,
                                       .cold_count = thresholds.hot,
                                       .n_frames = opts->cold_context_frames,
                                       .merge = pk_setting_or(opts->merge_cold_contexts, opts->no_preinliner),
                                       .trim = opts->trim_cold,
                                       .only_base = !opts->no_preinliner};
    return pk_sample_trim_cold(build->profile, &trim, build->err) &&
           (opts->keep_contexts || pk_sample_nest(build->profile, opts->merged_bases, build->err));
}

static bool finish_plain(struct pk_build *build) {
    pk_sample_profile *profile = build->profile;
    if (!build->gen->opts.trim_cold) return true;
    struct pk_sample_thresholds thresholds;
    if (!find_thresholds(build, &thresholds)) return false;
    struct pk_sample_trim_opts trim = {.size = sizeof trim, .cold_count = thresholds.cold, .trim = true};
    return pk_sample_trim_cold(profile, &trim, build->err);
}

/* Every C++ file has its own initialisers under these names, so their samples are a mixture that fits
 * none. */
static bool is_ambiguous(const pk_sample_profile *profile, uint32_t name) {
    struct pk_str text = pk_sample_name(profile, name);
    return pk_str_starts_with(text, PK_STR("__cxx_global_var_init")) ||
           pk_str_starts_with(text, PK_STR("__tls_init"));
}

static void drop_ambiguous_inlinees(const pk_sample_profile *profile, pk_sample_function *function) {
    uint32_t n_kept = 0;
    for (PK_SAMPLE_EACH(call, function->inlinees)) {
        if (is_ambiguous(profile, call->name)) continue;
        drop_ambiguous_inlinees(profile, call->inlinee);
        function->inlinees.items[n_kept++] = *call;
    }
    function->inlinees.count = n_kept;
}

static void drop_ambiguous(pk_sample_profile *profile) {
    for (size_t i = profile->functions.count; i-- > 0;) {
        pk_sample_function *function = profile->functions.items[i];
        if (is_ambiguous(profile, function->name))
            pk_sample_detach(profile, function);
        else
            drop_ambiguous_inlinees(profile, function);
    }
}

static void mark_inlined(pk_sample_function *function) {
    function->attributes |= PK_SAMPLE_SHOULD_INLINE;
    for (PK_SAMPLE_EACH(call, function->inlinees)) mark_inlined(call->inlinee);
}

static void mark_all_inlined(pk_sample_profile *profile) {
    profile->traits |= PK_SAMPLE_PREINLINED;
    for (size_t i = 0; i < profile->functions.count; i++) mark_inlined(profile->functions.items[i]);
}

static bool list_symbols(struct pk_build *build) {
    const struct pk_image *program = build->program;
    for (size_t i = 0; i < program->n_parts; i++) {
        struct pk_str name = pk_image_name(program, pk_image_function_at(program, program->parts[i].start));
        if (!pk_sample_add_symbol(build->profile, name, build->err)) return false;
    }
    return true;
}

bool pk_build_finish(struct pk_build *build) {
    if (!(build->profile->traits & PK_SAMPLE_CONTEXTS ? finish_contexts(build) : finish_plain(build)))
        return false;
    drop_ambiguous(build->profile);
    if (build->gen->opts.mark_preinlined) mark_all_inlined(build->profile);
    return !build->gen->opts.list_symbols || list_symbols(build);
}
