/* Prints what the ELF and DWARF readers find, a line of tab-separated fields for each thing, for the tests to
 * compare with LLVM's tools.
 *
 *     binary_probe elf|stacks|functions|counters|by-id FILE [debug=FILE|dir=DIR|dwp=FILE|debuginfod]...
 *     binary_probe bytes FILE SECTION|ADDRESS */
#include <stdio.h>
#include <stdlib.h>

#include "program/dwarf.h"

static bool print_elf(struct pk_elf *elf, struct pk_error *err) {
    printf("file\t%d\t%d\t%s\n", elf->is_64_bit ? 64 : 32, elf->is_big_endian,
           pk_build_id_text(elf->build_id).text);
    for (const struct pk_elf_section *s = elf->sections; s && s < elf->sections + elf->n_sections; s++)
        printf("section\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", s->name, s->address, s->offset,
               s->size);
    for (const struct pk_elf_segment *s = elf->segments; s && s < elf->segments + elf->n_segments; s++)
        printf("segment\t%u\t%u\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", s->type, s->flags, s->address,
               s->offset, s->file_size);
    const struct pk_elf_symbol *symbols;
    size_t count;
    if (!pk_elf_symbols(elf, &symbols, &count, err)) return false;
    for (size_t i = 0; i < count; i++)
        printf("symbol\t%s\t%" PRIu64 "\t%" PRIu64 "\t%u\t%u\n", symbols[i].name.ptr, symbols[i].address,
               symbols[i].size, symbols[i].type, symbols[i].binding);
    return true;
}

static bool print_bytes(struct pk_elf *elf, const char *place, struct pk_error *err) {
    char bytes[16];
    struct pk_str data = {bytes, sizeof bytes};
    bool ok = place[0] == '.' ? pk_elf_section_data(elf, pk_elf_section(elf, place), &data, err)
                              : pk_elf_read_at(elf, strtoull(place, NULL, 0), bytes, sizeof bytes, err);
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

static bool print_dwarf(struct pk_elf *elf, const char *mode, const struct pk_debug_search *search,
                        struct pk_error *err) {
    struct pk_dwarf *dwarf = pk_dwarf_open(elf, search, err);
    bool ok = dwarf != NULL;
    if (ok && strcmp(mode, "stacks") == 0) ok = print_stacks(dwarf, err);
    if (ok && strcmp(mode, "functions") == 0) ok = print_functions(dwarf, err);
    if (ok && strcmp(mode, "counters") == 0)
        ok = pk_dwarf_visit_variables(dwarf, "__profc_", true, print_variable, NULL, err);
    pk_dwarf_close(dwarf);
    return ok;
}

static bool print_by_id(const struct pk_elf *elf, const struct pk_debug_search *search,
                        struct pk_error *err) {
    struct pk_elf *found = pk_elf_open_by_build_id(elf->build_id, search, err);
    if (!found) return false;
    printf("%s\n", found->path);
    pk_elf_close(found);
    return true;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    const char *mode = argv[1], *directory = NULL;
    struct pk_debug_search search = {.directories = &directory};
    for (int i = 3; i < argc; i++) {
        if (strncmp(argv[i], "debug=", 6) == 0) search.debug_file = argv[i] + 6;
        if (strncmp(argv[i], "dwp=", 4) == 0) search.package_file = argv[i] + 4;
        if (strncmp(argv[i], "dir=", 4) == 0) directory = argv[i] + 4;
        if (strcmp(argv[i], "debuginfod") == 0) search.use_debuginfod = true;
    }
    search.n_directories = directory != NULL;
    struct pk_error err = {0};
    struct pk_elf *elf = pk_elf_open(argv[2], &err);
    bool ok = elf && (strcmp(mode, "elf") == 0     ? print_elf(elf, &err)
                      : strcmp(mode, "bytes") == 0 ? print_bytes(elf, argv[argc - 1], &err)
                      : strcmp(mode, "by-id") == 0 ? print_by_id(elf, &search, &err)
                                                   : print_dwarf(elf, mode, &search, &err));
    if (!ok) (void)fprintf(stderr, "%s\n", err.message);
    pk_elf_close(elf);
    return !ok;
}
