#include "instr/formats/value_data.h"

enum {
    KIND_HEADER_BYTES = 8,
    VALUE_BYTES = 16,
};

static uint64_t sum_of_bytes(uint64_t word) {
    uint64_t pairs = (word & 0x00ff00ff00ff00ff) + (word >> 8 & 0x00ff00ff00ff00ff);
    return pairs * 0x0001000100010001 >> 48;
}

static bool read_sites(struct pk_cursor *block, uint32_t n_sites, struct pk_flat_sites *flat) {
    const uint8_t *sizes = pk_cursor_take(block, pk_round_up(n_sites, 8), 1, "the value sites");
    if (!sizes) return false;
    if (!pk_vec_reserve(&flat->sizes, pk_round_up(n_sites, 8))) return pk_fail_nomem(block->err);
    size_t n_values = 0;
    // Eight at a time, which is mostly all: a loop of the exact length would be mispredicted.
    for (size_t i = 0; i < n_sites; i += 8) {
        memcpy(flat->sizes.items + flat->sizes.count + i, sizes + i, 8);
        n_values += sum_of_bytes(pk_load_le64(sizes + i) << 8 * (8 - PK_MIN(n_sites - i, 8)));
    }
    flat->sizes.count += n_sites;

    const uint8_t *next = pk_cursor_take(block, n_values, VALUE_BYTES, "the values");
    if (!next) return false;
    if (!pk_vec_reserve(&flat->values, n_values)) return pk_fail_nomem(block->err);
    for (size_t i = 0; i < n_values; i++, next += VALUE_BYTES)
        flat->values.items[flat->values.count++] =
            (struct pk_instr_value){pk_load64(next, block->swap), pk_load64(next + 8, block->swap)};
    return true;
}

bool pk_value_block_read(struct pk_cursor *c, struct pk_flat_sites *flat, struct pk_value_census *census) {
    *census = (struct pk_value_census){0};
    uint32_t size = pk_cursor_u32(c, "the value data");
    uint32_t n_kinds = pk_cursor_u32(c, "the value data");
    if (size < PK_VALUE_BLOCK_HEADER_BYTES || size % 8 || n_kinds > PK_VALUE_KINDS)
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: value data cannot have %u bytes and %u kinds",
                              size, n_kinds);
    struct pk_cursor block = pk_cursor_part(c, size - PK_VALUE_BLOCK_HEADER_BYTES, "the value data");

    for (uint32_t lowest_kind = 0; n_kinds > 0; n_kinds--) {
        uint32_t kind = pk_cursor_u32(&block, "a value kind");
        uint32_t n = pk_cursor_u32(&block, "a value kind");
        if (kind < lowest_kind || kind >= PK_VALUE_KINDS)
            return pk_cursor_fail(&block, PK_ERR_MALFORMED,
                                  "damaged: value kind %u is unknown or out of order", kind);
        size_t n_before = flat->values.count;
        if (!read_sites(&block, n, flat)) return false;
        census->n_sites[kind] = n;
        census->n_values[kind] = (uint32_t)(flat->values.count - n_before);
        lowest_kind = kind + 1;
    }
    // Bytes may be left: LLVM skips them, and profkit's runtime keeps its spare room there.
    return !block.failed;
}

bool pk_record_take_sites(struct pk_instr_record *record, const uint32_t n_sites[PK_VALUE_KINDS],
                          struct pk_site_walk *walk, struct pk_arena *arena) {
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        if (n_sites[kind] == 0) continue;
        struct pk_instr_site *sites = pk_record_add_sites(record, kind, n_sites[kind], arena);
        if (!sites) return false;
        for (uint32_t i = 0; i < n_sites[kind]; i++) {
            sites[i] = pk_site_walk_next(walk);
            sites[i].values =
                pk_arena_copy(arena, sites[i].values, sites[i].n_values, sizeof *sites[i].values);
            if (!sites[i].values) return false;
        }
    }
    return true;
}

void pk_flat_sites_deinit(struct pk_flat_sites *flat) {
    pk_vec_deinit(&flat->sizes);
    pk_vec_deinit(&flat->values);
}

uint64_t pk_value_block_size(const struct pk_instr_record *record) {
    uint64_t size = PK_VALUE_BLOCK_HEADER_BYTES;
    for (unsigned kind = 0; record->extras && kind < PK_VALUE_KINDS; kind++) {
        uint32_t n_sites = record->extras->n_sites[kind];
        if (n_sites) size += KIND_HEADER_BYTES + pk_round_up(n_sites, 8);
        for (uint32_t i = 0; i < n_sites; i++) size += VALUE_BYTES * record->extras->sites[kind][i].n_values;
    }
    return size;
}

void pk_value_block_write(struct pk_buffer *out, const struct pk_instr_record *record) {
    uint32_t n_kinds = 0;
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) n_kinds += pk_record_site_count(record, kind) > 0;
    pk_put_le32(out, (uint32_t)pk_value_block_size(record));
    pk_put_le32(out, n_kinds);

    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        uint32_t n_sites = pk_record_site_count(record, kind);
        if (n_sites == 0) continue;
        const struct pk_instr_site *sites = record->extras->sites[kind];
        pk_put_le32(out, kind);
        pk_put_le32(out, n_sites);
        for (uint32_t i = 0; i < n_sites; i++) pk_put_char(out, (char)sites[i].n_values);
        pk_put_repeated(out, 0, -n_sites % 8);
        for (uint32_t i = 0; i < n_sites; i++) {
            for (uint32_t v = 0; v < sites[i].n_values; v++) {
                pk_put_le64(out, sites[i].values[v].value);
                pk_put_le64(out, sites[i].values[v].count);
            }
        }
    }
}
