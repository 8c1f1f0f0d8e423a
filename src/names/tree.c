#include "names/tree.h"

const struct pk_abbreviation pk_abbreviations[PK_N_ABBREVIATIONS] = {
    {"St", "3std"},
    {"Sa", "St9allocator"},
    {"Sb", "St12basic_string"},
    {"Ss", "SbIcSt11char_traitsIcESaIcEE"},
    {"Si", "St13basic_istreamIcSt11char_traitsIcEE"},
    {"So", "St13basic_ostreamIcSt11char_traitsIcEE"},
    {"Sd", "St14basic_iostreamIcSt11char_traitsIcEE"},
};

struct pk_node *pk_node_make(struct pk_arena *arena, const struct pk_node *model,
                             struct pk_node *const *children, size_t n_children) {
    struct pk_node *node = pk_arena_alloc(arena, 1, sizeof *node + n_children * sizeof *children);
    if (!node) return NULL;
    node->kind = model->kind;
    node->is_candidate = model->is_candidate;
    node->is_relative = model->is_relative;
    node->twin = model->twin;
    node->text = model->text.len ? model->text : PK_STR("");
    node->n_children = n_children;
    uint64_t traits = (uint64_t)node->twin << 16 | node->kind << 1 | node->is_relative;
    node->identity = pk_hash_with(pk_hash_bytes(node->text.ptr, node->text.len), traits);
    for (size_t i = 0; i < n_children; i++) {
        node->children[i] = children[i];
        node->identity = pk_hash_with(node->identity, children[i]->identity);
        node->depth = PK_MAX(node->depth, children[i]->depth + 1);
        uint64_t n_descendants = (uint64_t)node->n_descendants + children[i]->n_descendants + 1;
        node->n_descendants = (uint32_t)PK_MIN(n_descendants, UINT32_MAX);
    }
    return node;
}
