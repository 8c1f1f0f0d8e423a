/* An instrumentation record applies if a function has its name, its hash and its number of counters.
 *
 * An instrumented program has all three in the records that it would write to a raw profile. Its names are
 * inflated only if it has a function that the profile lacks. */
#include "analysis/check/check.h"
#include "base/md5.h"
#include "base/name_chunks.h"
#include "instr/profile.h"
#include "program/correlate/counter_map.h"

struct checker {
    pk_check *check;
    const pk_instr_profile *instr;
    struct pk_object *elf;
    struct pk_counter_map program; /* only its `functions` and `names` are used */
    PK_VEC(size_t) unknown;        /* the program's functions whose names the profile lacks */
    struct verdict {
        uint64_t new_hash;
        bool is_present, applies;
    } *verdicts; /* by record */
    size_t n_applied;
};

/* ---- The program's functions ---- */

/* Nothing in a stripped file tells the version. In a wrong layout, a pointer or a hash lies where the number
 * of counters should. */
static bool has_layout(struct pk_str records, const struct pk_raw_record_format *layout, bool swap,
                       uint64_t max_counters) {
    if (records.len % layout->size) return false;
    for (size_t at = 0; at < records.len; at += layout->size) {
        uint32_t n_counters = pk_load32(records.ptr + at + layout->n_counters, swap);
        if (n_counters == 0 || n_counters > max_counters) return false;
    }
    return true;
}

static bool decode_records(struct checker *c, struct pk_str records, uint64_t max_counters,
                           struct pk_error *err) {
    bool swap = c->elf->is_big_endian != PK_HOST_IS_BIG_ENDIAN;
    for (uint32_t version = PK_RAW_NEWEST; version >= PK_RAW_OLDEST; version--) {
        const struct pk_raw_format *format = pk_raw_format_of(version);
        const struct pk_raw_record_format *layout = c->elf->is_64_bit ? &format->record64 : &format->record32;
        if (!has_layout(records, layout, swap, max_counters)) continue;
        for (const char *at = records.ptr; at < records.ptr + records.len; at += layout->size) {
            struct pk_counted_function function = {.name_hash = pk_load64(at, swap),
                                                   .hash = pk_load64(at + 8, swap),
                                                   .n_counters = pk_load32(at + layout->n_counters, swap)};
            if (!pk_vec_push(&c->program.functions, function)) return pk_fail_nomem(err);
        }
        return true;
    }
    return pk_fail(err, PK_ERR_MALFORMED,
                   "%s: its function records have no known layout; the file is damaged, links objects of "
                   "different compilers, or is from a compiler newer than profkit",
                   c->elf->path);
}

static bool read_functions(struct checker *c, struct pk_error *err) {
    struct pk_object *elf = c->elf;
    const struct pk_section *counters = pk_object_section_named(elf, "__llvm_prf_cnts");
    if (!counters || !elf->is_linked)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: %s; link today's sources with the flags that made the profile, such as "
                       "-fprofile-generate or -Cprofile-generate, and give that file, which need not run",
                       elf->path,
                       counters ? "an object file" : "not instrumented, so it has no function hashes");
    struct pk_str records;
    if (!pk_object_section_data(elf, pk_object_section_named(elf, "__llvm_prf_data"), &records, err))
        return false;
    if (records.len) return decode_records(c, records, counters->size, err);
    return pk_counter_map_read(&c->program, elf, &(struct pk_counter_map_opts){.max_warnings = 1}, err) &&
           (!c->program.stored_records.len ||
            decode_records(c, c->program.stored_records, counters->size, err));
}

/* ---- Comparing ---- */

static bool is_of_shown_pass(const struct checker *c, uint64_t hash) {
    return !(c->instr->flags & PK_INSTR_IR) ||
           ((hash & PK_INSTR_CS_HASH_BIT) != 0) == c->check->profile->context_sensitive;
}

/* False if the profile has no record of that name. */
static bool compare(struct checker *c, uint64_t name_hash, const struct pk_counted_function *function) {
    const struct pk_name *name = pk_name_table_find(&c->instr->names, name_hash);
    bool is_known = false;
    for (uint32_t at = name ? name->first_record : 0; at; at = c->instr->records.items[at - 1].next) {
        const pk_instr_record *record = &c->instr->records.items[at - 1];
        struct verdict *verdict = &c->verdicts[at - 1];
        if (!pk_profile_shows_record(c->check->profile, record)) continue;
        is_known = verdict->is_present = true;
        verdict->new_hash = function->hash;
        if (record->hash != function->hash || record->n_counters != function->n_counters) continue;
        verdict->applies = true;
        c->n_applied++;
    }
    return is_known;
}

static bool compare_all(struct checker *c, struct pk_error *err) {
    enum {
        LOOK_AHEAD = 8
    };
    const struct pk_counted_function *functions = c->program.functions.items;
    size_t n_functions = c->program.functions.count, n_of_pass = 0;
    for (size_t i = 0; i < n_functions; i++) {
        if (i + LOOK_AHEAD < n_functions)
            pk_map_prefetch(&c->instr->names.by_hash, functions[i + LOOK_AHEAD].name_hash);
        bool is_of_pass = is_of_shown_pass(c, functions[i].hash);
        n_of_pass += is_of_pass;
        if (is_of_pass && !compare(c, functions[i].name_hash, &functions[i]) && !pk_vec_push(&c->unknown, i))
            return pk_fail_nomem(err);
    }
    return n_of_pass || !n_functions ||
           pk_fail(err, PK_ERR_INCOMPATIBLE, "%s: %s", c->elf->path,
                   c->check->profile->context_sensitive
                       ? "not built with -fcs-profile-generate, as the profile's program was"
                       : "built with -fcs-profile-generate; add --cs to check the records of that pass");
}

/* With IR instrumentation a compiler also looks for the "FILE:NAME" that older ones wrote. */
static bool compare_old_spelling(struct checker *c, struct pk_str name,
                                 const struct pk_counted_function *function) {
    char *separator = c->instr->flags & PK_INSTR_IR ? memrchr(name.ptr, ';', name.len) : NULL;
    if (!separator) return false;
    *separator = ':';
    bool is_known = compare(c, pk_name_hash(name), function);
    *separator = ';';
    return is_known;
}

static bool read_names(struct checker *c, pk_strs *names, struct pk_map *by_hash, struct pk_error *err) {
    struct pk_str section = c->program.names;
    if (!section.len &&
        !pk_object_section_data(c->elf, pk_object_section_named(c->elf, "__llvm_prf_names"), &section, err))
        return false;
    struct pk_cursor cursor = pk_cursor_over(section.ptr, section.len, err);
    cursor.container = "the section of names";
    if (!pk_name_section_read(cursor, names, &c->program.arena)) return pk_fail_in(err, c->elf->path);
    uint64_t *hashes = pk_arena_array(&c->program.arena, uint64_t, names->count);
    bool ok = hashes && pk_map_reserve(by_hash, names->count);
    if (ok) pk_md5_many(pk_cpu_level(), names->items, names->count, hashes);
    for (size_t i = 0; ok && i < names->count; i++) ok = pk_map_put(by_hash, hashes[i], i + 1);
    return ok || pk_fail_nomem(err);
}

static bool list_newcomers(struct checker *c, struct pk_error *err) {
    pk_strs names = {0};
    struct pk_map by_hash = {0}, listed = {0};
    bool ok = !c->unknown.count || read_names(c, &names, &by_hash, err);
    for (size_t i = 0; ok && i < c->unknown.count; i++) {
        const struct pk_counted_function *function = &c->program.functions.items[c->unknown.items[i]];
        uint64_t found = pk_map_get(&by_hash, function->name_hash),
                 key = function->name_hash ^ function->hash;
        if (!found || !names.items)
            ok = pk_fail(err, PK_ERR_MALFORMED, "%s: a function record has no name; the file is damaged",
                         c->elf->path);
        else if (!pk_map_get(&listed, key) && !compare_old_spelling(c, names.items[found - 1], function))
            ok = (pk_map_put(&listed, key, 1) &&
                  pk_check_add_newcomer(c->check, names.items[found - 1], function->hash)) ||
                 pk_fail_nomem(err);
    }
    pk_vec_deinit(&names);
    pk_map_deinit(&by_hash);
    pk_map_deinit(&listed);
    return ok;
}

/* Front-end and IR hashes never agree, and calling every function edited would mislead. */
static bool check_instrumentation(struct checker *c, struct pk_error *err) {
    const struct pk_symbol *symbols;
    size_t n_symbols;
    if (!pk_object_symbols(c->elf, &symbols, &n_symbols, err)) return false;
    for (size_t i = 0; i < n_symbols; i++) {
        uint8_t word[8];
        if (!pk_str_equal(symbols[i].name, PK_STR("__llvm_profile_raw_version"))) continue;
        if (!pk_object_read_at(c->elf, symbols[i].address, word, sizeof word, err)) return false;
        bool is_ir = pk_load64(word, c->elf->is_big_endian != PK_HOST_IS_BIG_ENDIAN) & PK_INSTR_IR;
        if (is_ir == ((c->instr->flags & PK_INSTR_IR) != 0)) break;
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: has %s instrumentation, unlike the profile; build it with %s", c->elf->path,
                       is_ir ? "IR" : "front-end",
                       is_ir ? "-fprofile-instr-generate or -Cinstrument-coverage"
                             : "-fprofile-generate or -Cprofile-generate");
    }
    return true;
}

static bool list_stale(const struct checker *c) {
    pk_check *check = c->check;
    for (size_t i = 0; i < c->instr->records.count; i++) {
        const pk_instr_record *record = &c->instr->records.items[i];
        if (!pk_profile_shows_record(check->profile, record)) continue;
        check->totals.n_records++;
        if (c->verdicts[i].applies) continue;
        struct pk_stale_function stale = {.name = record->name,
                                          .cause =
                                              c->verdicts[i].is_present ? PK_STALE_EDITED : PK_STALE_MISSING,
                                          .lost_weight = pk_record_weight(record),
                                          .hash = record->hash,
                                          .new_hash = c->verdicts[i].new_hash,
                                          .n_records = 1,
                                          .n_lost_records = 1};
        if (!pk_vec_push(&check->stale, stale)) return false;
    }
    return true;
}

bool pk_check_instr(pk_check *check, struct pk_error *err) {
    struct checker c = {.check = check, .instr = check->profile->instr};
    c.verdicts = calloc(c.instr->records.count + 1, sizeof *c.verdicts);
    bool ok = (c.verdicts || pk_fail_nomem(err)) && (c.elf = pk_object_open(check->binary_path, NULL, err)) &&
              read_functions(&c, err) && compare_all(&c, err) && list_newcomers(&c, err) &&
              (c.n_applied || check_instrumentation(&c, err)) && (list_stale(&c) || pk_fail_nomem(err));
    free(c.verdicts);
    pk_vec_deinit(&c.unknown);
    pk_counter_map_deinit(&c.program);
    pk_object_close(c.elf);
    return ok;
}
