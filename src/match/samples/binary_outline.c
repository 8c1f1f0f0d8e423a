/* Outlines of a binary's functions. A line has the instructions that DWARF gives it, and a probe those from
 * its address to the end of their block. */
#include "match/pairing.h"
#include "match/samples/outline.h"
#include "program/flow_graph.h"

/* ---- Opening ---- */

static bool list_probed(struct pk_outlines *outlines, struct pk_error *err) {
    if (!outlines->program->has_probes)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: has no pseudo-probes, which the profile counts; build it with "
                       "-fpseudo-probe-for-profiling, and do not strip it",
                       outlines->program->object->path);
    if (!pk_program_read_probes(outlines->program, NULL, &outlines->probes, err)) return false;
    for (size_t i = 0; i < outlines->probes.descriptors.count; i++) {
        const struct pk_probe_descriptor *descriptor = &outlines->probes.descriptors.items[i];
        uint32_t outline = pk_outlines_function(outlines, descriptor->name, descriptor->guid);
        if (outline == PK_NO_ID) return pk_fail_nomem(err);
        outlines->functions.items[outline].checksum = descriptor->checksum;
    }
    return true;
}

static bool list_symbols(struct pk_outlines *outlines, bool has_gcc_format, struct pk_error *err) {
    struct pk_program *program = outlines->program;
    unsigned gcc_release = 0;
    if (!pk_program_require_dwarf(program, err)) return false;
    if (has_gcc_format && !pk_program_gcc_release(program, &gcc_release, err)) return false;
    if (gcc_release) outlines->gcc = pk_gcc_rules_of(gcc_release);
    for (uint32_t i = 0; i < program->n_functions; i++) {
        struct pk_str name = pk_program_name(program, i);
        if (pk_outlines_function(outlines, name, pk_name_hash(name)) == PK_NO_ID) return pk_fail_nomem(err);
    }
    return true;
}

bool pk_outlines_open(struct pk_outlines *outlines, const char *path, const char *architecture,
                      const pk_sample_profile *profile, struct pk_error *err) {
    outlines->uses_probes = pk_sample_traits(profile) & PK_SAMPLE_PROBES;
    outlines->program = pk_match_open_program(path, architecture, err);
    if (!outlines->program) return false;
    if (outlines->uses_probes) return list_probed(outlines, err);
    return list_symbols(outlines, pk_sample_gcov_version(profile) != 0, err);
}

/* ---- Both kinds ---- */

static void add_operation(const struct pk_outlines *outlines, struct pk_place *place,
                          const struct pk_operation *operation) {
    uint64_t callee = pk_operation_callee(outlines->program, operation);
    if (callee) pk_place_add_callee(place, callee);
    if (!outlines->is_sketch) pk_features_add_operation(&place->features, outlines->program, operation);
}

static struct pk_operation operation_at(const struct pk_outlines *outlines, uint64_t address) {
    const struct pk_code *code = &outlines->program->code;
    if (!outlines->is_sketch || !pk_code_section_at(code, address))
        return pk_operation_at(outlines->program, address);
    return (struct pk_operation){.address = address, .instruction = pk_instruction_at(code, address)};
}

/* PK_NO_ID when memory is out. */
static uint32_t outline_of_frame(struct pk_outlines *outlines, const struct pk_dwarf_frame *frame) {
    struct pk_str name = frame->function.linkage_name;
    uint64_t known = pk_map_get(&outlines->by_name, (uintptr_t)name.ptr);
    if (known) return (uint32_t)known - 1;
    uint32_t outline = pk_outlines_function(outlines, name, pk_name_hash(name));
    if (outline == PK_NO_ID) return PK_NO_ID;
    outlines->functions.items[outline].first_line = frame->function.first_line;
    return pk_map_put(&outlines->by_name, (uintptr_t)name.ptr, (uint64_t)outline + 1) ? outline : PK_NO_ID;
}

/* ---- Lines ---- */

static uint64_t site_of(const struct pk_outlines *outlines, const struct pk_dwarf_frame *frame) {
    uint32_t discriminator = outlines->gcc
                                 ? frame->discriminator & outlines->gcc->discriminator_mask
                                 : pk_program_base_discriminator(outlines->program, frame->discriminator);
    return pk_sample_site((frame->line - frame->function.first_line) & PK_SAMPLE_MAX_LINE, discriminator);
}

/* Adds the place of each frame, with `code` for the innermost. False when memory is out. */
static bool add_row(struct pk_outlines *outlines, struct pk_inline_stack stack, struct pk_place code) {
    for (size_t i = 0; i < stack.depth && stack.frames[i].function.linkage_name.len; i++) {
        const struct pk_dwarf_frame *frame = &stack.frames[i];
        uint32_t outline = outline_of_frame(outlines, frame);
        if (outline == PK_NO_ID) return false;
        if (frame->line) {
            struct pk_place *place = pk_outlines_place(outlines, outline, site_of(outlines, frame));
            if (!place) return false;
            if (frame->column && !outlines->is_sketch)
                pk_features_add(&place->features, PK_FEATURE_LAYOUT, frame->column);
            pk_features_join(&place->features, &code.features);
            if (code.callee) place->callee = code.callee;
        }
        code = (struct pk_place){0};
        pk_place_add_callee(&code, outlines->functions.items[outline].stem);
    }
    return true;
}

static bool read_part(struct pk_outlines *outlines, const struct pk_program_part *part,
                      struct pk_error *err) {
    const struct pk_program *program = outlines->program;
    for (uint64_t address = part->start; address < part->end;) {
        struct pk_inline_stack stack;
        if (!pk_dwarf_symbolize(program->dwarf, address, &stack, err)) return false;
        if (stack.depth && stack.frames[0].function.linkage_name.len &&
            !stack.frames[0].function.first_line && address == part->start && !outlines->places.count)
            return pk_fail(err, PK_ERR_INCOMPATIBLE,
                           "%s: its debug information lacks the functions' first lines, from which a profile "
                           "counts; build it with -g, or add -fdebug-info-for-profiling",
                           program->object->path);
        struct pk_place code = {0};
        do {
            struct pk_operation operation = operation_at(outlines, address);
            add_operation(outlines, &code, &operation);
            address += operation.instruction.length;
        } while (address < PK_MIN(stack.end, part->end));
        if (!add_row(outlines, stack, code)) return pk_fail_nomem(err);
    }
    return true;
}

static bool read_lines(struct pk_outlines *outlines, pk_outline_filter_fn *is_chosen, const void *context,
                       struct pk_error *err) {
    const struct pk_program *program = outlines->program;
    for (size_t i = 0; i < program->n_parts; i++) {
        struct pk_program_part part = program->parts[i];
        const struct pk_code_section *section = pk_code_section_at(&program->code, part.start);
        if (!section || !is_chosen(context, pk_name_hash(pk_program_name(program, part.function)))) continue;
        part.end = PK_MIN(part.end, section->start + section->size);
        if (!read_part(outlines, &part, err)) return false;
    }
    return true;
}

/* ---- Probes ---- */

enum {
    MAX_BLOCK_INSTRUCTIONS = 24
};

/* Where the next probe of a block is, among those that are near. */
static uint64_t end_of_probe(const struct pk_probes *probes, const struct pk_probe *probe) {
    size_t next = pk_probes_seek(probes, probe->address + 1);
    for (size_t i = next; i < PK_MIN(probes->probes.count, next + MAX_BLOCK_INSTRUCTIONS); i++)
        if (probes->probes.items[probes->by_address[i].value].type == PK_PROBE_BLOCK)
            return probes->by_address[i].key;
    return UINT64_MAX;
}

/* The column at which the probe's function is, in the inline stack of an instruction. */
static bool add_column(struct pk_outlines *outlines, uint32_t outline, uint64_t address,
                       struct pk_features *features, struct pk_error *err) {
    struct pk_inline_stack stack;
    if (!outlines->program->dwarf || outlines->is_sketch) return true;
    if (!pk_dwarf_symbolize(outlines->program->dwarf, address, &stack, err)) return false;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct pk_dwarf_frame *frame = &stack.frames[i];
        if (!pk_str_equal(frame->function.linkage_name, outlines->functions.items[outline].name)) continue;
        if (frame->column) pk_features_add(features, PK_FEATURE_LAYOUT, frame->column);
        break;
    }
    return true;
}

/* The calls in a block have probes of their own. */
static bool describe_block(struct pk_outlines *outlines, uint32_t outline, const struct pk_probe *probe,
                           struct pk_features *features, struct pk_error *err) {
    uint64_t address = probe->address, end = end_of_probe(&outlines->probes, probe);
    for (unsigned i = 0; !outlines->is_sketch && i < MAX_BLOCK_INSTRUCTIONS && address < end; i++) {
        struct pk_operation operation = operation_at(outlines, address);
        enum pk_flow flow = operation.instruction.flow;
        if (operation.opcode && !pk_flow_is_call(flow)) {
            pk_features_add_operation(features, outlines->program, &operation);
            if (!add_column(outlines, outline, address, features, err)) return false;
        }
        if (flow != PK_FLOW_NEXT && !pk_flow_is_call(flow)) break;
        address += operation.instruction.length;
    }
    return true;
}

static bool add_probe(struct pk_outlines *outlines, uint32_t outline, const struct pk_probe *probe,
                      struct pk_error *err) {
    struct pk_place *place = pk_outlines_place(outlines, outline, pk_sample_site(probe->index, 0));
    if (!place) return pk_fail_nomem(err);
    if (probe->type == PK_PROBE_BLOCK) return describe_block(outlines, outline, probe, &place->features, err);
    struct pk_operation operation = operation_at(outlines, probe->address);
    uint64_t callee = pk_operation_callee(outlines->program, &operation);
    if (callee || !outlines->is_sketch) pk_place_add_callee(place, callee);
    return add_column(outlines, outline, probe->address, &place->features, err);
}

/* The descriptors and the outlines have the same numbers. */
static bool read_probes(struct pk_outlines *outlines, pk_outline_filter_fn *is_chosen, const void *context,
                        struct pk_error *err) {
    const struct pk_probes *probes = &outlines->probes;
    const struct pk_outline *functions = outlines->functions.items;
    for (size_t b = 0; b < probes->bodies.count; b++) {
        const struct pk_probe_body *body = &probes->bodies.items[b];
        uint32_t caller = body->parent == PK_NO_ID ? PK_NO_ID : probes->bodies.items[body->parent].descriptor;
        if (caller != PK_NO_ID && is_chosen(context, functions[caller].name_hash)) {
            struct pk_place *call = pk_outlines_place(outlines, caller, pk_sample_site(body->call_index, 0));
            if (!call) return pk_fail_nomem(err);
            pk_place_add_callee(call, functions[body->descriptor].stem);
        }
        if (!is_chosen(context, functions[body->descriptor].name_hash)) continue;
        for (uint32_t i = 0; i < body->n_probes; i++)
            if (!add_probe(outlines, body->descriptor, &probes->probes.items[body->first_probe + i], err))
                return false;
    }
    return true;
}

bool pk_outlines_read(struct pk_outlines *outlines, pk_outline_filter_fn *is_chosen, const void *context,
                      struct pk_error *err) {
    return (outlines->uses_probes ? read_probes : read_lines)(outlines, is_chosen, context, err);
}
