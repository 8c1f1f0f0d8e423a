/* `merge`: the flags for sample profiles. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/merge.h"
#include "cli/commands/sample.h"
#include "cli/progress.h"

enum layout {
    LAYOUT_NEST,
    LAYOUT_FLAT,
};

struct sample_flags {
    const char *symbol_list, *gcov_version;
    uint64_t max_bytes;
    enum layout layout;
    unsigned cold_frames;
    bool use_md5, compress, partial, split_layout, vtables, drop_symbols, merge_cold, trim_cold, merged_bases;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct sample_flags, field, __VA_ARGS__)
static const struct cli_flag sample_flags[] = {
    FLAG("use-md5", BOOL, use_md5, .help = "Store hashes in place of names (extbinary)"),
    FLAG("compress-all-sections", BOOL, compress, .help = "Compress the output (extbinary)"),
    FLAG("gen-partial-profile", BOOL, partial,
         .help = "Tell the compiler that a function without samples may still be hot (extbinary)"),
    FLAG("split-layout", BOOL, split_layout, .hidden = true,
         .help = "Set the functions without inlinees apart, for ThinLTO (extbinary and text)"),
    FLAG("extbinary-write-vtable-type-prof", BOOL, vtables, .hidden = true,
         .help = "Store the vtable counts, which takes LLVM 22 to read (extbinary)"),
    FLAG("gcov-version", STRING, gcov_version, .value_name = "1|2|3|407",
         .help =
             "The version of gcc's format: 2 for gcc 12 to 15, 3 for gcc 16, 407 for LLVM. The default is "
             "the newest among the inputs, else 2"),
    FLAG("prof-sym-list", STRING, symbol_list, .value_name = "FILE",
         .help = "Add the names in FILE, one a line, to the symbol list (extbinary)"),
    FLAG("drop-profile-symbol-list", BOOL, drop_symbols, .help = "Leave out the symbol lists of the inputs"),
    FLAG("output-size-limit", U64, max_bytes, .value_name = "BYTES",
         .help = "Leave out the coldest functions until the output is no larger"),
    FLAG("sample-merge-cold-context", BOOL, merge_cold,
         .help = "Cut cold contexts to their innermost frames and add them up"),
    FLAG("sample-frame-depth-for-cold-context", UINT, cold_frames, .value_name = "N",
         .help = "The frames that a merged cold context keeps (default 1)"),
    FLAG("sample-trim-cold-context", BOOL, trim_cold, .help = "Drop cold contexts"),
    FLAG("convert-sample-profile-layout", CHOICE, layout, .value_name = "nest|flat",
         .help = "Turn contexts into inlinees, or leave one function for each name"),
    FLAG("generate-merged-base-profiles", BOOL, merged_bases, .hidden = true,
         .help = "When nesting, also count each inlinee in the function of its name"),
};
static const struct sample_flags sample_defaults = {.cold_frames = 1};
const struct cli_group cli_merge_sample_group =
    CLI_GROUP("Sample profiles", sample_flags, struct sample_flags, &sample_defaults);

static bool parse_gcov_version(const char *text, unsigned *version, struct pk_error *err) {
    uint64_t number;
    if (!pk_str_to_u64(pk_str_of(text), 0, &number)) number = 0;
    if (number == 407) number = PK_SAMPLE_GCOV_407;
    *version = (unsigned)number;
    if ((number >= 1 && number <= 3) || number == PK_SAMPLE_GCOV_407) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "--gcov-version takes 1, 2, 3 or 407, not '%s'",
                   pk_excerpt(pk_str_of(text)).text);
}

static enum pk_merge_layout layout_of(const struct cli_args *args, const struct sample_flags *flags) {
    if (!cli_given(args, "convert-sample-profile-layout")) return PK_LAYOUT_KEEP;
    if (flags->layout == LAYOUT_FLAT) return PK_LAYOUT_FLAT;
    return flags->merged_bases ? PK_LAYOUT_NEST_WITH_BASES : PK_LAYOUT_NEST;
}

bool cli_merge_read_sample_flags(struct cli_merge *merge, struct pk_error *err) {
    const struct cli_args *args = merge->args;
    const struct sample_flags *flags = cli_values(args, &cli_merge_sample_group);
    struct pk_merge_opts *opts = &merge->opts;
    merge->sample_read = cli_sample_read_opts(args);
    merge->sample_write = (struct pk_sample_write_opts){
        .size = sizeof merge->sample_write,
        .max_bytes = flags->max_bytes,
        .use_md5 = flags->use_md5,
        .compress = flags->compress,
        .vtables = flags->vtables,
        .split_layout = flags->split_layout,
        .summarize_by_context = cli_sample_summarizes_by_context(args),
    };
    merge->trim = (struct pk_sample_trim_opts){.size = sizeof merge->trim,
                                               .n_frames = flags->cold_frames,
                                               .merge = flags->merge_cold,
                                               .trim = flags->trim_cold};
    opts->sample_read = &merge->sample_read;
    opts->sample_write = &merge->sample_write;
    opts->trim = flags->merge_cold || flags->trim_cold ? &merge->trim : NULL;
    opts->cold_cutoff = cli_sample_cold_cutoff(args, &merge->trim.cold_count);
    opts->layout = layout_of(args, flags);
    opts->drop_symbols = flags->drop_symbols || cli_sample_takes_no_symbols(args);
    opts->symbol_list = cli_unless_empty(flags->symbol_list);
    opts->partial = flags->partial;
    // Naming the format keeps the merge from taking these two over from its inputs.
    bool refuses_mark = cli_given(args, "gen-partial-profile") && !flags->partial;
    bool refuses_vtables = cli_given(args, "extbinary-write-vtable-type-prof") && !flags->vtables;
    if ((refuses_mark || refuses_vtables) && !opts->format && !opts->llvm_release)
        opts->format = PK_MERGE_EXTBINARY;
    if (!flags->gcov_version) return true;
    return parse_gcov_version(flags->gcov_version, &merge->sample_write.gcov_version, err);
}

void cli_merge_comment_on_samples(const struct cli_merge *merge, const pk_merge *pipeline) {
    const struct sample_flags *flags = cli_values(merge->args, &cli_merge_sample_group);
    const struct pk_merge_account *account = pk_merge_account_of(pipeline);
    const pk_sample_profile *profile = pk_merge_samples(pipeline);
    if (merge->opts.keep_functions || merge->opts.drop_functions) {
        cli_progress_pause();
        fprintf(stderr, "%" PRIu64 " of %" PRIu64 " functions in the original profile are filtered.\n",
                account->n_filtered, account->n_filtered + pk_sample_function_count(profile));
        cli_progress_resume();
    }
    enum pk_merge_format format = account->format;
    if (flags->gcov_version && format != PK_MERGE_GCC)
        cli_warning("--gcov-version has no effect without --gcc");
    if (format == PK_MERGE_EXTBINARY) return;
    if (flags->use_md5) cli_warning("--use-md5 has no effect without --extbinary");
    if (flags->compress) cli_warning("--compress-all-sections has no effect without --extbinary");
    if (flags->partial) cli_warning("--gen-partial-profile has no effect without --extbinary");
    if (flags->split_layout && format != PK_MERGE_TEXT)
        cli_warning("--split-layout has no effect without --extbinary or --text");
    if (flags->vtables && format != PK_MERGE_TEXT)
        cli_warning("--extbinary-write-vtable-type-prof has no effect without --extbinary");
    if (pk_sample_symbol_count(profile))
        cli_warning("the symbol list is left out: only --extbinary holds one");
}
