/* The parser's machinery: making nodes, numbering candidates, and reading productions from tables. */
#include "names/parser.h"

#include "profkit/mangling.h"

static struct pk_node *stop(struct pk_parser *p, enum pk_status failure) {
    p->failure = failure;
    return NULL;
}

bool pk_skip_all(struct pk_parser *p, const char *choices) {
    size_t start = p->at;
    while (pk_peek_in(p, 0, choices)) p->at++;
    return p->at > start;
}

struct pk_node *pk_nest(struct pk_parser *p, pk_read_fn *read) {
    if (p->depth >= PK_MANGLING_MAX_DEPTH) return stop(p, PK_ERR_LIMIT);
    p->depth++;
    struct pk_node *node = read(p);
    p->depth--;
    return node;
}

/* References make a tree deeper than its spelling, so the limit is checked here too. */
static struct pk_node *make(struct pk_parser *p, const struct pk_node *model, struct pk_node *const *children,
                            size_t n_children) {
    struct pk_node *node = pk_node_make(p->arena, model, children, n_children);
    if (!node) return stop(p, PK_ERR_NOMEM);
    return node->depth > PK_MANGLING_MAX_DEPTH ? stop(p, PK_ERR_LIMIT) : node;
}

struct pk_node *pk_leaf(struct pk_parser *p, enum pk_node_kind kind, size_t start) {
    return make(p, &(struct pk_node){.kind = kind, .text = pk_text_since(p, start)}, NULL, 0);
}

struct pk_node *pk_join(struct pk_parser *p, struct pk_node model, struct pk_node *first,
                        struct pk_node *second) {
    struct pk_node *children[] = {first, second};
    return first ? make(p, &model, children, second ? 2 : 1) : NULL;
}

bool pk_add_part(struct pk_parser *p, struct pk_node *part) {
    return part && (pk_vec_push(&p->parts, part) || stop(p, PK_ERR_NOMEM));
}

struct pk_node *pk_finish(struct pk_parser *p, struct pk_node model, size_t mark) {
    size_t n_children = p->parts.count - mark;
    p->parts.count = mark;
    return make(p, &model, n_children ? p->parts.items + mark : NULL, n_children);
}

struct pk_node *pk_candidate(struct pk_parser *p, struct pk_node *node) {
    if (!node) return NULL;
    uint64_t *n_twins = pk_map_at(&p->n_twins, node->identity);
    if (!n_twins) return stop(p, PK_ERR_NOMEM);
    node->twin = (uint32_t)(*n_twins)++;
    node->is_candidate = true;
    if (node->twin) node = make(p, node, node->children, node->n_children);
    return !node || pk_vec_push(&p->candidates, node) ? node : stop(p, PK_ERR_NOMEM);
}

const struct pk_form *pk_find_form(const struct pk_parser *p, const struct pk_form *forms) {
    for (char first = pk_peek(p, 0); forms->code; forms++)
        if (forms->code[0] == first && pk_next_is(p, forms->code)) return forms;
    return NULL;
}

static bool add_token(struct pk_parser *p, size_t length) {
    if (length > p->text.len - p->at) return false;
    p->at += length;
    return pk_add_part(p, pk_leaf(p, PK_NODE_TOKEN, p->at - length));
}

static bool add_run(struct pk_parser *p, const char *choices) {
    size_t start = p->at;
    return !pk_skip_all(p, choices) || pk_add_part(p, pk_leaf(p, PK_NODE_TOKEN, start));
}

static bool add_operand(struct pk_parser *p, char operand) {
    switch (operand) {
    case 't': return pk_add_part(p, pk_nest(p, pk_read_type));
    case 'e': return pk_add_part(p, pk_nest(p, pk_read_expression));
    case 'a': return pk_add_part(p, pk_nest(p, pk_read_argument));
    case 'A': return pk_peek(p, 0) != 'I' || pk_add_part(p, pk_read_arguments(p));
    case 'n': return pk_add_part(p, pk_nest(p, pk_read_entity));
    case 'c': return pk_add_part(p, pk_nest(p, pk_read_encoding));
    case 's': return pk_add_part(p, pk_read_identifier(p));
    case 'p': return pk_add_part(p, pk_nest(p, pk_read_parameter_declaration));
    case 'd': return (pk_peek(p, 0) != 'n' || add_token(p, 1)) && add_run(p, PK_DIGITS);
    case 'q': return add_run(p, PK_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    case 'k': return add_run(p, "rVK");
    case 'o': return add_token(p, 2);
    case 'r': return pk_add_part(p, pk_read_requirement(p));
    case 'Q': return pk_peek(p, 0) != 'Q' || (add_token(p, 1) && add_operand(p, 'e'));
    default: return pk_peek(p, 0) == operand && add_token(p, 1);
    }
}

static bool add_list(struct pk_parser *p, char operand, char end) {
    while (pk_peek(p, 0) != end && !(end == 'Q' && pk_peek(p, 0) == 'E'))
        if (!add_operand(p, operand)) return false;
    return true;
}

bool pk_add_operands(struct pk_parser *p, const char *operands) {
    bool ok = true;
    for (const char *next = operands; ok && *next; next++) {
        if (*next == '*') {
            next++;
            ok = add_list(p, next[0], next[1]);
        } else if (*next == '\'' || *next == '?') {
            next++;
            ok = pk_peek(p, 0) == *next ? add_token(p, 1) : next[-1] == '?';
        } else {
            ok = add_operand(p, *next);
        }
    }
    return ok;
}

struct pk_node *pk_read_form(struct pk_parser *p, enum pk_node_kind kind, const struct pk_form *form) {
    size_t mark = p->parts.count;
    if (!form || !pk_accept(p, form->code) || !pk_add_operands(p, form->operands)) return NULL;
    return pk_finish(p, (struct pk_node){.kind = kind, .text = pk_str_of(form->code)}, mark);
}

/* Remapping files let "St" stand alone for the namespace, and a name be an abbreviation such as "Ss". */
static struct pk_node *read_name_fragment(struct pk_parser *p) {
    if (pk_str_equal(p->text, PK_STR("St"))) return pk_read_substitution(p);
    return pk_peek(p, 0) == 'S' ? pk_read_type(p) : pk_read_class(p);
}

static struct pk_node *read_all(struct pk_parser *p, enum pk_fragment_kind kind) {
    static pk_read_fn *const readers[] = {read_name_fragment, pk_read_type, pk_read_encoding};
    struct pk_node *node = readers[kind](p);
    pk_vec_deinit(&p->parts);
    pk_vec_deinit(&p->candidates);
    pk_map_deinit(&p->n_twins);
    return p->at == p->text.len ? node : NULL;
}

struct pk_node *pk_mangling_parse(struct pk_str text, enum pk_fragment_kind kind, struct pk_arena *arena,
                                  struct pk_error *err) {
    struct pk_parser p = {.text = text, .arena = arena};
    struct pk_node *node = read_all(&p, kind);
    if (!node && !p.failure && p.met_unclear_scope) {
        p = (struct pk_parser){.text = text, .arena = arena, .scopes_are_types = true};
        node = read_all(&p, kind);
    }
    if (node) return node;
    if (p.failure == PK_ERR_NOMEM)
        pk_error_set(err, PK_ERR_NOMEM, "out of memory");
    else if (p.failure == PK_ERR_LIMIT)
        pk_error_set(err, PK_ERR_LIMIT, "the mangling is nested more than %d deep", PK_MANGLING_MAX_DEPTH);
    else if (p.at == text.len)
        pk_error_set(err, PK_ERR_MALFORMED, "the mangling ends too soon");
    else
        pk_error_set(err, PK_ERR_MALFORMED, "the mangling makes no sense at '%s'",
                     pk_excerpt(pk_str_slice(text, p.at, PK_MIN(p.at + 20, text.len))).text);
    return NULL;
}
