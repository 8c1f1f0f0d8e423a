/* A sample has the call stack of its last moment. Going back through its branches, a call takes a frame off
 * that stack and a return puts one on. Stacks are nodes of a trie, so each step costs one look-up.
 *
 * A context is a stack as the compiler will see it: it starts after the last frame outside the binary, has
 * its recursion compressed and, without probes, spells out inlined frames. Many stacks give one context, and
 * recursion can make nearly every stack new, so the trie is folded into contexts whenever it grows large. */
#include "gen/unwind.h"

#include "base/num.h"

enum {
    EMPTY_STACK = 0,
    LOST_STACK = 1, /* branches are missing, so nothing is known of the stack before them */
    EMPTY_CONTEXT = 0,
    MAX_UNFOLDED_COUNTS = 1 << 17,
};

/* What going back through a step does. */
struct pk_step_effect {
    uint64_t call; /* that is put on the stack, or taken off it */
    bool pushes, pops, loses_stack;
    bool has_source, has_range; /* inside the binary; an impossible range counts as none */
};

static inline bool add_waiting(struct pk_unwound_counts *counts, struct pk_map_slot *waiting) {
    if (!waiting->value) return true;
    uint64_t *sum = pk_map_at(&counts->sums, waiting->key);
    if (!sum) return false;
    *sum += waiting->value;
    waiting->value = 0;
    return true;
}

/* False when memory is out, as it already is if either number is PK_NO_ID.
 */
static inline bool add_count(struct pk_unwound_counts *counts, uint32_t context, uint32_t number,
                             uint64_t count) {
    if (context == PK_NO_ID || number == PK_NO_ID) return false;
    struct pk_map_slot *oldest = &counts->waiting[counts->n_added++ % PK_COUNT_OF(counts->waiting)];
    if (!add_waiting(counts, oldest)) return false;
    *oldest = (struct pk_map_slot){(uint64_t)context << 32 | number, count};
    pk_map_prefetch(&counts->sums, oldest->key);
    return true;
}

static bool complete_sums(struct pk_unwound_counts *counts) {
    for (size_t i = 0; i < PK_COUNT_OF(counts->waiting); i++)
        if (!add_waiting(counts, &counts->waiting[i])) return false;
    return true;
}

/* PK_NO_ID when memory is out. */
static uint32_t push_call(struct pk_unwinder *u, uint32_t stack, uint64_t call) {
    uint64_t key = (uint64_t)stack << 32 | pk_short_address(&u->program->code, call);
    uint64_t node = pk_map_get(&u->children, key);
    if (node) return (uint32_t)node;
    node = u->nodes.count;
    if (!pk_vec_push(&u->nodes, (struct pk_stack_node){call, stack, PK_NO_ID})) return PK_NO_ID;
    if (!pk_map_put(&u->children, key, node)) return PK_NO_ID;
    return (uint32_t)node;
}

/* The calls that led to the sampled function. PK_NO_ID when memory is out. */
static uint32_t sampled_stack(struct pk_unwinder *u, const uint64_t *frames, size_t n_frames) {
    const struct pk_code *code = &u->program->code;
    u->scratch.count = 0;
    if (!pk_vec_reserve(&u->scratch, n_frames)) return PK_NO_ID;
    bool was_inside = pk_code_is_instruction(code, frames[0]);
    for (size_t i = 1; i < n_frames; i++) {
        bool is_inside = pk_code_is_instruction(code, frames[i]);
        uint64_t call = is_inside ? pk_code_call_before(code, frames[i]) : PK_OUTSIDE_CODE;
        /* No call returns there: some function keeps no frame pointer, and the rest is noise. */
        if (is_inside && call == PK_OUTSIDE_CODE) break;
        if (is_inside || was_inside) u->scratch.items[u->scratch.count++] = call;
        was_inside = is_inside;
    }
    uint32_t stack = EMPTY_STACK;
    for (size_t i = u->scratch.count; i-- > 0 && stack != PK_NO_ID;)
        stack = push_call(u, stack, u->scratch.items[i]);
    return stack;
}

static struct pk_step_effect effect_of(const struct pk_unwinder *u, const struct pk_step *step) {
    const struct pk_code *code = &u->program->code;
    uint64_t from = pk_step_instruction(code, step->from), to = pk_step_instruction(code, step->to);
    uint64_t range_end = pk_step_instruction(code, step->next_source);
    enum pk_flow flow = pk_code_flow(code, from);
    if (from == PK_OUTSIDE_CODE)
        flow = pk_code_call_before(code, to) == PK_OUTSIDE_CODE ? PK_FLOW_CALL : PK_FLOW_RETURN;
    struct pk_step_effect effect = {
        .call = flow == PK_FLOW_RETURN ? pk_code_call_before(code, to) : from,
        .pushes = flow == PK_FLOW_RETURN,
        .pops = pk_flow_is_call(flow),
        .has_source = from != PK_OUTSIDE_CODE,
        .has_range = step->range != PK_NO_ID && pk_code_falls_through(code, to, range_end),
    };
    bool ran_outside = to == PK_OUTSIDE_CODE && range_end == PK_OUTSIDE_CODE;
    effect.loses_stack = step->next_source != PK_NO_NEXT_SOURCE && !effect.has_range && !ran_outside;
    return effect;
}

static bool learn_new_steps(struct pk_unwinder *u) {
    while (u->effects.count < u->steps->list.count) {
        struct pk_step_effect effect = effect_of(u, &u->steps->list.items[u->effects.count]);
        if (!pk_vec_push(&u->effects, effect)) return false;
    }
    return true;
}

/* The stack before a step, given that after it. PK_NO_ID when memory is out. */
static inline uint32_t undo_step(struct pk_unwinder *u, uint32_t stack, const struct pk_step_effect *effect) {
    if (stack == LOST_STACK) return stack;
    if (effect->pushes) return push_call(u, stack, effect->call);
    /* A call that is not on the stack was sampled before its frame was set up. */
    const struct pk_stack_node *top = &u->nodes.items[stack];
    return effect->pops && top->call == effect->call ? top->parent : stack;
}

/* Goes back through the sample first, and asks for the slot of each count. They are in the cache by the end.
 */
static bool count_steps(struct pk_unwinder *u, uint32_t stack, uint64_t count) {
    const uint32_t *numbers = u->steps->of_sample.items;
    size_t n_steps = u->steps->of_sample.count;
    struct pk_map *sums = &u->steps_by_stack;
    u->scratch.count = 0;
    if (!pk_vec_reserve(&u->scratch, n_steps) || !pk_map_reserve(sums, sums->count + n_steps)) return false;
    // In local variables, since a store to a count might change anything else as far as the compiler knows.
    struct pk_map map = *sums;
    uint64_t *keys = u->scratch.items;
    const struct pk_step_effect *effects = u->effects.items;
    for (size_t i = 0; i < n_steps && stack != PK_NO_ID; i++) {
        const struct pk_step_effect *effect = &effects[numbers[i]];
        if (effect->loses_stack) stack = LOST_STACK;
        keys[i] = (uint64_t)stack << 32 | numbers[i];
        pk_map_prefetch(&map, keys[i]);
        stack = undo_step(u, stack, effect);
    }
    if (stack == PK_NO_ID) return false;
    for (size_t i = 0; i < n_steps; i++) {
        struct pk_map_slot *slot = pk_map_probe(&map, keys[i]);
        map.count += !slot->value;
        *slot = (struct pk_map_slot){keys[i], slot->value + count};
    }
    sums->count = map.count;
    return true;
}

static void reverse(uint64_t *items, size_t n) {
    for (size_t i = 0; i < n / 2; i++) {
        uint64_t item = items[i];
        items[i] = items[n - 1 - i];
        items[n - 1 - i] = item;
    }
}

static bool is_known_call(const struct pk_unwinder *u, uint32_t stack) {
    return stack != EMPTY_STACK && u->nodes.items[stack].call != PK_OUTSIDE_CODE;
}

/* PK_NO_ID when memory is out. */
static uint32_t probe_context(struct pk_unwinder *u, uint32_t stack) {
    uint32_t *context = &u->nodes.items[stack].context;
    if (*context != PK_NO_ID) return *context;
    pk_stack *calls = &u->scratch;
    for (calls->count = 0; is_known_call(u, stack); stack = u->nodes.items[stack].parent)
        if (!pk_vec_push(calls, u->nodes.items[stack].call)) return PK_NO_ID;
    reverse(calls->items, calls->count);
    struct pk_setting limit = u->opts->max_callers, other = u->opts->max_stack_callers;
    if (other.is_set && (!limit.is_set || other.value < limit.value)) limit = other;
    size_t n = pk_shorten_callers(calls->items, calls->count, u->opts->max_cycle_frames, limit);
    return *context = pk_counts_intern_context(u->counts, calls->items, n);
}

/* Appends the frame and its callers, innermost first, each on its own and with its base discriminator. */
static bool push_frames(struct pk_unwinder *u, uint32_t number) {
    while (number != PK_NO_ID) {
        struct pk_program_frame frame = pk_program_frame(u->program, number);
        number = frame.caller;
        frame.caller = PK_NO_ID;
        frame.discriminator = pk_program_base_discriminator(u->program, frame.discriminator);
        uint32_t item = pk_program_intern_frame(u->program, frame);
        if (item == PK_NO_ID || !pk_vec_push(&u->scratch, item)) return false;
    }
    return true;
}

/* `function` is an innermost frame without its line. The context starts after the last call without debug
 * information, such as that from the `main` which rustc makes. */
static bool spell_out_context(struct pk_unwinder *u, uint32_t stack, uint32_t function, uint32_t *context,
                              struct pk_error *err) {
    pk_stack *frames = &u->scratch;
    frames->count = 0;
    if (!push_frames(u, function)) return pk_fail_nomem(err);
    bool is_inlined = frames->count > 1;
    for (; is_known_call(u, stack); stack = u->nodes.items[stack].parent) {
        uint32_t frame;
        if (!pk_program_frame_at(u->program, u->nodes.items[stack].call, &frame, err)) return false;
        if (frame == PK_NO_ID) break;
        if (!push_frames(u, frame)) return pk_fail_nomem(err);
    }
    reverse(frames->items, frames->count);
    size_t n =
        pk_shorten_callers(frames->items, frames->count - 1, u->opts->max_cycle_frames, u->opts->max_callers);
    frames->items[n] = frames->items[frames->count - 1];
    *context = pk_counts_intern_context(u->counts, frames->items, n + 1);
    if (*context == PK_NO_ID) return pk_fail_nomem(err);
    if (is_inlined && !pk_map_put(&u->counts->inlined_contexts, *context, 1)) return pk_fail_nomem(err);
    return true;
}

/* `known` remembers the answers of one fold. */
static bool line_context(struct pk_unwinder *u, struct pk_map *known, uint32_t stack, uint32_t frame,
                         uint32_t *context, struct pk_error *err) {
    *context = EMPTY_CONTEXT;
    if (frame == PK_NO_ID) return true;
    struct pk_program_frame leaf = pk_program_frame(u->program, frame);
    uint32_t function =
        pk_program_intern_frame(u->program, (struct pk_program_frame){leaf.caller, leaf.name, 0, 0});
    if (function == PK_NO_ID) return pk_fail_nomem(err);
    uint64_t key = (uint64_t)stack << 32 | function, found = pk_map_get(known, key);
    *context = (uint32_t)found - 1;
    if (found) return true;
    if (!spell_out_context(u, stack, function, context, err)) return false;
    return pk_map_put(known, key, (uint64_t)*context + 1) || pk_fail_nomem(err);
}

/* Whether two frames are in one function, or in one inlined copy of it. The call site alone does not tell: in
 * `f(g(x))`, both calls may have the same line and discriminator. */
static bool are_in_one_body(const struct pk_program *program, uint32_t a, uint32_t b) {
    if (a == PK_NO_ID || b == PK_NO_ID) return false;
    struct pk_program_frame first = pk_program_frame(program, a), second = pk_program_frame(program, b);
    return first.caller == second.caller && first.name == second.name;
}

/* A range can pass in and out of inlined functions; each piece has a context of its own. */
static bool fold_line_range(struct pk_unwinder *u, struct pk_map *known, uint32_t stack, struct pk_edge range,
                            uint64_t count, struct pk_error *err) {
    const struct pk_code *code = &u->program->code;
    for (uint64_t first = range.from, next; first <= range.to; first = next) {
        uint64_t last = first;
        uint32_t frame, next_frame, context;
        if (!pk_program_frame_at(u->program, first, &frame, err)) return false;
        for (; (next = pk_code_seek(code, last + 1, range.to + 1)) <= range.to; last = next) {
            if (!pk_program_frame_at(u->program, next, &next_frame, err)) return false;
            if (!are_in_one_body(u->program, frame, next_frame)) break;
        }
        if (!line_context(u, known, stack, frame, &context, err)) return false;
        uint32_t piece = pk_edges_number(&u->steps->ranges, code, first, last);
        if (!add_count(&u->ranges_by_context, context, piece, count)) return pk_fail_nomem(err);
    }
    return true;
}

static bool fold_range(struct pk_unwinder *u, struct pk_map *known, uint32_t stack, uint32_t range,
                       uint64_t count, struct pk_error *err) {
    if (!u->program->uses_probes)
        return fold_line_range(u, known, stack, u->steps->ranges.list.items[range], count, err);
    return add_count(&u->ranges_by_context, probe_context(u, stack), range, count) || pk_fail_nomem(err);
}

static bool fold_branch(struct pk_unwinder *u, struct pk_map *known, uint32_t stack, uint32_t branch,
                        uint64_t count, struct pk_error *err) {
    uint32_t frame = PK_NO_ID, context;
    if (u->program->uses_probes) {
        context = probe_context(u, stack);
    } else {
        uint64_t from = u->steps->branches.list.items[branch].from;
        if (from != PK_OUTSIDE_CODE && !pk_program_frame_at(u->program, from, &frame, err)) return false;
        if (!line_context(u, known, stack, frame, &context, err)) return false;
    }
    return add_count(&u->branches_by_context, context, branch, count) || pk_fail_nomem(err);
}

/* A step is counted under the stack of its range. Its branch has the stack before that. */
static bool fold_step(struct pk_unwinder *u, struct pk_map *known, struct pk_map_slot slot,
                      struct pk_error *err) {
    uint32_t stack = (uint32_t)(slot.key >> 32), number = (uint32_t)slot.key;
    const struct pk_step *step = &u->steps->list.items[number];
    const struct pk_step_effect *effect = &u->effects.items[number];
    if (effect->has_range && !fold_range(u, known, stack, step->range, slot.value, err)) return false;
    if (step->branch == PK_NO_ID) return true;
    stack = effect->has_source ? undo_step(u, stack, effect) : EMPTY_STACK;
    if (stack == PK_NO_ID) return pk_fail_nomem(err);
    return fold_branch(u, known, stack, step->branch, slot.value, err);
}

static bool fold(struct pk_unwinder *u, struct pk_error *err) {
    struct pk_map known = {0}, *sums = &u->steps_by_stack;
    bool ok = true;
    for (size_t i = 0; ok && i < sums->capacity; i++)
        if (sums->slots[i].value) ok = fold_step(u, &known, sums->slots[i], err);
    pk_map_deinit(&known);
    pk_map_clear(sums);
    pk_map_clear(&u->children);
    u->nodes.count = 0;
    return ok;
}

static bool start_trie(struct pk_unwinder *u) {
    if (!pk_vec_reserve(&u->nodes, 2)) return false;
    u->nodes.items[EMPTY_STACK] = (struct pk_stack_node){.context = EMPTY_CONTEXT};
    u->nodes.items[LOST_STACK] = (struct pk_stack_node){.call = PK_OUTSIDE_CODE, .context = EMPTY_CONTEXT};
    u->nodes.count = 2;
    return true;
}

bool pk_unwind(struct pk_unwinder *unwinder, const struct pk_perf_sample *sample, struct pk_error *err) {
    if (unwinder->nodes.count == 0 && !start_trie(unwinder)) return pk_fail_nomem(err);
    if (!learn_new_steps(unwinder)) return pk_fail_nomem(err);
    uint32_t stack = sampled_stack(unwinder, sample->frames, sample->n_frames);
    if (!count_steps(unwinder, stack, sample->count)) return pk_fail_nomem(err);

    /* The limit grows with the result, so that a program with many contexts is not folded again and again. */
    size_t n_unfolded = unwinder->steps_by_stack.count + unwinder->nodes.count;
    if (n_unfolded < PK_MAX(MAX_UNFOLDED_COUNTS, unwinder->ranges_by_context.sums.count)) return true;
    return fold(unwinder, err);
}

static bool hand_over(struct pk_counts *counts, pk_counted_list *to, struct pk_unwound_counts *from,
                      const struct pk_edges *edges, struct pk_error *err) {
    if (!complete_sums(from)) return pk_fail_nomem(err);
    for (size_t i = 0; i < from->sums.capacity; i++) {
        struct pk_map_slot slot = from->sums.slots[i];
        if (!slot.value) continue;
        const struct pk_edge *edge = &edges->list.items[(uint32_t)slot.key];
        struct pk_counted item = {edge->from, edge->to, slot.value, (uint32_t)(slot.key >> 32)};
        if (!pk_counts_add(counts, to, item, err)) return false;
    }
    return true;
}

bool pk_unwinder_finish(struct pk_unwinder *unwinder, struct pk_error *err) {
    struct pk_counts *counts = unwinder->counts;
    const struct pk_steps *steps = unwinder->steps;
    if (!fold(unwinder, err)) return false;
    if (!hand_over(counts, &counts->ranges, &unwinder->ranges_by_context, &steps->ranges, err)) return false;
    return hand_over(counts, &counts->branches, &unwinder->branches_by_context, &steps->branches, err);
}

void pk_unwinder_deinit(struct pk_unwinder *unwinder) {
    pk_map_deinit(&unwinder->steps_by_stack);
    pk_map_deinit(&unwinder->ranges_by_context.sums);
    pk_map_deinit(&unwinder->branches_by_context.sums);
    pk_vec_deinit(&unwinder->nodes);
    pk_map_deinit(&unwinder->children);
    pk_vec_deinit(&unwinder->effects);
    pk_vec_deinit(&unwinder->scratch);
}
