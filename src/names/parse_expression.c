/* Expressions, which appear in template arguments, decltype, array sizes and constraints. They are in prefix
 * form, and none is a candidate. */
#include "names/parser.h"

// clang-format off
/* These codes also name operator functions. */
static const struct pk_form operators[] = {
    {"ps", "e"}, {"ng", "e"}, {"ad", "e"}, {"de", "e"}, {"co", "e"}, {"nt", "e"}, {"aw", "e"},
    {"pp", "?_e"}, {"mm", "?_e"}, {"dl", "e"}, {"da", "e"},
    {"pl", "ee"}, {"mi", "ee"}, {"ml", "ee"}, {"dv", "ee"}, {"rm", "ee"},
    {"an", "ee"}, {"or", "ee"}, {"eo", "ee"}, {"ls", "ee"}, {"rs", "ee"},
    {"pL", "ee"}, {"mI", "ee"}, {"mL", "ee"}, {"dV", "ee"}, {"rM", "ee"},
    {"aN", "ee"}, {"oR", "ee"}, {"eO", "ee"}, {"lS", "ee"}, {"rS", "ee"}, {"aS", "ee"},
    {"eq", "ee"}, {"ne", "ee"}, {"lt", "ee"}, {"gt", "ee"}, {"le", "ee"}, {"ge", "ee"}, {"ss", "ee"},
    {"aa", "ee"}, {"oo", "ee"}, {"cm", "ee"}, {"pm", "ee"}, {"pt", "ee"}, {"ix", "ee"},
    {"qu", "eee"}, {"cl", "*eE"},
    {"nw", "*e_t?p?i?l*eE"}, {"na", "*e_t?p?i?l*eE"}, // "pi" or "il" starts an initialiser
    {0},
};

static const struct pk_form other_forms[] = {
    {"L_Z", "cE"},                                                       // a function or variable
    {"fpT", ""}, {"fp", "kd_"},                                          // this, a function's parameter
    {"dt", "ee"}, {"ds", "ee"}, {"gs", "e"}, {"cp", "*eE"},              // . .* :: and a call without ADL
    {"dc", "te"}, {"sc", "te"}, {"cc", "te"}, {"rc", "te"},              // casts
    {"ti", "t"}, {"te", "e"}, {"st", "t"}, {"sz", "e"},                  // typeid, sizeof
    {"at", "t"}, {"az", "e"}, {"nx", "e"}, {"tw", "e"}, {"tr", ""},      // alignof, noexcept, throw
    {"sZ", "e"}, {"sP", "*aE"}, {"sp", "e"}, {"sy", "ee"},               // packs
    {"fl", "oe"}, {"fr", "oe"}, {"fL", "oee"}, {"fR", "oee"},            // folds
    {"tl", "t*eE"}, {"il", "*eE"},                                       // braces
    {"di", "se"}, {"dx", "ee"}, {"dX", "eee"},                           // designators in braces
    {"rq", "*rE"}, {"rQ", "*t_*rE"},                                     // requires
    {"mc", "tedE"}, {"u", "s*aE"},                                       // a converted member pointer, a vendor's
    {0},
};
// clang-format on

bool pk_next_is_operator(const struct pk_parser *p) {
    return pk_find_form(p, operators) != NULL;
}

/* Starts a sequence whose later operands depend on what the first ones are followed by. */
static bool start_form(struct pk_parser *p, const char *code, const char *operands) {
    return pk_add_part(p, pk_read_form(p, PK_NODE_SEQUENCE, &(struct pk_form){code, operands}));
}

static struct pk_node *finish_form(struct pk_parser *p, bool ok, const char *operands, size_t mark) {
    ok = ok && pk_add_operands(p, operands);
    return ok ? pk_finish(p, (struct pk_node){.kind = PK_NODE_SEQUENCE}, mark) : NULL;
}

static struct pk_node *read_literal(struct pk_parser *p) {
    size_t mark = p->parts.count;
    if (!start_form(p, "L", "t")) return NULL;
    size_t start = p->at;
    pk_skip_all(p, PK_DIGITS "abcdefn_");
    return finish_form(p, pk_add_part(p, pk_leaf(p, PK_NODE_TOKEN, start)), "E", mark);
}

static struct pk_node *read_cast(struct pk_parser *p) {
    size_t mark = p->parts.count;
    bool ok = start_form(p, "cv", "t");
    return finish_form(p, ok, pk_peek(p, 0) == '_' ? "_*eE" : "e", mark);
}

static struct pk_node *read_subobject(struct pk_parser *p) {
    size_t mark = p->parts.count;
    bool ok = start_form(p, "so", "ted");
    while (ok && pk_peek(p, 0) == '_') ok = pk_add_operands(p, "_d");
    return finish_form(p, ok, "?pE", mark);
}

struct pk_node *pk_read_requirement(struct pk_parser *p) {
    static const struct pk_form forms[] = {{"X", "e?N"}, {"T", "t"}, {"Q", "e"}, {0}};
    size_t mark = p->parts.count;
    bool ok = pk_add_part(p, pk_read_form(p, PK_NODE_SEQUENCE, pk_find_form(p, forms)));
    return finish_form(p, ok, pk_peek(p, 0) == 'R' ? "'Rn" : "", mark);
}

struct pk_node *pk_read_expression(struct pk_parser *p) {
    if (pk_next_is(p, "fL") && pk_is_digit(pk_peek(p, 2))) // a parameter of an enclosing function
        return pk_read_form(p, PK_NODE_SEQUENCE, &(struct pk_form){"fL", "d'pkd_"});
    const struct pk_form *form = pk_find_form(p, operators);
    if (!form) form = pk_find_form(p, other_forms);
    if (form) return pk_read_form(p, PK_NODE_SEQUENCE, form);
    if (pk_next_is(p, "L")) return read_literal(p);
    if (pk_next_is(p, "cv")) return read_cast(p);
    if (pk_next_is(p, "so")) return read_subobject(p);
    if (!pk_next_is(p, "T")) return pk_read_unresolved_name(p);
    size_t mark = p->parts.count;
    return finish_form(p, pk_add_part(p, pk_read_parameter(p)), "A", mark);
}
