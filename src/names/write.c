/* Spells a tree as a compiler would: each candidate once, and by its number or abbreviation after that. */
#include <errno.h>

#include "base/map.h"
#include "names/tree.h"

struct writer {
    struct pk_buffer *out;
    const uint64_t *abbreviated;
    struct pk_map numbers; /* by identity, from 1 */
    size_t max_size;
};

static void write_node(struct writer *w, const struct pk_node *node);

static void put_base_36(struct pk_buffer *out, uint64_t value) {
    if (value >= 36) put_base_36(out, value / 36);
    pk_put_char(out, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[value % 36]);
}

/* False if the node has neither an abbreviation nor a number yet. */
static bool write_reference(struct writer *w, const struct pk_node *node) {
    for (size_t i = 0; i < PK_N_ABBREVIATIONS; i++) {
        if (w->abbreviated[i] != node->identity) continue;
        pk_put_text(w->out, pk_abbreviations[i].code);
        return true;
    }
    uint64_t number = pk_map_get(&w->numbers, node->identity);
    if (number == 0) return false;
    pk_put_char(w->out, 'S');
    if (number > 1) put_base_36(w->out, number - 2);
    pk_put_char(w->out, '_');
    return true;
}

static void give_number(struct writer *w, const struct pk_node *node) {
    if (!pk_map_put(&w->numbers, node->identity, w->numbers.count + 1)) w->out->failure = ENOMEM;
}

static void write_sequence(struct writer *w, const struct pk_node *node) {
    pk_put_str(w->out, node->text);
    for (size_t i = 0; i < node->n_children; i++) write_node(w, node->children[i]);
}

static bool is_qualified(const struct pk_node *node) {
    return node->kind == PK_NODE_NAME || node->kind == PK_NODE_INSTANCE;
}

static void write_scope(struct writer *w, const struct pk_node *node);

/* A name's parts, outermost first, without the "N" and "E" around them. */
static void write_parts(struct writer *w, const struct pk_node *node) {
    if (node->kind == PK_NODE_INSTANCE) {
        write_scope(w, node->children[0]);
        write_node(w, node->children[1]);
    } else if (node->kind == PK_NODE_NAME) {
        if (pk_name_scope(node)) write_scope(w, pk_name_scope(node));
        pk_put_str(w->out, node->text);
        write_node(w, pk_name_unqualified(node));
    } else {
        write_sequence(w, node);
    }
}

static void write_scope(struct writer *w, const struct pk_node *node) {
    if (write_reference(w, node)) return;
    write_parts(w, node);
    give_number(w, node);
}

static void write_name(struct writer *w, const struct pk_node *node, struct pk_str qualifiers) {
    const struct pk_node *name = pk_node_template(node);
    const struct pk_node *scope = name->kind == PK_NODE_NAME ? pk_name_scope(name) : NULL;
    bool is_nested = qualifiers.len || (scope && scope->identity != w->abbreviated[0]);
    if (is_nested) pk_put_char(w->out, 'N');
    pk_put_str(w->out, qualifiers);
    write_parts(w, node);
    if (is_nested) pk_put_char(w->out, 'E');
}

/* The parts of an unresolved name get no numbers. `after_scope` goes before the last. */
static void write_unresolved_parts(struct writer *w, const struct pk_node *node, const char *after_scope) {
    if (node->kind == PK_NODE_INSTANCE) {
        write_unresolved_parts(w, node->children[0], after_scope);
        write_node(w, node->children[1]);
    } else if (node->kind == PK_NODE_NAME) {
        if (pk_name_scope(node)) write_unresolved_parts(w, pk_name_scope(node), "");
        pk_put_text(w->out, after_scope);
        write_node(w, pk_name_unqualified(node));
    } else {
        write_node(w, node);
    }
}

static const struct pk_node *scope_of(const struct pk_node *node) {
    node = pk_node_template(node);
    return node->kind == PK_NODE_NAME ? pk_name_scope(node) : NULL;
}

static void write_unresolved(struct writer *w, const struct pk_node *node) {
    const struct pk_node *scope = scope_of(node), *outermost = scope;
    while (outermost && scope_of(outermost)) outermost = scope_of(outermost);
    bool has_list = scope && is_qualified(scope);
    if (scope) pk_put_text(w->out, has_list && !is_qualified(outermost) ? "srN" : "sr");
    write_unresolved_parts(w, node, has_list ? "E" : "");
}

static void write_node(struct writer *w, const struct pk_node *node) {
    if (w->out->size > w->max_size || w->out->failure) return;
    bool is_candidate = node->is_candidate || is_qualified(node) || node->kind == PK_NODE_LOCAL;
    if (is_candidate && write_reference(w, node)) return;
    if (node->kind == PK_NODE_IDENTIFIER) pk_put_decimal(w->out, node->text.len);
    if (is_qualified(node))
        write_name(w, node, PK_STR(""));
    else if (node->kind == PK_NODE_ENTITY)
        write_name(w, node->children[0], node->text);
    else if (node->kind == PK_NODE_UNRESOLVED)
        write_unresolved(w, node->children[0]);
    else
        write_sequence(w, node);
    if (is_candidate) give_number(w, node);
}

bool pk_mangling_write(struct pk_buffer *out, const struct pk_node *encoding,
                       const uint64_t abbreviated[PK_N_ABBREVIATIONS]) {
    size_t start = out->size;
    struct writer writer = {out, abbreviated, .max_size = start + (PK_MANGLING_MAX_WRITTEN_MIB << 20)};
    write_node(&writer, encoding);
    pk_map_deinit(&writer.numbers);
    bool fits = out->size <= writer.max_size;
    if (!fits) out->size = start;
    return fits;
}

bool pk_identify_abbreviations(uint64_t abbreviated[PK_N_ABBREVIATIONS], struct pk_arena *arena,
                               struct pk_error *err) {
    for (size_t i = 0; i < PK_N_ABBREVIATIONS; i++) {
        const struct pk_node *meaning =
            pk_mangling_parse(pk_str_of(pk_abbreviations[i].code), PK_FRAGMENT_NAME, arena, err);
        if (!meaning) return false;
        abbreviated[i] = meaning->identity;
    }
    return true;
}
