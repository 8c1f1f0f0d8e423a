/* Functions come from DWARF. Symbols tell where decoding starts and which part of a split function is its
 * entry; with pseudo-probes, which need no lines, they also stand in for missing DWARF. */
#include "program/image.h"

#include "base/num.h"

#define PAGE_MASK (~(uint64_t)0xfff)

typedef PK_VEC(struct pk_image_part) part_list;

static bool find_pages(struct pk_image *program, struct pk_error *err) {
    for (size_t i = 0; i < program->elf->n_segments; i++) {
        const struct pk_segment *segment = &program->elf->segments[i];

        /* llvm-profgen 22 passes over a segment at address 0, and its offsets must mean the same here. */
        if (!program->first_page) program->first_page = segment->address & PAGE_MASK;
        if (segment->is_executable) {
            program->first_code_page = segment->address & PAGE_MASK;
            return true;
        }
    }
    return pk_fail(err, PK_ERR_FOREIGN, "%s: has no executable segment; give a linked program or library",
                   program->elf->path);
}

static struct pk_object *debug_file(const struct pk_image *program) {
    return program->dwarf ? pk_dwarf_file(program->dwarf) : program->elf;
}

static struct pk_object *symbol_file(const struct pk_image *program) {
    return program->elf->has_symbol_table ? program->elf : debug_file(program);
}

static struct pk_object *probe_file(const struct pk_image *program) {
    return pk_object_has_probes(program->elf) ? program->elf : debug_file(program);
}

static bool open_dwarf(struct pk_image *program, const struct pk_gen_opts *opts, struct pk_error *err) {
    struct pk_debug_search search = {.debug_file = opts->debug_binary, .package_file = opts->dwp};
    program->dwarf = pk_dwarf_open(program->elf, &search, &program->no_dwarf);
    if (program->dwarf || (program->no_dwarf.code == PK_ERR_FOREIGN && !opts->debug_binary)) return true;
    *err = program->no_dwarf;
    return false;
}

static bool add_part(struct pk_image *program, part_list *parts, struct pk_str name,
                     struct pk_image_part part) {
    part.function = pk_intern(&program->names, name);
    return part.function != PK_NO_ID && pk_vec_push(parts, part);
}

static bool add_dwarf_parts(struct pk_image *program, part_list *parts, bool first_is_entry,
                            struct pk_error *err) {
    const struct pk_dwarf_function *functions = NULL;
    size_t n_functions = 0;
    if (program->dwarf && !pk_dwarf_functions(program->dwarf, &functions, &n_functions, err)) return false;
    for (size_t i = 0; i < n_functions; i++) {
        struct pk_str name = functions[i].declaration.linkage_name;
        for (size_t r = 0; name.len && r < functions[i].n_ranges; r++) {
            struct pk_address_range range = functions[i].ranges[r];
            struct pk_image_part part = {range.start, range.end, .is_entry = first_is_entry && r == 0};
            if (range.start < range.end && range.start >= program->first_code_page &&
                !add_part(program, parts, name, part))
                return pk_fail_nomem(err);
        }
    }
    return true;
}

static bool index_parts(struct pk_image *program, const part_list *parts) {
    free(program->parts);
    free(program->part_starts);
    program->parts = calloc(parts->count + 1, sizeof *program->parts);
    struct pk_keyed *starts = program->part_starts = calloc(parts->count + 1, sizeof *starts);
    if (!program->parts || !starts) return false;
    for (size_t i = 0; i < parts->count; i++) starts[i] = (struct pk_keyed){parts->items[i].start, i};
    if (!pk_sort_keyed(starts, parts->count)) return false;
    for (size_t i = 0; i < parts->count; i++) program->parts[i] = parts->items[starts[i].value];
    program->n_parts = parts->count;
    program->n_functions = program->names.strings.count;
    return true;
}

static struct pk_image_part *find_part(const struct pk_image *program, uint64_t address) {
    size_t after = pk_keyed_seek(program->part_starts, program->n_parts, address + 1);
    if (after == 0) return NULL;
    uint64_t start = program->part_starts[after - 1].key;
    struct pk_image_part *part = &program->parts[after - 1];
    if (after > 1 && part[-1].start == start)
        part = &program->parts[pk_keyed_seek(program->part_starts, after, start)];
    return address < part->end ? part : NULL;
}

const struct pk_image_part *pk_image_part_at(const struct pk_image *program, uint64_t address) {
    return find_part(program, address);
}

uint32_t pk_image_function_at(const struct pk_image *program, uint64_t address) {
    const struct pk_image_part *part = find_part(program, address);
    return part ? part->function : PK_NO_ID;
}

/* Takes off what coroutine splitting, BOLT, cloning and LTO add to a symbol but not to its DWARF. */
static struct pk_str source_name(struct pk_str symbol) {
    static const char *const suffixes[] = {".cleanup", ".destroy", ".resume", ".cold",       ".warm",
                                           ".llvm.",   ".part.",   ".isra.",  ".constprop.", ".lto_priv."};
    struct pk_str stem, last;
    for (size_t i = 0; i < PK_COUNT_OF(suffixes) && pk_str_cut_last(symbol, '.', &stem, &last); i++) {
        struct pk_str suffix = pk_str_of(suffixes[i]);
        if (suffix.ptr[suffix.len - 1] != '.') {
            if (pk_str_starts_with(pk_str_slice(symbol, stem.len, symbol.len), suffix)) symbol = stem;
        } else if (stem.len + 1 >= suffix.len) {
            size_t start = stem.len + 1 - suffix.len;
            if (pk_str_starts_with(pk_str_slice(symbol, start, symbol.len), suffix)) symbol.len = start;
        }
    }
    return symbol;
}

static bool is_sized_function(const struct pk_symbol *symbol) {
    return symbol->kind == PK_SYMBOL_FUNCTION && symbol->size && symbol->size <= UINT64_MAX - symbol->address;
}

static bool add_symbol_parts(struct pk_image *program, part_list *parts) {
    for (size_t i = 0; i < program->n_symbols; i++) {
        const struct pk_symbol *symbol = &program->symbols[i];
        if (!is_sized_function(symbol)) continue;
        struct pk_str name = source_name(symbol->name);
        const struct pk_image_part *known = find_part(program, symbol->address);
        if (known) {
            struct pk_image_part *part = &parts->items[program->part_starts[known - program->parts].value];
            if (!pk_str_equal(name, pk_image_name(program, known->function)))
                part->is_renamed = part->is_entry = true;
        } else if (name.len) {
            struct pk_image_part part = {symbol->address, symbol->address + symbol->size, .is_entry = true};
            if (!add_part(program, parts, name, part)) return false;
        }
    }
    return index_parts(program, parts);
}

static bool mark_entries(struct pk_image *program) {
    uint32_t *n_parts = calloc(program->n_functions + 1, sizeof *n_parts);
    if (!n_parts) return false;
    for (size_t i = 0; i < program->n_parts; i++) n_parts[program->parts[i].function]++;
    for (size_t i = 0; i < program->n_parts; i++)
        program->parts[i].is_entry |= n_parts[program->parts[i].function] == 1;
    free(n_parts);

    for (size_t i = 0; i < program->n_symbols; i++) {
        struct pk_image_part *part = find_part(program, program->symbols[i].address);
        if (part && !part->is_entry)
            part->is_entry = pk_str_equal(pk_sample_canonical_name(program->symbols[i].name, true),
                                          pk_image_name(program, part->function));
    }
    return true;
}

static bool find_functions(struct pk_image *program, const struct pk_gen_opts *opts, struct pk_error *err) {
    /* gcc's clones, such as f.isra.0, have no symbol of the function's name, but gcc lists entries first. */
    bool first_is_entry = opts->compiler != PK_GEN_FOR_LLVM || !symbol_file(program)->has_symbol_table;
    bool use_symbols = program->uses_probes && !opts->only_dwarf_functions;
    part_list parts = {0};
    bool ok = add_dwarf_parts(program, &parts, first_is_entry, err) &&
              ((index_parts(program, &parts) && (!use_symbols || add_symbol_parts(program, &parts)) &&
                mark_entries(program)) ||
               pk_fail_nomem(err));
    pk_vec_deinit(&parts);
    return ok;
}

static bool scan_symbols(struct pk_image *program) {
    const struct pk_object *file = symbol_file(program);
    if (!pk_vec_reserve(&program->code.starts, program->n_symbols + program->n_parts)) return false;
    struct pk_keyed *starts = program->code.starts.items;
    size_t *n_starts = &program->code.starts.count;
    for (size_t i = 0; i < program->n_parts; i++)
        starts[(*n_starts)++] = (struct pk_keyed){program->parts[i].start, PK_NO_ID};
    for (size_t i = 0; i < program->n_symbols; i++) {
        const struct pk_symbol *symbol = &program->symbols[i];
        if (symbol->section < file->n_sections && file->sections[symbol->section].is_code)
            starts[(*n_starts)++] = (struct pk_keyed){symbol->address, i};
    }
    return true;
}

bool pk_image_open_debug_info(struct pk_image *program, const char *path, const struct pk_gen_opts *opts,
                              struct pk_error *err) {
    if (!(program->elf = pk_object_open(path, NULL, err)) || !find_pages(program, err) ||
        !open_dwarf(program, opts, err) ||
        !pk_object_symbols(symbol_file(program), &program->symbols, &program->n_symbols, err))
        return false;
    program->uses_probes = opts->compiler == PK_GEN_FOR_LLVM && !opts->ignore_probes &&
                           pk_object_has_probes(probe_file(program));
    for (size_t i = 0; i < program->n_symbols; i++)
        program->is_flow_sensitive |=
            pk_str_equal(program->symbols[i].name, PK_STR("__llvm_fs_discriminator__"));
    if (opts->compiler == PK_GEN_FOR_GCC)
        program->discriminators = PK_DISCRIMINATORS_IGNORED;
    else if (opts->compiler == PK_GEN_FOR_GCC_DISCRIMINATORS || program->is_flow_sensitive)
        program->discriminators = PK_DISCRIMINATORS_WHOLE;
    return true;
}

bool pk_image_find_code(struct pk_image *program, const struct pk_gen_opts *opts, struct pk_error *err) {
    return find_functions(program, opts, err) && (scan_symbols(program) || pk_fail_nomem(err)) &&
           pk_code_open(&program->code, program->elf, err);
}

bool pk_image_open(struct pk_image *program, const char *path, const struct pk_gen_opts *opts,
                   struct pk_error *err) {
    return pk_image_open_debug_info(program, path, opts, err) && pk_image_find_code(program, opts, err);
}

void pk_image_deinit(struct pk_image *program) {
    pk_map_deinit(&program->frame_by_address);
    pk_interner_deinit(&program->frames);
    pk_interner_deinit(&program->names);
    free(program->parts);
    free(program->part_starts);
    pk_code_deinit(&program->code);
    pk_dwarf_close(program->dwarf);
    pk_object_close(program->elf);
}

struct probe_filter {
    const struct pk_image *program;
    const bool *wanted;
    struct pk_map guids; /* of the wanted functions */
};

static bool is_of_wanted_function(void *context, uint64_t guid, uint64_t address) {
    const struct probe_filter *filter = context;
    if (pk_map_get(&filter->guids, guid)) return true;
    const struct pk_image_part *part = find_part(filter->program, address);
    return part && part->is_renamed && filter->wanted[part->function];
}

bool pk_image_read_probes(const struct pk_image *program, const bool *wanted, struct pk_probes *probes,
                          struct pk_error *err) {
    struct probe_filter filter = {program, wanted, .guids = {0}};
    bool ok = true;
    for (uint32_t function = 0; ok && wanted && function < program->n_functions; function++)
        ok = !wanted[function] ||
             pk_map_put(&filter.guids, pk_name_hash(pk_image_name(program, function)), 1) ||
             pk_fail_nomem(err);
    ok = ok && pk_probes_read(probes, probe_file(program), symbol_file(program),
                              wanted ? is_of_wanted_function : NULL, &filter, err);
    pk_map_deinit(&filter.guids);
    return ok;
}
