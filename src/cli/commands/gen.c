/* `profkit gen`: reads the recordings, accounts for their samples, and writes the profile. */
#include <stdio.h>

#include "base/cutoffs.h"
#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/gen_flags.h"
#include "cli/progress.h"

static void print_mapping(void *context, struct pk_str path, uint64_t address) {
    (void)context;
    printf("Mmap: Binary %.*s loaded at 0x%" PRIx64 ": \n", PK_STR_ARGS(path), address);
    fflush(stdout); /* the profile may follow there */
}

static struct pk_gen_opts library_opts(const struct cli_args *args, const struct cli_gen_flags *flags) {
    struct pk_gen_opts opts = flags->opts;
    if (flags->format == PK_SAMPLE_GCC)
        opts.compiler = flags->gcov_version + 1 < 3 ? PK_GEN_FOR_GCC : PK_GEN_FOR_GCC_DISCRIMINATORS;
    opts.list_symbols &= flags->format == PK_SAMPLE_EXTBINARY;
    opts.on_mapping = flags->show_mappings ? print_mapping : NULL;
    opts.absolute_addresses = !flags->use_offsets;
    opts.only_dwarf_functions = !flags->use_symbols;
    opts.keep_contexts = !flags->nest;
    opts.no_preinliner = !flags->preinline;
    opts.sizes_from_lines = !flags->sizes_from_binary;
    opts.merge_cold_contexts =
        (struct pk_setting){cli_given(args, "csprof-merge-cold-context"), flags->merge_cold};
    if (!flags->infer_frames) opts.max_tail_calls = (struct pk_setting){.is_set = true};
    return opts;
}

static bool list_binary(pk_gen *gen, const struct cli_gen_flags *flags, struct pk_error *err) {
    struct pk_arena arena = {0};
    cli_strings names = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < flags->listed_functions.count; i++) {
        struct pk_str rest = pk_str_of(flags->listed_functions.items[i]), name;
        for (bool more = true; ok && more;) {
            more = pk_str_cut(rest, ',', &name, &rest);
            const char *copy = pk_arena_copy_str(&arena, more ? name : rest).ptr;
            ok = (copy && pk_vec_push(&names, copy)) || pk_fail_nomem(err);
        }
    }
    struct pk_gen_listing_opts opts = flags->listing;
    opts.functions = names.items;
    opts.n_functions = names.count;
    ok = ok && pk_gen_write_listing(gen, "-", &opts, err);
    pk_vec_deinit(&names);
    pk_arena_deinit(&arena);
    return ok;
}

static void print_account(const struct pk_gen_account *account) {
    const struct {
        uint64_t count;
        const char *fate;
    } dropped[] = {
        {account->n_outside, "outside the binary"},
        {account->n_other_process, "of other processes"},
        {account->n_unreadable, "without addresses"},
        {account->n_off_code, "at no instruction or in the PLT"},
        {account->n_no_branches, "without a branch stack"},
        {account->n_no_call_stack, "without a call stack"},
        {account->n_unsteady_stack, "in a prologue or epilogue"},
    };
    if (account->n_samples == 0) return;
    cli_progress_pause();
    fprintf(stderr, "%s samples: %s used%s", pk_grouped(account->n_samples).text,
            pk_grouped(account->n_used).text,
            account->is_estimate ? " for an estimate without branch stacks" : "");
    for (size_t i = 0; i < PK_COUNT_OF(dropped); i++)
        if (dropped[i].count) fprintf(stderr, ", %s %s", pk_grouped(dropped[i].count).text, dropped[i].fate);
    if (account->n_lost)
        fprintf(stderr, "; %s more were lost while recording", pk_grouped(account->n_lost).text);
    fputc('\n', stderr);
    cli_progress_resume();

    if (account->n_impossible_ranges)
        cli_warning(
            "%s of %s ranges between branches are left out, as no program could have run them straight "
            "through; --show-detailed-warning lists them",
            pk_grouped(account->n_impossible_ranges).text, pk_grouped(account->n_ranges).text);
    if (account->n_nameless_ranges)
        cli_warning("%s of %s ranges between branches are left out, as their code has no debug information; "
                    "--show-detailed-warning lists them",
                    pk_grouped(account->n_nameless_ranges).text, pk_grouped(account->n_ranges).text);
}

static bool add_inputs(pk_gen *gen, const struct cli_gen_flags *flags, struct pk_error *err) {
    const cli_strings *recordings = flags->perf_data.count ? &flags->perf_data : &flags->perf_scripts;
    cli_progress_stage("reading samples", CLI_BYTES);
    for (size_t i = 0; i < recordings->count; i++)
        if (!pk_gen_add_recording(gen, recordings->items[i], err)) return false;
    for (size_t i = 0; i < flags->unsymbolized.count; i++)
        if (!pk_gen_add_unsymbolized(gen, flags->unsymbolized.items[i], err)) return false;
    print_account(pk_gen_get_account(gen));
    cli_progress_stage("making the profile", CLI_NO_UNIT);
    return !flags->data_accesses || pk_gen_add_vtable_loads(gen, flags->data_accesses, err);
}

static bool report_density(const pk_sample_profile *profile, const struct cli_gen_flags *flags,
                           struct pk_error *err) {
    double density;
    if (!pk_gen_density(profile, flags->density_cutoff, &density, err)) return false;
    if (density > 0 && density < flags->density_threshold)
        cli_warning("the samples are too few: the compiler would do better with %.1f times as many; record a "
                    "longer run, or sample more often",
                    flags->density_threshold / density);
    if (flags->show_density) cli_progress_end();
    if (flags->show_density)
        fprintf(strcmp(flags->output, "-") == 0 ? stderr : stdout,
                "Functions with density >= %.1f account for %.2f%% total sample counts.\n", density,
                100.0 * flags->density_cutoff / PK_CUTOFF_SCALE);
    return true;
}

static bool write_profile(pk_gen *gen, const struct cli_gen_flags *flags, unsigned release,
                          struct pk_error *err) {
    struct pk_sample_read_opts read_opts = {.size = sizeof read_opts, .warn = cli_print_warning};
    struct pk_sample_write_opts opts = {.size = sizeof opts,
                                        .format = flags->format,
                                        .llvm_release = release,
                                        .vtables = flags->data_accesses && flags->write_vtables,
                                        .gcov_version = (unsigned)flags->gcov_version + 1,
                                        .use_md5 = flags->use_md5 && flags->format == PK_SAMPLE_EXTBINARY};
    pk_sample_profile *profile = flags->sample_profile
                                     ? pk_sample_open(flags->sample_profile, &read_opts, err)
                                     : pk_gen_profile(gen, err);
    bool ok = profile && (!flags->sample_profile || pk_gen_refine(gen, profile, err)) &&
              report_density(profile, flags, err);
    cli_progress_write(flags->output);
    ok = ok && pk_sample_write(profile, flags->output, &opts, err);
    pk_sample_close(profile);
    return ok;
}

static int run_gen(const struct cli_args *args) {
    const struct cli_gen_flags *flags = cli_values(args, &cli_gen_group);
    struct pk_error err;
    unsigned release;
    if (!cli_gen_check_flags(args, flags, &err) || !cli_llvm_release(args, &release, &err))
        return cli_fail(&err);
    struct pk_gen_opts opts = library_opts(args, flags);
    if (flags->list_only || flags->show_mappings) cli_progress_end(); // these print as they go
    opts.progress = cli_progress_stage("reading the binary", CLI_NO_UNIT);
    pk_gen *gen = pk_gen_open(flags->binary, &opts, &err);
    bool ok = gen && (flags->list_only || add_inputs(gen, flags, &err));
    if (ok && !flags->list_only && flags->skip_symbolization) cli_progress_write(flags->output);
    if (ok && flags->list_only)
        ok = list_binary(gen, flags, &err);
    else if (ok && flags->skip_symbolization)
        ok = pk_gen_write_unsymbolized(gen, flags->output, &err);
    else if (ok)
        ok = write_profile(gen, flags, release, &err);
    pk_gen_close(gen);
    return ok ? 0 : cli_fail(&err);
}

const struct cli_command cli_gen_command = {
    .name = "gen",
    .summary = "Make a sample profile from a recording",
    .usage = "--binary=FILE --perfdata=FILE -o FILE [FLAGS]",
    .examples = "profkit gen --binary=app --perfdata=app.data -o app.afdo\n"
                "profkit gen --binary=app --perfdata=app.data --format=gcc -o app.gcov\n"
                "profkit gen --kernel --binary=vmlinux --perfdata=perf.data -o kernel.afdo\n",
    .groups = (const struct cli_group *const[]){&cli_gen_group, &cli_release_group, NULL},
    .run = run_gen,
};
