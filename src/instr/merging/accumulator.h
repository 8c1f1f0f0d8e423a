/* The rules of merging: adds inputs to a profile, one at a time and in order. */
#ifndef PK_INSTR_MERGING_ACCUMULATOR_H
#define PK_INSTR_MERGING_ACCUMULATOR_H

#include "base/filter.h"
#include "instr/formats/evidence.h"
#include "instr/formats/file.h"
#include "instr/merging/landmarks.h"
#include "instr/merging/reservoir.h"
#include "instr/merging/sites.h"
#include "instr/model/profile.h"

struct pk_accumulator {
    pk_instr_profile *profile;
    const struct pk_merge_input *inputs;
    uint32_t input; /* the one being added */
    uint32_t weight_denominator;
    struct pk_warner warner;
    const pk_renames *renames;
    struct pk_filter filter;
    size_t n_names, n_names_dropped;
    bool keeps_misfits; /* in records of their own, after those of the same hash */
    bool has_conflicts; /* even without that, some functions have a record for each number of counters */
    bool has_placement; /* an input with records has fixed the placement flags */
    struct pk_reservoir reservoir;
    struct pk_site_merger sites;
    pk_landmarks landmarks;
    size_t likely_next; /* the index after that of the record last added to */
};

/* How adding an input went. One that is refused has changed nothing; after a failure the profile is of no
 * use. */
enum pk_outcome {
    PK_ADDED,
    PK_REFUSED,
    PK_FAILED
};

/* What decides whether a function's counts can be added to a record. */
struct pk_shape {
    uint64_t hash;
    uint32_t n_counters, bitmap_size;
    const uint32_t *n_sites;
    bool is_pseudo;
};

/* How a function of an input fits the record of its name and hash. Each case leaves more of its data out than
 * the one before. */
enum pk_fit {
    PK_FITS,
    PK_SITES_DIFFER,
    PK_BITMAP_DIFFERS,
    PK_COUNTERS_DIFFER
};

/* A function's place in the profile. */
struct pk_claim {
    uint32_t record; /* its index plus one; 0 if the filter drops it */
    bool is_new;     /* it was made just now, with zero counts */
    uint8_t fit;     /* an enum pk_fit */
};

/* On failure there is nothing to release. */
bool pk_accumulator_init(struct pk_accumulator *acc, const struct pk_merge_input *inputs,
                         const struct pk_instr_merge_opts *opts, struct pk_error *err);
/* Gives up the finished profile, or with `ok` false drops it. Releases the accumulator either way. */
pk_instr_profile *pk_accumulator_finish(struct pk_accumulator *acc, bool ok, struct pk_error *err);

/* Adds all of `acc->input`, which was read with a resolver on the profile's names. Errors do not name it. */
enum pk_outcome pk_accumulator_add_file(struct pk_accumulator *acc, struct pk_instr_file *file,
                                        struct pk_error *err);

/* The steps of that, for raw files, which add their counters later and all at once. Those that take no error
 * fail only when memory is out. */
bool pk_accumulator_admit(struct pk_accumulator *acc, uint64_t flags, bool has_records, struct pk_error *err);
bool pk_accumulator_claim(struct pk_accumulator *acc, struct pk_name *name, const struct pk_shape *shape,
                          struct pk_claim *claim, struct pk_error *err);
/* Warns once for a function, and again only if a later input loses more of its data. */
void pk_accumulator_warn_of_misfit(const struct pk_accumulator *acc, struct pk_claim claim);
bool pk_accumulator_add_labels(struct pk_accumulator *acc, const pk_strs *binary_ids,
                               const pk_strs *vtable_names);
/* One site of a kind whose number of sites fits. */
void pk_accumulator_add_site(struct pk_accumulator *acc, struct pk_claim claim, unsigned kind,
                             struct pk_instr_site *site, struct pk_instr_site from);

/* Profiles of one program list the same functions in the same order, so the record after the last one claimed
 * is likely the right one. NULL if it is not. `name` is the text in the table. */
static inline struct pk_instr_record *pk_accumulator_likely_record(const struct pk_accumulator *acc,
                                                                   const char *name, uint64_t hash) {
    if (acc->likely_next >= acc->profile->records.count || acc->renames) return NULL;
    struct pk_instr_record *record = &acc->profile->records.items[acc->likely_next];
    return record->name.ptr == name && record->hash == hash ? record : NULL;
}

static inline struct pk_instr_record *pk_claimed(const struct pk_accumulator *acc, struct pk_claim claim) {
    return &acc->profile->records.items[claim.record - 1];
}

static inline bool pk_claim_takes_counters(struct pk_claim claim) {
    return claim.record && claim.fit < PK_COUNTERS_DIFFER;
}

/* Bitmaps, and the sites of each kind that has the same number. */
static inline bool pk_claim_takes_extras(struct pk_claim claim) {
    return claim.record && claim.fit < PK_BITMAP_DIFFERS;
}

static inline uint64_t pk_input_weight(const struct pk_merge_input *input) {
    return input->weight ? input->weight : 1;
}

/* A raw file's trace is one run, so it takes the input's weight. Others have their weights already. */
static inline uint64_t pk_raw_trace_weight(const struct pk_accumulator *acc) {
    return pk_input_weight(&acc->inputs[acc->input]) / acc->weight_denominator;
}

static inline void pk_record_add_counters(struct pk_instr_record *record, const uint64_t *counters,
                                          uint64_t weight) {
    for (uint32_t i = 0; i < record->n_counters; i++) {
        uint64_t sum;
        if (__builtin_mul_overflow(counters[i], weight, &sum) ||
            __builtin_add_overflow(sum, record->counters[i], &sum) || sum > PK_INSTR_MAX_COUNT) {
            sum = PK_INSTR_MAX_COUNT;
            record->overflowed = true;
        }
        record->counters[i] = sum;
    }
}

static inline void pk_record_add_bitmap_bits(struct pk_instr_record *record, const uint8_t *bitmap) {
    for (uint32_t i = 0; i < pk_record_bitmap_size(record); i++) record->extras->bitmap[i] |= bitmap[i];
}

#endif
