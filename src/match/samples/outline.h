/* The places that samples can refer to, lines or probes, function by function and with what their code looks
 * like. A place gathers all the inlined copies of its function. Outlines come from a binary or, with only
 * calls and discriminators to show, from a profile. */
#ifndef PK_MATCH_SAMPLES_OUTLINE_H
#define PK_MATCH_SAMPLES_OUTLINE_H

#include "gen/gcc.h"
#include "match/operations.h"
#include "sample/inner.h"

struct pk_place {
    uint64_t site;
    uint32_t outline;
    uint64_t samples; /* in a profile's outline */
    uint64_t callee;  /* the pk_name_stem of one function that it calls by name, or 0 */
    struct pk_features features;
};

struct pk_outline {
    struct pk_str name;
    uint64_t name_hash, stem;
    uint64_t checksum;   /* of its probes */
    uint32_t first_line; /* 0 if it is not known */
    /* Set by pk_outlines_finish. They are in the order of pk_site_position, and then of discriminators. */
    const struct pk_place *places;
    uint32_t n_places;
};

/* A zeroed struct is empty. */
struct pk_outlines {
    PK_VEC(struct pk_outline) functions;
    struct pk_map by_hash; /* to an index plus one */
    PK_VEC(struct pk_place) places;
    struct pk_map place_by_key;
    bool uses_probes;
    bool is_sketch; /* it has only the features that a profile's outline can have */

    /* A binary's. */
    struct pk_program *program;
    const struct pk_gcc_rules *gcc; /* set if sites are spelled as gcc does */
    struct pk_probes probes;
    struct pk_map
        by_name; /* to an index plus one, from the address of a name in DWARF or its number in a profile */
};

/* Lines before the function's first wrap round in a site. */
static inline int64_t pk_site_position(const struct pk_outlines *outlines, uint64_t site) {
    return outlines->uses_probes ? (int64_t)(site >> 32) : (int16_t)(site >> 32);
}

/* NULL if absent. Adding functions moves them. */
struct pk_outline *pk_outlines_find(const struct pk_outlines *outlines, uint64_t name_hash);
/* These add what is absent. PK_NO_ID or NULL when memory is out. */
uint32_t pk_outlines_function(struct pk_outlines *outlines, struct pk_str name, uint64_t name_hash);
struct pk_place *pk_outlines_place(struct pk_outlines *outlines, uint32_t outline, uint64_t site);
static inline void pk_place_add_callee(struct pk_place *place, uint64_t callee) {
    pk_features_add(&place->features, PK_FEATURE_CALLEE, callee);
    if (callee > PK_INDIRECT_CALLEE) place->callee = callee;
}

/* False when memory is out. Nothing may be added afterwards. */
bool pk_outlines_finish(struct pk_outlines *outlines);
/* After that. NULL if absent. */
const struct pk_place *pk_outline_place_at(const struct pk_outlines *outlines,
                                           const struct pk_outline *outline, uint64_t site);
void pk_outlines_deinit(struct pk_outlines *outlines);

/* ---- From a profile. False when memory is out. ---- */

bool pk_outlines_list_profiled(struct pk_outlines *outlines, const pk_sample_profile *profile);
/* Then the places. `named` lends the names of callees that the profile knows only by their MD5. */
bool pk_outlines_sketch_profiled(struct pk_outlines *outlines, const pk_sample_profile *profile,
                                 const struct pk_outlines *named);

/* ---- From a binary ---- */

/* Lists the functions that have symbols or probes, as yet without places. Set `is_sketch` first. */
bool pk_outlines_open(struct pk_outlines *outlines, const char *path, const char *architecture,
                      const pk_sample_profile *profile, struct pk_error *err);

typedef bool pk_outline_filter_fn(const void *context, uint64_t name_hash);
/* Adds the places in the code of the chosen functions. Of lines, that includes what was inlined there. */
bool pk_outlines_read(struct pk_outlines *outlines, pk_outline_filter_fn *is_chosen, const void *context,
                      struct pk_error *err);

#endif
