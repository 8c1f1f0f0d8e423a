/* The binary's instructions, symbol by symbol, in llvm-profgen's layout. The assembly is spelled as Zydis
 * spells it. */
#include "base/job.h"
#include "base/output.h"
#include "gen/generator.h"
#include "sample/inner.h"

#define LOCATION_COLUMN 40

struct listing {
    struct pk_program *program;
    struct pk_gen_listing_opts opts;
    struct pk_job job;
    struct pk_probes probes;
    struct pk_buffer *out;
    struct pk_error *err;
};

static struct pk_str shown_name(const struct listing *l, struct pk_str name) {
    return l->opts.canonical_names ? pk_sample_canonical_name(name, true) : name;
}

static bool put_descriptors(struct listing *l) {
    size_t n = l->probes.descriptors.count;
    struct pk_keyed *order = calloc(n + 1, sizeof *order);
    for (size_t i = 0; order && i < n; i++)
        order[i] = (struct pk_keyed){l->probes.descriptors.items[i].guid, i};
    bool ok = order && pk_sort_keyed(order, n);
    pk_put_text(l->out, "Pseudo Probe Desc:\n");
    for (size_t i = 0; ok && i < n; i++) {
        const struct pk_probe_descriptor *descriptor = &l->probes.descriptors.items[order[i].value];
        pk_printf(l->out, "GUID: %" PRIu64 " Name: %.*s\nHash: %" PRIu64 "\n", descriptor->guid,
                  PK_STR_ARGS(descriptor->name), descriptor->checksum);
    }
    free(order);
    return ok || pk_fail_nomem(l->err);
}

static void put_inliners(struct listing *l, const struct pk_probe_body *body) {
    if (body->parent == PK_NO_ID) return;
    const struct pk_probe_body *parent = &l->probes.bodies.items[body->parent];
    put_inliners(l, parent);
    pk_printf(l->out, " @ %.*s:%" PRIu32, PK_STR_ARGS(l->probes.descriptors.items[parent->descriptor].name),
              body->call_index);
}

static void put_probes(struct listing *l, uint64_t address) {
    static const char *const type_names[] = {"Block", "IndirectCall", "DirectCall"};
    const struct pk_probes *probes = &l->probes;
    for (size_t i = pk_probes_seek(probes, address);
         i < probes->probes.count && probes->by_address[i].key == address; i++) {
        const struct pk_probe *probe = &probes->probes.items[probes->by_address[i].value];
        const struct pk_probe_body *body = &probes->bodies.items[probe->body];
        pk_printf(l->out, " [Probe]:\tFUNC: %.*s Index: %" PRIu32 "  ",
                  PK_STR_ARGS(probes->descriptors.items[body->descriptor].name), probe->index);
        if (probe->discriminator) pk_printf(l->out, "Discriminator: %" PRIu32 "  ", probe->discriminator);
        pk_printf(l->out, "Type: %s  %s", type_names[probe->type],
                  body->parent == PK_NO_ID ? "" : "Inlined:");
        put_inliners(l, body);
        pk_put_char(l->out, '\n');
    }
}

static bool put_location(struct listing *l, uint64_t address) {
    uint32_t number;
    if (!pk_program_frame_at(l->program, address, &number, l->err)) return false;
    while (number != PK_NO_ID) {
        struct pk_program_frame frame = pk_program_frame(l->program, number);
        pk_put_str(l->out, shown_name(l, pk_program_name(l->program, frame.name)));
        pk_put_char(l->out, ':');
        pk_sample_put_site(l->out, l->opts.probes
                                       ? pk_sample_site(pk_probe_discriminator_index(frame.discriminator), 0)
                                       : pk_sample_site(frame.line, frame.discriminator));
        if ((number = frame.caller) != PK_NO_ID) pk_put_text(l->out, " @ ");
    }
    return true;
}

static bool put_instruction(struct listing *l, const struct pk_code_section *section, uint64_t address) {
    const struct pk_code *code = &l->program->code;
    struct pk_assembly assembly = {"lock"};
    const uint8_t *bytes = section->bytes + (address - section->start);
    if (!pk_code_is_lone_prefix(code, bytes))
        assembly = pk_disassemble(code->decoder, bytes, pk_code_length(code, address), address);
    put_probes(l, address);
    pk_printf(l->out, "%8" PRIx64 ":\t%-*s", address, l->opts.locations ? LOCATION_COLUMN - 2 : 0,
              assembly.text);
    if (l->opts.locations) {
        pk_put_char(l->out, ' ');
        if (!put_location(l, address)) return false;
    }
    pk_put_char(l->out, '\n');
    return true;
}

static bool is_wanted(const struct listing *l, struct pk_str name) {
    for (size_t i = 0; i < l->opts.n_functions; i++)
        if (pk_str_equal(pk_str_of(l->opts.functions[i]), name)) return true;
    return l->opts.n_functions == 0;
}

/* The name of a symbol or, where there are none, of a function. */
static struct pk_str name_of_start(const struct pk_program *program, struct pk_keyed start) {
    if (start.value != PK_NO_ID) return program->symbols[start.value].name;
    return pk_program_name(program, pk_program_function_at(program, start.key));
}

static bool put_section(struct listing *l, const struct pk_code_section *section) {
    const struct pk_code *code = &l->program->code;
    const struct pk_keyed *starts = code->starts.items;
    uint64_t section_end = section->start + section->size;
    pk_printf(l->out, "\nDisassembly of section %s [0x%" PRIx64 ", 0x%" PRIx64 "]:\n\n", section->name,
              section->start, section_end);
    for (size_t i = pk_keyed_seek(starts, code->starts.count, section->start);
         i < code->starts.count && starts[i].key < section_end; i++) {
        uint64_t end = i + 1 < code->starts.count ? PK_MIN(starts[i + 1].key, section_end) : section_end;
        struct pk_str name = shown_name(l, name_of_start(l->program, starts[i]));
        if ((starts[i].value == PK_NO_ID && end == starts[i].key) || !is_wanted(l, name)) continue;
        if (!pk_job_advance(&l->job, 0, 0, l->err)) return false;
        pk_printf(l->out, "<%.*s>:\n", PK_STR_ARGS(name));
        /* An alias has no code of its own before the next symbol, but must show some if it was asked for. */
        if (l->opts.n_functions) {
            size_t next = pk_keyed_seek(starts, code->starts.count, starts[i].key + 1);
            end = next < code->starts.count ? PK_MIN(starts[next].key, section_end) : section_end;
        }
        PK_FOR_EACH_INSTRUCTION(address, code, starts[i].key, end) {
            if (!put_instruction(l, section, address)) return false;
        }
        pk_put_char(l->out, '\n');
    }
    return true;
}

static bool put_listing(struct listing *l) {
    const struct pk_object *elf = l->program->object;
    if (l->opts.probes && l->program->uses_probes) {
        if (!pk_program_read_probes(l->program, NULL, &l->probes, l->err)) return false;
        if (!put_descriptors(l)) return false;
    }
    pk_printf(l->out, "\nDisassembly of %s:\n", elf->path);
    for (const struct pk_section *header = elf->sections; header < elf->sections + elf->n_sections;
         header++) {
        const struct pk_code_section *section = pk_code_section_at(&l->program->code, header->address);
        if (!section || section->name != header->name || section->start != header->address) continue;
        if (!put_section(l, section)) return false;
    }
    return true;
}

bool pk_gen_write_listing(pk_gen *gen, const char *path, const struct pk_gen_listing_opts *opts,
                          struct pk_error *err) {
    struct pk_output out;
    struct listing l = {.program = gen->program, .out = &out.buf, .err = err};
    if (!pk_opts_copy(&l.opts, sizeof l.opts, opts, err)) return false;
    l.job = (struct pk_job){.cancel = l.opts.cancel, .warn_context = l.opts.warn_context};
    bool ok = pk_output_open(&out, path, err);
    if (ok) ok = put_listing(&l);
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    pk_probes_deinit(&l.probes);
    return ok;
}
