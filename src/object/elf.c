/* The headers of an ELF file: the file header, which locates the table of segments (what the loader maps) and
 * the table of sections (what the linker and debuggers use), and the notes, which hold the build id. */
#include "object/elf.h"

#include <stdio.h>
#include <stdlib.h>

#include "object/elf_contents.h"

/* Far above any real note section, except a core file's, which has no build id of its own. */
enum {
    MAX_NOTES_BYTES = 1 << 20
};

struct table {
    uint64_t offset, count;
    uint16_t entry_size;
};

struct file_header {
    struct table segments, sections;
    uint32_t names_section;
};

static struct pk_cursor file_cursor(struct pk_elf *elf, uint64_t offset, uint64_t size, const char *what,
                                    struct pk_error *err) {
    struct pk_cursor c = pk_input_cursor(&elf->input, offset, size, what, err);
    c.swap = elf->is_big_endian != PK_HOST_IS_BIG_ENDIAN;
    return c;
}

static bool read_identity(struct pk_elf *elf, struct pk_error *err) {
    uint64_t size = PK_MIN(elf->input.size, EI_NIDENT);
    const uint8_t *ident = pk_input_view(&elf->input, 0, size, "the ELF header", err);
    if (!ident) return false;
    if (size < SELFMAG || memcmp(ident, ELFMAG, SELFMAG) != 0)
        return pk_fail(err, PK_ERR_FOREIGN, "%s; give the program or shared library itself",
                       size ? "not an ELF file" : "the file is empty");
    ident = pk_input_view(&elf->input, 0, EI_NIDENT, "the ELF header", err);
    if (!ident) return false;
    if (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64)
        return pk_fail_at(err, PK_ERR_MALFORMED, EI_CLASS, "damaged: unknown ELF class %u", ident[EI_CLASS]);
    if (ident[EI_DATA] != ELFDATA2LSB && ident[EI_DATA] != ELFDATA2MSB)
        return pk_fail_at(err, PK_ERR_MALFORMED, EI_DATA, "damaged: unknown byte order %u", ident[EI_DATA]);
    elf->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
    elf->is_big_endian = ident[EI_DATA] == ELFDATA2MSB;
    return true;
}

static bool read_file_header(struct pk_elf *elf, struct file_header *header, struct pk_error *err) {
    const char *what = "the ELF header";
    size_t size = elf->is_64_bit ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    struct pk_cursor c = file_cursor(elf, 0, size, what, err);
    pk_cursor_take(&c, EI_NIDENT, 1, what);
    elf->type = pk_cursor_u16(&c, what);
    elf->machine = pk_cursor_u16(&c, what);
    pk_cursor_u32(&c, "the version");
    elf->entry_address = pk_elf_word(elf, &c, what);
    header->segments.offset = pk_elf_word(elf, &c, what);
    header->sections.offset = pk_elf_word(elf, &c, what);
    pk_cursor_u32(&c, "the flags");
    pk_cursor_u16(&c, "the header's size");
    header->segments.entry_size = pk_cursor_u16(&c, what);
    header->segments.count = pk_cursor_u16(&c, what);
    header->sections.entry_size = pk_cursor_u16(&c, what);
    header->sections.count = pk_cursor_u16(&c, what);
    header->names_section = pk_cursor_u16(&c, what);
    return !c.failed;
}

static struct pk_cursor table_cursor(struct pk_elf *elf, struct table table, size_t entry_size,
                                     const char *what, struct pk_error *err) {
    bool overflowed = false;
    uint64_t size = pk_mul_saturating(table.count, entry_size, &overflowed);
    struct pk_cursor c = file_cursor(elf, table.offset, size, what, err);
    if (table.entry_size != entry_size)
        pk_cursor_set_error(&c, PK_ERR_MALFORMED, "damaged: %s take %u bytes each instead of %zu", what,
                            table.entry_size, entry_size);
    return c;
}

static struct pk_cursor sections_cursor(struct pk_elf *elf, struct table table, struct pk_error *err) {
    size_t entry_size = elf->is_64_bit ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    return table_cursor(elf, table, entry_size, "the section headers", err);
}

/* Returns the offset of the section's name. */
static uint32_t read_section(const struct pk_elf *elf, struct pk_cursor *c, struct pk_elf_section *section) {
    const char *what = "a section header";
    uint32_t name_offset = pk_cursor_u32(c, what);
    section->name = "";
    section->type = pk_cursor_u32(c, what);
    section->flags = pk_elf_word(elf, c, what);
    section->address = pk_elf_word(elf, c, what);
    section->offset = pk_elf_word(elf, c, what);
    section->size = pk_elf_word(elf, c, what);
    section->link = pk_cursor_u32(c, what);
    section->info = pk_cursor_u32(c, what);
    section->alignment = pk_elf_word(elf, c, what);
    pk_elf_word(elf, c, "the size of an entry");
    return name_offset;
}

/* Numbers too large for the file header's 16 bits stand in the first section header. */
static bool read_large_counts(struct pk_elf *elf, struct file_header *header, struct pk_error *err) {
    struct table first_only = header->sections;
    first_only.count = 1;
    struct pk_cursor c = sections_cursor(elf, first_only, err);
    struct pk_elf_section first;
    read_section(elf, &c, &first);
    if (header->sections.count == 0) header->sections.count = first.size;
    if (header->names_section == SHN_XINDEX) header->names_section = first.link;
    if (header->segments.count == PN_XNUM) header->segments.count = first.info;
    return !c.failed;
}

static bool name_sections(struct pk_elf *elf, uint32_t names_section, const uint32_t *name_offsets,
                          struct pk_error *err) {
    if (names_section == SHN_UNDEF) return true;
    struct pk_str names, name;
    if (!pk_elf_string_table(elf, names_section, &names, err)) return false;
    for (size_t i = 0; i < elf->n_sections; i++) {
        if (!pk_elf_string(names, name_offsets[i], &name))
            return pk_fail(err, PK_ERR_MALFORMED, "damaged: the name of section %zu is outside its table", i);
        elf->sections[i].name = name.ptr;
    }
    return true;
}

static bool read_sections(struct pk_elf *elf, struct file_header *header, struct pk_error *err) {
    if (header->sections.offset == 0) return true;
    if (!read_large_counts(elf, header, err)) return false;
    struct pk_cursor c = sections_cursor(elf, header->sections, err);
    if (c.failed) return false;
    size_t count = header->sections.count;
    uint32_t *name_offsets = pk_arena_array(&elf->arena, uint32_t, count);
    elf->sections = pk_arena_array(&elf->arena, struct pk_elf_section, count);
    elf->contents = pk_arena_array(&elf->arena, struct pk_elf_contents, count);
    if (!name_offsets || !elf->sections || !elf->contents) return pk_fail_nomem(err);
    elf->n_sections = count;
    for (size_t i = 0; i < count; i++) name_offsets[i] = read_section(elf, &c, &elf->sections[i]);
    return name_sections(elf, header->names_section, name_offsets, err);
}

static void read_segment(const struct pk_elf *elf, struct pk_cursor *c, struct pk_elf_segment *segment) {
    const char *what = "a program header";
    segment->type = pk_cursor_u32(c, what);
    if (elf->is_64_bit) segment->flags = pk_cursor_u32(c, what);
    segment->offset = pk_elf_word(elf, c, what);
    segment->address = pk_elf_word(elf, c, what);
    pk_elf_word(elf, c, "the physical address");
    segment->file_size = pk_elf_word(elf, c, what);
    segment->memory_size = pk_elf_word(elf, c, what);
    if (!elf->is_64_bit) segment->flags = pk_cursor_u32(c, what);
    segment->alignment = pk_elf_word(elf, c, what);
}

static bool read_segments(struct pk_elf *elf, struct table table, struct pk_error *err) {
    if (table.count == 0) return true;
    size_t entry_size = elf->is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    struct pk_cursor c = table_cursor(elf, table, entry_size, "the program headers", err);
    if (c.failed) return false;
    elf->segments = pk_arena_array(&elf->arena, struct pk_elf_segment, table.count);
    if (!elf->segments) return pk_fail_nomem(err);
    elf->n_segments = table.count;
    for (size_t i = 0; i < elf->n_segments; i++) read_segment(elf, &c, &elf->segments[i]);
    return true;
}

/* Takes `size` bytes and the padding after them, which the last note may lack. */
static struct pk_str take_padded(struct pk_cursor *c, uint32_t size, uint64_t alignment) {
    const char *bytes = (const char *)pk_cursor_take(c, size, 1, "a note");
    c->pos = PK_MIN(pk_round_up(c->pos, alignment == 8 ? 8 : 4), c->size);
    return (struct pk_str){bytes, bytes ? size : 0};
}

static bool scan_notes(struct pk_elf *elf, uint64_t offset, uint64_t size, uint64_t alignment,
                       struct pk_error *err) {
    if (elf->build_id.len || size > MAX_NOTES_BYTES) return true;
    struct pk_cursor c = file_cursor(elf, offset, size, "the notes", err);
    while (pk_cursor_left(&c) >= sizeof(Elf64_Nhdr)) {
        uint32_t owner_size = pk_cursor_u32(&c, "a note");
        uint32_t value_size = pk_cursor_u32(&c, "a note");
        uint32_t type = pk_cursor_u32(&c, "a note");
        struct pk_str owner = take_padded(&c, owner_size, alignment);
        struct pk_str value = take_padded(&c, value_size, alignment);
        if (c.failed || type != NT_GNU_BUILD_ID || !pk_str_equal(owner, PK_STR("GNU\0"))) continue;
        elf->build_id = pk_arena_copy_str(&elf->arena, value);
        return elf->build_id.ptr || pk_fail_nomem(err);
    }
    return !c.failed;
}

/* Sections come first: in a separate debug file, the segments' offsets are those of the original. */
static bool read_build_id(struct pk_elf *elf, struct pk_error *err) {
    elf->build_id = PK_STR("");
    for (size_t i = 0; i < elf->n_sections; i++) {
        const struct pk_elf_section *s = &elf->sections[i];
        if (s->type == SHT_NOTE && !scan_notes(elf, s->offset, s->size, s->alignment, err)) return false;
    }
    for (size_t i = 0; elf->n_sections == 0 && i < elf->n_segments; i++) {
        const struct pk_elf_segment *s = &elf->segments[i];
        if (s->type == PT_NOTE && !scan_notes(elf, s->offset, s->file_size, s->alignment, err)) return false;
    }
    return true;
}

static bool read_headers(struct pk_elf *elf, const char *path, struct pk_error *err) {
    elf->path = pk_arena_copy_str(&elf->arena, pk_str_of(path)).ptr;
    if (!elf->path) return pk_fail_nomem(err);
    struct file_header header;
    return pk_input_open(&elf->input, elf->path, err) && read_identity(elf, err) &&
           read_file_header(elf, &header, err) && read_sections(elf, &header, err) &&
           read_segments(elf, header.segments, err) && read_build_id(elf, err);
}

struct pk_elf *pk_elf_open(const char *path, struct pk_error *err) {
    struct pk_elf *elf = calloc(1, sizeof *elf);
    if (elf ? read_headers(elf, path, err) : pk_fail_nomem(err)) return elf;
    pk_error_prefix(err, "%s", path);
    pk_elf_close(elf);
    return NULL;
}

void pk_elf_close(struct pk_elf *elf) {
    if (!elf) return;
    pk_elf_unmap_contents(elf);
    pk_input_deinit(&elf->input);
    pk_arena_deinit(&elf->arena);
    free(elf);
}

const struct pk_elf_section *pk_elf_section(const struct pk_elf *elf, const char *name) {
    for (size_t i = 0; i < elf->n_sections; i++)
        if (strcmp(elf->sections[i].name, name) == 0) return &elf->sections[i];
    return NULL;
}

bool pk_elf_has_dwarf(const struct pk_elf *elf) {
    const struct pk_elf_section *info = pk_elf_section(elf, ".debug_info");
    return info && info->type != SHT_NOBITS && info->size;
}

struct pk_build_id_text pk_build_id_text(struct pk_str build_id) {
    struct pk_build_id_text out = {"none"};
    for (size_t i = 0; i < build_id.len && 2 * i + 2 < sizeof out.text; i++)
        snprintf(out.text + 2 * i, 3, "%02x", (uint8_t)build_id.ptr[i]);
    return out;
}
