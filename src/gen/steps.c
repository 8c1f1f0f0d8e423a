/* The loop over a sample's branches only finds each step and adds to its count. What a step means is worked
 * out once, when it is new. A program mostly repeats steps that it took a moment ago, so a small table of
 * guesses finds nearly all of them, with no probing and within the cache. */
#include "gen/steps.h"

enum {
    GUESS_BITS = 16
};

static size_t guess_index(uint64_t from, uint64_t to, uint64_t next_source) {
    return (size_t)((from ^ to << 21 ^ next_source << 42) * 0x9e3779b97f4a7c15 >> (64 - GUESS_BITS));
}

static bool has_addresses(const struct pk_step *step, uint64_t from, uint64_t to, uint64_t next_source) {
    return step->from == from && step->to == to && step->next_source == next_source;
}

static bool add_step(struct pk_steps *steps, struct pk_step step) {
    const struct pk_code *code = steps->code;
    uint64_t from = pk_step_instruction(code, step.from), to = pk_step_instruction(code, step.to);
    uint64_t range_end = pk_step_instruction(code, step.next_source);
    step.touches_code = from != PK_OUTSIDE_CODE || to != PK_OUTSIDE_CODE;
    step.branch = step.range = PK_NO_ID;
    if (to != PK_OUTSIDE_CODE) {
        step.branch = pk_edges_number(&steps->branches, code, from, to);
        if (step.branch == PK_NO_ID) return false;
    }
    if (to != PK_OUTSIDE_CODE && range_end != PK_OUTSIDE_CODE) {
        step.range = pk_edges_number(&steps->ranges, code, to, range_end);
        if (step.range == PK_NO_ID) return false;
    }
    return steps->list.count < PK_NO_ID && pk_vec_push(&steps->list, step);
}

/* PK_NO_ID when memory is out. Steps whose hashes collide take the next free key. Inlined in the loop over
 * branches, this would take its registers. */
static __attribute__((noinline)) uint32_t find_or_add(struct pk_steps *steps, uint64_t from, uint64_t to,
                                                      uint64_t next_source) {
    const uint64_t addresses[] = {from, to, next_source};
    uint64_t key = pk_hash_bytes(addresses, sizeof addresses);
    for (uint64_t found; (found = pk_map_get(&steps->numbers, key)); key++)
        if (has_addresses(&steps->list.items[found - 1], from, to, next_source)) return (uint32_t)(found - 1);
    if (!add_step(steps, (struct pk_step){.from = from, .to = to, .next_source = next_source}))
        return PK_NO_ID;
    return pk_map_put(&steps->numbers, key, steps->list.count) ? (uint32_t)(steps->list.count - 1) : PK_NO_ID;
}

/* Every guess is step 0 at first, so there must be one. */
static bool start_guessing(struct pk_steps *steps) {
    if (find_or_add(steps, PK_PERF_OUTSIDE, PK_PERF_OUTSIDE, PK_NO_NEXT_SOURCE) == PK_NO_ID) return false;
    steps->guesses = calloc(1 << GUESS_BITS, sizeof *steps->guesses);
    return steps->guesses != NULL;
}

bool pk_steps_count(struct pk_steps *steps, const struct pk_perf_sample *sample) {
    steps->of_sample.count = 0;
    if (!steps->guesses && !start_guessing(steps)) return false;
    if (!pk_vec_reserve(&steps->of_sample, sample->n_branches)) return false;
    // In local variables, since a store to a count might change anything else as far as the compiler knows.
    const struct pk_perf_branch *branch = sample->branches, *end = branch + sample->n_branches;
    struct pk_step *list = steps->list.items;
    uint32_t *guesses = steps->guesses, *next = steps->of_sample.items;
    for (uint64_t count = sample->count, next_source = PK_NO_NEXT_SOURCE; branch != end; branch++) {
        uint64_t from = branch->from, to = branch->to;
        uint32_t *guess = &guesses[guess_index(from, to, next_source)], number = *guess;
        if (!has_addresses(&list[number], from, to, next_source)) {
            number = find_or_add(steps, from, to, next_source);
            if (number == PK_NO_ID) return false;
            *guess = number;
            list = steps->list.items;
        }
        list[number].count += count;
        if (!list[number].touches_code) continue;
        *next++ = number;
        next_source = from;
    }
    steps->of_sample.count = (size_t)(next - steps->of_sample.items);
    return true;
}

void pk_steps_finish(struct pk_steps *steps) {
    const struct pk_code *code = steps->code;
    for (size_t i = 0; i < steps->list.count; i++) {
        const struct pk_step *step = &steps->list.items[i];
        if (step->branch != PK_NO_ID) steps->branches.list.items[step->branch].count += step->count;
        if (step->range != PK_NO_ID) steps->ranges.list.items[step->range].count += step->count;
        uint8_t from = pk_code_mark(code, step->from), to = pk_code_mark(code, step->to);
        if (from == PK_MARK_NO_CODE || to == PK_MARK_NO_CODE) continue;
        steps->n_inner += step->count;
        if (to < PK_MARK_FIRST_INSTRUCTION || !pk_flow_is_transfer(pk_mark_flow(from)))
            steps->n_misplaced += step->count;
    }
}

void pk_steps_deinit(struct pk_steps *steps) {
    pk_vec_deinit(&steps->list);
    pk_vec_deinit(&steps->of_sample);
    pk_map_deinit(&steps->numbers);
    free(steps->guesses);
    pk_edges_deinit(&steps->ranges);
    pk_edges_deinit(&steps->branches);
}
