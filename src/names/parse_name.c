/* Names: of functions, variables, classes and namespaces, and the encodings that hold them. */
#include "names/parser.h"

static bool read_length(struct pk_parser *p, size_t *length) {
    *length = 0;
    while (pk_is_digit(pk_peek(p, 0)) && *length < p->text.len)
        *length = 10 * *length + (size_t)(p->text.ptr[p->at++] - '0');
    return *length && *length <= p->text.len - p->at;
}

struct pk_node *pk_read_identifier(struct pk_parser *p) {
    size_t length;
    if (!read_length(p, &length)) return NULL;
    p->at += length;
    return pk_leaf(p, PK_NODE_IDENTIFIER, p->at - length);
}

static struct pk_node *expand(struct pk_parser *p, const struct pk_abbreviation *abbreviation) {
    struct pk_error err;
    struct pk_node *node =
        pk_mangling_parse(pk_str_of(abbreviation->meaning), PK_FRAGMENT_TYPE, p->arena, &err);
    if (!node) p->failure = err.code;
    return node;
}

struct pk_node *pk_read_substitution(struct pk_parser *p) {
    for (size_t i = 0; i < PK_N_ABBREVIATIONS; i++)
        if (pk_accept(p, pk_abbreviations[i].code)) return expand(p, &pk_abbreviations[i]);
    if (!pk_accept(p, "S")) return NULL;
    size_t number = 0, start = p->at;
    for (; pk_peek(p, 0) != '_'; p->at++) {
        char c = pk_peek(p, 0);
        if (number > p->candidates.count || !(pk_is_digit(c) || (c >= 'A' && c <= 'Z'))) return NULL;
        number = 36 * number + (size_t)(pk_is_digit(c) ? c - '0' : c - 'A' + 10);
    }
    if (p->at++ > start) number++;
    return number < p->candidates.count ? p->candidates.items[number] : NULL;
}

static struct pk_node *read_lambda(struct pk_parser *p) {
    size_t mark = p->parts.count;
    pk_accept(p, "Ul");
    while (pk_peek(p, 0) == 'T' && pk_peek_in(p, 1, "ykntp"))
        if (!pk_add_operands(p, "p")) return NULL;
    if (!pk_add_operands(p, "Q*tQEd_")) return NULL;
    return pk_finish(p, (struct pk_node){.kind = PK_NODE_SEQUENCE, .text = PK_STR("Ul")}, mark);
}

static struct pk_node *read_conversion(struct pk_parser *p) {
    bool was_in_conversion = p->in_conversion;
    p->in_conversion = true;
    struct pk_node *node = pk_read_form(p, PK_NODE_SEQUENCE, &(struct pk_form){"cv", "t"});
    p->in_conversion = was_in_conversion;
    return node;
}

static const struct pk_form unqualified_forms[] = {
    {"Ut", "d_"},  {"Ub", "d_"},                           // an unnamed type, a block
    {"CI1", "t"},  {"CI2", "t"},                           // inherited constructors
    {"CI4", "t"},  {"CI5", "t"},                           // gcc's shared body of those, and their group
    {"DC", "*sE"},                                         // a structured binding
    {"li", "s"},                                           // a literal's suffix
    {"v0", "s"},   {"v1", "s"},  {"v2", "s"}, {"v3", "s"}, // vendors' operators
    {0},
};

static struct pk_node *read_untagged(struct pk_parser *p) {
    if (pk_is_digit(pk_peek(p, 0))) return pk_read_identifier(p);
    if (pk_next_is(p, "Ul")) return read_lambda(p);
    if (pk_next_is(p, "cv")) return read_conversion(p);
    const struct pk_form *form = pk_find_form(p, unqualified_forms);
    if (form) return pk_read_form(p, PK_NODE_SEQUENCE, form);
    bool is_structor = pk_peek_in(p, 0, "CD") && pk_peek_in(p, 1, "012345");
    if (!is_structor && !pk_next_is_operator(p)) return NULL;
    p->at += 2;
    return pk_leaf(p, PK_NODE_SEQUENCE, p->at - 2);
}

/* With its ABI tags. */
static struct pk_node *read_unqualified(struct pk_parser *p) {
    struct pk_node *node = read_untagged(p);
    while (node && pk_peek(p, 0) == 'B') {
        size_t start = p->at++;
        struct pk_node *tag = pk_read_identifier(p) ? pk_leaf(p, PK_NODE_TOKEN, start) : NULL;
        node = tag ? pk_join(p, (struct pk_node){.kind = PK_NODE_SEQUENCE}, node, tag) : NULL;
    }
    return node;
}

static struct pk_node *read_module_part(struct pk_parser *p, struct pk_node *parent) {
    size_t start = p->at++;
    pk_accept(p, "P");
    struct pk_node *part = pk_read_identifier(p) ? pk_leaf(p, PK_NODE_TOKEN, start) : NULL;
    if (!part) return NULL;
    struct pk_node model = {.kind = PK_NODE_MODULE};
    return pk_candidate(p, parent ? pk_join(p, model, parent, part) : pk_join(p, model, part, NULL));
}

/* What is known when the next part of a name is read. */
struct position {
    struct pk_node *scope, *module;
    bool is_relative;
};

/* One more part of a name, with the marks of a member's initialiser, a friend, and internal linkage. */
static struct pk_node *read_member(struct pk_parser *p, struct position at) {
    size_t start = p->at;
    pk_skip_all(p, at.scope ? "MFL" : "L");
    struct pk_node model = {
        .kind = PK_NODE_NAME, .text = pk_text_since(p, start), .is_relative = at.is_relative && !at.scope};
    while (pk_peek(p, 0) == 'W')
        if (!(at.module = read_module_part(p, at.module))) return NULL;
    struct pk_node *unqualified = read_unqualified(p);
    if (unqualified && at.module)
        unqualified = pk_join(p, (struct pk_node){.kind = PK_NODE_SEQUENCE}, at.module, unqualified);
    return pk_join(p, model, unqualified, at.scope);
}

/* The parts of "N...E". Each but the whole is a candidate. */
static struct pk_node *read_nested(struct pk_parser *p, struct position at) {
    for (;;) {
        struct pk_node *node;
        if (pk_peek(p, 0) == 'S' || pk_next_is(p, "DT") || pk_next_is(p, "Dt")) {
            node = pk_peek(p, 0) == 'S' ? pk_read_substitution(p) : pk_nest(p, pk_read_type);
            if (!node || (at.scope && node->kind != PK_NODE_MODULE)) return NULL;
            *(node->kind == PK_NODE_MODULE ? &at.module : &at.scope) = node;
            continue;
        }
        if (pk_peek(p, 0) == 'T' && !at.scope)
            node = pk_read_parameter(p);
        else if (pk_peek(p, 0) == 'I' && at.scope && at.scope->kind != PK_NODE_INSTANCE)
            node = pk_read_instance(p, at.scope);
        else
            node = read_member(p, at);
        if (!node || pk_accept(p, "E")) return node;
        at = (struct position){.scope = pk_candidate(p, node)};
        if (!at.scope) return NULL;
    }
}

/* A name in the global namespace or in std. */
static struct pk_node *read_unscoped(struct pk_parser *p, struct position at) {
    if (pk_next_is(p, "St") && !(at.scope = pk_read_substitution(p))) return NULL;
    if (pk_peek(p, 0) == 'S') {
        struct pk_node *known = pk_read_substitution(p);
        if (!known) return NULL;
        if (known->kind != PK_NODE_MODULE) return at.scope ? NULL : pk_read_instance(p, known);
        at.module = known;
    }
    struct pk_node *name = read_member(p, at);
    return pk_peek(p, 0) == 'I' ? pk_read_instance(p, pk_candidate(p, name)) : name;
}

static struct pk_node *read_local(struct pk_parser *p);

static struct pk_node *read_name(struct pk_parser *p, bool is_relative, struct pk_str *qualifiers) {
    struct position at = {.is_relative = is_relative};
    if (pk_peek(p, 0) == 'Z') return pk_nest(p, read_local);
    if (!pk_accept(p, "N")) return read_unscoped(p, at);
    size_t start = p->at;
    pk_skip_all(p, "HrVKRO");
    *qualifiers = pk_text_since(p, start);
    return read_nested(p, at);
}

static struct pk_node *read_entity(struct pk_parser *p, bool is_relative) {
    struct pk_node model = {.kind = PK_NODE_ENTITY};
    struct pk_node *name = read_name(p, is_relative, &model.text);
    return pk_join(p, model, name, NULL);
}

struct pk_node *pk_read_entity(struct pk_parser *p) {
    return read_entity(p, false);
}

struct pk_node *pk_read_class(struct pk_parser *p) {
    struct pk_str qualifiers = {0};
    struct pk_node *name = read_name(p, false, &qualifiers);
    return qualifiers.len ? NULL : name;
}

/* An entity, a string or a default argument in a function, then a number to tell equal names apart. */
static struct pk_node *read_local(struct pk_parser *p) {
    size_t mark = p->parts.count;
    if (!pk_accept(p, "Z") || !pk_add_operands(p, "cE")) return NULL;
    if (pk_peek(p, 0) == 's') {
        if (!pk_add_operands(p, "'s")) return NULL;
    } else {
        bool in_default_argument = pk_peek(p, 0) == 'd' && pk_peek_in(p, 1, "_" PK_DIGITS);
        if (in_default_argument && !pk_add_operands(p, "'dd_")) return NULL;
        if (!pk_add_part(p, read_entity(p, true))) return NULL;
    }
    const char *number = ""; // "_0" to "_9", then "__10_" and so on
    if (pk_peek(p, 0) == '_' && pk_is_digit(pk_peek(p, 1))) number = "o";
    if (pk_next_is(p, "__") && pk_is_digit(pk_peek(p, 2))) number = "__d_";
    if (!pk_add_operands(p, number)) return NULL;
    return pk_finish(p, (struct pk_node){.kind = PK_NODE_LOCAL, .text = PK_STR("Z")}, mark);
}

// clang-format off
static const struct pk_form special_names[] = {
    {"TV", "t"}, {"TT", "t"}, {"TI", "t"}, {"TS", "t"}, {"TC", "td_t"},      // virtual tables, type information
    {"Th", "d_c"}, {"Tv", "d_d_c"},                                          // thunks
    {"Tch", "d_?h?vd_?nd?_c"}, {"Tcv", "d_d_?h?vd_?nd?_c"},                  // thunks that adjust the result too
    {"TW", "n"}, {"TH", "n"}, {"GV", "n"}, {"GR", "nq?_"}, {"TA", "a"},      // helpers of variables
    {"GTt", "c"}, {"GTn", "c"}, {"GA", "c"},                                 // clones
    {0},
};
// clang-format on

static struct pk_node *read_module_initialiser(struct pk_parser *p) {
    struct pk_node *module = NULL;
    while (pk_peek(p, 0) == 'W')
        if (!(module = read_module_part(p, module))) return NULL;
    return pk_join(p, (struct pk_node){.kind = PK_NODE_ENCODING, .text = PK_STR("GI")}, module, NULL);
}

struct pk_node *pk_read_encoding(struct pk_parser *p) {
    if (pk_accept(p, "GI")) return read_module_initialiser(p);
    if (pk_peek_in(p, 0, "TG")) return pk_read_form(p, PK_NODE_ENCODING, pk_find_form(p, special_names));
    size_t mark = p->parts.count;
    if (!pk_add_operands(p, "n")) return NULL;
    if (pk_next_is(p, "Ua9enable_ifI")) {
        struct pk_node *condition = pk_read_form(p, PK_NODE_SEQUENCE, &(struct pk_form){"Ua9enable_if", "A"});
        if (!pk_add_part(p, condition)) return NULL;
    }
    while (p->at < p->text.len && !pk_peek_in(p, 0, "EQ"))
        if (!pk_add_operands(p, "t")) return NULL;
    if (!pk_add_operands(p, "Q")) return NULL;
    return pk_finish(p, (struct pk_node){.kind = PK_NODE_ENCODING}, mark);
}

/* One part of an unresolved name, with its template arguments. None is a candidate. */
static struct pk_node *read_unresolved_part(struct pk_parser *p, struct pk_node *scope, bool is_relative) {
    struct pk_node *unqualified;
    if (pk_accept(p, "on"))
        unqualified = pk_join(p, (struct pk_node){.kind = PK_NODE_SEQUENCE, .text = PK_STR("on")},
                              read_unqualified(p), NULL);
    else if (pk_next_is(p, "dn"))
        unqualified = pk_read_form(p, PK_NODE_SEQUENCE,
                                   &(struct pk_form){"dn", pk_is_digit(pk_peek(p, 2)) ? "s" : "t"});
    else
        unqualified = read_unqualified(p);
    struct pk_node *name =
        pk_join(p, (struct pk_node){.kind = PK_NODE_NAME, .is_relative = is_relative}, unqualified, scope);
    return pk_peek(p, 0) == 'I' ? pk_read_instance(p, name) : name;
}

static struct pk_node *read_scope_type(struct pk_parser *p) {
    return pk_join(p, (struct pk_node){.kind = PK_NODE_SEQUENCE}, pk_nest(p, pk_read_type), NULL);
}

/* After "sr", the ABI and clang list the qualifiers and end them with "E". gcc writes one type instead. The
 * two can start alike, so the whole mangling is tried one way and then the other. */
static struct pk_node *read_unresolved_scope(struct pk_parser *p) {
    bool starts_with_type = pk_peek(p, 0) == 'N' && pk_peek_in(p, 1, "TDS");
    bool may_be_list = starts_with_type || pk_is_digit(pk_peek(p, 0));
    if (!may_be_list || p->scopes_are_types) return read_scope_type(p);
    p->met_unclear_scope = true;
    struct pk_node *scope = NULL;
    if (starts_with_type) {
        p->at++;
        scope = read_scope_type(p);
        // Only a parameter or a decltype may head the list.
        if (!scope || pk_node_template(scope->children[0])->kind == PK_NODE_NAME) return NULL;
    }
    do {
        scope = pk_is_digit(pk_peek(p, 0)) ? read_unresolved_part(p, scope, false) : NULL;
    } while (scope && !pk_accept(p, "E"));
    return scope;
}

struct pk_node *pk_read_unresolved_name(struct pk_parser *p) {
    struct pk_node *scope = NULL;
    if (pk_accept(p, "sr") && !(scope = read_unresolved_scope(p))) return NULL;
    return pk_join(p, (struct pk_node){.kind = PK_NODE_UNRESOLVED}, read_unresolved_part(p, scope, !scope),
                   NULL);
}
