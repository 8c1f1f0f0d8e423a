/* `merge`: the flags that repair and reweigh a profile of either kind. */
#include "analysis/profile.h"
#include "base/str.h"
#include "cli/commands/merge.h"
#include "cli/commands/path_prefix.h"
#include "cli/progress.h"

struct repair_flags {
    cli_strings prefixes, baselines;
    const char *renames, *scale;
    bool normalize;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct repair_flags, field, __VA_ARGS__)
static const struct cli_flag repair_flags[] = {
    FLAG("path-prefix", STRINGS, prefixes, .value_name = "OLD=NEW",
         .help = "Rewrite the start of the path in static functions' names, after the sources moved"),
    FLAG("renames", STRING, renames, .value_name = "FILE",
         .help = "Like --remapping-file, but call targets and traces follow; `check` writes such a file"),
    FLAG("normalize", BOOL, normalize, .alias = "normalise",
         .help = "Scale each input up to the total of the largest, before its weight is applied"),
    FLAG("subtract", STRINGS, baselines, .value_name = "[WEIGHT,]FILE",
         .help = "Take the counts of FILE, such as those of start-up, off the sum"),
    FLAG("scale", STRING, scale, .value_name = "FRACTION",
         .help = "Multiply the result by a number such as 0.5 or 1/3"),
};
const struct cli_group cli_merge_repair_group = CLI_GROUP("Repairs", repair_flags, struct repair_flags, NULL);

static const struct repair_flags *flags_of(const struct cli_merge *merge) {
    return cli_values(merge->args, &cli_merge_repair_group);
}

static bool parse_decimal(struct pk_str text, uint64_t *numerator, uint64_t *denominator) {
    enum {
        MAX_DECIMALS = 9
    };
    struct pk_str whole = text, decimals = {0};
    uint64_t tail = 0;
    pk_str_cut(text, '.', &whole, &decimals);
    if (decimals.len > MAX_DECIMALS || (whole.len && !pk_str_to_u64(whole, 10, numerator)) ||
        (decimals.len && !pk_str_to_u64(decimals, 10, &tail)) || *numerator > UINT32_MAX)
        return false;
    for (size_t i = 0; i < decimals.len; i++) *denominator *= 10;
    *numerator = *numerator * *denominator + tail;
    return true;
}

static bool parse_scale(const char *text, struct pk_fraction *factor, struct pk_error *err) {
    struct pk_str above, below;
    uint64_t numerator = 0, denominator = 1;
    bool ok = pk_str_cut(pk_str_of(text), '/', &above, &below)
                  ? pk_str_to_u64(above, 10, &numerator) && pk_str_to_u64(below, 10, &denominator)
                  : parse_decimal(pk_str_of(text), &numerator, &denominator);
    *factor = (struct pk_fraction){(uint32_t)numerator, (uint32_t)denominator};
    return (ok && numerator && denominator && PK_MAX(numerator, denominator) <= UINT32_MAX) ||
           pk_fail(err, PK_ERR_ARGUMENT,
                   "--scale takes a number above zero of up to 9 digits, such as 0.5 or 1/3, not '%s'",
                   pk_excerpt(pk_str_of(text)).text);
}

static bool open_renames(struct cli_merge *merge, struct pk_error *err) {
    const struct repair_flags *flags = flags_of(merge);
    if (!flags->prefixes.count && !flags->renames) return true;
    if (merge->renames || (flags->prefixes.count && flags->renames))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "only one of --path-prefix, --renames, --remapping-file and --itanium-remapping-file "
                       "can be used at a time; merge twice");
    if (flags->renames) {
        merge->renames = pk_renames_open(flags->renames, err);
        if (merge->renames) pk_renames_follow_references(merge->renames);
    } else {
        struct pk_path_prefix *prefixes =
            cli_path_prefixes("path-prefix", &flags->prefixes, &merge->arena, err);
        if (prefixes) merge->renames = pk_renames_open_prefixes(prefixes, flags->prefixes.count, err);
    }
    return merge->renames != NULL;
}

bool cli_merge_prepare_repairs(struct cli_merge *merge, struct pk_error *err) {
    const char *scale = flags_of(merge)->scale;
    return (!scale || parse_scale(scale, &merge->scale, err)) && open_renames(merge, err);
}

bool cli_merge_normalize(const struct cli_merge *merge, cli_total_fn *total_of, const void *context,
                         uint32_t *denominator, struct pk_error *err) {
    *denominator = 1;
    if (!flags_of(merge)->normalize) return true;
    uint64_t *totals = calloc(merge->inputs.count + 1, sizeof *totals);
    bool ok = totals || pk_fail_nomem(err);
    pk_progress_fn *progress = cli_progress_stage("weighing", CLI_INPUTS);
    for (size_t i = 0; ok && i < merge->inputs.count; i++) {
        if (progress) progress(NULL, i, merge->inputs.count);
        const char *path = merge->inputs.items[i].path;
        if (!pk_can_be_read_twice(path))
            ok = pk_fail(err, PK_ERR_ARGUMENT, "%s: --normalize reads each input twice; save it to a file",
                         path);
        else // The merge itself reports an unusable input.
            ok = total_of(context, path, &totals[i], err) || err->code != PK_ERR_NOMEM;
    }
    ok = ok && pk_normalize_weights(merge->inputs.items, totals, merge->inputs.count, denominator, err);
    free(totals);
    return ok;
}

static struct pk_merge_input parse_baseline(const char *text) {
    struct pk_str weight, path;
    uint64_t number;
    if (pk_str_cut(pk_str_of(text), ',', &weight, &path) && pk_str_to_u64(weight, 10, &number))
        return (struct pk_merge_input){path.ptr, number};
    return (struct pk_merge_input){text, 1};
}

const char *cli_merge_baseline_in(const struct cli_merge *merge, const char *directory) {
    const cli_strings *baselines = &flags_of(merge)->baselines;
    for (size_t i = 0; i < baselines->count; i++) {
        const char *path = parse_baseline(baselines->items[i]).path;
        if (cli_lies_in(path, directory)) return path;
    }
    return NULL;
}

bool cli_merge_subtract(const struct cli_merge *merge, cli_subtract_fn *subtract, const void *context,
                        struct pk_error *err) {
    const cli_strings *baselines = &flags_of(merge)->baselines;
    for (size_t i = 0; i < baselines->count; i++) {
        struct pk_merge_input baseline = parse_baseline(baselines->items[i]);
        if (baseline.weight == 0)
            return pk_fail(err, PK_ERR_ARGUMENT, "--subtract takes a weight above zero");
        size_t n_unmatched = 0;
        if (!subtract(context, baseline, &n_unmatched, err)) {
            pk_error_prefix(err, "cannot subtract %s", baseline.path);
            return false;
        }
        if (n_unmatched)
            cli_warning(
                "%s: %s of its functions are not subtracted, as the inputs lack them or have another hash",
                baseline.path, pk_grouped(n_unmatched).text);
    }
    return true;
}
