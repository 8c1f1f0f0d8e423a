/* libdw, which decodes the entries of .debug_info. It never opens the binary: it is handed an image, an ELF
 * object in memory whose sections point at bytes from profkit's own reader. So any release of it can read
 * zstd-compressed sections and one unit's share of a .dwp package. */
#ifndef PK_PROGRAM_DWARF_LIBDW_H
#define PK_PROGRAM_DWARF_LIBDW_H

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include "base/arena.h"
#include "object/object.h"

// clang-format off
#define PK_LIBDW_FUNCTIONS(X) \
    X(elf_version) X(elf_begin) X(elf_end) X(elf_newscn) X(elf_newdata) X(gelf_newehdr) X(gelf_update_ehdr) \
    X(gelf_update_shdr) X(dwarf_begin_elf) X(dwarf_end) X(dwarf_errmsg) X(dwarf_get_units) X(dwarf_cu_info) \
    X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_haschildren) X(dwarf_dieoffset) X(dwarf_hasattr) \
    X(dwarf_attr) X(dwarf_attr_integrate) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_formblock) \
    X(dwarf_formaddr) X(dwarf_formref_die) X(dwarf_getattrs)  X(dwarf_ranges) X(dwarf_getalt) \
    X(dwarf_getelf) X(dwelf_elf_gnu_build_id)
// clang-format on

struct pk_libdw {
#define PK_LIBDW_POINTER(name) __typeof__(name) *name;
    PK_LIBDW_FUNCTIONS(PK_LIBDW_POINTER)
};

bool pk_libdw_load(struct pk_libdw *libdw, struct pk_error *err);

enum pk_dwarf_section {
    PK_DEBUG_INFO,
    PK_DEBUG_ABBREV,
    PK_DEBUG_STR,
    PK_DEBUG_STR_OFFSETS,
    PK_DEBUG_LINE_STR,
    PK_DEBUG_ADDR,
    PK_DEBUG_RANGES,
    PK_DEBUG_RNGLISTS,
    PK_DEBUG_LINE,
    PK_DEBUG_ALTLINK,
    PK_N_DEBUG_SECTIONS
};

struct pk_dwarf_image {
    const struct pk_libdw *libdw;
    const char *path; /* of the file that the entries come from */
    bool is_split, swap;
    struct pk_str sections[PK_N_DEBUG_SECTIONS];

    /* Set by pk_dwarf_image_open. */
    Elf *elf;
    Dwarf *dwarf;
    struct pk_str wide_string_offsets; /* the entries of a split unit's table, if they have 64 bits */
    bool has_offset_form;              /* see offset_form.h */
    struct pk_arena arena;
};

/* Sets `path`, and `sections` to those of `file`, which by `is_split` have names that end in .dwo. */
bool pk_dwarf_image_read(struct pk_dwarf_image *image, struct pk_object *file, struct pk_error *err);
/* Hands `sections` to libdw. `main_file` gives the byte order, and the place from which libdw looks for the
 * file of shared entries that dwz makes. */
bool pk_dwarf_image_open(struct pk_dwarf_image *image, const struct pk_object *main_file,
                         struct pk_error *err);
void pk_dwarf_image_close(struct pk_dwarf_image *image);

/* Words libdw's last error. `entry` may be NULL. */
PK_COLD void pk_libdw_error(const struct pk_dwarf_image *image, Dwarf_Die *entry, struct pk_error *err);
#define pk_fail_libdw(image, entry, err) (pk_libdw_error(image, entry, err), pk_false())

/* An attribute's value: 0 or empty if `attribute` is NULL or of another class. */
uint64_t pk_attribute_number(const struct pk_dwarf_image *image, Dwarf_Attribute *attribute);
struct pk_str pk_attribute_string(const struct pk_dwarf_image *image, Dwarf_Attribute *attribute);

/* The same for an attribute of the entry itself. */
static inline uint64_t pk_entry_number(const struct pk_dwarf_image *image, Dwarf_Die *entry, unsigned name) {
    return pk_attribute_number(image, image->libdw->dwarf_attr(entry, name, &(Dwarf_Attribute){0}));
}

static inline struct pk_str pk_entry_string(const struct pk_dwarf_image *image, Dwarf_Die *entry,
                                            unsigned name) {
    return pk_attribute_string(image, image->libdw->dwarf_attr(entry, name, &(Dwarf_Attribute){0}));
}

#endif
