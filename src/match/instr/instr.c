/* Matches an instrumentation profile. A record applies if a function has its name, its hash and its number of
 * counters. One that does not gets the name of the function that it has become, and new counts if that has
 * another hash. */
#include "instr/instr.h"

#include "match/instr/infer.h"
#include "match/match.h"
#include "match/operations.h"
#include "match/pairing.h"

/* A record that does not apply. */
struct stale {
    const pk_instr_record *record;
    struct pk_counted *old, *new; /* either may be NULL */
    bool is_stray;                /* the new build lacks its name */
};

struct matcher {
    pk_match *match;
    pk_instr_profile *profile;
    const struct pk_match_request *request;
    struct pk_counted_build old, new; /* `old` is empty without an old binary */
    PK_VEC(struct stale) stale;
    PK_VEC(struct pk_instr_change) changes;
    struct pk_map claimed; /* the new functions that have a record, by their addresses */
    struct pk_arena arena;
};

static uint32_t count_counters(const pk_instr_record *record) {
    size_t n_counters;
    pk_instr_record_counters(record, &n_counters);
    return (uint32_t)n_counters;
}

static bool fits(const pk_instr_record *record, const struct pk_counted *function) {
    return function->hash == pk_instr_record_hash(record) && function->n_counters == count_counters(record);
}

static struct pk_counted *find_fitting(const struct pk_counted_build *build, const pk_instr_record *record) {
    struct pk_counted *function = pk_counted_find(build, pk_instr_record_name_hash(record));
    while (function && !fits(record, function)) function = function->next;
    return function;
}

static bool claim(struct matcher *m, const struct pk_counted *function) {
    return pk_map_put(&m->claimed, (uintptr_t)function, 1);
}

static bool is_claimed(const struct matcher *m, const struct pk_counted *function) {
    return pk_map_get(&m->claimed, (uintptr_t)function);
}

/* ---- What is stale ---- */

/* A binary has the counters of one pass, and a profile may have those of both. */
static bool is_of_binarys_pass(const struct matcher *m, const pk_instr_record *record) {
    if (!(pk_instr_flags(m->profile) & PK_INSTR_IR) || !m->new.n_functions) return true;
    return pk_instr_record_is_context_sensitive(record) ==
           ((m->new.functions[0].hash & PK_INSTR_CS_HASH_BIT) != 0);
}

static bool tally(const struct matcher *m, const pk_instr_record *record, enum pk_match_outcome outcome) {
    struct pk_matched_function function = {.name = pk_instr_record_name(record), .new_name = PK_STR("")};
    function.weights[outcome] = pk_instr_record_sum(record);
    return pk_match_tally(m->match, function);
}

static bool list_stale(struct matcher *m, size_t *n_of_old_binary) {
    for (size_t i = 0; i < pk_instr_record_count(m->profile); i++) {
        const pk_instr_record *record = pk_instr_record_at(m->profile, i);
        if (pk_str_equal(pk_instr_record_name(record), PK_STR(PK_MATCH_MARK))) continue;
        uint64_t name_hash = pk_instr_record_name_hash(record);
        struct stale stale = {record, find_fitting(&m->old, record), NULL,
                              !pk_counted_find(&m->new, name_hash)};
        *n_of_old_binary += stale.old != NULL;
        bool is_foreign = stale.is_stray && m->old.object && !pk_counted_find(&m->old, name_hash);
        bool is_kept = find_fitting(&m->new, record) || is_foreign || !is_of_binarys_pass(m, record);
        if (!(is_kept ? tally(m, record, PK_MATCH_KEPT) : pk_vec_push(&m->stale, stale))) return false;
    }
    return true;
}

static bool lacks_record(const struct matcher *m, const struct pk_counted *function) {
    return !is_claimed(m, function) &&
           !pk_instr_find_version(m->profile, function->name_hash, function->hash);
}

/* An edited function keeps its name. */
static bool pair_namesakes(struct matcher *m) {
    for (size_t i = 0; i < m->stale.count; i++) {
        struct stale *stale = &m->stale.items[i];
        if (!stale->old) continue;
        stale->new = pk_counted_find(&m->new, stale->old->name_hash);
        while (stale->new && !lacks_record(m, stale->new)) stale->new = stale->new->next;
        if (stale->new && !claim(m, stale->new)) return false;
    }
    return true;
}

static bool is_newcomer(const struct matcher *m, const struct pk_counted *function) {
    return !pk_instr_find_by_hash(m->profile, function->name_hash) &&
           !pk_counted_find(&m->old, function->name_hash) &&
           pk_counted_find(&m->new, function->name_hash) == function;
}

/* ---- Reading code ---- */

static bool can_read_code(const struct matcher *m) {
    if (!m->old.object || pk_instr_flags(m->profile) & (PK_INSTR_BYTE_COVERAGE | PK_INSTR_ENTRY_ONLY))
        return false;
    return m->old.object->architecture == PK_ARCH_X86_64 && m->new.object->architecture == PK_ARCH_X86_64;
}

static bool find_hosts(struct matcher *m, struct pk_error *err) {
    bool has_strays = false;
    for (size_t i = 0; i < m->stale.count; i++) {
        const struct stale *stale = &m->stale.items[i];
        if (stale->old) stale->old->needs_host = true;
        if (stale->new) stale->new->needs_host = true;
        has_strays |= stale->is_stray;
    }
    for (size_t i = 0; has_strays && i < m->new.n_functions; i++)
        m->new.functions[i].needs_host |= is_newcomer(m, &m->new.functions[i]);
    if (!pk_counted_open_code(&m->old, m->request->architecture, err)) return false;
    if (!pk_counted_open_code(&m->new, m->request->architecture, err)) return false;
    if (!pk_counted_find_hosts(&m->old) || !pk_counted_find_hosts(&m->new)) return pk_fail_nomem(err);
    return true;
}

/* ---- Functions with new names ---- */

static void describe(struct pk_stray *stray, const struct pk_counted_build *build,
                     const struct pk_counted *function) {
    if (!function || function->n_mentions != PK_OWN_CODE) return;
    for (uint64_t address = function->host->start; address < function->host->end;) {
        struct pk_operation operation = pk_operation_at(build->program, address);
        if (operation.instruction.flow == PK_FLOW_INVALID) break;
        if (operation.global - build->map.counters_address >= build->map.counters_bytes)
            stray->size += pk_features_add_operation(&stray->features, build->program, &operation) != 0;
        address += operation.instruction.length;
    }
}

static struct pk_stray stray_of(struct pk_str name, uint64_t hash, uint32_t n_counters) {
    return (struct pk_stray){.name = name, .hash = hash, .has_common_hash = n_counters < 3};
}

static bool list_strays(const struct matcher *m, pk_strays *old, pk_strays *new) {
    for (size_t i = 0; i < m->stale.count; i++) {
        const struct stale *stale = &m->stale.items[i];
        if (!stale->is_stray) continue;
        struct pk_stray stray = stray_of(pk_instr_record_name(stale->record),
                                         pk_instr_record_hash(stale->record), count_counters(stale->record));
        describe(&stray, &m->old, stale->old);
        if (!pk_vec_push(old, stray)) return false;
    }
    for (size_t i = 0; old->count && i < m->new.n_functions; i++) {
        const struct pk_counted *function = &m->new.functions[i];
        if (!is_newcomer(m, function)) continue;
        struct pk_stray stray = stray_of(function->name, function->hash, function->n_counters);
        describe(&stray, &m->new, function);
        if (!pk_vec_push(new, stray)) return false;
    }
    return true;
}

static bool pair_strays(struct matcher *m) {
    pk_strays old = {0}, new = {0};
    bool ok = list_strays(m, &old, &new) && pk_pair_functions(&old, &new);
    for (size_t i = 0, next = 0; ok && next < old.count; i++) {
        if (!m->stale.items[i].is_stray) continue;
        const struct pk_stray *partner = old.items[next++].partner;
        if (partner) m->stale.items[i].new = pk_counted_find(&m->new, pk_name_hash(partner->name));
    }
    pk_vec_deinit(&old);
    pk_vec_deinit(&new);
    return ok;
}

/* ---- Changing records ---- */

/* Counts that say nothing of a function's blocks need no code: it never ran, or it has a mark. */
static bool carry_blank(struct matcher *m, const struct stale *stale, struct pk_instr_change *change) {
    uint64_t *counters = pk_arena_array(&m->arena, uint64_t, stale->new->n_counters);
    if (!counters) return false;
    size_t n_old;
    counters[0] = pk_instr_record_counters(stale->record, &n_old)[0];
    *change = (struct pk_instr_change){change->index,    change->name, counters, stale->new->n_counters,
                                       stale->new->hash, {0},          {0}};
    memcpy(change->n_sites, stale->new->n_sites, sizeof change->n_sites);
    return true;
}

static bool carry_over(struct matcher *m, const struct stale *stale, struct pk_error *err) {
    const pk_instr_record *record = stale->record;
    if (!stale->new) return tally(m, record, PK_MATCH_DROPPED) || pk_fail_nomem(err);
    struct pk_matched_function function = {
        pk_instr_record_name(record), stale->is_stray ? stale->new->name : PK_STR(""), {0}};
    struct pk_instr_change change = {.index = pk_instr_record_index(m->profile, record),
                                     .name = function.new_name};
    uint64_t weight = pk_instr_record_sum(record);
    size_t n_counters;
    struct pk_inference inference = {
        &m->old, &m->new, stale->old, stale->new, pk_instr_record_counters(record, &n_counters), &change, 0};
    if (fits(record, stale->new)) {
        function.weights[PK_MATCH_MOVED] = weight;
    } else if (weight == 0 && !stale->is_stray) {
        if (!carry_blank(m, stale, &change)) return pk_fail_nomem(err);
    } else {
        bool has_code = weight && stale->old && stale->old->host && stale->new->host;
        if (has_code && !pk_infer_counts(&inference, &m->arena, err)) return false;
        if (!change.counters) return tally(m, record, PK_MATCH_DROPPED) || pk_fail_nomem(err);
        function.weights[PK_MATCH_INFERRED] = inference.placed_weight;
        function.weights[PK_MATCH_DROPPED] = weight - inference.placed_weight;
    }
    if (!pk_vec_push(&m->changes, change) || !pk_match_tally(m->match, function)) return pk_fail_nomem(err);
    return true;
}

static bool add_mark(struct matcher *m) {
    static const uint64_t once = 1; // a sparse merge would drop a record of zeros
    if (pk_instr_find(m->profile, PK_STR(PK_MATCH_MARK))) return true;
    struct pk_instr_change mark = {.index = pk_instr_record_count(m->profile),
                                   .name = PK_STR(PK_MATCH_MARK),
                                   .counters = &once,
                                   .n_counters = 1};
    return pk_vec_push(&m->changes, mark);
}

/* A front-end profile's version tells clang how to hash, and the old functions may have left that open. */
static bool write_for_new_build(struct matcher *m) {
    struct pk_instr_hashed *functions = pk_arena_array(&m->arena, struct pk_instr_hashed, m->new.n_functions);
    if (!functions) return false;
    for (size_t i = 0; i < m->new.n_functions; i++)
        functions[i] = (struct pk_instr_hashed){m->new.functions[i].name, m->new.functions[i].hash};
    pk_instr_retarget(m->profile, m->new.raw_version, functions, m->new.n_functions);
    return true;
}

static void warn_of_other_build(const struct matcher *m) {
    size_t n_misfits = 0;
    for (size_t i = 0; m->old.object && i < m->stale.count; i++) {
        const struct stale *stale = &m->stale.items[i];
        if (stale->old || !pk_instr_record_sum(stale->record)) continue;
        n_misfits += pk_counted_find(&m->old, pk_instr_record_name_hash(stale->record)) != NULL;
    }
    if (n_misfits)
        pk_warn(
            pk_job_warner(&m->request->job), PK_ERR_LOSS,
            "%s: %s of its functions differ from the profile's, so no counts are inferred for them; the old "
            "binary is the one that was profiled",
            m->request->old_binary, pk_grouped(n_misfits).text);
}

static void warn_of_limits(const struct matcher *m) {
    const char *limit = NULL;
    if (!m->old.object)
        limit = "without the old binary";
    else if (!can_read_code(m))
        limit = "as only 64-bit counters in x86-64 code can be followed";
    else if (!m->old.program->n_parts || !m->new.program->n_parts)
        limit = "as a binary has no symbols";
    if (limit)
        pk_warn(pk_job_warner(&m->request->job), PK_ERR_LOSS,
                "%s, counts go only to functions whose control flow is unchanged", limit);
}

static bool run(struct matcher *m, struct pk_error *err) {
    const struct pk_match_request *request = m->request;
    uint64_t flags = pk_instr_flags(m->profile);
    if (!pk_counted_open(&m->new, request->binary, request->architecture, flags, err)) return false;
    if (request->old_binary &&
        !pk_counted_open(&m->old, request->old_binary, request->architecture, flags, err))
        return false;
    size_t n_of_old_binary = 0;
    if (!list_stale(m, &n_of_old_binary)) return pk_fail_nomem(err);
    if (request->old_binary && !n_of_old_binary && pk_instr_record_count(m->profile))
        return pk_fail(err, PK_ERR_INCOMPATIBLE, PK_MATCH_NOT_PROFILED, request->old_binary);
    if (!m->stale.count) return true;

    if (!pair_namesakes(m)) return pk_fail_nomem(err);
    if (can_read_code(m) && !find_hosts(m, err)) return false;
    if (!pair_strays(m)) return pk_fail_nomem(err);
    warn_of_other_build(m);
    warn_of_limits(m);
    for (size_t i = 0; i < m->stale.count; i++) {
        if (!pk_job_advance(&request->job, i, m->stale.count, err)) return false;
        if (!carry_over(m, &m->stale.items[i], err)) return false;
    }
    if (!m->changes.count) return true;
    if (!add_mark(m) || !write_for_new_build(m)) return pk_fail_nomem(err);
    return pk_instr_rewrite(m->profile, m->changes.items, m->changes.count, err);
}

bool pk_match_instr(pk_match *match, pk_instr_profile *profile, const struct pk_match_request *request,
                    struct pk_error *err) {
    struct matcher m = {.match = match, .profile = profile, .request = request};
    bool ok = run(&m, err);
    pk_counted_deinit(&m.old);
    pk_counted_deinit(&m.new);
    pk_vec_deinit(&m.stale);
    pk_vec_deinit(&m.changes);
    pk_map_deinit(&m.claimed);
    pk_arena_deinit(&m.arena);
    return ok;
}
