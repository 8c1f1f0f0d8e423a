#include "match/samples/outline.h"

#include "match/match.h"
#include "match/pairing.h"

struct pk_outline *pk_outlines_find(const struct pk_outlines *outlines, uint64_t name_hash) {
    uint64_t found = pk_map_get(&outlines->by_hash, name_hash);
    return found ? &outlines->functions.items[found - 1] : NULL;
}

uint32_t pk_outlines_function(struct pk_outlines *outlines, struct pk_str name, uint64_t name_hash) {
    if (!pk_vec_reserve(&outlines->functions, 1)) return PK_NO_ID;
    uint64_t *known = pk_map_at(&outlines->by_hash, name_hash);
    if (!known) return PK_NO_ID;
    if (!*known) {
        outlines->functions.items[outlines->functions.count++] =
            (struct pk_outline){.name = name, .name_hash = name_hash, .stem = pk_name_stem(name)};
        *known = outlines->functions.count;
    }
    return (uint32_t)*known - 1;
}

struct pk_place *pk_outlines_place(struct pk_outlines *outlines, uint32_t outline, uint64_t site) {
    if (outline == PK_NO_ID || !pk_vec_reserve(&outlines->places, 1)) return NULL;
    uint64_t *known = pk_map_at(&outlines->place_by_key, pk_token_mix(outline, pk_token_mix(0, site)));
    if (!known) return NULL;
    if (*known) return &outlines->places.items[*known - 1];
    struct pk_place *place = &outlines->places.items[outlines->places.count++];
    *known = outlines->places.count;
    *place = (struct pk_place){.site = site, .outline = outline};
    if (outlines->is_sketch && !outlines->uses_probes && (uint32_t)site)
        pk_features_add(&place->features, PK_FEATURE_LAYOUT, (uint32_t)site);
    return place;
}

static uint64_t rank_of(const struct pk_outlines *outlines, uint64_t site) {
    return outlines->uses_probes ? site : site ^ (uint64_t)0x8000 << 32;
}

/* Two stable sorts: by site, then by function. */
static bool order_places(const struct pk_outlines *outlines, struct pk_keyed *order) {
    const struct pk_place *places = outlines->places.items;
    size_t n = outlines->places.count;
    for (size_t i = 0; i < n; i++) order[i] = (struct pk_keyed){rank_of(outlines, places[i].site), i};
    if (!pk_sort_keyed(order, n)) return false;
    for (size_t i = 0; i < n; i++) order[i].key = places[order[i].value].outline;
    return pk_sort_keyed(order, n);
}

bool pk_outlines_finish(struct pk_outlines *outlines) {
    size_t n = outlines->places.count;
    pk_map_deinit(&outlines->place_by_key);
    struct pk_keyed *order = calloc(n + 1, sizeof *order);
    struct pk_place *sorted = calloc(n + 1, sizeof *sorted);
    bool ok = order && sorted && order_places(outlines, order);
    for (size_t i = 0; ok && i < n; i++) {
        sorted[i] = outlines->places.items[order[i].value];
        struct pk_outline *outline = &outlines->functions.items[sorted[i].outline];
        if (outline->n_places++ == 0) outline->places = &sorted[i];
    }
    free(order);
    free(outlines->places.items);
    outlines->places.items = sorted;
    return ok;
}

const struct pk_place *pk_outline_place_at(const struct pk_outlines *outlines,
                                           const struct pk_outline *outline, uint64_t site) {
    uint32_t low = 0;
    for (uint32_t high = outline->n_places; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (rank_of(outlines, outline->places[middle].site) < rank_of(outlines, site))
            low = middle + 1;
        else
            high = middle;
    }
    return low < outline->n_places && outline->places[low].site == site ? &outline->places[low] : NULL;
}

void pk_outlines_deinit(struct pk_outlines *outlines) {
    pk_vec_deinit(&outlines->functions);
    pk_map_deinit(&outlines->by_hash);
    pk_vec_deinit(&outlines->places);
    pk_map_deinit(&outlines->place_by_key);
    pk_map_deinit(&outlines->by_name);
    pk_probes_deinit(&outlines->probes);
    pk_program_close(outlines->program);
}

/* ---- From a profile ---- */

struct sketcher {
    struct pk_outlines *outlines;
    const pk_sample_profile *profile;
    const struct pk_outlines *named;
};

static uint32_t outline_of(const struct sketcher *s, uint32_t name) {
    struct pk_str text = pk_sample_name(s->profile, name);
    uint64_t known = pk_map_get(&s->outlines->by_name, name);
    if (known) return (uint32_t)known - 1;
    uint32_t outline = pk_outlines_function(s->outlines, text, pk_sample_name_md5(text));
    if (outline == PK_NO_ID) return PK_NO_ID;
    return pk_map_put(&s->outlines->by_name, name, (uint64_t)outline + 1) ? outline : PK_NO_ID;
}

static bool list_part(const struct sketcher *s, const pk_sample_function *part) {
    uint32_t outline = outline_of(s, pk_sample_name_of(part));
    if (outline == PK_NO_ID) return false;
    if (pk_sample_function_checksum(part))
        s->outlines->functions.items[outline].checksum = pk_sample_function_checksum(part);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!list_part(s, call->inlinee)) return false;
    return true;
}

bool pk_outlines_list_profiled(struct pk_outlines *outlines, const pk_sample_profile *profile) {
    struct sketcher s = {outlines, profile, NULL};
    outlines->is_sketch = true;
    outlines->uses_probes = pk_sample_traits(profile) & PK_SAMPLE_PROBES;
    for (size_t i = 1; i < pk_sample_context_count(profile); i++) {
        const struct pk_sample_context *context = pk_sample_context_at(profile, i);
        const pk_sample_function *part = pk_sample_context_function(context);
        if (outline_of(&s, pk_sample_context_name(context)) == PK_NO_ID) return false;
        if (part && !list_part(&s, part)) return false;
    }
    return true;
}

static bool sketch_call(const struct sketcher *s, uint32_t caller, uint64_t site, uint32_t callee) {
    struct pk_place *place = pk_outlines_place(s->outlines, caller, site);
    if (!place) return false;
    struct pk_str name = pk_sample_name(s->profile, callee);
    uint64_t md5;
    const struct pk_outline *named =
        pk_sample_name_is_md5(name, &md5) ? pk_outlines_find(s->named, md5) : NULL;
    pk_place_add_callee(place, named ? named->stem : pk_name_stem(name));
    return true;
}

static bool sketch_part(const struct sketcher *s, const pk_sample_function *part) {
    uint32_t outline = outline_of(s, pk_sample_name_of(part));
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        struct pk_place *place = pk_outlines_place(s->outlines, outline, line->site);
        if (!place) return false;
        pk_match_add_weight(&place->samples, line->count);
    }
    for (PK_SAMPLE_EACH(target, pk_sample_targets(part)))
        if (!sketch_call(s, outline, target->site, target->name)) return false;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part))) {
        if (!sketch_call(s, outline, call->site, call->name)) return false;
        if (!sketch_part(s, call->inlinee)) return false;
    }
    return true;
}

bool pk_outlines_sketch_profiled(struct pk_outlines *outlines, const pk_sample_profile *profile,
                                 const struct pk_outlines *named) {
    struct sketcher s = {outlines, profile, named};
    for (size_t i = 1; i < pk_sample_context_count(profile); i++) {
        const struct pk_sample_context *context = pk_sample_context_at(profile, i);
        const pk_sample_function *part = pk_sample_context_function(context);
        if (part && !sketch_part(&s, part)) return false;
        if (pk_sample_context_depth(context) == 1) continue;
        uint32_t caller = outline_of(&s, pk_sample_context_name(pk_sample_context_parent(context)));
        if (!sketch_call(&s, caller, pk_sample_context_site(context), pk_sample_context_name(context)))
            return false;
    }
    return true;
}
