/* What the files of the DWARF reader share. DWARF describes each compiled file in a unit: a tree of entries
 * (functions, inlined calls, variables, types) and a table of lines. */
#ifndef PK_PROGRAM_DWARF_UNIT_H
#define PK_PROGRAM_DWARF_UNIT_H

#include "base/map.h"
#include "program/dwarf.h"
#include "program/dwarf/libdw.h"
#include "program/dwarf/spans.h"

/* Where an inlined function was called. */
struct pk_inlined_call {
    uint32_t file, line, column, discriminator;
};

/* A function's own code, or a call that was inlined into another scope. */
struct pk_scope {
    Dwarf_Die entry;
    uint32_t caller; /* PK_NO_OWNER for a function's own code */
    bool is_described;
    struct pk_dwarf_declaration function;
    struct pk_inlined_call call;
};

struct pk_line_row {
    uint64_t address;
    uint32_t file, line, discriminator;
    uint32_t column : 30, ends_prologue : 1, starts_statement : 1;
};

struct pk_line_table {
    bool has_files, has_rows;
    PK_VEC(struct pk_str) files; /* by the number that rows and entries use */
    PK_VEC(struct pk_line_row) rows;
    PK_VEC(size_t) sequence_ends; /* the index of the row that closes each run of adjacent code */
    struct pk_span_map sequences;
};

struct pk_unit {
    Dwarf_Die root; /* in the main file, where it is only a skeleton if the unit is split */
    uint16_t version;
    uint8_t address_size, offset_size;
    uint64_t split_id;
    bool has_code;
    struct pk_str addresses; /* the unit's part of .debug_addr */
    uint64_t base_address;   /* from which its lists of ranges count */

    /* Set by pk_unit_open_tree. */
    const struct pk_dwarf_image *image;
    Dwarf_Die tree;
    uint64_t range_lists; /* in version 5, the offset of its table of lists in .debug_rnglists */
    struct pk_object *split_file;
    struct pk_dwarf_image *split_image;

    /* Set when an address in the unit is first symbolized. */
    bool has_scopes;
    PK_VEC(struct pk_scope) scopes;
    struct pk_span_map innermost_scopes;

    struct pk_line_table lines;
    bool was_visited; /* for all its frames */
};

typedef PK_VEC(struct pk_address_range) pk_range_vec;

struct pk_dwarf {
    struct pk_libdw libdw;
    struct pk_object *binary, *file, *package;
    bool has_sought_package;
    struct pk_dwarf_image image;
    struct pk_address_range code; /* from the lowest to the highest executable section */

    PK_VEC(struct pk_unit) units;
    struct pk_map unit_by_handle; /* from libdw's Dwarf_CU pointer to the index plus one */
    struct pk_span_map unit_by_address;

    bool has_functions;
    PK_VEC(struct pk_dwarf_function) functions;
    PK_VEC(struct pk_dwarf_frame) frames;
    pk_range_vec ranges; /* the result of pk_entry_ranges */
    struct pk_arena arena;
};

/* A linker points the ranges of code that it discarded at 0, 1 or -1. */
static inline bool pk_dwarf_is_code(const struct pk_dwarf *dwarf, uint64_t start, uint64_t end) {
    return dwarf->code.start <= start && start < end && start < dwarf->code.end;
}

static inline struct pk_cursor pk_dwarf_cursor(const struct pk_dwarf *dwarf, struct pk_str bytes,
                                               const char *container, struct pk_error *err) {
    struct pk_cursor c = pk_cursor_over(bytes.ptr, bytes.len, err);
    c.swap = pk_object_swaps(dwarf->file);
    c.container = container;
    return c;
}

/* An address or offset of 4 or 8 bytes. */
static inline uint64_t pk_dwarf_word(struct pk_cursor *c, size_t size, const char *what) {
    return size == 8 ? pk_cursor_u64(c, what) : pk_cursor_u32(c, what);
}

/* NULL if no unit has code at the address. */
static inline struct pk_unit *pk_dwarf_unit_at(const struct pk_dwarf *dwarf, uint64_t address) {
    uint32_t index = pk_span_map_find(&dwarf->unit_by_address, address, &(uint64_t){UINT64_MAX});
    return index == PK_NO_OWNER ? NULL : &dwarf->units.items[index];
}

/* DWARF 5 took split units over from a GNU extension, and gave their attributes new numbers. */
static inline unsigned pk_unit_attribute(const struct pk_unit *unit, unsigned standard, unsigned gnu) {
    return unit->version >= 5 ? standard : gnu;
}

/* The end of a section, or nothing if the offset is past it. */
static inline struct pk_str pk_from_offset(struct pk_str bytes, uint64_t offset) {
    return pk_str_slice(bytes, PK_MIN(offset, bytes.len), bytes.len);
}

/* split.c: sets `image` and `tree`, loading them from a .dwo or .dwp file if the unit is split. */
bool pk_unit_open_tree(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err);

/* tree.c: goes through the entries under a unit's root, parents first. */
struct pk_walk {
    const struct pk_dwarf_image *image;
    Dwarf_Die entry;
    int tag;
    size_t depth; /* 1 for the root's children */
    bool failed;
    struct pk_error *err;
};

struct pk_walk pk_walk_unit(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err);
/* False at the end, or with `failed` set. */
bool pk_walk_next(struct pk_walk *walk);
/* Follows the entry's origins for what it lacks. Fills what the entry has of `call`, unless that is NULL. */
struct pk_dwarf_declaration pk_entry_declaration(const struct pk_dwarf_image *image, Dwarf_Die *entry,
                                                 struct pk_inlined_call *call);

/* addresses.c: an entry's addresses. The entry is the unit's root, or is in its open tree. */
bool pk_entry_low_pc(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                     uint64_t *address);
/* The address of a static variable. */
bool pk_entry_location(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                       uint64_t *address);
/* Sets `dwarf->ranges` to the entry's ranges of code. */
bool pk_entry_ranges(struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                     struct pk_error *err);

/* lines.c: reads only the files of `unit->lines`, or all of it. */
bool pk_unit_read_files(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err);
bool pk_unit_read_lines(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err);
/* The row for the address, or NULL. Lowers `*end` to where the rows that follow it stop being the answer. The
 * row after a row is always there to tell where it ends. */
const struct pk_line_row *pk_line_table_seek(const struct pk_line_table *table, uint64_t address,
                                             uint64_t *end);
/* The same, but lowers `*end` to where that row ends. */
const struct pk_line_row *pk_line_table_find(const struct pk_line_table *table, uint64_t address,
                                             uint64_t *end);
void pk_line_table_deinit(struct pk_line_table *table);

static inline struct pk_str pk_line_table_file(const struct pk_line_table *table, uint64_t number) {
    return number < table->files.count ? table->files.items[number] : PK_STR("");
}

#endif
