#include "cli/commands/gen_flags.h"

#include <stdio.h>

#include "base/cutoffs.h"
#include "base/str.h"
#include "gen/formats.h"
#include "layout/functions.h"
#include "os/file.h"

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct cli_gen_flags, field, __VA_ARGS__)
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
    FLAG("num-threads", UINT, opts.n_threads, .alias = "j", .value_name = "N",
         .help = "Use N threads; the default is one for each processor. The profile is the same for any N"),
    FLAG("format", CHOICE, format, .value_name = PK_GEN_FORMAT_NAMES,
         .help = "The profile's format (default gcc for a binary that gcc built, else extbinary)"),
    FLAG("symbol-order", STRING, symbol_order, .value_name = "FILE",
         .help = "With --format=propeller, write the linker's order of functions here"),
    FLAG("linker", CHOICE, linker, .value_name = PK_LINKER_NAMES,
         .help = "The linker that reads that order, or the one of --format=order (default lld)"),
    FLAG("gcov-version", CHOICE, gcov_version, .value_name = "1|2|3",
         .help = "The version of gcc's format (default: what the gcc that built the binary reads)"),
    FLAG("use-md5", BOOL, use_md5, .hidden = true, .help = "In extbinary, store hashes in place of names"),
    FLAG("populate-profile-symbol-list", BOOL, opts.list_symbols, .hidden = true,
         .help = "In extbinary, list all the binary's functions, so that new ones are not taken as cold"),

    FLAG("debug-binary", STRING, opts.debug_binary, .value_name = "FILE",
         .help = "The binary's debug file, if it is not in the usual places"),
    FLAG("dwp", STRING, opts.dwp, .value_name = "FILE",
         .help = "The package of split DWARF (default BINARY.dwp)"),
    FLAG("kernel", BOOL, opts.is_kernel, .help = "The binary is the Linux kernel"),
    NUMBER("pid", pid, .help = "Take the samples of this process only"),
    FLAG("filter-build-id", STRING, opts.filter_build_id, .value_name = "HEX", .hidden = true,
         .help = "Of addresses such as HEX:0x1250 in --perfscript, take those with this build id"),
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

    FLAG(
        "fit-counts", BOOL, fit_counts,
        .help =
            "Fit the counts of lines to how the compiler reads them (default true, but not as llvm-profgen)"),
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

static const struct cli_gen_flags gen_defaults = {
    .opts = {.size = sizeof(struct pk_gen_opts), .warn = cli_print_warning, .cold_context_frames = 1},
    .listing.size = sizeof(struct pk_gen_listing_opts),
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
const struct cli_group cli_gen_group =
    CLI_GROUP("Making a profile", gen_flags, struct cli_gen_flags, &gen_defaults);

const char *cli_gen_format(const struct cli_args *args, const struct cli_gen_flags *flags) {
    static const char *const only_for_llvm[] = {"llvm-version", "llvm-sample-profile", "use-md5",
                                                "populate-profile-symbol-list", "data-access-perftrace"};
    if (flags->skip_symbolization) return "unsymbolized";
    if (cli_given(args, "format")) return pk_gen_format_at((size_t)flags->format)->name;
    if (cli_given(args, "gcov-version")) return "gcc";
    /* Whoever runs llvm-profgen expects its format, whatever built the binary. */
    if (flags->list_only || strstr(args->program, "llvm-profgen")) return "extbinary";
    for (size_t i = 0; i < PK_COUNT_OF(only_for_llvm); i++)
        if (cli_given(args, only_for_llvm[i])) return "extbinary";
    return NULL;
}

static void warn_unless(const struct cli_args *args, bool applies, const char *flag,
                        const char *circumstance) {
    if (!applies && cli_given(args, flag)) cli_warning("--%s has no effect %s", flag, circumstance);
}

/* A recording may be a directory, whose files are `data`, `data.0` and so on. */
static bool spares_recording(const char *output, const char *recording, struct pk_error *err) {
    if (!cli_report_spares(output, recording, err)) return false;
    struct pk_str directory, name = pk_str_of(output);
    pk_str_cut_last(name, '/', &directory, &name);
    bool is_numbered = pk_str_starts_with(name, PK_STR("data.")) && pk_is_digit(name.ptr[strlen("data.")]);
    if (!is_numbered && !pk_str_equal(name, PK_STR("data"))) return true;
    char inner[PK_OS_PATH_BYTES];
    snprintf(inner, sizeof inner, "%s/%.*s", recording, PK_STR_ARGS(name));
    return cli_report_spares(output, inner, err);
}

static bool spares_inputs(const char *output, const struct cli_gen_flags *flags, struct pk_error *err) {
    const char *files[] = {flags->binary, flags->opts.debug_binary, flags->opts.dwp, flags->data_accesses};
    for (size_t i = 0; i < PK_COUNT_OF(files); i++)
        if (files[i] && !cli_report_spares(output, files[i], err)) return false;
    const cli_strings *lists[] = {&flags->perf_data, &flags->perf_scripts, &flags->unsymbolized};
    for (size_t i = 0; i < PK_COUNT_OF(lists); i++)
        for (size_t j = 0; j < lists[i]->count; j++)
            if (!spares_recording(output, lists[i]->items[j], err)) return false;
    return true;
}

static bool check_layout_flags(const struct cli_args *args, const struct cli_gen_flags *flags,
                               struct pk_error *err) {
    const char *name = cli_gen_format(args, flags);
    bool is_layout = name && pk_gen_format_named(name)->is_layout;
    bool writes_order = flags->symbol_order || (is_layout && strcmp(name, "order") == 0);
    if (cli_given(args, "linker") && !writes_order)
        return pk_fail(err, PK_ERR_ARGUMENT, "--linker needs --format=order or --symbol-order");
    if (is_layout && flags->data_accesses)
        return pk_fail(err, PK_ERR_ARGUMENT, "--data-access-perftrace cannot be used with --format=%s", name);
    if (!flags->symbol_order) return true;
    if (!is_layout || strcmp(name, "propeller") != 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "--symbol-order needs --format=propeller");
    if (strcmp(flags->symbol_order, flags->output) == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "--symbol-order and -o must name two files");
    if (!cli_report_spares(flags->symbol_order, flags->output, err)) return false;
    return spares_inputs(flags->symbol_order, flags, err);
}

bool cli_gen_check_flags(const struct cli_args *args, const struct cli_gen_flags *flags,
                         struct pk_error *err) {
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
    if (!spares_inputs(flags->output, flags, err)) return false;
    if (!check_layout_flags(args, flags, err)) return false;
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

    const char *format = cli_gen_format(args, flags);
    bool is_extbinary = format && strcmp(format, "extbinary") == 0,
         is_gcc = format && strcmp(format, "gcc") == 0;
    warn_unless(args, is_extbinary, "use-md5", "without --format=extbinary");
    warn_unless(args, is_extbinary, "populate-profile-symbol-list", "without --format=extbinary");
    warn_unless(args, is_gcc, "gcov-version", "without --format=gcc");
    warn_unless(args, false, "disassemble-functions", "without --show-disassembly-only");
    warn_unless(args, false, "show-pseudo-probe", "without --show-disassembly-only");
    warn_unless(args, false, "show-canonical-fname", "without --show-disassembly-only");
    return true;
}
