/* The end of a mapped profile: its symbols, and value data that can change while the file stays valid. */
#ifndef PK_RT_VALUE_AREA_H
#define PK_RT_VALUE_AREA_H

#include "core/profile.h"
#include "layout.h"

#pragma GCC visibility push(hidden)

/* A mapped profile. Its header says where the area is. */
struct pk_rt_view {
    uint8_t *start;
    uint64_t size;
};

/* The runtime's own record, at the first multiple of 8 after a mapped profile's function records. */
struct pk_rt_note {
    uint64_t magic;
    uint64_t generation; /* a reader that sees this change may have read value data in mid-change */
    uint64_t signature, size;
    uint64_t seal; /* the file's time of modification when its last user left it in good order, or 0 */
    uint64_t n_claims;
    uint64_t user;          /* the process that counts here, where a lock cannot say so; see claim.c */
    uint64_t program_stamp; /* of the last program that had these very records; see own_file.h */
};

static inline struct pk_rt_note *pk_rt_note_of(struct pk_rt_view view) {
    return (void *)(view.start + pk_rt_round_up(pk_rt_image_records_end(), 8));
}

/* Call it before writing over anything that readers may have been sent to. */
static inline void pk_rt_area_announce_change(struct pk_rt_view view) {
    __atomic_fetch_add(&pk_rt_note_of(view)->generation, 1, __ATOMIC_SEQ_CST);
}

/* How many entries a record's block must be able to hold. */
typedef size_t pk_rt_demand(size_t record);

struct pk_rt_area_plan {
    struct pk_rt_view old; /* the profile whose area is being replaced; empty for a new one */
    pk_rt_demand *demand;
    size_t entries_per_site;
    uint64_t n_blocks, size;
};

struct pk_rt_area_plan pk_rt_area_plan(struct pk_rt_view old, pk_rt_demand *demand);
/* Writes the area at the sink's position, for a profile of `profile_size` bytes. Returns the offset of its
 * symbols: it takes effect when the header points there. */
uint64_t pk_rt_area_put(struct pk_rt_sink *sink, const struct pk_rt_area_plan *plan, uint64_t profile_size);
/* Points the header at other symbols, in one store. */
void pk_rt_area_select(struct pk_rt_view view, uint64_t symbols_at);
/* Where a planned area can go without touching the present one, given that areas begin at `front`. */
uint64_t pk_rt_area_free_place(const struct pk_rt_area_plan *plan, uint64_t front);
/* Makes readers skip everything from the area to the end of the view, which may have grown. */
void pk_rt_area_cover(struct pk_rt_view view);
/* Checks the whole area, and completes what a killed process left half done. */
bool pk_rt_area_verify(struct pk_rt_view view, uint64_t front);

/* A function's block has two copies: the one that readers see, and a spare to write the next state in. */
struct pk_rt_copies {
    const uint8_t *current;
    uint8_t *spare;
    size_t size; /* of each */
    size_t index;
};

bool pk_rt_area_find(struct pk_rt_view view, size_t record, struct pk_rt_copies *copies);
/* Makes the spare the current copy, in one store. */
void pk_rt_area_flip(struct pk_rt_view view, const struct pk_rt_copies *copies);

#pragma GCC visibility pop
#endif
