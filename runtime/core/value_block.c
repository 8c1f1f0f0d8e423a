/* Reading and writing one function's value data. value_block.h has the format. */
#include "value_block.h"

enum {
    BLOCK_HEADER_SIZE = 8,
    KIND_HEADER_SIZE = 8
};

static size_t kind_size(uint32_t n_sites) {
    return n_sites ? KIND_HEADER_SIZE + pk_rt_round_up(n_sites, 8) : 0;
}

size_t pk_rt_block_empty_size(const uint8_t *record) {
    size_t size = BLOCK_HEADER_SIZE;
    for (unsigned kind = 0; kind < pk_rt_module.format->n_value_kinds; kind++)
        size += kind_size(pk_rt_record_sites(record, kind));
    return size;
}

uint64_t pk_rt_all_empty_blocks_size(void) {
    uint64_t size = 0;
    if (!pk_rt_module_totals()->n_sites) return 0;
    for (size_t i = 0; i < pk_rt_module.n_records; i++)
        if (pk_rt_record_all_sites(pk_rt_record(i))) size += pk_rt_block_empty_size(pk_rt_record(i));
    return size;
}

unsigned pk_rt_site_kind(const uint8_t *record, uint32_t site) {
    unsigned kind = 0;
    while (kind + 1 < pk_rt_module.format->n_value_kinds && site >= pk_rt_record_sites(record, kind))
        site -= pk_rt_record_sites(record, kind++);
    return kind;
}

static uint32_t n_kinds(const uint8_t *record) {
    uint32_t n = 0;
    for (unsigned kind = 0; kind < pk_rt_module.format->n_value_kinds; kind++)
        n += pk_rt_record_sites(record, kind) != 0;
    return n;
}

struct pk_rt_block_writer pk_rt_block_begin(uint8_t *block, const uint8_t *record) {
    pk_rt_store32(block + 4, n_kinds(record));
    return (struct pk_rt_block_writer){.record = record, .block = block, .next = block + BLOCK_HEADER_SIZE};
}

static bool begin_next_kind(struct pk_rt_block_writer *writer) {
    while (writer->next_kind < pk_rt_module.format->n_value_kinds) {
        unsigned kind = writer->next_kind++;
        uint32_t n_sites = pk_rt_record_sites(writer->record, kind);
        if (!n_sites) continue;
        memset(writer->next, 0, kind_size(n_sites));
        pk_rt_store32(writer->next, kind);
        pk_rt_store32(writer->next + 4, n_sites);
        writer->n_entries = writer->next + KIND_HEADER_SIZE;
        writer->sites_left = n_sites - 1;
        writer->next += kind_size(n_sites);
        return true;
    }
    return false;
}

void pk_rt_block_next_site(struct pk_rt_block_writer *writer) {
    if (!writer->sites_left) {
        begin_next_kind(writer);
        return;
    }
    writer->sites_left--;
    writer->n_entries++;
}

uint8_t *pk_rt_block_add(struct pk_rt_block_writer *writer, uint64_t value, uint64_t count) {
    uint8_t *entry = writer->next;
    pk_rt_store64(entry, value);
    pk_rt_store64(entry + 8, count);
    writer->next += PK_RT_ENTRY_SIZE;
    ++*writer->n_entries;
    return entry + 8;
}

size_t pk_rt_block_end(struct pk_rt_block_writer *writer) {
    while (begin_next_kind(writer)) continue;
    return (size_t)(writer->next - writer->block);
}

bool pk_rt_block_read(const uint8_t *block, size_t size, const uint8_t *record, pk_rt_entry_visitor *visit,
                      void *context) {
    if (size < BLOCK_HEADER_SIZE || pk_rt_load32(block + 4) != n_kinds(record)) return false;
    size_t at = BLOCK_HEADER_SIZE;
    uint32_t site = 0;
    for (unsigned kind = 0; kind < pk_rt_module.format->n_value_kinds; kind++) {
        uint32_t n_sites = pk_rt_record_sites(record, kind);
        if (!n_sites) continue;
        if (kind_size(n_sites) > size - at || pk_rt_load32(block + at) != kind ||
            pk_rt_load32(block + at + 4) != n_sites)
            return false;
        const uint8_t *n_entries = block + at + KIND_HEADER_SIZE;
        at += kind_size(n_sites);
        for (uint32_t i = 0; i < n_sites; i++, site++) {
            size_t end = at + (size_t)n_entries[i] * PK_RT_ENTRY_SIZE;
            if (end > size) return false;
            for (; at < end; at += PK_RT_ENTRY_SIZE)
                if (visit) visit(context, kind, site, pk_rt_load64(block + at), pk_rt_load64(block + at + 8));
        }
    }
    return true;
}
