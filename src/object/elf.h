/* ELF files of either width and byte order. Opening reads only the headers; contents are read when asked for
 * and then belong to the file, so every pointer here is valid until pk_elf_close. Errors name the file.
 * One thread at a time, except for the functions that take a const file. */
#ifndef PK_OBJECT_ELF_H
#define PK_OBJECT_ELF_H

#include <elf.h>

#include "base/arena.h"
#include "base/input.h"
#include "base/str.h"

struct pk_elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, offset, size, alignment; /* `size` as stored, compressed or not */
};

struct pk_elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

#define PK_ELF_NO_SECTION UINT32_MAX

struct pk_elf_symbol {
    struct pk_str name; /* a NUL follows it */
    uint64_t address, size;
    uint32_t section;      /* an index; PK_ELF_NO_SECTION if it is absolute or common */
    uint8_t type, binding; /* STT_ and STB_ values */
};

struct pk_elf {
    const char *path;
    bool is_64_bit, is_big_endian;
    uint16_t type, machine; /* ET_ and EM_ values */
    uint64_t entry_address;
    struct pk_str build_id; /* raw bytes; empty if there is none */
    struct pk_elf_section *sections;
    struct pk_elf_segment *segments;
    size_t n_sections, n_segments;

    /* The reader's own. */
    struct pk_input input;
    struct pk_arena arena;
    struct pk_elf_contents *contents; /* by section */
    struct pk_elf_symbol *symbols;
    size_t n_symbols;
};

/* A file that is not ELF gives PK_ERR_FOREIGN. */
struct pk_elf *pk_elf_open(const char *path, struct pk_error *err);
void pk_elf_close(struct pk_elf *elf);

/* The first section of that name, or NULL. */
const struct pk_elf_section *pk_elf_section(const struct pk_elf *elf, const char *name);

/* A section's contents, inflated if compressed with zlib or zstd. Empty for NULL and for SHT_NOBITS. */
bool pk_elf_section_data(struct pk_elf *elf, const struct pk_elf_section *section, struct pk_str *data,
                         struct pk_error *err);
/* The same as a cursor in the file's byte order. Test its `failed`. Its later errors do not name the file. */
struct pk_cursor pk_elf_section_cursor(struct pk_elf *elf, const struct pk_elf_section *section,
                                       struct pk_error *err);

/* An address or offset, as wide as the file's class. */
static inline uint64_t pk_elf_word(const struct pk_elf *elf, struct pk_cursor *c, const char *what) {
    return elf->is_64_bit ? pk_cursor_u64(c, what) : pk_cursor_u32(c, what);
}

/* Copies the bytes that the program has at a link-time address. They must lie in one loaded segment. */
bool pk_elf_read_at(const struct pk_elf *elf, uint64_t address, void *to, size_t size, struct pk_error *err);

/* The defined symbols of .symtab or, if that was stripped, of .dynsym, in the table's order. */
bool pk_elf_symbols(struct pk_elf *elf, const struct pk_elf_symbol **symbols, size_t *n_symbols,
                    struct pk_error *err);

/* The debug file that .gnu_debuglink names, and its CRC-32. The name is empty if there is no link. */
bool pk_elf_debuglink(struct pk_elf *elf, struct pk_str *name, uint32_t *crc, struct pk_error *err);

/* Whether the file itself holds DWARF. */
bool pk_elf_has_dwarf(const struct pk_elf *elf);

/* A build id in hexadecimal, or "none": `"%s", pk_build_id_text(id).text`. */
struct pk_build_id_text {
    char text[129];
};
struct pk_build_id_text pk_build_id_text(struct pk_str build_id);

#endif
