#include "analysis/sites.h"

/* ---- Opening ---- */

static bool list_binaries(struct pk_sites *sites, const pk_profile *profile,
                          const struct pk_binaries *binaries, struct pk_error *err) {
    sites->profile = profile;
    sites->given = binaries;
    sites->uses_probes = pk_sample_traits(profile->samples) & PK_SAMPLE_PROBES;
    for (size_t i = 0; i < pk_binary_count(binaries); i++)
        if (!pk_vec_push(&sites->binaries, (struct pk_sited_binary){0})) return pk_fail_nomem(err);
    return true;
}

static bool open_program(struct pk_sites *sites, size_t index, struct pk_error *err) {
    struct pk_sited_binary *binary = &sites->binaries.items[index];
    const char *path = pk_binary_path(sites->given, index);
    if (!pk_binary_begin(sites->given, index, err)) return false;
    struct pk_program_opts opts = {.object.architecture = sites->given->architecture};
    binary->program = pk_program_open(path, &opts, err);
    if (!binary->program) return false;
    if (sites->uses_probes) {
        if (binary->program->has_probes) return true;
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: has no pseudo-probes, which the profile counts; build it with "
                       "-fpseudo-probe-for-profiling, and do not strip it",
                       path);
    }
    if (!pk_program_require_dwarf(binary->program, err)) return false;
    unsigned gcc_release;
    if (!pk_program_gcc_release(binary->program, &gcc_release, err)) return false;
    if (gcc_release) binary->gcc = pk_gcc_rules_of(gcc_release);
    binary->is_read_as_gcc = gcc_release && pk_sample_gcov_version(sites->profile->samples);
    return true;
}

bool pk_sites_open(struct pk_sites *sites, const pk_profile *profile, const struct pk_binaries *binaries,
                   struct pk_error *err) {
    if (!list_binaries(sites, profile, binaries, err)) return false;
    for (size_t i = 0; i < sites->binaries.count; i++)
        if (!open_program(sites, i, err)) return false;
    return true;
}

/* Symbols and debug information are opened only if the checksums are not in the binary itself. */
static bool read_checksums(struct pk_sites *sites, size_t index, struct pk_error *err) {
    struct pk_sited_binary *binary = &sites->binaries.items[index];
    binary->object = pk_binary_open(sites->given, index, err);
    if (!binary->object) return false;
    if (pk_object_has_probes(binary->object))
        return pk_probes_read_descriptors(&binary->probes, binary->object, err);
    if (!open_program(sites, index, err)) return false;
    return pk_program_read_probe_descriptors(binary->program, &binary->probes, err);
}

bool pk_sites_open_checksums(struct pk_sites *sites, const pk_profile *profile,
                             const struct pk_binaries *binaries, struct pk_error *err) {
    if (!list_binaries(sites, profile, binaries, err)) return false;
    for (size_t i = 0; i < sites->binaries.count; i++)
        if (!read_checksums(sites, i, err)) return false;
    return true;
}

void pk_sites_deinit(struct pk_sites *sites) {
    for (size_t i = 0; i < sites->binaries.count; i++) {
        pk_probes_deinit(&sites->binaries.items[i].probes);
        pk_program_close(sites->binaries.items[i].program);
        pk_object_close(sites->binaries.items[i].object);
    }
    pk_vec_deinit(&sites->binaries);
    free(sites->is_present);
    pk_vec_deinit(&sites->unprofiled);
    pk_map_deinit(&sites->places);
    pk_map_deinit(&sites->functions);
    pk_interner_deinit(&sites->files);
}

const struct pk_probe_descriptor *pk_sites_descriptor(const struct pk_sites *sites, uint64_t name_hash,
                                                      uint64_t checksum) {
    const struct pk_probe_descriptor *found = NULL;
    for (size_t i = 0; i < sites->binaries.count; i++) {
        const struct pk_probe_descriptor *other =
            pk_probes_descriptor(&sites->binaries.items[i].probes, name_hash);
        if (other && (!found || other->checksum == checksum)) found = other;
    }
    return found;
}

/* ---- Places. What takes no error returns false when memory is out. ---- */

/* A place is packed as this bit, above a file, above a line. */
#define ONLY_PROLOGUE (UINT64_C(1) << 63)

static uint64_t key_of(uint64_t name_hash, uint64_t site) {
    return name_hash + site * 0xbf58476d1ce4e5b9;
}

static uint64_t find_packed(const struct pk_sites *sites, uint64_t name_hash, uint64_t site) {
    uint64_t packed = pk_map_get(&sites->places, key_of(name_hash, site));
    struct pk_sample_location location = pk_sample_location_of(site);
    if (packed || sites->uses_probes || location.discriminator % 2 == 0) return packed;
    // A build with the profile has discriminators even if this one has none, and gen foresees those of the
    // conditions of loops. See gen/fit/loop_lines.c.
    for (uint32_t discriminator = 1; discriminator <= 2; discriminator++)
        if (pk_map_get(&sites->places, key_of(name_hash, pk_sample_site(location.line, discriminator))))
            return 0;
    return pk_map_get(&sites->places, key_of(name_hash, pk_sample_site(location.line, 0)));
}

struct pk_source_place pk_sites_find(const struct pk_sites *sites, uint64_t name_hash, uint64_t site) {
    uint64_t packed = find_packed(sites, name_hash, site);
    return (struct pk_source_place){(uint32_t)((packed & ~ONLY_PROLOGUE) >> 32), (uint32_t)packed,
                                    (packed & ONLY_PROLOGUE) != 0};
}

/* DWARF's strings stay where they are, so the address of a path or a name stands for it. */
static uint32_t number_of_file(struct pk_sites *sites, struct pk_str path) {
    if (path.ptr != sites->last_path) sites->last_file = pk_intern(&sites->files, path);
    sites->last_path = path.ptr;
    return sites->last_file;
}

static bool add_place(struct pk_sites *sites, uint64_t name_hash, uint64_t site,
                      const struct pk_dwarf_frame *frame, bool is_prologue) {
    if (frame->line == 0) return true;
    uint64_t *place = pk_map_at(&sites->places, key_of(name_hash, site));
    if (!place) return false;
    if (*place && !(*place & ONLY_PROLOGUE)) return true;
    uint32_t file = number_of_file(sites, frame->file);
    *place = (is_prologue ? ONLY_PROLOGUE : 0) | (uint64_t)file << 32 | frame->line;
    return file != PK_NO_ID;
}

/* Sets `*tag` to the index of the profile's function plus one, or  to 0. */
static bool choose_profiled(void *context, const struct pk_dwarf_declaration *declaration, uint64_t *tag) {
    struct pk_sites *sites = context;
    struct pk_str name = declaration->linkage_name;
    *tag = 0;
    if (name.len == 0) return true;
    sites->current->has_first_lines |= declaration->first_line != 0;
    uint64_t *known = pk_map_at(&sites->functions, (uintptr_t)name.ptr); // the tag plus one
    if (!known) return false;
    if (!*known) {
        const struct pk_function *function = pk_profile_find(sites->profile, name);
        *known = function ? (uint64_t)(function - sites->profile->functions.items) + 2 : 1;
        if (!function && !pk_vec_push(&sites->unprofiled, name)) return false;
    }
    *tag = *known - 1;
    if (*tag) sites->is_present[*tag - 1] = true;
    return true;
}

static uint64_t site_with(const struct pk_dwarf_frame *frame, uint32_t discriminator) {
    return pk_sample_site((frame->line - frame->function.first_line) & PK_SAMPLE_MAX_LINE, discriminator);
}

uint64_t pk_site_of_frame(const struct pk_sited_binary *binary, const struct pk_dwarf_frame *frame) {
    if (binary->is_read_as_gcc)
        return site_with(frame, frame->discriminator & binary->gcc->discriminator_mask);
    return site_with(frame, pk_program_base_discriminator(binary->program, frame->discriminator));
}

static bool add_frame(void *context, uint64_t tag, const struct pk_dwarf_frame *frame, bool is_prologue) {
    struct pk_sites *sites = context;
    const struct pk_sited_binary *binary = sites->current;
    uint64_t name_hash = sites->profile->functions.items[tag - 1].name_hash;
    if (!add_place(sites, name_hash, pk_site_of_frame(binary, frame), frame, is_prologue)) return false;
    if (!binary->gcc || frame->discriminator == 0) return true;

    // The profile may have been converted from gcc's format, or made for a gcc that has no discriminators.
    uint64_t as_gcc = site_with(frame, frame->discriminator & binary->gcc->discriminator_mask);
    if (!add_place(sites, name_hash, as_gcc, frame, is_prologue)) return false;
    return add_place(sites, name_hash, site_with(frame, 0), frame, is_prologue);
}

static bool make_room(struct pk_sites *sites) {
    enum {
        USUAL_PLACES = 4 /* of a function */
    };
    if (sites->is_present) return true;
    size_t n_functions = sites->profile->functions.count;
    sites->is_present = calloc(n_functions + 1, sizeof *sites->is_present);
    if (!sites->is_present) return false;
    if (!pk_map_reserve(&sites->functions, n_functions)) return false;
    return pk_map_reserve(&sites->places, USUAL_PLACES * n_functions);
}

/* Calls `read` with each binary as the current one. */
static bool read_each(struct pk_sites *sites, bool (*read)(struct pk_sites *, struct pk_error *),
                      struct pk_error *err) {
    if (!make_room(sites)) return pk_fail_nomem(err);
    for (size_t i = 0; i < sites->binaries.count; i++) {
        sites->current = &sites->binaries.items[i];
        sites->last_path = NULL;
        if (!pk_binary_begin(sites->given, i, err)) return false;
        if (!read(sites, err)) return false;
    }
    return true;
}

static bool read_lines(struct pk_sites *sites, struct pk_error *err) {
    const struct pk_program *program = sites->current->program;
    struct pk_frame_visitor visitor = {choose_profiled, add_frame, sites};
    if (!pk_dwarf_visit_frames(program->dwarf, &visitor, err)) return false;
    if (sites->current->has_first_lines) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "%s: its debug information lacks the functions' first lines, from which a profile counts; "
                   "build it with -g, or add -fdebug-info-for-profiling",
                   program->object->path);
}

static bool read_likely_lines(struct pk_sites *sites, struct pk_error *err) {
    const struct pk_program *program = sites->current->program;
    struct pk_frame_visitor visitor = {choose_profiled, add_frame, sites};
    for (size_t i = 0; i < program->n_symbols; i++) {
        const struct pk_symbol *symbol = &program->symbols[i];
        if (symbol->kind != PK_SYMBOL_FUNCTION || !pk_dwarf_awaits_visit(program->dwarf, symbol->address))
            continue;
        if (!pk_profile_find(sites->profile, symbol->name)) continue;
        if (!pk_dwarf_visit_frames_near(program->dwarf, symbol->address, &visitor, err)) return false;
    }
    return sites->current->has_first_lines ? true : read_lines(sites, err);
}

/* A probe has no line of its own, so it takes that of the instruction that follows it. */
static bool add_probe(struct pk_sites *sites, const struct pk_probe *probe, struct pk_error *err) {
    const struct pk_probes *probes = &sites->current->probes;
    uint64_t guid = probes->descriptors.items[probes->bodies.items[probe->body].descriptor].guid;
    if (!pk_profile_find_hash(sites->profile, guid)) return true;
    struct pk_inline_stack stack;
    if (!pk_dwarf_symbolize(sites->current->program->dwarf, probe->address, &stack, err)) return false;
    uint64_t site = pk_sample_site(probe->index, probe->discriminator);
    for (size_t i = 0; i < stack.depth; i++) {
        uint64_t tag;
        if (!choose_profiled(sites, &stack.frames[i].function, &tag)) return pk_fail_nomem(err);
        bool is_its_function = tag && sites->profile->functions.items[tag - 1].name_hash == guid;
        if (is_its_function && !add_place(sites, guid, site, &stack.frames[i], false))
            return pk_fail_nomem(err);
    }
    return true;
}

static bool read_probes(struct pk_sites *sites, struct pk_error *err) {
    struct pk_probes *probes = &sites->current->probes;
    if (!pk_program_require_dwarf(sites->current->program, err)) return false;
    if (!pk_program_read_probes(sites->current->program, NULL, probes, err)) return false;
    for (size_t i = 0; i < probes->probes.count; i++)
        if (!add_probe(sites, &probes->probes.items[probes->by_address[i].value], err)) return false;
    return true;
}

bool pk_sites_read_lines(struct pk_sites *sites, struct pk_error *err) {
    return read_each(sites, read_lines, err);
}

bool pk_sites_read_likely_lines(struct pk_sites *sites, struct pk_error *err) {
    return read_each(sites, read_likely_lines, err);
}

bool pk_sites_read_probes(struct pk_sites *sites, struct pk_error *err) {
    return read_each(sites, read_probes, err);
}
