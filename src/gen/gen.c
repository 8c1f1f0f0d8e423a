/* The steps from a recording to a profile.
 *
 * 1. perf/ streams a recording, and hands over its samples in the binary's own addresses.
 * 2. collect.c counts the distinct ranges and branches (steps.c), under their call stacks if there are any
 *    (unwind.c). For samples without branch stacks, estimate/ makes up such counts.
 * 3. line_counts.c or probe_counts.c asks the binary what each range and branch means, and fills a profile.
 *    Only the functions that were sampled are decoded.
 * 4. finish.c pre-inlines, trims and nests.
 * 5. A row of formats.c says how the result is written. Some formats are written straight after step 2. */
#include "base/cutoffs.h"
#include "gen/estimate/estimate.h"
#include "gen/finish.h"
#include "gen/formats.h"
#include "gen/gcc.h"
#include "gen/gcc_entries.h"
#include "gen/line_counts.h"
#include "gen/probe_counts.h"
#include "gen/unsymbolized.h"

static bool check_options(const struct pk_gen_opts *opts, struct pk_error *err) {
    if ((unsigned)opts->compiler > PK_GEN_FOR_BUILDER)
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no compiler %u", (unsigned)opts->compiler);
    if (opts->format && !pk_gen_format_named(opts->format))
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no format '%s'; the formats are " PK_GEN_FORMAT_NAMES,
                       pk_excerpt(pk_str_of(opts->format)).text);
    if (PK_MAX(pk_setting_or(opts->hot_cutoff, 0), pk_setting_or(opts->cold_cutoff, 0)) > PK_CUTOFF_COLD)
        return pk_fail(err, PK_ERR_ARGUMENT, "a cutoff is in millionths, and can be at most %d",
                       PK_CUTOFF_COLD);
    return true;
}

static bool choose_format(pk_gen *gen, struct pk_error *err) {
    const char *name = gen->opts.format;
    bool is_for_gcc = gen->opts.compiler != PK_GEN_FOR_LLVM;
    if (!name && gen->opts.compiler == PK_GEN_FOR_BUILDER) {
        unsigned release;
        if (!pk_program_gcc_release(gen->program, &release, err)) return false;
        is_for_gcc = release != 0;
    }
    if (!name) name = is_for_gcc ? "gcc" : "extbinary";
    gen->format = pk_gen_format_named(name);
    gen->is_for_gcc = gen->format->compiler != PK_GEN_FOR_LLVM;
    gen->account.format = gen->format->name;
    return true;
}

static bool open_generator(pk_gen *gen, const char *binary, const struct pk_gen_opts *opts,
                           struct pk_error *err) {
    if (!pk_opts_copy(&gen->opts, sizeof gen->opts, opts, err)) return false;
    if (!check_options(&gen->opts, err)) return false;
    gen->warner = (struct pk_warner){gen->opts.warn, gen->opts.warn_context};
    struct pk_program_opts program_opts = {
        .object.content = gen->opts.content,
        .search = {.debug_file = gen->opts.debug_binary, .package_file = gen->opts.dwp}};
    gen->program = pk_program_open(binary, &program_opts, err);
    if (!gen->program) return false;
    if (gen->program->object->format != PK_OBJECT_ELF)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: not an ELF file but %s; recordings can be matched only to ELF", binary,
                       gen->program->object->format_name);
    if (!choose_format(gen, err)) return false;
    gen->takes_contexts = !gen->is_for_gcc && !gen->format->is_layout;
    struct pk_program_code_opts code_opts = {.ignores_probes =
                                                 gen->opts.ignore_probes || !gen->takes_contexts,
                                             .functions_are_symbols = gen->format->is_layout,
                                             .only_dwarf_functions = gen->opts.only_dwarf_functions,
                                             .first_range_is_entry = gen->is_for_gcc};
    return pk_program_find_code(gen->program, &code_opts, err);
}

pk_gen *pk_gen_open(const char *binary, const struct pk_gen_opts *opts, struct pk_error *err) {
    pk_gen *gen = calloc(1, sizeof *gen);
    if (!gen) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (open_generator(gen, binary, opts, err)) return gen;
    pk_gen_close(gen);
    return NULL;
}

void pk_gen_close(pk_gen *gen) {
    if (!gen) return;
    pk_map_deinit(&gen->hits);
    pk_map_deinit(&gen->vtable_loads);
    pk_counts_deinit(&gen->counts);
    pk_program_close(gen->program);
    free(gen);
}

const struct pk_gen_account *pk_gen_get_account(const pk_gen *gen) {
    return &gen->account;
}

static bool require_functions(const pk_gen *gen, struct pk_error *err) {
    if (gen->program->n_functions) return true;
    if (!gen->format->is_layout) return pk_program_require_dwarf(gen->program, err);
    return pk_fail(err, PK_ERR_FOREIGN, "%s: has no function symbols; give the file before it was stripped",
                   gen->program->object->path);
}

static bool fail_for_no_samples(const pk_gen *gen, struct pk_error *err) {
    const struct pk_gen_account *account = &gen->account;
    const char *path = gen->program->object->path;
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
    if (!require_functions(gen, err)) return false;
    return pk_fail(
        err, PK_ERR_LOSS,
        "none of the %s samples is in the code of %s; if it is the right binary, record a run that "
        "spends more time in it",
        n.text, path);
}

/* Makes the counts ready for use. */
static bool settle_counts(pk_gen *gen, struct pk_error *err) {
    if (!pk_gen_may_go_on(gen, err)) return false;
    if (gen->hits.count && !pk_gen_estimate(gen, err)) return false;
    if (gen->counts.ranges.count + gen->counts.branches.count == 0) return fail_for_no_samples(gen, err);
    return pk_counts_sort(&gen->counts, err);
}

bool pk_gen_write_unsymbolized(pk_gen *gen, const char *path, struct pk_error *err) {
    if (!settle_counts(gen, err)) return false;
    return pk_unsymbolized_write(gen, path, NULL, err);
}

static void mark_sampled(struct pk_build *build, uint64_t address) {
    uint32_t function = pk_program_function_at(build->program, address);
    if (function != PK_NO_ID) build->is_sampled[function] = true;
}

static void mark_counted_functions(struct pk_build *build) {
    const struct pk_counts *counts = &build->gen->counts;
    for (size_t i = 0; i < counts->ranges.count; i++) mark_sampled(build, counts->ranges.items[i].from);
    for (size_t i = 0; i < counts->branches.count; i++) {
        mark_sampled(build, counts->branches.items[i].from);
        mark_sampled(build, counts->branches.items[i].to);
    }
    if (!build->program->uses_probes) return;
    for (uint32_t context = 0; context < counts->contexts.strings.count; context++) {
        size_t n;
        const uint64_t *calls = pk_counts_context(counts, context, &n);
        for (size_t i = 0; i < n; i++) mark_sampled(build, calls[i]);
    }
}

/* Reading only the probes of sampled functions saves most of the time and memory on a large binary. */
static bool read_probes(struct pk_build *build) {
    if (!build->program->uses_probes) return true;
    struct pk_probes probes = {0};
    bool ok = pk_program_read_probes(build->program, build->is_sampled, &probes, build->err);
    build->probes = probes;
    return ok;
}

static bool require_samples(const struct pk_build *build) {
    const pk_sample_functions *functions = pk_sample_functions_of(build->profile);
    for (size_t i = 0; i < functions->count; i++)
        if (pk_sample_function_total(functions->items[i])) return true;
    const struct pk_program *program = build->program;
    if (build->gen->counts.ranges.count == 0)
        return pk_fail(
            build->err, PK_ERR_LOSS,
            "no sample has two branches in a row inside %s, so nothing tells which of its code ran",
            program->object->path);
    return pk_fail(build->err, PK_ERR_LOSS,
                   "%s: the code that was sampled has no %s; compile all of it with %s",
                   program->object->path, program->uses_probes ? "pseudo-probes" : "debug information",
                   program->uses_probes ? "-fpseudo-probe-for-profiling" : "-g");
}

static bool finish(struct pk_build *build) {
    if (!pk_build_finish(build)) return false;
    if (pk_sample_functions_of(build->profile)->count) return true;
    return pk_fail(build->err, PK_ERR_LOSS, "the profile is empty once its cold functions are left out");
}

/* Finds the release of gcc that the profile is for, or warns if it seems to be for the wrong compiler. */
static bool look_at_compilers(pk_gen *gen, struct pk_error *err) {
    bool was_guessed = !gen->opts.format && gen->opts.compiler == PK_GEN_FOR_BUILDER;
    if (!gen->is_for_gcc && (!was_guessed || gen->program->uses_probes)) return true;
    unsigned release;
    bool has_most;
    if (!pk_gcc_release_of_counts(gen, &release, &has_most, err)) return false;
    if (gen->is_for_gcc) {
        gen->account.gcc_release = release;
        gen->gcc = pk_gcc_rules_of(release);
    } else if (has_most) {
        pk_warn(
            gen->warner, PK_ERR_AMBIGUOUS,
            "%s: gcc built most of the sampled code, but another compiler built some of the binary, so the "
            "profile is for LLVM; for gcc, ask for its format",
            gen->program->object->path);
    }
    return true;
}

static bool fill_profile(struct pk_build *build) {
    mark_counted_functions(build);
    if (!read_probes(build)) return false;
    bool is_filled = build->program->uses_probes ? pk_build_from_probes(build) : pk_build_from_lines(build);
    if (!is_filled || !require_samples(build)) return false;
    if (!finish(build)) return false;
    if (build->gen->is_for_gcc) return pk_gcc_add_unseen_entries(build);
    return true;
}

static bool require_profile_format(const pk_gen *gen, struct pk_error *err) {
    if (!gen->format->is_layout) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "a generator for the format '%s' makes no sample profile",
                   gen->format->name);
}

pk_sample_profile *pk_gen_profile(pk_gen *gen, struct pk_error *err) {
    if (!require_profile_format(gen, err)) return NULL;
    if (!settle_counts(gen, err)) return NULL;
    bool uses_probes = gen->program->uses_probes;
    if (gen->vtable_loads.count && (uses_probes || gen->counts.has_contexts)) {
        pk_error_set(err, PK_ERR_UNSUPPORTED,
                     "vtables can be counted only in a profile of lines without contexts");
        return NULL;
    }
    if (!require_functions(gen, err)) return NULL;
    if (!look_at_compilers(gen, err)) return NULL;
    unsigned traits =
        (gen->counts.has_contexts ? PK_SAMPLE_CONTEXTS : 0) | (uses_probes ? PK_SAMPLE_PROBES : 0);
    pk_sample_profile *profile = pk_sample_create(traits, err);
    if (!profile) return NULL;

    struct pk_build build;
    bool ok = pk_build_init(&build, gen, profile, err);
    if (ok) ok = fill_profile(&build);
    pk_build_deinit(&build);
    if (ok) return profile;
    pk_sample_close(profile);
    return NULL;
}

/* The profile may know its functions only by MD5. */
static bool mark_named_functions(struct pk_build *build) {
    const pk_sample_profile *profile = build->profile;
    struct pk_map md5s = {0};
    bool ok = true;
    for (size_t i = 1; ok && i < pk_sample_context_count(profile); i++) {
        uint32_t name = pk_sample_context_name(pk_sample_context_at(profile, i));
        ok = pk_map_put(&md5s, pk_sample_name_md5(pk_sample_name(profile, name)), 1);
    }
    for (uint32_t function = 0; ok && function < build->program->n_functions; function++)
        build->is_sampled[function] =
            pk_map_get(&md5s, pk_name_hash(pk_program_name(build->program, function)));
    pk_map_deinit(&md5s);
    return ok || pk_fail_nomem(build->err);
}

bool pk_gen_refine(pk_gen *gen, pk_sample_profile *profile, struct pk_error *err) {
    if (!require_profile_format(gen, err)) return false;
    if (!pk_gen_may_go_on(gen, err) || !require_functions(gen, err)) return false;
    struct pk_build build;
    bool ok = pk_build_init(&build, gen, profile, err);
    if (ok) ok = mark_named_functions(&build);
    if (ok) ok = read_probes(&build);
    if (ok) ok = finish(&build);
    pk_build_deinit(&build);
    return ok;
}

/* The caller closes the result. */
static pk_sample_profile *open_refined(pk_gen *gen, const char *path, struct pk_error *err) {
    struct pk_sample_read_opts opts = {.size = sizeof opts,
                                       .n_threads = gen->opts.n_threads,
                                       .warn = gen->opts.warn,
                                       .cancel = gen->opts.cancel,
                                       .warn_context = gen->opts.warn_context};
    pk_sample_profile *profile = pk_sample_open(path, &opts, err);
    if (!profile) return NULL;
    if (pk_gen_refine(gen, profile, err)) return profile;
    pk_sample_close(profile);
    return NULL;
}

static bool write_profile(pk_gen *gen, pk_sample_profile *profile, const char *path,
                          const struct pk_gen_write_opts *opts, struct pk_error *err) {
    unsigned cutoff = (unsigned)pk_setting_or(opts->density_cutoff, PK_CUTOFF_HOT);
    if (!pk_gen_density(profile, cutoff, &gen->account.density, err)) return false;
    struct pk_sample_thresholds thresholds;
    if (!pk_sample_compute_thresholds(profile, PK_CUTOFF_HOT, PK_CUTOFF_COLD, &thresholds, err)) return false;
    gen->account.hot_count = thresholds.hot;
    struct pk_sample_write_opts write_opts = {
        .size = sizeof write_opts,
        .n_threads = opts->n_threads,
        .warn = opts->warn,
        .progress = opts->progress,
        .cancel = opts->cancel,
        .warn_context = opts->warn_context,
        .format = gen->format->sample_format,
        .llvm_release = opts->llvm_release,
        .gcov_version = opts->gcov_version,
        .use_md5 = opts->use_md5 && gen->format->sample_format == PK_SAMPLE_EXTBINARY,
        .vtables = opts->vtables,
    };
    if (gen->gcc && !opts->gcov_version) write_opts.gcov_version = gen->gcc->gcov_version;
    return pk_sample_write(profile, path, &write_opts, err);
}

bool pk_gen_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *given,
                  struct pk_error *err) {
    struct pk_gen_write_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given, err)) return false;
    if (opts.symbol_order_path && strcmp(gen->format->name, "propeller") != 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "only the format 'propeller' has a second file, of symbols");
    if ((unsigned)opts.linker > PK_LINKER_BFD)
        return pk_fail(err, PK_ERR_ARGUMENT, "there is no linker %u", (unsigned)opts.linker);
    if (gen->format->write_counts) {
        if (opts.profile_to_refine)
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "the format '%s' needs addresses, which a sample profile lacks",
                           gen->format->name);
        if (!settle_counts(gen, err)) return false;
        return gen->format->write_counts(gen, path, &opts, err);
    }
    pk_sample_profile *profile =
        opts.profile_to_refine ? open_refined(gen, opts.profile_to_refine, err) : pk_gen_profile(gen, err);
    if (!profile) return false;
    bool ok = write_profile(gen, profile, path, &opts, err);
    pk_sample_close(profile);
    return ok;
}
