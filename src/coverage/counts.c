/* A profile knows a function by its name and a hash of its control flow. Two programs can each have a `main`
 * with the same hash, and a merge adds their counters up. Such records are called rivals here. To keep them
 * apart, the profiles are read in groups that name the same build ids, and a group's counts go only to the
 * rivals whose binaries it names. */
#include "coverage/counts.h"

#include "coverage/names.h"
#include "instr/instr.h"
#include "instr/scan.h"
#include "os/file.h"
#include "profkit/match.h"

enum mark {
    HAS_RIVAL = 1,
    IS_NAMED = 2,         /* the group being read names one of its binaries */
    HAS_UNKNOWN_HASH = 4, /* the profiles have its name with a hash that no record has */
    HAS_OTHER_HASH = 8,   /* they have its name with any hash but its own */
};

enum {
    BATCH_SIZE = 32,
    MAX_BATCHED_COUNTERS = 16,
};

/* A record of a profile. */
struct found {
    uint64_t name_hash, hash;
    const uint64_t *counters;
    const uint8_t *bitmap;
    size_t n_counters, bitmap_size;
};

struct matcher {
    pk_cov *cov;
    const pk_cov_mappings *mappings;
    const struct pk_cov_opts *opts;
    uint8_t *marks; /* for each record */
    struct pk_arena *arena;
    /* A profile's order is random, so each record would wait for memory several times if taken alone. */
    struct found batch[BATCH_SIZE];
    uint64_t batched_counters[BATCH_SIZE][MAX_BATCHED_COUNTERS];
    size_t n_batched;
    bool is_out_of_memory;
    uint64_t match_mark; /* the hash of PK_MATCH_MARK */
    bool has_inferred_counts;
    struct pk_error *err;
};

static size_t index_of(const struct matcher *m, const struct pk_cov_record *record) {
    return (size_t)(record - m->mappings->records.items);
}

#define FOR_RECORDS_OF(m, name_hash, record)                                                                 \
    for (const struct pk_cov_record *record = pk_cov_first_record((m)->mappings, name_hash); record;         \
         record = pk_cov_next_record((m)->mappings, record))

/* ---- Adding counts ---- */

static bool any_is_set(const uint64_t *counters, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (counters[i]) return true;
    return false;
}

static void add_counts(struct matcher *m, size_t index, const struct found *from) {
    struct pk_cov_counts *counts = &m->cov->counts[index];
    size_t n_counters = from->n_counters, bitmap_size = from->bitmap_size;
    if (!counts->counters) {
        uint64_t *copy = pk_arena_copy(m->arena, from->counters, n_counters, sizeof *copy);
        uint8_t *bitmap_copy = bitmap_size ? pk_arena_copy(m->arena, from->bitmap, bitmap_size, 1) : NULL;
        if (!copy || (bitmap_size && !bitmap_copy))
            m->is_out_of_memory = true;
        else
            *counts = (struct pk_cov_counts){copy, bitmap_copy, (uint32_t)n_counters, (uint32_t)bitmap_size};
    } else if (counts->n_counters != n_counters || counts->bitmap_size != bitmap_size) {
        m->cov->problems[index] = PK_COV_OTHER_COUNTERS;
    } else {
        bool overflowed;
        for (size_t i = 0; i < n_counters; i++)
            counts->counters[i] = pk_add_saturating(counts->counters[i], from->counters[i], &overflowed);
        for (size_t i = 0; i < bitmap_size; i++) counts->bitmap[i] |= from->bitmap[i];
    }
}

/* If the group names none of the rivals, the counts could be any one's. */
static void add_to_rivals(struct matcher *m, const struct found *from) {
    uint64_t name_hash = from->name_hash, hash = from->hash;
    bool any_is_named = false;
    FOR_RECORDS_OF(m, name_hash, record) {
        if (record->hash == hash && !record->is_stub && m->marks[index_of(m, record)] & IS_NAMED)
            any_is_named = true;
    }
    const struct pk_cov_record *first = NULL;
    FOR_RECORDS_OF(m, name_hash, record) {
        size_t index = index_of(m, record);
        if (record->hash != hash || !(m->marks[index] & HAS_RIVAL)) continue;
        if (any_is_named && !(m->marks[index] & IS_NAMED)) continue;
        add_counts(m, index, from);
        if (!first) first = record;
        if (first->first_path != record->first_path && any_is_set(from->counters, from->n_counters))
            m->cov->problems[index] = m->cov->problems[index_of(m, first)] = PK_COV_SHARED_COUNTS;
    }
}

static void add_found(struct matcher *m, const struct found *from) {
    uint64_t name_hash = from->name_hash, hash = from->hash;
    bool is_known = false, has_rivals = false;
    FOR_RECORDS_OF(m, name_hash, record) {
        size_t index = index_of(m, record);
        is_known |= record->hash == hash;
        if (record->hash != hash)
            m->marks[index] |= HAS_OTHER_HASH;
        else if (m->marks[index] & HAS_RIVAL)
            has_rivals = true;
        else
            add_counts(m, index, from);
    }
    if (has_rivals) add_to_rivals(m, from);
    if (is_known) return;
    FOR_RECORDS_OF(m, name_hash, record) m->marks[index_of(m, record)] |= HAS_UNKNOWN_HASH;
}

static void add_batch(struct matcher *m) {
    for (size_t i = 0; i < m->n_batched; i++) {
        const struct pk_cov_record *record = pk_cov_first_record(m->mappings, m->batch[i].name_hash);
        if (!record) continue;
        __builtin_prefetch(&record->hash);
        __builtin_prefetch(&record->next);
        __builtin_prefetch(&m->cov->counts[index_of(m, record)]);
    }
    for (size_t i = 0; i < m->n_batched; i++) add_found(m, &m->batch[i]);
    m->n_batched = 0;
}

/* Call add_batch after the last. */
static void visit_record(struct matcher *m, const pk_instr_record *record) {
    struct found *found = &m->batch[m->n_batched];
    found->name_hash = pk_instr_record_name_hash(record);
    found->hash = pk_instr_record_hash(record);
    m->has_inferred_counts |= found->name_hash == m->match_mark;
    found->counters = pk_instr_record_counters(record, &found->n_counters);
    found->bitmap = pk_instr_record_bitmap(record, &found->bitmap_size);
    if (found->n_counters > MAX_BATCHED_COUNTERS || found->bitmap_size) {
        add_found(m, found);
        return;
    }
    pk_map_prefetch(&m->mappings->by_name, found->name_hash);
    found->counters =
        memcpy(m->batched_counters[m->n_batched], found->counters, sizeof(uint64_t) * found->n_counters);
    if (++m->n_batched == BATCH_SIZE) add_batch(m);
}

static void add_profile(struct matcher *m, const pk_instr_profile *profile) {
    m->cov->has_one_byte_counters |= (pk_instr_flags(profile) & PK_INSTR_BYTE_COVERAGE) != 0;
    for (size_t i = 0, n = pk_instr_record_count(profile); i < n; i++)
        visit_record(m, pk_instr_record_at(profile, i));
    add_batch(m);
}

static void visit_entry(void *context, const struct pk_instr_entry *entry) {
    visit_record(context, entry->record);
}

struct streaming {
    struct matcher *matcher;
    pk_instr_scan *scan;
};

static bool stream(void *context, struct pk_error *err) {
    const struct streaming *s = context;
    return pk_instr_scan_visit(s->scan,
                               &(struct pk_instr_visitor){.visit = visit_entry, .context = s->matcher}, err);
}

static bool can_read_twice(const char *path) {
    struct pk_os_status status;
    return strcmp(path, "-") != 0 && pk_os_status(path, &status) && status.kind == PK_OS_REGULAR;
}

/* An indexed file has each function once, so it need not be in memory whole. */
static bool stream_if_indexed(struct matcher *m, const char *path, bool *is_indexed) {
    *is_indexed = false;
    if (!can_read_twice(path)) return true;
    pk_instr_scan *scan = pk_instr_scan_open(path, false, m->err);
    if (!scan) return !pk_error_is_machines(m->err); // the merge judges a bad file
    *is_indexed = pk_instr_scan_facts(scan).type == PK_FILE_INSTR_INDEXED;
    bool ok = true;
    if (*is_indexed) {
        ok =
            pk_cov_run_beside_names(m->cov, m->opts->n_threads, stream, &(struct streaming){m, scan}, m->err);
        m->cov->has_one_byte_counters |= (pk_instr_scan_facts(scan).flags & PK_INSTR_BYTE_COVERAGE) != 0;
    }
    add_batch(m);
    pk_instr_scan_close(scan);
    return ok;
}

static bool add_files(struct matcher *m, const struct pk_merge_input *inputs, size_t n,
                      enum pk_failure_mode failure_mode) {
    if (n == 0) return true;
    if (n == 1 && inputs->weight <= 1 && failure_mode != PK_FAIL_NEVER) {
        bool is_indexed;
        if (!stream_if_indexed(m, inputs->path, &is_indexed)) return false;
        if (is_indexed) return true;
    }
    const struct pk_cov_opts *o = m->opts;
    struct pk_instr_merge_opts opts = {.size = sizeof opts,
                                       .n_threads = o->n_threads,
                                       .warn = o->warn,
                                       .progress = o->progress,
                                       .cancel = o->cancel,
                                       .warn_context = o->warn_context,
                                       .failure_mode = failure_mode};
    pk_instr_profile *profile = pk_instr_merge(inputs, n, &opts, m->err);
    if (!profile) return false;
    add_profile(m, profile);
    pk_instr_close(profile);
    return true;
}

/* ---- Keeping rivals apart ---- */

static bool find_rivals(struct matcher *m) {
    bool found = false;
    for (size_t i = 0; i < m->mappings->records.count; i++) {
        const struct pk_cov_record *record = &m->mappings->records.items[i], *other = record;
        while (!record->is_stub && (other = pk_cov_next_record(m->mappings, other))) {
            if (other->is_stub || other->hash != record->hash || other->first_path == record->first_path)
                continue;
            if (other->binary == record->binary) continue; // members of one archive
            m->marks[i] |= HAS_RIVAL;
            m->marks[index_of(m, other)] |= HAS_RIVAL;
            found = true;
        }
    }
    return found;
}

/* Sets or clears IS_NAMED for the records of the binaries whose bytes in `key` are set. */
static void mark_named(struct matcher *m, struct pk_str key, bool is_named) {
    for (size_t b = 0; b < key.len; b++) {
        const struct pk_cov_loaded_binary *binary = &m->mappings->binaries.items[b];
        for (size_t i = 0; key.ptr[b] && i < binary->records.count; i++) {
            uint8_t *mark = &m->marks[binary->records.items[i]];
            *mark = is_named ? *mark | IS_NAMED : *mark & ~IS_NAMED;
        }
    }
}

/* A group's key has a byte for each binary: whether the profile names it. A bad file names none, and the
 * merge then reports it. */
static bool make_key(const struct matcher *m, const char *path, char *key) {
    struct pk_interner ids = {0};
    bool ok = true;
    if (can_read_twice(path) && !pk_instr_read_binary_ids(path, &ids, m->err))
        ok = !pk_error_is_machines(m->err);
    for (size_t b = 0; b < m->mappings->binaries.count; b++)
        key[b] = (char)(pk_interner_find(&ids, m->mappings->binaries.items[b].build_id) != PK_NO_ID);
    pk_interner_deinit(&ids);
    return ok;
}

static bool add_files_in_groups(struct matcher *m, const struct pk_merge_input *inputs, size_t n) {
    size_t n_binaries = m->mappings->binaries.count;
    uint32_t *group_of = pk_arena_array(m->arena, uint32_t, n);
    struct pk_merge_input *members = pk_arena_array(m->arena, struct pk_merge_input, n);
    char *key = pk_arena_array(m->arena, char, n_binaries);
    if (!group_of || !members || !key) return pk_fail_nomem(m->err);
    struct pk_interner groups = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < n; i++) {
        ok = make_key(m, inputs[i].path, key);
        group_of[i] = pk_intern(&groups, (struct pk_str){key, n_binaries});
        if (group_of[i] == PK_NO_ID) ok = pk_fail_nomem(m->err);
    }
    // Files that cannot be read make a group of their own, which must not fail if others can be read.
    enum pk_failure_mode mode = m->opts->failure_mode;
    if (mode == PK_FAIL_IF_ALL && groups.strings.count > 1) mode = PK_FAIL_NEVER;
    for (uint32_t group = 0; ok && group < groups.strings.count; group++) {
        size_t n_members = 0;
        for (size_t i = 0; i < n; i++)
            if (group_of[i] == group) members[n_members++] = inputs[i];
        mark_named(m, groups.strings.items[group], true);
        ok = add_files(m, members, n_members, mode);
        mark_named(m, groups.strings.items[group], false);
    }
    pk_interner_deinit(&groups);
    return ok;
}

/* ---- Choosing records ---- */

static bool has_run(const struct matcher *m, const struct pk_cov_record *record) {
    const struct pk_cov_counts *counts = &m->cov->counts[index_of(m, record)];
    return any_is_set(counts->counters, counts->n_counters);
}

/* Whether the profiles have counts for another build of this function, and none for this one. Counts that
 * belong to a function of the same name in another file say nothing about it. */
static bool is_mismatched(const struct matcher *m, const struct pk_cov_record *record) {
    size_t index = index_of(m, record);
    if (m->cov->counts[index].counters || !(m->marks[index] & HAS_OTHER_HASH)) return false;
    if (m->marks[index] & HAS_UNKNOWN_HASH) return true;
    FOR_RECORDS_OF(m, record->name_hash, other) {
        if (other->first_path == record->first_path && m->cov->counts[index_of(m, other)].counters)
            return true;
    }
    return false;
}

/* A stub stands for a function that no binary has compiled. */
static bool is_stub_needed(const struct matcher *m, const struct pk_cov_record *stub) {
    if (m->marks[index_of(m, stub)] & HAS_OTHER_HASH || has_run(m, stub)) return false;
    FOR_RECORDS_OF(m, stub->name_hash, other) {
        if (!other->is_stub && other->first_path == stub->first_path) return false;
    }
    return true;
}

/* Of several builds of one function, report those that ran, or else the first. */
static bool is_outdone(const struct matcher *m, const struct pk_cov_record *record) {
    FOR_RECORDS_OF(m, record->name_hash, other) {
        if (other == record || other->is_stub || other->files_hash != record->files_hash) continue;
        if (has_run(m, other) || (other < record && !is_mismatched(m, other))) return !has_run(m, record);
    }
    return false;
}

static bool choose_records(struct matcher *m) {
    pk_cov *cov = m->cov;
    if (!pk_vec_reserve(&cov->functions, m->mappings->records.count)) return pk_fail_nomem(m->err);
    for (size_t i = 0; i < m->mappings->records.count; i++) {
        const struct pk_cov_record *record = &m->mappings->records.items[i];
        if (record->is_stub) {
            if (!is_stub_needed(m, record)) continue;
        } else if (is_mismatched(m, record)) {
            cov->problems[i] = PK_COV_OTHER_HASH;
            continue;
        } else if (record->has_namesake && is_outdone(m, record)) {
            continue;
        }
        cov->functions.items[cov->functions.count++] = &cov->evaluated[i];
    }
    return true;
}

bool pk_cov_match_profiles(pk_cov *cov, const struct pk_merge_input *profiles, size_t n_profiles,
                           const struct pk_cov_opts *opts, struct pk_arena *arena, struct pk_error *err) {
    size_t n_records = cov->mappings->records.count;
    struct matcher m = {.cov = cov, .mappings = cov->mappings, .opts = opts, .arena = arena, .err = err};
    m.match_mark = pk_name_hash(PK_STR(PK_MATCH_MARK));
    m.marks = pk_arena_array(arena, uint8_t, n_records);
    cov->counts = pk_arena_array(arena, struct pk_cov_counts, n_records);
    if (!m.marks || !cov->counts) return pk_fail_nomem(err);
    if (find_rivals(&m)) {
        if (!add_files_in_groups(&m, profiles, n_profiles)) return false;
    } else if (!add_files(&m, profiles, n_profiles, opts->failure_mode)) {
        return false;
    }
    if (opts->profile) add_profile(&m, opts->profile);
    if (m.is_out_of_memory) return pk_fail_nomem(err);
    if (m.has_inferred_counts)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: has counts that were matched from another build, which are estimates and not "
                       "coverage; use the profile of a run of this build",
                       n_profiles == 1 && !opts->profile ? profiles->path : "one of the profiles");
    return choose_records(&m);
}
