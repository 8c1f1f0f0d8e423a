/* The functions through which the rest of the library, and its users, reach a profile's records. */
#include "instr/instr.h"

#include "base/num.h"
#include "base/str.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/raw_format.h"
#include "instr/formats/read.h"
#include "instr/model/profile.h"

/* ---- Finding records ---- */

const pk_instr_record *pk_instr_find_by_hash(const pk_instr_profile *profile, uint64_t name_hash) {
    const struct pk_name *name = pk_name_table_find(&profile->names, name_hash);
    if (!name || !name->first_record) return NULL;
    return &profile->records.items[name->first_record - 1];
}

const pk_instr_record *pk_instr_find(const pk_instr_profile *profile, struct pk_str name) {
    const pk_instr_record *record = pk_instr_find_by_hash(profile, pk_name_hash(name));
    return record && pk_str_equal(record->name, name) ? record : NULL;
}

const pk_instr_record *pk_instr_find_version(const pk_instr_profile *profile, uint64_t name_hash,
                                             uint64_t function_hash) {
    const pk_instr_record *record = pk_instr_find_by_hash(profile, name_hash);
    while (record && record->hash < function_hash) record = pk_record_next(profile, record);
    return record && record->hash == function_hash ? record : NULL;
}

void pk_instr_prefetch(const pk_instr_profile *profile, uint64_t name_hash) {
    pk_map_prefetch(&profile->names.by_hash, name_hash);
}

/* ---- Reading a record ---- */

size_t pk_instr_record_index(const pk_instr_profile *profile, const pk_instr_record *record) {
    return (size_t)(record - profile->records.items);
}

uint64_t pk_instr_record_name_hash(const pk_instr_record *record) {
    return record->name_hash;
}

bool pk_instr_record_is_first(const pk_instr_record *record) {
    return !record->follows;
}

bool pk_instr_record_is_pseudo(const pk_instr_record *record) {
    return pk_record_is_pseudo(record);
}

bool pk_instr_record_is_context_sensitive(const pk_instr_record *record) {
    return pk_record_is_context_sensitive(record);
}

uint64_t pk_instr_record_sum(const pk_instr_record *record) {
    if (pk_record_is_pseudo(record)) return 0;
    uint64_t sum = 0;
    bool saturated = false;
    for (uint32_t i = 0; i < record->n_counters; i++)
        sum = pk_add_saturating(sum, record->counters[i], &saturated);
    return sum;
}

void pk_instr_histogram_add(struct pk_histogram *histogram, const pk_instr_record *record) {
    if (pk_record_is_pseudo(record)) return;
    for (uint32_t i = 0; i < record->n_counters; i++) pk_histogram_add(histogram, record->counters[i]);
}

/* ---- Changing a record ---- */

void pk_instr_change_counts(pk_instr_profile *profile, size_t index,
                            void (*change)(void *context, uint64_t *counts, size_t n), void *context) {
    struct pk_instr_record *record = &profile->records.items[index];
    if (pk_record_is_pseudo(record)) return;
    change(context, record->counters, record->n_counters);
    const struct pk_instr_extras *extras = record->extras;
    if (!extras) return;
    if (extras->uniform) change(context, extras->uniform, record->n_counters);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        for (uint32_t i = 0; i < extras->n_sites[kind]; i++) {
            const struct pk_instr_site *site = &extras->sites[kind][i];
            for (uint32_t v = 0; v < site->n_values; v++) change(context, &site->values[v].count, 1);
        }
    }
}

void pk_instr_mark(pk_instr_profile *profile, size_t index, bool is_hot) {
    profile->records.items[index].counters[0] = is_hot ? PK_INSTR_PSEUDO_HOT : PK_INSTR_PSEUDO_WARM;
}

static uint64_t less(uint64_t count, uint64_t baseline) {
    return count - PK_MIN(count, baseline);
}

/* Keeps the values in order of falling count, and drops those that reach zero. */
static void subtract_site(struct pk_instr_site *site, const struct pk_instr_site *baseline) {
    for (uint32_t b = 0; b < baseline->n_values; b++) {
        uint64_t left = baseline->values[b].count; // the value 0 may be there several times
        for (uint32_t v = 0; left && v < site->n_values; v++) {
            if (site->values[v].value != baseline->values[b].value) continue;
            uint64_t taken = PK_MIN(left, site->values[v].count);
            site->values[v].count -= taken;
            left -= taken;
        }
    }
    uint32_t n_kept = 0;
    for (uint32_t v = 0; v < site->n_values; v++) {
        struct pk_instr_value value = site->values[v];
        if (value.count == 0) continue;
        uint32_t at = n_kept++;
        for (; at && site->values[at - 1].count < value.count; at--) site->values[at] = site->values[at - 1];
        site->values[at] = value;
    }
    site->n_values = n_kept;
}

bool pk_instr_subtract_record(pk_instr_profile *profile, size_t index, const pk_instr_record *baseline) {
    const struct pk_instr_record *record = &profile->records.items[index];
    if (record->n_counters != baseline->n_counters) return false;
    if (pk_record_is_pseudo(record) || pk_record_is_pseudo(baseline)) return false;
    for (uint32_t i = 0; i < record->n_counters; i++)
        record->counters[i] = less(record->counters[i], baseline->counters[i]);

    const struct pk_instr_extras *extras = record->extras;
    if (!extras) return true;
    const uint64_t *uniform = baseline->extras ? baseline->extras->uniform : NULL;
    for (uint32_t i = 0; extras->uniform && i < record->n_counters; i++)
        extras->uniform[i] = PK_MIN(less(extras->uniform[i], uniform ? uniform[i] : 0), record->counters[i]);
    for (unsigned kind = 0; baseline->extras && kind < PK_VALUE_KINDS; kind++) {
        if (extras->n_sites[kind] != baseline->extras->n_sites[kind]) continue;
        for (uint32_t i = 0; i < extras->n_sites[kind]; i++)
            subtract_site(&extras->sites[kind][i], &baseline->extras->sites[kind][i]);
    }
    return true;
}

bool pk_instr_check_same_meaning(const pk_instr_profile *profile, const pk_instr_profile *other,
                                 struct pk_error *err) {
    if (profile->records.count == 0 || other->records.count == 0) return true;
    return pk_instr_check_addable(other->flags, profile->flags, "the inputs", err);
}

/* ---- Files ---- */

bool pk_instr_find_heap_section(struct pk_input *in, uint64_t *offset, struct pk_error *err) {
    struct pk_instr_file file = {0};
    bool ok = pk_indexed_read_header(&file, in, err);
    if (ok && !(file.flags & PK_INSTR_MEMPROF))
        ok = pk_fail(err, PK_ERR_FOREIGN, "the profile has counters only, and no heap profile");
    *offset = file.memprof_offset;
    pk_instr_file_deinit(&file);
    return ok;
}

static bool read_headers(struct pk_instr_file *file, struct pk_input *in, const char *path,
                         struct pk_error *err) {
    enum pk_filetype type;
    if (!pk_input_open(in, path, err)) return false;
    if (!pk_filetype_of(in, &type, err)) return false;
    if (type == PK_FILE_INSTR_RAW) return pk_raw_read_headers(file, in, err);
    if (type == PK_FILE_INSTR_INDEXED) return pk_indexed_read_header(file, in, err);
    return true;
}

bool pk_instr_read_binary_ids(const char *path, struct pk_interner *ids, struct pk_error *err) {
    struct pk_input in = {0};
    struct pk_instr_file file = {0};
    bool ok = read_headers(&file, &in, path, err) || pk_fail_in(err, path);
    for (size_t i = 0; ok && i < file.binary_ids.count; i++)
        if (pk_intern(ids, file.binary_ids.items[i]) == PK_NO_ID) ok = pk_fail_nomem(err);
    pk_instr_file_deinit(&file);
    pk_input_deinit(&in);
    return ok;
}

static bool is_raw_magic(uint64_t word) {
    return word == PK_RAW_MAGIC_64 || word == PK_RAW_MAGIC_32;
}

enum pk_instr_head pk_instr_judge_head(const uint8_t head[PK_INSTR_HEAD_BYTES]) {
    if (is_raw_magic(pk_load64(head, false)) || is_raw_magic(pk_load64(head, true)))
        return PK_INSTR_HEAD_COUNTERS;
    if (pk_load_le64(head) != PK_INDEXED_MAGIC) return PK_INSTR_HEAD_OTHER;
    return pk_load_le64(head + 8) & PK_INSTR_MEMPROF ? PK_INSTR_HEAD_WITH_HEAP : PK_INSTR_HEAD_COUNTERS;
}
