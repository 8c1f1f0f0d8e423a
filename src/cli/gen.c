/* `profkit gen`: llvm-profgen's flags, the account of the samples, and the output. */
#include "profkit/gen.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/cutoffs.h"
#include "base/str.h"
#include "cli/commands.h"
#include "cli/progress.h"

struct gen_flags {
    struct pk_gen_opts opts;
    const char *binary, *output, *sample_profile, *data_accesses;
    cli_strings perf_data, perf_scripts, unsymbolized, listed_functions;
    enum pk_sample_format format;
    int gcov_version;
    bool use_md5, skip_symbolization, show_density, show_mappings, write_vtables;
    double density_threshold;
    unsigned density_cutoff;
    bool list_only;
    struct pk_gen_listing_opts listing;
    /* On by default, where the library's options are off by default. */
    bool use_offsets, use_symbols, infer_frames, nest, merge_cold, preinline, sizes_from_binary;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct gen_flags, field, __VA_ARGS__)
#define NUMBER(name, field, ...) FLAG(name, SETTING, opts.field, .value_name = "N", __VA_ARGS__)
static const struct cli_flag gen_flags[] = {
    FLAG("binary", STRING, binary, .value_name = "FILE", .help = "The program or library that was recorded"),
    FLAG("perfdata", STRINGS, perf_data, .alias = "pd", .value_name = "FILE",
         .help = "A recording by `profkit record` or `perf record`; repeat the flag to add up several"),
    FLAG("perfscript", STRINGS, perf_scripts, .alias = "ps", .value_name = "FILE",
         .help = "The text of `perf script --show-mmap-events -F ip,brstack`"),
    FLAG("unsymbolized-profile", STRINGS, unsymbolized, .alias = "up", .value_name = "FILE",
         .help = "What --skip-symbolization wrote"),
    FLAG("llvm-sample-profile", STRING, sample_profile, .value_name = "FILE",
         .help = "A sample profile of the binary, to be only pre-inlined, trimmed and nested"),
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE", .help = "Write the profile here"),
    FLAG("format", CHOICE, format, .value_name = "extbinary|binary|text|gcc",
         .help = "The profile's format (default extbinary); gcc is for gcc -fauto-profile"),
    FLAG("gcov-version", CHOICE, gcov_version, .value_name = "1|2|3",
         .help = "The version of gcc's format (default 2, which gcc 12 reads)"),
    FLAG("use-md5", BOOL, use_md5, .hidden = true, .help = "In extbinary, store hashes in place of names"),
    FLAG("populate-profile-symbol-list", BOOL, opts.list_symbols, .hidden = true,
         .help = "In extbinary, list all the binary's functions, so that new ones are not taken as cold"),

    FLAG("debug-binary", STRING, opts.debug_binary, .value_name = "FILE",
         .help = "The binary's debug file, if it is not in the usual places"),
    FLAG("dwp", STRING, opts.dwp, .value_name = "FILE",
         .help = "The package of split DWARF (default BINARY.dwp)"),
    FLAG("kernel", BOOL, opts.is_kernel, .help = "The binary is the Linux kernel"),
    NUMBER("pid", pid, .help = "Take the samples of this process only"),
    FLAG("use-dwarf-correlation", BOOL, opts.ignore_probes,
         .help = "Count source lines even if the binary has pseudo-probes"),
    FLAG("load-function-from-symbol", BOOL, use_symbols, .hidden = true,
         .help = "With pseudo-probes, take functions that DWARF lacks from the symbol table (default true)"),
    FLAG("ignore-stack-samples", BOOL, opts.ignore_call_stacks,
         .help = "Make a profile without contexts although the samples have call stacks"),
    FLAG("data-access-perftrace", STRING, data_accesses, .value_name = "FILE", .hidden = true,
         .help = "Count vtables from the memory loads in this text of `perf report -D`"),
    FLAG("extbinary-write-vtable-type-prof", BOOL, write_vtables, .hidden = true,
         .help = "In extbinary, store those counts, which needs LLVM 22 to read (default true)"),

    FLAG("trim-cold-profile", BOOL, opts.trim_cold, .help = "Leave out cold functions"),
    FLAG("update-total-samples", BOOL, opts.totals_from_lines,
         .help = "Make each total the sum of its lines"),
    FLAG("fill-zero-for-all-funcs", BOOL, opts.zero_all_functions, .hidden = true,
         .help = "Give lines of count 0 to functions without samples too"),
    FLAG("mark-all-context-preinlined", BOOL, opts.mark_preinlined, .hidden = true,
         .help = "Tell the compiler to inline every inlinee and context"),
    NUMBER("profile-summary-cutoff-hot", hot_cutoff, .hidden = true,
           .help = "The counts that make up N millionths of the total are hot (default 990000)"),
    NUMBER("profile-summary-cutoff-cold", cold_cutoff, .hidden = true,
           .help = "The counts beyond N millionths of the total are cold (default 999999)"),
    NUMBER("profile-summary-hot-count", hot_count, .hidden = true, .help = "Counts from N up are hot"),
    NUMBER("profile-summary-cold-count", cold_count, .hidden = true, .help = "Counts up to N are cold"),

    NUMBER("csprof-max-context-depth", max_callers, .help = "Keep the last N callers of a context; -1: all"),
    NUMBER("csprof-max-unsymbolized-context-depth", max_stack_callers,
           .help = "With pseudo-probes, keep the last N calls of a sampled stack; -1: all"),
    FLAG("csprof-merge-cold-context", BOOL, merge_cold,
         .help = "Cut cold contexts short and add them up (default true only without the pre-inliner)"),
    FLAG("csprof-max-cold-context-depth", UINT, opts.cold_context_frames, .value_name = "N",
         .help = "The frames that such a context keeps (default 1)"),
    NUMBER("compress-recursion", max_cycle_frames, .hidden = true,
           .help = "Compress recursion of at most N frames; -1: of any length"),
    FLAG("infer-missing-frames", BOOL, infer_frames,
         .help = "With pseudo-probes, put back the frames that tail calls removed (default true)"),
    NUMBER("max-search-depth", max_tail_calls, .help = "Put back at most N frames in a row"),
    FLAG("gen-cs-nested-profile", BOOL, nest, .hidden = true,
         .help = "Write contexts as inlinees (default true)"),
    FLAG("generate-merged-base-profiles", BOOL, opts.merged_bases, .hidden = true,
         .help = "Count such an inlinee in the function of its own name too"),

    FLAG("csspgo-preinliner", BOOL, preinline,
         .help = "Decide which contexts the compiler should inline, and add up the rest (default true)"),
    FLAG("csspgo-replay-preinline", BOOL, opts.replay_inlining, .hidden = true,
         .help = "Inline exactly what the binary has inlined"),
    FLAG("use-context-cost-for-preinliner", BOOL, sizes_from_binary, .hidden = true,
         .help = "Measure callees in bytes of the binary, not in lines of the profile (default true)"),
    NUMBER("csspgo-preinliner-multiplier-for-previous-inlining", inlined_bonus, .hidden = true,
           .help = "Allow N times the size for a callee that the binary has inlined (default 100)"),
    NUMBER("sample-profile-hot-inline-threshold", hot_call_size, .hidden = true,
           .help = "The hottest calls inline callees of up to 100 times N bytes (default 1500)"),
    NUMBER("sample-profile-cold-inline-threshold", cold_call_size, .hidden = true,
           .help = "Cold calls inline callees below N bytes (default 0)"),
    NUMBER("sample-profile-inline-growth-limit", growth_limit, .hidden = true,
           .help = "A caller grows to at most N times its size (default 12)"),
    NUMBER("sample-profile-inline-limit-min", min_size_limit, .hidden = true,
           .help = "Any caller may grow to N bytes (default 100)"),
    NUMBER("sample-profile-inline-limit-max", max_size_limit, .hidden = true,
           .help = "No caller grows on from N bytes (default 50000)"),

    FLAG("skip-symbolization", BOOL, skip_symbolization, .help = "Write counts of addresses, not a profile"),
    FLAG("use-offset", BOOL, use_offsets,
         .help = "Those addresses count from the first page of code (default true)"),
    FLAG("use-first-loadable-segment-as-base", BOOL, opts.offsets_from_first_segment,
         .help = "They count from the first loaded page instead"),

    FLAG("show-density", BOOL, show_density,
         .help = "Print how many samples a line of the hot functions has"),
    FLAG("profile-density-threshold", DOUBLE, density_threshold, .value_name = "X",
         .help = "Warn if it is fewer than X (default 50)"),
    FLAG("profile-density-cutoff-hot", UINT, density_cutoff, .value_name = "N",
         .help = "Those functions make up N millionths of the samples (default 990000)"),
    FLAG("show-detailed-warning", BOOL, opts.detailed_warnings,
         .help = "Warn of each range that is left out"),
    FLAG("show-mmap-events", BOOL, show_mappings, .help = "Print each file that the recording maps"),

    FLAG("show-disassembly-only", BOOL, list_only, .help = "Print the binary's instructions, and stop"),
    FLAG("disassemble-functions", STRINGS, listed_functions, .value_name = "NAME,...",
         .help = "Print only those of these symbols"),
    FLAG("show-source-locations", BOOL, listing.locations, .help = "Print each one's line and inline stack"),
    FLAG("show-pseudo-probe", BOOL, listing.probes, .help = "Print the pseudo-probes among them"),
    FLAG("show-canonical-fname", BOOL, listing.canonical_names,
         .help = "Print names without suffixes such as .llvm.N"),
};

static const struct gen_flags gen_defaults = {
    .opts = {.size = sizeof(struct pk_gen_opts), .warn = cli_print_warning, .cold_context_frames = 1},
    .listing.size = sizeof(struct pk_gen_listing_opts),
    .gcov_version = 1, /* the position of "2" */
    .density_threshold = 50,
    .density_cutoff = PK_CUTOFF_HOT,
    .use_offsets = true,
    .use_symbols = true,
    .infer_frames = true,
    .nest = true,
    .write_vtables = true,
    .preinline = true,
    .sizes_from_binary = true,
};
static const struct cli_group gen_group =
    CLI_GROUP("Making a profile", gen_flags, struct gen_flags, &gen_defaults);

static void warn_unless(const struct cli_args *args, bool applies, const char *flag,
                        const char *circumstance) {
    if (!applies && cli_given(args, flag)) cli_warning("--%s has no effect %s", flag, circumstance);
}

static bool spares_inputs(const struct gen_flags *flags, struct pk_error *err) {
    const char *files[] = {flags->binary, flags->opts.debug_binary, flags->opts.dwp, flags->data_accesses};
    for (size_t i = 0; i < PK_COUNT_OF(files); i++)
        if (files[i] && !cli_report_spares(flags->output, files[i], err)) return false;
    const cli_strings *lists[] = {&flags->perf_data, &flags->perf_scripts, &flags->unsymbolized};
    for (size_t i = 0; i < PK_COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (!cli_report_spares(flags->output, lists[i]->items[j], err)) return false;
    return true;
}

static bool check_flags(const struct cli_args *args, const struct gen_flags *flags, struct pk_error *err) {
    int n_kinds = (flags->perf_data.count > 0) + (flags->perf_scripts.count > 0) +
                  (flags->unsymbolized.count > 0) + (flags->sample_profile != NULL);
    if (args->operands.count)
        return pk_fail(err, PK_ERR_ARGUMENT, "unexpected '%s'; a recording is given as --perfdata=FILE",
                       pk_excerpt(pk_str_of(args->operands.items[0])).text);
    if (!flags->binary)
        return pk_fail(err, PK_ERR_ARGUMENT, "name the program that was recorded with --binary=FILE");
    if (flags->list_only) return true;
    if (flags->listing.locations)
        return pk_fail(err, PK_ERR_ARGUMENT, "--show-source-locations needs --show-disassembly-only");
    if (n_kinds != 1)
        return pk_fail(
            err, PK_ERR_ARGUMENT,
            "give %s of --perfdata, --perfscript, --unsymbolized-profile and --llvm-sample-profile",
            n_kinds ? "only one" : "the input with one");
    if (!flags->output) return pk_fail(err, PK_ERR_ARGUMENT, "name the profile to write with -o FILE");
    if (!spares_inputs(flags, err)) return false;
    if (flags->sample_profile && flags->skip_symbolization)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--skip-symbolization needs addresses, which a sample profile lacks");
    if (flags->opts.pid.value > UINT32_MAX || flags->density_cutoff > PK_CUTOFF_SCALE)
        return pk_fail(err, PK_ERR_ARGUMENT, "--%s is out of range",
                       flags->opts.pid.value > UINT32_MAX ? "pid" : "profile-density-cutoff-hot");
    if (flags->opts.cold_context_frames == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "--csprof-max-cold-context-depth must be at least 1");
    if (flags->data_accesses && (flags->sample_profile || flags->skip_symbolization))
        return pk_fail(err, PK_ERR_ARGUMENT, "--data-access-perftrace cannot be used with --%s",
                       flags->sample_profile ? "llvm-sample-profile" : "skip-symbolization");

    bool is_extbinary = flags->format == PK_SAMPLE_EXTBINARY;
    warn_unless(args, is_extbinary, "use-md5", "without --format=extbinary");
    warn_unless(args, is_extbinary, "populate-profile-symbol-list", "without --format=extbinary");
    warn_unless(args, flags->format == PK_SAMPLE_GCC, "gcov-version", "without --format=gcc");
    warn_unless(args, false, "disassemble-functions", "without --show-disassembly-only");
    warn_unless(args, false, "show-pseudo-probe", "without --show-disassembly-only");
    warn_unless(args, false, "show-canonical-fname", "without --show-disassembly-only");
    return true;
}

static void print_mapping(void *context, struct pk_str path, uint64_t address) {
    (void)context;
    printf("Mmap: Binary %.*s loaded at 0x%" PRIx64 ": \n", PK_STR_ARGS(path), address);
    fflush(stdout); /* the profile may follow there */
}

static struct pk_gen_opts library_opts(const struct cli_args *args, const struct gen_flags *flags) {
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

static bool list_binary(pk_gen *gen, const struct gen_flags *flags, struct pk_error *err) {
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

static bool add_inputs(pk_gen *gen, const struct gen_flags *flags, struct pk_error *err) {
    const cli_strings *recordings = flags->perf_data.count ? &flags->perf_data : &flags->perf_scripts;
    cli_progress_stage("reading samples", CLI_BYTES);
    for (size_t i = 0; i < recordings->count; i++)
        if (!pk_gen_add_recording(gen, recordings->items[i], err)) return false;
    for (size_t i = 0; i < flags->unsymbolized.count; i++)
        if (!pk_gen_add_unsymbolized(gen, flags->unsymbolized.items[i], err)) return false;
    print_account(pk_gen_account(gen));
    cli_progress_stage("making the profile", CLI_NO_UNIT);
    return !flags->data_accesses || pk_gen_add_vtable_loads(gen, flags->data_accesses, err);
}

static bool report_density(const pk_sample_profile *profile, const struct gen_flags *flags,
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

static bool write_profile(pk_gen *gen, const struct gen_flags *flags, unsigned release,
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
    const struct gen_flags *flags = cli_values(args, &gen_group);
    struct pk_error err;
    unsigned release;
    if (!check_flags(args, flags, &err) || !cli_llvm_release(args, &release, &err)) return cli_fail(&err);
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
    .groups = (const struct cli_group *const[]){&gen_group, &cli_release_group, NULL},
    .run = run_gen,
};
