/* WebAssembly. A module is a row of sections, each a type and a size. A custom section starts with its name.
 * What other formats put in data sections is in the segments of the one DATA section, so each segment is
 * listed as a section too, after the real ones.
 *
 * Names of segments and functions are in a custom section: "linking" in an object file (see Linking.md in
 * WebAssembly's tool conventions), and "name" in a linked module. Both are rows of subsections. As in DWARF,
 * a function's address is its offset in the CODE section. */
#include "object/reader.h"

#define SIGNATURE PK_STR("\0asm\1\0\0\0")

// clang-format off
enum { SECTION_CUSTOM = 0, SECTION_IMPORT = 2, SECTION_MEMORY = 5, SECTION_CODE = 10, SECTION_DATA = 11 };
enum { IMPORT_FUNCTION, IMPORT_TABLE, IMPORT_MEMORY, IMPORT_GLOBAL, IMPORT_TAG };
enum { LIMITS_HAS_MAXIMUM = 1, LIMITS_IS_64_BIT = 4, LIMITS_HAS_PAGE_SIZE = 8 };
enum { SEGMENT_IS_PASSIVE = 1, SEGMENT_HAS_MEMORY = 2 };
enum { OP_END = 0x0b, OP_GLOBAL_GET = 0x23, OP_I32_CONST = 0x41, OP_I64_CONST = 0x42 };
enum { TYPE_NULLABLE_REFERENCE = 0x63, TYPE_REFERENCE = 0x64 };
enum { NAME_FUNCTIONS = 1, NAME_SEGMENTS = 9, LINKING_SEGMENTS = 5, LINKING_SYMBOLS = 8 };
enum { SYMBOL_FUNCTION = 0, SYMBOL_DATA = 1, SYMBOL_SECTION = 3 };
enum { SYMBOL_IS_UNDEFINED = 0x10, SYMBOL_HAS_NAME = 0x40, SYMBOL_IS_ABSOLUTE = 0x200 };
// clang-format on

enum {
    MAX_HEADER_BYTES = 64 /* of a section, a subsection or a segment, without any name */
};

static const char *const section_names[] = {"",       "TYPE",   "IMPORT",    "FUNCTION", "TABLE",
                                            "MEMORY", "GLOBAL", "EXPORT",    "START",    "ELEM",
                                            "CODE",   "DATA",   "DATACOUNT", "TAG"};

/* The reader's `format_state`. Sections are given by index, or as PK_NO_SECTION. */
struct wasm {
    uint32_t by_type[PK_COUNT_OF(section_names)];
    uint32_t names; /* "linking" if there is one, else "name" */
    size_t first_segment;
    uint64_t n_imported_functions;
};

static bool recognises(struct pk_str first_bytes) {
    return pk_str_starts_with(first_bytes, SIGNATURE);
}

static struct pk_str read_string(struct pk_cursor *c, const char *what) {
    uint64_t size = pk_cursor_uleb(c, what);
    const char *bytes = (const char *)pk_cursor_take(c, size, 1, what);
    return bytes ? (struct pk_str){bytes, size} : PK_STR("");
}

/* Empty for PK_NO_SECTION. */
static struct pk_cursor section_cursor(struct pk_object_reader *r, uint32_t index, struct pk_error *err) {
    if (index == PK_NO_SECTION) return pk_cursor_over("", 0, err);
    const struct pk_section *section = &r->sections.items[index];
    return pk_extent_cursor(&r->extent, section->offset, section->size, "the section", err);
}

static bool set_name(struct pk_object_reader *r, struct pk_section *section, struct pk_str name,
                     struct pk_error *err) {
    section->role = pk_reader_role(r, name);
    section->name = pk_arena_copy_str(&r->arena, name).ptr;
    if (!section->name) return pk_fail_nomem(err);
    return true;
}

/* ---- Sections ---- */

/* Takes the name off the front of the section. */
static bool name_custom_section(struct pk_object_reader *r, struct pk_section *section,
                                struct pk_error *err) {
    const char *what = "a section's name";
    struct pk_cursor c = pk_extent_peek(&r->extent, section->offset, MAX_HEADER_BYTES, what, err);
    uint64_t length = pk_cursor_uleb(&c, what);
    if (c.failed) return false;
    uint64_t size = PK_MIN(c.pos + PK_MIN(length, section->size), section->size);
    c = pk_extent_cursor(&r->extent, section->offset, size, "the section", err);
    struct pk_str name = read_string(&c, what);
    if (c.failed) return false;
    section->offset += c.pos;
    section->size -= c.pos;
    return set_name(r, section, name, err);
}

static bool read_section(struct pk_object_reader *r, struct wasm *wasm, uint64_t *offset,
                         struct pk_error *err) {
    const char *what = "a section header";
    struct pk_cursor c = pk_extent_peek(&r->extent, *offset, MAX_HEADER_BYTES, what, err);
    uint8_t type = pk_cursor_u8(&c, what);
    struct pk_section section = {.size = pk_cursor_uleb(&c, what), .has_contents = true};
    section.offset = pk_cursor_offset(&c);
    if (c.failed) return false;
    if (type >= PK_COUNT_OF(section_names))
        return pk_fail_at(err, PK_ERR_MALFORMED, *offset, "damaged: unknown type of section %u", type);
    if (!pk_extent_check(&r->extent, section.offset, section.size, "a section", err)) return false;
    *offset = section.offset + section.size;

    section.name = section_names[type];
    section.is_code = section.is_loaded = type == SECTION_CODE;
    if (type == SECTION_CUSTOM && !name_custom_section(r, &section, err)) return false;
    wasm->by_type[type] = (uint32_t)r->sections.count;
    if (!pk_vec_push(&r->sections, section)) return pk_fail_nomem(err);
    return true;
}

static uint32_t section_named(const struct pk_object_reader *r, const char *name) {
    for (uint32_t i = 0; i < r->sections.count; i++)
        if (strcmp(r->sections.items[i].name, name) == 0) return i;
    return PK_NO_SECTION;
}

/* Returns whether addresses have 64 bits. */
static bool read_limits(struct pk_cursor *c) {
    const char *what = "the limits of a memory or table";
    uint8_t flags = pk_cursor_u8(c, what);
    pk_cursor_uleb(c, what);
    if (flags & LIMITS_HAS_MAXIMUM) pk_cursor_uleb(c, what);
    if (flags & LIMITS_HAS_PAGE_SIZE) pk_cursor_uleb(c, what);
    return flags & LIMITS_IS_64_BIT;
}

static void skip_type(struct pk_cursor *c) {
    uint8_t type = pk_cursor_u8(c, "a type");
    if (type == TYPE_REFERENCE || type == TYPE_NULLABLE_REFERENCE) pk_cursor_uleb(c, "a type");
}

static void read_import(struct pk_object *object, struct wasm *wasm, struct pk_cursor *c) {
    const char *what = "an import";
    read_string(c, "an import's module");
    read_string(c, "an import's name");
    uint8_t kind = pk_cursor_u8(c, what);
    switch (kind) {
    case IMPORT_FUNCTION:
        pk_cursor_uleb(c, what);
        wasm->n_imported_functions++;
        break;
    case IMPORT_TABLE:
        skip_type(c);
        read_limits(c);
        break;
    case IMPORT_MEMORY: object->is_64_bit = read_limits(c); break;
    case IMPORT_GLOBAL:
        skip_type(c);
        pk_cursor_u8(c, what);
        break;
    case IMPORT_TAG:
        pk_cursor_u8(c, what);
        pk_cursor_uleb(c, what);
        break;
    default: pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: unknown kind of import %u", kind);
    }
}

/* The width is that of the memory, which a module either imports or defines. */
static bool read_imports_and_width(struct pk_object_reader *r, struct wasm *wasm, struct pk_error *err) {
    struct pk_cursor c = section_cursor(r, wasm->by_type[SECTION_IMPORT], err);
    uint64_t n_imports = c.size ? pk_cursor_uleb(&c, "the number of imports") : 0;
    for (uint64_t i = 0; i < n_imports && !c.failed; i++) read_import(&r->object, wasm, &c);
    if (c.failed) return false;
    c = section_cursor(r, wasm->by_type[SECTION_MEMORY], err);
    if (c.size && pk_cursor_uleb(&c, "the number of memories")) r->object.is_64_bit = read_limits(&c);
    r->object.architecture_name = r->object.is_64_bit ? "wasm64" : "wasm32";
    return !c.failed;
}

/* A segment's place is a small program: a constant, to which a shared library adds its base from a global. */
static uint64_t read_address(struct pk_cursor *c) {
    const char *what = "a segment's address";
    uint64_t address = 0;
    for (uint8_t op = 0; op != OP_END && !c->failed;) {
        op = pk_cursor_u8(c, what);
        if (op == OP_I32_CONST) address = (uint32_t)pk_cursor_uleb(c, what);
        if (op == OP_I64_CONST) address = pk_cursor_uleb(c, what);
        if (op == OP_GLOBAL_GET) pk_cursor_uleb(c, what);
    }
    return address;
}

static bool read_segment(struct pk_object_reader *r, uint64_t *offset, uint64_t end, struct pk_error *err) {
    const char *what = "a data segment";
    struct pk_cursor c = pk_extent_cursor(&r->extent, *offset, PK_MIN(end - *offset, MAX_HEADER_BYTES),
                                          "the data section", err);
    struct pk_section section = {.name = "", .is_loaded = true, .has_contents = true};
    uint64_t flags = pk_cursor_uleb(&c, what);
    if (flags & SEGMENT_HAS_MEMORY) pk_cursor_uleb(&c, what);
    if (!(flags & SEGMENT_IS_PASSIVE)) section.address = read_address(&c);
    section.size = pk_cursor_uleb(&c, what);
    section.offset = pk_cursor_offset(&c);
    if (c.failed) return false;
    if (section.size > end - section.offset)
        return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a data segment runs past its section");
    *offset = section.offset + section.size;

    if (!pk_vec_push(&r->sections, section)) return pk_fail_nomem(err);
    if (!r->object.is_linked || (flags & SEGMENT_IS_PASSIVE)) return true;
    struct pk_segment segment = {.offset = section.offset,
                                 .address = section.address,
                                 .file_size = section.size,
                                 .memory_size = section.size};
    if (!pk_vec_push(&r->segments, segment)) return pk_fail_nomem(err);
    return true;
}

static bool read_segments(struct pk_object_reader *r, struct wasm *wasm, struct pk_error *err) {
    wasm->first_segment = r->sections.count;
    if (wasm->by_type[SECTION_DATA] == PK_NO_SECTION) return true;
    struct pk_section data = r->sections.items[wasm->by_type[SECTION_DATA]];
    struct pk_cursor c = pk_extent_cursor(&r->extent, data.offset, PK_MIN(data.size, MAX_HEADER_BYTES),
                                          "the data section", err);
    uint64_t count = pk_cursor_uleb(&c, "the number of segments"), offset = pk_cursor_offset(&c);
    if (c.failed) return false;
    for (uint64_t i = 0; i < count; i++)
        if (!read_segment(r, &offset, data.offset + data.size, err)) return false;
    return true;
}

/* The subsection of that type in the section of names, which is empty if there is none. Reads no other. */
static struct pk_cursor find_names(struct pk_object_reader *r, const struct wasm *wasm, uint8_t type,
                                   struct pk_error *err) {
    const char *what = "the section of names";
    if (wasm->names == PK_NO_SECTION) return pk_cursor_over("", 0, err);
    const struct pk_section *section = &r->sections.items[wasm->names];
    uint64_t end = section->offset + section->size;
    uint64_t offset = section->offset + (r->object.is_linked ? 0 : 1); // "linking" starts with its version
    while (offset < end) {
        struct pk_cursor c =
            pk_extent_cursor(&r->extent, offset, PK_MIN(end - offset, MAX_HEADER_BYTES), what, err);
        uint8_t found = pk_cursor_u8(&c, "a subsection");
        uint64_t size = pk_cursor_uleb(&c, "a subsection");
        offset = pk_cursor_offset(&c);
        if (size > end - offset)
            pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: a subsection runs past %s", what);
        if (c.failed) return c;
        if (found == type) return pk_extent_cursor(&r->extent, offset, size, what, err);
        offset += size;
    }
    return pk_cursor_over("", 0, err);
}

static bool name_segments(struct pk_object_reader *r, const struct wasm *wasm, struct pk_error *err) {
    const char *what = "a segment's name";
    bool is_linked = r->object.is_linked;
    struct pk_cursor c = find_names(r, wasm, is_linked ? NAME_SEGMENTS : LINKING_SEGMENTS, err);
    uint64_t count = c.size ? pk_cursor_uleb(&c, what) : 0;
    for (uint64_t i = 0; i < count && !c.failed; i++) {
        uint64_t index = is_linked ? pk_cursor_uleb(&c, what) : i;
        struct pk_str name = read_string(&c, what);
        if (!is_linked) {
            pk_cursor_uleb(&c, "a segment's alignment");
            pk_cursor_uleb(&c, "a segment's flags");
        }
        if (index >= r->sections.count - wasm->first_segment) continue;
        if (!set_name(r, &r->sections.items[wasm->first_segment + index], name, err)) return false;
    }
    return !c.failed;
}

static bool read_build_id(struct pk_object_reader *r, struct pk_error *err) {
    struct pk_cursor c = section_cursor(r, section_named(r, "build_id"), err);
    struct pk_str id = c.size ? read_string(&c, "the build id") : PK_STR("");
    if (c.failed) return false;
    return pk_reader_set_build_id(r, id, err);
}

static bool read_headers(struct pk_object_reader *r, struct pk_error *err) {
    struct wasm *wasm = r->format_state = pk_arena_array(&r->arena, struct wasm, 1);
    if (!wasm) return pk_fail_nomem(err);
    for (size_t i = 0; i < PK_COUNT_OF(wasm->by_type); i++) wasm->by_type[i] = PK_NO_SECTION;
    for (uint64_t offset = SIGNATURE.len; offset < r->extent.size;)
        if (!read_section(r, wasm, &offset, err)) return false;

    r->object.is_linked = section_named(r, "linking") == PK_NO_SECTION;
    r->object.has_fixed_address = r->object.is_linked && section_named(r, "dylink.0") == PK_NO_SECTION;
    wasm->names = section_named(r, r->object.is_linked ? "name" : "linking");
    r->object.has_symbol_table = wasm->names != PK_NO_SECTION;
    if (!read_build_id(r, err)) return false;
    if (!read_imports_and_width(r, wasm, err)) return false;
    if (!read_segments(r, wasm, err)) return false;
    return name_segments(r, wasm, err);
}

/* ---- Symbols ---- */

struct symbol_reader {
    struct pk_object_reader *r;
    const struct wasm *wasm;
    PK_VEC(struct pk_symbol) bodies; /* of the functions that are not imported, as yet without names */
};

static bool list_bodies(struct symbol_reader *s, struct pk_error *err) {
    uint32_t code = s->wasm->by_type[SECTION_CODE];
    struct pk_cursor c = section_cursor(s->r, code, err);
    uint64_t count = c.size ? pk_cursor_uleb(&c, "the number of functions") : 0;
    for (uint64_t i = 0; i < count && !c.failed; i++) {
        size_t size = read_string(&c, "a function").len;
        struct pk_symbol body = {
            .address = c.pos - size, .size = size, .section = code, .kind = PK_SYMBOL_FUNCTION};
        if (!pk_vec_push(&s->bodies, body)) return pk_fail_nomem(err);
    }
    return !c.failed;
}

static bool add_symbol(struct symbol_reader *s, struct pk_symbol symbol, struct pk_str name,
                       struct pk_error *err) {
    symbol.name = pk_arena_copy_str(&s->r->arena, name);
    if (!symbol.name.ptr || !pk_vec_push(&s->r->symbols, symbol)) return pk_fail_nomem(err);
    return true;
}

static bool read_function_name(struct symbol_reader *s, struct pk_cursor *c) {
    uint64_t body = pk_cursor_uleb(c, "a function's number") - s->wasm->n_imported_functions;
    struct pk_str name = read_string(c, "a function's name");
    if (body >= s->bodies.count) return true; // it is imported
    return add_symbol(s, s->bodies.items[body], name, c->err);
}

static bool read_data_symbol(struct symbol_reader *s, struct pk_cursor *c, uint64_t flags) {
    const char *what = "a symbol";
    struct pk_str name = read_string(c, what);
    if (flags & SYMBOL_IS_UNDEFINED) return true;
    uint64_t segment = pk_cursor_uleb(c, what);
    struct pk_symbol symbol = {
        .address = pk_cursor_uleb(c, what), .section = PK_NO_SECTION, .kind = PK_SYMBOL_DATA};
    symbol.size = pk_cursor_uleb(c, what);
    if (!(flags & SYMBOL_IS_ABSOLUTE) && segment < s->r->sections.count - s->wasm->first_segment) {
        symbol.section = (uint32_t)(s->wasm->first_segment + segment);
        symbol.address += s->r->sections.items[symbol.section].address;
    }
    return add_symbol(s, symbol, name, c->err);
}

static bool read_linking_symbol(struct symbol_reader *s, struct pk_cursor *c) {
    const char *what = "a symbol";
    uint8_t kind = pk_cursor_u8(c, what);
    uint64_t flags = pk_cursor_uleb(c, what);
    bool is_defined = !(flags & SYMBOL_IS_UNDEFINED);
    if (kind == SYMBOL_DATA) return read_data_symbol(s, c, flags);
    if (kind == SYMBOL_FUNCTION && is_defined) return read_function_name(s, c);
    pk_cursor_uleb(c, what);
    if (kind != SYMBOL_SECTION && (is_defined || (flags & SYMBOL_HAS_NAME))) read_string(c, what);
    return true;
}

static bool read_names(struct symbol_reader *s, struct pk_error *err) {
    bool is_linked = s->r->object.is_linked;
    struct pk_cursor c = find_names(s->r, s->wasm, is_linked ? NAME_FUNCTIONS : LINKING_SYMBOLS, err);
    uint64_t count = c.size ? pk_cursor_uleb(&c, "the number of symbols") : 0;
    for (uint64_t i = 0; i < count && !c.failed; i++)
        if (!(is_linked ? read_function_name : read_linking_symbol)(s, &c)) return false;
    return !c.failed;
}

static bool read_symbols(struct pk_object_reader *r, struct pk_error *err) {
    struct symbol_reader s = {.r = r, .wasm = r->format_state};
    bool ok = list_bodies(&s, err);
    if (ok) ok = read_names(&s, err);
    pk_vec_deinit(&s.bodies);
    return ok;
}

const struct pk_object_kind pk_wasm_kind = {
    .format = PK_OBJECT_WASM,
    .name = "wasm",
    .role_names = {PK_LLVM_ROLE_NAMES},
    .recognises = recognises,
    .read_headers = read_headers,
    .read_symbols = read_symbols,
};
