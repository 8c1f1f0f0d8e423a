/* `merge`: the flags that rename, repair and reweigh a profile of either kind. */
#include "base/str.h"
#include "cli/commands/merge.h"
#include "cli/commands/path_prefix.h"

struct repair_flags {
    cli_strings prefixes, baselines;
    const char *remapping_file, *itanium_remapping_file, *new_symbols_file, *renames, *scale;
    bool normalize;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct repair_flags, field, __VA_ARGS__)
static const struct cli_flag repair_flags[] = {
    FLAG("remapping-file", STRING, remapping_file, .alias = "r", .value_name = "FILE",
         .help = "Rename functions: each line of FILE has an old name and a new one"),
    FLAG("itanium-remapping-file", STRING, itanium_remapping_file, .value_name = "FILE",
         .help = "Rewrite C++ names for renamed namespaces, types and functions: each line of FILE is "
                 "'name|type|encoding OLD NEW', as for clang's -fprofile-remapping-file"),
    FLAG("new-symbols", STRING, new_symbols_file, .value_name = "LIST",
         .help = "With that: take each new name from the equivalent symbol in LIST, which nm prints"),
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
const struct cli_group cli_merge_repair_group =
    CLI_GROUP("Renaming and reweighing", repair_flags, struct repair_flags, NULL);

/* Such as "0.25", which gives 25 and 100. */
static bool parse_decimal(struct pk_str text, uint64_t *numerator, uint64_t *denominator) {
    enum {
        MAX_DECIMALS = 9
    };
    struct pk_str whole = text, decimals = {0};
    uint64_t tail = 0;
    pk_str_cut(text, '.', &whole, &decimals);
    if (whole.len && !pk_str_to_u64(whole, 10, numerator)) return false;
    if (decimals.len && !pk_str_to_u64(decimals, 10, &tail)) return false;
    if (decimals.len > MAX_DECIMALS || *numerator > UINT32_MAX) return false;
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
    if (ok && numerator && denominator && PK_MAX(numerator, denominator) <= UINT32_MAX) return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "--scale takes a number above zero of up to 9 digits, such as 0.5 or 1/3, not '%s'",
                   pk_excerpt(pk_str_of(text)).text);
}

static bool open_renames(struct cli_merge *merge, const struct repair_flags *flags, struct pk_error *err) {
    const char *table = cli_unless_empty(flags->remapping_file), *rules = flags->itanium_remapping_file;
    int n_ways = (table != NULL) + (rules != NULL) + (flags->renames != NULL) + (flags->prefixes.count > 0);
    if (n_ways > 1)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "only one of --path-prefix, --renames, --remapping-file and --itanium-remapping-file "
                       "can be used at a time; merge twice");
    if (flags->new_symbols_file && !rules)
        return pk_fail(err, PK_ERR_ARGUMENT, "--new-symbols needs --itanium-remapping-file");
    if (n_ways == 0) return true;
    if (table) {
        merge->renames = pk_renames_open(table, err);
    } else if (rules) {
        merge->renames = pk_renames_open_itanium(rules, flags->new_symbols_file, err);
    } else if (flags->renames) {
        merge->renames = pk_renames_open(flags->renames, err);
        if (merge->renames) pk_renames_follow_references(merge->renames);
    } else {
        struct pk_path_prefix *prefixes =
            cli_path_prefixes("path-prefix", &flags->prefixes, &merge->arena, err);
        if (prefixes) merge->renames = pk_renames_open_prefixes(prefixes, flags->prefixes.count, err);
    }
    merge->opts.renames = merge->renames;
    return merge->renames != NULL;
}

static bool parse_baselines(struct cli_merge *merge, const cli_strings *values, struct pk_error *err) {
    if (values->count == 0) return true;
    struct pk_merge_input *baselines = pk_arena_array(&merge->arena, struct pk_merge_input, values->count);
    if (!baselines) return pk_fail_nomem(err);
    for (size_t i = 0; i < values->count; i++) {
        struct pk_str number, path;
        uint64_t weight;
        baselines[i] = (struct pk_merge_input){values->items[i], 1};
        if (!pk_str_cut(pk_str_of(values->items[i]), ',', &number, &path)) continue;
        if (!pk_str_to_u64(number, 10, &weight)) continue;
        if (weight == 0) return pk_fail(err, PK_ERR_ARGUMENT, "--subtract takes a weight above zero");
        baselines[i] = (struct pk_merge_input){path.ptr, weight};
    }
    merge->opts.baselines = baselines;
    merge->opts.n_baselines = values->count;
    return true;
}

bool cli_merge_read_repair_flags(struct cli_merge *merge, struct pk_error *err) {
    const struct repair_flags *flags = cli_values(merge->args, &cli_merge_repair_group);
    merge->opts.normalize = flags->normalize;
    if (flags->scale && !parse_scale(flags->scale, &merge->opts.scale, err)) return false;
    if (!parse_baselines(merge, &flags->baselines, err)) return false;
    return open_renames(merge, flags, err);
}
