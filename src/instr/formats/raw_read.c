/* Reads a raw file into records. A merge has a faster way, which never makes them: see raw_merge.h. */
#include "instr/formats/file.h"
#include "instr/formats/raw_run.h"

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

static bool add_record(struct reader *r, const struct pk_raw_layout *layout, size_t index,
                       struct pk_site_walk *walk) {
    struct pk_arena *arena = &r->file->arena;
    struct pk_raw_function f = pk_raw_layout_function(layout, index);
    struct pk_instr_record record = {
        .name = pk_name_text(layout->names[index]),
        .name_hash = f.name_hash,
        .hash = f.hash,
        .counters =
            pk_arena_copy(arena, r->counts.counters.items + f.first_counter, f.n_counters, sizeof(uint64_t)),
        .n_counters = f.n_counters,
    };
    if (!record.counters || !pk_record_take_sites(&record, f.n_sites, walk, arena)) return false;
    if (f.bitmap_size) {
        if (!pk_record_add_bitmap(&record, f.bitmap_size, arena)) return false;
        memcpy(record.extras->bitmap, r->counts.bitmaps.items + f.first_bitmap_byte, f.bitmap_size);
    }
    if (layout->header.uniform.size) {
        if (!pk_record_extras(&record, arena)) return false;
        record.extras->uniform =
            pk_arena_copy(arena, r->counts.uniform.items + f.first_uniform, f.n_counters, sizeof(uint64_t));
        if (!record.extras->uniform) return false;
    }
    return pk_vec_push(&r->records, record);
}

static bool append_all(pk_strs *to, const pk_strs *from) {
    for (size_t i = 0; i < from->count; i++)
        if (!pk_vec_push(to, from->items[i])) return false;
    return true;
}

static bool add_module(struct reader *r, struct pk_raw_layout *layout) {
    struct pk_instr_file *file = r->file;
    struct pk_site_walk walk = pk_site_walk_start(&r->sites);
    for (size_t i = 0; i < layout->header.n_records; i++)
        if (!add_record(r, layout, i, &walk)) return false;
    pk_arena_adopt(&file->arena, &layout->arena);
    return append_all(&file->binary_ids, &layout->binary_ids) &&
           append_all(&file->vtable_names, &layout->vtable_names) &&
           pk_raw_counts_add_timestamps(&r->counts, layout, &r->timestamps);
}

static bool read_module(struct reader *r, uint64_t *offset) {
    struct pk_raw_header header;
    if (!pk_raw_header_read(&header, r->in, *offset, r->file->correlator, r->err)) return false;
    if (*offset == 0) r->file->version = header.format->version;
    if (!pk_raw_add_flags(&r->file->flags, r->records.count > 0, &header, r->err)) return false;
    if (!pk_vec_reserve(&r->targets.addresses, header.n_records + 1)) return pk_fail_nomem(r->err);

    struct pk_raw_layout layout;
    bool ok = pk_raw_layout_load(&layout, &header, r->in, r->err) &&
              pk_raw_layout_find_names(&layout, &r->names, r->err);
    if (ok) pk_raw_layout_own_addresses(&layout, r->targets.addresses.items);
    r->sites.sizes.count = r->sites.values.count = 0;
    ok = ok && pk_raw_counts_read(&r->counts, &header, r->in, r->err) &&
         (r->file->keep_impossible_counts || pk_raw_counts_check(&r->counts, &layout, &header, r->err)) &&
         pk_raw_values_read(&r->sites, &r->targets, &layout, &header, r->in, offset, r->err) &&
         (add_module(r, &layout) || pk_fail_nomem(r->err));
    pk_raw_layout_deinit(&layout);
    return ok && pk_raw_skip_padding(r->in, offset, r->err);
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
    struct reader r = {.file = file, .in = in, .names = PK_NAME_TABLE_INIT, .err = err};
    bool ok = true;
    for (uint64_t offset = 0; ok && offset < in->size;) ok = read_module(&r, &offset);
    ok = ok && finish(&r);
    pk_vec_deinit(&r.records);
    pk_name_table_deinit(&r.names);
    pk_raw_counts_deinit(&r.counts);
    pk_raw_targets_deinit(&r.targets);
    pk_flat_sites_deinit(&r.sites);
    pk_vec_deinit(&r.timestamps);
    return ok;
}
