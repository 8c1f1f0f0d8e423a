/* What both kinds of correlation share: the sections, the list of functions, and the checks of a profile. */
#include "program/correlate/counter_map.h"

#include <stdarg.h>
#include <stdio.h>

void pk_counter_map_warn(struct pk_counter_map *program, const char *format, ...) {
    if (program->max_warnings && program->warnings.count >= program->max_warnings) {
        program->n_unlisted_warnings++;
        return;
    }
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct pk_str copy = pk_arena_copy_str(&program->arena, pk_str_of(text));
    if (!copy.ptr || !pk_vec_push(&program->warnings, copy)) program->n_unlisted_warnings++;
}

void pk_counter_map_report(struct pk_counter_map *program, struct pk_warner warner) {
    for (size_t i = 0; i < program->warnings.count; i++)
        pk_warn(warner, PK_ERR_LOSS, "%s: %s", program->path, program->warnings.items[i].ptr);
    if (program->n_unlisted_warnings)
        pk_warn(warner, PK_ERR_LOSS,
                "%s: %s more warnings; --max-debug-info-correlation-warnings=0 lists them all", program->path,
                pk_grouped(program->n_unlisted_warnings).text);
    program->warnings.count = program->n_unlisted_warnings = 0;
}

/* Linkers leave 0, or one of the two highest addresses, in place of what they discard. */
static bool is_tombstone(const struct pk_counter_map *program, uint64_t address) {
    return address == 0 || address >= (program->is_64_bit ? UINT64_MAX : UINT32_MAX) - 1;
}

bool pk_counter_map_add(struct pk_counter_map *program, struct pk_counted_function function, uint64_t address,
                        struct pk_str name) {
    if (is_tombstone(program, address)) return true;
    if (address < program->counters.start || address >= program->counters.end) {
        pk_counter_map_warn(program,
                            "%s is left out, as its counters at 0x%" PRIx64 " are not in __llvm_prf_cnts",
                            pk_excerpt(name).text, address);
        return true;
    }
    function.counters_offset = address - program->counters.start;
    uint64_t *is_taken = pk_map_at(&program->taken_offsets, function.counters_offset);
    if (!is_taken) return false;
    if (*is_taken) return true;
    *is_taken = true;
    return pk_vec_push(&program->functions, function);
}

static struct pk_address_range range_of(const struct pk_elf_section *section) {
    return section ? (struct pk_address_range){section->address, section->address + section->size}
                   : (struct pk_address_range){0};
}

static bool copy_section(struct pk_counter_map *program, struct pk_elf *elf, const char *name,
                         struct pk_str *copy, struct pk_error *err) {
    struct pk_str data;
    if (!pk_elf_section_data(elf, pk_elf_section(elf, name), &data, err)) return false;
    if (data.len == 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: no section %s; give the unstripped file of a program built with -mllvm "
                       "-profile-correlate=binary, or use --debug-info for -profile-correlate=debug-info",
                       elf->path, name);
    *copy = pk_arena_copy_str(&program->arena, data);
    return copy->ptr || pk_fail_nomem(err);
}

bool pk_counter_map_read(struct pk_counter_map *program, struct pk_elf *elf,
                         const struct pk_counter_map_opts *opts, struct pk_error *err) {
    const struct pk_elf_section *counters = pk_elf_section(elf, "__llvm_prf_cnts");
    *program = (struct pk_counter_map){
        .is_64_bit = elf->is_64_bit,
        .is_big_endian = elf->is_big_endian,
        .counters = range_of(counters),
        .bitmaps = range_of(pk_elf_section(elf, "__llvm_prf_bits")),
        .max_warnings = opts->max_warnings,
    };
    program->path = pk_arena_copy_str(&program->arena, pk_str_of(elf->path)).ptr;
    program->build_id = pk_arena_copy_str(&program->arena, elf->build_id);
    if (!program->path || !program->build_id.ptr) return pk_fail_nomem(err);
    if (!counters || elf->type == ET_REL)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: not an instrumented program: %s; give the one that wrote the profile", elf->path,
                       counters ? "it is an object file" : "it has no section __llvm_prf_cnts");

    bool has_records = opts->kind == PK_CORRELATE_DETECT ? pk_elf_section(elf, "__llvm_covdata") != NULL
                                                         : opts->kind == PK_CORRELATE_BINARY;
    if (!has_records) return pk_counter_map_read_dwarf(program, elf, opts, err);
    return copy_section(program, elf, "__llvm_covdata", &program->stored_records, err) &&
           copy_section(program, elf, "__llvm_covnames", &program->names, err);
}

void pk_counter_map_deinit(struct pk_counter_map *program) {
    pk_vec_deinit(&program->functions);
    pk_vec_deinit(&program->sources);
    pk_vec_deinit(&program->warnings);
    pk_map_deinit(&program->taken_offsets);
    pk_arena_deinit(&program->arena);
}

bool pk_counter_map_check(const struct pk_counter_map *program, const struct pk_raw_header *header,
                          struct pk_error *err) {
    bool is_big_endian = header->swap != PK_HOST_IS_BIG_ENDIAN;
    if (header->is_64_bit != program->is_64_bit || is_big_endian != program->is_big_endian)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "not a profile of %s, which is for another kind of processor; give the program that "
                       "wrote it",
                       program->path);
    uint64_t size = program->counters.end - program->counters.start;
    if (pk_round_up(size, header->counter_size) != header->counters.size)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "not a profile of %s: it has %s bytes of counters, and that program has %s; give the "
                       "program that wrote it",
                       program->path, pk_grouped(header->counters.size).text, pk_grouped(size).text);
    return header->uniform.size == 0 ||
           pk_fail(err, PK_ERR_UNSUPPORTED, "the uniform counters of GPU code cannot be correlated");
}
