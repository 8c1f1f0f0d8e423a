#include "instr/merging/reservoir.h"

#include "base/num.h"

/* An input may claim any number of traces seen, and each one costs a draw. */
#define MAX_DRAWS (UINT64_C(1) << 26)

static uint64_t limit_of(uint64_t option, uint64_t usual) {
    return option == PK_NONE ? 0 : option ? option : usual;
}

void pk_reservoir_init(struct pk_reservoir *reservoir, uint64_t max_traces, uint64_t max_length) {
    reservoir->max_traces = limit_of(max_traces, 100);
    reservoir->max_length = limit_of(max_length, 10000);
    pk_random_init(&reservoir->random, PK_RANDOM_DEFAULT_SEED);
}

static bool replace(struct pk_instr_trace *slot, struct pk_instr_trace trace) {
    uint64_t *hashes = malloc(trace.length * sizeof *hashes);
    if (!hashes) return false;
    memcpy(hashes, trace.name_hashes, trace.length * sizeof *hashes);
    free(slot->name_hashes);
    *slot = (struct pk_instr_trace){trace.weight, hashes, trace.length};
    return true;
}

static size_t cut_and_drop_empty(struct pk_instr_trace *traces, size_t n, uint64_t max_length) {
    size_t n_left = 0;
    for (size_t i = 0; i < n; i++) {
        traces[i].length = PK_MIN(traces[i].length, max_length);
        if (traces[i].length) traces[n_left++] = traces[i];
    }
    return n_left;
}

static void shuffle(struct pk_instr_trace *traces, size_t n, struct pk_random *random) {
    for (size_t i = 0; i + 1 < n; i++) {
        size_t other = i + pk_random_next(random) % (n - i);
        struct pk_instr_trace moved = traces[i];
        traces[i] = traces[other];
        traces[other] = moved;
    }
}

bool pk_reservoir_offer(struct pk_reservoir *reservoir, struct pk_instr_traces *sample,
                        struct pk_instr_traces *offered) {
    struct pk_instr_trace *traces = offered->kept.items;
    size_t n = cut_and_drop_empty(traces, offered->kept.count, reservoir->max_length), n_taken = 0;
    if (n == 0) return true;
    bool saturated = false;
    sample->n_seen = pk_add_saturating(sample->n_seen, offered->n_seen, &saturated);

    for (; n_taken < n && sample->kept.count < reservoir->max_traces; n_taken++)
        if (!pk_vec_push(&sample->kept, (struct pk_instr_trace){0}) ||
            !replace(&sample->kept.items[sample->kept.count - 1], traces[n_taken]))
            return false;

    shuffle(traces + n_taken, n - n_taken, &reservoir->random);
    for (uint64_t position = sample->kept.count; n_taken < n && position < PK_MIN(offered->n_seen, MAX_DRAWS);
         position++) {
        uint32_t slot = pk_random_below(&reservoir->random, (uint32_t)position + 1);
        if (slot < sample->kept.count && !replace(&sample->kept.items[slot], traces[n_taken++])) return false;
    }
    return true;
}
