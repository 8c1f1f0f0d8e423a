#include "analysis/sites.h"

#include "sample/model.h"

/* gcc's discriminators are plain numbers, where clang packs several into one. */
static bool is_from_gcc(struct pk_object *elf) {
    struct pk_error ignored;
    struct pk_str comments;
    return pk_object_section_data(elf, pk_object_section_named(elf, ".comment"), &comments, &ignored) &&
           pk_str_contains(comments, PK_STR("GCC:")) && !pk_str_contains(comments, PK_STR("clang")) &&
           !pk_str_contains(comments, PK_STR("rustc"));
}

bool pk_sites_open(struct pk_sites *sites, const pk_profile *profile, const char *binary_path,
                   struct pk_error *err) {
    sites->profile = profile;
    bool has_probes = profile->samples->traits & PK_SAMPLE_PROBES;
    sites->program = pk_program_open(binary_path, NULL, err);
    if (!sites->program) return false;
    sites->uses_probes = has_probes;
    if (has_probes && !sites->program->has_probes)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: has no pseudo-probes, which the profile counts; build it with "
                       "-fpseudo-probe-for-profiling, and do not strip it",
                       binary_path);
    if (has_probes) return true;
    if (!pk_program_require_dwarf(sites->program, err)) return false;
    if (!is_from_gcc(sites->program->object)) return true;
    unsigned release;
    if (!pk_program_gcc_release(sites->program, &release, err)) return false;
    sites->gcc = pk_gcc_rules_of(release);
    return true;
}

bool pk_sites_find_code(struct pk_sites *sites, struct pk_error *err) {
    return pk_program_find_code(sites->program,
                                &(struct pk_program_code_opts){.ignores_probes = !sites->uses_probes}, err);
}

void pk_sites_deinit(struct pk_sites *sites) {
    free(sites->is_present);
    pk_vec_deinit(&sites->unprofiled);
    pk_map_deinit(&sites->places);
    pk_map_deinit(&sites->functions);
    pk_interner_deinit(&sites->files);
    pk_probes_deinit(&sites->probes);
    pk_program_close(sites->program);
}

/* A place is packed as this bit, above a file, above a line. */
#define ONLY_PROLOGUE (UINT64_C(1) << 63)

static uint64_t key_of(uint64_t name_hash, uint64_t site) {
    return name_hash + site * 0xbf58476d1ce4e5b9;
}

struct pk_source_place pk_sites_find(const struct pk_sites *sites, uint64_t name_hash, uint64_t site) {
    uint64_t packed = pk_map_get(&sites->places, key_of(name_hash, site));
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

/* Sets `*tag` to the index of the profile's function plus one, or to 0. False when memory is out. */
static bool choose_profiled(void *context, const struct pk_dwarf_declaration *declaration, uint64_t *tag) {
    struct pk_sites *sites = context;
    struct pk_str name = declaration->linkage_name;
    *tag = 0;
    if (name.len == 0) return true;
    sites->has_first_lines |= declaration->first_line != 0;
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

uint64_t pk_sites_site_of(const struct pk_sites *sites, const struct pk_dwarf_frame *frame) {
    uint32_t line = (frame->line - frame->function.first_line) & PK_SAMPLE_MAX_LINE;
    if (sites->gcc) return pk_sample_site(line, frame->discriminator & sites->gcc->discriminator_mask);
    return pk_sample_site(line, pk_program_base_discriminator(sites->program, frame->discriminator));
}

static bool add_frame(void *context, uint64_t tag, const struct pk_dwarf_frame *frame, bool is_prologue) {
    struct pk_sites *sites = context;
    uint64_t md5 = sites->profile->functions.items[tag - 1].name_hash, site = pk_sites_site_of(sites, frame);
    // Profiles for older releases of gcc have no discriminators.
    bool is_gcc = sites->gcc != NULL;
    return add_place(sites, md5, site, frame, is_prologue) &&
           (!is_gcc ||
            add_place(sites, md5, pk_sample_site(pk_sample_location_of(site).line, 0), frame, is_prologue));
}

static bool make_room(struct pk_sites *sites, struct pk_error *err) {
    enum {
        USUAL_PLACES = 4 /* of a function */
    };
    if (sites->is_present) return true;
    size_t n_functions = sites->profile->functions.count;
    sites->is_present = calloc(n_functions + 1, sizeof *sites->is_present);
    return (sites->is_present && pk_map_reserve(&sites->functions, n_functions) &&
            pk_map_reserve(&sites->places, USUAL_PLACES * n_functions)) ||
           pk_fail_nomem(err);
}

bool pk_sites_read_likely_lines(struct pk_sites *sites, struct pk_error *err) {
    const struct pk_program *program = sites->program;
    struct pk_frame_visitor visitor = {choose_profiled, add_frame, sites};
    if (!make_room(sites, err)) return false;
    for (size_t i = 0; i < program->n_symbols; i++)
        if (program->symbols[i].kind == PK_SYMBOL_FUNCTION &&
            pk_dwarf_awaits_visit(program->dwarf, program->symbols[i].address) &&
            pk_profile_find(sites->profile, program->symbols[i].name) &&
            !pk_dwarf_visit_frames_near(program->dwarf, program->symbols[i].address, &visitor, err))
            return false;
    return true;
}

bool pk_sites_read_lines(struct pk_sites *sites, struct pk_error *err) {
    struct pk_frame_visitor visitor = {choose_profiled, add_frame, sites};
    if (!make_room(sites, err) || !pk_dwarf_visit_frames(sites->program->dwarf, &visitor, err)) return false;
    return sites->has_first_lines ||
           pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "%s: its debug information lacks the functions' first lines, from which a profile counts; "
                   "build it with -g, or add -fdebug-info-for-profiling",
                   sites->program->object->path);
}

/* A probe has no line of its own, so it takes that of the instruction that follows it. */
static bool add_probe(struct pk_sites *sites, const struct pk_probe *probe, struct pk_error *err) {
    const struct pk_probes *probes = &sites->probes;
    uint64_t guid = probes->descriptors.items[probes->bodies.items[probe->body].descriptor].guid, tag;
    uint64_t site = pk_sample_site(probe->index, probe->discriminator);
    struct pk_inline_stack stack;
    if (!pk_profile_find_hash(sites->profile, guid)) return true;
    if (!pk_dwarf_symbolize(sites->program->dwarf, probe->address, &stack, err)) return false;
    for (size_t i = 0; i < stack.depth; i++) {
        if (!choose_profiled(sites, &stack.frames[i].function, &tag)) return pk_fail_nomem(err);
        bool is_its_function = tag && sites->profile->functions.items[tag - 1].name_hash == guid;
        if (is_its_function && !add_place(sites, guid, site, &stack.frames[i], false))
            return pk_fail_nomem(err);
    }
    return true;
}

bool pk_sites_read_probes(struct pk_sites *sites, struct pk_error *err) {
    if (!make_room(sites, err) || !pk_program_read_probes(sites->program, NULL, &sites->probes, err))
        return false;
    for (size_t i = 0; sites->program->dwarf && i < sites->probes.probes.count; i++)
        if (!add_probe(sites, &sites->probes.probes.items[sites->probes.by_address[i].value], err))
            return false;
    return true;
}
