#include "instr/merging/landmarks.h"

#include <string.h>

/* The records of a name share its text. */
static size_t count_before(const pk_landmarks *landmarks, const struct pk_instr_record *records,
                           const char *name, uint64_t hash) {
    size_t low = 0, high = landmarks->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct pk_instr_record *record = &records[landmarks->items[middle] - 1];
        if (record->name.ptr == name ? record->hash < hash : (uintptr_t)record->name.ptr < (uintptr_t)name)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t pk_landmarks_skip(pk_landmarks *landmarks, const struct pk_instr_record *records, uint32_t at,
                           uint64_t hash) {
    const struct pk_instr_record *start = &records[at - 1];
    size_t place = count_before(landmarks, records, start->name.ptr, hash);
    const struct pk_instr_record *nearest = place ? &records[landmarks->items[place - 1] - 1] : start;
    if (nearest->name.ptr == start->name.ptr && nearest->hash > start->hash) at = landmarks->items[place - 1];

    for (uint32_t n_steps = 1, next; (next = records[at - 1].next) && records[next - 1].hash < hash;
         n_steps++) {
        at = next;
        if (n_steps % PK_STEPS_BETWEEN_LANDMARKS || !pk_vec_reserve(landmarks, 1)) continue;
        uint32_t *slot = landmarks->items + place;
        memmove(slot + 1, slot, (landmarks->count++ - place++) * sizeof *slot);
        *slot = at;
    }
    return at;
}
