/* The generator's life: open a binary, add inputs, and make a profile or say why there is none. */
#include "gen/gen.h"

#include "base/cutoffs.h"
#include "base/job.h"

static bool check_cutoff(struct pk_setting cutoff, struct pk_error *err) {
    return pk_setting_or(cutoff, 0) <= PK_CUTOFF_COLD ||
           pk_fail(err, PK_ERR_ARGUMENT, "a cutoff is in millionths, and can be at most %d", PK_CUTOFF_COLD);
}

static bool check_options(const struct pk_gen_opts *opts, struct pk_error *err) {
    if ((unsigned)opts->compiler > PK_GEN_FOR_GCC_DISCRIMINATORS)
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no compiler %u", (unsigned)opts->compiler);
    return check_cutoff(opts->hot_cutoff, err) && check_cutoff(opts->cold_cutoff, err);
}

pk_gen *pk_gen_open(const char *binary, const struct pk_gen_opts *opts, struct pk_error *err) {
    pk_gen *gen = calloc(1, sizeof *gen);
    if (!gen) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (pk_opts_copy(&gen->opts, sizeof gen->opts, opts, err) && check_options(&gen->opts, err) &&
        pk_image_open(&gen->program, binary, &gen->opts, err)) {
        gen->warner = (struct pk_warner){gen->opts.warn, gen->opts.warn_context};
        return gen;
    }
    pk_gen_close(gen);
    return NULL;
}

void pk_gen_close(pk_gen *gen) {
    if (!gen) return;
    pk_map_deinit(&gen->hits);
    pk_map_deinit(&gen->vtable_loads);
    pk_counts_deinit(&gen->counts);
    pk_image_deinit(&gen->program);
    free(gen);
}

bool pk_gen_add_unsymbolized(pk_gen *gen, const char *path, struct pk_error *err) {
    return pk_counts_read(&gen->counts, &gen->program, &gen->opts, path, err);
}

const struct pk_gen_account *pk_gen_get_account(const pk_gen *gen) {
    return &gen->account;
}

static bool require_functions(const struct pk_image *program, struct pk_error *err) {
    if (program->dwarf || program->n_functions) return true;
    *err = program->no_dwarf;
    return false;
}

static bool fail_for_no_samples(const pk_gen *gen, struct pk_error *err) {
    const struct pk_gen_account *account = &gen->account;
    const char *path = gen->program.elf->path;
    struct pk_grouped n = pk_grouped(account->n_samples);
    if (account->n_samples == 0)
        return pk_fail(err, PK_ERR_LOSS,
                       "the input holds no samples; record a longer run, or sample more often");
    if (account->n_other_process == account->n_samples)
        return pk_fail(err, PK_ERR_LOSS, "none of the %s samples is of process %" PRIu64, n.text,
                       gen->opts.pid.value);
    if (account->n_unreadable == account->n_samples)
        return pk_fail(
            err, PK_ERR_LOSS,
            "none of the %s samples has addresses; text must come from `perf script --show-mmap-events "
            "-F ip,brstack`",
            n.text);
    /* Without symbols no code is decoded, so a stripped binary seems to have had no samples. */
    if (!require_functions(&gen->program, err)) return false;
    return pk_fail(
        err, PK_ERR_LOSS,
        "none of the %s samples is in the code of %s; if it is the right binary, record a run that "
        "spends more time in it",
        n.text, path);
}

/* Makes the counts ready for use. */
static bool settle_counts(pk_gen *gen, struct pk_error *err) {
    if (gen->hits.count && !pk_gen_estimate(gen, err)) return false;
    if (gen->counts.ranges.count + gen->counts.branches.count == 0) return fail_for_no_samples(gen, err);
    return pk_counts_sort(&gen->counts, err);
}

bool pk_gen_write_unsymbolized(pk_gen *gen, const char *path, struct pk_error *err) {
    return settle_counts(gen, err) && pk_counts_write(&gen->counts, &gen->program, &gen->opts, path, err);
}

static bool start_build(struct pk_build *build, pk_gen *gen, pk_sample_profile *profile,
                        struct pk_error *err) {
    *build = (struct pk_build){.gen = gen, .program = &gen->program, .profile = profile, .err = err};
    if (!profile || !require_functions(&gen->program, err)) return false;
    pk_sample_set_warn(profile, gen->opts.warn, gen->opts.warn_context);
    if (gen->program.is_flow_sensitive) profile->traits |= PK_SAMPLE_FLOW_SENSITIVE;
    build->is_sampled = calloc(gen->program.n_functions + 1, sizeof *build->is_sampled);
    return build->is_sampled || pk_fail_nomem(err);
}

static void end_build(struct pk_build *build) {
    free(build->is_sampled);
    pk_probes_deinit(&build->probes);
    pk_map_deinit(&build->profile_names);
    pk_map_deinit(&build->probe_names);
    pk_map_deinit(&build->callee_names);
    pk_vec_deinit(&build->spans);
}

static void mark_sampled(struct pk_build *build, uint64_t address) {
    uint32_t function = pk_image_function_at(build->program, address);
    if (function != PK_NO_ID) build->is_sampled[function] = true;
}

static void mark_counted_functions(struct pk_build *build) {
    const struct pk_counts *counts = &build->gen->counts;
    for (size_t i = 0; i < counts->ranges.count; i++) mark_sampled(build, counts->ranges.items[i].from);
    for (size_t i = 0; i < counts->branches.count; i++) {
        mark_sampled(build, counts->branches.items[i].from);
        mark_sampled(build, counts->branches.items[i].to);
    }
    for (uint32_t context = 0; build->program->uses_probes && context < counts->contexts.strings.count;
         context++) {
        size_t n;
        const uint64_t *calls = pk_counts_context(counts, context, &n);
        for (size_t i = 0; i < n; i++) mark_sampled(build, calls[i]);
    }
}

/* Reading only the probes of sampled functions saves most of the time and memory on a large binary. */
static bool read_probes(struct pk_build *build) {
    if (!build->program->uses_probes) return true;
    struct pk_probes probes = {0};
    bool ok = pk_image_read_probes(build->program, build->is_sampled, &probes, build->err);
    build->probes = probes;
    return ok;
}

static bool require_samples(const struct pk_build *build) {
    for (size_t i = 0; i < build->profile->functions.count; i++)
        if (build->profile->functions.items[i]->total) return true;
    const struct pk_image *program = build->program;
    if (build->gen->counts.ranges.count == 0)
        return pk_fail(
            build->err, PK_ERR_LOSS,
            "no sample has two branches in a row inside %s, so nothing tells which of its code ran",
            program->elf->path);
    return pk_fail(build->err, PK_ERR_LOSS,
                   "%s: the code that was sampled has no %s; compile all of it with %s", program->elf->path,
                   program->uses_probes ? "pseudo-probes" : "debug information",
                   program->uses_probes ? "-fpseudo-probe-for-profiling" : "-g");
}

static bool finish(struct pk_build *build) {
    return pk_build_finish(build) &&
           (build->profile->functions.count ||
            pk_fail(build->err, PK_ERR_LOSS, "the profile is empty once its cold functions are left out"));
}

pk_sample_profile *pk_gen_profile(pk_gen *gen, struct pk_error *err) {
    if (!settle_counts(gen, err)) return NULL;
    bool uses_probes = gen->program.uses_probes;
    if (gen->vtable_loads.count && (uses_probes || gen->counts.has_contexts)) {
        pk_error_set(err, PK_ERR_UNSUPPORTED,
                     "vtables can be counted only in a profile of lines without contexts");
        return NULL;
    }
    pk_sample_profile *profile = pk_sample_create(
        (gen->counts.has_contexts ? PK_SAMPLE_CONTEXTS : 0) | (uses_probes ? PK_SAMPLE_PROBES : 0), err);
    struct pk_build build;
    bool ok = start_build(&build, gen, profile, err);
    if (ok) mark_counted_functions(&build);
    ok = ok && read_probes(&build) &&
         (uses_probes ? pk_build_from_probes(&build) : pk_build_from_lines(&build)) &&
         require_samples(&build) && finish(&build);
    end_build(&build);
    if (ok) return profile;
    pk_sample_close(profile);
    return NULL;
}

static bool mark_named_functions(struct pk_build *build) {
    const pk_sample_profile *profile = build->profile;
    struct pk_map md5s = {0};
    bool ok = true;
    for (size_t i = 1; ok && i < profile->contexts.count; i++)
        ok = pk_map_put(&md5s, pk_sample_name_md5(pk_sample_name(profile, profile->contexts.items[i]->name)),
                        1);
    for (uint32_t function = 0; ok && function < build->program->n_functions; function++)
        build->is_sampled[function] =
            pk_map_get(&md5s, pk_name_hash(pk_image_name(build->program, function)));
    pk_map_deinit(&md5s);
    return ok || pk_fail_nomem(build->err);
}

bool pk_gen_refine(pk_gen *gen, pk_sample_profile *profile, struct pk_error *err) {
    struct pk_build build;
    bool ok = start_build(&build, gen, profile, err) && mark_named_functions(&build) && read_probes(&build) &&
              finish(&build);
    end_build(&build);
    return ok;
}
