/* The entries of a unit: walking them, and what they say of a function. */
#include "program/dwarf/unit.h"

struct pk_walk pk_walk_unit(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    bool ok = pk_unit_open_tree(dwarf, unit, err);
    return (struct pk_walk){.image = unit->image, .entry = unit->tree, .failed = !ok, .err = err};
}

static bool fail_walk(struct pk_walk *walk) {
    walk->failed = true;
    return pk_fail_libdw(walk->image, &walk->entry, walk->err);
}

static bool arrive(struct pk_walk *walk, Dwarf_Die entry) {
    walk->entry = entry;
    walk->tag = walk->image->libdw->dwarf_tag(&walk->entry);
    if (walk->tag == DW_TAG_invalid) return fail_walk(walk);
    return true;
}

/* A zero byte ends each list of children. Going on from it, instead of asking libdw for the parent's sibling,
 * which would decode the children again, keeps the walk linear however deep the inlining is. */
static bool leave_children(struct pk_walk *walk, uint8_t *next) {
    struct pk_str info = walk->image->sections[PK_DEBUG_INFO];
    for (; next && next < (const uint8_t *)info.ptr + info.len; next++) {
        if (*next) return arrive(walk, (Dwarf_Die){.addr = next, .cu = walk->entry.cu});
        if (--walk->depth == 0) break;
    }
    return false;
}

bool pk_walk_next(struct pk_walk *walk) {
    if (walk->failed) return false;
    Dwarf_Die next;
    int status = walk->image->libdw->dwarf_child(&walk->entry, &next);
    if (status == 0) walk->depth++;
    if (status > 0) {
        if (walk->depth == 0) return false;
        status = walk->image->libdw->dwarf_siblingof(&walk->entry, &next);
    }
    if (status < 0) return fail_walk(walk);
    return status == 0 ? arrive(walk, next) : leave_children(walk, next.addr);
}

/* ---- Declarations and calls ---- */

enum {
    AT_GNU_DISCRIMINATOR = 0x2136,
    MAX_ORIGINS = 16, /* damaged entries may refer to each other for ever */
};

/* libdw decodes all that comes before an attribute to find it, so they are gathered in one pass. An attribute
 * that was not seen has the code 0. */
struct gathering {
    const struct pk_dwarf_image *image;
    Dwarf_Attribute name, linkage_name, first_line, origin;
    struct pk_inlined_call *call; /* or NULL */
};

static void keep_first(Dwarf_Attribute *kept, const Dwarf_Attribute *attribute) {
    if (!kept->code) *kept = *attribute;
}

static int gather(Dwarf_Attribute *attribute, void *context) {
    struct gathering *g = context;
    uint32_t *number = NULL;
    switch (attribute->code) {
    case DW_AT_name: keep_first(&g->name, attribute); break;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name: keep_first(&g->linkage_name, attribute); break;
    case DW_AT_decl_line: keep_first(&g->first_line, attribute); break;
    case DW_AT_abstract_origin: g->origin = *attribute; break;
    case DW_AT_specification: keep_first(&g->origin, attribute); break;
    case DW_AT_call_file: number = g->call ? &g->call->file : NULL; break;
    case DW_AT_call_line: number = g->call ? &g->call->line : NULL; break;
    case DW_AT_call_column: number = g->call ? &g->call->column : NULL; break;
    case AT_GNU_DISCRIMINATOR: number = g->call ? &g->call->discriminator : NULL; break;
    default: break;
    }
    if (number) *number = (uint32_t)pk_attribute_number(g->image, attribute);
    return DWARF_CB_OK;
}

static Dwarf_Attribute *if_seen(Dwarf_Attribute *attribute) {
    return attribute->code ? attribute : NULL;
}

struct pk_dwarf_declaration pk_entry_declaration(const struct pk_dwarf_image *image, Dwarf_Die *entry,
                                                 struct pk_inlined_call *call) {
    struct gathering g = {.image = image, .call = call};
    Dwarf_Die origin;
    for (int n_origins = 0; entry && n_origins <= MAX_ORIGINS; n_origins++) {
        image->libdw->dwarf_getattrs(entry, gather, &g, 0);
        bool is_whole = g.name.code && g.linkage_name.code && g.first_line.code;
        entry = g.origin.code && !is_whole ? image->libdw->dwarf_formref_die(&g.origin, &origin) : NULL;
        g.origin.code = 0;
        g.call = NULL;
    }
    struct pk_dwarf_declaration function = {.name = pk_attribute_string(image, if_seen(&g.name)),
                                            .first_line =
                                                (uint32_t)pk_attribute_number(image, if_seen(&g.first_line))};
    function.linkage_name = g.linkage_name.code ? pk_attribute_string(image, &g.linkage_name) : function.name;
    return function;
}
