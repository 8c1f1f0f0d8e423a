/* What the files of the mangling parser share. A "candidate" is the ABI's word for a type or scope that later
 * parts of the mangling may refer to by number.
 *
 * Each pk_read_* takes one production of the grammar off the
 * input and returns its node, or NULL if the input does not fit. A NULL is passed on, and nothing
 * backtracks. */
#ifndef PK_NAMES_PARSER_H
#define PK_NAMES_PARSER_H

#include "base/map.h"
#include "base/vec.h"
#include "names/tree.h"

struct pk_parser {
    struct pk_str text;
    size_t at;
    struct pk_arena *arena;
    PK_VEC(struct pk_node *) parts;      /* the children of the nodes that are being read */
    PK_VEC(struct pk_node *) candidates; /* what S_, S0_, ... mean */
    struct pk_map n_twins;               /* by identity */
    unsigned depth;
    bool in_conversion;     /* in the type of "operator T", where arguments that follow are the operator's */
    bool scopes_are_types;  /* gcc's way with the qualifiers of unresolved names */
    bool met_unclear_scope; /* so the other way is worth a try */
    enum pk_status failure; /* PK_OK stands for a syntax error */
};

typedef struct pk_node *pk_read_fn(struct pk_parser *p);

static inline char pk_peek(const struct pk_parser *p, size_t ahead) {
    return ahead < p->text.len - p->at ? p->text.ptr[p->at + ahead] : '\0';
}

static inline bool pk_next_is(const struct pk_parser *p, const char *code) {
    for (size_t i = 0; code[i]; i++)
        if (pk_peek(p, i) != code[i]) return false;
    return true;
}

static inline bool pk_peek_in(const struct pk_parser *p, size_t ahead, const char *choices) {
    return pk_peek(p, ahead) && strchr(choices, pk_peek(p, ahead));
}

static inline bool pk_accept(struct pk_parser *p, const char *code) {
    if (!pk_next_is(p, code)) return false;
    p->at += strlen(code);
    return true;
}

static inline struct pk_str pk_text_since(const struct pk_parser *p, size_t start) {
    return pk_str_slice(p->text, start, p->at);
}

/* Skips any of these characters, and says whether there were some. */
bool pk_skip_all(struct pk_parser *p, const char *choices);
#define PK_DIGITS "0123456789"

/* Runs `read` one level deeper, within the limit. */
struct pk_node *pk_nest(struct pk_parser *p, pk_read_fn *read);

/* A node that has the input since `start` as its text. */
struct pk_node *pk_leaf(struct pk_parser *p, enum pk_node_kind kind, size_t start);
/* A node with one child, or two unless `second` is NULL. */
struct pk_node *pk_join(struct pk_parser *p, struct pk_node model, struct pk_node *first,
                        struct pk_node *second);
/* For any number of children: note `p->parts.count` as the mark, add each, and finish. */
bool pk_add_part(struct pk_parser *p, struct pk_node *part);
struct pk_node *pk_finish(struct pk_parser *p, struct pk_node model, size_t mark);
/* Gives the node the next number. Use the result in its place. */
struct pk_node *pk_candidate(struct pk_parser *p, struct pk_node *node);

/* A production that is known by its first letters. Each letter of `operands` is one thing that follows:
 *
 *     t type      e expression    a template argument   A optional template arguments
 *     n name      c encoding      s identifier          p a template parameter's declaration
 *     d optional number           q optional base-36 number        k optional qualifiers
 *     o operator's code           r requirement         Q optional "Q" and a constraint
 *
 * "E", "_" and any letter after "'" stand for themselves. "?" makes the next such letter optional. "*"
 * repeats the next operand up to the letter that ends the list, or up to a constraint. */
struct pk_form {
    const char *code, *operands;
};

/* The first form that starts here, or NULL. The table ends with an empty row. */
const struct pk_form *pk_find_form(const struct pk_parser *p, const struct pk_form *forms);
/* `form` may be NULL. */
struct pk_node *pk_read_form(struct pk_parser *p, enum pk_node_kind kind, const struct pk_form *form);
bool pk_add_operands(struct pk_parser *p, const char *operands);

/* parse_name.c */
pk_read_fn pk_read_encoding, pk_read_entity, pk_read_class, pk_read_identifier, pk_read_substitution,
    pk_read_unresolved_name;
/* parse_type.c */
pk_read_fn pk_read_type, pk_read_parameter, pk_read_arguments, pk_read_argument,
    pk_read_parameter_declaration;
/* `node` with the template arguments that follow. */
struct pk_node *pk_read_instance(struct pk_parser *p, struct pk_node *node);
/* parse_expression.c */
pk_read_fn pk_read_expression, pk_read_requirement;
bool pk_next_is_operator(const struct pk_parser *p);

#endif
