/* What the reader of an object format is given, and what it must provide. To add a format, write a file in
 * formats/ that defines a pk_object_kind, and list it in open.c. Errors here do not name the file. */
#ifndef PK_OBJECT_READER_H
#define PK_OBJECT_READER_H

#include "base/arena.h"
#include "base/vec.h"
#include "object/extent.h"
#include "object/object.h"

struct pk_object_reader {
    struct pk_object object;
    const struct pk_object_kind *kind;
    struct pk_extent extent;
    struct pk_arena arena;
    void *format_state; /* in the arena */

    PK_VEC(struct pk_section) sections;
    PK_VEC(struct pk_segment) segments;
    PK_VEC(struct pk_symbol) symbols;
    bool has_read_symbols;
    PK_VEC(struct pk_str) mappings; /* to undo on closing */
    struct pk_str *section_data;    /* by section; `ptr` is NULL until it is read */
    uint64_t n_bytes_kept;

    struct pk_input own_file;           /* of a thin archive's member */
    struct pk_container *own_container; /* of an object that was opened by its path */
};

struct pk_object_kind {
    enum pk_object_format format;
    const char *name;
    const char *role_names[PK_N_SECTION_ROLES];
    bool (*recognises)(struct pk_str first_bytes);
    /* Fills `sections`, `segments`, and the facts in `object` that the format decides. */
    bool (*read_headers)(struct pk_object_reader *reader, struct pk_error *err);
    bool (*read_symbols)(struct pk_object_reader *reader, struct pk_error *err);
    /* Needed only if `read_headers` marks sections as compressed. */
    bool (*inflate)(struct pk_object_reader *reader, const struct pk_section *section, struct pk_str *data,
                    struct pk_error *err);
    /* Whether this is the format's spelling of ELF's name. NULL if it spells them alike. */
    bool (*respells)(const char *name, const char *elf_name);
};

/* The names that LLVM uses in every format but COFF. */
#define PK_LLVM_ROLE_NAMES                                                                                   \
    [PK_SECTION_COVERAGE_MAP] = "__llvm_covmap", [PK_SECTION_COVERAGE_FUNCTIONS] = "__llvm_covfun",          \
    [PK_SECTION_PROFILE_NAMES] = "__llvm_prf_names", [PK_SECTION_PROFILE_COUNTERS] = "__llvm_prf_cnts",      \
    [PK_SECTION_PROFILE_BITMAPS] = "__llvm_prf_bits", [PK_SECTION_PROFILE_DATA] = "__llvm_prf_data",         \
    [PK_SECTION_CORRELATION_DATA] = "__llvm_covdata", [PK_SECTION_CORRELATION_NAMES] = "__llvm_covnames"

extern const struct pk_object_kind pk_elf_kind, pk_macho_kind, pk_coff_kind, pk_wasm_kind;

void pk_reader_deinit(struct pk_object_reader *reader);

enum pk_section_role pk_reader_role(const struct pk_object_reader *reader, struct pk_str name);

/* Reads a range, which stays valid until the object is closed. */
bool pk_reader_keep(struct pk_object_reader *reader, uint64_t offset, uint64_t size, const char *what,
                    struct pk_str *bytes, struct pk_error *err);
/* The same for a section, which is read only once. */
bool pk_reader_section_data(struct pk_object_reader *reader, const struct pk_section *section,
                            struct pk_str *data, struct pk_error *err);

bool pk_reader_set_build_id(struct pk_object_reader *reader, struct pk_str id, struct pk_error *err);

/* For formats that store no sizes: a symbol reaches to the next one, or to the end of its section. */
bool pk_reader_measure_symbols(struct pk_object_reader *reader, struct pk_error *err);

/* A name in a field of fixed size, where a NUL follows it only if there is room. */
static inline struct pk_str pk_padded_name(const char *field, size_t size) {
    const char *end = memchr(field, '\0', size);
    return (struct pk_str){field, end ? (size_t)(end - field) : size};
}

static inline struct pk_str pk_cursor_padded_name(struct pk_cursor *c, size_t size, const char *what) {
    const char *field = (const char *)pk_cursor_take(c, size, 1, what);
    return field ? pk_padded_name(field, size) : PK_STR("");
}

/* How a format numbers processors. A table ends with a row whose name is "unknown". */
struct pk_machine {
    uint32_t number;
    const char *name;
};

static inline const char *pk_machine_name(const struct pk_machine *table, uint32_t number) {
    while (table->number && table->number != number) table++;
    return table->name;
}

#endif
