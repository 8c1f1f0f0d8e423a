/* Source lines of IR instrumentation. Its counters are on edges of code that only the compiler sees, so each
 * function gets one count, on its first line: its calls if the profile has them, or else its largest
 * counter. */
#include "analysis/annotate/source_lines.h"
#include "base/str.h"
#include "program/dwarf.h"
#include "transform/path_prefix.h"

/* A function of the source, which may have code in several units and inlined copies. */
struct definition {
    struct pk_str file; /* borrowed from the DWARF */
    uint32_t line;
    uint32_t nearest; /* the distance from `line` of the code that gave `file` */
    size_t namesake;  /* the index plus one of another with its symbol, as static functions can be */
};

struct debug_info {
    struct pk_object *object;
    struct pk_dwarf *dwarf;
};

struct finder {
    struct pk_map by_symbol; /* from the hash of each symbol of the profile to a definition plus two, or 1 */
    PK_VEC(struct definition) definitions;
    PK_VEC(struct debug_info) opened;
};

static uint64_t key_of(struct pk_str symbol) {
    return pk_hash_bytes(symbol.ptr, symbol.len);
}

static struct pk_str base_name(struct pk_str path) {
    struct pk_str directory;
    pk_str_cut_last(path, '/', &directory, &path);
    return path;
}

/* Each copy is a definition at first, as only its code tells its file. */
static bool choose(void *context, const struct pk_dwarf_declaration *function, uint64_t *tag) {
    struct finder *finder = context;
    uint64_t key = key_of(function->linkage_name), latest = pk_map_get(&finder->by_symbol, key);
    *tag = 0;
    if (!latest || !function->first_line) return true;
    struct definition definition = {
        .line = function->first_line, .nearest = UINT32_MAX, .namesake = latest - 1};
    *tag = finder->definitions.count + 1;
    if (!pk_vec_push(&finder->definitions, definition)) return false;
    return pk_map_put(&finder->by_symbol, key, *tag + 1);
}

static bool visit(void *context, uint64_t tag, const struct pk_dwarf_frame *frame, bool is_prologue) {
    (void)is_prologue;
    struct definition *definition = &((struct finder *)context)->definitions.items[tag - 1];
    if (frame->line < definition->line || frame->line - definition->line >= definition->nearest) return true;
    definition->nearest = frame->line - definition->line;
    definition->file = frame->file;
    return true;
}

/* Among several, a static function's is the one in the file that its name has. NULL if that does not tell. */
static const struct definition *definition_of(const struct finder *finder, struct pk_str name) {
    struct pk_str file, symbol;
    pk_split_local_name(name, &file, &symbol);
    const struct definition *found = NULL;
    bool are_several = false;
    for (size_t at = pk_map_get(&finder->by_symbol, key_of(symbol)) - 1; at;) {
        const struct definition *other = &finder->definitions.items[at - 1];
        at = other->namesake;
        if (!other->file.len) continue;
        if (file.len && pk_str_equal(base_name(other->file), base_name(file)) &&
            pk_str_contains(other->file, file))
            return other;
        are_several |= found && (found->line != other->line ||
                                 !pk_str_equal(base_name(found->file), base_name(other->file)));
        found = other;
    }
    return are_several ? NULL : found;
}

static bool list_symbols(struct finder *finder, const pk_profile *profile) {
    for (size_t i = 0; i < profile->functions.count; i++) {
        struct pk_str file, symbol;
        pk_split_local_name(profile->functions.items[i].name, &file, &symbol);
        if (!pk_map_put(&finder->by_symbol, key_of(symbol), 1)) return false;
    }
    return true;
}

static bool place_functions(const struct finder *finder, struct pk_line_counter *counter) {
    const pk_profile *profile = counter->profile;
    bool has_entries = pk_profile_has_entry_counts(profile);
    size_t n_unplaced = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct pk_function *function = &profile->functions.items[i];
        if (!pk_filter_passes_symbol(&counter->filter, function->name)) continue;
        const struct definition *definition = definition_of(finder, function->name);
        n_unplaced += !definition && function->weight;
        if (!definition) continue;
        uint32_t path = pk_intern(counter->paths, definition->file);
        struct pk_keyed count = {(uint64_t)path << 32 | definition->line,
                                 has_entries ? function->entry_count : function->max_count};
        if (path == PK_NO_ID || !pk_vec_push(&counter->counts, count)) return false;
        if (!pk_note_function_line(counter, function->name_hash, count.key)) return false;
    }
    if (n_unplaced)
        pk_warn(
            counter->warner, PK_ERR_LOSS,
            "%s: its debug information has no line for %s of the functions that ran; give the instrumented "
            "build, compiled with -g",
            pk_binaries_name(&counter->binaries).text, pk_grouped(n_unplaced).text);
    return true;
}

const char *pk_source_lines_caveat(const pk_profile *profile) {
    if (!profile->instr || !(pk_instr_flags(profile->instr) & PK_INSTR_IR)) return NULL;
    return pk_profile_has_entry_counts(profile)
               ? "IR instrumentation has no counts of lines: each function's first line shows its calls."
               : "IR instrumentation has no counts of lines: each function's first line shows its largest "
                 "counter.";
}

static bool find_definitions(struct finder *finder, const struct pk_binaries *binaries, size_t index,
                             struct pk_error *err) {
    if (!pk_vec_push(&finder->opened, (struct debug_info){0})) return pk_fail_nomem(err);
    struct debug_info *info = &finder->opened.items[index];
    info->object = pk_binary_open(binaries, index, err);
    if (!info->object) return false;
    info->dwarf = pk_dwarf_open(info->object, NULL, err);
    if (!info->dwarf) return false;
    return pk_dwarf_visit_frames(info->dwarf, &(struct pk_frame_visitor){choose, visit, finder}, err);
}

static bool count_entries(struct finder *finder, struct pk_line_counter *counter, struct pk_error *err) {
    if (!list_symbols(finder, counter->profile)) return pk_fail_nomem(err);
    for (size_t i = 0; i < pk_binary_count(&counter->binaries); i++)
        if (!find_definitions(finder, &counter->binaries, i, err)) return false;
    if (!place_functions(finder, counter)) return pk_fail_nomem(err);
    return true;
}

bool pk_count_entry_lines(struct pk_line_counter *counter, struct pk_error *err) {
    struct finder finder = {0};
    bool ok = count_entries(&finder, counter, err);
    for (size_t i = 0; i < finder.opened.count; i++) {
        pk_dwarf_close(finder.opened.items[i].dwarf);
        pk_object_close(finder.opened.items[i].object);
    }
    pk_vec_deinit(&finder.opened);
    pk_map_deinit(&finder.by_symbol);
    pk_vec_deinit(&finder.definitions);
    return ok;
}
