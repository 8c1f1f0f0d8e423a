/* An instrumentation record applies if a function has its name, its hash and its number of counters.
 *
 * An instrumented program has all three in the records that it would write to a raw profile. Its names are
 * inflated only if they are needed to explain a difference. */
#include "analysis/check/check.h"
#include "base/md5.h"
#include "base/name_chunks.h"
#include "match/instr/counted.h"
#include "profkit/match.h"

struct verdict {
    uint64_t new_hash;
    bool is_present, applies;
    bool is_named; /* by a binary with a coverage mapping; if it is not present, it is unused there */
};

struct checker {
    pk_check *check;
    const pk_instr_profile *instr;
    bool is_ir;
    struct verdict *verdicts; /* by record */
    struct pk_map listed;     /* the newcomers, by their two hashes */
};

#define NO_NAME UINT64_MAX

/* One of the binaries. */
struct binary {
    struct pk_object *object;
    struct pk_counter_map map;
    PK_VEC(size_t) unknown; /* its functions whose names the profile lacks */
    size_t n_applied;
    pk_strs names;
    uint64_t *name_hashes;
    struct pk_map name_of_unknown; /* from the hash of such a name to its index plus one, or NO_NAME */
    struct pk_arena arena;
};

static bool read_names(struct binary *binary, struct pk_error *err) {
    pk_strs *names = &binary->names;
    if (binary->name_hashes) return true;
    struct pk_cursor c = pk_cursor_over(binary->map.names.ptr, binary->map.names.len, err);
    c.container = "the section of names";
    if (!pk_name_section_read(c, names, &binary->arena)) return pk_fail_in(err, binary->object->path);
    binary->name_hashes = pk_arena_array(&binary->arena, uint64_t, names->count);
    if (!binary->name_hashes) return pk_fail_nomem(err);
    pk_md5_many(pk_cpu_level(), names->items, names->count, binary->name_hashes);
    return true;
}

static bool name_unknown_functions(struct binary *binary, struct pk_error *err) {
    struct pk_map *wanted = &binary->name_of_unknown;
    if (!read_names(binary, err)) return false;
    if (!pk_map_reserve(wanted, binary->unknown.count)) return pk_fail_nomem(err);
    for (size_t i = 0; i < binary->unknown.count; i++)
        if (!pk_map_put(wanted, binary->map.functions.items[binary->unknown.items[i]].name_hash, NO_NAME))
            return pk_fail_nomem(err);
    for (size_t i = 0; i < binary->names.count; i++) {
        struct pk_map_slot *slot = pk_map_probe(wanted, binary->name_hashes[i]);
        if (slot->value) slot->value = i + 1;
    }
    return true;
}

/* ---- Comparing ---- */

/* Compares a function with `first` and the other records of its name. False if there are none. */
static bool compare(struct checker *c, struct binary *binary, const pk_instr_record *first,
                    const struct pk_counted_function *function) {
    bool is_known = false;
    for (const pk_instr_record *record = first; record; record = pk_instr_find_next(c->instr, record)) {
        if (!pk_profile_shows_record(c->check->profile, record)) continue;
        struct verdict *verdict = &c->verdicts[pk_instr_record_index(c->instr, record)];
        is_known = verdict->is_present = true;
        verdict->new_hash = function->hash;
        size_t n_counters;
        pk_instr_record_counters(record, &n_counters);
        if (pk_instr_record_hash(record) != function->hash || n_counters != function->n_counters) continue;
        verdict->applies = true;
        binary->n_applied++;
    }
    return is_known;
}

static bool is_of_shown_pass(const struct checker *c, uint64_t hash) {
    return !c->is_ir || ((hash & PK_INSTR_CS_HASH_BIT) != 0) == c->check->profile->context_sensitive;
}

enum {
    LOOK_AHEAD = 8
};

/* The first record of each function's name, or NULL when memory is out. Nearly every search misses the cache,
 * and in a loop of their own the misses overlap. */
static const pk_instr_record **find_records(const struct checker *c, struct binary *binary) {
    const struct pk_counted_function *functions = binary->map.functions.items;
    size_t n_functions = binary->map.functions.count;
    const pk_instr_record **firsts = pk_arena_array(&binary->arena, const pk_instr_record *, n_functions);
    for (size_t i = 0; firsts && i < n_functions; i++) {
        if (i + LOOK_AHEAD < n_functions) pk_instr_prefetch(c->instr, functions[i + LOOK_AHEAD].name_hash);
        firsts[i] = pk_instr_find_by_hash(c->instr, functions[i].name_hash);
    }
    return firsts;
}

static bool compare_all(struct checker *c, struct binary *binary, struct pk_error *err) {
    const pk_instr_record **firsts = find_records(c, binary);
    if (!firsts) return pk_fail_nomem(err);
    const struct pk_counted_function *functions = binary->map.functions.items;
    size_t n_functions = binary->map.functions.count, n_of_pass = 0;
    for (size_t i = 0; i < n_functions; i++) {
        if (i + LOOK_AHEAD < n_functions) __builtin_prefetch(firsts[i + LOOK_AHEAD]);
        if (!is_of_shown_pass(c, functions[i].hash)) continue;
        n_of_pass++;
        if (compare(c, binary, firsts[i], &functions[i])) continue;
        if (!pk_vec_push(&binary->unknown, i)) return pk_fail_nomem(err);
    }
    if (n_of_pass || n_functions == 0) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE, "%s: %s", binary->object->path,
                   c->check->profile->context_sensitive
                       ? "not built with -fcs-profile-generate, as the profile's program was"
                       : "built with -fcs-profile-generate; check the profile's context-sensitive records");
}

/* With IR instrumentation, a compiler looks for "FILE;NAME" also as the "FILE:NAME" that older ones wrote. */
static bool find_old_spelling(struct binary *binary, struct pk_str name, uint64_t *name_hash,
                              struct pk_error *err) {
    struct pk_str file, symbol;
    *name_hash = 0;
    if (!pk_str_cut_last(name, ';', &file, &symbol)) return true;
    char *copy = pk_arena_copy(&binary->arena, name.ptr, name.len, 1);
    if (!copy) return pk_fail_nomem(err);
    copy[file.len] = ':';
    *name_hash = pk_name_hash((struct pk_str){copy, name.len});
    return true;
}

static bool add_newcomer(struct checker *c, struct binary *binary, const struct pk_counted_function *function,
                         struct pk_error *err) {
    uint64_t found = pk_map_get(&binary->name_of_unknown, function->name_hash), old_name_hash = 0;
    if (found == NO_NAME || !binary->names.items)
        return pk_fail(err, PK_ERR_MALFORMED, "%s: a function record has no name; the file is damaged",
                       binary->object->path);
    struct pk_str name = binary->names.items[found - 1];
    if (c->is_ir && !find_old_spelling(binary, name, &old_name_hash, err)) return false;
    if (old_name_hash && compare(c, binary, pk_instr_find_by_hash(c->instr, old_name_hash), function))
        return true;

    uint64_t key = function->name_hash ^ function->hash;
    if (pk_map_get(&c->listed, key)) return true;
    if (!pk_map_put(&c->listed, key, 1)) return pk_fail_nomem(err);
    struct pk_newcomer newcomer = {name, function->hash, .has_common_hash = function->n_counters == 1};
    if (!pk_check_add_newcomer(c->check, newcomer)) return pk_fail_nomem(err);
    return true;
}

static bool list_newcomers(struct checker *c, struct binary *binary, struct pk_error *err) {
    if (binary->unknown.count && !name_unknown_functions(binary, err)) return false;
    for (size_t i = 0; i < binary->unknown.count; i++)
        if (!add_newcomer(c, binary, &binary->map.functions.items[binary->unknown.items[i]], err))
            return false;
    return true;
}

/* For an inline function that a binary never uses, the compiler emits no code and no counters. The coverage
 * mapping still gets its name, with the hash 0, which llvm-cov reports as "mismatched data" when the profile
 * has the function's counts from another binary. */
static bool mark_named(struct checker *c, struct binary *binary, struct pk_error *err) {
    if (!pk_object_section(binary->object, PK_SECTION_COVERAGE_MAP)) return true;
    size_t n_records = pk_instr_record_count(c->instr), n_present = 0;
    for (size_t i = 0; i < n_records; i++) n_present += c->verdicts[i].is_present;
    if (n_present == n_records) return true;

    if (!read_names(binary, err)) return false;
    for (size_t i = 0; i < binary->names.count; i++)
        for (const pk_instr_record *record = pk_instr_find_by_hash(c->instr, binary->name_hashes[i]); record;
             record = pk_instr_find_next(c->instr, record))
            c->verdicts[pk_instr_record_index(c->instr, record)].is_named = true;
    return true;
}

/* Only a binary that made a temporal profile is asked, as that takes reading its symbols. */
static bool leave_out_timestamps(const struct checker *c, struct binary *binary, struct pk_error *err) {
    uint64_t flags = pk_instr_flags(c->instr);
    if (!(flags & PK_INSTR_TEMPORAL)) return true;
    if (!pk_counted_check_flags(binary->object, &flags, err)) return false;
    struct pk_counted_function *functions = binary->map.functions.items;
    for (size_t i = 0; flags & PK_INSTR_TEMPORAL && i < binary->map.functions.count; i++)
        functions[i].n_counters = pk_counters_after_timestamp(functions[i].n_counters, flags);
    return true;
}

static bool compare_binary(struct checker *c, struct binary *binary, struct pk_error *err) {
    if (!pk_counted_list(&binary->map, binary->object, err)) return false;
    if (!leave_out_timestamps(c, binary, err)) return false;
    if (!compare_all(c, binary, err)) return false;
    if (!list_newcomers(c, binary, err)) return false;
    // Front-end and IR hashes never agree, and calling every function edited would mislead.
    uint64_t flags = pk_instr_flags(c->instr);
    if (binary->n_applied == 0 && !pk_counted_check_flags(binary->object, &flags, err)) return false;
    return mark_named(c, binary, err);
}

static bool check_binary(struct checker *c, const struct pk_binaries *binaries, size_t index,
                         struct pk_error *err) {
    struct binary binary = {.object = pk_binary_open(binaries, index, err)};
    if (!binary.object) return false;
    bool ok = compare_binary(c, &binary, err);
    pk_vec_deinit(&binary.unknown);
    pk_vec_deinit(&binary.names);
    pk_map_deinit(&binary.name_of_unknown);
    pk_arena_deinit(&binary.arena);
    pk_counter_map_deinit(&binary.map);
    pk_object_close(binary.object);
    return ok;
}

static enum pk_stale_cause cause_of(const struct verdict *verdict) {
    if (verdict->is_present) return PK_STALE_EDITED;
    return verdict->is_named ? PK_STALE_UNUSED : PK_STALE_MISSING;
}

static bool list_stale(const struct checker *c, struct pk_error *err) {
    pk_check *check = c->check;
    size_t n_records = pk_instr_record_count(c->instr);
    for (size_t i = 0; i < n_records; i++) {
        if (c->verdicts[i].applies) {
            check->totals.n_records++;
            continue;
        }
        const pk_instr_record *record = pk_instr_record_at(c->instr, i);
        if (!pk_profile_shows_record(check->profile, record)) continue;
        if (pk_str_equal(pk_instr_record_name(record), PK_STR(PK_MATCH_MARK))) continue;
        check->totals.n_records++;
        struct pk_stale_function stale = {.name = pk_instr_record_name(record),
                                          .cause = cause_of(&c->verdicts[i]),
                                          .lost_weight = pk_instr_record_sum(record),
                                          .hash = pk_instr_record_hash(record),
                                          .new_hash = c->verdicts[i].new_hash,
                                          .n_records = 1,
                                          .n_lost_records = 1};
        if (!pk_vec_push(&check->stale, stale)) return pk_fail_nomem(err);
    }
    return true;
}

bool pk_check_instr(pk_check *check, const struct pk_binaries *binaries, struct pk_error *err) {
    struct checker c = {.check = check, .instr = check->profile->instr};
    c.is_ir = pk_instr_flags(c.instr) & PK_INSTR_IR;
    c.verdicts = calloc(pk_instr_record_count(c.instr) + 1, sizeof *c.verdicts);
    if (!c.verdicts) return pk_fail_nomem(err);
    bool ok = true;
    for (size_t i = 0; ok && i < pk_binary_count(binaries); i++) ok = check_binary(&c, binaries, i, err);
    if (ok) ok = list_stale(&c, err);
    free(c.verdicts);
    pk_map_deinit(&c.listed);
    return ok;
}
