/* COFF, which Windows compilers write, and PE, its linked form. An object file starts with the COFF header,
 * or with the "bigobj" header, which allows more than 65,279 sections. A PE file starts with an MS-DOS stub
 * that points to the COFF header, and an "optional" header follows that. The table of sections comes next.
 * Names over eight bytes are in a string table after the symbols. Constants are named as in Microsoft's "PE
 * Format". */
#include "object/reader.h"

#define BIGOBJ_SIGNATURE PK_STR("\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8")

// clang-format off
enum { IMAGE_FILE_RELOCS_STRIPPED = 1, PE32_PLUS_MAGIC = 0x20b };
enum { IMAGE_SCN_CNT_CODE = 0x20, IMAGE_SCN_LNK_REMOVE = 0x800 };
enum { IMAGE_SCN_MEM_DISCARDABLE = 0x2000000, IMAGE_SCN_MEM_EXECUTE = 0x20000000 };
enum { IMAGE_SYM_UNDEFINED = 0, IMAGE_SYM_ABSOLUTE = -1, IMAGE_SYM_SECTION_MAX = 0xfeff };
enum { IMAGE_SYM_CLASS_EXTERNAL = 2, IMAGE_SYM_CLASS_STATIC = 3, IMAGE_SYM_DTYPE_FUNCTION = 2 };
enum { IMAGE_DIRECTORY_ENTRY_DEBUG = 6, IMAGE_DEBUG_TYPE_CODEVIEW = 2 };
// clang-format on

enum {
    HEADER_BYTES = 20,
    BIGOBJ_HEADER_BYTES = 56,
    BIGOBJ_SIGNATURE_OFFSET = 12,
    PE_POINTER_OFFSET = 0x3c,
    SECTION_BYTES = 40,
    NAME_BYTES = 8,
    DEBUG_ENTRY_BYTES = 28,
    GUID_BYTES = 16,
};

static const struct pk_machine machines[] = {
    {0x14c, "i386"},     {0x1c4, "arm"},      {0x8664, "x86_64"}, {0xaa64, "aarch64"},
    {0xa641, "arm64ec"}, {0xa64e, "aarch64"}, {0, "unknown"},
};

/* The reader's `format_state`. */
struct coff {
    bool is_bigobj;
    uint64_t sections_offset, image_base;
    uint32_t n_sections, symbols_offset, n_symbols;
    uint32_t debug_address, debug_size; /* the debug directory, from the image base */
    struct pk_str strings;              /* `ptr` is NULL until they are read */
    uint64_t *section_addresses;        /* before any marker is cut off */
};

static bool is_bigobj(struct pk_str first_bytes) {
    if (!pk_str_starts_with(first_bytes, PK_STR("\0\0\xff\xff")) || first_bytes.len < BIGOBJ_SIGNATURE_OFFSET)
        return false;
    return pk_str_starts_with(pk_str_slice(first_bytes, BIGOBJ_SIGNATURE_OFFSET, first_bytes.len),
                              BIGOBJ_SIGNATURE);
}

/* A plain object file has no signature. It starts with a processor's number, and has no optional header. */
static bool recognises(struct pk_str first_bytes) {
    if (pk_str_starts_with(first_bytes, PK_STR("MZ")) || is_bigobj(first_bytes)) return true;
    if (first_bytes.len < HEADER_BYTES || pk_load_le16(first_bytes.ptr + 16) != 0) return false;
    return strcmp(pk_machine_name(machines, pk_load_le16(first_bytes.ptr)), "unknown") != 0;
}

static void set_machine(struct pk_object *object, uint16_t machine) {
    object->architecture_name = pk_machine_name(machines, machine);
    object->is_64_bit = strstr(object->architecture_name, "64") != NULL;
}

static bool read_bigobj_header(struct pk_object_reader *r, struct coff *coff, struct pk_error *err) {
    const char *what = "the COFF header";
    struct pk_cursor c = pk_extent_cursor(&r->extent, 0, BIGOBJ_HEADER_BYTES, what, err);
    pk_cursor_take(&c, 3, 2, "the signature and version");
    set_machine(&r->object, pk_cursor_u16(&c, what));
    pk_cursor_take(&c, 36, 1, "the time, the signature and unused fields");
    coff->n_sections = pk_cursor_u32(&c, what);
    coff->symbols_offset = pk_cursor_u32(&c, what);
    coff->n_symbols = pk_cursor_u32(&c, what);
    coff->sections_offset = BIGOBJ_HEADER_BYTES;
    return !c.failed;
}

static bool read_optional_header(struct pk_object_reader *r, struct coff *coff, uint64_t offset,
                                 uint16_t size, struct pk_error *err) {
    const char *what = "the PE header";
    struct pk_cursor c = pk_extent_cursor(&r->extent, offset, size, what, err);
    bool is_64_bit = r->object.is_64_bit = pk_cursor_u16(&c, what) == PE32_PLUS_MAGIC;
    pk_cursor_take(&c, is_64_bit ? 22 : 26, 1, what);
    coff->image_base = pk_object_word(&r->object, &c, what);
    pk_cursor_take(&c, is_64_bit ? 76 : 60, 1, what);
    uint32_t n_directories = pk_cursor_u32(&c, what);
    if (n_directories > IMAGE_DIRECTORY_ENTRY_DEBUG) {
        pk_cursor_take(&c, IMAGE_DIRECTORY_ENTRY_DEBUG, 8, what);
        coff->debug_address = pk_cursor_u32(&c, what);
        coff->debug_size = pk_cursor_u32(&c, what);
    }
    return !c.failed;
}

static bool read_coff_header(struct pk_object_reader *r, struct coff *coff, uint64_t offset,
                             struct pk_error *err) {
    const char *what = "the COFF header";
    struct pk_cursor c = pk_extent_cursor(&r->extent, offset, HEADER_BYTES, what, err);
    set_machine(&r->object, pk_cursor_u16(&c, what));
    coff->n_sections = pk_cursor_u16(&c, what);
    pk_cursor_u32(&c, "the time");
    coff->symbols_offset = pk_cursor_u32(&c, what);
    coff->n_symbols = pk_cursor_u32(&c, what);
    uint16_t optional_size = pk_cursor_u16(&c, what);
    uint16_t flags = pk_cursor_u16(&c, what);
    if (c.failed) return false;
    coff->sections_offset = offset + HEADER_BYTES + optional_size;
    if (!r->object.is_linked) return true;
    r->object.has_fixed_address = flags & IMAGE_FILE_RELOCS_STRIPPED;
    return read_optional_header(r, coff, offset + HEADER_BYTES, optional_size, err);
}

static bool read_pe_header(struct pk_object_reader *r, struct coff *coff, struct pk_error *err) {
    struct pk_cursor c = pk_extent_cursor(&r->extent, PE_POINTER_OFFSET, 4, "the MS-DOS header", err);
    uint32_t offset = pk_cursor_u32(&c, "the place of the PE header");
    if (c.failed) return false;
    c = pk_extent_cursor(&r->extent, offset, 4, "the PE header", err);
    if (c.failed) return false;
    if (memcmp(c.bytes, "PE\0\0", 4) != 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "the file starts as a Windows program does, but has no PE header");
    r->object.is_linked = true;
    return read_coff_header(r, coff, offset + 4ULL, err);
}

/* ---- Names ---- */

static size_t symbol_size(const struct coff *coff) {
    return coff->is_bigobj ? 20 : 18;
}

/* The table's size is its first four bytes, and counts them. */
static bool read_strings(struct pk_object_reader *r, struct coff *coff, struct pk_error *err) {
    const char *what = "the table of names";
    if (coff->strings.ptr || coff->symbols_offset == 0) return true;
    uint64_t offset = coff->symbols_offset + (uint64_t)coff->n_symbols * symbol_size(coff);
    struct pk_cursor c = pk_extent_cursor(&r->extent, offset, 4, what, err);
    uint32_t size = pk_cursor_u32(&c, what);
    if (c.failed) return false;
    return pk_reader_keep(r, offset, size, what, &coff->strings, err);
}

static bool parse_base64(struct pk_str digits, uint64_t *value) {
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    *value = 0;
    for (size_t i = 0; i < digits.len; i++) {
        const char *digit = strchr(alphabet, digits.ptr[i]);
        if (!digit) return false;
        *value = *value * 64 + (uint64_t)(digit - alphabet);
    }
    return true;
}

/* A long name is given by its offset in the string table: "/123" in decimal, or "//AAmJaA" in base 64. */
static bool resolve_section_name(struct pk_object_reader *r, struct coff *coff, struct pk_str *name,
                                 struct pk_error *err) {
    if (!pk_str_starts_with(*name, PK_STR("/"))) return true;
    struct pk_str field = *name;
    uint64_t offset;
    bool is_number = pk_str_starts_with(field, PK_STR("//"))
                         ? parse_base64(pk_str_slice(field, 2, field.len), &offset)
                         : pk_str_to_u64(pk_str_slice(field, 1, field.len), 10, &offset);
    if (!read_strings(r, coff, err)) return false;
    if (!is_number || !pk_string_table_at(coff->strings, offset, name))
        return pk_fail(err, PK_ERR_MALFORMED, "damaged: the section name '%s' refers to nothing",
                       pk_excerpt(field).text);
    return true;
}

/* ---- Sections ---- */

static bool read_section(struct pk_object_reader *r, struct coff *coff, size_t index, struct pk_error *err) {
    const char *what = "a section header";
    struct pk_cursor c =
        pk_extent_cursor(&r->extent, coff->sections_offset + index * SECTION_BYTES, SECTION_BYTES, what, err);
    struct pk_str name = pk_arena_copy_str(&r->arena, pk_cursor_padded_name(&c, NAME_BYTES, what));
    uint32_t memory_size = pk_cursor_u32(&c, what);
    struct pk_section section = {.address = coff->image_base + pk_cursor_u32(&c, what)};
    section.size = pk_cursor_u32(&c, what);
    section.offset = pk_cursor_u32(&c, what);
    pk_cursor_take(&c, 12, 1, "the relocations and line numbers");
    uint32_t flags = pk_cursor_u32(&c, what);
    if (c.failed) return false;
    if (!name.ptr) return pk_fail_nomem(err);
    if (!resolve_section_name(r, coff, &name, err)) return false;

    section.name = name.ptr;
    struct pk_str order;
    pk_str_cut(name, '$', &name, &order); // the linker joins ".lprfn$A" and ".lprfn$M" into ".lprfn"
    section.role = pk_reader_role(r, name);
    section.is_code = flags & (IMAGE_SCN_CNT_CODE | IMAGE_SCN_MEM_EXECUTE);
    section.is_loaded = !(flags & (IMAGE_SCN_MEM_DISCARDABLE | IMAGE_SCN_LNK_REMOVE));
    section.has_contents = section.offset != 0;
    if (r->object.is_linked) {
        // The stored size is padded to the file's alignment.
        section.size = section.has_contents ? PK_MIN(section.size, memory_size) : memory_size;
        struct pk_segment segment = {.offset = section.offset,
                                     .address = section.address,
                                     .file_size = section.has_contents ? section.size : 0,
                                     .memory_size = memory_size,
                                     .is_executable = section.is_code};
        if (!pk_vec_push(&r->segments, segment)) return pk_fail_nomem(err);
    }
    coff->section_addresses[index] = section.address;
    if (!pk_vec_push(&r->sections, section)) return pk_fail_nomem(err);
    return true;
}

/* The profile runtime finds its data by a zero byte in a section $A, which the linker puts first, and another
 * in $Z, which it puts last. */
static bool cut_markers(struct pk_object_reader *r, struct pk_section *section, struct pk_error *err) {
    bool is_names = section->role == PK_SECTION_PROFILE_NAMES;
    bool is_counts =
        section->role == PK_SECTION_PROFILE_COUNTERS || section->role == PK_SECTION_PROFILE_BITMAPS;
    if ((!is_names && !is_counts) || section->size < 2) return true;
    if (is_names && section->has_contents) {
        struct pk_cursor c = pk_extent_cursor(&r->extent, section->offset, 1, "the profile's names", err);
        if (c.failed) return false;
        if (c.bytes[0] != 0) return true; // linked without the runtime
    }
    section->address++;
    section->offset++;
    section->size -= is_names ? 1 : 2;
    return true;
}

/* The debug directory lists a CodeView record: "RSDS", the GUID that ties the program to its .pdb file, and
 * more. The profile runtime writes the same GUID into raw profiles. */
static bool read_build_id(struct pk_object_reader *r, const struct coff *coff, struct pk_error *err) {
    const char *what = "the debug directory";
    uint64_t address = coff->image_base + coff->debug_address;
    const struct pk_segment *home = NULL;
    for (size_t i = 0; i < r->segments.count; i++)
        if (address - r->segments.items[i].address < r->segments.items[i].file_size)
            home = &r->segments.items[i];
    if (!home) return true;

    uint64_t offset = home->offset + (address - home->address);
    struct pk_cursor c = pk_extent_cursor(&r->extent, offset, coff->debug_size, what, err);
    while (pk_cursor_left(&c) >= DEBUG_ENTRY_BYTES) {
        const uint8_t *entry = pk_cursor_take(&c, 1, DEBUG_ENTRY_BYTES, what);
        if (!entry) return false;
        if (pk_load_le32(entry + 12) != IMAGE_DEBUG_TYPE_CODEVIEW) continue;
        c = pk_extent_cursor(&r->extent, pk_load_le32(entry + 24), 4 + GUID_BYTES, "the CodeView record",
                             err);
        if (c.failed) return false;
        if (memcmp(c.bytes, "RSDS", 4) != 0) return true;
        return pk_reader_set_build_id(r, (struct pk_str){(const char *)c.bytes + 4, GUID_BYTES}, err);
    }
    return !c.failed;
}

static bool read_file_header(struct pk_object_reader *r, struct coff *coff, struct pk_error *err) {
    struct pk_cursor c = pk_extent_peek(&r->extent, 0, BIGOBJ_HEADER_BYTES, "the COFF header", err);
    if (c.failed) return false;
    struct pk_str first_bytes = {(const char *)c.bytes, c.size};
    if (pk_str_starts_with(first_bytes, PK_STR("MZ"))) return read_pe_header(r, coff, err);
    coff->is_bigobj = is_bigobj(first_bytes);
    return coff->is_bigobj ? read_bigobj_header(r, coff, err) : read_coff_header(r, coff, 0, err);
}

static bool read_headers(struct pk_object_reader *r, struct pk_error *err) {
    struct coff *coff = r->format_state = pk_arena_array(&r->arena, struct coff, 1);
    if (!coff) return pk_fail_nomem(err);
    if (!read_file_header(r, coff, err)) return false;
    r->object.has_symbol_table = coff->symbols_offset && coff->n_symbols;

    uint64_t table_size = (uint64_t)coff->n_sections * SECTION_BYTES;
    if (!pk_extent_check(&r->extent, coff->sections_offset, table_size, "the section headers", err))
        return false;
    coff->section_addresses = pk_arena_array(&r->arena, uint64_t, coff->n_sections);
    if (!coff->section_addresses) return pk_fail_nomem(err);
    for (size_t i = 0; i < coff->n_sections; i++)
        if (!read_section(r, coff, i, err)) return false;
    if (!r->object.is_linked) return true;

    for (size_t i = 0; i < r->sections.count; i++)
        if (!cut_markers(r, &r->sections.items[i], err)) return false;
    return read_build_id(r, coff, err);
}

/* ---- Symbols ---- */

struct entry {
    const char *name_field;
    uint32_t value;
    int32_t section_number; /* from 1 */
    uint16_t type;
    uint8_t storage_class, n_auxiliary;
};

static struct entry read_entry(const struct coff *coff, struct pk_cursor *c) {
    const char *what = "a symbol";
    struct entry entry = {.name_field = (const char *)pk_cursor_take(c, NAME_BYTES, 1, what)};
    entry.value = pk_cursor_u32(c, what);
    if (coff->is_bigobj) {
        entry.section_number = (int32_t)pk_cursor_u32(c, what);
    } else {
        uint16_t number = pk_cursor_u16(c, what);
        entry.section_number = number <= IMAGE_SYM_SECTION_MAX ? number : number - 0x10000;
    }
    entry.type = pk_cursor_u16(c, what);
    entry.storage_class = pk_cursor_u8(c, what);
    entry.n_auxiliary = pk_cursor_u8(c, what);
    pk_cursor_take(c, entry.n_auxiliary, symbol_size(coff), "a symbol's auxiliary records");
    return entry;
}

static enum pk_symbol_kind symbol_kind(const struct entry *entry, const struct pk_section *section) {
    if (entry->type >> 4 == IMAGE_SYM_DTYPE_FUNCTION) return PK_SYMBOL_FUNCTION;
    bool is_plain_static = entry->storage_class == IMAGE_SYM_CLASS_STATIC && entry->n_auxiliary == 0;
    if (entry->storage_class != IMAGE_SYM_CLASS_EXTERNAL && !is_plain_static) return PK_SYMBOL_OTHER;
    return section->is_code ? PK_SYMBOL_LABEL : PK_SYMBOL_DATA;
}

/* A long name's field is four zero bytes and an offset in the string table. */
static bool read_symbol_name(struct pk_object_reader *r, const struct coff *coff, const char *field,
                             struct pk_str *name, struct pk_cursor *c) {
    if (pk_load_le32(field) != 0 || pk_load_le32(field + 4) == 0) {
        *name = pk_arena_copy_str(&r->arena, pk_padded_name(field, NAME_BYTES));
        if (!name->ptr) return pk_fail_nomem(c->err);
    } else if (!pk_string_table_at(coff->strings, pk_load_le32(field + 4), name)) {
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a symbol's name is outside its table");
    }
    if (r->object.architecture == PK_ARCH_X86 && name->ptr[0] == '_')
        *name = pk_str_slice(*name, 1, name->len);
    return true;
}

static bool read_symbol(struct pk_object_reader *r, const struct coff *coff, struct pk_cursor *c) {
    struct entry entry = read_entry(coff, c);
    if (c->failed) return false;
    if (entry.section_number == IMAGE_SYM_UNDEFINED || entry.section_number < IMAGE_SYM_ABSOLUTE) return true;
    struct pk_symbol symbol = {.address = entry.value, .section = PK_NO_SECTION};
    if (entry.section_number != IMAGE_SYM_ABSOLUTE) {
        symbol.section = (uint32_t)entry.section_number - 1;
        if (symbol.section >= r->sections.count)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a symbol is in section %d of %zu",
                                  entry.section_number, r->sections.count);
        symbol.address += coff->section_addresses[symbol.section];
        symbol.kind = symbol_kind(&entry, &r->sections.items[symbol.section]);
    }
    if (!read_symbol_name(r, coff, entry.name_field, &symbol.name, c)) return false;
    if (!pk_vec_push(&r->symbols, symbol)) return pk_fail_nomem(c->err);
    return true;
}

static bool read_symbols(struct pk_object_reader *r, struct pk_error *err) {
    struct coff *coff = r->format_state;
    if (!r->object.has_symbol_table) return true;
    if (!read_strings(r, coff, err)) return false;
    uint64_t size = (uint64_t)coff->n_symbols * symbol_size(coff);
    struct pk_cursor c = pk_extent_cursor(&r->extent, coff->symbols_offset, size, "the symbols", err);
    if (c.failed) return false;
    while (pk_cursor_left(&c))
        if (!read_symbol(r, coff, &c)) return false;
    return pk_reader_measure_symbols(r, err);
}

const struct pk_object_kind pk_coff_kind = {
    .format = PK_OBJECT_COFF,
    .name = "COFF",
    .role_names =
        {
            [PK_SECTION_COVERAGE_MAP] = ".lcovmap",
            [PK_SECTION_COVERAGE_FUNCTIONS] = ".lcovfun",
            [PK_SECTION_PROFILE_NAMES] = ".lprfn",
            [PK_SECTION_PROFILE_COUNTERS] = ".lprfc",
            [PK_SECTION_PROFILE_BITMAPS] = ".lprfb",
            [PK_SECTION_PROFILE_DATA] = ".lprfd",
            [PK_SECTION_CORRELATION_DATA] = ".lcovd",
            [PK_SECTION_CORRELATION_NAMES] = ".lcovn",
            [PK_SECTION_PROBES] = ".pseudo_probe",
            [PK_SECTION_PROBE_DESCRIPTORS] = ".pseudo_probe_desc",
        },
    .recognises = recognises,
    .read_headers = read_headers,
    .read_symbols = read_symbols,
};
