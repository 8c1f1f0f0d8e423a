/* Claiming a segment for this process alone, among the files that a name stands for. */
#ifndef PK_RT_POOL_H
#define PK_RT_POOL_H

#include "name.h"
#include "segment.h"

#pragma GCC visibility push(hidden)

/* A claim lasts for as long as any page of its file stays mapped. */
struct pk_rt_claim {
    struct pk_rt_view view; /* empty if there is no claim */
    uint64_t offset;
    int fd; /* open until pk_rt_claim_settle, or with `keeps_fd` until the release */
    dev_t device;
    ino_t inode;
    unsigned slot;
    bool is_fresh, made_file, keeps_fd;
    char path[PATH_MAX];
};

/* Both return false with errno set. The second looks only in the file of `current`, and past it. */
bool pk_rt_pool_claim(struct pk_rt_claim *claim, const struct pk_rt_name *name, pk_rt_demand *demand);
bool pk_rt_pool_claim_later(struct pk_rt_claim *claim, const struct pk_rt_claim *current,
                            pk_rt_demand *demand);

/* Call it once all that is needed is mapped. */
void pk_rt_claim_settle(struct pk_rt_claim *claim);
/* Whether the claimed file has been deleted, renamed or replaced. */
bool pk_rt_claim_is_lost(const struct pk_rt_claim *claim);
/* See pk_rt_segment_grow. */
bool pk_rt_claim_grow(struct pk_rt_claim *claim, pk_rt_demand *demand);
/* Unmaps the view. With `discard`, also removes the segment if it is still the last of its file. */
void pk_rt_claim_release(struct pk_rt_claim *claim, bool discard);

/* Empties a file, unless a live process is counting into it. */
void pk_rt_pool_truncate(const char *path);
/* Adds a finished profile to the end of a file, whole or not at all. */
bool pk_rt_pool_append(int fd, const uint8_t *profile, size_t size);

#pragma GCC visibility pop
#endif
