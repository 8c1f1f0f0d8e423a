/* What an ELF file holds: sections' bytes, symbols, and the program's image. */
#include "object/elf_contents.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/zip.h"

enum {
    /* A section this large is mapped, because its users look at a few parts of it: .debug_info can take
     * gigabytes. Smaller ones are copied, which is faster. */
    MAPPED_SECTION_BYTES = 8 << 20,
    COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older C libraries lack */
    /* A zstd block takes at least 4 bytes and gives at most 128 KiB. */
    MAX_ZSTD_RATIO = 32 << 10,
};

static bool map_range(struct pk_elf *elf, const struct pk_elf_section *section,
                      struct pk_elf_contents *contents) {
    size_t skip = section->offset % (size_t)sysconf(_SC_PAGESIZE);
    void *mapping = mmap(NULL, skip + section->size, PROT_READ, MAP_PRIVATE, elf->input.fd,
                         (off_t)(section->offset - skip));
    if (mapping == MAP_FAILED) return false;
    *contents =
        (struct pk_elf_contents){{(char *)mapping + skip, section->size}, mapping, skip + section->size};
    return true;
}

static bool read_plain(struct pk_elf *elf, const struct pk_elf_section *section,
                       struct pk_elf_contents *contents, struct pk_error *err) {
    bool is_whole_in_window = elf->input.window_size == elf->input.size; // as a pipe is
    if (section->size >= MAPPED_SECTION_BYTES && !is_whole_in_window && map_range(elf, section, contents))
        return true;
    char *bytes = pk_arena_alloc(&elf->arena, section->size, 1);
    if (!bytes) return pk_fail_nomem(err);
    if (!pk_input_copy(&elf->input, section->offset, section->size, bytes, "the section", err)) return false;
    contents->data = (struct pk_str){bytes, section->size};
    return true;
}

static bool unpack_zstd(const void *packed, size_t packed_size, void *plain, size_t plain_size,
                        struct pk_error *err) {
    size_t result = ZSTD_decompress(plain, plain_size, packed, packed_size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) return pk_fail_nomem(err);
    return result == plain_size ||
           pk_fail(err, PK_ERR_MALFORMED, "damaged: compressed data does not inflate to its stated %s bytes",
                   pk_grouped(plain_size).text);
}

static bool read_compressed(struct pk_elf *elf, const struct pk_elf_section *section,
                            struct pk_elf_contents *contents, struct pk_error *err) {
    const char *what = "the compression header";
    struct pk_cursor c = pk_input_cursor(&elf->input, section->offset, section->size, "the section", err);
    c.swap = elf->is_big_endian != PK_HOST_IS_BIG_ENDIAN;
    uint32_t method = pk_cursor_u32(&c, what);
    if (elf->is_64_bit) pk_cursor_u32(&c, "padding");
    uint64_t size = pk_elf_word(elf, &c, what);
    pk_elf_word(elf, &c, "the alignment");
    if (c.failed) return false;

    bool is_zlib = method == ELFCOMPRESS_ZLIB;
    size_t packed_size = pk_cursor_left(&c);
    if (!is_zlib && method != COMPRESSED_WITH_ZSTD)
        return pk_cursor_fail(&c, PK_ERR_UNSUPPORTED, "unknown compression method %u", method);
    if (is_zlib ? !pk_inflated_size_is_possible(size, packed_size) : size / MAX_ZSTD_RATIO > packed_size)
        return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: %s bytes cannot inflate to %s",
                              pk_grouped(packed_size).text, pk_grouped(size).text);
    if (!pk_check_inflation(size, packed_size, err)) return false;
    char *plain = pk_arena_alloc(&elf->arena, size, 1);
    if (!plain) return pk_fail_nomem(err);
    if (!(is_zlib ? pk_inflate : unpack_zstd)(c.bytes + c.pos, packed_size, plain, size, err)) return false;
    contents->data = (struct pk_str){plain, size};
    return true;
}

static bool read_contents(struct pk_elf *elf, const struct pk_elf_section *section,
                          struct pk_elf_contents *contents, struct pk_error *err) {
    bool overflowed = false;
    uint64_t end = pk_add_saturating(section->offset, section->size, &overflowed);
    if (end > elf->input.size) {
        pk_error_truncated(err, section->offset, elf->input.size, end, "the section");
        return false;
    }
    return (section->flags & SHF_COMPRESSED ? read_compressed : read_plain)(elf, section, contents, err);
}

static bool section_data(struct pk_elf *elf, const struct pk_elf_section *section, struct pk_str *data,
                         struct pk_error *err) {
    *data = PK_STR("");
    if (!section || section->type == SHT_NOBITS) return true;
    struct pk_elf_contents *contents = &elf->contents[section - elf->sections];
    if (!contents->data.ptr && !read_contents(elf, section, contents, err)) {
        if (*section->name) pk_error_prefix(err, "%s", pk_excerpt(pk_str_of(section->name)).text);
        return false;
    }
    *data = contents->data;
    return true;
}

bool pk_elf_section_data(struct pk_elf *elf, const struct pk_elf_section *section, struct pk_str *data,
                         struct pk_error *err) {
    return section_data(elf, section, data, err) || pk_fail_in(err, elf->path);
}

struct pk_cursor pk_elf_section_cursor(struct pk_elf *elf, const struct pk_elf_section *section,
                                       struct pk_error *err) {
    struct pk_str data;
    bool ok = pk_elf_section_data(elf, section, &data, err);
    struct pk_cursor c = pk_cursor_over(data.ptr, data.len, err);
    c.origin = section && !(section->flags & SHF_COMPRESSED) ? section->offset : 0;
    c.container = section ? section->name : "the missing section";
    c.swap = elf->is_big_endian != PK_HOST_IS_BIG_ENDIAN;
    c.failed = !ok;
    return c;
}

void pk_elf_unmap_contents(struct pk_elf *elf) {
    for (size_t i = 0; i < elf->n_sections; i++)
        if (elf->contents[i].mapping) munmap(elf->contents[i].mapping, elf->contents[i].mapping_size);
}

bool pk_elf_string_table(struct pk_elf *elf, uint32_t section_index, struct pk_str *table,
                         struct pk_error *err) {
    if (section_index >= elf->n_sections)
        return pk_fail(err, PK_ERR_MALFORMED, "damaged: names are said to be in section %u of %zu",
                       section_index, elf->n_sections);
    return section_data(elf, &elf->sections[section_index], table, err);
}

bool pk_elf_string(struct pk_str table, uint64_t offset, struct pk_str *string) {
    if (offset >= table.len) return false;
    *string = (struct pk_str){table.ptr + offset, strnlen(table.ptr + offset, table.len - offset)};
    return string->len < table.len - offset;
}

bool pk_elf_read_at(const struct pk_elf *elf, uint64_t address, void *to, size_t size, struct pk_error *err) {
    for (size_t i = 0; i < elf->n_segments; i++) {
        const struct pk_elf_segment *segment = &elf->segments[i];
        uint64_t skip = address - segment->address;
        if (segment->type != PT_LOAD || skip >= segment->file_size || size > segment->file_size - skip)
            continue;
        return pk_input_copy(&elf->input, segment->offset + skip, size, to, "a segment", err) ||
               pk_fail_in(err, elf->path);
    }
    return pk_fail(err, PK_ERR_MALFORMED, "%s: the file holds no %s bytes for address 0x%" PRIx64, elf->path,
                   pk_grouped(size).text, address);
}

static void read_symbol(const struct pk_elf *elf, struct pk_cursor *c, struct pk_str names,
                        struct pk_elf_symbol *symbol) {
    const char *what = "a symbol";
    uint32_t name_offset = pk_cursor_u32(c, what);
    if (!elf->is_64_bit) {
        symbol->address = pk_cursor_u32(c, what);
        symbol->size = pk_cursor_u32(c, what);
    }
    uint8_t info = pk_cursor_u8(c, what);
    symbol->type = ELF64_ST_TYPE(info);
    symbol->binding = ELF64_ST_BIND(info);
    pk_cursor_u8(c, "the visibility");
    symbol->section = pk_cursor_u16(c, what);
    if (elf->is_64_bit) {
        symbol->address = pk_cursor_u64(c, what);
        symbol->size = pk_cursor_u64(c, what);
    }
    if (!pk_elf_string(names, name_offset, &symbol->name))
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: a symbol's name is outside its table");
}

static const struct pk_elf_section *section_of_type(const struct pk_elf *elf, uint32_t type) {
    for (size_t i = 0; i < elf->n_sections; i++)
        if (elf->sections[i].type == type) return &elf->sections[i];
    return NULL;
}

static const struct pk_elf_section *large_indices_of(const struct pk_elf *elf,
                                                     const struct pk_elf_section *table) {
    const struct pk_elf_section *indices = section_of_type(elf, SHT_SYMTAB_SHNDX);
    return indices && indices->link == (size_t)(table - elf->sections) ? indices : NULL;
}

/* An index that is too large for the symbol's 16 bits is in a parallel table. */
static uint32_t section_index(uint32_t index, struct pk_cursor *large_indices) {
    uint32_t large =
        pk_cursor_left(large_indices) >= 4 ? pk_cursor_u32(large_indices, "an index") : PK_ELF_NO_SECTION;
    return index == SHN_XINDEX ? large : index >= SHN_LORESERVE ? PK_ELF_NO_SECTION : index;
}

static bool read_symbols(struct pk_elf *elf, struct pk_error *err) {
    const struct pk_elf_section *table = section_of_type(elf, SHT_SYMTAB);
    if (!table) table = section_of_type(elf, SHT_DYNSYM);
    if (!table) return true;
    struct pk_cursor c = pk_elf_section_cursor(elf, table, err);
    if (c.failed) return false;
    struct pk_cursor large_indices = pk_elf_section_cursor(elf, large_indices_of(elf, table), err);
    if (large_indices.failed) return false;
    struct pk_str names;
    if (!pk_elf_string_table(elf, table->link, &names, err)) return pk_fail_in(err, elf->path);

    size_t n_entries = c.size / (elf->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)), n_defined = 0;
    struct pk_elf_symbol *symbols = pk_arena_array(&elf->arena, struct pk_elf_symbol, n_entries);
    if (!symbols) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_entries; i++) {
        read_symbol(elf, &c, names, &symbols[n_defined]);
        if (c.failed) return pk_fail_in(err, elf->path);
        symbols[n_defined].section = section_index(symbols[n_defined].section, &large_indices);
        if (symbols[n_defined].section != SHN_UNDEF) n_defined++;
    }
    elf->symbols = symbols;
    elf->n_symbols = n_defined;
    return true;
}

bool pk_elf_symbols(struct pk_elf *elf, const struct pk_elf_symbol **symbols, size_t *n_symbols,
                    struct pk_error *err) {
    if (!elf->symbols && !read_symbols(elf, err)) return false;
    *symbols = elf->symbols;
    *n_symbols = elf->n_symbols;
    return true;
}

bool pk_elf_debuglink(struct pk_elf *elf, struct pk_str *name, uint32_t *crc, struct pk_error *err) {
    *name = PK_STR("");
    *crc = 0;
    struct pk_cursor c = pk_elf_section_cursor(elf, pk_elf_section(elf, ".gnu_debuglink"), err);
    if (c.size == 0) return !c.failed;
    *name = pk_cursor_cstring(&c, "the debug file's name");
    pk_cursor_take(&c, pk_round_up(c.pos, 4) - c.pos, 1, "padding");
    *crc = pk_cursor_u32(&c, "the debug file's checksum");
    return !c.failed || pk_fail_in(err, elf->path);
}
