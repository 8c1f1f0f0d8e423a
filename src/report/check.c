#include "report/check.h"

#include "base/str.h"
#include "report/explain.h"
#include "report/match.h"
#include "transform/path_prefix.h"

static const char *const cause_names[] = {
    [PK_STALE_EDITED] = "edited",   [PK_STALE_MOVED] = "moved",   [PK_STALE_RENAMED] = "renamed",
    [PK_STALE_MISSING] = "missing", [PK_STALE_UNUSED] = "unused", [PK_STALE_OPTIMISED] = "optimised",
};

static size_t n_shown(size_t count, unsigned limit) {
    return limit ? PK_MIN(count, limit) : count;
}

static struct pk_title title_of(const char *title, size_t count, unsigned limit) {
    struct pk_ranking shown = {.n_offered = count, .best.count = n_shown(count, limit)};
    return pk_ranking_title(title, &shown);
}

static double share_left(uint64_t lost, uint64_t whole) {
    return 1 - pk_share(PK_MIN(lost, whole), whole);
}

static void print_totals(struct pk_printer *p, const pk_check *check) {
    const struct pk_check_totals *totals = &check->totals;
    double of_weight = share_left(totals->lost_weight, totals->weight);
    double of_records = share_left(totals->n_lost_records, totals->n_records);
    pk_print_profile(p, check->profile);
    // A loss must not be rounded away.
    pk_print_line(p, "%s: %.2f%% of the weight applies, and %s of %s %s", check->binary_name,
                  totals->lost_weight ? PK_MIN(100 * of_weight, 99.99) : 100,
                  pk_grouped(totals->n_records - totals->n_lost_records).text,
                  pk_grouped(totals->n_records).text, check->profile->instr ? "functions" : "records");
    double usable = share_left(totals->lost_weight - PK_MIN(totals->lost_weight, totals->salvageable_weight),
                               totals->weight);
    if (totals->salvageable_weight)
        pk_print_line(p, "clang 19 and later salvage edited functions, and will use about %.0f%%",
                      100 * usable);
    pk_print_text(p, "binary", NULL, check->binary_name);
    pk_print_count(p, "lost_weight", NULL, totals->lost_weight);
    pk_print_share(p, "matched_weight_share", NULL, of_weight);
    pk_print_share(p, "usable_weight_share", NULL, usable);
    pk_print_count(p, "n_records", NULL, totals->n_records);
    pk_print_count(p, "n_lost_records", NULL, totals->n_lost_records);
    pk_print_share(p, "matched_record_share", NULL, of_records);
}

static void print_stale(struct pk_printer *p, const pk_check *check, const struct pk_stale_function *stale) {
    bool is_sample = check->profile->samples != NULL;
    pk_table_row(p);
    pk_print_share(p, "share", "Lost", pk_share(stale->lost_weight, check->totals.weight));
    pk_print_count(p, "lost_weight", "Weight", stale->lost_weight);
    pk_print_count(p, "n_lost_records", is_sample ? "Lost records" : NULL, stale->n_lost_records);
    pk_print_count(p, "n_records", is_sample ? "Of" : NULL, stale->n_records);
    pk_print_text(p, "cause", NULL, cause_names[stale->cause]);
    bool is_also_edited = stale->new_name.len && stale->hash != stale->new_hash;
    pk_print_text(p, NULL, "Cause", is_also_edited ? "moved, edited" : cause_names[stale->cause]);
    pk_print_hash(p, "hash", NULL, stale->hash);
    pk_print_hash(p, "new_hash", NULL, stale->new_hash);
    pk_print_name(p, "function", NULL, stale->name);
    pk_print_renaming(p, stale->name, stale->new_name, stale->cause == PK_STALE_RENAMED);
}

/* ---- Remedies ---- */

/* The starts of the two paths, if the names differ in nothing else. */
static bool prefix_of(const struct pk_stale_function *stale, struct pk_path_prefix *prefix) {
    struct pk_str old_symbol, new_symbol;
    if (stale->cause != PK_STALE_MOVED || !stale->new_name.len) return false;
    pk_split_local_name(stale->name, &prefix->from, &old_symbol);
    pk_split_local_name(stale->new_name, &prefix->to, &new_symbol);
    if (!prefix->from.len || !prefix->to.len || pk_str_equal(prefix->from, prefix->to) ||
        !pk_str_equal(old_symbol, new_symbol))
        return false;
    for (;;) {
        struct pk_path_prefix shorter = {PK_STR(""), PK_STR("")};
        struct pk_str old_part = prefix->from, new_part = prefix->to;
        bool is_old_root = pk_str_cut_last(old_part, '/', &shorter.from, &old_part) && !shorter.from.len;
        bool is_new_root = pk_str_cut_last(new_part, '/', &shorter.to, &new_part) && !shorter.to.len;
        if (is_old_root || is_new_root || !old_part.len || !pk_str_equal(old_part, new_part)) return true;
        *prefix = shorter;
    }
}

/* Whether one prefix gives every function that moved its new name. */
static bool find_common_prefix(const pk_check *check, struct pk_path_prefix *prefix,
                               struct pk_buffer *scratch) {
    bool is_found = false;
    for (size_t i = 0; i < check->stale.count; i++) {
        const struct pk_stale_function *stale = &check->stale.items[i];
        if (stale->cause != PK_STALE_MOVED || !stale->new_name.len) continue;
        if (!is_found && !prefix_of(stale, prefix)) return false;
        is_found = true;
        struct pk_str file, symbol;
        pk_split_local_name(stale->name, &file, &symbol);
        scratch->size = 0;
        pk_put_moved_path(scratch, file, prefix, 1);
        pk_put_str(scratch, pk_str_slice(stale->name, file.len, stale->name.len));
        if (!pk_str_equal(pk_buffer_str(scratch), stale->new_name)) return false;
    }
    return is_found;
}

static void put_shell_word(struct pk_buffer *out, struct pk_str word) {
    pk_put_char(out, '\'');
    for (size_t i = 0; i < word.len; i++)
        pk_put_str(out, word.ptr[i] == '\'' ? PK_STR("'\\''") : pk_str_slice(word, i, i + 1));
    pk_put_char(out, '\'');
}

/* Returns whether there is one. */
static bool print_prefix(struct pk_printer *p, const pk_check *check) {
    struct pk_buffer value = {0}, word = {0};
    struct pk_path_prefix prefix;
    bool is_found =
        find_common_prefix(check, &prefix, &value) && !memchr(prefix.from.ptr, '=', prefix.from.len);
    if (is_found) {
        value.size = 0;
        pk_printf(&value, "%.*s=%.*s", PK_STR_ARGS(prefix.from), PK_STR_ARGS(prefix.to));
        put_shell_word(&word, pk_buffer_str(&value));
        pk_print_str(p, "path_prefix", NULL, pk_buffer_str(&value));
        pk_print_line(p, "moved: built in another directory; repair it with merge --path-prefix=%.*s",
                      PK_STR_ARGS(pk_buffer_str(&word)));
    } else {
        pk_print_nothing(p, "path_prefix", NULL);
    }
    pk_buffer_drop_scratch(p->out, &value);
    pk_buffer_drop_scratch(p->out, &word);
    return is_found;
}

static void put_path(struct pk_buffer *out, const char *path) {
    bool is_plain = !strpbrk(path, " \t\n\r\"'\\$`*?[]#;&|<>(){}~!");
    (is_plain ? pk_put_str : put_shell_word)(out, pk_str_of(path));
}

static void print_match_command(struct pk_printer *p, const pk_check *check) {
    struct pk_buffer command = {0};
    pk_put_text(&command, "profkit match ");
    put_path(&command, check->profile->path);
    pk_put_text(&command, " --old-binary=PROFILED --binary=");
    put_path(&command, check->first_binary);
    pk_put_text(&command, check->profile->instr ? " -o matched.profdata" : " -o matched.afdo");
    pk_print_line(p, "To carry the counts over without training:");
    pk_print_line(p, "  %.*s", PK_STR_ARGS(pk_buffer_str(&command)));
    pk_buffer_drop_scratch(p->out, &command);
}

static void print_remedies(struct pk_printer *p, const pk_check *check) {
    bool has[PK_COUNT_OF(cause_names)] = {0};
    for (size_t i = 0; i < check->stale.count; i++) has[check->stale.items[i].cause] = true;
    if (check->stale.count) pk_print_line(p, "%s", "");
    if (has[PK_STALE_EDITED])
        pk_print_line(p, "edited: the source, the compiler or its flags changed; train again");
    if (has[PK_STALE_OPTIMISED])
        pk_print_line(
            p, "optimised: no line has shifted, but a few have no code, as in a build with the profile; "
               "check a build without it");
    if (!print_prefix(p, check) && has[PK_STALE_MOVED])
        pk_print_line(p, "moved: built in another directory; repair it with check --write-renames=FILE, then "
                         "merge --renames=FILE");
    if (has[PK_STALE_RENAMED])
        pk_print_line(p,
                      "renamed: a guess from the hash; if it is right, use check --write-renames=FILE, then "
                      "merge --renames=FILE");
    if (has[PK_STALE_MISSING])
        pk_print_line(p, "missing: removed, optimised away, or in another program or shared library");
    if (has[PK_STALE_UNUSED])
        pk_print_line(p,
                      "unused: declared but never used here, so the counts are another binary's; llvm-cov's "
                      "\"mismatched data\" for it is harmless");
    if (has[PK_STALE_EDITED] || has[PK_STALE_MOVED] || has[PK_STALE_RENAMED]) print_match_command(p, check);
}

static void print_coverage(struct pk_printer *p, const pk_check *check, unsigned limit) {
    struct pk_title title = title_of("Coverage, with hot inlinees", check->coverage.count, limit);
    pk_table_begin(p, "coverage", title.text);
    for (size_t i = 0; i < n_shown(check->coverage.count, limit); i++) {
        const struct pk_coverage *row = &check->coverage.items[i];
        pk_table_row(p);
        pk_print_share(p, "record_share", "Records",
                       share_left(row->n_records - row->n_applied_records, row->n_records));
        pk_print_count(p, "n_applied_records", "Applied", row->n_applied_records);
        pk_print_count(p, "n_records", "Of", row->n_records);
        pk_print_share(p, "sample_share", "Samples",
                       share_left(row->samples - row->applied_samples, row->samples));
        pk_print_count(p, "applied_samples", "Applied", row->applied_samples);
        pk_print_count(p, "samples", "Of", row->samples);
        pk_print_name(p, "function", "Function", row->name);
    }
    pk_table_end(p);
}

void pk_print_check(struct pk_printer *p, const pk_check *check, unsigned limit) {
    pk_print_begin(p);
    print_totals(p, check);

    struct pk_title title = title_of("Functions whose counts do not apply", check->stale.count, limit);
    pk_print_count(p, "n_stale", NULL, check->stale.count);
    pk_table_begin(p, "stale", title.text);
    for (size_t i = 0; i < n_shown(check->stale.count, limit); i++)
        print_stale(p, check, &check->stale.items[i]);
    pk_table_end(p);
    print_remedies(p, check);
    if (check->counts_coverage) print_coverage(p, check, limit);

    title = title_of("Functions that the profile lacks", check->newcomers.count, limit);
    pk_print_count(p, "n_unprofiled", NULL, check->newcomers.count);
    pk_table_begin(p, "unprofiled", title.text);
    for (size_t i = 0; i < n_shown(check->newcomers.count, limit); i++) {
        pk_table_row(p);
        pk_print_name(p, "function", "Function", check->newcomers.items[i].name);
    }
    pk_table_end(p);
    pk_print_end(p);
}

static bool is_one_word(struct pk_str name) {
    struct pk_str rest = name;
    return name.len && pk_str_next_word(&rest).len == name.len && name.ptr[0] != '#';
}

size_t pk_put_check_renames(struct pk_buffer *out, const pk_check *check) {
    size_t n_left_out = 0;
    for (enum pk_stale_cause cause = PK_STALE_MOVED; cause <= PK_STALE_RENAMED; cause++) {
        pk_printf(out, "# %s\n",
                  cause == PK_STALE_MOVED ? "Moved" : "Renamed, to judge by the hash: delete what is wrong");
        for (size_t i = 0; i < check->stale.count; i++) {
            const struct pk_stale_function *stale = &check->stale.items[i];
            if (stale->cause != cause || !stale->new_name.len) continue;
            if (is_one_word(stale->name) && is_one_word(stale->new_name))
                pk_printf(out, "%.*s %.*s\n", PK_STR_ARGS(stale->name), PK_STR_ARGS(stale->new_name));
            else
                n_left_out++;
        }
    }
    return n_left_out;
}
