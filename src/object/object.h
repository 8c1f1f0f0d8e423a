/* Object files, programs and shared libraries in any format: ELF, Mach-O, COFF and PE, and wasm. Also the
 * files that contain several of them: archives and universal Mach-O files.
 *
 * Opening reads only the headers. A section is read when it is first asked for and then belongs to the
 * object, so every pointer here is valid until pk_object_close. Errors name the file. An object is for one
 * thread at a time, except for the functions that take a const object. */
#ifndef PK_OBJECT_OBJECT_H
#define PK_OBJECT_OBJECT_H

#include "base/cursor.h"
#include "base/str.h"

enum pk_object_format {
    PK_OBJECT_ELF,
    PK_OBJECT_MACHO,
    PK_OBJECT_COFF, /* and PE, its linked form */
    PK_OBJECT_WASM,
};

/* The processors whose instructions profkit can decode. */
enum pk_architecture {
    PK_ARCH_OTHER,
    PK_ARCH_X86,
    PK_ARCH_X86_64,
    PK_ARCH_AARCH64,
};

/* What a section is for. Each format spells these names differently; the comments give ELF's. */
enum pk_section_role {
    PK_SECTION_OTHER,
    PK_SECTION_COVERAGE_MAP,       /* __llvm_covmap */
    PK_SECTION_COVERAGE_FUNCTIONS, /* __llvm_covfun */
    /* In a linked Windows program, the runtime puts a marker byte at each end of the next three. The sections
     * here begin after the first marker, as those of a raw profile do. Names may end in zero bytes. */
    PK_SECTION_PROFILE_NAMES,    /* __llvm_prf_names */
    PK_SECTION_PROFILE_COUNTERS, /* __llvm_prf_cnts */
    PK_SECTION_PROFILE_BITMAPS,  /* __llvm_prf_bits */
    /* __llvm_prf_data. In a linked Windows program, the first and last records are markers, all zero. */
    PK_SECTION_PROFILE_DATA,
    PK_SECTION_CORRELATION_DATA,  /* __llvm_covdata, from -profile-correlate=binary */
    PK_SECTION_CORRELATION_NAMES, /* __llvm_covnames, from the same */
    PK_SECTION_PROBES,            /* .pseudo_probe */
    PK_SECTION_PROBE_DESCRIPTORS, /* .pseudo_probe_desc */
    PK_SECTION_CALL_STUBS,        /* .plt */
    PK_N_SECTION_ROLES
};

struct pk_section {
    const char *name; /* as the file spells it */
    enum pk_section_role role;
    uint64_t address;      /* as linked; for PE, that includes the image base */
    uint64_t offset, size; /* from the object's first byte, and as stored, compressed or not */
    bool is_code;
    bool is_loaded;     /* it takes memory when the program runs */
    bool has_contents;  /* false for .bss, and for the code in a separate debug file */
    bool is_compressed; /* reading it inflates it */
};

/* A part of the file that the loader puts in memory. */
struct pk_segment {
    uint64_t offset, address, file_size, memory_size;
    bool is_executable;
};

enum pk_symbol_kind {
    PK_SYMBOL_LABEL, /* it has no stated type, as is usual in assembly */
    PK_SYMBOL_FUNCTION,
    PK_SYMBOL_DATA,
    PK_SYMBOL_OTHER, /* such as the name of a source file or of a section */
};

#define PK_NO_SECTION UINT32_MAX

struct pk_symbol {
    /* As the compiler and the profiles know it: without the underscore that Mach-O and 32-bit Windows put in
     * front. A NUL follows it. */
    struct pk_str name;
    uint64_t address;
    uint64_t size;    /* Mach-O and COFF store none: there it is the distance to the next symbol */
    uint32_t section; /* an index, or PK_NO_SECTION for an absolute or common symbol */
    enum pk_symbol_kind kind;
    bool is_local; /* as a static function is; known only for ELF */
};

/* How a linked program's sections store pointers. A zeroed struct stands for plain link-time addresses. */
struct pk_pointer_form {
    uint64_t loader_bits; /* are not part of the target */
    uint64_t base;        /* a target below this is an offset from it */
};

/* The facts in the headers. Callers only read them. */
struct pk_object {
    const char *path; /* for a member of an archive, "libm.a(sin.o)" */
    enum pk_object_format format;
    const char *format_name; /* such as "Mach-O" */
    enum pk_architecture architecture;
    const char *architecture_name; /* such as "x86_64", "arm64e" or "ppc64"; else "unknown" */
    bool is_64_bit, is_big_endian;
    bool is_linked;         /* false for what the compiler writes, whose addresses are not final */
    bool has_fixed_address; /* it always runs at the addresses that it was linked for */
    bool has_symbol_table;  /* false if it was stripped */
    struct pk_str build_id; /* raw bytes: ELF's note, Mach-O's UUID or PE's GUID; empty if there is none */
    struct pk_pointer_form pointers;
    const struct pk_section *sections;
    const struct pk_segment *segments;
    size_t n_sections, n_segments;
    struct pk_object_reader *reader; /* private */
};

/* NULL, or a zeroed struct, gives the defaults. */
struct pk_object_opts {
    struct pk_str content; /* if set, these bytes are read in place of the file */
    /* Such as "arm64". It chooses from a universal file, where leaving it out gives PK_ERR_AMBIGUOUS if there
     * is a choice. A file without code for that processor gives PK_ERR_INCOMPATIBLE. */
    const char *architecture;
};

/* ---- One object ---- */

/* An archive, and a file in no known format, give PK_ERR_FOREIGN. A .dSYM bundle gives the file in it. */
struct pk_object *pk_object_open(const char *path, const struct pk_object_opts *opts, struct pk_error *err);
void pk_object_close(struct pk_object *object);
/* Closes the file early, so that thousands of objects can be open. What was read stays valid; no more can be.
 */
void pk_object_close_file(struct pk_object *object);
/* The open file, for a library that wants one. */
int pk_object_descriptor(const struct pk_object *object);

/* Whether a file that starts with these bytes is an object or a container. Give 64 bytes, if it has as many.
 */
bool pk_object_is_recognised(struct pk_str first_bytes);

/* ---- Containers ---- */

/* An archive (GNU, BSD, Windows or thin) has a member for each file in it. Any other object file is a
 * container with one member, so code that accepts archives needs no second path. */
struct pk_container;

struct pk_container *pk_container_open(const char *path, const struct pk_object_opts *opts,
                                       struct pk_error *err);
void pk_container_close(struct pk_container *container);
bool pk_container_is_archive(const struct pk_container *container);
size_t pk_container_count(const struct pk_container *container);
/* Close the member before its container. Several threads may open and read members at once. A member that is
 * not an object, such as LLVM bitcode, gives PK_ERR_FOREIGN. */
struct pk_object *pk_container_open_member(const struct pk_container *container, size_t index,
                                           struct pk_error *err);

/* ---- Sections ---- */

/* The next section of that role after `previous`, or NULL. A file that is not linked can have many: one
 * PK_SECTION_COVERAGE_FUNCTIONS for each function. */
const struct pk_section *pk_object_next_section(const struct pk_object *object, enum pk_section_role role,
                                                const struct pk_section *previous);

/* The first section of that role, or NULL. */
static inline const struct pk_section *pk_object_section(const struct pk_object *object,
                                                         enum pk_section_role role) {
    return pk_object_next_section(object, role, NULL);
}

/* The first section of that name, or NULL. Give ELF's names for DWARF, such as ".debug_info", in any format.
 */
const struct pk_section *pk_object_section_named(const struct pk_object *object, const char *name);

/* How this object's format spells a role, for messages: "__llvm_prf_cnts" or ".lprfc". */
const char *pk_object_role_name(const struct pk_object *object, enum pk_section_role role);

/* A section's bytes, inflated if they are compressed. Empty for NULL and for a section without contents. */
bool pk_object_section_data(struct pk_object *object, const struct pk_section *section, struct pk_str *data,
                            struct pk_error *err);
/* The same as a cursor in the object's byte order. Test its `failed`. Its later errors do not name the file.
 */
struct pk_cursor pk_object_section_cursor(struct pk_object *object, const struct pk_section *section,
                                          struct pk_error *err);

/* Whether the object's byte order is not this machine's: the `swap` of pk_load32. */
static inline bool pk_object_swaps(const struct pk_object *object) {
    return object->is_big_endian != PK_HOST_IS_BIG_ENDIAN;
}

/* An address or offset, as wide as the object's pointers. */
static inline uint64_t pk_object_word(const struct pk_object *object, struct pk_cursor *c, const char *what) {
    return object->is_64_bit ? pk_cursor_u64(c, what) : pk_cursor_u32(c, what);
}

/* The link-time address that a stored pointer leads to. */
static inline uint64_t pk_pointer_target(struct pk_pointer_form form, uint64_t stored) {
    uint64_t target = stored & ~form.loader_bits;
    return target < form.base ? form.base + target : target;
}

/* Copies the bytes that a linked program has at an address. They must lie in one segment. */
bool pk_object_read_at(const struct pk_object *object, uint64_t address, void *to, size_t size,
                       struct pk_error *err);

/* The string at an offset in a section of strings. False if none that ends in a NUL starts there. */
static inline bool pk_string_table_at(struct pk_str table, uint64_t offset, struct pk_str *string) {
    const char *end = offset < table.len ? memchr(table.ptr + offset, '\0', table.len - offset) : NULL;
    if (end) *string = pk_str_slice(table, offset, (size_t)(end - table.ptr));
    return end != NULL;
}

/* Whether the file itself holds DWARF. */
bool pk_object_has_dwarf(const struct pk_object *object);

/* ---- Symbols and build ids ---- */

/* The defined symbols, in the table's order. Of a stripped ELF file, those that it exports. */
bool pk_object_symbols(struct pk_object *object, const struct pk_symbol **symbols, size_t *n_symbols,
                       struct pk_error *err);

/* A build id in hexadecimal, or "none": `"%s", pk_build_id_text(id).text`. */
struct pk_build_id_text {
    char text[129];
};
struct pk_build_id_text pk_build_id_text(struct pk_str build_id);

#endif
