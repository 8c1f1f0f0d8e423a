#include "names/simplify.h"

#include <errno.h>

#include "names/tree.h"

static bool is_declared_argument(const struct pk_node *node) {
    if (node->kind != PK_NODE_SEQUENCE || node->text.len || node->n_children != 2) return false;
    const struct pk_node *first = node->children[0];
    return first->kind == PK_NODE_SEQUENCE && first->text.len == 2 && first->text.ptr[0] == 'T' &&
           strchr("ykntp", first->text.ptr[1]);
}

static bool starts_constraint(const struct pk_node *parent, size_t index) {
    const struct pk_node *node = parent->children[index];
    return node->kind == PK_NODE_TOKEN && pk_str_equal(node->text, PK_STR("Q")) &&
           index + 1 < parent->n_children && parent->children[index + 1]->kind != PK_NODE_TOKEN;
}

/* NULL when memory is out. */
static struct pk_node *simplify(struct pk_node *node, struct pk_arena *arena) {
    if (node->n_children == 0) return node;
    if (node->rewritten) return node->rewritten;
    if (is_declared_argument(node)) return simplify(node->children[1], arena);
    struct pk_node **kept = pk_arena_array(arena, struct pk_node *, node->n_children);
    if (!kept) return NULL;
    size_t n_kept = 0;
    for (size_t i = 0; i < node->n_children; i++) {
        if (starts_constraint(node, i))
            i++;
        else if (!(kept[n_kept++] = simplify(node->children[i], arena)))
            return NULL;
    }
    return node->rewritten = pk_node_make(arena, node, kept, n_kept);
}

void pk_put_simplified_mangling(struct pk_buffer *out, struct pk_str symbol) {
    if (!pk_str_starts_with(symbol, PK_STR("_Z"))) return;
    struct pk_arena arena = {0};
    struct pk_error err = {.code = PK_ERR_NOMEM};
    uint64_t abbreviated[PK_N_ABBREVIATIONS];
    struct pk_node *encoding =
        pk_mangling_parse(pk_str_slice(symbol, 2, symbol.len), PK_FRAGMENT_ENCODING, &arena, &err);
    if (encoding) encoding = simplify(encoding, &arena);
    if (encoding && pk_identify_abbreviations(abbreviated, &arena, &err)) {
        pk_put_text(out, "_Z");
        pk_mangling_write(out, encoding, abbreviated);
    } else if (err.code == PK_ERR_NOMEM) {
        out->failure = ENOMEM;
    }
    pk_arena_deinit(&arena);
}
