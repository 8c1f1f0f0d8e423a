/* Prints what the object and DWARF readers find, a line of tab-separated fields for each thing, for the tests
 * to compare with LLVM's tools.
 *
 *     binary_probe members|roles|stacks|functions|gcc|counters|by-id FILE
 *                  [arch=NAME|debug=FILE|dir=DIR|dwp=FILE|debuginfod]...
 *     binary_probe bytes FILE SECTION|ADDRESS */
#include <stdio.h>
#include <stdlib.h>

#include "program/dwarf.h"

static bool print_object(struct pk_object *object, struct pk_error *err) {
    static const char *const kinds[] = {"label", "function", "data", "other"};
    printf("file\t%d\t%d\t%s\t%s\t%s\t%d\t%s\n", object->is_64_bit ? 64 : 32, object->is_big_endian,
           pk_build_id_text(object->build_id).text, object->format_name, object->architecture_name,
           object->is_linked, object->path);
    for (size_t i = 0; i < object->n_sections; i++) {
        const struct pk_section *s = &object->sections[i];
        printf("section\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", s->name, s->address, s->offset,
               s->size);
    }
    for (size_t i = 0; i < object->n_segments; i++) {
        const struct pk_segment *s = &object->segments[i];
        printf("segment\t%d\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", s->is_executable, s->address,
               s->offset, s->file_size);
    }
    const struct pk_symbol *symbols;
    size_t count;
    if (!pk_object_symbols(object, &symbols, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        printf("symbol\t%s\t%" PRIu64 "\t%" PRIu64 "\t%s\n", symbols[i].name.ptr, symbols[i].address,
               symbols[i].size, kinds[symbols[i].kind]);
    return true;
}

static bool print_members(const char *path, const struct pk_object_opts *opts, struct pk_error *err) {
    struct pk_container *container = pk_container_open(path, opts, err);
    bool ok = container != NULL;
    for (size_t i = 0; ok && i < pk_container_count(container); i++) {
        struct pk_object *object = pk_container_open_member(container, i, err);
        ok = object && print_object(object, err);
        pk_object_close(object);
    }
    pk_container_close(container);
    return ok;
}

/* Each role's name in this format, and the bytes of a section that has it. */
static bool print_roles(struct pk_object *object, struct pk_error *err) {
    for (int role = PK_SECTION_OTHER + 1; role < PK_N_SECTION_ROLES; role++) {
        for (const struct pk_section *s = NULL; (s = pk_object_next_section(object, role, s));) {
            struct pk_str data;
            if (!pk_object_section_data(object, s, &data, err)) return false;
            printf("%s\t", pk_object_role_name(object, role));
            for (size_t i = 0; i < data.len; i++) printf("%02x", (uint8_t)data.ptr[i]);
            printf("\n");
        }
    }
    return true;
}

static bool print_bytes(struct pk_object *object, const char *place, struct pk_error *err) {
    char bytes[16];
    struct pk_str data = {bytes, sizeof bytes};
    bool ok = place[0] == '.'
                  ? pk_object_section_data(object, pk_object_section_named(object, place), &data, err)
                  : pk_object_read_at(object, strtoull(place, NULL, 0), bytes, sizeof bytes, err);
    return ok && fwrite(data.ptr, 1, data.len, stdout) == data.len;
}

static bool print_stacks(struct pk_dwarf *dwarf, struct pk_error *err) {
    struct pk_inline_stack stack;
    for (uint64_t address = 0; address != UINT64_MAX; address = stack.end) {
        if (!pk_dwarf_symbolize(dwarf, address, &stack, err)) return false;
        printf("%" PRIu64 "\t%" PRIu64, address, stack.end);
        for (size_t i = 0; i < stack.depth; i++) {
            const struct pk_dwarf_frame *f = &stack.frames[i];
            printf("\t%s\t%s\t%u\t%s\t%u\t%u\t%u", f->function.linkage_name.ptr, f->function.name.ptr,
                   f->function.first_line, f->file.ptr, f->line, f->column, f->discriminator);
        }
        printf("\n");
    }
    return true;
}

static bool print_functions(struct pk_dwarf *dwarf, struct pk_error *err) {
    const struct pk_dwarf_function *functions;
    size_t count;
    if (!pk_dwarf_functions(dwarf, &functions, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        for (size_t r = 0; r < functions[i].n_ranges; r++)
            printf("%s\t%" PRIu64 "\t%" PRIu64 "\n", functions[i].declaration.linkage_name.ptr,
                   functions[i].ranges[r].start, functions[i].ranges[r].end);
    return true;
}

static bool print_gcc_releases(struct pk_dwarf *dwarf, struct pk_error *err) {
    const struct pk_dwarf_function *functions;
    size_t count;
    unsigned release;
    if (!pk_dwarf_gcc_release(dwarf, &release, err)) return false;
    printf("all\t%u\n", release);
    if (!pk_dwarf_functions(dwarf, &functions, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!pk_dwarf_gcc_release_at(dwarf, functions[i].ranges[0].start, &release, err)) return false;
        printf("%s\t%u\n", functions[i].declaration.linkage_name.ptr, release);
    }
    return true;
}

static bool print_variable(void *context, const struct pk_dwarf_variable *v, struct pk_error *err) {
    (void)context;
    (void)err;
    printf("%s\t%" PRIu64 "\t%s\t%" PRIu64 "\t%s\t%u", v->name.ptr, v->address, v->function.linkage_name.ptr,
           v->function_address, v->function_file.ptr, v->function.first_line);
    for (size_t i = 0; i < v->n_annotations; i++) {
        const struct pk_dwarf_annotation *a = &v->annotations[i];
        if (a->is_number)
            printf("\t%s=%" PRIu64, a->name.ptr, a->number);
        else
            printf("\t%s=%s", a->name.ptr, a->text.ptr);
    }
    printf("\n");
    return true;
}

static bool print_dwarf(struct pk_object *object, const char *mode, const struct pk_debug_search *search,
                        struct pk_error *err) {
    struct pk_dwarf *dwarf = pk_dwarf_open(object, search, err);
    bool ok = dwarf != NULL;
    if (ok && strcmp(mode, "stacks") == 0) ok = print_stacks(dwarf, err);
    if (ok && strcmp(mode, "functions") == 0) ok = print_functions(dwarf, err);
    if (ok && strcmp(mode, "gcc") == 0) ok = print_gcc_releases(dwarf, err);
    if (ok && strcmp(mode, "counters") == 0)
        ok = pk_dwarf_visit_variables(dwarf, "__profc_", true, print_variable, NULL, err);
    pk_dwarf_close(dwarf);
    return ok;
}

static bool print_by_id(const struct pk_object *object, const struct pk_debug_search *search,
                        struct pk_error *err) {
    struct pk_object *found = pk_object_open_by_build_id(object->build_id, search, err);
    if (!found) return false;
    printf("%s\n", found->path);
    pk_object_close(found);
    return true;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    const char *mode = argv[1], *directory = NULL;
    struct pk_debug_search search = {.directories = &directory};
    struct pk_object_opts opts = {0};
    for (int i = 3; i < argc; i++) {
        if (strncmp(argv[i], "arch=", 5) == 0) opts.architecture = argv[i] + 5;
        if (strncmp(argv[i], "debug=", 6) == 0) search.debug_file = argv[i] + 6;
        if (strncmp(argv[i], "dwp=", 4) == 0) search.package_file = argv[i] + 4;
        if (strncmp(argv[i], "dir=", 4) == 0) directory = argv[i] + 4;
        if (strcmp(argv[i], "debuginfod") == 0) search.use_debuginfod = true;
    }
    search.n_directories = directory != NULL;
    struct pk_error err = {0};
    struct pk_object *object = NULL;
    bool ok = false;
    if (strcmp(mode, "members") == 0)
        ok = print_members(argv[2], &opts, &err);
    else
        object = pk_object_open(argv[2], &opts, &err);
    if (object)
        ok = strcmp(mode, "roles") == 0   ? print_roles(object, &err)
             : strcmp(mode, "bytes") == 0 ? print_bytes(object, argv[argc - 1], &err)
             : strcmp(mode, "by-id") == 0 ? print_by_id(object, &search, &err)
                                          : print_dwarf(object, mode, &search, &err);
    if (!ok) (void)fprintf(stderr, "%s\n", err.message);
    pk_object_close(object);
    return !ok;
}
