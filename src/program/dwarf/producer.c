/* Which compiler made a unit. DW_AT_producer says "GNU C17 12.2.0 -O2" or "GNU GIMPLE 14.1.0" for gcc, and
 * "GNU AS 2.40" for assembly. A split unit has it in its .dwo file. */
#include "program/dwarf/unit.h"

enum {
    MAX_RELEASE = 999
};

static bool read_producer(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_str *producer,
                          struct pk_error *err) {
    if (!pk_unit_open_tree(dwarf, unit, err)) return false;
    *producer = pk_entry_string(unit->image, &unit->tree, DW_AT_producer);
    return true;
}

static bool is_assembly(struct pk_unit *unit, struct pk_str producer) {
    if (pk_str_starts_with(producer, PK_STR("GNU AS "))) return true;
    return pk_entry_number(unit->image, &unit->tree, DW_AT_language) ==
           DW_LANG_Mips_Assembler; // any assembler's
}

static unsigned gcc_release_of(struct pk_str producer) {
    if (!pk_str_equal(pk_str_next_word(&producer), PK_STR("GNU"))) return 0;
    pk_str_next_word(&producer); // the language
    struct pk_str major, rest;
    uint64_t release;
    if (!pk_str_cut(pk_str_next_word(&producer), '.', &major, &rest)) return 0;
    if (!pk_str_to_u64(major, 10, &release) || release > MAX_RELEASE) return 0;
    return (unsigned)release;
}

bool pk_dwarf_gcc_release(struct pk_dwarf *dwarf, unsigned *release, struct pk_error *err) {
    *release = 0;
    for (size_t i = 0; i < dwarf->units.count; i++) {
        struct pk_unit *unit = &dwarf->units.items[i];
        struct pk_str producer;
        if (!unit->has_code) continue;
        if (!read_producer(dwarf, unit, &producer, err)) return false;
        if (is_assembly(unit, producer)) continue;
        unsigned of_unit = gcc_release_of(producer);
        if (of_unit == 0) {
            *release = 0;
            return true;
        }
        *release = PK_MAX(*release, of_unit);
    }
    return true;
}

bool pk_dwarf_gcc_release_at(struct pk_dwarf *dwarf, uint64_t address, unsigned *release,
                             struct pk_error *err) {
    *release = 0;
    struct pk_unit *unit = pk_dwarf_unit_at(dwarf, address);
    struct pk_str producer;
    if (!unit) return true;
    if (!read_producer(dwarf, unit, &producer, err)) return false;
    if (!is_assembly(unit, producer)) *release = gcc_release_of(producer);
    return true;
}
