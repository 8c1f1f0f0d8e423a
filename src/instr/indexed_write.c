/* Writes an indexed profile. All sizes are worked out first, so that the output can be a pipe. */
#include <errno.h>

#include "instr/bucket_table.h"
#include "instr/indexed_format.h"
#include "instr/name_chunks.h"
#include "instr/summary.h"
#include "instr/value_data.h"
#include "instr/writer.h"

enum {
    SUMMARY_BYTES = 8 * (2 + PK_INDEXED_SUMMARY_FIELDS + 3 * PK_N_DEFAULT_CUTOFFS),
    PREFETCH_DISTANCE = 8,
};

struct plan {
    const struct pk_instr_writer *w;
    uint64_t flags;
    struct pk_instr_summary summaries[2]; /* of the ordinary and the context-sensitive records */
    struct pk_bucket_table table;
    const struct pk_instr_record **items; /* in file order */
    uint64_t buckets_size;
    struct pk_buffer sections[PK_INDEXED_SECTIONS];
};

static uint64_t uniformity_size(const struct pk_instr_record *record) {
    return record->extras && record->extras->uniform ? ((uint64_t)record->n_counters + 7) / 8 : 0;
}

static uint64_t data_size(const struct pk_instr_writer *w, const struct pk_instr_record *head) {
    uint64_t size = 0;
    for (const struct pk_instr_record *record = head; record;
         record = pk_instr_find_next(w->profile, record)) {
        size += 8 * (2 + (uint64_t)record->n_counters) +
                (record->extras ? pk_value_block_size(record) : PK_VALUE_BLOCK_HEADER_BYTES);
        if (w->version >= PK_INDEXED_BITMAPS) size += 8 * (1 + (uint64_t)pk_record_bitmap_size(record));
        if (w->version >= PK_INDEXED_UNIFORMITY) size += 8 + pk_round_up(uniformity_size(record), 8);
    }
    return size;
}

/* A counter's bit is set if nine tenths of its count were uniform. Spare bits are set too. */
static void write_uniformity(struct pk_buffer *out, const struct pk_instr_record *record) {
    uint64_t size = uniformity_size(record);
    pk_put_le64(out, size);
    for (uint64_t byte = 0; byte < size; byte++) {
        unsigned bits = 0xff;
        for (uint64_t i = 8 * byte; i < PK_MIN(8 * byte + 8, record->n_counters); i++)
            if (record->extras->uniform[i] < record->counters[i] - record->counters[i] / 10)
                bits &= ~(1u << i % 8);
        pk_put_char(out, (char)bits);
    }
    pk_put_repeated(out, 0, -size % 8);
}

static void write_record(struct pk_buffer *out, const struct pk_instr_record *record, uint32_t version) {
    uint8_t *words = pk_buffer_room(out, 8 * (2 + (size_t)record->n_counters));
    if (!words) return;
    pk_store_le64(words, record->hash);
    pk_store_le64(words + 8, record->n_counters);
    for (size_t i = 0; i < record->n_counters; i++) pk_store_le64(words + 16 + 8 * i, record->counters[i]);
    out->size += 8 * (2 + (size_t)record->n_counters);

    if (version >= PK_INDEXED_BITMAPS) {
        pk_put_le64(out, pk_record_bitmap_size(record));
        for (uint32_t i = 0; i < pk_record_bitmap_size(record); i++)
            pk_put_le64(out, record->extras->bitmap[i]);
    }
    if (version >= PK_INDEXED_UNIFORMITY) write_uniformity(out, record);
    if (record->extras)
        pk_value_block_write(out, record);
    else
        pk_put_le64(out, PK_VALUE_BLOCK_HEADER_BYTES);
}

static void write_item(const struct pk_instr_writer *w, const struct pk_instr_record *head) {
    pk_put_le64(w->out, head->name_hash);
    pk_put_le64(w->out, head->name.len);
    pk_put_le64(w->out, data_size(w, head));
    pk_put_str(w->out, head->name);
    for (const struct pk_instr_record *record = head; record; record = pk_instr_find_next(w->profile, record))
        write_record(w->out, record, w->version);
}

/* Items lie all over memory, so ask for each record early, and then for what it points to. */
static void prefetch_after(const struct plan *plan, size_t item) {
    if (item + 2 * PREFETCH_DISTANCE >= plan->w->heads.count) return;
    __builtin_prefetch(plan->items[item + 2 * PREFETCH_DISTANCE]);
    const struct pk_instr_record *soon = plan->items[item + PREFETCH_DISTANCE];
    __builtin_prefetch(soon->counters);
    __builtin_prefetch(soon->name.ptr);
    __builtin_prefetch(soon->name.ptr + soon->name.len / 2);
    __builtin_prefetch(soon->name.ptr + soon->name.len);
}

/* Notes each bucket's offset in the index on the way. */
static void write_buckets(struct plan *plan) {
    const struct pk_instr_writer *w = plan->w;
    struct pk_buffer *index = &plan->sections[PK_SECTION_BUCKET_INDEX];
    size_t n_written = 0;
    for (size_t bucket = 0; bucket < plan->table.n_buckets; bucket++) {
        uint32_t n = plan->table.first[bucket];
        if (n == 0) continue;
        pk_store_le64(index->bytes + 16 + 8 * bucket, pk_buffer_position(w->out));
        pk_put_le16(w->out, (uint16_t)n);
        for (; n > 0; n--, n_written++) {
            prefetch_after(plan, n_written);
            write_item(w, plan->items[n_written]);
        }
    }
    pk_put_repeated(w->out, 0, -pk_buffer_position(w->out) % 8);
}

/* Lists the items in file order, and leaves each bucket's number of items in place of its first. */
static void list_items(struct plan *plan) {
    const struct pk_instr_writer *w = plan->w;
    size_t n_listed = 0;
    for (size_t bucket = 0; bucket < plan->table.n_buckets; bucket++) {
        size_t start = n_listed;
        for (uint32_t item = plan->table.first[bucket]; item; item = plan->table.next[item])
            plan->items[n_listed++] = w->heads.items[w->by_name[item - 1]];
        plan->table.first[bucket] = (uint32_t)(n_listed - start);
        plan->buckets_size += n_listed > start ? 2 : 0;
        if (n_listed - start > UINT16_MAX) w->out->failure = EOVERFLOW;
    }
}

static bool plan_buckets(struct plan *plan) {
    const struct pk_instr_writer *w = plan->w;
    size_t n = w->heads.count;
    for (size_t i = 0; i < n; i++) {
        const struct pk_instr_record *head = w->heads.items[i];
        plan->buckets_size += PK_INDEXED_ITEM_HEADER_BYTES + head->name.len + data_size(w, head);
        // As in LLVM, the hash's bit decides even in a front-end profile, whose second summary is never
        // written.
        for (const struct pk_instr_record *record = head; record;
             record = pk_instr_find_next(w->profile, record))
            pk_instr_summary_add(&plan->summaries[pk_record_is_context_sensitive(record)], record, true);
    }
    uint32_t *hashes = malloc((n + 1) * sizeof *hashes);
    plan->items = malloc((n + 1) * sizeof *plan->items);
    for (size_t i = 0; hashes && i < n; i++) hashes[i] = (uint32_t)w->heads.items[w->by_name[i]]->name_hash;
    bool ok = hashes && plan->items && pk_bucket_table_build(&plan->table, hashes, n);
    free(hashes);
    if (!ok) return false;
    list_items(plan);

    struct pk_buffer *index = &plan->sections[PK_SECTION_BUCKET_INDEX];
    pk_put_le64(index, plan->table.n_buckets);
    pk_put_le64(index, n);
    pk_put_repeated(index, 0, 8 * plan->table.n_buckets);
    return true;
}

static bool plan_binary_ids(struct pk_buffer *section, const struct pk_interner *ids) {
    struct pk_str *sorted = pk_sorted_strings(ids);
    if (!sorted) return false;
    uint64_t size = 0;
    for (size_t i = 0; i < ids->strings.count; i++) size += 8 + pk_round_up(sorted[i].len, 8);
    pk_put_le64(section, size);
    for (size_t i = 0; i < ids->strings.count; i++) {
        pk_put_le64(section, sorted[i].len);
        pk_put_str(section, sorted[i]);
        pk_put_repeated(section, 0, -sorted[i].len % 8);
    }
    free(sorted);
    return true;
}

static bool plan_vtable_names(struct pk_buffer *section, const struct pk_instr_writer *w) {
    const struct pk_interner *names = &w->profile->vtable_names;
    struct pk_buffer chunk = {0};
    struct pk_str *sorted = pk_sorted_strings(names);
    if (sorted && w->opts->keep_vtable_names && names->strings.count)
        pk_name_chunk_write(&chunk, sorted, names->strings.count, !w->opts->uncompressed_vtable_names);
    pk_put_le64(section, chunk.size);
    pk_put_str(section, pk_buffer_str(&chunk));
    pk_put_repeated(section, 0, -chunk.size % 8);
    bool ok = sorted && !chunk.failure;
    pk_buffer_deinit(&chunk);
    free(sorted);
    return ok;
}

static void plan_traces(struct pk_buffer *section, const struct pk_instr_traces *traces) {
    pk_put_le64(section, traces->kept.count);
    pk_put_le64(section, traces->n_seen);
    for (size_t t = 0; t < traces->kept.count; t++) {
        const struct pk_instr_trace *trace = &traces->kept.items[t];
        pk_put_le64(section, trace->weight);
        pk_put_le64(section, trace->length);
        for (size_t i = 0; i < trace->length; i++) pk_put_le64(section, trace->name_hashes[i]);
    }
}

static bool plan_file(struct plan *plan) {
    const struct pk_instr_writer *w = plan->w;
    struct pk_buffer *sections = plan->sections;
    plan->flags = w->profile->flags & ~(w->version < PK_INDEXED_TRACES ? PK_INSTR_TEMPORAL : 0);
    if (w->memprof) plan->flags |= PK_INSTR_MEMPROF;
    if (plan->flags & PK_INSTR_TEMPORAL) plan_traces(&sections[PK_SECTION_TRACES], &w->profile->traces);
    bool ok = plan_buckets(plan) &&
              (w->version < PK_INDEXED_BINARY_IDS ||
               plan_binary_ids(&sections[PK_SECTION_BINARY_IDS], &w->profile->binary_ids)) &&
              (w->version < PK_INDEXED_VTABLES || plan_vtable_names(&sections[PK_SECTION_VTABLE_NAMES], w));
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++) ok = ok && !sections[i].failure;
    return ok;
}

/* It holds offsets in the file, so it has to wait until its own is known. */
static bool plan_memprof(struct plan *plan, uint64_t offset) {
    const struct pk_instr_writer *w = plan->w;
    struct pk_buffer *section = &plan->sections[PK_SECTION_MEMPROF];
    if (w->memprof) pk_memprof_hooks(w->memprof)->write(w->memprof, w->opts->llvm_release, offset, section);
    if (section->failure == EOVERFLOW) w->out->failure = EOVERFLOW;
    return section->failure != ENOMEM;
}

static bool write_summary(struct pk_buffer *out, const struct pk_instr_summary *summary) {
    struct pk_cutoff entries[PK_N_DEFAULT_CUTOFFS];
    if (!pk_histogram_cutoffs(&summary->counts, pk_default_cutoffs, PK_N_DEFAULT_CUTOFFS, entries))
        return false;
    const uint64_t words[2 + PK_INDEXED_SUMMARY_FIELDS] = {
        PK_INDEXED_SUMMARY_FIELDS, PK_N_DEFAULT_CUTOFFS, summary->n_functions,     summary->counts.n_counts,
        summary->max_first_count,  summary->counts.max,  summary->max_other_count, summary->counts.total,
    };
    for (size_t i = 0; i < PK_COUNT_OF(words); i++) pk_put_le64(out, words[i]);
    for (size_t i = 0; i < PK_N_DEFAULT_CUTOFFS; i++) {
        pk_put_le64(out, entries[i].cutoff);
        pk_put_le64(out, entries[i].min_count);
        pk_put_le64(out, entries[i].n_counts);
    }
    return true;
}

static bool write_file(struct plan *plan) {
    static const enum pk_indexed_section file_order[PK_INDEXED_SECTIONS] = {
        PK_SECTION_BUCKET_INDEX, PK_SECTION_MEMPROF, PK_SECTION_BINARY_IDS,
        PK_SECTION_VTABLE_NAMES, PK_SECTION_TRACES,
    };
    struct pk_buffer *out = plan->w->out;
    size_t n_offsets = pk_indexed_section_count(plan->w->version);
    size_t n_summaries = plan->flags & PK_INSTR_CONTEXT_SENSITIVE ? 2 : 1;
    uint64_t offsets[PK_INDEXED_SECTIONS];
    uint64_t next = pk_round_up(
        PK_INDEXED_FIXED_HEADER_BYTES + 8 * n_offsets + SUMMARY_BYTES * n_summaries + plan->buckets_size, 8);
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++) {
        if (file_order[i] == PK_SECTION_MEMPROF && !plan_memprof(plan, next)) return false;
        size_t size = plan->sections[file_order[i]].size;
        offsets[file_order[i]] = size ? next : 0;
        next += size;
    }

    pk_put_le64(out, PK_INDEXED_MAGIC);
    pk_put_le64(out, plan->flags | plan->w->version);
    pk_put_repeated(out, 0, 16); // the unused word, and the hash type: MD5
    for (size_t i = 0; i < n_offsets; i++) pk_put_le64(out, offsets[i]);
    for (size_t i = 0; i < n_summaries; i++)
        if (!write_summary(out, &plan->summaries[i])) return false;
    write_buckets(plan);
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++)
        pk_put_str(out, pk_buffer_str(&plan->sections[file_order[i]]));
    return true;
}

bool pk_indexed_write(const struct pk_instr_writer *w) {
    struct plan plan = {.w = w};
    bool ok = plan_file(&plan) && write_file(&plan);
    for (size_t i = 0; i < PK_COUNT_OF(plan.summaries); i++) pk_histogram_deinit(&plan.summaries[i].counts);
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++) pk_buffer_deinit(&plan.sections[i]);
    pk_bucket_table_deinit(&plan.table);
    free(plan.items);
    return ok;
}
