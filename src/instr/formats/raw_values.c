/* Reads a module's value data, in which call targets and vtables are addresses of that one run. */
#include "instr/formats/raw_run.h"
#include "os/file.h"

enum {
    FILTER_BITS_LOG2 = 16,
    MAX_LIVE_READS = 20,
};

/* In `wanted`: no function has the address. Otherwise the value is a record's index plus two. */
#define NOT_FOUND 1

static size_t filter_bit(uint64_t address) {
    return (size_t)(address * 0x9e3779b97f4a7c15 >> (64 - FILTER_BITS_LOG2));
}

/* A run calls few of its functions indirectly. So instead of indexing every function by address, this indexes
 * the targets, and passes over the functions once, with a filter that turns most away at one load. */
static bool name_call_targets(struct pk_instr_value *values, struct pk_raw_targets *targets,
                              const struct pk_raw_layout *layout) {
    const size_t *places = targets->pending[PK_VALUE_CALL_TARGET].items;
    size_t n_values = targets->pending[PK_VALUE_CALL_TARGET].count;
    if (n_values == 0) return true;
    uint64_t filter[(1 << FILTER_BITS_LOG2) / 64] = {0};
    pk_map_clear(&targets->wanted);
    for (size_t i = 0; i < n_values; i++) {
        size_t bit = filter_bit(values[places[i]].value);
        filter[bit / 64] |= UINT64_C(1) << bit % 64;
        if (!pk_map_put(&targets->wanted, values[places[i]].value, NOT_FOUND)) return false;
    }
    const uint64_t *addresses = targets->addresses.items;
    for (size_t i = 0, n = layout->header.n_records; i < n; i++) {
        size_t bit = filter_bit(addresses[i]);
        if (!(filter[bit / 64] >> bit % 64 & 1) || addresses[i] == 0) continue;
        struct pk_map_slot *slot = pk_map_probe(&targets->wanted, addresses[i]);
        if (slot->value == NOT_FOUND) slot->value = i + 2;
    }
    for (size_t i = 0; i < n_values; i++) {
        uint64_t found = pk_map_get(&targets->wanted, values[places[i]].value);
        values[places[i]].value =
            found == NOT_FOUND ? 0 : pk_load64(pk_raw_layout_record(layout, found - 2), layout->header.swap);
    }
    return true;
}

/* A vtable record is {u64 name hash, pointer start, u32 size}. `sorted` has their starts and offsets. */
static uint64_t vtable_at(uint64_t address, const struct pk_keyed *sorted, size_t n, const uint8_t *section,
                          const struct pk_raw_header *header) {
    size_t n_at_or_below = 0;
    for (size_t above = n; n_at_or_below < above;) {
        size_t middle = n_at_or_below + (above - n_at_or_below) / 2;
        if (sorted[middle].key <= address)
            n_at_or_below = middle + 1;
        else
            above = middle;
    }
    if (n_at_or_below == 0) return 0;
    struct pk_keyed nearest = sorted[n_at_or_below - 1];
    const uint8_t *record = section + nearest.value;
    uint32_t size = pk_load32(record + (header->is_64_bit ? 16 : 12), header->swap);
    return address - nearest.key < size ? pk_load64(record, header->swap) : 0;
}

static bool name_vtables(struct pk_instr_value *values, struct pk_raw_targets *targets,
                         const struct pk_raw_header *header, struct pk_input *in, struct pk_error *err) {
    if (targets->pending[PK_VALUE_VTABLE].count == 0) return true;
    const uint8_t *section =
        pk_input_view(in, header->vtables.offset, header->vtables.size, "the vtables", err);
    if (!section) return false;
    targets->vtables.count = 0;
    for (uint64_t at = 0; at < header->vtables.size; at += pk_raw_vtable_size(header))
        if (!pk_vec_push(&targets->vtables,
                         (struct pk_keyed){pk_raw_load_pointer(header, section + at + 8), at}))
            return pk_fail_nomem(err);
    if (!pk_sort_keyed(targets->vtables.items, targets->vtables.count)) return pk_fail_nomem(err);
    for (size_t i = 0; i < targets->pending[PK_VALUE_VTABLE].count; i++) {
        struct pk_instr_value *value = &values[targets->pending[PK_VALUE_VTABLE].items[i]];
        value->value =
            vtable_at(value->value, targets->vtables.items, targets->vtables.count, section, header);
    }
    return true;
}

static bool list_addresses(struct pk_raw_targets *targets, size_t place,
                           const struct pk_value_census *census) {
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; place += census->n_values[kind++])
        for (uint32_t i = 0; kind != PK_VALUE_MEMOP_SIZE && i < census->n_values[kind]; i++)
            if (!pk_vec_push(&targets->pending[kind], place + i)) return false;
    return true;
}

static bool read_block(struct pk_flat_sites *sites, struct pk_raw_targets *targets,
                       const struct pk_raw_profiled *profiled, bool swap, struct pk_input *in,
                       uint64_t *offset, struct pk_error *err) {
    static const char *const what = "the value data";
    const uint8_t *start = pk_input_view(in, *offset, PK_VALUE_BLOCK_HEADER_BYTES, what, err);
    if (!start) return false;
    uint32_t size = PK_MAX(pk_load32(start, swap), PK_VALUE_BLOCK_HEADER_BYTES);
    start = pk_input_view(in, *offset, size, what, err);
    if (!start) return false;
    struct pk_cursor block = {start, size, .origin = *offset, .container = what, .swap = swap, .err = err};
    struct pk_value_census census;
    size_t first_value = sites->values.count;
    if (!pk_value_block_read(&block, sites, &census)) return false;
    uint32_t differences = 0;
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        differences |= census.n_sites[kind] ^ profiled->n_sites[kind];
    if (differences)
        return pk_fail_at(err, PK_ERR_MALFORMED, *offset,
                          "damaged: function record %u and its value data differ in the number of sites",
                          profiled->index);
    *offset += size;
    if (sites->values.count == first_value) return true;
    return list_addresses(targets, first_value, &census) || pk_fail_nomem(err);
}

static bool read_values(struct pk_flat_sites *sites, struct pk_raw_targets *targets,
                        const struct pk_raw_layout *layout, const struct pk_raw_header *header,
                        struct pk_input *in, uint64_t *end, struct pk_error *err) {
    *end = header->values_offset;
    if (*end == in->size)
        return pk_fail_at(
            err, PK_ERR_TRUNCATED, *end,
            "truncated: %s bytes, with none of the value data that the functions announce; if the "
            "program ran in continuous mode (%%c), build it with -mllvm -disable-vp",
            pk_grouped(in->size).text);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) targets->pending[kind].count = 0;
    for (size_t i = 0; i < layout->profiled.count; i++)
        if (!read_block(sites, targets, &layout->profiled.items[i], header->swap, in, end, err)) return false;
    if (!name_call_targets(sites->values.items, targets, layout)) return pk_fail_nomem(err);
    return name_vtables(sites->values.items, targets, header, in, err);
}

/* Asks the file itself, and not the input's window. Memory and pipes cannot change. */
static bool has_moved(struct pk_raw_generation *generation, const struct pk_input *in) {
    if (!generation->offset || !in->is_open) return false;
    uint64_t now;
    if (pk_os_read_at(in->fd, &now, sizeof now, generation->offset) != sizeof now) return false;
    bool differs = now != generation->number;
    generation->number = now;
    return differs;
}

bool pk_raw_values_read(struct pk_flat_sites *sites, struct pk_raw_targets *targets,
                        const struct pk_raw_layout *layout, const struct pk_raw_header *header,
                        struct pk_raw_generation generation, struct pk_input *in, uint64_t *end,
                        struct pk_error *err) {
    *end = header->values_offset;
    if (layout->profiled.count == 0) return true;
    size_t n_earlier_sites = sites->sizes.count, n_earlier_values = sites->values.count;
    for (int attempt = 0; attempt < MAX_LIVE_READS; attempt++) {
        bool ok = read_values(sites, targets, layout, header, in, end, err);
        if (!has_moved(&generation, in)) return ok;
        sites->sizes.count = n_earlier_sites;
        sites->values.count = n_earlier_values;
        if (!pk_input_refill(in, header->values_offset, PK_VALUE_BLOCK_HEADER_BYTES, "the value data", err))
            return false;
    }
    return pk_fail_at(err, PK_ERR_MALFORMED, header->values_offset,
                      "a running program keeps moving the value data; try again later");
}

void pk_raw_targets_deinit(struct pk_raw_targets *targets) {
    pk_vec_deinit(&targets->addresses);
    pk_map_deinit(&targets->wanted);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) pk_vec_deinit(&targets->pending[kind]);
    pk_vec_deinit(&targets->vtables);
}
