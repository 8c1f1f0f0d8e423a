#include "match/instr/counted.h"

#include "base/md5.h"
#include "instr/formats/raw_format.h"
#include "match/operations.h"
#include "transform/path_prefix.h"

/* ---- Records ---- */

static bool holds_counters(const struct pk_counter_map *map, uint64_t address, uint32_t n_counters) {
    uint64_t offset = address - map->counters_address;
    return offset < map->counters_bytes && n_counters <= (map->counters_bytes - offset) / PK_COUNTER_BYTES;
}

/* Reads what the counter map leaves out of a record. A build for correlation has none, and no value sites. */
static bool locate_all(struct pk_counted_build *build, uint64_t flags, struct pk_error *err) {
    const struct pk_counter_map *map = &build->map;
    const struct pk_section *section = pk_object_section(build->object, PK_SECTION_PROFILE_DATA);
    struct pk_str records;
    if (!pk_object_section_data(build->object, section, &records, err)) return false;
    unsigned layout = pk_raw_guess_version(records, map->dialect, map->counters_bytes);
    const struct pk_raw_format *format = pk_raw_format_of(layout);
    // Versions share layouts, so the one beside the build's flags is better, where it has that.
    build->raw_version = (uint32_t)flags ? (uint32_t)flags : layout;
    bool has_records =
        format && map->dialect.is_64_bit && records.len == build->n_functions * format->record64.size;
    // Front ends profile no vtables, and in raw version 9 that count's place holds the size of the bitmap.
    unsigned n_kinds = has_records ? PK_MIN(format->n_value_kinds, flags & PK_INSTR_IR ? 3 : 2) : 0;
    for (size_t i = 0; i < build->n_functions; i++) {
        struct pk_counted *function = &build->functions[i];
        uint64_t stored = map->functions.items[i].counters_offset;
        if (has_records) function->record = section->address + i * format->record64.size;
        if (holds_counters(map, function->record + stored, function->n_counters))
            function->counters = function->record + stored;
        else if (holds_counters(map, stored, function->n_counters))
            function->counters = stored;
        for (size_t kind = 0; kind < n_kinds; kind++)
            function->n_sites[kind] =
                pk_load16(records.ptr + i * format->record64.size + format->record64.n_sites + 2 * kind,
                          pk_object_swaps(build->object));
        if (!(flags & PK_INSTR_TEMPORAL)) continue;
        function->n_counters = pk_counters_after_timestamp(function->n_counters, flags);
        if (function->counters) function->counters += PK_COUNTER_BYTES;
    }
    return true;
}

static bool name_all(struct pk_counted_build *build, pk_strs *names, struct pk_error *err) {
    struct pk_cursor c = pk_cursor_over(build->map.names.ptr, build->map.names.len, err);
    c.container = "the section of names";
    if (!pk_name_section_read(c, names, &build->arena)) return pk_fail_in(err, build->object->path);
    uint64_t *hashes = pk_arena_array(&build->arena, uint64_t, names->count);
    if (!hashes) return pk_fail_nomem(err);
    pk_md5_many(pk_cpu_level(), names->items, names->count, hashes);
    for (size_t i = 0; i < names->count; i++) {
        struct pk_counted *function = pk_counted_find(build, hashes[i]);
        if (function) function->name = names->items[i];
    }
    for (size_t i = 0; i < build->n_functions; i++) {
        build->functions[i].name = pk_counted_find(build, build->functions[i].name_hash)->name;
        if (!build->functions[i].name.len)
            return pk_fail(err, PK_ERR_MALFORMED, "%s: a function record has no name; the file is damaged",
                           build->object->path);
    }
    return true;
}

static bool list_all(struct pk_counted_build *build) {
    build->n_functions = build->map.functions.count;
    build->functions = pk_arena_array(&build->arena, struct pk_counted, build->n_functions);
    if (!build->functions || !pk_map_reserve(&build->by_name, build->n_functions)) return false;
    for (size_t i = build->n_functions; i-- > 0;) {
        const struct pk_counted_function *stored = &build->map.functions.items[i];
        build->functions[i] = (struct pk_counted){.name_hash = stored->name_hash,
                                                  .hash = stored->hash,
                                                  .n_counters = stored->n_counters,
                                                  .next = pk_counted_find(build, stored->name_hash)};
        if (!pk_map_put(&build->by_name, stored->name_hash, i + 1)) return false;
    }
    return true;
}

bool pk_counted_check_flags(struct pk_object *object, uint64_t *flags, struct pk_error *err) {
    const struct pk_symbol *symbols;
    size_t n_symbols;
    if (!pk_object_symbols(object, &symbols, &n_symbols, err)) return false;
    for (size_t i = 0; i < n_symbols; i++) {
        uint8_t word[8];
        if (!pk_str_equal(symbols[i].name, PK_STR("__llvm_profile_raw_version"))) continue;
        if (!pk_object_read_at(object, symbols[i].address, word, sizeof word, err)) return false;
        uint64_t own = pk_load64(word, pk_object_swaps(object));
        bool is_ir = own & PK_INSTR_IR;
        if ((own ^ *flags) & PK_INSTR_IR)
            return pk_fail(err, PK_ERR_INCOMPATIBLE,
                           "%s: has %s instrumentation, unlike the profile; build it with %s", object->path,
                           is_ir ? "IR" : "front-end",
                           is_ir ? "-fprofile-instr-generate or -Cinstrument-coverage"
                                 : "-fprofile-generate or -Cprofile-generate");
        if ((own ^ *flags) & (PK_INSTR_ENTRY_FIRST | PK_INSTR_LOOP_ENTRIES))
            return pk_fail(err, PK_ERR_INCOMPATIBLE,
                           "%s: its counters are placed by other rules than the profile's; build it with the "
                           "flags that made the profile",
                           object->path);
        *flags = own;
    }
    return true;
}

bool pk_counted_list(struct pk_counter_map *map, struct pk_object *object, struct pk_error *err) {
    bool is_instrumented = pk_object_section(object, PK_SECTION_PROFILE_COUNTERS) != NULL;
    if (!is_instrumented || !object->is_linked)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: %s; link today's sources with the flags that made the profile, such as "
                       "-fprofile-generate or -Cprofile-generate, and give that file, which need not run",
                       object->path,
                       is_instrumented ? "an object file" : "not instrumented, so it has no function hashes");
    return pk_counter_map_list_functions(map, object, err);
}

bool pk_counted_open(struct pk_counted_build *build, const char *path, const char *architecture,
                     uint64_t flags, struct pk_error *err) {
    build->object = pk_object_open(path, &(struct pk_object_opts){.architecture = architecture}, err);
    if (!build->object) return false;
    if (!pk_counted_list(&build->map, build->object, err)) return false;
    if (!pk_counted_check_flags(build->object, &flags, err)) return false;
    if (!list_all(build)) return pk_fail_nomem(err);
    if (!locate_all(build, flags, err)) return false;
    pk_strs names = {0};
    bool ok = name_all(build, &names, err);
    pk_vec_deinit(&names);
    return ok;
}

bool pk_counted_open_code(struct pk_counted_build *build, const char *architecture, struct pk_error *err) {
    if (!build->program) build->program = pk_match_open_program(build->object->path, architecture, err);
    return build->program != NULL;
}

void pk_counted_deinit(struct pk_counted_build *build) {
    pk_map_deinit(&build->by_name);
    pk_counter_map_deinit(&build->map);
    pk_program_close(build->program);
    pk_object_close(build->object);
    pk_arena_deinit(&build->arena);
}

struct pk_counted *pk_counted_find(const struct pk_counted_build *build, uint64_t name_hash) {
    uint64_t found = pk_map_get(&build->by_name, name_hash);
    return found ? &build->functions[found - 1] : NULL;
}

/* ---- Hosts ---- */

static bool is_own_code(const struct pk_program *program, const struct pk_program_part *part,
                        const struct pk_counted *function) {
    struct pk_str file, symbol;
    pk_split_local_name(function->name, &file, &symbol);
    return pk_str_equal(symbol, pk_program_name(program, part->function));
}

struct host_search {
    const struct pk_counted_build *build;
    uint32_t *owners;         /* for each counter: a function that needs a host, as an index plus one */
    uint32_t *last_seen;      /* and the last part that mentioned it, plus one */
    uint32_t *n_mentions;     /* by function, in the current part */
    PK_VEC(uint32_t) touched; /* the functions for which that is not 0 */
};

/* x86-64 reaches a counter by its distance from the end of the instruction, after a byte that ends in
 * 00...101. Looking for that is far quicker than decoding, and a few false finds do not change which code has
 * most. */
static bool count_mentions(struct host_search *s, uint32_t part_index) {
    const struct pk_program *program = s->build->program;
    const struct pk_program_part *part = &program->parts[part_index];
    const struct pk_code_section *section = pk_code_section_at(&program->code, part->start);
    if (!section) return true;
    uint64_t end = PK_MIN(part->end - section->start, section->size);
    for (uint64_t at = part->start - section->start; at + 5 <= end; at++) {
        if ((section->bytes[at] & 0xc7) != 5) continue;
        uint64_t target = section->start + at + 5 + (uint64_t)(int32_t)pk_load_le32(section->bytes + at + 1);
        // A constant of up to four bytes may follow the distance.
        uint64_t counter = (target + 4 - s->build->map.counters_address) / PK_COUNTER_BYTES;
        if (counter >= s->build->map.counters_bytes / PK_COUNTER_BYTES) continue;
        uint32_t owner = s->owners[counter];
        if (!owner || s->last_seen[counter] == part_index + 1) continue;
        s->last_seen[counter] = part_index + 1;
        if (s->n_mentions[owner - 1]++ == 0 && !pk_vec_push(&s->touched, owner - 1)) return false;
    }
    return true;
}

static void offer_host(struct host_search *s, const struct pk_program_part *part) {
    const struct pk_program *program = s->build->program;
    for (size_t i = 0; i < s->touched.count; i++) {
        struct pk_counted *function = &s->build->functions[s->touched.items[i]];
        uint32_t n_mentions = s->n_mentions[s->touched.items[i]];
        s->n_mentions[s->touched.items[i]] = 0;
        if (is_own_code(program, part, function)) n_mentions = PK_OWN_CODE;
        if (n_mentions < function->n_mentions) continue;
        // Of equals the first by name, so that both builds choose alike.
        if (n_mentions == function->n_mentions &&
            pk_str_compare(pk_program_name(program, part->function),
                           pk_program_name(program, function->host->function)) >= 0)
            continue;
        function->host = part;
        function->n_mentions = n_mentions;
    }
    s->touched.count = 0;
}

bool pk_counted_find_hosts(struct pk_counted_build *build) {
    size_t n_counters = build->map.counters_bytes / PK_COUNTER_BYTES;
    struct host_search s = {.build = build,
                            .owners = calloc(n_counters + 1, sizeof *s.owners),
                            .last_seen = calloc(n_counters + 1, sizeof *s.last_seen),
                            .n_mentions = calloc(build->n_functions + 1, sizeof *s.n_mentions)};
    bool ok = s.owners && s.last_seen && s.n_mentions;
    for (size_t i = 0; ok && i < build->n_functions; i++) {
        const struct pk_counted *function = &build->functions[i];
        if (!function->needs_host || !function->counters) continue;
        size_t first = (function->counters - build->map.counters_address) / PK_COUNTER_BYTES;
        for (size_t k = 0; k < function->n_counters; k++) s.owners[first + k] = (uint32_t)i + 1;
    }
    for (uint32_t i = 0; ok && i < build->program->n_parts; i++) {
        ok = count_mentions(&s, i);
        offer_host(&s, &build->program->parts[i]);
    }
    free(s.owners);
    free(s.last_seen);
    free(s.n_mentions);
    pk_vec_deinit(&s.touched);
    return ok;
}
