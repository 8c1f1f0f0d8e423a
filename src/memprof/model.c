/* Adds inputs to a heap profile.
 *
 * Each input's allocations stay apart, even where their stacks are the same, as they do in LLVM: the compiler
 * then takes a stack as cold only if it was cold in every run. Calls are united. */
#include "memprof/model.h"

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
        if (pk_map_get(&known, guid)) continue;
        ok = pk_map_put(&known, guid, true) && pk_vec_push(&callees, guid);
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
    if (!entry->stats) return true;
    return pk_vec_push(&function->allocations, (struct pk_heap_allocation){entry->call.stack, entry->stats});
}

bool pk_heap_add_stage(pk_memprof *profile) {
    const struct pk_heap_stage *stage = &profile->stage;
    profile->fields = profile->n_inputs ? profile->fields & stage->fields : stage->fields;
    profile->n_inputs++;
    profile->compiler_fields = PK_MAX(profile->compiler_fields, stage->compiler_fields);
    for (size_t i = 0; i < stage->entries.count; i++)
        if (!add_entry(profile, &stage->entries.items[i])) return false;
    return pk_data_access_add(&profile->data, &stage->data);
}
