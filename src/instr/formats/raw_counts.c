/* Reads a module's counters, bitmaps and timestamps. */
#include "instr/formats/raw_run.h"

/* Years of counting on many cores. llvm-profdata draws the line at the same place. */
#define MAX_BELIEVABLE_COUNT (UINT64_C(1) << 56)

static bool read_words(uint64_t *words, struct pk_raw_section section, bool swap, struct pk_input *in,
                       struct pk_error *err) {
    if (!pk_input_copy(in, section.offset, section.size, words, "the counters", err)) return false;
    for (size_t i = 0; swap && i < section.size / 8; i++) words[i] = __builtin_bswap64(words[i]);
    return true;
}

static bool read_one_byte_counters(struct pk_raw_counts *counts, const struct pk_raw_header *header,
                                   struct pk_input *in, struct pk_error *err) {
    if (!pk_vec_reserve(&counts->stored_bytes, header->n_counters + 1)) return pk_fail_nomem(err);
    uint8_t *bytes = counts->stored_bytes.items;
    if (!pk_input_copy(in, header->counters.offset, header->counters.size, bytes, "the counters", err))
        return false;
    // The program clears a byte when it gets there.
    for (size_t i = 0; i < header->n_counters; i++) counts->counters.items[i] = bytes[i] == 0;
    return true;
}

static bool read_generation(struct pk_raw_generation *generation, const struct pk_raw_header *header,
                            struct pk_input *in, struct pk_error *err) {
    *generation = (struct pk_raw_generation){0};
    uint64_t note[2], offset = pk_round_up(header->records.offset + header->records.size, 8);
    if (offset + sizeof note > header->counters.offset) return true;
    if (!pk_input_copy(in, offset, sizeof note, note, "the padding", err)) return false;
    if (memcmp(note, "profkit2", 8) == 0) *generation = (struct pk_raw_generation){offset + 8, note[1]};
    return true;
}

bool pk_raw_counts_read(struct pk_raw_counts *counts, const struct pk_raw_header *header, struct pk_input *in,
                        struct pk_error *err) {
    if (!read_generation(&counts->generation, header, in, err)) return false;
    // One more than needed, so that no array is NULL.
    if (!pk_vec_reserve(&counts->counters, header->n_counters + 1) ||
        !pk_vec_reserve(&counts->bitmaps, header->bitmaps.size + 1) ||
        !pk_vec_reserve(&counts->uniform, header->uniform.size / 8 + 1))
        return pk_fail_nomem(err);
    if (header->counter_size == 1) {
        if (!read_one_byte_counters(counts, header, in, err)) return false;
    } else if (!read_words(counts->counters.items, header->counters, header->swap, in, err)) {
        return false;
    }
    if (!pk_input_copy(in, header->bitmaps.offset, header->bitmaps.size, counts->bitmaps.items, "the bitmaps",
                       err))
        return false;
    return read_words(counts->uniform.items, header->uniform, header->swap, in, err);
}

const uint64_t *pk_raw_find_impossible(const uint64_t *counters, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (counters[i] > MAX_BELIEVABLE_COUNT) return &counters[i];
    return NULL;
}

bool pk_raw_counts_are_possible(const struct pk_raw_counts *counts, const struct pk_raw_layout *layout) {
    const struct pk_raw_header *header = &layout->header;
    const uint64_t *counters = counts->counters.items;
    if (pk_kernels_for(pk_cpu_level())->combine_bits(counters, header->n_counters) <= MAX_BELIEVABLE_COUNT)
        return true;
    // The large word may be a timestamp, or belong to no function.
    for (size_t i = 0; i < header->n_records; i++) {
        if (pk_raw_layout_role(layout, i) != PK_RAW_ORIGINAL) continue;
        struct pk_raw_function f = pk_raw_layout_function(layout, i);
        if (pk_raw_find_impossible(counters + f.first_counter, f.n_counters)) return false;
    }
    return true;
}

bool pk_raw_counts_add_timestamps(const struct pk_raw_counts *counts, const struct pk_raw_layout *layout,
                                  pk_raw_timestamps *timestamps) {
    const struct pk_raw_header *header = &layout->header;
    for (size_t i = 0; header->flags & PK_INSTR_TEMPORAL && i < header->n_records; i++) {
        if (pk_raw_layout_role(layout, i) != PK_RAW_ORIGINAL) continue;
        struct pk_raw_function f = pk_raw_layout_function(layout, i);
        uint64_t time = header->counter_size == 1
                            ? pk_load64(counts->stored_bytes.items + f.timestamp, header->swap)
                            : counts->counters.items[f.timestamp];
        bool ran = time != 0 && time != UINT64_MAX;
        if (ran && !pk_vec_push(timestamps, (struct pk_keyed){time, f.name_hash})) return false;
    }
    return true;
}

void pk_raw_counts_deinit(struct pk_raw_counts *counts) {
    pk_vec_deinit(&counts->counters);
    pk_vec_deinit(&counts->stored_bytes);
    pk_vec_deinit(&counts->bitmaps);
    pk_vec_deinit(&counts->uniform);
}

static int by_time_then_name(const void *left, const void *right) {
    const struct pk_keyed *a = left, *b = right;
    return a->key != b->key ? PK_ORDER(a->key, b->key) : PK_ORDER(a->value, b->value);
}

struct pk_instr_trace pk_raw_trace(pk_raw_timestamps *timestamps, struct pk_arena *arena) {
    size_t n = timestamps->count;
    struct pk_instr_trace trace = {
        .weight = 1, .name_hashes = pk_arena_array(arena, uint64_t, n), .length = n};
    if (n) qsort(timestamps->items, n, sizeof *timestamps->items, by_time_then_name);
    for (size_t i = 0; trace.name_hashes && i < n; i++) trace.name_hashes[i] = timestamps->items[i].value;
    return trace;
}
