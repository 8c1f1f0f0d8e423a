/* An Itanium C++ mangling as a tree (Itanium C++ ABI, section 5.1).
 *
 * A mangling spells each type and scope once, and from then on refers to it by number: "S_", "S0_" and so on.
 * Renaming anything can shift those numbers, so the parser replaces each reference with the node that it
 * means, and the writer numbers them afresh. Names have nodes of their own, because their spelling depends on
 * their scope. All other syntax is kept as sequences of literal text and nodes. */
#ifndef PK_NAMES_TREE_H
#define PK_NAMES_TREE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/str.h"

enum pk_node_kind {
    PK_NODE_TOKEN,      /* punctuation or a number */
    PK_NODE_BUILTIN,    /* a type such as "i" */
    PK_NODE_PARAMETER,  /* a template's parameter, such as "T_" */
    PK_NODE_IDENTIFIER, /* its text lacks the length in front */
    PK_NODE_SEQUENCE,   /* its text, then its children */
    PK_NODE_MODULE,     /* likewise: a C++20 module's name */
    PK_NODE_LOCAL,      /* likewise: "Z", a function, "E", and an entity inside it */
    PK_NODE_ENCODING,   /* likewise: an entity and its parameters, or a special name such as a thunk's */
    PK_NODE_NAME,       /* an unqualified name and its scope, unless global. Its text is "L", "M" or "F" */
    PK_NODE_INSTANCE,   /* a template and its arguments */
    PK_NODE_ENTITY,     /* a name as a function or variable, not a type. Its text has a method's qualifiers */
    PK_NODE_UNRESOLVED, /* a name in a dependent expression, qualified as in the source */
};

struct pk_node {
    enum pk_node_kind kind;
    bool is_candidate; /* it can be referred to by number */
    bool is_relative;  /* a name whose scope is not spelled, but is not the global one */
    /* Compilers tell some things apart that are spelled alike, such as the "T_" of two templates. This counts
     * the earlier candidates that had the same spelling, so that they stay apart. */
    uint32_t twin;
    uint32_t depth;
    uint32_t n_descendants; /* each as often as it is referred to; saturates */
    struct pk_str text;
    uint64_t identity; /* a hash of all the above and of the children's identities */

    /* What passes over the tree remember, as a node can have many parents. */
    uint64_t key;
    uint32_t key_round;
    struct pk_node *rewritten;

    size_t n_children;
    struct pk_node *children[];
};

static inline struct pk_node *pk_name_unqualified(const struct pk_node *name) {
    return name->children[0];
}

static inline struct pk_node *pk_name_scope(const struct pk_node *name) {
    return name->n_children > 1 ? name->children[1] : NULL;
}

/* The node without its template arguments. */
static inline const struct pk_node *pk_node_template(const struct pk_node *node) {
    return node->kind == PK_NODE_INSTANCE ? node->children[0] : node;
}

/* A node like `model` with these children, or NULL when memory is out. */
struct pk_node *pk_node_make(struct pk_arena *arena, const struct pk_node *model,
                             struct pk_node *const *children, size_t n_children);

enum pk_fragment_kind {
    PK_FRAGMENT_NAME,
    PK_FRAGMENT_TYPE,
    PK_FRAGMENT_ENCODING, /* a symbol without its "_Z" */
};

/* The tree borrows from `text`. Fails with PK_ERR_MALFORMED, PK_ERR_LIMIT or PK_ERR_NOMEM. */
struct pk_node *pk_mangling_parse(struct pk_str text, enum pk_fragment_kind kind, struct pk_arena *arena,
                                  struct pk_error *err);

/* "St" for std, "Sa" for std::allocator and the like. */
#define PK_N_ABBREVIATIONS 7
extern const struct pk_abbreviation {
    const char *code, *meaning;
} pk_abbreviations[PK_N_ABBREVIATIONS];

/* Finds the identity of the meaning of each abbreviation, which the writer needs. */
bool pk_identify_abbreviations(uint64_t abbreviated[PK_N_ABBREVIATIONS], struct pk_arena *arena,
                               struct pk_error *err);
/* A few dozen rules, each of which uses the next twice, can ask for more than any memory holds. */
#define PK_MANGLING_MAX_WRITTEN_MIB 1
/* Appends an encoding, or if it would be longer than that returns false and appends nothing. */
bool pk_mangling_write(struct pk_buffer *out, const struct pk_node *encoding,
                       const uint64_t abbreviated[PK_N_ABBREVIATIONS]);

/* Mixes `value` into `hash`. Not stable across releases. */
static inline uint64_t pk_hash_with(uint64_t hash, uint64_t value) {
    uint64_t pair[2] = {hash, value};
    return pk_hash_bytes(pair, sizeof pair);
}

#endif
