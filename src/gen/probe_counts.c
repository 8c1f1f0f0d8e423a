/* The optimiser copies a probe with its block, so the
 * counts of all copies add up. A probe's index takes the place of a line.
 *
 * Without contexts, the bodies that the binary has inlined become inlinees. With them, each body is a
 * context: the sampled calls, with tail calls put back, each spelled out by its call probe, and then the
 * body's own inline stack. */
#include "gen/probe_counts.h"

#include "gen/tail_calls.h"

#define NO_CALL_PROBE UINT64_MAX

/* What one context has made of a body. Without contexts, only `function` is used. */
struct body_state {
    uint32_t context; /* plus one; for any other context, the fields below are stale */
    bool has_zeros;
    struct pk_sample_context *node;
    pk_sample_function *function;
};

/* A frame, and the node of its function. */
struct visit {
    uint64_t frame;
    struct pk_sample_context *node;
};

struct counter {
    struct pk_build *build;
    const struct pk_probes *probes;
    uint32_t context;
    struct pk_tail_calls *tail_calls; /* NULL if none are to be inferred */
    /* By address, since every context asks again about the same few. They are only caches, so failing to add
     * to them is harmless. */
    struct pk_map first_probes; /* what pk_probes_seek gives, plus one */
    struct pk_map call_probes;  /* a probe's place plus one, or NO_CALL_PROBE */
    struct pk_arena arena;
    struct body_state *states;             /* by body */
    struct pk_sample_entries *blank_lines; /* by body; made when first needed */
    /* A frame is a descriptor << 32 | the index of a call's probe. All bodies of a context have the frames of
     * its sampled calls first. */
    pk_stack sampled_frames, frames, calls;
    PK_VEC(struct visit) path; /* to the node that was found last */
};

static uint64_t site_of(const struct pk_probe *probe) {
    return pk_sample_site(probe->index, probe->discriminator);
}

static const struct pk_probe_body *body_of(const struct counter *c, uint32_t body) {
    return &c->probes->bodies.items[body];
}

static uint64_t checksum_of(const struct counter *c, uint32_t body) {
    return c->probes->descriptors.items[body_of(c, body)->descriptor].checksum;
}

/* Index 0 stands for a call whose probe was lost, so the compiler could not follow a stack through it. */
static bool has_known_caller(const struct pk_probe_body *body) {
    return body->parent != PK_NO_ID && body->call_index != 0;
}

/* The function or inlinee of a body, or NULL when memory is out. Adds `samples` to its total and to those of
 * all that it is inlined in. */
static pk_sample_function *enter_body(struct counter *c, uint32_t number, uint64_t samples) {
    pk_sample_function **function = &c->states[number].function, *caller = NULL;
    if (*function && samples == 0) return *function;
    const struct pk_probe_body *body = body_of(c, number);
    if (has_known_caller(body)) {
        caller = enter_body(c, body->parent, samples);
        if (!caller) return NULL;
    }
    if (!*function) {
        pk_sample_profile *profile = c->build->profile;
        uint32_t name = pk_build_probe_name(c->build, body->descriptor);
        *function = caller ? pk_sample_inlinee(profile, caller, pk_sample_site(body->call_index, 0), name)
                           : pk_sample_base(profile, name);
        if (!*function) return NULL;
        pk_sample_set_checksum(*function, checksum_of(c, number));
    }
    pk_add_total(*function, samples);
    return *function;
}

static bool add_plain_probe(struct counter *c, const struct pk_probe *probe, uint64_t count) {
    pk_sample_function *function = enter_body(c, probe->body, count);
    if (!function) return false;
    if (probe->index == PK_ENTRY_PROBE_INDEX) pk_sample_add_totals(function, 0, count);
    return pk_sample_count_line(c->build->profile, function, site_of(probe), count);
}

static bool add_plain_call(struct counter *c, const struct pk_probe *probe, const struct pk_counted *branch) {
    const struct pk_program_part *callee = pk_build_callee(c->build, branch->to);
    if (!callee) return true;
    pk_sample_function *function = enter_body(c, probe->body, 0);
    if (!function) return false;
    return pk_sample_count_target(c->build->profile, function, pk_sample_site(probe->index, 0),
                                  pk_build_callee_name(c->build, callee), branch->count);
}

static size_t seek_probe(struct counter *c, uint64_t address) {
    uint64_t known = pk_map_get(&c->first_probes, address);
    if (known) return (size_t)(known - 1);
    size_t first = pk_probes_seek(c->probes, address);
    (void)pk_map_put(&c->first_probes, address, (uint64_t)first + 1);
    return first;
}

/* NULL if there is no call with a probe at the address. */
static const struct pk_probe *call_probe(struct counter *c, uint64_t address) {
    const struct pk_probe *probes = c->probes->probes.items;
    uint64_t known = pk_map_get(&c->call_probes, address);
    if (known) return known == NO_CALL_PROBE ? NULL : &probes[known - 1];
    const struct pk_probe *probe = pk_probes_call_at(c->probes, address);
    (void)pk_map_put(&c->call_probes, address, probe ? (uint64_t)(probe - probes) + 1 : NO_CALL_PROBE);
    return probe;
}

/* Appends the frames of a probe in the body, outermost first. */
static bool push_frames(const struct counter *c, pk_stack *frames, uint32_t number, uint32_t index) {
    const struct pk_probe_body *body = body_of(c, number);
    if (has_known_caller(body)) {
        if (!push_frames(c, frames, body->parent, body->call_index)) return false;
    } else if (body->parent != PK_NO_ID) {
        frames->count = 0;
    }
    return pk_vec_push(frames, (uint64_t)body->descriptor << 32 | index);
}

static bool push_call(struct counter *c, pk_stack *frames, uint64_t address) {
    const struct pk_probe *call = call_probe(c, address);
    if (call) return push_frames(c, frames, call->body, call->index);
    frames->count = 0;
    return true;
}

/* Appends the frames of the tail calls that lead from a call to the address. */
static bool push_tail_calls(struct counter *c, pk_stack *frames, uint64_t call, uint64_t address) {
    c->calls.count = 0;
    if (c->tail_calls && !pk_tail_calls_between(c->tail_calls, call, address, &c->calls)) return false;
    for (size_t i = 0; i < c->calls.count; i++)
        if (!push_call(c, frames, c->calls.items[i])) return false;
    return true;
}

static bool list_sampled_frames(struct counter *c) {
    size_t n;
    const uint64_t *sampled = pk_counts_context(&c->build->gen->counts, c->context, &n);
    c->sampled_frames.count = 0;
    for (size_t i = 0; i < n; i++) {
        if (i > 0 && !push_tail_calls(c, &c->sampled_frames, sampled[i - 1], sampled[i])) return false;
        if (!push_call(c, &c->sampled_frames, sampled[i])) return false;
    }
    return true;
}

/* The last frame is that of the probe's own body. */
static bool list_frames(struct counter *c, const struct pk_probe *probe) {
    c->frames.count = 0;
    if (!pk_vec_reserve(&c->frames, c->sampled_frames.count)) return false;
    for (size_t i = 0; i < c->sampled_frames.count; i++) c->frames.items[i] = c->sampled_frames.items[i];
    c->frames.count = c->sampled_frames.count;
    size_t n;
    const uint64_t *sampled = pk_counts_context(&c->build->gen->counts, c->context, &n);
    if (n && !push_tail_calls(c, &c->frames, sampled[n - 1], probe->address)) return false;
    return push_frames(c, &c->frames, probe->body, 0);
}

/* Goes down the trie from where the frames leave the path before. NULL when memory is out. */
static struct pk_sample_context *follow_frames(struct counter *c, const uint64_t *frames, size_t n_frames) {
    pk_sample_profile *profile = c->build->profile;
    size_t depth = 0;
    while (depth < PK_MIN(n_frames, c->path.count) && c->path.items[depth].frame == frames[depth]) depth++;
    c->path.count = depth;
    struct pk_sample_context *node = depth ? c->path.items[depth - 1].node : pk_sample_root(profile);
    for (; depth < n_frames; depth++) {
        uint64_t site = depth ? pk_sample_site((uint32_t)frames[depth - 1], 0) : 0;
        node = pk_sample_child(profile, node, site, pk_build_probe_name(c->build, frames[depth] >> 32));
        if (!node || !pk_vec_push(&c->path, (struct visit){frames[depth], node})) return NULL;
    }
    return node;
}

/* NULL when memory is out. */
static struct pk_sample_context *find_node(struct counter *c, const struct pk_probe *probe) {
    if (!list_frames(c, probe)) return NULL;
    const struct pk_gen_opts *opts = &c->build->gen->opts;
    uint64_t *frames = c->frames.items;
    size_t n = pk_shorten_callers(frames, c->frames.count - 1, opts->max_cycle_frames, opts->max_callers);
    frames[n] = frames[c->frames.count - 1];
    return follow_frames(c, frames, n + 1);
}

/* The probe's body in the current context, with its function made. NULL when memory is out. */
static struct body_state *enter_context(struct counter *c, const struct pk_probe *probe) {
    struct body_state *state = &c->states[probe->body];
    if (state->context == c->context + 1) return state;
    struct pk_sample_context *node = find_node(c, probe);
    pk_sample_function *function = node ? pk_sample_function_of(c->build->profile, node) : NULL;
    if (!function) return NULL;
    *state = (struct body_state){.context = c->context + 1, .node = node, .function = function};
    pk_sample_set_checksum(function, checksum_of(c, probe->body));
    if (body_of(c, probe->body)->parent != PK_NO_ID)
        pk_sample_add_attributes(function, PK_SAMPLE_WAS_INLINED);
    return state;
}

/* A line of count 0 for each of the body's probes, with a capacity that leaves room for its inlined calls. */
static bool make_blank_lines(struct counter *c, const struct pk_probe_body *body,
                             struct pk_sample_entries *lines) {
    lines->items = pk_arena_array(&c->arena, struct pk_sample_entry, body->n_probes);
    if (!lines->items) return false;
    uint32_t n_inlined_calls = lines->capacity;
    lines->count = lines->capacity = body->n_probes;
    for (uint32_t i = 0; i < body->n_probes; i++)
        lines->items[i].site = site_of(&c->probes->probes.items[body->first_probe + i]);
    pk_sample_sort_lines(lines);
    lines->capacity = lines->count + n_inlined_calls;
    return true;
}

/* Count 0 tells a probe that never ran from one that was optimised away, whose count is unknown. Most of a
 * profile is such lines, so they get their room at once and do not grow into it. */
static bool add_zeros(struct counter *c, pk_sample_function *function, uint32_t body) {
    struct pk_sample_entries *blank = &c->blank_lines[body];
    if (!blank->items && !make_blank_lines(c, body_of(c, body), blank)) return false;
    return pk_sample_count_lines(c->build->profile, function, *blank);
}

/* No branch leads to an inlined body, so its entry probe counts the call too. */
static bool add_inlined_call(struct counter *c, const struct pk_sample_context *node, uint32_t inliner,
                             uint64_t count) {
    pk_sample_profile *profile = c->build->profile;
    pk_sample_function *caller = pk_sample_function_of(profile, pk_sample_context_parent(node));
    if (!caller) return false;
    pk_sample_set_checksum(caller, checksum_of(c, inliner));
    pk_add_total(caller, count);
    uint64_t site = pk_sample_context_site(node);
    if (!pk_sample_count_line(profile, caller, site, count)) return false;
    return pk_sample_count_target(profile, caller, site, pk_sample_context_name(node), count);
}

static bool add_context_probe(struct counter *c, const struct pk_probe *probe, uint64_t count) {
    if (probe->type != PK_PROBE_BLOCK) return true;
    struct body_state *state = enter_context(c, probe);
    if (!state) return false;
    const struct pk_probe_body *body = body_of(c, probe->body);
    pk_sample_function *function = state->function;
    if (!state->has_zeros && !add_zeros(c, function, probe->body)) return false;
    state->has_zeros = true;

    bool is_entry = probe->index == PK_ENTRY_PROBE_INDEX;
    pk_sample_add_totals(function, count, is_entry ? count : 0);
    if (!pk_sample_count_line(c->build->profile, function, site_of(probe), count)) return false;
    if (!is_entry || body->parent == PK_NO_ID) return true;
    if (pk_sample_context_depth(state->node) == 1) return true; /* its callers were cut off */
    return add_inlined_call(c, state->node, body->parent, count);
}

static bool add_context_call(struct counter *c, const struct pk_probe *probe,
                             const struct pk_counted *branch) {
    pk_sample_profile *profile = c->build->profile;
    struct body_state *state = enter_context(c, probe);
    if (!state) return false;
    pk_sample_function *function = state->function;
    const struct pk_program_part *callee = pk_build_callee(c->build, branch->to);
    pk_add_total(function, branch->count);
    if (!pk_sample_count_line(profile, function, pk_sample_site(probe->index, 0), branch->count))
        return false;
    if (!callee) return true;
    return pk_sample_count_target(profile, function, site_of(probe), pk_build_callee_name(c->build, callee),
                                  branch->count);
}

static bool add_span(struct counter *c, struct pk_span span) {
    const struct pk_probes *probes = c->probes;
    bool has_contexts = c->build->gen->counts.has_contexts;
    for (size_t i = seek_probe(c, span.start);
         i < probes->probes.count && probes->by_address[i].key < span.end; i++) {
        const struct pk_probe *probe = &probes->probes.items[probes->by_address[i].value];
        if (!pk_code_is_instruction(&c->build->program->code, probe->address)) continue;
        bool ok =
            has_contexts ? add_context_probe(c, probe, span.count) : add_plain_probe(c, probe, span.count);
        if (!ok) return false;
    }
    return true;
}

/* Unlike the functions above, which can only run out of memory, this one and those below fill the error. */
static bool add_context(struct counter *c) {
    const struct pk_counts *counts = &c->build->gen->counts;
    if (!list_sampled_frames(c)) return pk_fail_nomem(c->build->err);
    if (!pk_build_spans(c->build, c->context)) return false;
    for (size_t i = 0; i < c->build->spans.count; i++)
        if (!add_span(c, c->build->spans.items[i])) return pk_fail_nomem(c->build->err);
    struct pk_counted_slice branches = pk_counted_of(&counts->branches, c->context);
    for (size_t i = 0; i < branches.count; i++) {
        const struct pk_counted *branch = &branches.items[i];
        const struct pk_probe *probe = call_probe(c, branch->from);
        if (!probe) continue;
        bool ok =
            counts->has_contexts ? add_context_call(c, probe, branch) : add_plain_call(c, probe, branch);
        if (!ok) return pk_fail_nomem(c->build->err);
    }
    return true;
}

static bool add_contexts(struct counter *c) {
    struct pk_build *build = c->build;
    const struct pk_counts *counts = &build->gen->counts;
    size_t n_bodies = build->probes.bodies.count;
    c->states = pk_arena_array(&c->arena, struct body_state, n_bodies);
    c->blank_lines = pk_arena_array(&c->arena, struct pk_sample_entries, n_bodies);
    if (!c->states || !c->blank_lines) return pk_fail_nomem(build->err);
    for (uint32_t i = 0; i < n_bodies; i++)
        if (body_of(c, i)->parent != PK_NO_ID) c->blank_lines[body_of(c, i)->parent].capacity++;

    uint64_t max_tail_calls = pk_setting_or(build->gen->opts.max_tail_calls, UINT64_MAX);
    if (counts->has_contexts && max_tail_calls) {
        c->tail_calls = pk_tail_calls_open(build->program, counts, max_tail_calls);
        if (!c->tail_calls) return pk_fail_nomem(build->err);
    }
    for (; c->context < counts->contexts.strings.count; c->context++)
        if (!add_context(c)) return false;
    if (!counts->has_contexts) pk_build_reconcile(build);
    return true;
}

bool pk_build_from_probes(struct pk_build *build) {
    struct counter c = {.build = build, .probes = &build->probes};
    bool ok = add_contexts(&c);
    pk_arena_deinit(&c.arena);
    pk_map_deinit(&c.first_probes);
    pk_map_deinit(&c.call_probes);
    pk_vec_deinit(&c.sampled_frames);
    pk_vec_deinit(&c.path);
    pk_tail_calls_close(c.tail_calls);
    pk_vec_deinit(&c.calls);
    pk_vec_deinit(&c.frames);
    return ok;
}
