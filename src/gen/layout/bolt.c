/* BOLT's profile, "fdata": a line for each way between two blocks, taken or not, and for each call.
 *
 *     1 main 2c 1 parse/1 0 0 812
 *
 * The source and the target are each a 1, a symbol and an offset in hexadecimal, or "0 [unknown] 0". Then
 * come the number of mispredictions, which a generator does not keep, and the count. BOLT ignores a function
 * if one of its lines fits no edge of BOLT's own graph, so a line is written only where a block surely
 * starts. */
#include "base/output.h"
#include "gen/layout/layout.h"
#include "gen/layout/traffic.h"
#include "program/flow_graph.h"

struct writer {
    const struct pk_program *program;
    struct pk_traffic traffic;
    uint32_t *ranks;       /* by symbol; see rank_local_symbols */
    struct pk_map targets; /* a set: addresses that a branch leads to */
    struct pk_buffer *out;
};

/* BOLT numbers the local symbols of one name by address, from 1. */
static bool rank_local_symbols(struct writer *w) {
    const struct pk_symbol *symbols = w->program->symbols;
    size_t n = w->program->n_symbols;
    w->ranks = calloc(n + 1, sizeof *w->ranks);
    uint32_t *n_seen = calloc(n + 1, sizeof *n_seen);
    struct pk_keyed *by_address = calloc(n + 1, sizeof *by_address);
    struct pk_interner names = {0};
    bool ok = w->ranks && n_seen && by_address;
    for (size_t i = 0; ok && i < n; i++) by_address[i] = (struct pk_keyed){symbols[i].address, i};
    if (ok) ok = pk_sort_keyed(by_address, n);
    for (size_t i = 0; ok && i < n; i++) {
        const struct pk_symbol *symbol = &symbols[by_address[i].value];
        if (!symbol->is_local || symbol->section == PK_NO_SECTION) continue;
        uint32_t name = pk_intern(&names, symbol->name);
        ok = name != PK_NO_ID;
        if (ok) w->ranks[by_address[i].value] = ++n_seen[name];
    }
    pk_interner_deinit(&names);
    free(by_address);
    free(n_seen);
    return ok;
}

static void put_place(struct writer *w, uint64_t address) {
    const struct pk_program_part *part = pk_program_part_at(w->program, address);
    if (!part) {
        pk_put_text(w->out, "0 [unknown] 0 ");
        return;
    }
    pk_put_text(w->out, "1 ");
    struct pk_str name = w->program->symbols[part->symbol].name;
    for (size_t i = 0; i < name.len; i++) {
        if (strchr(" \\\n", name.ptr[i])) pk_put_char(w->out, '\\');
        pk_put_char(w->out, name.ptr[i]);
    }
    if (w->ranks[part->symbol]) pk_printf(w->out, "/%" PRIu32, w->ranks[part->symbol]);
    pk_printf(w->out, " %" PRIx64 " ", address - part->start);
}

static void put_line(struct writer *w, uint64_t from, uint64_t to, uint64_t count) {
    if (count == 0) return;
    put_place(w, from);
    put_place(w, to);
    pk_printf(w->out, "0 %" PRIu64 "\n", count);
}

/* Jump tables are not read, so of their targets only those are known that the recording saw a jump to. */
static bool find_targets(struct writer *w, const struct pk_program_part *part) {
    const struct pk_code *code = &w->program->code;
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        enum pk_flow flow = pk_code_flow(code, address);
        if (flow != PK_FLOW_BRANCH && flow != PK_FLOW_JUMP) continue;
        if (!pk_map_put(&w->targets, pk_instruction_at(code, address).target, 1)) return false;
    }
    struct pk_counted_slice taken = pk_traffic_branches(&w->traffic, part->start, part->end);
    for (size_t i = 0; i < taken.count; i++)
        if (!pk_map_put(&w->targets, taken.items[i].to, 1)) return false;
    return true;
}

static bool starts_block(const struct writer *w, enum pk_flow before, uint64_t address) {
    if (pk_map_get(&w->targets, address)) return true;
    // BOLT keeps a branch and the jump behind it in one block.
    return before == PK_FLOW_BRANCH && pk_code_flow(&w->program->code, address) != PK_FLOW_JUMP;
}

static void put_fall_throughs(struct writer *w, const struct pk_program_part *part) {
    const struct pk_code *code = &w->program->code;
    uint64_t last = PK_OUTSIDE_CODE;
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        enum pk_flow before = pk_code_flow(code, last);
        bool can_fall = before == PK_FLOW_NEXT || before == PK_FLOW_BRANCH || pk_flow_is_call(before);
        if (can_fall && starts_block(w, before, address))
            put_line(w, last, address, pk_traffic_falls(&w->traffic, address));
        last = address;
    }
}

static bool put_profile(struct writer *w, const pk_gen *gen, struct pk_error *err) {
    for (size_t i = 0; i < w->traffic.branches.count; i++) {
        struct pk_counted branch = w->traffic.branches.items[i];
        if (pk_program_part_at(w->program, branch.to)) put_line(w, branch.from, branch.to, branch.count);
    }
    for (size_t i = 0; i < w->program->n_parts; i++) {
        const struct pk_program_part *part = &w->program->parts[i];
        bool is_alias = pk_program_part_at(w->program, part->start) != part;
        if (is_alias || pk_traffic_heat(&w->traffic, part->start, part->end) == 0) continue;
        if (!pk_gen_may_go_on(gen, err)) return false;
        if (!find_targets(w, part)) return pk_fail_nomem(err);
        put_fall_throughs(w, part);
    }
    return true;
}

bool pk_bolt_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                   struct pk_error *err) {
    (void)opts;
    if (pk_object_section_named(gen->program->object, ".note.bolt_info"))
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: BOLT has rewritten it, and needs the counts of its input; record that file",
                       gen->program->object->path);
    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    struct writer w = {.program = gen->program, .out = &output.buf};
    bool ok = pk_traffic_init(&w.traffic, gen, err);
    if (ok && !rank_local_symbols(&w)) ok = pk_fail_nomem(err);
    if (ok) ok = put_profile(&w, gen, err);
    if (ok) ok = pk_output_commit(&output, err);
    pk_output_discard(&output);
    pk_traffic_deinit(&w.traffic);
    pk_map_deinit(&w.targets);
    free(w.ranks);
    return ok;
}
