/* Writes an indexed profile. All sizes are worked out first, so that the output can be a pipe. */
#include <errno.h>

#include "base/bucket_order.h"
#include "base/name_chunks.h"
#include "base/parallel.h"
#include "base/str.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/intermediate.h"
#include "instr/formats/value_data.h"
#include "instr/formats/writer.h"
#include "instr/model/summary.h"
#include "memprof/memprof.h"

enum {
    SUMMARY_BYTES = 8 * (2 + PK_INDEXED_SUMMARY_FIELDS + 3 * PK_N_DEFAULT_CUTOFFS),
    PREFETCH_DISTANCE = 8,
    NAMES_PER_STEP = 1024,
    MIN_NAMES_PER_THREAD = 2048,
    BUCKETS_PER_PIECE = 2048,
    MAX_WRITING_THREADS = 4, // more would only wait for the file
};

/* What one thread has found of its share of the records. */
struct measures {
    struct pk_instr_summary summaries[2]; /* of the ordinary and the context-sensitive records */
    uint64_t items_size;
};

/* One thread's run of buckets, on a cache line of its own. */
struct piece {
    _Alignas(64) struct pk_buffer bytes;
    PK_VEC(const struct pk_instr_record *) heads; /* in file order */
};

struct plan {
    const struct pk_instr_writer *w;
    uint64_t flags;
    unsigned n_threads;
    struct measures *measures; /* by thread; the first gets the total */
    struct pk_str *names;      /* these two are by head */
    uint32_t *hashes;
    struct pk_bucket_order order;
    struct piece pieces[MAX_WRITING_THREADS];
    struct pk_buffer sections[PK_INDEXED_SECTIONS];
};

static uint64_t uniformity_size(const struct pk_instr_record *record) {
    return record->extras && record->extras->uniform ? ((uint64_t)record->n_counters + 7) / 8 : 0;
}

static uint64_t data_size(const struct pk_instr_writer *w, const struct pk_instr_record *head) {
    uint64_t size = 0;
    for (const struct pk_instr_record *record = head; record; record = pk_record_next(w->profile, record)) {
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

/* The buffer must be one that stays in memory. */
static void write_item(struct pk_buffer *out, const struct pk_instr_writer *w,
                       const struct pk_instr_record *head) {
    pk_put_le64(out, head->name_hash);
    pk_put_le64(out, head->name.len);
    pk_put_le64(out, 0); // the size of the data, which is known once that is written
    size_t name_start = out->size;
    pk_put_str(out, head->name);
    for (const struct pk_instr_record *record = head; record; record = pk_record_next(w->profile, record))
        write_record(out, record, w->version);
    if (!out->failure) pk_store_le64(out->bytes + name_start - 8, out->size - name_start - head->name.len);
}

/* Items lie all over memory, so ask for each record early, and then for what it points to. Left to itself,
 * gcc would drop the call as having no effect. */
static PK_ALWAYS_INLINE void prefetch_after(const struct pk_instr_record *const *heads, size_t n_left) {
    if (n_left <= 2 * PREFETCH_DISTANCE) return;
    const struct pk_instr_record *later = heads[2 * PREFETCH_DISTANCE];
    __builtin_prefetch(later);
    __builtin_prefetch(&later->next);
    const struct pk_instr_record *soon = heads[PREFETCH_DISTANCE];
    __builtin_prefetch(soon->counters);
    __builtin_prefetch(soon->counters + soon->n_counters - 1);
    __builtin_prefetch(soon->extras);
    for (size_t quarter = 0; quarter <= 4; quarter++)
        __builtin_prefetch(soon->name.ptr + soon->name.len * quarter / 4);
}

static size_t end_of_piece(const struct plan *plan, size_t piece) {
    return PK_MIN((piece + 1) * BUCKETS_PER_PIECE, plan->order.n_buckets);
}

static uint8_t *index_entry(const struct plan *plan, size_t bucket) {
    return plan->sections[PK_SECTION_BUCKET_INDEX].bytes + 16 + 8 * bucket;
}

static bool list_heads(struct plan *plan, size_t piece, struct piece *to) {
    size_t first_bucket = piece * BUCKETS_PER_PIECE, end_bucket = end_of_piece(plan, piece);
    pk_bucket_order_settle(&plan->order, first_bucket, end_bucket);
    size_t first = plan->order.starts[first_bucket], n = plan->order.starts[end_bucket] - first;
    to->heads.count = 0;
    if (!pk_vec_reserve(&to->heads, n)) return false;
    for (size_t i = 0; i < n; i++) to->heads.items[i] = plan->w->heads.items[plan->order.items[first + i]];
    to->heads.count = n;
    return true;
}

/* Leaves each bucket's offset within the piece in the index. It goes by items, as a loop for each bucket
 * would be mispredicted for most. */
static void make_piece(void *context, size_t piece, unsigned worker) {
    struct plan *plan = context;
    struct piece *made = &plan->pieces[worker];
    struct pk_buffer *out = &made->bytes;
    out->size = 0;
    if (!list_heads(plan, piece, made)) out->failure = ENOMEM;
    const uint32_t *starts = plan->order.starts;
    size_t first_item = starts[piece * BUCKETS_PER_PIECE];
    for (size_t i = 0; i < made->heads.count; i++) {
        prefetch_after(made->heads.items + i, made->heads.count - i);
        const struct pk_instr_record *head = made->heads.items[i];
        size_t bucket = head->name_hash & (plan->order.n_buckets - 1);
        uint32_t n_in_bucket = starts[bucket + 1] - starts[bucket];
        if (n_in_bucket > UINT16_MAX) out->failure = EOVERFLOW;
        if (first_item + i == starts[bucket]) {
            pk_store_le64(index_entry(plan, bucket), out->size);
            pk_put_le16(out, (uint16_t)n_in_bucket);
        }
        write_item(out, plan->w, head);
    }
}

/* Adds the piece's offset to those of its buckets. An empty bucket keeps 0, by a mask: a branch would be
 * mispredicted, while the other threads wait. */
static void write_piece(void *context, size_t piece, unsigned worker) {
    struct plan *plan = context;
    struct pk_buffer *out = plan->w->out, *made = &plan->pieces[worker].bytes;
    const uint32_t *starts = plan->order.starts;
    uint64_t piece_offset = pk_buffer_position(out);
    uint8_t *entry = index_entry(plan, piece * BUCKETS_PER_PIECE);
    for (size_t bucket = piece * BUCKETS_PER_PIECE, end = end_of_piece(plan, piece); bucket < end; bucket++) {
        uint64_t if_used = -(uint64_t)(starts[bucket] < starts[bucket + 1]);
        pk_store_le64(entry, pk_load_le64(entry) + (piece_offset & if_used));
        entry += 8;
    }
    if (made->failure) out->failure = made->failure;
    pk_put_str(out, pk_buffer_str(made));
}

static void measure_items(void *context, size_t step, unsigned worker) {
    struct plan *plan = context;
    const struct pk_instr_writer *w = plan->w;
    struct measures *measures = &plan->measures[worker];
    uint64_t size = 0;
    for (size_t i = step * NAMES_PER_STEP; i < PK_MIN((step + 1) * NAMES_PER_STEP, w->heads.count); i++) {
        const struct pk_instr_record *head = w->heads.items[i];
        plan->names[i] = head->name;
        plan->hashes[i] = (uint32_t)head->name_hash;
        size += PK_INDEXED_ITEM_HEADER_BYTES + head->name.len + data_size(w, head);
        // As in LLVM, the hash's bit decides even in a front-end profile, whose second summary is never
        // written.
        for (const struct pk_instr_record *record = head; record; record = pk_record_next(w->profile, record))
            pk_instr_summary_add(&measures->summaries[pk_record_is_context_sensitive(record)], record, true);
    }
    measures->items_size += size;
}

static void add_measures(struct measures *total, const struct measures *part) {
    total->items_size += part->items_size;
    for (size_t i = 0; i < PK_COUNT_OF(total->summaries); i++)
        pk_instr_summary_merge(&total->summaries[i], &part->summaries[i]);
}

static bool plan_buckets(struct plan *plan) {
    size_t n = plan->w->heads.count;
    plan->names = malloc((n + 1) * sizeof *plan->names);
    plan->hashes = malloc((n + 1) * sizeof *plan->hashes);
    if (!plan->names || !plan->hashes) return false;
    pk_parallel_for(plan->n_threads, (n + NAMES_PER_STEP - 1) / NAMES_PER_STEP, measure_items, plan);
    for (unsigned i = 1; i < plan->n_threads; i++) add_measures(plan->measures, &plan->measures[i]);
    if (!pk_bucket_order_init(&plan->order, plan->hashes, plan->names, n, plan->n_threads)) return false;

    struct pk_buffer *index = &plan->sections[PK_SECTION_BUCKET_INDEX];
    pk_put_le64(index, plan->order.n_buckets);
    pk_put_le64(index, n);
    pk_put_repeated(index, 0, 8 * plan->order.n_buckets);
    return true;
}

static int compare_strings(const void *a, const void *b) {
    return pk_str_compare(*(const struct pk_str *)a, *(const struct pk_str *)b);
}

/* The strings in bytewise order, from malloc, or NULL. */
static struct pk_str *sorted_strings(const struct pk_interner *strings) {
    size_t n = strings->strings.count;
    struct pk_str *sorted = malloc((n + 1) * sizeof *sorted);
    if (!sorted || n == 0) return sorted;
    memcpy(sorted, strings->strings.items, n * sizeof *sorted);
    qsort(sorted, n, sizeof *sorted, compare_strings);
    return sorted;
}

static bool plan_binary_ids(struct pk_buffer *section, const struct pk_interner *ids) {
    struct pk_str *sorted = sorted_strings(ids);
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
    struct pk_str *sorted = sorted_strings(names);
    if (sorted && (w->opts->keep_vtable_names || w->opts->intermediate) && names->strings.count)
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
    if (!plan_buckets(plan)) return false;
    if (w->version >= PK_INDEXED_BINARY_IDS &&
        !plan_binary_ids(&sections[PK_SECTION_BINARY_IDS], &w->profile->binary_ids))
        return false;
    if (w->version >= PK_INDEXED_VTABLES && !plan_vtable_names(&sections[PK_SECTION_VTABLE_NAMES], w))
        return false;
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++)
        if (sections[i].failure) return false;
    return true;
}

/* The heap profile's section holds offsets in the file, so it is made only once its own offset is known. */
static bool plan_memprof(struct plan *plan, uint64_t offset) {
    const struct pk_instr_writer *w = plan->w;
    struct pk_buffer *section = &plan->sections[PK_SECTION_MEMPROF];
    if (w->memprof) pk_heap_write(w->memprof, w->opts->llvm_release, offset, section);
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
    uint64_t next = pk_round_up(PK_INDEXED_FIXED_HEADER_BYTES + 8 * n_offsets + SUMMARY_BYTES * n_summaries +
                                    2 * plan->order.n_buckets_used + plan->measures->items_size,
                                8);
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++) {
        if (file_order[i] == PK_SECTION_MEMPROF && !plan_memprof(plan, next)) return false;
        size_t size = plan->sections[file_order[i]].size;
        offsets[file_order[i]] = size ? next : 0;
        next += size;
    }

    pk_output_expect(plan->w->output, next);
    pk_put_le64(out, PK_INDEXED_MAGIC);
    pk_put_le64(out, plan->flags | plan->w->version);
    pk_put_le64(out, plan->w->opts->intermediate ? pk_intermediate_mark(&plan->w->profile->origin) : 0);
    pk_put_le64(out, 0); // the hash type: MD5
    for (size_t i = 0; i < n_offsets; i++) pk_put_le64(out, offsets[i]);
    for (size_t i = 0; i < n_summaries; i++)
        if (!write_summary(out, &plan->measures->summaries[i])) return false;
    size_t n_pieces = (plan->order.n_buckets + BUCKETS_PER_PIECE - 1) / BUCKETS_PER_PIECE;
    unsigned n_threads = PK_MIN(plan->n_threads, MAX_WRITING_THREADS);
    pk_parallel_in_order(n_threads, n_pieces, make_piece, write_piece, plan);
    pk_put_repeated(out, 0, -pk_buffer_position(out) % 8);
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++)
        pk_put_str(out, pk_buffer_str(&plan->sections[file_order[i]]));
    return true;
}

static void deinit_plan(struct plan *plan) {
    for (unsigned i = 0; plan->measures && i < plan->n_threads; i++) {
        pk_histogram_deinit(&plan->measures[i].summaries[0].counts);
        pk_histogram_deinit(&plan->measures[i].summaries[1].counts);
    }
    for (size_t i = 0; i < PK_INDEXED_SECTIONS; i++) pk_buffer_deinit(&plan->sections[i]);
    for (size_t i = 0; i < MAX_WRITING_THREADS; i++) {
        pk_buffer_deinit(&plan->pieces[i].bytes);
        pk_vec_deinit(&plan->pieces[i].heads);
    }
    pk_bucket_order_deinit(&plan->order);
    free(plan->measures);
    free(plan->names);
    free(plan->hashes);
}

bool pk_indexed_write(const struct pk_instr_writer *w, struct pk_error *err) {
    struct plan plan = {.w = w};
    plan.n_threads = pk_thread_count(w->opts->n_threads, w->heads.count / MIN_NAMES_PER_THREAD);
    plan.measures = calloc(plan.n_threads, sizeof *plan.measures);
    bool ok = plan.measures && plan_file(&plan) && write_file(&plan);
    deinit_plan(&plan);
    return ok || pk_fail_nomem(err);
}
