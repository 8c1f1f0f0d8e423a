/* Reads a raw file into records. A merge has a faster way, which never makes them: see raw_merge.h. */
#include "instr/formats/raw_run.h"
#include "instr/formats/read.h"

struct reader {
    struct pk_instr_file *file;
    struct pk_input *in;
    pk_instr_records records;
    struct pk_name_table names;
    struct pk_raw_counts counts;
    struct pk_raw_targets targets;
    struct pk_flat_sites sites;
    pk_raw_timestamps timestamps;
    struct pk_error *err;
};

/* Gives the record its counts from the run. False when memory is out, here and in the next one. */
static bool take_counts(struct reader *r, const struct pk_raw_layout *layout, const struct pk_raw_function *f,
                        struct pk_site_walk *walk, struct pk_instr_record *record) {
    struct pk_arena *arena = &r->file->arena;
    const struct pk_raw_counts *counts = &r->counts;
    memcpy(record->counters, counts->counters.items + f->first_counter, f->n_counters * sizeof(uint64_t));
    if (!pk_record_take_sites(record, f->n_sites, walk, arena)) return false;
    if (f->bitmap_size)
        memcpy(record->extras->bitmap, counts->bitmaps.items + f->first_bitmap_byte, f->bitmap_size);
    if (layout->header.uniform.size == 0) return true;
    if (!pk_record_extras(record, arena)) return false;
    record->extras->uniform =
        pk_arena_copy(arena, counts->uniform.items + f->first_uniform, f->n_counters, sizeof(uint64_t));
    return record->extras->uniform != NULL;
}

/* Without a walk through the run's value sites, the record has the function's shape but no counts. */
static bool add_record(struct reader *r, const struct pk_raw_layout *layout, const struct pk_raw_function *f,
                       struct pk_str name, struct pk_site_walk *walk) {
    struct pk_arena *arena = &r->file->arena;
    struct pk_instr_record record = {
        .name = name,
        .name_hash = f->name_hash,
        .hash = f->hash,
        .counters = pk_arena_array(arena, uint64_t, f->n_counters),
        .n_counters = f->n_counters,
    };
    if (!record.counters) return false;
    if (f->bitmap_size && !pk_record_add_bitmap(&record, f->bitmap_size, arena)) return false;
    bool is_filled = walk ? take_counts(r, layout, f, walk, &record)
                          : pk_record_add_empty_sites(&record, f->n_sites, arena);
    return is_filled && pk_vec_push(&r->records, record);
}

static void skip_sites(struct pk_site_walk *walk, const struct pk_raw_function *f) {
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        for (uint32_t i = 0; i < f->n_sites[kind]; i++) pk_site_walk_next(walk);
}

/* A spoiled function gets no record at all, as one with zeros would tell a compiler that it is cold. */
static bool drop_spoiled(struct reader *r, const struct pk_raw_header *header,
                         const struct pk_raw_function *f, struct pk_str name, const uint64_t *impossible) {
    uint64_t *counters = r->counts.counters.items;
    struct pk_spoiled_function spoiled = {name, *impossible,
                                          header->counters.offset + 8 * (uint64_t)(impossible - counters)};
    if (r->file->impossible_counts == PK_IMPOSSIBLE_REFUSE) {
        pk_describe_spoiled(r->err, &spoiled);
        return false;
    }
    if (header->flags & PK_INSTR_TEMPORAL) counters[f->timestamp] = 0; // keeps it out of the trace
    return pk_vec_push(&r->file->spoiled, spoiled) || pk_fail_nomem(r->err);
}

static bool add_function(struct reader *r, const struct pk_raw_layout *layout, size_t index,
                         bool may_be_spoiled, struct pk_site_walk *walk) {
    struct pk_raw_function f = pk_raw_layout_function(layout, index);
    struct pk_str name = pk_name_text(layout->names[index]);
    enum pk_raw_role role = pk_raw_layout_role(layout, index);
    const uint64_t *impossible =
        may_be_spoiled ? pk_raw_find_impossible(r->counts.counters.items + f.first_counter, f.n_counters)
                       : NULL;
    if (role == PK_RAW_ORIGINAL && !impossible)
        return add_record(r, layout, &f, name, walk) || pk_fail_nomem(r->err);

    skip_sites(walk, &f);
    switch (role) {
    case PK_RAW_COPY: return true;
    case PK_RAW_UNUSED_RIVAL: return add_record(r, layout, &f, name, NULL) || pk_fail_nomem(r->err);
    default: return drop_spoiled(r, &layout->header, &f, name, impossible);
    }
}

static bool append_all(pk_strs *to, const pk_strs *from) {
    for (size_t i = 0; i < from->count; i++)
        if (!pk_vec_push(to, from->items[i])) return false;
    return true;
}

static bool add_module(struct reader *r, struct pk_raw_layout *layout) {
    struct pk_instr_file *file = r->file;
    bool may_be_spoiled =
        file->impossible_counts != PK_IMPOSSIBLE_KEEP && !pk_raw_counts_are_possible(&r->counts, layout);
    struct pk_site_walk walk = pk_site_walk_start(&r->sites);
    for (size_t i = 0; i < layout->header.n_records; i++)
        if (!add_function(r, layout, i, may_be_spoiled, &walk)) return false;

    pk_arena_adopt(&file->arena, &layout->arena);
    if (!append_all(&file->binary_ids, &layout->binary_ids)) return pk_fail_nomem(r->err);
    if (!append_all(&file->vtable_names, &layout->vtable_names)) return pk_fail_nomem(r->err);
    return pk_raw_counts_add_timestamps(&r->counts, layout, &r->timestamps) || pk_fail_nomem(r->err);
}

static bool read_run(struct reader *r, struct pk_raw_layout *layout, uint64_t *end) {
    if (!pk_raw_layout_find_names(layout, &r->names, r->err)) return false;
    pk_raw_layout_own_addresses(layout, r->targets.addresses.items);
    if (!pk_raw_counts_read(&r->counts, &layout->header, r->in, r->err)) return false;
    r->sites.sizes.count = r->sites.values.count = 0;
    if (!pk_raw_values_read(&r->sites, &r->targets, layout, &layout->header, r->counts.generation, r->in, end,
                            r->err))
        return false;
    return add_module(r, layout);
}

static bool read_module(struct reader *r, uint64_t *offset) {
    struct pk_raw_header header;
    if (!pk_raw_header_read(&header, r->in, *offset, r->file->correlator, r->err)) return false;
    if (*offset == 0) r->file->version = header.format->version;
    if (!pk_raw_add_flags(&r->file->flags, r->records.count > 0, &header, r->err)) return false;
    if (!pk_vec_reserve(&r->targets.addresses, header.n_records + 1)) return pk_fail_nomem(r->err);

    struct pk_raw_layout layout;
    bool ok = pk_raw_layout_load(&layout, &header, r->in, r->err);
    if (ok) ok = read_run(r, &layout, offset);
    pk_raw_layout_deinit(&layout);
    if (!ok) return false;
    return pk_raw_skip_padding(r->in, offset, r->err);
}

static bool finish(struct reader *r) {
    struct pk_instr_file *file = r->file;
    pk_arena_adopt(&file->arena, &r->names.arena);
    if (r->timestamps.count) {
        struct pk_instr_trace trace = pk_raw_trace(&r->timestamps, &file->arena);
        file->traces.n_seen = 1;
        if (!trace.name_hashes || !pk_vec_push(&file->traces.kept, trace)) return pk_fail_nomem(r->err);
    }
    // Only now are all the file's flags known.
    for (size_t i = 0; i < r->records.count; i++)
        if (!pk_instr_file_add(file, r->records.items[i], r->err)) return false;
    return true;
}

bool pk_raw_read(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err) {
    struct reader r = {.file = file, .in = in, .err = err};
    bool ok = true;
    for (uint64_t offset = 0; ok && offset < in->size;) ok = read_module(&r, &offset);
    if (ok) ok = finish(&r);
    pk_vec_deinit(&r.records);
    pk_name_table_deinit(&r.names);
    pk_raw_counts_deinit(&r.counts);
    pk_raw_targets_deinit(&r.targets);
    pk_flat_sites_deinit(&r.sites);
    pk_vec_deinit(&r.timestamps);
    return ok;
}

/* Nothing stores the size of a module's value data. It has a block for each record with value sites. */
static bool skip_values(const struct pk_raw_header *header, struct pk_input *in, uint64_t *end,
                        struct pk_error *err) {
    uint64_t n_blocks = 0;
    for (uint64_t i = 0; i < header->n_records; i++) {
        uint64_t offset = header->records.offset + i * header->record->size;
        const uint8_t *record = pk_input_view(in, offset, header->record->size, "the function records", err);
        if (!record) return false;
        unsigned any_sites = 0;
        for (unsigned kind = 0; kind < header->format->n_value_kinds; kind++)
            any_sites |= pk_load16(record + header->record->n_sites + 2 * kind, false);
        n_blocks += any_sites != 0;
    }
    for (*end = header->values_offset; n_blocks > 0; n_blocks--) {
        const uint8_t *block = pk_input_view(in, *end, PK_VALUE_BLOCK_HEADER_BYTES, "the value data", err);
        if (!block) return false;
        *end += PK_MAX(pk_load32(block, header->swap), PK_VALUE_BLOCK_HEADER_BYTES);
    }
    return pk_raw_skip_padding(in, end, err);
}

bool pk_raw_read_headers(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err) {
    for (uint64_t offset = 0; offset < in->size;) {
        struct pk_raw_header header;
        if (!pk_raw_header_read_as_stored(&header, in, offset, err)) return false;
        struct pk_cursor ids =
            pk_input_cursor(in, header.binary_ids.offset, header.binary_ids.size, "the binary ids", err);
        ids.swap = header.swap;
        if (!pk_read_binary_ids(ids, header.format->unpadded_ids, &file->binary_ids, &file->arena))
            return false;
        if (header.values_offset == in->size) break;
        if (!skip_values(&header, in, &offset, err)) return false;
    }
    return true;
}
