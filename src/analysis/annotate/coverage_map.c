/* Both sections are runs of entries, aligned to 8 bytes. Numbers without a width are ULEB128.
 *
 *     __llvm_covmap  u32 0, u32 size, u32 0, u32 version - 1; then `size` bytes: the number of paths, their
 *                    plain size, their compressed size or 0, and each path after its length
 *     __llvm_covfun  u64 name's MD5, u32 size, u64 hash, u64 MD5 of those bytes of paths; then `size` bytes:
 *                    files, as indexes of paths; expressions, as two counts each; and each file's regions
 *
 * A count is a tag in two bits and an index above them: zero, a counter, a difference or a sum. Each macro
 * expansion is a file of its own. */
#include "analysis/annotate/coverage_map.h"

#include "base/name_chunks.h"
#include "base/zip.h"
#include "instr/profile.h"
#include "object/object.h"

enum {
    OLDEST_VERSION = 4,
    VERSION_WITH_DIRECTORY = 6, /* the first path is the directory of the compilation */
    NEWEST_VERSION = 7,
    MAX_LINE = 1 << 24,
    MAX_EXPRESSION_DEPTH = 10000,
};

enum count_tag {
    TAG_ZERO,
    TAG_COUNTER,
    TAG_DIFFERENCE,
    TAG_SUM,
};

/* What may stand in place of a zero count's index, shifted by one more bit. */
enum stored_kind {
    STORED_CODE = 0,
    STORED_SKIPPED = 2,
    STORED_BRANCH = 4,
    STORED_DECISION = 5,
    STORED_CONDITION = 6,
};

struct unit {
    size_t n_paths;
    uint32_t paths[];
};

struct expression {
    uint64_t left, right; /* as stored, and once evaluated their values */
    bool is_evaluated;
};

struct file {
    uint32_t path;
    size_t first_region; /* plus one */
};

struct reader {
    struct pk_line_counter *counter;
    struct pk_object *elf;
    pk_regions *regions;
    struct pk_arena arena;
    struct pk_map units, seen, chosen; /* by the MD5 of paths, and the two others by that of a name */
    size_t n_mismatched;

    /* The function being read. */
    struct pk_cursor in;
    const pk_instr_record *record; /* NULL if it never ran */
    PK_VEC(struct expression) expressions;
    PK_VEC(struct file) files;
};

static void skip_padding(struct pk_cursor *c) {
    c->pos = PK_MIN(pk_round_up(c->pos, 8), c->size);
}

/* A number of items that take at least a byte each. */
static size_t take_length(struct pk_cursor *c, const char *what) {
    uint64_t n = pk_cursor_uleb(c, what);
    if (n <= pk_cursor_left(c)) return (size_t)n;
    pk_cursor_overrun(c, n, 1, what);
    return 0;
}

/* ---- Paths ---- */

static uint32_t intern_path(struct reader *r, struct pk_str directory, struct pk_str path) {
    struct pk_buffer joined = {0};
    if (directory.len && path.len && path.ptr[0] != '/') {
        while (pk_str_starts_with(path, PK_STR("./"))) path = pk_str_slice(path, 2, path.len);
        pk_printf(&joined, "%.*s/", PK_STR_ARGS(directory));
    }
    pk_put_str(&joined, path);
    uint32_t number = joined.failure ? PK_NO_ID : pk_intern(r->counter->paths, pk_buffer_str(&joined));
    pk_buffer_deinit(&joined);
    return number;
}

static bool read_paths(struct reader *r, struct pk_cursor c, uint32_t version) {
    uint64_t key = pk_name_hash((struct pk_str){(const char *)c.bytes, c.size});
    uint64_t n_paths = pk_cursor_uleb(&c, "the paths"), plain_size = pk_cursor_uleb(&c, "the paths");
    size_t packed_size = take_length(&c, "the paths");
    if (c.failed) return false;
    if (n_paths > plain_size || !pk_inflated_size_is_possible(plain_size, pk_cursor_left(&c)))
        return pk_cursor_fail(&c, PK_ERR_MALFORMED, "the list of paths has an impossible size");
    if (!pk_check_inflation(plain_size, packed_size ? packed_size : pk_cursor_left(&c), c.err)) return false;
    if (packed_size) {
        uint8_t *plain = pk_arena_array(&r->arena, uint8_t, plain_size);
        if (!plain) return pk_fail_nomem(c.err);
        if (!pk_inflate(c.bytes + c.pos, packed_size, plain, plain_size, c.err)) return false;
        c = (struct pk_cursor){.bytes = plain, .size = plain_size, .container = c.container, .err = c.err};
    }
    struct unit *unit = pk_arena_alloc(&r->arena, 1, sizeof *unit + n_paths * sizeof *unit->paths);
    if (!unit || !pk_map_put(&r->units, key, (uintptr_t)unit)) return pk_fail_nomem(c.err);
    struct pk_str directory = {0};
    for (; unit->n_paths < n_paths; unit->n_paths++) {
        size_t length = take_length(&c, "a path");
        struct pk_str path = {(const char *)pk_cursor_take(&c, length, 1, "a path"), length};
        if (c.failed) return false;
        if ((unit->paths[unit->n_paths] = intern_path(r, directory, path)) == PK_NO_ID)
            return pk_fail_nomem(c.err);
        if (unit->n_paths == 0 && version >= VERSION_WITH_DIRECTORY) directory = path;
    }
    return true;
}

static bool read_units(struct reader *r, struct pk_cursor c) {
    for (; !c.failed && pk_cursor_left(&c); skip_padding(&c)) {
        uint32_t header[4];
        for (size_t i = 0; i < PK_COUNT_OF(header); i++) header[i] = pk_cursor_u32(&c, "a unit's header");
        uint32_t version = header[3] + 1;
        if (version < OLDEST_VERSION || version > NEWEST_VERSION)
            return pk_cursor_fail(&c, PK_ERR_UNSUPPORTED,
                                  "the coverage mapping has version %u, and profkit reads %d to %d; use this "
                                  "compiler's llvm-cov",
                                  version, OLDEST_VERSION, NEWEST_VERSION);
        struct pk_cursor paths = pk_cursor_part(&c, header[1], "the list of paths");
        if (c.failed || !read_paths(r, paths, version)) return false;
    }
    return !c.failed;
}

/* ---- Functions ---- */

/* Differences wrap, as a later sum may bring them back. */
static uint64_t evaluate(struct reader *r, uint64_t stored, unsigned depth) {
    uint64_t index = stored >> 2;
    enum count_tag tag = stored & 3;
    if (tag == TAG_ZERO || !r->record || r->in.failed) return 0;
    if (index >= (tag == TAG_COUNTER ? r->record->n_counters : r->expressions.count))
        return pk_cursor_fail(&r->in, PK_ERR_MALFORMED, "a region's count refers to something that %s lacks",
                              pk_excerpt(r->record->name).text);
    if (tag == TAG_COUNTER) return r->record->counters[index];
    if (depth > MAX_EXPRESSION_DEPTH)
        return pk_cursor_fail(&r->in, PK_ERR_LIMIT,
                              "a region's count is circular, or nested more than %d deep",
                              MAX_EXPRESSION_DEPTH);
    struct expression *expression = &r->expressions.items[index];
    if (!expression->is_evaluated) {
        uint64_t left = evaluate(r, expression->left, depth + 1);
        *expression = (struct expression){left, evaluate(r, expression->right, depth + 1), true};
    }
    return tag == TAG_SUM ? expression->left + expression->right : expression->left - expression->right;
}

/* An expansion's count is the number of its file for now. False for a region that says nothing of lines. */
static bool read_region_count(struct reader *r, struct pk_region *region) {
    uint64_t stored = pk_cursor_uleb(&r->in, "a region");
    unsigned n_more_numbers = 0;
    if (stored & 3) {
        region->count = evaluate(r, stored, 0);
        if (region->count > INT64_MAX) region->count = 0; // counters that raced, or a function left by exit()
    } else if (stored & 4) {
        region->kind = PK_REGION_EXPANSION;
        region->count = stored >> 3;
    } else if (stored >> 3 == STORED_SKIPPED) {
        region->kind = PK_REGION_SKIPPED;
    } else if (stored >> 3 == STORED_BRANCH || stored >> 3 == STORED_DECISION) {
        n_more_numbers = 2;
    } else if (stored >> 3 == STORED_CONDITION) {
        n_more_numbers = 5;
    } else if (stored >> 3 != STORED_CODE) {
        return pk_cursor_fail(&r->in, PK_ERR_UNSUPPORTED, "a region is of an unknown kind");
    }
    for (unsigned i = 0; i < n_more_numbers; i++) pk_cursor_uleb(&r->in, "a region");
    return n_more_numbers == 0;
}

static bool read_file_regions(struct reader *r, struct file *file) {
    const uint32_t gap_bit = UINT32_C(1) << 31;
    struct pk_cursor *c = &r->in;
    uint64_t line = 0;
    for (size_t n = take_length(c, "the regions"); n; n--) {
        struct pk_region region = {.path = file->path};
        bool is_wanted = read_region_count(r, &region);
        line += (uint32_t)pk_cursor_uleb(c, "a region");
        uint32_t column = (uint32_t)pk_cursor_uleb(c, "a region");
        uint64_t end_line = line + (uint32_t)pk_cursor_uleb(c, "a region");
        uint32_t end_column = (uint32_t)pk_cursor_uleb(c, "a region");
        if (end_line > MAX_LINE)
            return pk_cursor_fail(c, PK_ERR_LIMIT, "a region goes past line %d", MAX_LINE);
        if (c->failed) return false;
        if (end_column & gap_bit) region.kind = PK_REGION_GAP;
        end_column &= ~gap_bit;
        bool has_whole_lines = column == 0 && end_column == 0;
        region.start = line << 32 | (has_whole_lines ? 1 : column);
        region.end = end_line << 32 | (has_whole_lines ? UINT32_MAX : end_column);
        if (is_wanted && !pk_vec_push(r->regions, region)) return pk_fail_nomem(c->err);
        if (is_wanted && !file->first_region) file->first_region = r->regions->count;
    }
    return !c->failed;
}

/* An expansion counts as the first region of its file does. That file comes later, and may start with one. */
static void count_expansions(const struct reader *r, size_t first) {
    for (size_t i = r->regions->count; i-- > first;) {
        struct pk_region *region = &r->regions->items[i];
        if (region->kind != PK_REGION_EXPANSION) continue;
        size_t inner = region->count < r->files.count ? r->files.items[region->count].first_region : 0;
        bool is_settled =
            inner > i + 1 || (inner && r->regions->items[inner - 1].kind != PK_REGION_EXPANSION);
        region->count = is_settled ? r->regions->items[inner - 1].count : 0;
    }
}

static bool read_function(struct reader *r, const struct unit *unit) {
    struct pk_cursor *c = &r->in;
    r->files.count = r->expressions.count = 0;
    for (size_t n = take_length(c, "the files"); n; n--) {
        uint64_t index = pk_cursor_uleb(c, "the files");
        if (!unit || index >= unit->n_paths)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "a function's file has no path");
        if (!pk_vec_push(&r->files, (struct file){unit->paths[index], 0})) return pk_fail_nomem(c->err);
    }
    for (size_t n = take_length(c, "the expressions"); n; n--) {
        struct expression expression = {.left = pk_cursor_uleb(c, "an expression")};
        expression.right = pk_cursor_uleb(c, "an expression");
        if (!pk_vec_push(&r->expressions, expression)) return pk_fail_nomem(c->err);
    }
    size_t first = r->regions->count;
    for (size_t i = 0; i < r->files.count; i++)
        if (!read_file_regions(r, &r->files.items[i])) return false;
    count_expansions(r, first);
    return !c->failed;
}

/* Sets the record, and tells whether to read the function. A unit that does not use an inline function has a
 * stand-in for it, with hash 0. */
static bool choose_function(struct reader *r, uint64_t name_hash, uint64_t hash) {
    if (pk_map_get(&r->seen, name_hash) ||
        (r->counter->filter.has_keep && !pk_map_get(&r->chosen, name_hash)))
        return false;
    const pk_instr_profile *instr = r->counter->profile->instr;
    const struct pk_name *name = pk_name_table_find(&instr->names, name_hash);
    r->record = NULL;
    if (!name || !name->first_record) return true;
    r->record = &instr->records.items[name->first_record - 1];
    while (r->record && r->record->hash != hash) r->record = pk_instr_find_next(instr, r->record);
    r->n_mismatched += !r->record && hash;
    return r->record && !pk_record_is_pseudo(r->record);
}

static bool read_functions(struct reader *r, struct pk_cursor c) {
    for (; !c.failed && pk_cursor_left(&c); skip_padding(&c)) {
        uint64_t name_hash = pk_cursor_u64(&c, "a function");
        uint32_t size = pk_cursor_u32(&c, "a function");
        uint64_t hash = pk_cursor_u64(&c, "a function"), unit = pk_cursor_u64(&c, "a function");
        r->in = pk_cursor_part(&c, size, "a function's mapping");
        if (c.failed || !size || !choose_function(r, name_hash, hash)) continue;
        size_t first = r->regions->count;
        if (!read_function(r, (const struct unit *)(uintptr_t)pk_map_get(&r->units, unit))) return false;
        bool may_be_stand_in = !hash && r->regions->count == first + 1 && !r->regions->items[first].count;
        if (!may_be_stand_in && !pk_map_put(&r->seen, name_hash, 1)) return pk_fail_nomem(c.err);
    }
    return !c.failed;
}

static bool choose_names(struct reader *r, struct pk_cursor section) {
    pk_strs names = {0};
    bool ok = !r->counter->filter.has_keep || pk_name_section_read(section, &names, &r->arena);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = !pk_filter_passes_symbol(&r->counter->filter, names.items[i]) ||
             pk_map_put(&r->chosen, pk_name_hash(names.items[i]), 1) || pk_fail_nomem(section.err);
    pk_vec_deinit(&names);
    return ok;
}

static bool read_section(struct reader *r, const char *name, bool (*read)(struct reader *, struct pk_cursor),
                         struct pk_error *err) {
    const struct pk_section *section = pk_object_section_named(r->elf, name);
    if (!section || !r->elf->is_linked)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: no linked coverage mapping, which gives counters their lines; build with "
                       "-fprofile-instr-generate -fcoverage-mapping, or -Cinstrument-coverage",
                       r->elf->path);
    struct pk_cursor c = pk_object_section_cursor(r->elf, section, err);
    return !c.failed && (read(r, c) || pk_fail_in(err, r->elf->path));
}

bool pk_read_regions(struct pk_line_counter *counter, pk_regions *regions, struct pk_error *err) {
    struct reader r = {
        .counter = counter, .regions = regions, .elf = pk_object_open(counter->binary_path, NULL, err)};
    if (!r.elf) return false;
    const char *names =
        pk_object_section_named(r.elf, "__llvm_covnames") ? "__llvm_covnames" : "__llvm_prf_names";
    bool ok = read_section(&r, "__llvm_covmap", read_units, err) &&
              read_section(&r, names, choose_names, err) &&
              read_section(&r, "__llvm_covfun", read_functions, err);
    if (ok && r.n_mismatched)
        pk_warn(counter->warner, PK_ERR_LOSS,
                "%s: %s functions are left out, as their hashes differ from the profile's; `profkit check` "
                "names them",
                counter->binary_path, pk_grouped(r.n_mismatched).text);
    pk_vec_deinit(&r.expressions);
    pk_vec_deinit(&r.files);
    pk_map_deinit(&r.units);
    pk_map_deinit(&r.seen);
    pk_map_deinit(&r.chosen);
    pk_arena_deinit(&r.arena);
    pk_object_close(r.elf);
    return ok;
}
