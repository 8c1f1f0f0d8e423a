/* The overlap of two instrumentation profiles.
 *
 * Each count is taken as a share of its profile's sum, and scores the smaller of its two shares. So nothing
 * can be scored until both files have been read. They are streamed, and little is kept: of a name only a
 * hash, and of the many functions that never ran only their shape. */
#include "base/arena.h"
#include "base/job.h"
#include "base/sort.h"
#include "base/str.h"
#include "base/vec.h"
#include "instr/scan.h"
#include "profkit/overlap.h"

enum {
    COUNTERS = PK_VALUE_KINDS, // beside the value kinds, in arrays of sums
    N_SUMS,
};

/* The values of one site, by rising value: each key is a value, and beside it is its count. */
struct site {
    struct pk_keyed *values;
    size_t n_values;
};

struct sites {
    struct site *of_kind[PK_VALUE_KINDS];
    size_t count[PK_VALUE_KINDS];
};

struct function {
    uint64_t name_hash, hash;
    const uint64_t *counters;  /* NULL if all are zero */
    const struct sites *sites; /* NULL if it has none */
    uint32_t n_counters;
    /* The index of a base function plus one, or 0. For a base function it is the next in its bucket, and for
     * a test function the one that has its name. */
    uint32_t link;
};

struct test_function {
    struct function function;
    struct pk_str listed_name; /* empty unless it is to be listed */
};

struct pk_instr_overlap {
    struct pk_instr_overlap_program program;
    PK_VEC(struct pk_instr_overlap_function) listed;
    struct pk_arena arena;
};

struct comparison {
    struct pk_instr_overlap_opts opts;
    pk_instr_overlap *result;
    PK_VEC(struct function) base;
    /* Chains of base functions through `link`, by the low bits of the name's MD5. An indexed file is in that
     * order, so the searches walk through memory instead of jumping. They hold one function of each name, to
     * which a test function links. */
    uint32_t *buckets;
    size_t n_buckets;
    struct pk_map namesakes; /* the others, by a hash of both their hashes */
    PK_VEC(struct test_function) test;
    struct pk_arena arena;
    bool sums_base, keeps_base; /* what the current pass over the base does */
    bool out_of_memory;
};

static struct pk_count_overlap *counts_of(struct pk_instr_overlap_counts *counts, unsigned kind) {
    return kind == COUNTERS ? &counts->counters : &counts->values[kind];
}

static size_t site_count(const struct function *function, unsigned kind) {
    return function->sites ? function->sites->count[kind] : 0;
}

/* Exact up to 64 bits, and rounded only beyond. */
struct wide_sum {
    uint64_t low, carries;
};

static void add_wide(struct wide_sum *sum, uint64_t count) {
    sum->carries += __builtin_add_overflow(sum->low, count, &sum->low);
}

static double sum_of(const struct function *function, unsigned kind) {
    struct wide_sum sum = {0};
    if (kind == COUNTERS) {
        for (uint32_t i = 0; function->counters && i < function->n_counters; i++)
            add_wide(&sum, function->counters[i]);
    } else {
        for (size_t i = 0; i < site_count(function, kind); i++) {
            const struct site *site = &function->sites->of_kind[kind][i];
            for (size_t v = 0; v < site->n_values; v++) add_wide(&sum, site->values[v].value);
        }
    }
    return (double)sum.low + (sum.carries ? (double)sum.carries * 0x1p64 : 0);
}

/* ---- Reading ---- */

static uint64_t largest_count(const struct pk_instr_entry *entry) {
    return entry->is_pseudo ? 0 : entry->max; // a hot or warm mark is no count
}

/* False when memory is out, here and in the next three. */
static bool copy_site(struct comparison *c, const pk_instr_record *record, unsigned kind, size_t index,
                      struct site *site) {
    const struct pk_instr_value *values = pk_instr_record_values(record, kind, index, &site->n_values);
    if (site->n_values == 0) return true;
    site->values = pk_arena_array(&c->arena, struct pk_keyed, site->n_values);
    if (!site->values) return false;
    for (size_t i = 0; i < site->n_values; i++)
        site->values[i] = (struct pk_keyed){values[i].value, values[i].count};
    return pk_sort_keyed(site->values, site->n_values);
}

static bool copy_sites(struct comparison *c, const pk_instr_record *record, struct function *function) {
    struct sites sites = {0};
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        sites.count[kind] = pk_instr_record_site_count(record, kind);
        if (sites.count[kind] == 0) continue;
        sites.of_kind[kind] = pk_arena_array(&c->arena, struct site, sites.count[kind]);
        if (!sites.of_kind[kind]) return false;
        for (size_t i = 0; i < sites.count[kind]; i++)
            if (!copy_site(c, record, kind, i, &sites.of_kind[kind][i])) return false;
    }
    function->sites = pk_arena_copy(&c->arena, &sites, 1, sizeof sites);
    return function->sites != NULL;
}

static PK_ALWAYS_INLINE bool copy_function(struct comparison *c, const struct pk_instr_entry *entry,
                                           struct function *function) {
    *function = (struct function){entry->name_hash, entry->hash, .n_counters = entry->n_counters};
    if (largest_count(entry)) {
        function->counters = pk_arena_copy(&c->arena, entry->counters, entry->n_counters, sizeof(uint64_t));
        if (!function->counters) return false;
    }
    return !entry->may_have_values || copy_sites(c, entry->record, function);
}

static bool keep_base(struct comparison *c, const struct function *function) {
    return c->base.count < UINT32_MAX && pk_vec_push(&c->base, *function);
}

/* Most functions never ran, and have no sites. */
static bool has_counts(const struct function *function) {
    return function->counters || function->sites;
}

static void add_to_sums(struct comparison *c, const struct function *function, bool is_base) {
    for (unsigned kind = function->sites ? 0 : COUNTERS; kind < N_SUMS; kind++) {
        struct pk_count_overlap *counts = counts_of(&c->result->program.counts, kind);
        *(is_base ? &counts->base_sum : &counts->test_sum) += sum_of(function, kind);
    }
}

/* The first link from this one on that leads to the name, or 0. */
static uint32_t seek_name(const struct comparison *c, uint32_t link, uint64_t name_hash) {
    while (link && c->base.items[link - 1].name_hash != name_hash) link = c->base.items[link - 1].link;
    return link;
}

static uint64_t namesake_key(const struct function *function) {
    const uint64_t hashes[] = {function->name_hash, function->hash};
    return pk_hash_bytes(hashes, sizeof hashes);
}

/* Of two functions with the same name and hash, the later is found. */
static bool index_base(struct comparison *c) {
    for (c->n_buckets = 1; c->n_buckets < c->base.count;) c->n_buckets *= 2;
    c->buckets = pk_arena_array(&c->arena, uint32_t, c->n_buckets);
    for (uint32_t link = (uint32_t)c->base.count; c->buckets && link; link--) {
        struct function *function = &c->base.items[link - 1];
        uint32_t *first = &c->buckets[function->name_hash & (c->n_buckets - 1)];
        if (!seek_name(c, *first, function->name_hash)) {
            function->link = *first;
            *first = link;
            continue;
        }
        uint64_t *namesake = pk_map_at(&c->namesakes, namesake_key(function));
        if (!namesake) return false;
        if (!*namesake) *namesake = link;
    }
    return c->buckets != NULL;
}

static void visit_base(void *context, const struct pk_instr_entry *entry) {
    struct comparison *c = context;
    struct function function;
    if (!copy_function(c, entry, &function)) {
        c->out_of_memory = true;
        return;
    }
    if (c->sums_base && has_counts(&function)) add_to_sums(c, &function, true);
    if (c->keeps_base) c->out_of_memory |= !keep_base(c, &function);
}

static void visit_test(void *context, const struct pk_instr_entry *entry) {
    struct comparison *c = context;
    struct test_function test;
    if (!copy_function(c, entry, &test.function)) {
        c->out_of_memory = true;
        return;
    }
    if (has_counts(&test.function)) add_to_sums(c, &test.function, false);
    test.function.link = seek_name(c, c->buckets[entry->name_hash & (c->n_buckets - 1)], entry->name_hash);
    if (test.function.link && !test.function.counters) {
        c->result->program.n_matched++; // whatever its hash, as in llvm-profdata
        return;
    }
    test.listed_name = (struct pk_str){0};
    struct pk_setting min_count = c->opts.listing.min_count;
    if (entry->name_matches || (min_count.is_set && largest_count(entry) >= min_count.value)) {
        test.listed_name = pk_arena_copy_str(&c->result->arena, entry->name);
        c->out_of_memory |= !test.listed_name.ptr;
    }
    c->out_of_memory |= !pk_vec_push(&c->test, test);
}

static bool visit_base_file(struct comparison *c, pk_instr_scan *scan, struct pk_error *err) {
    struct pk_instr_visitor visitor = {visit_base, c, .context_sensitive = c->opts.context_sensitive,
                                       .skips_totals = true};
    c->sums_base = true;
    c->keeps_base = pk_instr_scan_facts(scan).type == PK_FILE_INSTR_INDEXED;
    if (c->keeps_base) return pk_instr_scan_visit(scan, &visitor, err);

    // A raw or text file may hold a function several times. As in llvm-profdata, the sums are those of the
    // records as they are stored, and the functions that are compared are the merged ones.
    if (!pk_instr_scan_load(scan, err)) return false;
    if (!pk_instr_scan_visit(scan, &visitor, err)) return false;
    if (!pk_instr_scan_merge(scan, err)) return false;
    c->sums_base = false;
    c->keeps_base = true;
    return pk_instr_scan_visit(scan, &visitor, err);
}

static bool visit_test_file(struct comparison *c, pk_instr_scan *scan, struct pk_error *err) {
    struct pk_instr_visitor visitor = {visit_test, c, .context_sensitive = c->opts.context_sensitive,
                                       .skips_totals = true};
    if (c->opts.listing.name_part) visitor.name_part = pk_str_of(c->opts.listing.name_part);
    // A raw file holds a function once for each shared library that has it. Scoring each of those against the
    // whole of the base's function, as llvm-profdata does, would overstate the overlap.
    if (pk_instr_scan_facts(scan).type == PK_FILE_INSTR_RAW) {
        if (!pk_instr_scan_load(scan, err)) return false;
        if (!pk_instr_scan_merge(scan, err)) return false;
    }
    return pk_instr_scan_visit(scan, &visitor, err);
}

static bool read_profile(struct comparison *c, const char *path, bool is_base, struct pk_error *err) {
    pk_instr_scan *scan = pk_instr_scan_open(path, false, err);
    if (!scan) return false;
    bool ok = is_base ? visit_base_file(c, scan, err) : visit_test_file(c, scan, err);
    pk_instr_scan_close(scan);
    if (!ok) return false;
    if (c->out_of_memory) return pk_fail_nomem(err);
    struct pk_job job = pk_job_of(&c->opts);
    return pk_job_advance(&job, is_base ? 1 : 2, 2, err);
}

/* ---- Scoring ---- */

static double smaller_share(uint64_t base, uint64_t test, const struct pk_count_overlap *sums) {
    if (base == 0 || test == 0) return 0;
    return PK_MIN((double)base / sums->base_sum, (double)test / sums->test_sum);
}

static double score_site(struct site base, struct site test, const struct pk_count_overlap *sums) {
    double score = 0;
    for (size_t b = 0, t = 0; b < base.n_values && t < test.n_values;) {
        int order = PK_ORDER(base.values[b].key, test.values[t].key);
        if (order == 0) score += smaller_share(base.values[b].value, test.values[t].value, sums);
        b += order <= 0;
        t += order >= 0;
    }
    return score;
}

/* Adds to each `overlap`, against the sums beside it. */
static void score_function(const struct function *base, const struct function *test,
                           struct pk_instr_overlap_counts *counts) {
    double score = 0;
    for (uint32_t i = 0; base->counters && i < base->n_counters; i++)
        score += smaller_share(base->counters[i], test->counters[i], &counts->counters);
    counts->counters.overlap += score;
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        for (size_t i = 0; i < site_count(base, kind); i++)
            counts->values[kind].overlap += score_site(base->sites->of_kind[kind][i],
                                                       test->sites->of_kind[kind][i], &counts->values[kind]);
}

/* NULL if no base function has the test's name, hash and shape. */
static const struct function *counterpart(const struct comparison *c, const struct function *test) {
    uint64_t at = test->link;
    if (at && c->base.items[at - 1].hash != test->hash) at = pk_map_get(&c->namesakes, namesake_key(test));
    if (!at) return NULL;
    const struct function *base = &c->base.items[at - 1];
    if (base->name_hash != test->name_hash || base->hash != test->hash) return NULL;
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        if (site_count(base, kind) != site_count(test, kind)) return NULL;
    return base->n_counters == test->n_counters ? base : NULL;
}

static void count_unmatched(struct pk_instr_overlap_program *program, const struct function *test) {
    ++*(test->link ? &program->n_mismatched : &program->n_test_only);
    for (unsigned kind = 0; kind < N_SUMS; kind++) {
        struct pk_count_overlap *counts = counts_of(&program->counts, kind);
        if (counts->test_sum > 0)
            *(test->link ? &counts->mismatched : &counts->test_only) += sum_of(test, kind) / counts->test_sum;
    }
}

static bool list_function(pk_instr_overlap *result, const struct function *base,
                          const struct test_function *test) {
    struct pk_instr_overlap_function listed = {
        .name = test->listed_name, .hash = base->hash, .n_counters = base->n_counters};
    for (unsigned kind = 0; kind < N_SUMS; kind++)
        *counts_of(&listed.counts, kind) = (struct pk_count_overlap){
            .base_sum = sum_of(base, kind), .test_sum = sum_of(&test->function, kind)};
    score_function(base, &test->function, &listed.counts);
    return pk_vec_push(&result->listed, listed);
}

static bool score_all(const struct comparison *c) {
    struct pk_instr_overlap_program *program = &c->result->program;
    for (size_t i = 0; i < c->test.count; i++) {
        const struct test_function *test = &c->test.items[i];
        const struct function *base = counterpart(c, &test->function);
        if (!base) {
            count_unmatched(program, &test->function);
            continue;
        }
        program->n_matched++;
        score_function(base, &test->function, &program->counts);
        if (test->listed_name.len && !list_function(c->result, base, test)) return false;
    }
    return true;
}

static bool compare(struct comparison *c, const char *base_path, const char *test_path,
                    struct pk_error *err) {
    c->result = calloc(1, sizeof *c->result);
    if (!c->result) return pk_fail_nomem(err);
    if (!read_profile(c, base_path, true, err)) return false;
    if (!index_base(c)) return pk_fail_nomem(err);
    if (!read_profile(c, test_path, false, err)) return false;
    return score_all(c) || pk_fail_nomem(err);
}

pk_instr_overlap *pk_instr_overlap_open(const char *base_path, const char *test_path,
                                        const struct pk_instr_overlap_opts *opts, struct pk_error *err) {
    struct comparison c = {0};
    if (!pk_opts_copy(&c.opts, sizeof c.opts, opts, err)) return NULL;
    bool ok = compare(&c, base_path, test_path, err);
    pk_vec_deinit(&c.base);
    pk_map_deinit(&c.namesakes);
    pk_vec_deinit(&c.test);
    pk_arena_deinit(&c.arena);
    if (ok) return c.result;
    pk_instr_overlap_close(c.result);
    return NULL;
}

void pk_instr_overlap_close(pk_instr_overlap *overlap) {
    if (!overlap) return;
    pk_vec_deinit(&overlap->listed);
    pk_arena_deinit(&overlap->arena);
    free(overlap);
}

const struct pk_instr_overlap_program *pk_instr_overlap_totals(const pk_instr_overlap *overlap) {
    return &overlap->program;
}

const struct pk_instr_overlap_function *pk_instr_overlap_listed(const pk_instr_overlap *overlap,
                                                                size_t index) {
    return index < overlap->listed.count ? &overlap->listed.items[index] : NULL;
}
