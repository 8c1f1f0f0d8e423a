/* Adds inputs to a heap profile, and sums it up.
 *
 * Each input's allocations stay apart, even where their stacks are the same, as they do in LLVM: the compiler
 * then takes a stack as cold only if it was cold in every run. Calls are united. */
#include "memprof/model.h"

enum {
    COIN_LAG = 3,
    COIN_WARM_UP_TOSSES = 310,
};

/* The suffix must be followed by no further dot. */
static struct pk_str without_suffix(struct pk_str name, struct pk_str suffix) {
    struct pk_str rest, number;
    if (!pk_str_cut_last(name, '.', &rest, &number) || rest.len < suffix.len) return name;
    size_t length = rest.len - suffix.len;
    return pk_str_equal(pk_str_slice(rest, length, rest.len), suffix) ? pk_str_slice(rest, 0, length) : name;
}

struct pk_str pk_heap_canonical_name(struct pk_str name) {
    return without_suffix(without_suffix(name, PK_STR(".llvm")), PK_STR(".part"));
}

uint32_t pk_heap_intern_frame(pk_memprof *profile, struct pk_heap_frame frame) {
    char bytes[PK_HEAP_FRAME_BYTES];
    pk_store_le64(bytes, frame.guid);
    pk_store_le32(bytes + 8, frame.line_offset);
    pk_store_le32(bytes + 12, frame.column);
    bytes[16] = frame.is_inlined;
    return pk_intern(&profile->frames, (struct pk_str){bytes, sizeof bytes});
}

void pk_heap_begin_input(pk_memprof *profile) {
    struct pk_heap_stage *stage = &profile->stage;
    stage->entries.count = stage->data.count = 0;
    stage->has_summary = false;
}

static bool toss(struct pk_heap_coin *coin) {
    size_t n = PK_COUNT_OF(coin->words);
    uint32_t sum = coin->words[(coin->next + COIN_LAG) % n] += coin->words[coin->next];
    coin->next = (coin->next + 1) % n;
    return sum >> 1 & 1;
}

static void seed_coin(struct pk_heap_coin *coin, uint32_t seed) {
    coin->words[0] = seed;
    for (size_t i = 1; i < PK_COUNT_OF(coin->words); i++) {
        int64_t word = INT64_C(16807) * (int32_t)coin->words[i - 1] % INT32_MAX;
        coin->words[i] = (uint32_t)(word < 0 ? word + INT32_MAX : word);
    }
    for (int i = 0; i < COIN_WARM_UP_TOSSES; i++) toss(coin);
}

/* Function by function, which is the order of llvm-profdata's draws. False when memory is out. */
static bool randomize_hotness(pk_memprof *profile) {
    if (profile->n_inputs == 1) seed_coin(&profile->coin, profile->opts.random_hotness_seed);
    for (size_t f = 0; f < profile->functions.count; f++) {
        const struct pk_heap_function *function = &profile->functions.items[f];
        if (function->last_input != profile->n_inputs) continue;
        for (size_t i = function->n_earlier_allocations; i < function->allocations.count; i++) {
            struct pk_heap_allocation *allocation = &function->allocations.items[i];
            struct pk_heap_stats *stats = pk_arena_copy(&profile->arena, allocation->stats, 1, sizeof *stats);
            if (!stats) return false;
            bool is_cold = toss(&profile->coin);
            pk_heap_set(stats, PK_HEAP_TOTAL_DENSITY, is_cold ? 0 : UINT64_MAX);
            pk_heap_set(stats, PK_HEAP_TOTAL_LIFETIME, is_cold ? UINT64_MAX : 0);
            allocation->stats = stats;
        }
    }
    return true;
}

/* NULL when memory is out. */
static struct pk_heap_function *function_for(pk_memprof *profile, uint64_t guid) {
    if (!pk_vec_reserve(&profile->functions, 1)) return NULL;
    uint64_t *number = pk_map_at(&profile->function_by_guid, guid);
    if (!number) return NULL;
    if (*number == 0) {
        profile->functions.items[profile->functions.count] = (struct pk_heap_function){.guid = guid};
        *number = ++profile->functions.count;
    }
    struct pk_heap_function *function = &profile->functions.items[*number - 1];
    if (function->last_input != profile->n_inputs) {
        function->last_input = profile->n_inputs;
        function->n_earlier_allocations = function->allocations.count;
        function->n_earlier_calls = function->calls.count;
    }
    return function;
}

static bool unite_callees(pk_memprof *profile, struct pk_heap_call *call, const struct pk_heap_call *more) {
    struct pk_map known = {0};
    PK_VEC(uint64_t) callees = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < (size_t)call->n_callees + more->n_callees; i++) {
        uint64_t guid = i < call->n_callees ? call->callees[i] : more->callees[i - call->n_callees];
        ok = pk_map_get(&known, guid) || (pk_map_put(&known, guid, true) && pk_vec_push(&callees, guid));
    }
    if (ok && callees.count > call->n_callees) {
        call->callees = pk_arena_copy(&profile->arena, callees.items, callees.count, sizeof *callees.items);
        call->n_callees = (uint32_t)callees.count;
    }
    pk_map_deinit(&known);
    pk_vec_deinit(&callees);
    return ok && call->callees;
}

/* One input may repeat a call, as when a loop is unrolled. That is kept, as in LLVM. */
static bool add_call(pk_memprof *profile, struct pk_heap_function *function,
                     const struct pk_heap_call *call) {
    profile->has_callees |= call->n_callees > 0;
    uint64_t place = (uint64_t)(function - profile->functions.items) << 32 | call->stack;
    uint64_t *number = pk_map_at(&profile->call_by_place, place);
    if (!number) return false;
    if (*number == 0) *number = function->calls.count + 1;
    if (*number > function->n_earlier_calls) return pk_vec_push(&function->calls, *call);
    return call->n_callees == 0 || unite_callees(profile, &function->calls.items[*number - 1], call);
}

static bool add_entry(pk_memprof *profile, const struct pk_heap_entry *entry) {
    struct pk_heap_function *function = function_for(profile, entry->guid);
    if (!function) return false;
    if (entry->is_call) return add_call(profile, function, &entry->call);
    return !entry->stats ||
           pk_vec_push(&function->allocations, (struct pk_heap_allocation){entry->call.stack, entry->stats});
}

bool pk_heap_commit(pk_memprof *profile, struct pk_error *err) {
    const struct pk_heap_stage *stage = &profile->stage;
    profile->fields = profile->n_inputs++ ? profile->fields & stage->fields : stage->fields;
    profile->compiler_fields = PK_MAX(profile->compiler_fields, stage->compiler_fields);
    for (size_t i = 0; i < stage->entries.count; i++)
        if (!add_entry(profile, &stage->entries.items[i])) return pk_fail_nomem(err);
    return (pk_data_access_add(&profile->data, &stage->data) &&
            (!profile->opts.random_hotness_seed || randomize_hotness(profile))) ||
           pk_fail_nomem(err);
}

/* In single precision, as the compiler does it. Lifetimes are in milliseconds. */
static void count_context(struct pk_heap_summary *summary, const struct pk_heap_stats *stats,
                          const struct pk_heap_thresholds *limits) {
    float count = (float)pk_heap_get(stats, PK_HEAP_ALLOC_COUNT);
    float density = (float)pk_heap_get(stats, PK_HEAP_TOTAL_DENSITY) / count / 100;
    float lifetime = (float)pk_heap_get(stats, PK_HEAP_TOTAL_LIFETIME) / count;
    bool is_cold =
        density < (float)limits->cold_density && lifetime >= (float)limits->cold_lifetime_seconds * 1000;
    bool is_hot = !is_cold && limits->finds_hot && density > (float)limits->hot_density;
    summary->words[PK_HEAP_N_CONTEXTS]++;
    summary->words[PK_HEAP_N_COLD] += is_cold;
    summary->words[PK_HEAP_N_HOT] += is_hot;
    uint64_t *max_size = &summary->words[is_cold  ? PK_HEAP_MAX_COLD_SIZE
                                         : is_hot ? PK_HEAP_MAX_HOT_SIZE
                                                  : PK_HEAP_MAX_WARM_SIZE];
    *max_size = PK_MAX(*max_size, pk_heap_get(stats, PK_HEAP_TOTAL_SIZE));
}

/* A stack counts once, by its first allocation, since inlining puts one in several functions. */
bool pk_heap_summarize(const pk_memprof *profile, struct pk_heap_summary *summary) {
    *summary = (struct pk_heap_summary){0};
    bool *is_counted = calloc(profile->stacks.strings.count + 1, sizeof *is_counted);
    if (!is_counted) return false;
    for (size_t f = 0; f < profile->functions.count; f++) {
        const struct pk_heap_function *function = &profile->functions.items[f];
        for (size_t i = 0; i < function->allocations.count; i++) {
            const struct pk_heap_allocation *allocation = &function->allocations.items[i];
            if (!is_counted[allocation->stack])
                count_context(summary, allocation->stats, &profile->thresholds);
            is_counted[allocation->stack] = true;
        }
    }
    free(is_counted);
    return true;
}
