/* Inline stacks as numbers, in which a frame names its caller's frame, and the parts of a discriminator. */
#include "profkit/sample.h"
#include "program/tables.h"

#define LINE_MASK 0xffff

uint32_t pk_program_intern_frame(struct pk_program *program, struct pk_program_frame frame) {
    return pk_intern(&program->tables->frames, (struct pk_str){(const char *)&frame, sizeof frame});
}

struct pk_program_frame pk_program_frame(const struct pk_program *program, uint32_t frame) {
    struct pk_program_frame result;
    memcpy(&result, program->tables->frames.strings.items[frame].ptr, sizeof result);
    return result;
}

/* False when memory is out. */
static bool intern_stack(struct pk_program *program, struct pk_inline_stack stack, uint32_t *frame) {
    *frame = PK_NO_ID;
    for (size_t i = stack.depth; i-- > 0 && stack.frames[i].function.linkage_name.len;) {
        const struct pk_dwarf_frame *source = &stack.frames[i];
        uint32_t name = pk_intern(&program->tables->names, source->function.linkage_name);
        uint32_t line = (source->line - source->function.first_line) & LINE_MASK;
        if (name == PK_NO_ID) return false;
        *frame = pk_program_intern_frame(
            program, (struct pk_program_frame){*frame, name, line, source->discriminator});
        if (*frame == PK_NO_ID) return false;
    }
    return true;
}

static bool read_row(struct pk_program *program, uint64_t address, struct pk_error *err) {
    struct pk_inline_stack stack = {.end = address + 1};
    if (program->dwarf && !pk_dwarf_symbolize(program->dwarf, address, &stack, err)) return false;
    if (stack.depth > PK_SAMPLE_MAX_DEPTH)
        return pk_fail(err, PK_ERR_LIMIT, "%s: the code at 0x%" PRIx64 " is inlined more than %d deep",
                       program->object->path, address, PK_SAMPLE_MAX_DEPTH);
    program->tables->last_row.start = address;
    program->tables->last_row.end = stack.end;
    if (!intern_stack(program, stack, &program->tables->last_row.frame)) return pk_fail_nomem(err);
    return true;
}

bool pk_program_frame_at(struct pk_program *program, uint64_t address, uint32_t *frame,
                         struct pk_error *err) {
    if (address < program->tables->last_row.start || address >= program->tables->last_row.end) {
        uint64_t known = pk_map_get(&program->tables->frame_by_address, address);
        if (known) {
            *frame = (uint32_t)(known - 2);
            return true;
        }
        if (!read_row(program, address, err)) return false;
        if (!pk_map_put(&program->tables->frame_by_address, address,
                        (uint32_t)(program->tables->last_row.frame + 2)))
            return pk_fail_nomem(err);
    }
    *frame = program->tables->last_row.frame;
    return true;
}

/* clang packs up to three numbers into a discriminator, lowest first: the base, the duplication factor and a
 * copy's number. Each is one set bit for 0, or a clear bit, five low bits and a flag that seven high bits
 * follow. Flow-sensitive discriminators are not packed. */
static uint32_t take_component(uint32_t *packed) {
    uint32_t bits = *packed;
    bool is_zero = bits & 1, is_long = bits & 0x40;
    *packed >>= is_zero ? 1 : is_long ? 14 : 7;
    if (is_zero) return 0;
    return (bits >> 1 & 0x1f) | (is_long ? (bits >> 7 & 0x7f) << 5 : 0);
}

uint32_t pk_program_base_discriminator(const struct pk_program *program, uint32_t discriminator) {
    if (program->is_flow_sensitive) return discriminator;
    if (!pk_discriminator_is_probe(discriminator)) return take_component(&discriminator);
    return pk_probe_discriminator_has_base(discriminator) ? discriminator >> 16 & 7
                                                          : pk_probe_discriminator_index(discriminator);
}

uint32_t pk_program_duplication_factor(const struct pk_program *program, uint32_t discriminator) {
    if (program->is_flow_sensitive) return 1;
    take_component(&discriminator);
    uint32_t factor = take_component(&discriminator);
    return factor ? factor : 1;
}
