/* ELF, of either width and byte order. The file header locates the table of segments (what the loader maps)
 * and the table of sections (what the linker and debuggers use). A note holds the build id. Constants have
 * the names that the System V ABI gives them. */
#include <zstd.h>
#include <zstd_errors.h>

#include "base/zip.h"
#include "object/reader.h"
#include "os/library.h"

// clang-format off
enum { EI_CLASS = 4, EI_DATA = 5, EI_NIDENT = 16 };
enum { ELFCLASS32 = 1, ELFCLASS64 = 2, ELFDATA2LSB = 1, ELFDATA2MSB = 2 };
enum { ET_REL = 1, ET_EXEC = 2 };
enum { PT_LOAD = 1, PT_NOTE = 4, PF_X = 1, PN_XNUM = 0xffff };
enum { SHT_NULL = 0, SHT_SYMTAB = 2, SHT_NOTE = 7, SHT_NOBITS = 8, SHT_DYNSYM = 11, SHT_SYMTAB_SHNDX = 18 };
enum { SHF_ALLOC = 2, SHF_EXECINSTR = 4, SHF_COMPRESSED = 0x800 };
enum { SHN_UNDEF = 0, SHN_LORESERVE = 0xff00, SHN_XINDEX = 0xffff };
enum { STT_NOTYPE = 0, STT_OBJECT = 1, STT_FUNC = 2, STB_LOCAL = 0 };
enum { ELFCOMPRESS_ZLIB = 1, ELFCOMPRESS_ZSTD = 2 };
enum { NT_GNU_BUILD_ID = 3, NOTE_HEADER_BYTES = 12 };
// clang-format on

enum {
    /* Far above any real note section, except a core file's, which has no build id of its own. */
    MAX_NOTES_BYTES = 1 << 20,
    /* A zstd block takes at least 4 bytes and gives at most 128 KiB. */
    MAX_ZSTD_RATIO = 32 << 10,
};

static const struct pk_machine machines[] = {
    {3, "i386"},    {8, "mips"},      {20, "ppc"},    {21, "ppc64"},      {22, "s390x"},  {40, "arm"},
    {62, "x86_64"}, {183, "aarch64"}, {243, "riscv"}, {258, "loongarch"}, {0, "unknown"},
};

struct table {
    uint64_t offset, count;
    uint16_t entry_size;
};

struct file_header {
    struct table segments, sections;
    uint32_t names_section;
};

/* The fields of a section header that only this file needs. An array of them is the reader's `format_state`.
 */
struct section_details {
    uint32_t name_offset, type, link, info;
    uint64_t alignment;
};

static bool recognises(struct pk_str first_bytes) {
    return pk_str_starts_with(first_bytes, PK_STR("\177ELF"));
}

static bool read_identity(struct pk_object_reader *r, struct pk_error *err) {
    struct pk_cursor c = pk_extent_cursor(&r->extent, 0, EI_NIDENT, "the ELF header", err);
    if (c.failed) return false;
    uint8_t width = c.bytes[EI_CLASS], order = c.bytes[EI_DATA];
    if (width != ELFCLASS32 && width != ELFCLASS64)
        return pk_fail_at(err, PK_ERR_MALFORMED, EI_CLASS, "damaged: unknown ELF class %u", width);
    if (order != ELFDATA2LSB && order != ELFDATA2MSB)
        return pk_fail_at(err, PK_ERR_MALFORMED, EI_DATA, "damaged: unknown byte order %u", order);
    r->object.is_64_bit = width == ELFCLASS64;
    r->object.is_big_endian = r->extent.is_big_endian = order == ELFDATA2MSB;
    return true;
}

static bool read_file_header(struct pk_object_reader *r, struct file_header *header, struct pk_error *err) {
    const char *what = "the ELF header";
    struct pk_object *object = &r->object;
    struct pk_cursor c = pk_extent_cursor(&r->extent, 0, object->is_64_bit ? 64 : 52, what, err);
    pk_cursor_take(&c, EI_NIDENT, 1, what);
    uint16_t type = pk_cursor_u16(&c, what);
    object->is_linked = type != ET_REL;
    object->has_fixed_address = type == ET_EXEC;
    object->architecture_name = pk_machine_name(machines, pk_cursor_u16(&c, what));
    pk_cursor_u32(&c, "the version");
    pk_object_word(object, &c, "the entry point");
    header->segments.offset = pk_object_word(object, &c, what);
    header->sections.offset = pk_object_word(object, &c, what);
    pk_cursor_u32(&c, "the flags");
    pk_cursor_u16(&c, "the header's size");
    header->segments.entry_size = pk_cursor_u16(&c, what);
    header->segments.count = pk_cursor_u16(&c, what);
    header->sections.entry_size = pk_cursor_u16(&c, what);
    header->sections.count = pk_cursor_u16(&c, what);
    header->names_section = pk_cursor_u16(&c, what);
    return !c.failed;
}

static struct pk_cursor table_cursor(struct pk_object_reader *r, struct table table, size_t entry_size,
                                     const char *what, struct pk_error *err) {
    bool overflowed = false;
    uint64_t size = pk_mul_saturating(table.count, entry_size, &overflowed);
    struct pk_cursor c = pk_extent_cursor(&r->extent, table.offset, size, what, err);
    if (table.entry_size != entry_size)
        pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: %s take %u bytes each instead of %zu", what,
                            table.entry_size, entry_size);
    return c;
}

/* ---- Sections ---- */

static struct pk_cursor sections_cursor(struct pk_object_reader *r, struct table table,
                                        struct pk_error *err) {
    return table_cursor(r, table, r->object.is_64_bit ? 64 : 40, "the section headers", err);
}

static struct pk_section read_section(const struct pk_object *object, struct pk_cursor *c,
                                      struct section_details *details) {
    const char *what = "a section header";
    struct pk_section section = {.name = ""};
    details->name_offset = pk_cursor_u32(c, what);
    details->type = pk_cursor_u32(c, what);
    uint64_t flags = pk_object_word(object, c, what);
    section.address = pk_object_word(object, c, what);
    section.offset = pk_object_word(object, c, what);
    section.size = pk_object_word(object, c, what);
    details->link = pk_cursor_u32(c, what);
    details->info = pk_cursor_u32(c, what);
    details->alignment = pk_object_word(object, c, what);
    pk_object_word(object, c, "the size of an entry");
    section.is_code = flags & SHF_EXECINSTR;
    section.is_loaded = flags & SHF_ALLOC;
    section.is_compressed = flags & SHF_COMPRESSED;
    section.has_contents = details->type != SHT_NOBITS && details->type != SHT_NULL;
    return section;
}

/* Numbers too large for the file header's 16 bits stand in the first section header. */
static bool read_large_counts(struct pk_object_reader *r, struct file_header *header, struct pk_error *err) {
    struct table first_only = header->sections;
    first_only.count = 1;
    struct pk_cursor c = sections_cursor(r, first_only, err);
    struct section_details details;
    struct pk_section first = read_section(&r->object, &c, &details);
    if (header->sections.count == 0) header->sections.count = first.size;
    if (header->names_section == SHN_XINDEX) header->names_section = details.link;
    if (header->segments.count == PN_XNUM) header->segments.count = details.info;
    return !c.failed;
}

static bool read_string_table(struct pk_object_reader *r, uint32_t index, struct pk_str *table,
                              struct pk_error *err) {
    if (index >= r->sections.count)
        return pk_fail(err, PK_ERR_MALFORMED, "damaged: names are said to be in section %u of %zu", index,
                       r->sections.count);
    return pk_reader_section_data(r, &r->sections.items[index], table, err);
}

static bool name_sections(struct pk_object_reader *r, uint32_t names_section, struct pk_error *err) {
    if (names_section == SHN_UNDEF) return true;
    const struct section_details *details = r->format_state;
    struct pk_str names, name;
    if (!read_string_table(r, names_section, &names, err)) return false;
    for (size_t i = 0; i < r->sections.count; i++) {
        if (!pk_string_table_at(names, details[i].name_offset, &name))
            return pk_fail(err, PK_ERR_MALFORMED, "damaged: the name of section %zu is outside its table", i);
        r->sections.items[i].name = name.ptr;
        r->sections.items[i].role = pk_reader_role(r, name);
    }
    return true;
}

static bool read_sections(struct pk_object_reader *r, struct file_header *header, struct pk_error *err) {
    if (header->sections.offset == 0) return true;
    if (!read_large_counts(r, header, err)) return false;
    struct pk_cursor c = sections_cursor(r, header->sections, err);
    if (c.failed) return false;
    size_t count = header->sections.count;
    struct section_details *details = pk_arena_array(&r->arena, struct section_details, count);
    if (!details || !pk_vec_reserve(&r->sections, count)) return pk_fail_nomem(err);
    r->format_state = details;
    r->sections.count = count;
    for (size_t i = 0; i < count; i++) {
        r->sections.items[i] = read_section(&r->object, &c, &details[i]);
        if (details[i].type == SHT_SYMTAB) r->object.has_symbol_table = true;
    }
    return name_sections(r, header->names_section, err);
}

static bool unpack_zstd(const void *packed, size_t packed_size, void *plain, size_t plain_size,
                        struct pk_error *err) {
    if (PK_IS_STANDALONE) return pk_fail_lacking(err, "reading a compressed section", "zstd");
    size_t result = ZSTD_decompress(plain, plain_size, packed, packed_size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return pk_fail_nomem(err);
    if (result != plain_size)
        return pk_fail(err, PK_ERR_MALFORMED,
                       "damaged: compressed data does not inflate to its stated %s bytes",
                       pk_grouped(plain_size).text);
    return true;
}

static bool inflate_section(struct pk_object_reader *r, const struct pk_section *section, struct pk_str *data,
                            struct pk_error *err) {
    const char *what = "the compression header";
    struct pk_cursor c = pk_extent_cursor(&r->extent, section->offset, section->size, "the section", err);
    uint32_t method = pk_cursor_u32(&c, what);
    if (r->object.is_64_bit) pk_cursor_u32(&c, "padding");
    uint64_t size = pk_object_word(&r->object, &c, what);
    pk_object_word(&r->object, &c, "the alignment");
    if (c.failed) return false;

    bool is_zlib = method == ELFCOMPRESS_ZLIB;
    size_t packed_size = pk_cursor_left(&c);
    if (!is_zlib && method != ELFCOMPRESS_ZSTD)
        return pk_cursor_fail(&c, PK_ERR_UNSUPPORTED, "unknown compression method %u", method);
    if (is_zlib ? !pk_inflated_size_is_possible(size, packed_size) : size / MAX_ZSTD_RATIO > packed_size)
        return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: %s bytes cannot inflate to %s",
                              pk_grouped(packed_size).text, pk_grouped(size).text);
    if (!pk_check_inflation(size, packed_size, err)) return false;
    char *plain = pk_arena_alloc(&r->arena, size, 1);
    if (!plain) return pk_fail_nomem(err);
    if (!(is_zlib ? pk_inflate : unpack_zstd)(c.bytes + c.pos, packed_size, plain, size, err)) return false;
    *data = (struct pk_str){plain, size};
    return true;
}

/* ---- Segments and the build id ---- */

/* Takes `size` bytes and the padding after them, which the last note may lack. */
static struct pk_str take_padded(struct pk_cursor *c, uint32_t size, uint64_t alignment) {
    const char *bytes = (const char *)pk_cursor_take(c, size, 1, "a note");
    c->pos = PK_MIN(pk_round_up(c->pos, alignment == 8 ? 8 : 4), c->size);
    return (struct pk_str){bytes, bytes ? size : 0};
}

static bool seek_build_id(struct pk_object_reader *r, uint64_t offset, uint64_t size, uint64_t alignment,
                          struct pk_error *err) {
    if (r->object.build_id.len || size > MAX_NOTES_BYTES) return true;
    struct pk_cursor c = pk_extent_cursor(&r->extent, offset, size, "the notes", err);
    while (pk_cursor_left(&c) >= NOTE_HEADER_BYTES) {
        uint32_t owner_size = pk_cursor_u32(&c, "a note");
        uint32_t value_size = pk_cursor_u32(&c, "a note");
        uint32_t type = pk_cursor_u32(&c, "a note");
        struct pk_str owner = take_padded(&c, owner_size, alignment);
        struct pk_str value = take_padded(&c, value_size, alignment);
        if (c.failed) return false;
        if (type == NT_GNU_BUILD_ID && pk_str_equal(owner, PK_STR("GNU\0")))
            return pk_reader_set_build_id(r, value, err);
    }
    return !c.failed;
}

/* The notes of segments count only where there are no sections: in a separate debug file, the segments'
 * offsets are those of the original. */
static bool read_segment(struct pk_object_reader *r, struct table table, size_t index, struct pk_error *err) {
    const char *what = "a program header";
    const struct pk_object *object = &r->object;
    struct pk_cursor c =
        pk_extent_cursor(&r->extent, table.offset + index * table.entry_size, table.entry_size, what, err);
    struct pk_segment segment = {0};
    uint32_t type = pk_cursor_u32(&c, what);
    if (object->is_64_bit) segment.is_executable = pk_cursor_u32(&c, what) & PF_X;
    segment.offset = pk_object_word(object, &c, what);
    segment.address = pk_object_word(object, &c, what);
    pk_object_word(object, &c, "the physical address");
    segment.file_size = pk_object_word(object, &c, what);
    segment.memory_size = pk_object_word(object, &c, what);
    if (!object->is_64_bit) segment.is_executable = pk_cursor_u32(&c, what) & PF_X;
    uint64_t alignment = pk_object_word(object, &c, what);
    if (c.failed) return false;

    if (type == PT_LOAD && !pk_vec_push(&r->segments, segment)) return pk_fail_nomem(err);
    if (type == PT_NOTE && r->sections.count == 0)
        return seek_build_id(r, segment.offset, segment.file_size, alignment, err);
    return true;
}

static bool read_segments(struct pk_object_reader *r, struct table table, struct pk_error *err) {
    if (table.count == 0) return true;
    if (table_cursor(r, table, r->object.is_64_bit ? 56 : 32, "the program headers", err).failed)
        return false;
    for (size_t i = 0; i < table.count; i++)
        if (!read_segment(r, table, i, err)) return false;
    return true;
}

static bool read_headers(struct pk_object_reader *r, struct pk_error *err) {
    struct file_header header;
    if (!read_identity(r, err)) return false;
    if (!read_file_header(r, &header, err)) return false;
    if (!read_sections(r, &header, err)) return false;
    if (!read_segments(r, header.segments, err)) return false;
    const struct section_details *details = r->format_state;
    for (size_t i = 0; i < r->sections.count; i++) {
        const struct pk_section *section = &r->sections.items[i];
        if (details[i].type != SHT_NOTE) continue;
        if (!seek_build_id(r, section->offset, section->size, details[i].alignment, err)) return false;
    }
    return true;
}

/* ---- Symbols ---- */

static enum pk_symbol_kind symbol_kind(uint8_t info) {
    switch (info & 0xf) {
    case STT_NOTYPE: return PK_SYMBOL_LABEL;
    case STT_OBJECT: return PK_SYMBOL_DATA;
    case STT_FUNC: return PK_SYMBOL_FUNCTION;
    default: return PK_SYMBOL_OTHER;
    }
}

static struct pk_symbol read_symbol(const struct pk_object *object, struct pk_cursor *c,
                                    struct pk_str names) {
    const char *what = "a symbol";
    struct pk_symbol symbol = {0};
    uint32_t name_offset = pk_cursor_u32(c, what);
    if (!object->is_64_bit) {
        symbol.address = pk_cursor_u32(c, what);
        symbol.size = pk_cursor_u32(c, what);
    }
    uint8_t info = pk_cursor_u8(c, what);
    symbol.kind = symbol_kind(info);
    symbol.is_local = info >> 4 == STB_LOCAL;
    pk_cursor_u8(c, "the visibility");
    symbol.section = pk_cursor_u16(c, what);
    if (object->is_64_bit) {
        symbol.address = pk_cursor_u64(c, what);
        symbol.size = pk_cursor_u64(c, what);
    }
    if (!pk_string_table_at(names, name_offset, &symbol.name))
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: a symbol's name is outside its table");
    return symbol;
}

/* PK_NO_SECTION if there is none. */
static uint32_t section_of_type(const struct pk_object_reader *r, uint32_t type) {
    const struct section_details *details = r->format_state;
    for (uint32_t i = 0; i < r->sections.count; i++)
        if (details[i].type == type) return i;
    return PK_NO_SECTION;
}

/* A section index that is too large for a symbol's 16 bits is in a parallel table. */
static bool read_large_indices(struct pk_object_reader *r, uint32_t symbol_table, struct pk_str *indices,
                               struct pk_error *err) {
    const struct section_details *details = r->format_state;
    uint32_t index = section_of_type(r, SHT_SYMTAB_SHNDX);
    bool is_present = index != PK_NO_SECTION && details[index].link == symbol_table;
    return pk_reader_section_data(r, is_present ? &r->sections.items[index] : NULL, indices, err);
}

static bool read_symbols(struct pk_object_reader *r, struct pk_error *err) {
    const struct section_details *details = r->format_state;
    uint32_t table = section_of_type(r, r->object.has_symbol_table ? SHT_SYMTAB : SHT_DYNSYM);
    if (table == PK_NO_SECTION) return true;
    struct pk_str entries, names, large_indices;
    if (!pk_reader_section_data(r, &r->sections.items[table], &entries, err)) return false;
    if (!read_string_table(r, details[table].link, &names, err)) return false;
    if (!read_large_indices(r, table, &large_indices, err)) return false;

    struct pk_cursor c = pk_cursor_over(entries.ptr, entries.len, err);
    c.origin = r->sections.items[table].offset;
    c.swap = pk_object_swaps(&r->object);
    size_t n_entries = entries.len / (r->object.is_64_bit ? 24 : 16);
    if (!pk_vec_reserve(&r->symbols, n_entries)) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_entries; i++) {
        struct pk_symbol symbol = read_symbol(&r->object, &c, names);
        if (c.failed) return false;
        if (symbol.section == SHN_XINDEX && i < large_indices.len / 4)
            symbol.section = pk_load32(large_indices.ptr + 4 * i, c.swap);
        else if (symbol.section >= SHN_LORESERVE)
            symbol.section = PK_NO_SECTION;
        if (symbol.section == SHN_UNDEF) continue;
        if (symbol.section >= r->sections.count) symbol.section = PK_NO_SECTION;
        r->symbols.items[r->symbols.count++] = symbol;
    }
    return true;
}

const struct pk_object_kind pk_elf_kind = {
    .format = PK_OBJECT_ELF,
    .name = "ELF",
    .role_names =
        {
            PK_LLVM_ROLE_NAMES,
            [PK_SECTION_PROBES] = ".pseudo_probe",
            [PK_SECTION_PROBE_DESCRIPTORS] = ".pseudo_probe_desc",
            [PK_SECTION_CALL_STUBS] = ".plt",
        },
    .recognises = recognises,
    .read_headers = read_headers,
    .read_symbols = read_symbols,
    .inflate = inflate_section,
};
