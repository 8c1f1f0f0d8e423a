#include "names/remapping.h"

#include "base/lines.h"
#include "names/symbol.h"

/* A rule for a::X changes the key of a rule for a::X *, so keys are computed in rounds until none changes. */
enum {
    MAX_ROUNDS = 100
};

static uint64_t class_of(const pk_remapping *remapping, uint64_t key) {
    for (uint64_t nearer; (nearer = pk_map_get(&remapping->class_of, key));) key = nearer;
    return key;
}

/* A global name is the same thing as its identifier, and a variable's encoding the same as its name. */
static bool is_wrapper(const struct pk_node *node) {
    if (node->n_children != 1) return false;
    return node->kind == PK_NODE_NAME ||
           ((node->kind == PK_NODE_ENTITY || node->kind == PK_NODE_ENCODING) && node->text.len == 0);
}

/* Like clang's, keys ignore twins and a name's marks, such as that of internal linkage. */
static uint64_t set_keys(const pk_remapping *remapping, struct pk_node *node, uint32_t round) {
    if (node->key_round == round) return node->key;
    node->key_round = round;
    if (is_wrapper(node)) return node->key = set_keys(remapping, node->children[0], round);
    size_t text_size = node->kind == PK_NODE_NAME ? 0 : node->text.len;
    uint64_t key = pk_hash_with(pk_hash_bytes(node->text.ptr, text_size), node->kind);
    for (size_t i = 0; i < node->n_children; i++)
        key = pk_hash_with(key, set_keys(remapping, node->children[i], round));
    return node->key = class_of(remapping, key ? key : 1);
}

/* The smaller class joins the larger. That keeps chains short, and it ends the rounds for a rule whose one
 * side holds the other, as std::__1 holds std: the key that is new in a round joins the one that was
 * there. */
static bool join_classes(pk_remapping *remapping, struct pk_map *sizes, uint64_t a, uint64_t b) {
    uint64_t a_size = PK_MAX(pk_map_get(sizes, a), 1), b_size = PK_MAX(pk_map_get(sizes, b), 1);
    uint64_t larger = a_size >= b_size ? a : b, smaller = a_size >= b_size ? b : a;
    return pk_map_put(&remapping->class_of, smaller, larger) && pk_map_put(sizes, larger, a_size + b_size);
}

static bool run_rounds(pk_remapping *remapping, struct pk_map *sizes, struct pk_error *err) {
    for (uint32_t round = 1; round <= MAX_ROUNDS; round++) {
        size_t n_joined = remapping->class_of.count;
        for (size_t i = 0; i < remapping->rules.count; i++) {
            uint64_t old = set_keys(remapping, remapping->rules.items[i].old, round);
            uint64_t new = set_keys(remapping, remapping->rules.items[i].new, round);
            if (old != new && !join_classes(remapping, sizes, old, new)) return pk_fail_nomem(err);
        }
        if (remapping->class_of.count == n_joined) return true;
    }
    return pk_fail(err, PK_ERR_LIMIT,
                   "the rules depend on later ones more than %d deep; put those for parts of names first",
                   MAX_ROUNDS);
}

static struct pk_node *parse_fragment(pk_remapping *remapping, struct pk_str text, enum pk_fragment_kind kind,
                                      struct pk_error *err) {
    static const char *const examples[] = {
        [PK_FRAGMENT_NAME] = "a mangled name, such as 3foo for foo or N3foo3BarE for foo::Bar",
        [PK_FRAGMENT_TYPE] = "a mangled type, such as l for long or PN3foo3BarE for foo::Bar *",
        [PK_FRAGMENT_ENCODING] = "a symbol without its _Z, such as N3foo3barEi for foo::bar(int)",
    };
    struct pk_error cause;
    struct pk_node *node = pk_mangling_parse(text, kind, &remapping->arena, &cause);
    if (!node && cause.code == PK_ERR_MALFORMED)
        pk_error_set(err, cause.code, "'%s': %s; expected %s", pk_excerpt(text).text, cause.message,
                     examples[kind]);
    else if (!node)
        *err = cause;
    return node;
}

static bool add_rule(pk_remapping *remapping, struct pk_str line, uint64_t line_number,
                     struct pk_error *err) {
    static const char *const kinds[] = {
        [PK_FRAGMENT_NAME] = "name", [PK_FRAGMENT_TYPE] = "type", [PK_FRAGMENT_ENCODING] = "encoding"};
    struct pk_str rest = pk_arena_copy_str(&remapping->arena, line);
    if (!rest.ptr) return pk_fail_nomem(err);
    struct pk_str word = pk_str_next_word(&rest);
    struct pk_rule rule = {.line = line_number, .old_text = pk_str_next_word(&rest)};
    struct pk_str new_text = pk_str_next_word(&rest);
    size_t kind = 0;
    while (kind < PK_COUNT_OF(kinds) && !pk_str_equal(word, pk_str_of(kinds[kind]))) kind++;
    if (kind == PK_COUNT_OF(kinds) || !new_text.len || rest.len)
        return pk_fail(err, PK_ERR_MALFORMED,
                       "expected 'name', 'type' or 'encoding', an old mangling and a new one, found '%s'",
                       pk_excerpt(line).text);
    rule.old = parse_fragment(remapping, rule.old_text, (enum pk_fragment_kind)kind, err);
    if (!rule.old) return false;
    rule.new = parse_fragment(remapping, new_text, (enum pk_fragment_kind)kind, err);
    if (!rule.new) return false;
    return pk_vec_push(&remapping->rules, rule) || pk_fail_nomem(err);
}

static bool read_rules(pk_remapping *remapping, struct pk_lines *lines, struct pk_error *err) {
    for (struct pk_str line; pk_lines_next_entry(lines, &line);) {
        if (add_rule(remapping, line, lines->number, err)) continue;
        pk_error_at_line(err, lines->number);
        return false;
    }
    if (!pk_identify_abbreviations(remapping->abbreviated, &remapping->arena, err)) return false;
    struct pk_map sizes = {0};
    bool ok = run_rounds(remapping, &sizes, err);
    pk_map_deinit(&sizes);
    return ok;
}

pk_remapping *pk_remapping_open(const char *path, struct pk_error *err) {
    pk_remapping *remapping = calloc(1, sizeof *remapping);
    if (remapping) remapping->path = pk_arena_copy_str(&remapping->arena, pk_str_of(path)).ptr;
    struct pk_input in = {0};
    struct pk_lines lines;
    bool ok = remapping && remapping->path ? pk_lines_open(&lines, &in, path, err) : pk_fail_nomem(err);
    if (ok && !read_rules(remapping, &lines, err)) ok = pk_fail_in(err, path);
    pk_input_deinit(&in);
    if (ok) return remapping;
    pk_remapping_close(remapping);
    return NULL;
}

void pk_remapping_close(pk_remapping *remapping) {
    if (!remapping) return;
    pk_vec_deinit(&remapping->rules);
    pk_map_deinit(&remapping->class_of);
    pk_arena_deinit(&remapping->arena);
    free(remapping);
}

static struct pk_node *wrap(struct pk_node *node, enum pk_node_kind kind, struct pk_arena *arena) {
    return node ? pk_node_make(arena, &(struct pk_node){.kind = kind}, &node, 1) : NULL;
}

struct pk_node *pk_encoding_of_name(struct pk_node *name, struct pk_arena *arena) {
    return wrap(wrap(name, PK_NODE_ENTITY, arena), PK_NODE_ENCODING, arena);
}

struct pk_node *pk_encoding_bare_name(const struct pk_node *encoding) {
    bool is_bare =
        encoding->kind == PK_NODE_ENCODING && is_wrapper(encoding) && is_wrapper(encoding->children[0]);
    return is_bare ? encoding->children[0]->children[0] : NULL;
}

struct pk_node *pk_remapping_parse(const pk_remapping *remapping, struct pk_str symbol,
                                   struct pk_arena *arena, struct pk_error *err) {
    struct pk_node *encoding;
    if (pk_str_starts_with(symbol, PK_STR("_Z"))) {
        encoding = pk_mangling_parse(pk_str_slice(symbol, 2, symbol.len), PK_FRAGMENT_ENCODING, arena, err);
    } else {
        struct pk_node *identifier =
            pk_node_make(arena, &(struct pk_node){.kind = PK_NODE_IDENTIFIER, .text = symbol}, NULL, 0);
        encoding = pk_encoding_of_name(wrap(identifier, PK_NODE_NAME, arena), arena);
        if (!encoding) pk_error_set(err, PK_ERR_NOMEM, "out of memory");
    }
    if (encoding) set_keys(remapping, encoding, 1);
    return encoding;
}

bool pk_remapping_key(const pk_remapping *remapping, struct pk_str name, uint64_t *key,
                      struct pk_error *err) {
    struct pk_symbol_parts parts = pk_symbol_split(name);
    struct pk_arena arena = {0};
    const struct pk_node *encoding = pk_remapping_parse(remapping, parts.symbol, &arena, err);
    bool ok = encoding != NULL;
    if (ok) {
        *key = pk_hash_with(encoding->key, pk_hash_bytes(parts.prefix.ptr, parts.prefix.len));
        *key = pk_hash_with(*key, pk_hash_bytes(parts.suffix.ptr, parts.suffix.len));
    }
    pk_arena_deinit(&arena);
    return ok || pk_fail_in(err, pk_excerpt(name).text);
}
