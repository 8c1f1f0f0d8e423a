/* The overlap of two instrumentation profiles.
 *
 * Each count is taken as a share of its profile's sum, and scores the smaller of its two shares. So nothing
 * can be scored until both files have been read. They are streamed, and little is kept: of a name only a
 * hash, and of the many functions that never ran only their shape. */
#include "base/job.h"
#include "base/str.h"
#include "instr/merging/accumulator.h"
#include "profkit/overlap.h"

enum {
    COUNTERS = PK_VALUE_KINDS, // beside the value kinds, in arrays of sums
    N_SUMS,
};

struct function {
    uint64_t name_hash, hash;
    const uint64_t *counters;             /* NULL if all are zero */
    const struct pk_instr_extras *extras; /* only its sites, each by rising value; or NULL */
    uint32_t n_counters;
    uint32_t link; /* see below: the index of a base function plus one, or 0 */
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
    struct pk_input in;
    struct pk_instr_file file;
    PK_VEC(struct function) base;
    /* Chains of base functions through `link`, by the low bits of the name's MD5. An indexed file is in that
     * order, so the searches walk through memory instead of jumping. They hold one function of each name, to
     * which a test function links. */
    uint32_t *buckets;
    size_t n_buckets;
    struct pk_map namesakes; /* the others, by a hash of both their hashes */
    PK_VEC(struct test_function) test;
    PK_VEC(struct pk_keyed) sorted_values;
    struct pk_arena arena;
    bool out_of_memory;
};

static struct pk_count_overlap *counts_of(struct pk_instr_overlap_counts *counts, unsigned kind) {
    return kind == COUNTERS ? &counts->counters : &counts->values[kind];
}

static uint32_t site_count(const struct function *function, unsigned kind) {
    return function->extras ? function->extras->n_sites[kind] : 0;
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
        for (uint32_t i = 0; i < site_count(function, kind); i++) {
            const struct pk_instr_site *site = &function->extras->sites[kind][i];
            for (uint32_t v = 0; v < site->n_values; v++) add_wide(&sum, site->values[v].count);
        }
    }
    return (double)sum.low + (sum.carries ? (double)sum.carries * 0x1p64 : 0);
}

/* ---- Reading ---- */

static uint64_t largest_count(const struct pk_instr_record *record) {
    if (pk_record_is_pseudo(record)) return 0; // a hot or warm mark is no count
    uint64_t max = 0;
    for (uint32_t i = 0; i < record->n_counters; i++) max = PK_MAX(max, record->counters[i]);
    return max;
}

/* Borrows from the record. */
static struct function view_of(const struct pk_instr_record *record) {
    return (struct function){.name_hash = record->name_hash,
                             .hash = record->hash,
                             .counters = largest_count(record) ? record->counters : NULL,
                             .extras = record->extras,
                             .n_counters = record->n_counters};
}

static bool copy_site(struct comparison *c, struct pk_instr_site *to, struct pk_instr_site from) {
    if (from.n_values == 0) return true;
    to->n_values = from.n_values;
    to->values = pk_arena_array(&c->arena, struct pk_instr_value, from.n_values);
    if (!to->values || !pk_vec_reserve(&c->sorted_values, from.n_values)) return false;
    struct pk_keyed *sorted = c->sorted_values.items;
    for (uint32_t i = 0; i < from.n_values; i++)
        sorted[i] = (struct pk_keyed){from.values[i].value, from.values[i].count};
    if (!pk_sort_keyed(sorted, from.n_values)) return false;
    for (uint32_t i = 0; i < from.n_values; i++)
        to->values[i] = (struct pk_instr_value){sorted[i].key, sorted[i].value};
    return true;
}

/* Makes a view outlast its record. */
static bool copy_counts(struct comparison *c, struct function *function) {
    if (function->counters) {
        function->counters = pk_arena_copy(&c->arena, function->counters, function->n_counters, 8);
        if (!function->counters) return false;
    }
    if (!function->extras) return true;
    struct pk_instr_record copy = {0};
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        uint32_t n_sites = site_count(function, kind);
        if (n_sites && !pk_record_add_sites(&copy, kind, n_sites, &c->arena)) return false;
        for (uint32_t i = 0; i < n_sites; i++)
            if (!copy_site(c, &copy.extras->sites[kind][i], function->extras->sites[kind][i])) return false;
    }
    function->extras = copy.extras;
    return true;
}

static bool is_compared(const struct comparison *c, const struct pk_instr_record *record) {
    return !(c->file.flags & PK_INSTR_IR) ||
           pk_record_is_context_sensitive(record) == c->opts.context_sensitive;
}

static void add_to_sums(struct comparison *c, const struct function *function, bool is_base) {
    if (!function->counters && !function->extras) return;
    for (unsigned kind = function->extras ? 0 : COUNTERS; kind < N_SUMS; kind++) {
        struct pk_count_overlap *counts = counts_of(&c->result->program.counts, kind);
        *(is_base ? &counts->base_sum : &counts->test_sum) += sum_of(function, kind);
    }
}

static bool keep_base(struct comparison *c, struct function function) {
    return c->base.count < UINT32_MAX && copy_counts(c, &function) && pk_vec_push(&c->base, function);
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

static void visit_base(void *context, const struct pk_instr_record *record) {
    struct comparison *c = context;
    if (!is_compared(c, record)) return;
    struct function function = view_of(record);
    add_to_sums(c, &function, true);
    c->out_of_memory |= !keep_base(c, function);
}

static bool is_listed(const struct pk_overlap_listing *listing, const struct pk_instr_record *record) {
    return (listing->min_count.is_set && largest_count(record) >= listing->min_count.value) ||
           (listing->name_part && *listing->name_part &&
            pk_str_contains(record->name, pk_str_of(listing->name_part)));
}

static void visit_test(void *context, const struct pk_instr_record *record) {
    struct comparison *c = context;
    if (!is_compared(c, record)) return;
    struct test_function test = {.function = view_of(record)};
    add_to_sums(c, &test.function, false);
    test.function.link = seek_name(c, c->buckets[record->name_hash & (c->n_buckets - 1)], record->name_hash);
    if (test.function.link && !test.function.counters) {
        c->result->program.n_matched++; // whatever its hash, as in llvm-profdata
        return;
    }
    if (is_listed(&c->opts.listing, record)) {
        test.listed_name = pk_arena_copy_str(&c->result->arena, record->name);
        c->out_of_memory |= !test.listed_name.ptr;
    }
    c->out_of_memory |= !copy_counts(c, &test.function) || !pk_vec_push(&c->test, test);
}

static bool merge_base(struct comparison *c, struct pk_accumulator *acc, enum pk_filetype type,
                       struct pk_error *err) {
    struct pk_name_resolver resolver = {.table = &acc->profile->names};
    c->file.resolver = &resolver;
    bool ok = pk_instr_file_read(&c->file, &c->in, type, err);
    c->file.resolver = NULL;
    pk_name_resolver_deinit(&resolver);
    for (size_t i = 0; ok && i < c->file.records.count; i++) {
        struct function function = view_of(&c->file.records.items[i]);
        if (is_compared(c, &c->file.records.items[i])) add_to_sums(c, &function, true);
    }
    return ok && pk_accumulator_add_file(acc, &c->file, err) == PK_ADDED;
}

/* A raw or text file may hold a function several times, so it is merged first. */
static bool read_unindexed_base(struct comparison *c, enum pk_filetype type, struct pk_error *err) {
    struct pk_accumulator acc;
    struct pk_merge_input input = {c->in.path, 1};
    if (!pk_accumulator_init(&acc, &input, &(struct pk_instr_merge_opts){0}, err)) return false;
    pk_instr_profile *merged = pk_accumulator_finish(&acc, merge_base(c, &acc, type, err), err);
    if (!merged) return false;
    for (size_t i = 0; i < merged->records.count; i++) {
        const struct pk_instr_record *record = &merged->records.items[i];
        if (is_compared(c, record)) c->out_of_memory |= !keep_base(c, view_of(record));
    }
    pk_instr_close(merged);
    return true;
}

static bool read_profile(struct comparison *c, const char *path, bool is_base, struct pk_error *err) {
    enum pk_filetype type;
    if (!pk_input_open(&c->in, path, err) || !pk_filetype_of(&c->in, &type, err)) return false;
    if (type == PK_FILE_EMPTY) return pk_fail(err, PK_ERR_FOREIGN, PK_EMPTY_PROFILE_MESSAGE);
    pk_instr_file_reset(&c->file);
    c->file.visit = !is_base ? visit_test : type == PK_FILE_INSTR_INDEXED ? visit_base : NULL;
    c->file.visit_context = c;
    bool ok =
        c->file.visit ? pk_instr_file_read(&c->file, &c->in, type, err) : read_unindexed_base(c, type, err);
    return ok && (!c->out_of_memory || pk_fail_nomem(err));
}

/* ---- Scoring ---- */

static double smaller_share(uint64_t base, uint64_t test, const struct pk_count_overlap *sums) {
    if (base == 0 || test == 0) return 0;
    return PK_MIN((double)base / sums->base_sum, (double)test / sums->test_sum);
}

static double score_site(struct pk_instr_site base, struct pk_instr_site test,
                         const struct pk_count_overlap *sums) {
    double score = 0;
    for (uint32_t b = 0, t = 0; b < base.n_values && t < test.n_values;) {
        int order = PK_ORDER(base.values[b].value, test.values[t].value);
        if (order == 0) score += smaller_share(base.values[b].count, test.values[t].count, sums);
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
        for (uint32_t i = 0; i < site_count(base, kind); i++)
            counts->values[kind].overlap +=
                score_site(base->extras->sites[kind][i], test->extras->sites[kind][i], &counts->values[kind]);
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

pk_instr_overlap *pk_instr_overlap_open(const char *base_path, const char *test_path,
                                        const struct pk_instr_overlap_opts *opts, struct pk_error *err) {
    struct comparison c = {.result = calloc(1, sizeof *c.result)};
    bool ok = (c.result || pk_fail_nomem(err)) && pk_opts_copy(&c.opts, sizeof c.opts, opts, err) &&
              (read_profile(&c, base_path, true, err) || pk_fail_in(err, base_path)) &&
              (index_base(&c) || pk_fail_nomem(err)) &&
              (read_profile(&c, test_path, false, err) || pk_fail_in(err, test_path)) &&
              (score_all(&c) || pk_fail_nomem(err));
    pk_input_deinit(&c.in);
    pk_instr_file_deinit(&c.file);
    pk_vec_deinit(&c.base);
    pk_map_deinit(&c.namesakes);
    pk_vec_deinit(&c.test);
    pk_vec_deinit(&c.sorted_values);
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
