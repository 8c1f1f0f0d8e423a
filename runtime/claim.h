/* Having one slot's file for this process alone. name.h says what slots are. */
#ifndef PK_RT_CLAIM_H
#define PK_RT_CLAIM_H

#include "process/process.h"
#include "segment.h"

#include <limits.h>

#pragma GCC visibility push(hidden)

/* A claim lasts for as long as any page of its file stays mapped. */
struct pk_rt_claim {
    struct pk_rt_view view; /* the whole file; empty if there is no claim */
    int fd;                 /* open only until the claimant has mapped all that it needs */
    struct stat file;
    unsigned slot;
    uint64_t n_claims;   /* the note's, when this claim began */
    uint64_t generation; /* the note's, when the file was last lent */
    bool is_lent;
    bool skips_children; /* a fork does not copy the view */
    bool is_fresh;       /* nobody has counted into the file before */
    bool is_on_overlay, may_copy_on_write;
    char *path; /* room for PATH_MAX */
};

enum pk_rt_outcome {
    PK_RT_DONE,
    PK_RT_ABSENT,
    PK_RT_UNAVAILABLE, /* in use, or someone else's */
    PK_RT_FAILED,      /* see errno; other slots would fail too */
};

/* Claims the file at `claim->path`, and makes it if it is absent or damaged. */
enum pk_rt_outcome pk_rt_claim_take(struct pk_rt_claim *claim, pk_rt_demand *demand, bool is_trusted);
/* Must follow the last of a row of those calls, which are all for one claim. */
void pk_rt_claim_end_search(void);
/* The next four act on `claim->path` too. The first adds the counts of an idle file to this process's, and
 * deletes it. A kill loses those that are only in memory, so `secure`, if not NULL, is called at once. */
enum pk_rt_outcome pk_rt_claim_absorb(struct pk_rt_claim *claim, void (*secure)(void));
bool pk_rt_claim_is_held(struct pk_rt_claim *claim);
/* For when no file can be had: adds this process's counters and bitmap to those of a file that another has.
 * That one takes them for its own, and an increment of its at the same moment undoes an addition. */
bool pk_rt_claim_intrude(struct pk_rt_claim *claim);
/* If the process whose claim had that number has ended suddenly, shows its counters to the first that asks.
 */
void pk_rt_claim_succeed(struct pk_rt_claim *claim, uint64_t n_claims, void (*read)(const uint8_t *counters));

/* A process can keep a claim for its children, and lend it to one at a time: a child then has a file without
 * opening one. Lending fails if the last borrower is alive, or the file has changed. The child signs for it.
 */
bool pk_rt_claim_lend(struct pk_rt_claim *claim, struct pk_rt_fork *fork);
void pk_rt_claim_sign(struct pk_rt_claim *claim);

/* Whether the claimed file has been deleted, renamed or replaced; and whether it was written over. */
bool pk_rt_claim_is_lost(const struct pk_rt_claim *claim);
bool pk_rt_claim_is_overwritten(const struct pk_rt_claim *claim);
/* Fails with EEXIST if another file has that path. */
bool pk_rt_claim_rename(struct pk_rt_claim *claim, const char *path);
/* Opens the claimed file again, or returns -1. */
int pk_rt_claim_reopen(const struct pk_rt_claim *claim);
/* Forgets a claim that a relative goes on with. */
void pk_rt_claim_disown(struct pk_rt_claim *claim);
/* Unmaps the view. With `discard`, also deletes the file, unless another process has come to use it. */
void pk_rt_claim_release(struct pk_rt_claim *claim, bool discard);

#pragma GCC visibility pop
#endif
