/* Types, and the parameters and arguments of templates. Every type but a built-in one is a candidate. */
#include "names/parser.h"

struct pk_node *pk_read_parameter(struct pk_parser *p) {
    size_t start = p->at;
    if (!pk_accept(p, "T")) return NULL;
    if (pk_accept(p, "L") && !(pk_skip_all(p, PK_DIGITS) && pk_accept(p, "_"))) return NULL;
    pk_skip_all(p, PK_DIGITS);
    return pk_accept(p, "_") ? pk_leaf(p, PK_NODE_PARAMETER, start) : NULL;
}

static const struct pk_form parameter_declarations[] = {
    {"Ty", ""}, {"Tk", "n"}, {"Tn", "t"}, {"Tt", "*pQE"}, {"Tp", "p"}, {0},
};

struct pk_node *pk_read_parameter_declaration(struct pk_parser *p) {
    return pk_read_form(p, PK_NODE_SEQUENCE, pk_find_form(p, parameter_declarations));
}

/* An expression, a pack, and a pack as old releases of gcc wrote it. */
static const struct pk_form argument_forms[] = {{"X", "eE"}, {"J", "*aE"}, {"I", "*aE"}, {0}};
static const struct pk_form declared_argument = {"", "pa"};

struct pk_node *pk_read_argument(struct pk_parser *p) {
    if (pk_peek(p, 0) == 'L') return pk_read_expression(p);
    const struct pk_form *form = pk_find_form(p, argument_forms);
    if (!form && pk_find_form(p, parameter_declarations)) form = &declared_argument;
    return form ? pk_read_form(p, PK_NODE_SEQUENCE, form) : pk_read_type(p);
}

struct pk_node *pk_read_arguments(struct pk_parser *p) {
    bool was_in_conversion = p->in_conversion;
    p->in_conversion = false;
    struct pk_node *node = pk_read_form(p, PK_NODE_SEQUENCE, &(struct pk_form){"I", "*aQE"});
    p->in_conversion = was_in_conversion;
    return node;
}

struct pk_node *pk_read_instance(struct pk_parser *p, struct pk_node *node) {
    struct pk_node *arguments = node && node->kind != PK_NODE_INSTANCE ? pk_read_arguments(p) : NULL;
    return arguments ? pk_join(p, (struct pk_node){.kind = PK_NODE_INSTANCE}, node, arguments) : NULL;
}

static bool skip_builtin(struct pk_parser *p) {
    if (pk_accept(p, "DF")) { // _FloatN, _FloatNx and bfloat16
        pk_skip_all(p, PK_DIGITS);
        return pk_accept(p, "_") || pk_accept(p, "x") || pk_accept(p, "b");
    }
    if (pk_peek(p, 0) == 'D' && pk_peek_in(p, 1, "SAR")) { // _Accum and _Fract, perhaps after _Sat
        pk_accept(p, "DS");
        if (!(pk_accept(p, "DA") || pk_accept(p, "DR")) || !pk_peek_in(p, 0, "stijlm")) return false;
        p->at++;
        return true;
    }
    size_t length = pk_peek_in(p, 0, "vwbcahstijlmxynofdegz");
    if (pk_peek(p, 0) == 'D' && pk_peek_in(p, 1, "defhisuacn")) length = 2;
    p->at += length;
    return length != 0;
}

/* A function type holds its qualifiers and its exception specification. */
static bool next_is_function(const struct pk_parser *p) {
    size_t ahead = 0;
    while (ahead < 3 && pk_peek_in(p, ahead, "rVK")) ahead++;
    return pk_peek(p, ahead) == 'F' || (pk_peek(p, ahead) == 'D' && pk_peek_in(p, ahead + 1, "oOwx"));
}

static const struct pk_form exception_forms[] = {{"Do", ""}, {"DO", "eE"}, {"Dw", "*tE"}, {"Dx", ""}, {0}};

static struct pk_node *read_function(struct pk_parser *p) {
    size_t mark = p->parts.count;
    if (!pk_add_operands(p, "k")) return NULL;
    for (const struct pk_form *form; (form = pk_find_form(p, exception_forms));)
        if (!pk_add_part(p, pk_read_form(p, PK_NODE_SEQUENCE, form))) return NULL;
    if (!pk_add_operands(p, "'F?Y")) return NULL;
    while (!pk_next_is(p, "E") && !pk_next_is(p, "RE") && !pk_next_is(p, "OE"))
        if (!pk_add_operands(p, "t")) return NULL;
    if (!pk_add_operands(p, "?R?OE")) return NULL;
    return pk_finish(p, (struct pk_node){.kind = PK_NODE_SEQUENCE}, mark);
}

static bool next_is_vendor_qualifier(const struct pk_parser *p) {
    return pk_peek(p, 0) == 'U' && pk_is_digit(pk_peek(p, 1));
}

/* All the qualifiers of a type together make one candidate. */
static struct pk_node *read_qualified(struct pk_parser *p) {
    size_t mark = p->parts.count;
    while (next_is_vendor_qualifier(p))
        if (!pk_add_operands(p, "'UsA")) return NULL;
    if (!pk_add_operands(p, next_is_function(p) ? "t" : "kt")) return NULL;
    return pk_finish(p, (struct pk_node){.kind = PK_NODE_SEQUENCE}, mark);
}

// clang-format off
static const struct pk_form type_forms[] = {
    {"P", "t"}, {"R", "t"}, {"O", "t"}, {"M", "tt"},        // pointers and references
    {"C", "t"}, {"G", "t"}, {"u", "sA"},                    // complex, imaginary, a vendor's
    {"Dp", "t"}, {"Dy", "te"}, {"Dt", "eE"}, {"DT", "eE"},  // packs, decltype
    {"Ts", "n"}, {"Tu", "n"}, {"Te", "n"},                  // after struct, union, enum
    {0},
};

/* Arrays, vectors and _BitInt, whose size is a number or an expression. */
static const struct pk_form numbered_forms[] = {{"A", "d_t"}, {"Dv", "d_t"}, {"DB", "d_"}, {"DU", "d_"}, {0}};
static const struct pk_form computed_forms[] = {{"A", "e_t"}, {"Dv", "e_t"}, {"DB", "e_"}, {"DU", "e_"}, {0}};

static const struct pk_form constrained_auto_forms[] = {{"Dk", "n"}, {"DK", "n"}, {0}};
// clang-format on

static struct pk_node *read_compound(struct pk_parser *p) {
    if (next_is_function(p)) return read_function(p);
    if (pk_peek_in(p, 0, "rVK") || next_is_vendor_qualifier(p)) return read_qualified(p);
    if (pk_next_is(p, "Dv_")) return pk_read_form(p, PK_NODE_SEQUENCE, &(struct pk_form){"Dv_", "e_t"});
    const struct pk_form *form = pk_find_form(p, numbered_forms);
    if (form && !pk_peek_in(p, strlen(form->code), "_" PK_DIGITS)) form = pk_find_form(p, computed_forms);
    if (!form) form = pk_find_form(p, type_forms);
    if (form) return pk_read_form(p, PK_NODE_SEQUENCE, form);
    return pk_peek_in(p, 0, "NZSUWL" PK_DIGITS) ? pk_read_class(p) : NULL;
}

/* A parameter or a reference, which arguments may follow. */
static struct pk_node *finish_template(struct pk_parser *p, struct pk_node *node) {
    if (!node || pk_peek(p, 0) != 'I') return node;
    bool is_template = node->kind == PK_NODE_NAME || (node->kind == PK_NODE_PARAMETER && !p->in_conversion);
    return is_template ? pk_candidate(p, pk_read_instance(p, node)) : node;
}

struct pk_node *pk_read_type(struct pk_parser *p) {
    size_t start = p->at;
    if (skip_builtin(p)) return pk_leaf(p, PK_NODE_BUILTIN, start);
    if (p->at > start) return NULL;
    if (pk_peek(p, 0) == 'T' && pk_peek_in(p, 1, "L_" PK_DIGITS))
        return finish_template(p, pk_candidate(p, pk_read_parameter(p)));
    if (pk_peek(p, 0) == 'S' && pk_peek(p, 1) != 't') {
        struct pk_node *known = pk_read_substitution(p);
        if (!known || known->kind != PK_NODE_MODULE) return finish_template(p, known);
        p->at = start; // it is the start of a class's name
    }
    const struct pk_form *constrained_auto = pk_find_form(p, constrained_auto_forms);
    if (constrained_auto) return pk_read_form(p, PK_NODE_SEQUENCE, constrained_auto);
    return pk_candidate(p, read_compound(p));
}
