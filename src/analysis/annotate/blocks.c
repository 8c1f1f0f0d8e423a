/* The blocks of one function's machine code. Each starts with the largest count among its instructions or
 * probes, found by following their inline stacks down through the profile. */
#include "analysis/annotate/block_flow.h"
#include "analysis/annotate/source_lines.h"
#include "analysis/sites.h"
#include "base/job.h"
#include "program/flow_graph.h"

struct pk_blocks {
    struct pk_str function;
    PK_VEC(struct pk_weighted_block) blocks; /* the graph's, then its two that hold no code */
    PK_VEC(struct pk_weighted_edge) edges;
    struct pk_arena arena;
};

/* One function of an inline stack, and the place in it. */
struct step {
    uint64_t name_hash, site;
};

struct weigher {
    pk_blocks *result;
    struct pk_sites sites;
    struct pk_sited_binary *binary; /* the only one of `sites` */
    uint32_t function;
    struct pk_graph graph;
    PK_VEC(const pk_sample_function *) parts; /* one for each context in which it was called */
    PK_VEC(struct step) steps;                /* innermost first */
};

/* ---- Choosing the function ---- */

static bool choose_by_pattern(struct weigher *w, const char *pattern, struct pk_error *err) {
    const struct pk_program *program = w->binary->program;
    struct pk_filter filter;
    uint32_t other = PK_NO_ID;
    if (!pk_filter_init(&filter, pattern, NULL, err)) return false;
    for (uint32_t i = 0; other == PK_NO_ID && i < program->n_functions; i++)
        if (pk_filter_passes_symbol(&filter, pk_program_name(program, i)))
            *(w->function == PK_NO_ID ? &w->function : &other) = i;
    if (!pk_filter_finish(&filter, err)) return false;
    if (w->function == PK_NO_ID)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: no function matches '%s'; if it was inlined everywhere, name a caller",
                       program->object->path, pattern);
    if (other == PK_NO_ID) return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "%s: several functions match '%s', such as %s and %s; give one's symbol",
                   program->object->path, pattern, pk_excerpt(pk_program_name(program, w->function)).text,
                   pk_excerpt(pk_program_name(program, other)).text);
}

static bool choose_function(struct weigher *w, const char *pattern, struct pk_error *err) {
    const struct pk_program *program = w->binary->program;
    w->function = pk_program_find_name(program, pk_str_of(pattern));
    if (w->function == PK_NO_ID && !choose_by_pattern(w, pattern, err)) return false;
    w->result->function = pk_arena_copy_str(&w->result->arena, pk_program_name(program, w->function));
    if (!w->result->function.ptr) return pk_fail_nomem(err);
    return true;
}

static uint64_t name_hash_of(const struct weigher *w, uint32_t name) {
    return pk_sample_name_md5(pk_sample_name(w->sites.profile->samples, name));
}

static bool read_probes(struct weigher *w, struct pk_error *err) {
    bool *is_wanted = calloc(w->binary->program->n_functions, sizeof *is_wanted);
    if (!is_wanted) return pk_fail_nomem(err);
    is_wanted[w->function] = true;
    bool ok = pk_program_read_probes(w->binary->program, is_wanted, &w->binary->probes, err);
    free(is_wanted);
    return ok;
}

/* An inlined copy ran in other code, but the pre-inliner also nests calls that the program really made. */
static bool was_called(const pk_sample_profile *samples, const pk_sample_function *part) {
    const struct pk_sample_context *context = pk_sample_context_of(part);
    if (context && pk_sample_context_depth(context) == 1) return true;
    if (pk_sample_function_attributes(part) & PK_SAMPLE_WAS_INLINED) return false;
    return context || pk_sample_traits(samples) & PK_SAMPLE_PREINLINED;
}

static bool gather_parts(struct weigher *w, const struct pk_function *function,
                         const pk_sample_function *part) {
    const pk_profile *profile = w->sites.profile;
    bool is_of_function = pk_profile_function_of(profile, pk_sample_name_of(part)) == function;
    if (is_of_function && was_called(profile->samples, part) && !pk_vec_push(&w->parts, part)) return false;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee) && !gather_parts(w, function, call->inlinee)) return false;
    return true;
}

static bool find_parts(struct weigher *w, struct pk_error *err) {
    const pk_profile *profile = w->sites.profile;
    const struct pk_function *function = pk_profile_find(profile, w->result->function);
    const struct pk_probe_descriptor *now =
        pk_probes_descriptor(&w->binary->probes, pk_name_hash(w->result->function));
    for (size_t i = 0; function && i < pk_sample_functions_of(profile->samples)->count; i++)
        if (!gather_parts(w, function, pk_sample_functions_of(profile->samples)->items[i]))
            return pk_fail_nomem(err);
    for (size_t i = 0; now && i < w->parts.count; i++)
        if (now->checksum != pk_sample_function_checksum(w->parts.items[i]))
            return pk_fail(err, PK_ERR_INCOMPATIBLE,
                           "%s: %s has changed since it was profiled; give the profiled build",
                           w->binary->program->object->path, pk_excerpt(w->result->function).text);
    if (w->parts.count) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "%s: has no samples of %s's own code; %s", profile->path,
                   pk_excerpt(w->result->function).text,
                   function ? "it is there only as inlined, so name a caller"
                            : "`profkit top` lists what is hot");
}

/* ---- Counts ---- */

static const struct pk_sample_context *callee_context(const struct weigher *w,
                                                      const struct pk_sample_context *caller, uint64_t site,
                                                      uint64_t name_hash) {
    const struct pk_sample_context *child = pk_sample_context_first_child(caller);
    for (; child; child = pk_sample_context_next_sibling(child))
        if (pk_sample_context_site(child) == site &&
            name_hash_of(w, pk_sample_context_name(child)) == name_hash)
            break;
    return child;
}

static const pk_sample_function *inlinee_of(const struct weigher *w, const pk_sample_function *caller,
                                            uint64_t site, uint64_t name_hash) {
    struct pk_sample_entries calls = pk_sample_inlinees(caller);
    for (uint32_t i = pk_sample_lower_bound(&calls, site, 0); i < calls.count && calls.items[i].site == site;
         i++)
        if (name_hash_of(w, calls.items[i].name) == name_hash) return calls.items[i].inlinee;
    return NULL;
}

/* The record that the steps lead to, or NULL. A profile holds a call as a context or as an inlinee. */
static const struct pk_sample_entry *follow_steps(const struct weigher *w, const pk_sample_function *part) {
    const struct pk_sample_context *context = pk_sample_context_of(part);
    const struct step *steps = w->steps.items;
    for (size_t i = w->steps.count - 1; i > 0; i--) {
        if (context) context = callee_context(w, context, steps[i].site, steps[i - 1].name_hash);
        if (context)
            part = pk_sample_context_function(context);
        else if (part)
            part = inlinee_of(w, part, steps[i].site, steps[i - 1].name_hash);
    }
    return part ? pk_sample_look_up(part, PK_SAMPLE_LINES, steps[0].site, 0) : NULL;
}

/* One run of an unrolled instruction stands for `n_copies` of its source. */
static void raise_block(const struct weigher *w, struct pk_weighted_block *block, uint32_t n_copies) {
    uint64_t count = 0;
    for (size_t i = 0; w->steps.count && i < w->parts.count; i++) {
        const struct pk_sample_entry *record = follow_steps(w, w->parts.items[i]);
        if (!record) continue;
        count = pk_weight_sum(count, record->count);
        block->origin = PK_WEIGHT_SAMPLED;
    }
    block->weight = PK_MAX(block->weight, count / n_copies);
}

static bool weigh_probes(struct weigher *w, struct pk_weighted_block *block) {
    const struct pk_probes *probes = &w->binary->probes;
    for (size_t i = pk_probes_seek(probes, block->start);
         i < probes->probes.count && probes->by_address[i].key < block->end; i++) {
        const struct pk_probe *probe = &probes->probes.items[probes->by_address[i].value];
        uint64_t site = pk_sample_site(probe->index, probe->discriminator);
        w->steps.count = 0;
        for (uint32_t at = probe->body; at != PK_NO_ID; at = probes->bodies.items[at].parent) {
            const struct pk_probe_body *body = &probes->bodies.items[at];
            if (!pk_vec_push(&w->steps,
                             (struct step){probes->descriptors.items[body->descriptor].guid, site}))
                return false;
            site = pk_sample_site(body->call_index, 0);
        }
        raise_block(w, block, 1);
    }
    return true;
}

static bool weigh_instruction(struct weigher *w, struct pk_weighted_block *block,
                              struct pk_inline_stack stack) {
    w->steps.count = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct pk_dwarf_frame *frame = &stack.frames[i];
        struct step step = {pk_name_hash(frame->function.linkage_name), pk_site_of_frame(w->binary, frame)};
        if (!pk_vec_push(&w->steps, step)) return false;
    }
    uint32_t discriminator = stack.frames[0].discriminator;
    raise_block(w, block,
                w->binary->is_read_as_gcc ? pk_gcc_multiplicity(w->binary->gcc, discriminator)
                                          : pk_program_duplication_factor(w->binary->program, discriminator));
    return true;
}

/* The compiler passes over branches, whose lines are often those of another block. */
static bool weigh_lines(struct weigher *w, struct pk_weighted_block *block, struct pk_error *err) {
    const struct pk_program *program = w->binary->program;
    PK_FOR_EACH_INSTRUCTION(address, &program->code, block->start, block->end) {
        struct pk_inline_stack stack;
        if (!pk_dwarf_symbolize(program->dwarf, address, &stack, err)) return false;
        if (stack.depth == 0 || stack.frames[0].line == 0) continue;
        if (!block->line) {
            block->line = stack.frames[0].line;
            block->file = pk_arena_copy_str(&w->result->arena, stack.frames[0].file);
        }
        enum pk_flow flow = pk_code_flow(&program->code, address);
        bool counts = !program->uses_probes && flow != PK_FLOW_BRANCH && flow != PK_FLOW_JUMP;
        if (!block->file.ptr || (counts && !weigh_instruction(w, block, stack))) return pk_fail_nomem(err);
    }
    return true;
}

/* ---- The graph ---- */

static bool build_graph(struct weigher *w) {
    const struct pk_program *program = w->binary->program;
    PK_VEC(struct pk_keyed) parts = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < program->n_parts; i++)
        if (program->parts[i].function == w->function)
            ok = pk_vec_push(&parts, (struct pk_keyed){w->function, i});
    if (ok) ok = pk_graph_build(&w->graph, program, parts.items, parts.count);
    pk_vec_deinit(&parts);
    return ok;
}

static bool add_blocks(struct weigher *w, struct pk_error *err) {
    const struct pk_program *program = w->binary->program;
    for (size_t i = PK_FIRST_BLOCK; i < w->graph.blocks.count; i++) {
        const struct pk_block *code = &w->graph.blocks.items[i];
        struct pk_weighted_block block = {.start = code->first,
                                          .end = code->last + pk_code_length(&program->code, code->last),
                                          .file = PK_STR("")};
        if (program->dwarf && !weigh_lines(w, &block, err)) return false;
        if (program->uses_probes && !weigh_probes(w, &block)) return pk_fail_nomem(err);
        if (!pk_vec_push(&w->result->blocks, block)) return pk_fail_nomem(err);
    }
    return true;
}

static uint32_t position_of(uint32_t block, uint32_t n_blocks) {
    return block < PK_FIRST_BLOCK ? n_blocks + block : block - PK_FIRST_BLOCK;
}

static uint32_t end_of(uint32_t position, uint32_t n_blocks) {
    if (position < n_blocks) return position;
    return position - n_blocks == PK_BLOCK_OUTSIDE ? PK_EDGE_OUTSIDE : PK_EDGE_INDIRECT;
}

static struct pk_weighted_block outside_block(const struct weigher *w) {
    uint64_t n_calls = 0;
    for (size_t i = 0; i < w->parts.count; i++) {
        const pk_sample_function *part = w->parts.items[i]; // a nested one has no head samples
        n_calls = pk_weight_sum(n_calls, pk_sample_context_of(part) ? pk_sample_function_head(part)
                                                                    : pk_sample_entry_count(part, false));
    }
    if (n_calls == 0) return (struct pk_weighted_block){0};
    return (struct pk_weighted_block){.weight = pk_weight_sum(n_calls, 1), .origin = PK_WEIGHT_ENTRY};
}

/* Calls are taken to return, and landing pads to be entered from nowhere. An indirect jump is taken to lead
 * only to what nothing else reaches: edges to every block would leave nothing to conclude. */
static bool spread_weights(struct weigher *w) {
    pk_blocks *result = w->result;
    uint32_t n_blocks = (uint32_t)result->blocks.count;
    for (size_t i = 0; i < w->graph.arrows.count; i++) {
        struct pk_arrow arrow = w->graph.arrows.items[i];
        struct pk_weighted_edge edge = {.from = position_of(arrow.from, n_blocks),
                                        .to = position_of(arrow.to, n_blocks)};
        if (arrow.kind != PK_ARROW_POSSIBLE && !pk_vec_push(&result->edges, edge)) return false;
    }
    if (!pk_vec_push(&result->blocks, outside_block(w))) return false;
    if (!pk_vec_push(&result->blocks, (struct pk_weighted_block){0})) return false; // for indirect jumps
    if (!pk_spread_weights(result->blocks.items, n_blocks + PK_FIRST_BLOCK, result->edges.items,
                           (uint32_t)result->edges.count))
        return false;
    result->blocks.count = n_blocks;
    for (size_t i = 0; i < result->edges.count; i++) {
        result->edges.items[i].from = end_of(result->edges.items[i].from, n_blocks);
        result->edges.items[i].to = end_of(result->edges.items[i].to, n_blocks);
    }
    return true;
}

static bool weigh(struct weigher *w, const pk_profile *profile, const struct pk_binaries *binaries,
                  const char *function, struct pk_error *err) {
    if (!profile->samples)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: only samples can weigh machine code, and these are counters", profile->path);
    w->result = calloc(1, sizeof *w->result);
    if (!w->result) return pk_fail_nomem(err);
    if (!pk_sites_open(&w->sites, profile, binaries, err)) return false;
    w->binary = &w->sites.binaries.items[0];
    struct pk_program_code_opts opts = {.ignores_probes = !w->sites.uses_probes,
                                        .first_range_is_entry = w->binary->gcc != NULL};
    if (!pk_program_find_code(w->binary->program, &opts, err)) return false;
    if (!choose_function(w, function, err)) return false;
    if (w->sites.uses_probes && !read_probes(w, err)) return false;
    if (!find_parts(w, err)) return false;
    if (!build_graph(w)) return pk_fail_nomem(err);
    if (!add_blocks(w, err)) return false;
    if (!spread_weights(w)) return pk_fail_nomem(err);
    return true;
}

pk_blocks *pk_blocks_open(const pk_profile *profile, const char *binary_path, const char *function,
                          const struct pk_blocks_opts *given_opts, struct pk_error *err) {
    struct pk_blocks_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct pk_binaries binaries = {
        .first = binary_path, .architecture = opts.architecture, .job = pk_job_of(&opts)};
    struct weigher w = {0};
    bool ok = weigh(&w, profile, &binaries, function, err);
    pk_vec_deinit(&w.parts);
    pk_vec_deinit(&w.steps);
    pk_graph_deinit(&w.graph);
    pk_sites_deinit(&w.sites);
    if (ok) return w.result;
    pk_blocks_close(w.result);
    return NULL;
}

void pk_blocks_close(pk_blocks *blocks) {
    if (!blocks) return;
    pk_vec_deinit(&blocks->blocks);
    pk_vec_deinit(&blocks->edges);
    pk_arena_deinit(&blocks->arena);
    free(blocks);
}

struct pk_str pk_blocks_function(const pk_blocks *blocks) {
    return blocks->function;
}

const struct pk_weighted_block *pk_blocks_at(const pk_blocks *blocks, size_t index) {
    return index < blocks->blocks.count ? &blocks->blocks.items[index] : NULL;
}

const struct pk_weighted_edge *pk_blocks_edge_at(const pk_blocks *blocks, size_t index) {
    return index < blocks->edges.count ? &blocks->edges.items[index] : NULL;
}
