/* A pk_renames that works out each new name from a remapping file when first asked, and remembers it. */
#include "base/intern.h"
#include "base/lines.h"
#include "names/renames.h"
#include "names/rewrite.h"
#include "names/symbol.h"
#include "os/thread.h"

#define SEVERAL_SYMBOLS UINT64_MAX

/* The names that stayed as they were for one reason. The example is the first in sorted order, so that it
 * does not depend on the order in which threads ask. */
struct trouble {
    uint64_t count;
    struct pk_str example;
};

struct renamer {
    pk_remapping *remapping;
    struct pk_rewriter rewriter; /* used without a list of symbols */

    bool has_list;
    struct pk_interner listed;
    struct pk_map listed_by_key; /* the number plus one, or SEVERAL_SYMBOLS */

    struct pk_os_mutex lock; /* of all that follows, and the rewriter */
    struct pk_interner old_names;
    PK_VEC(struct pk_str) new_names; /* by the old name's number */
    struct pk_arena trees;
    struct pk_buffer spelling;
    struct trouble unparsed, ambiguous;
    uint64_t n_renamed;
};

/* A legacy Rust name ends in a hash of its path, so no new name can be worked out for it. */
static bool is_rust(struct pk_str symbol) {
    const size_t tail = strlen("17h0123456789abcdefE");
    return symbol.len > tail && symbol.ptr[symbol.len - 1] == 'E' &&
           pk_str_starts_with(pk_str_slice(symbol, symbol.len - tail, symbol.len), PK_STR("17h"));
}

static void note(struct trouble *trouble, struct pk_str name) {
    if (trouble->count++ == 0 || pk_str_compare(name, trouble->example) < 0) trouble->example = name;
}

static void put_listed(struct renamer *renamer, struct pk_str name, uint64_t key) {
    uint64_t number = pk_map_get(&renamer->listed_by_key, key);
    if (number == SEVERAL_SYMBOLS)
        note(&renamer->ambiguous, name);
    else if (number)
        pk_put_str(&renamer->spelling, renamer->listed.strings.items[number - 1]);
}

/* Appends to `spelling` if the symbol changes. False when memory is out. */
static bool put_new_symbol(struct renamer *renamer, struct pk_str name, struct pk_str symbol) {
    if (is_rust(symbol) || pk_interner_find(&renamer->listed, symbol) != PK_NO_ID) return true;
    struct pk_error err;
    pk_arena_reset(&renamer->trees);
    struct pk_node *encoding = pk_remapping_parse(renamer->remapping, symbol, &renamer->trees, &err);
    if (encoding && renamer->has_list) {
        put_listed(renamer, name, encoding->key);
        return true;
    }
    if (encoding && pk_rewrite(&renamer->rewriter, encoding, &renamer->trees, &renamer->spelling, &err))
        return true;
    note(&renamer->unparsed, name);
    return err.code != PK_ERR_NOMEM;
}

static struct pk_str work_out(struct renamer *renamer, struct pk_str name) {
    struct pk_symbol_parts parts = pk_symbol_split(name);
    struct pk_buffer *spelling = &renamer->spelling;
    spelling->size = 0;
    pk_put_str(spelling, parts.prefix);
    if (!put_new_symbol(renamer, name, parts.symbol) || spelling->failure) return (struct pk_str){0};
    if (spelling->size == parts.prefix.len) return name;
    pk_put_str(spelling, parts.suffix);
    renamer->n_renamed++;
    return spelling->failure ? (struct pk_str){0}
                             : pk_arena_copy_str(&renamer->old_names.arena, pk_buffer_str(spelling));
}

static struct pk_str apply(void *state, struct pk_str name) {
    struct renamer *renamer = state;
    struct pk_str new_name = {0};
    pk_os_lock(&renamer->lock);
    uint32_t id = pk_vec_reserve(&renamer->new_names, 1) ? pk_intern(&renamer->old_names, name) : PK_NO_ID;
    if (id != PK_NO_ID) {
        if (id == renamer->new_names.count)
            renamer->new_names.items[renamer->new_names.count++] =
                work_out(renamer, renamer->old_names.strings.items[id]);
        new_name = renamer->new_names.items[id];
    }
    pk_os_unlock(&renamer->lock);
    return new_name;
}

static void report(struct pk_warner warner, const struct renamer *renamer, const struct trouble *trouble,
                   const char *reason) {
    if (trouble->count)
        pk_warn(warner, PK_ERR_AMBIGUOUS, "%s: %s of %s names stay as they are, because %s; one is %s",
                renamer->remapping->path, pk_grouped(trouble->count).text,
                pk_grouped(renamer->old_names.strings.count).text, reason, pk_excerpt(trouble->example).text);
}

static void review(void *state, struct pk_warner warner) {
    struct renamer *renamer = state;
    const pk_remapping *remapping = renamer->remapping;
    pk_os_lock(&renamer->lock);
    report(warner, renamer, &renamer->unparsed,
           "their manglings are damaged, unknown, nested too deep or over 1 MiB");
    report(warner, renamer, &renamer->ambiguous, "several listed symbols are equivalent to each");
    for (size_t i = 0; !renamer->has_list && i < remapping->rules.count; i++) {
        const struct pk_rule *rule = &remapping->rules.items[i];
        if (!pk_rewriter_used(&renamer->rewriter, rule))
            pk_warn(warner, PK_ERR_ARGUMENT, "%s: line %" PRIu64 ": no name in the profile has '%s'",
                    remapping->path, rule->line, pk_excerpt(rule->old_text).text);
    }
    if (renamer->n_renamed == 0)
        pk_warn(warner, PK_ERR_ARGUMENT,
                "%s: no name changed; each rule must have the old mangling first, and the profile must have "
                "names and not only their MD5s",
                remapping->path);
    pk_os_unlock(&renamer->lock);
}

static void close_renamer(void *state) {
    struct renamer *renamer = state;
    pk_rewriter_deinit(&renamer->rewriter);
    pk_remapping_close(renamer->remapping);
    pk_interner_deinit(&renamer->listed);
    pk_map_deinit(&renamer->listed_by_key);
    pk_interner_deinit(&renamer->old_names);
    pk_vec_deinit(&renamer->new_names);
    pk_arena_deinit(&renamer->trees);
    pk_buffer_deinit(&renamer->spelling);
    free(renamer);
}

/* The symbol is the line's last word, without a version such as "@@V1". False when memory is out. */
static bool list_symbol(struct renamer *renamer, struct pk_str line) {
    struct pk_str word = line, version;
    while (line.len) word = pk_str_next_word(&line);
    pk_str_cut(word, '@', &word, &version);
    struct pk_str symbol = pk_symbol_split(word).symbol;
    size_t n_listed = renamer->listed.strings.count;
    uint32_t id = pk_intern(&renamer->listed, symbol);
    if (id != n_listed) return id != PK_NO_ID;

    struct pk_error err;
    pk_arena_reset(&renamer->trees);
    const struct pk_node *encoding = pk_remapping_parse(renamer->remapping, symbol, &renamer->trees, &err);
    if (!encoding) return err.code != PK_ERR_NOMEM;
    uint64_t *number = pk_map_at(&renamer->listed_by_key, encoding->key);
    if (number) *number = *number ? SEVERAL_SYMBOLS : (uint64_t)id + 1;
    return number != NULL;
}

static bool read_list(struct renamer *renamer, const char *path, struct pk_error *err) {
    renamer->has_list = true;
    struct pk_input in = {0};
    struct pk_lines lines;
    bool ok = pk_lines_open(&lines, &in, path, err);
    if (!ok && err->code == PK_ERR_FOREIGN)
        pk_error_set(err, PK_ERR_FOREIGN, "%s: not a list of symbols; give what nm prints for the program",
                     path);
    for (struct pk_str line; ok && pk_lines_next_entry(&lines, &line);)
        ok = list_symbol(renamer, line) || pk_fail_nomem(err);
    pk_input_deinit(&in);
    return ok;
}

pk_renames *pk_renames_open_itanium(const char *remapping_path, const char *symbols_path,
                                    struct pk_error *err) {
    static const struct pk_renamer functions = {apply, review, close_renamer};
    struct renamer *renamer = calloc(1, sizeof *renamer);
    if (!renamer) {
        pk_error_set(err, PK_ERR_NOMEM, "out of memory");
        return NULL;
    }
    renamer->remapping = pk_remapping_open(remapping_path, err);
    bool ok = renamer->remapping != NULL;
    if (ok && symbols_path) ok = read_list(renamer, symbols_path, err);
    if (ok && !symbols_path) ok = pk_rewriter_init(&renamer->rewriter, renamer->remapping, err);
    if (ok) return pk_renames_from(&functions, renamer, err);
    close_renamer(renamer);
    return NULL;
}
