#include "gen/finish.h"

#include "base/cutoffs.h"
#include "gen/formats.h"
#include "gen/preinline.h"

static bool summarize(const struct pk_build *build, struct pk_sample_summary *summary) {
    const pk_sample_functions *functions = pk_sample_functions_of(build->profile);
    return pk_sample_summarize_at(build->profile, functions->items, functions->count, false,
                                  pk_default_cutoffs, PK_N_DEFAULT_CUTOFFS, build->gen->opts.n_threads,
                                  summary, build->err);
}

static bool find_thresholds(const struct pk_build *build, struct pk_sample_summary *summary,
                            struct pk_sample_thresholds *thresholds) {
    const struct pk_gen_opts *opts = &build->gen->opts;
    uint64_t hot = pk_setting_or(opts->hot_cutoff, PK_CUTOFF_HOT);
    uint64_t cold = pk_setting_or(opts->cold_cutoff, PK_CUTOFF_COLD);
    if (!summarize(build, summary)) return false;
    if (!pk_sample_summary_threshold(summary, hot, &thresholds->hot, build->err)) return false;
    if (!pk_sample_summary_threshold(summary, cold, &thresholds->cold, build->err)) return false;
    thresholds->hot = pk_setting_or(opts->hot_count, thresholds->hot);
    thresholds->cold = pk_setting_or(opts->cold_count, thresholds->cold);
    return true;
}

static bool finish_contexts(struct pk_build *build) {
    const struct pk_gen_opts *opts = &build->gen->opts;
    struct pk_sample_summary summary;
    struct pk_sample_thresholds thresholds;
    if (!find_thresholds(build, &summary, &thresholds)) return false;
    if (!opts->no_preinliner && !pk_preinline(build, &summary, thresholds.cold)) return false;
    /* What the pre-inliner chose stays, however cold, unless merging is asked for. */
    struct pk_sample_trim_opts trim = {.size = sizeof trim,
                                       .cold_count = thresholds.hot,
                                       .n_frames = opts->cold_context_frames,
                                       .merge = pk_setting_or(opts->merge_cold_contexts, opts->no_preinliner),
                                       .trim = opts->trim_cold,
                                       .only_base = !opts->no_preinliner};
    if (!pk_sample_trim_cold(build->profile, &trim, build->err)) return false;
    if (opts->keep_contexts) return true;
    return pk_sample_nest(build->profile, opts->merged_bases, build->err);
}

static bool finish_plain(struct pk_build *build) {
    pk_sample_profile *profile = build->profile;
    if (!build->gen->opts.trim_cold) return true;
    struct pk_sample_summary summary;
    struct pk_sample_thresholds thresholds;
    if (!find_thresholds(build, &summary, &thresholds)) return false;
    struct pk_sample_trim_opts trim = {.size = sizeof trim, .cold_count = thresholds.cold, .trim = true};
    return pk_sample_trim_cold(profile, &trim, build->err);
}

/* Every C++ file has its own initialisers under these names, so their samples are a mixture that fits
 * none. */
static bool is_ambiguous(struct pk_str name) {
    return pk_str_starts_with(name, PK_STR("__cxx_global_var_init")) ||
           pk_str_starts_with(name, PK_STR("__tls_init"));
}

static void mark_inlined(pk_sample_function *function) {
    pk_sample_add_attributes(function, PK_SAMPLE_SHOULD_INLINE);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) mark_inlined(call->inlinee);
}

static void mark_all_inlined(pk_sample_profile *profile) {
    pk_sample_add_traits(profile, PK_SAMPLE_PREINLINED);
    const pk_sample_functions *functions = pk_sample_functions_of(profile);
    for (size_t i = 0; i < functions->count; i++) mark_inlined(functions->items[i]);
}

static bool list_symbols(struct pk_build *build) {
    const struct pk_program *program = build->program;
    for (size_t i = 0; i < program->n_parts; i++) {
        struct pk_str name =
            pk_program_name(program, pk_program_function_at(program, program->parts[i].start));
        if (!pk_sample_add_symbol(build->profile, name, build->err)) return false;
    }
    return true;
}

bool pk_build_finish(struct pk_build *build) {
    const pk_gen *gen = build->gen;
    bool has_contexts = pk_sample_traits(build->profile) & PK_SAMPLE_CONTEXTS;
    if (!(has_contexts ? finish_contexts(build) : finish_plain(build))) return false;
    pk_sample_drop_named(build->profile, is_ambiguous);
    if (gen->opts.mark_preinlined) mark_all_inlined(build->profile);
    if (gen->opts.list_symbols && gen->format->sample_format == PK_SAMPLE_EXTBINARY)
        return list_symbols(build);
    return true;
}
