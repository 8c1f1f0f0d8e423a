#include "analysis/sites.h"

#include "sample/model.h"

/* gcc's discriminators are plain numbers, where clang packs several into one. */
static bool is_from_gcc(struct pk_elf *elf) {
    struct pk_error ignored;
    struct pk_str comments;
    return pk_elf_section_data(elf, pk_elf_section(elf, ".comment"), &comments, &ignored) &&
           pk_str_contains(comments, PK_STR("GCC:")) && !pk_str_contains(comments, PK_STR("clang")) &&
           !pk_str_contains(comments, PK_STR("rustc"));
}

bool pk_sites_open(struct pk_sites *sites, const pk_profile *profile, const char *binary_path,
                   struct pk_error *err) {
    sites->profile = profile;
    bool has_probes = profile->samples->traits & PK_SAMPLE_PROBES;
    struct pk_image *image = &sites->image;
    if (!pk_image_open(image, binary_path, &(struct pk_gen_opts){.ignore_probes = !has_probes}, err))
        return false;
    if (has_probes && !image->uses_probes)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: has no pseudo-probes, which the profile counts; build it with "
                       "-fpseudo-probe-for-profiling, and do not strip it",
                       binary_path);
    if (has_probes) return true;
    if (is_from_gcc(image->elf)) image->discriminators = PK_DISCRIMINATORS_WHOLE;
    if (!image->dwarf) *err = image->no_dwarf;
    return image->dwarf != NULL;
}

void pk_sites_deinit(struct pk_sites *sites) {
    pk_map_deinit(&sites->names);
    pk_map_deinit(&sites->places);
    pk_map_deinit(&sites->md5s);
    pk_interner_deinit(&sites->files);
    pk_probes_deinit(&sites->probes);
    pk_image_deinit(&sites->image);
}

static uint64_t key_of(uint64_t name_hash, uint64_t site) {
    return name_hash + site * 0xbf58476d1ce4e5b9;
}

struct pk_source_place pk_sites_find(const struct pk_sites *sites, uint64_t name_hash, uint64_t site) {
    uint64_t packed = pk_map_get(&sites->places, key_of(name_hash, site));
    return (struct pk_source_place){(uint32_t)(packed >> 32), (uint32_t)packed};
}

static bool add_place(struct pk_sites *sites, uint64_t name_hash, uint64_t site,
                      const struct pk_dwarf_frame *frame) {
    uint64_t key = key_of(name_hash, site);
    if (frame->line == 0 || pk_map_get(&sites->places, key)) return true;
    uint32_t file = pk_intern(&sites->files, frame->file);
    return file != PK_NO_ID && pk_map_put(&sites->places, key, (uint64_t)file << 32 | frame->line);
}

/* DWARF's strings stay where they are, so a name's address stands for it. 0 when memory is out. */
static uint64_t note_name(struct pk_sites *sites, struct pk_str name) {
    uint64_t md5 = pk_map_get(&sites->md5s, (uintptr_t)name.ptr);
    if (md5) return md5;
    md5 = pk_name_hash(name);
    uint32_t number = pk_intern(&sites->image.names, name);
    bool ok = number != PK_NO_ID && pk_map_put(&sites->md5s, (uintptr_t)name.ptr, md5) &&
              pk_map_put(&sites->names, md5, (uint64_t)number + 1);
    return ok ? md5 : 0;
}

uint64_t pk_sites_site_of(const struct pk_sites *sites, const struct pk_dwarf_frame *frame) {
    return pk_sample_site((frame->line - frame->function.first_line) & PK_SAMPLE_MAX_LINE,
                          pk_image_base_discriminator(&sites->image, frame->discriminator));
}

static bool add_frame(struct pk_sites *sites, const struct pk_dwarf_frame *frame) {
    if (frame->function.linkage_name.len == 0) return true;
    const struct pk_image *image = &sites->image;
    uint64_t md5 = note_name(sites, frame->function.linkage_name);
    uint64_t site = pk_sites_site_of(sites, frame);
    sites->has_first_lines |= frame->function.first_line != 0;
    // Profiles for older releases of gcc have no discriminators.
    bool is_gcc = image->discriminators == PK_DISCRIMINATORS_WHOLE && !image->is_flow_sensitive;
    return md5 && add_place(sites, md5, site, frame) &&
           (!is_gcc || add_place(sites, md5, pk_sample_site(pk_sample_location_of(site).line, 0), frame));
}

static bool read_part(struct pk_sites *sites, const struct pk_image_part *part, struct pk_error *err) {
    struct pk_inline_stack stack;
    for (uint64_t address = part->start; address < part->end; address = PK_MAX(stack.end, address + 1)) {
        if (!pk_dwarf_symbolize(sites->image.dwarf, address, &stack, err)) return false;
        if (stack.depth == 0) break;
        for (size_t i = 0; i < stack.depth; i++)
            if (!add_frame(sites, &stack.frames[i])) return pk_fail_nomem(err);
    }
    return true;
}

bool pk_sites_read_lines(struct pk_sites *sites, bool of_profiled, struct pk_error *err) {
    const struct pk_image *image = &sites->image;
    for (size_t i = 0; i < image->n_parts; i++) {
        const struct pk_image_part *part = &image->parts[i];
        bool is_profiled = pk_profile_find(sites->profile, pk_image_name(image, part->function)) != NULL;
        if (is_profiled == of_profiled && !read_part(sites, part, err)) return false;
    }
    return sites->has_first_lines || sites->names.count == 0 ||
           pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "%s: its debug information lacks the functions' first lines, from which a profile counts; "
                   "build it with -g, or add -fdebug-info-for-profiling",
                   image->elf->path);
}

/* A probe has no line of its own, so it takes that of the instruction that follows it. */
static bool add_probe(struct pk_sites *sites, const struct pk_probe *probe, struct pk_error *err) {
    const struct pk_probes *probes = &sites->probes;
    uint64_t guid = probes->descriptors.items[probes->bodies.items[probe->body].descriptor].guid;
    struct pk_inline_stack stack;
    if (!pk_profile_find_hash(sites->profile, guid)) return true;
    if (!pk_dwarf_symbolize(sites->image.dwarf, probe->address, &stack, err)) return false;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct pk_dwarf_frame *frame = &stack.frames[i];
        if (frame->line == 0 || frame->function.linkage_name.len == 0) continue;
        uint64_t md5 = note_name(sites, frame->function.linkage_name);
        if (!md5 || (md5 == guid &&
                     !add_place(sites, guid, pk_sample_site(probe->index, probe->discriminator), frame)))
            return pk_fail_nomem(err);
    }
    return true;
}

bool pk_sites_read_probes(struct pk_sites *sites, struct pk_error *err) {
    if (!pk_image_read_probes(&sites->image, NULL, &sites->probes, err)) return false;
    for (size_t i = 0; sites->image.dwarf && i < sites->probes.probes.count; i++)
        if (!add_probe(sites, &sites->probes.probes.items[sites->probes.by_address[i].value], err))
            return false;
    return true;
}
