/* Reads the functions of a program built with -profile-correlate=debug-info. */
#include "base/md5.h"
#include "base/name_chunks.h"
#include "program/correlate/counter_map.h"

struct reader {
    struct pk_counter_map *program;
    bool keep_sources;
    pk_strs names; /* by function; borrowed from the DWARF */
};

static const struct pk_dwarf_annotation *annotation(const struct pk_dwarf_variable *variable,
                                                    struct pk_str name, bool is_number) {
    for (size_t i = 0; i < variable->n_annotations; i++)
        if (variable->annotations[i].is_number == is_number &&
            pk_str_equal(variable->annotations[i].name, name))
            return &variable->annotations[i];
    return NULL;
}

static struct pk_str relative_file(const struct pk_dwarf_variable *variable) {
    struct pk_str file = variable->function_file, directory = variable->build_directory;
    bool is_inside = directory.len && file.len > directory.len && pk_str_starts_with(file, directory) &&
                     file.ptr[directory.len] == '/';
    return is_inside ? pk_str_slice(file, directory.len + 1, file.len) : file;
}

static bool keep_source(struct pk_counter_map *program, const struct pk_dwarf_variable *variable,
                        struct pk_str name) {
    const struct pk_dwarf_declaration *function = &variable->function;
    struct pk_counted_source source = {
        .name = pk_arena_copy_str(&program->arena, name),
        .linkage_name = pk_arena_copy_str(&program->arena, function->linkage_name),
        .file = pk_arena_copy_str(&program->arena, relative_file(variable)),
        .line = function->first_line,
    };
    return source.name.ptr && source.linkage_name.ptr && source.file.ptr &&
           pk_vec_push(&program->sources, source);
}

static bool add_variable(void *context, const struct pk_dwarf_variable *variable, struct pk_error *err) {
    struct reader *r = context;
    struct pk_counter_map *program = r->program;
    if (!variable->has_address && !variable->function_address) return true; // the linker dropped both
    const struct pk_dwarf_annotation *name = annotation(variable, PK_STR("Function Name"), false);
    const struct pk_dwarf_annotation *hash = annotation(variable, PK_STR("CFG Hash"), true);
    const struct pk_dwarf_annotation *size = annotation(variable, PK_STR("Num Counters"), true);
    const char *missing = !name || name->text.len == 0                              ? "function name"
                          : !hash                                                   ? "hash"
                          : !size || size->number == 0 || size->number > UINT32_MAX ? "number of counters"
                          : !variable->has_address                                  ? "address"
                                                                                    : NULL;
    if (missing) {
        pk_counter_map_warn(program, "%s is left out, as its debug information has no %s",
                            pk_excerpt(variable->name).text, missing);
        return true;
    }
    struct pk_counted_function function = {.hash = hash->number, .n_counters = (uint32_t)size->number};
    if (!pk_counter_map_add(program, function, variable->address, name->text)) return pk_fail_nomem(err);
    if (program->functions.count == r->names.count) return true;
    return (pk_vec_push(&r->names, name->text) &&
            (!r->keep_sources || keep_source(program, variable, name->text))) ||
           pk_fail_nomem(err);
}

/* False when memory is out. */
static bool keep_names(struct pk_counter_map *program, const pk_strs *names) {
    uint64_t *hashes = malloc(names->count * sizeof *hashes);
    if (!hashes) return false;
    pk_md5_many(pk_cpu_level(), names->items, names->count, hashes);
    for (size_t i = 0; i < names->count; i++) program->functions.items[i].name_hash = hashes[i];
    free(hashes);

    struct pk_buffer section = {0};
    pk_name_chunk_write(&section, names->items, names->count, false);
    if (!section.failure) program->names = pk_arena_copy_str(&program->arena, pk_buffer_str(&section));
    pk_buffer_deinit(&section);
    return program->names.ptr != NULL;
}

static bool read_functions(struct reader *r, struct pk_dwarf *dwarf, struct pk_error *err) {
    if (!pk_dwarf_visit_variables(dwarf, "__profc_", r->keep_sources, add_variable, r, err)) return false;
    if (r->names.count == 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: the debug information describes no counters; build with -g -mllvm "
                       "-profile-correlate=debug-info",
                       r->program->path);
    return keep_names(r->program, &r->names) || pk_fail_nomem(err);
}

bool pk_counter_map_read_dwarf(struct pk_counter_map *program, struct pk_elf *elf,
                               const struct pk_counter_map_opts *opts, struct pk_error *err) {
    if (pk_elf_section(elf, "__llvm_covdata"))
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: the program was built with -profile-correlate=binary; use --binary-file or "
                       "--correlate=binary",
                       elf->path);
    struct reader r = {.program = program, .keep_sources = opts->keep_sources};
    struct pk_dwarf *dwarf = pk_dwarf_open(elf, opts->search, err);
    bool ok = dwarf && read_functions(&r, dwarf, err);
    pk_dwarf_close(dwarf);
    pk_vec_deinit(&r.names);
    return ok;
}
