/* Opening a program, and choosing between its own file and its debug file for symbols and probes. */
#include "program/tables.h"

/* A program may lack debug information, unless the caller named a file for it. */
static bool open_dwarf(struct pk_program *program, const struct pk_debug_search *search,
                       struct pk_error *err) {
    program->dwarf = pk_dwarf_open(program->object, search, &program->tables->no_dwarf);
    if (program->tables->no_dwarf.code == PK_ERR_FOREIGN && !search->debug_file) return true;
    return pk_program_require_dwarf(program, err);
}

static bool read_program(struct pk_program *program, const char *path, const struct pk_program_opts *opts,
                         struct pk_error *err) {
    struct pk_program_tables *tables = program->tables;
    struct pk_object *object = program->object = pk_object_open(path, &opts->object, err);
    if (!object) return false;
    if (!object->is_linked)
        return pk_fail(err, PK_ERR_FOREIGN, "%s: has no executable segment; give a linked program or library",
                       object->path);
    if (!open_dwarf(program, &opts->search, err)) return false;

    struct pk_object *debug_file = program->dwarf ? pk_dwarf_file(program->dwarf) : object;
    tables->symbol_file = object->has_symbol_table ? object : debug_file;
    tables->probe_file = pk_object_has_probes(object) ? object : debug_file;
    program->has_probes = pk_object_has_probes(tables->probe_file);
    if (!pk_object_symbols(tables->symbol_file, &program->symbols, &program->n_symbols, err)) return false;
    for (size_t i = 0; i < program->n_symbols; i++)
        if (pk_str_equal(program->symbols[i].name, PK_STR("__llvm_fs_discriminator__")))
            program->is_flow_sensitive = true;
    return true;
}

struct pk_program *pk_program_open(const char *path, const struct pk_program_opts *opts,
                                   struct pk_error *err) {
    static const struct pk_program_opts defaults;
    struct pk_program *program = calloc(1, sizeof *program);
    if (program) program->tables = calloc(1, sizeof *program->tables);
    if (!program || !program->tables) {
        free(program);
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (read_program(program, path, opts ? opts : &defaults, err)) return program;
    pk_program_close(program);
    return NULL;
}

void pk_program_close(struct pk_program *program) {
    if (!program) return;
    struct pk_program_tables *tables = program->tables;
    pk_map_deinit(&tables->frame_by_address);
    pk_interner_deinit(&tables->frames);
    pk_interner_deinit(&tables->names);
    free(tables->part_starts);
    free(tables);
    free(program->parts);
    pk_code_deinit(&program->code);
    pk_dwarf_close(program->dwarf);
    pk_object_close(program->object);
    free(program);
}

bool pk_program_require_dwarf(const struct pk_program *program, struct pk_error *err) {
    if (!program->dwarf) *err = program->tables->no_dwarf;
    return program->dwarf != NULL;
}

bool pk_program_gcc_release(struct pk_program *program, unsigned *release, struct pk_error *err) {
    *release = 0;
    return program->dwarf ? pk_dwarf_gcc_release(program->dwarf, release, err) : true;
}

bool pk_program_gcc_release_at(struct pk_program *program, uint64_t address, unsigned *release,
                               struct pk_error *err) {
    *release = 0;
    return program->dwarf ? pk_dwarf_gcc_release_at(program->dwarf, address, release, err) : true;
}

struct pk_str pk_program_name(const struct pk_program *program, uint32_t name) {
    return program->tables->names.strings.items[name];
}

uint32_t pk_program_find_name(const struct pk_program *program, struct pk_str name) {
    return pk_interner_find(&program->tables->names, name);
}

uint32_t pk_program_intern_name(struct pk_program *program, struct pk_str name) {
    return pk_intern(&program->tables->names, name);
}

/* ---- Probes ---- */

struct probe_filter {
    const struct pk_program *program;
    const bool *wanted;
    struct pk_map guids; /* of the wanted functions */
};

static bool is_of_wanted_function(void *context, uint64_t guid, uint64_t address) {
    const struct probe_filter *filter = context;
    if (pk_map_get(&filter->guids, guid)) return true;
    const struct pk_program_part *part = pk_program_part_at(filter->program, address);
    return part && part->is_renamed && filter->wanted[part->function];
}

static bool list_wanted(struct probe_filter *filter, struct pk_error *err) {
    for (uint32_t function = 0; function < filter->program->n_functions; function++) {
        if (!filter->wanted[function]) continue;
        uint64_t guid = pk_name_hash(pk_program_name(filter->program, function));
        if (!pk_map_put(&filter->guids, guid, 1)) return pk_fail_nomem(err);
    }
    return true;
}

bool pk_program_read_probes(const struct pk_program *program, const bool *wanted, struct pk_probes *probes,
                            struct pk_error *err) {
    const struct pk_program_tables *tables = program->tables;
    if (!wanted) return pk_probes_read(probes, tables->probe_file, tables->symbol_file, NULL, NULL, err);
    struct probe_filter filter = {program, wanted, .guids = {0}};
    bool ok = list_wanted(&filter, err);
    if (ok)
        ok = pk_probes_read(probes, tables->probe_file, tables->symbol_file, is_of_wanted_function, &filter,
                            err);
    pk_map_deinit(&filter.guids);
    return ok;
}

bool pk_program_read_probe_descriptors(const struct pk_program *program, struct pk_probes *probes,
                                       struct pk_error *err) {
    return pk_probes_read_descriptors(probes, program->tables->probe_file, err);
}
