/* The memory that instrumented code counts into: the counters, and the MC/DC bitmap. counts/shares.h says how
 * it tells runs apart. */
#ifndef PK_RT_COUNTS_H
#define PK_RT_COUNTS_H

#include "core/hosted.h"
#include "layout.h"
#include "sparse.h"

#pragma GCC visibility push(hidden)

/* Which of a process's counts to report. */
enum pk_rt_share {
    PK_RT_UNSAVED, /* not yet made permanent by a write */
    PK_RT_OWN,     /* all since the start, the last reset, or the fork */
};

enum {
    PK_RT_GROUP_SIZE = 512
};

struct pk_rt_region {
    uint8_t *live; /* where the instrumented code counts */
    size_t size;
    size_t window_size;  /* whole pages from `live` that may be remapped; 0 if the link rules that out */
    uint8_t *neighbours; /* a copy of the start of the next section, if the last of those pages holds it */
    bool is_flags;       /* bytes that are ORed, not words that are added */
    uint8_t blank;       /* the byte that means "nothing happened" */
    bool is_relocated;   /* `live` is not the section: the code adds a bias */

    uint8_t *stored;  /* the same region in the claimed file, or NULL */
    bool is_mapped;   /* `live` is a file's pages */
    bool is_borrowed; /* ...and that file is the parent process's */
    bool has_history; /* `base` may not be zero */
    bool has_shares;  /* `base` or `saved` may not be zero */
    bool has_saved;   /* `saved` may not be */
    bool is_exposed;  /* `live` must hold nothing but this process's own counts */

    uint8_t *base;               /* the part of `live` that is permanent: earlier runs', or already written */
    uint8_t *saved;              /* this process's own counts that are permanent, in whichever file */
    uint8_t *left;               /* counts that were set aside */
    uint8_t *others;             /* during a move or an export: flags that only earlier runs have raised */
    struct pk_rt_sparse history; /* the file when it was mapped; goes into `base` if that is ever needed */
    struct pk_rt_sparse childs_history; /* the same for the file that the next child gets */
};

extern struct pk_rt_region pk_rt_regions[PK_RT_N_REGIONS];

/* Sets up both regions. False if there is no memory. */
bool pk_rt_counts_start(void);
/* Lets go of memory and files before a library is unloaded. */
void pk_rt_counts_stop(void);

/* Where a region lies in a claimed file. */
struct pk_rt_backing {
    uint8_t *stored;
    int fd; /* -1 for a file that the parent has prepared */
    uint64_t file_offset;
    bool is_fresh; /* nobody has counted into it */
    bool may_map;
    bool is_in_place; /* the fork handlers have mapped it over `live` already */
};

/* Whether `live` must keep its values, for the sake of an increment that is half done. Such a region is not
 * mapped from a new file. */
bool pk_rt_region_is_busy(const struct pk_rt_region *region);

/* Before a fork: notes what the child's file holds, which is cheaper where its pages are mapped already. */
void pk_rt_region_prepare_child(struct pk_rt_region *region, uint8_t *stored, bool is_fresh);
/* Takes the unsaved counts out of the previous file, if any, and counts for the new one from now on. */
void pk_rt_region_attach(struct pk_rt_region *region, const struct pk_rt_backing *backing);
/* Takes the unsaved counts out of the file and counts in private memory. The second also forgets the file. */
void pk_rt_region_stop_mapping(struct pk_rt_region *region);
void pk_rt_region_detach(struct pk_rt_region *region);
/* The same, but leaves the counts in the file. */
void pk_rt_region_leave(struct pk_rt_region *region);
/* Makes the unsaved counts permanent in the attached file. With `is_final`, nobody will ask again which are.
 */
void pk_rt_region_commit(struct pk_rt_region *region, bool is_final);
/* The first cell from `at` on that has unsaved counts, or the region's size. */
size_t pk_rt_region_next_unsaved(struct pk_rt_region *region, size_t at);
/* Adds the unsaved counts of those cells to `piece`, which holds the same cells of a profile, for good. */
void pk_rt_region_save_piece(struct pk_rt_region *region, size_t at, size_t size, uint8_t *piece);
/* Makes all this process's own counts unsaved again, for a file that is to have them too. */
void pk_rt_region_repeat_saved(struct pk_rt_region *region);
/* Drops the unsaved counts and starts this process's own from zero. */
void pk_rt_region_reset(struct pk_rt_region *region);
/* In a forked child: everything counted so far is the parent's. */
void pk_rt_region_disown(struct pk_rt_region *region);
/* The PK_RT_OWN share of one 64-bit counter. */
uint64_t pk_rt_region_own_count(struct pk_rt_region *region, size_t at);
/* The same for the counters in PK_RT_GROUP_SIZE bytes. False, with `counts` unset, if all are zero. */
bool pk_rt_region_own_group(struct pk_rt_region *region, size_t at, uint64_t *counts);
/* The attached file can no longer be written to: goes on in private memory. For a signal handler. */
void pk_rt_region_rescue(struct pk_rt_region *region, bool is_file_whole);
/* From now on `live` holds this process's own counts and nothing else. */
void pk_rt_region_expose(struct pk_rt_region *region);

/* Fills `size` zeroed bytes, as a profile holds them. */
void pk_rt_region_export(struct pk_rt_region *region, enum pk_rt_share share, uint8_t *out);
/* Marks what an export of the unsaved counts held as permanent. */
void pk_rt_region_settle(struct pk_rt_region *region, const uint8_t *exported);
/* Adds the same region of another profile, which may be shorter or longer by its padding. */
void pk_rt_region_import(struct pk_rt_region *region, const uint8_t *from, uint64_t size);

#pragma GCC visibility pop
#endif
