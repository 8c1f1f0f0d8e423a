#include "cli/commands/memprof.h"

#include <stdio.h>
#include <time.h>

#include "cli/progress.h"
#include "memprof/memprof.h"
#include "report/llvm/memprof_show.h"

struct read_flags {
    const char *binary;
    struct pk_heap_thresholds thresholds;
};

struct write_flags {
    int version;
    unsigned seed;
    bool full_schema, random_hotness;
};

#define READ_FLAG(name, type, field, ...) CLI_FLAG(name, type, struct read_flags, field, __VA_ARGS__)
static const struct cli_flag read_flags[] = {
    READ_FLAG("profiled-binary", STRING, binary, .value_name = "FILE",
              .help = "The program, with debug information, that wrote the raw heap profile"),
    READ_FLAG("memprof-lifetime-access-density-cold-threshold", DOUBLE, thresholds.cold_density,
              .value_name = "N", .hidden = true,
              .help = "In the summary, cold memory has under N accesses a byte and second (default 0.05)"),
    READ_FLAG("memprof-ave-lifetime-cold-threshold", UINT, thresholds.cold_lifetime_seconds,
              .value_name = "N", .hidden = true,
              .help = "Cold memory also lives N seconds or more on average (default 200)"),
    READ_FLAG("memprof-use-hot-hints", BOOL, thresholds.finds_hot, .hidden = true,
              .help = "Count hot memory in the summary too"),
    READ_FLAG("memprof-min-ave-lifetime-access-density-hot-threshold", UINT, thresholds.hot_density,
              .value_name = "N", .hidden = true,
              .help = "Hot memory has over N accesses a byte and second (default 1000)"),
};
static const struct read_flags read_defaults = {.thresholds = PK_HEAP_DEFAULT_THRESHOLDS};
const struct cli_group cli_memprof_group =
    CLI_GROUP("MemProf heap profiles", read_flags, struct read_flags, &read_defaults);

#define WRITE_FLAG(name, type, field, ...) CLI_FLAG(name, type, struct write_flags, field, __VA_ARGS__)
static const struct cli_flag write_flags[] = {
    WRITE_FLAG("memprof-version", CHOICE, version, .value_name = "0|1|2|3|4",
               .help = "The version to write; only 4 holds callees and data accesses"),
    WRITE_FLAG("memprof-full-schema", BOOL, full_schema,
               .help = "Write every statistic, not only those that the compiler uses"),
    WRITE_FLAG("memprof-random-hotness", BOOL, random_hotness, .hidden = true,
               .help = "Make each allocation cold or not at random, to test a compiler"),
    WRITE_FLAG("memprof-random-hotness-seed", UINT, seed, .value_name = "N", .hidden = true,
               .help = "The seed for that; 0 takes one from the clock"),
};
const struct cli_group cli_merge_memprof_group =
    CLI_GROUP("Writing heap profiles", write_flags, struct write_flags, NULL);

static pk_memprof *new_memprof(const struct cli_args *args, const char *output, struct pk_memprof_opts opts,
                               struct pk_error *err) {
    const struct read_flags *flags = cli_values(args, &cli_memprof_group);
    if (flags->binary && !cli_report_spares(output, flags->binary, err)) return NULL;
    opts.size = sizeof opts;
    opts.profiled_binary = flags->binary && *flags->binary ? flags->binary : NULL;
    pk_memprof *profile = pk_memprof_new(&opts, err);
    if (profile) pk_heap_set_thresholds(profile, flags->thresholds);
    return profile;
}

pk_memprof *cli_new_memprof(const struct cli_args *args, const char *output, struct pk_error *err) {
    const struct write_flags *flags = cli_values(args, &cli_merge_memprof_group);
    struct pk_memprof_opts opts = {.version = {cli_given(args, "memprof-version"), (unsigned)flags->version},
                                   .full_schema = flags->full_schema};
    if (flags->random_hotness) {
        opts.random_hotness_seed = flags->seed ? flags->seed : (uint32_t)time(NULL);
        cli_progress_pause();
        fprintf(stderr, "random hotness seed = %" PRIu32 "\n", opts.random_hotness_seed);
        cli_progress_resume();
    } else if (flags->seed) {
        cli_warning("--memprof-random-hotness-seed has no effect without --memprof-random-hotness");
    }
    return new_memprof(args, output, opts, err);
}

bool cli_show_memprof(const struct cli_show *show, struct pk_error *err) {
    if (show->flags->format == CLI_SHOW_JSON)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "a heap profile can be shown only as YAML");
    cli_warn_no_effect(show->args, &cli_show_instr_group, "heap profiles");
    const struct cli_show_flags *flags = show->flags;
    if (flags->function || flags->top_n || flags->hot_functions || flags->detailed_summary)
        cli_warning(
            "--function, --topn, --hot-func-list and --detailed-summary have no effect on heap profiles");
    pk_memprof *profile =
        new_memprof(show->args, flags->output, (struct pk_memprof_opts){.n_threads = flags->n_threads}, err);
    bool ok = profile && pk_memprof_show(show->path, profile, show->out, err);
    pk_memprof_close(profile);
    return ok;
}
