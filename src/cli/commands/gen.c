/* `profkit gen`: reads the recordings, accounts for their samples, and writes the profile. */
#include <stdio.h>

#include "base/cutoffs.h"
#include "base/str.h"
#include "base/terminal.h"
#include "cli/commands/commands.h"
#include "cli/commands/gen_flags.h"
#include "cli/progress.h"

static void print_mapping(void *context, struct pk_str path, uint64_t address) {
    (void)context;
    struct pk_buffer name = {0};
    pk_put_printable(&name, path);
    printf("Mmap: Binary %.*s loaded at 0x%" PRIx64 ": \n", PK_STR_ARGS(pk_buffer_str(&name)), address);
    fflush(stdout); /* the profile may follow there */
    pk_buffer_deinit(&name);
}

static struct pk_gen_opts library_opts(const struct cli_args *args, const struct cli_gen_flags *flags) {
    struct pk_gen_opts opts = flags->opts;
    opts.compiler = PK_GEN_FOR_BUILDER;
    opts.format = cli_gen_format(args, flags);
    opts.on_mapping = flags->show_mappings ? print_mapping : NULL;
    opts.absolute_addresses = !flags->use_offsets;
    opts.only_dwarf_functions = !flags->use_symbols;
    opts.keep_contexts = !flags->nest;
    opts.no_preinliner = !flags->preinline;
    opts.sizes_from_lines = !flags->sizes_from_binary;
    opts.merge_cold_contexts =
        (struct pk_setting){cli_given(args, "csprof-merge-cold-context"), flags->merge_cold};
    bool fits_counts =
        cli_given(args, "fit-counts") ? flags->fit_counts : !strstr(args->program, "llvm-profgen");
    opts.fit_counts = (struct pk_setting){true, fits_counts};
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
    if (ok) ok = pk_gen_write_listing(gen, "-", &opts, err);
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
    if (!flags->data_accesses) return true;
    return pk_gen_add_vtable_loads(gen, flags->data_accesses, err);
}

/* llvm-profgen's measure counts the lines that never ran, so a large function with rare cases always seems to
 * lack samples. What the compiler needs is to tell hot code from warm, and which way its branches go. */
static void warn_of_few_samples(const struct pk_gen_account *account, const struct cli_args *args,
                                const struct cli_gen_flags *flags) {
    bool goes_by_density = cli_given(args, "profile-density-threshold") ||
                           cli_given(args, "profile-density-cutoff-hot") ||
                           strstr(args->program, "llvm-profgen");
    double have = goes_by_density ? account->density : (double)account->hot_count;
    double wanted = goes_by_density ? flags->density_threshold : CLI_MIN_HOT_COUNT;
    if (have > 0 && have < wanted)
        cli_warning("the samples are too few: the compiler would do better with %.1f times as many; record a "
                    "longer run, or sample more often",
                    wanted / have);
}

static void report_density(double density, const struct cli_gen_flags *flags) {
    if (flags->show_density && !flags->skip_symbolization)
        fprintf(strcmp(flags->output, "-") == 0 ? stderr : stdout,
                "Functions with density >= %.1f account for %.2f%% total sample counts.\n", density,
                100.0 * flags->density_cutoff / PK_CUTOFF_SCALE);
}

static bool write_profile(pk_gen *gen, const struct cli_args *args, const struct cli_gen_flags *flags,
                          unsigned release, struct pk_error *err) {
    struct pk_gen_write_opts opts = {
        .size = sizeof opts,
        .n_threads = flags->opts.n_threads,
        .profile_to_refine = flags->sample_profile,
        .llvm_release = release,
        .gcov_version = cli_given(args, "gcov-version") ? (unsigned)flags->gcov_version + 1 : 0,
        .use_md5 = flags->use_md5,
        .vtables = flags->data_accesses && flags->write_vtables,
        .density_cutoff = {true, flags->density_cutoff},
        .symbol_order_path = flags->symbol_order,
        .linker = (enum pk_linker)flags->linker,
    };
    cli_progress_write(flags->output);
    if (!pk_gen_write(gen, flags->output, &opts, err)) return false;
    cli_progress_end();

    const struct pk_gen_account *account = pk_gen_get_account(gen);
    if (account->gcc_release && !cli_gen_format(args, flags))
        fprintf(
            stderr,
            "The profile is for -fauto-profile of gcc %u, which built the binary. Add -fno-unroll-loops.\n",
            account->gcc_release);
    warn_of_few_samples(account, args, flags);
    report_density(account->density, flags);
    return true;
}

static bool use_generator(pk_gen *gen, const struct cli_args *args, const struct cli_gen_flags *flags,
                          unsigned release, struct pk_error *err) {
    if (flags->list_only) return list_binary(gen, flags, err);
    if (!add_inputs(gen, flags, err)) return false;
    return write_profile(gen, args, flags, release, err);
}

static int run_gen(const struct cli_args *args) {
    const struct cli_gen_flags *flags = cli_values(args, &cli_gen_group);
    struct pk_error err;
    unsigned release;
    if (!cli_gen_check_flags(args, flags, &err)) return cli_fail(&err);
    if (!cli_llvm_release(args, &release, &err)) return cli_fail(&err);
    struct pk_gen_opts opts = library_opts(args, flags);
    if (flags->list_only || flags->show_mappings) cli_progress_end(); // these print as they go
    opts.progress = cli_progress_stage("reading the binary", CLI_NO_UNIT);
    pk_gen *gen = pk_gen_open(flags->binary, &opts, &err);
    if (!gen) return cli_fail(&err);
    bool ok = use_generator(gen, args, flags, release, &err);
    pk_gen_close(gen);
    return ok ? 0 : cli_fail(&err);
}

const struct cli_command cli_gen_command = {
    .name = "gen",
    .summary = "Make a sample profile from a recording",
    .usage = "--binary=FILE --perfdata=FILE -o FILE [FLAGS]",
    .examples = "profkit gen --binary=app --perfdata=app.data -o app.afdo\n"
                "profkit gen --binary=app --perfdata=app.data --format=text -o -\n"
                "profkit gen --kernel --binary=vmlinux --perfdata=perf.data -o kernel.afdo\n",
    .groups = (const struct cli_group *const[]){&cli_gen_group, &cli_release_group, NULL},
    .run = run_gen,
};
