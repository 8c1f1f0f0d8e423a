/* Functions come from DWARF. Symbols tell where decoding starts and which part of a split function is its
 * entry. With pseudo-probes, which need no lines, they also stand in for missing DWARF. */
#include "profkit/sample.h"
#include "program/tables.h"

#define PAGE_MASK (~(uint64_t)0xfff)

typedef PK_VEC(struct pk_program_part) part_list;

static bool find_pages(struct pk_program *program, struct pk_error *err) {
    for (size_t i = 0; i < program->object->n_segments; i++) {
        const struct pk_segment *segment = &program->object->segments[i];
        // llvm-profgen 22 passes over a segment at address 0, and its offsets must mean the same here.
        if (!program->first_page) program->first_page = segment->address & PAGE_MASK;
        if (segment->is_executable) {
            program->first_code_page = segment->address & PAGE_MASK;
            return true;
        }
    }
    return pk_fail(err, PK_ERR_FOREIGN, "%s: has no executable segment; give a linked program or library",
                   program->object->path);
}

size_t pk_program_seek_part(const struct pk_program *program, uint64_t address) {
    return pk_keyed_seek(program->tables->part_starts, program->n_parts, address);
}

static struct pk_program_part *find_part(const struct pk_program *program, uint64_t address) {
    size_t after = pk_program_seek_part(program, address + 1);
    if (after == 0) return NULL;
    struct pk_program_part *part = &program->parts[after - 1];
    bool is_folded = after > 1 && part[-1].start == part->start;
    if (is_folded) part = &program->parts[pk_program_seek_part(program, part->start)];
    return address < part->end ? part : NULL;
}

const struct pk_program_part *pk_program_part_at(const struct pk_program *program, uint64_t address) {
    return find_part(program, address);
}

uint32_t pk_program_function_at(const struct pk_program *program, uint64_t address) {
    const struct pk_program_part *part = find_part(program, address);
    return part ? part->function : PK_NO_ID;
}

/* ---- Listing the parts. What takes no error returns false when memory is out. ---- */

static bool add_part(struct pk_program *program, part_list *parts, struct pk_str name,
                     struct pk_program_part part) {
    part.function = pk_program_intern_name(program, name);
    if (part.function == PK_NO_ID) return false;
    return pk_vec_push(parts, part);
}

static bool add_dwarf_parts(struct pk_program *program, part_list *parts, bool first_is_entry,
                            struct pk_error *err) {
    if (!program->dwarf) return true;
    const struct pk_dwarf_function *functions;
    size_t n_functions;
    if (!pk_dwarf_functions(program->dwarf, &functions, &n_functions, err)) return false;
    for (size_t i = 0; i < n_functions; i++) {
        struct pk_str name = functions[i].declaration.linkage_name;
        for (size_t r = 0; name.len && r < functions[i].n_ranges; r++) {
            struct pk_address_range range = functions[i].ranges[r];
            if (range.start < program->first_code_page) continue;
            struct pk_program_part part = {range.start, range.end, .is_entry = first_is_entry && r == 0};
            if (!add_part(program, parts, name, part)) return pk_fail_nomem(err);
        }
    }
    return true;
}

/* Makes the program's parts a sorted copy of the list. */
static bool sort_parts(struct pk_program *program, const part_list *parts) {
    free(program->parts);
    free(program->tables->part_starts);
    program->parts = calloc(parts->count + 1, sizeof *program->parts);
    struct pk_keyed *starts = program->tables->part_starts = calloc(parts->count + 1, sizeof *starts);
    if (!program->parts || !starts) return false;
    for (size_t i = 0; i < parts->count; i++) starts[i] = (struct pk_keyed){parts->items[i].start, i};
    if (!pk_sort_keyed(starts, parts->count)) return false;
    for (size_t i = 0; i < parts->count; i++) program->parts[i] = parts->items[starts[i].value];
    program->n_parts = parts->count;
    program->n_functions = program->tables->names.strings.count;
    return true;
}

/* Takes off what coroutine splitting, BOLT, cloning and LTO add to a symbol but not to its DWARF, so that
 * "f.part.0.cold" gives "f". A suffix that ends in a dot has a number after it. */
static struct pk_str source_name(struct pk_str symbol) {
    static const char *const suffixes[] = {".cleanup", ".destroy", ".resume", ".cold",       ".warm",
                                           ".llvm.",   ".part.",   ".isra.",  ".constprop.", ".lto_priv."};
    struct pk_str stem, last;
    for (size_t i = 0; i < PK_COUNT_OF(suffixes) && pk_str_cut_last(symbol, '.', &stem, &last); i++) {
        struct pk_str suffix = pk_str_of(suffixes[i]);
        bool has_number = suffix.ptr[suffix.len - 1] == '.';
        if (has_number && stem.len + 1 < suffix.len) continue;
        size_t start = has_number ? stem.len + 1 - suffix.len : stem.len;
        if (pk_str_starts_with(pk_str_slice(symbol, start, symbol.len), suffix)) symbol.len = start;
    }
    return symbol;
}

static bool is_sized_function(const struct pk_symbol *symbol) {
    return symbol->kind == PK_SYMBOL_FUNCTION && symbol->size && symbol->size <= UINT64_MAX - symbol->address;
}

static bool add_symbol_parts(struct pk_program *program, part_list *parts) {
    for (size_t i = 0; i < program->n_symbols; i++) {
        const struct pk_symbol *symbol = &program->symbols[i];
        if (!is_sized_function(symbol)) continue;
        struct pk_str name = source_name(symbol->name);
        const struct pk_program_part *known = find_part(program, symbol->address);
        if (known) {
            struct pk_program_part *part =
                &parts->items[program->tables->part_starts[known - program->parts].value];
            if (!pk_str_equal(name, pk_program_name(program, known->function)))
                part->is_renamed = part->is_entry = true;
        } else if (name.len) {
            struct pk_program_part part = {symbol->address, symbol->address + symbol->size, .is_entry = true};
            if (!add_part(program, parts, name, part)) return false;
        }
    }
    return sort_parts(program, parts);
}

static bool list_symbols_as_parts(struct pk_program *program, part_list *parts) {
    for (uint32_t i = 0; i < program->n_symbols; i++) {
        const struct pk_symbol *symbol = &program->symbols[i];
        if (!is_sized_function(symbol) || symbol->name.len == 0) continue;
        struct pk_program_part part = {symbol->address, symbol->address + symbol->size, .symbol = i,
                                       .is_entry = true};
        if (!add_part(program, parts, symbol->name, part)) return false;
    }
    return sort_parts(program, parts);
}

/* A function's entry is its only part, or else the part that holds a symbol of its name. */
static bool mark_entries(struct pk_program *program) {
    uint32_t *n_parts = calloc(program->n_functions + 1, sizeof *n_parts);
    if (!n_parts) return false;
    for (size_t i = 0; i < program->n_parts; i++) n_parts[program->parts[i].function]++;
    for (size_t i = 0; i < program->n_parts; i++)
        program->parts[i].is_entry |= n_parts[program->parts[i].function] == 1;
    free(n_parts);

    for (size_t i = 0; i < program->n_symbols; i++) {
        struct pk_program_part *part = find_part(program, program->symbols[i].address);
        if (part && !part->is_entry)
            part->is_entry = pk_str_equal(pk_sample_canonical_name(program->symbols[i].name, true),
                                          pk_program_name(program, part->function));
    }
    return true;
}

static bool list_parts(struct pk_program *program, part_list *parts, const struct pk_program_code_opts *opts,
                       struct pk_error *err) {
    if (opts->functions_are_symbols) return list_symbols_as_parts(program, parts) || pk_fail_nomem(err);
    bool first_is_entry = opts->first_range_is_entry || !program->tables->symbol_file->has_symbol_table;
    bool uses_symbols = opts->only_symbols || (program->uses_probes && !opts->only_dwarf_functions);
    if (!opts->only_symbols && !add_dwarf_parts(program, parts, first_is_entry, err)) return false;
    if (!sort_parts(program, parts)) return pk_fail_nomem(err);
    if (uses_symbols && !add_symbol_parts(program, parts)) return pk_fail_nomem(err);
    if (!mark_entries(program)) return pk_fail_nomem(err);
    return true;
}

/* Decoding starts afresh at each part and at each symbol in code. */
static bool list_starts(struct pk_program *program) {
    const struct pk_section *sections = program->tables->symbol_file->sections;
    if (!pk_vec_reserve(&program->code.starts, program->n_symbols + program->n_parts)) return false;
    struct pk_keyed *starts = program->code.starts.items;
    size_t n_starts = 0;
    for (size_t i = 0; i < program->n_parts; i++)
        starts[n_starts++] = (struct pk_keyed){program->parts[i].start, PK_NO_ID};
    for (size_t i = 0; i < program->n_symbols; i++) {
        const struct pk_symbol *symbol = &program->symbols[i];
        if (symbol->section != PK_NO_SECTION && sections[symbol->section].is_code)
            starts[n_starts++] = (struct pk_keyed){symbol->address, i};
    }
    program->code.starts.count = n_starts;
    return true;
}

bool pk_program_find_code(struct pk_program *program, const struct pk_program_code_opts *opts,
                          struct pk_error *err) {
    program->uses_probes = program->has_probes && !opts->ignores_probes;

    if (!find_pages(program, err)) return false;
    part_list parts = {0};
    bool ok = list_parts(program, &parts, opts, err);
    pk_vec_deinit(&parts);
    if (!ok) return false;
    if (!list_starts(program)) return pk_fail_nomem(err);
    return pk_code_open(&program->code, program->object, err);
}
