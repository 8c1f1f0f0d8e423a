/* The files that a name stands for, taken together. name.h says what slots are. */
#ifndef PK_RT_POOL_H
#define PK_RT_POOL_H

#include "claim.h"
#include "files.h"
#include "name.h"

#pragma GCC visibility push(hidden)

enum pk_rt_slot_choice {
    PK_RT_ANY_SLOT,
    PK_RT_LASTING_SLOT,
    PK_RT_CHILD_SLOT, /* one of the limited number that forked children get */
};

/* False with errno set: EAGAIN if all the slots that were tried are in use. */
bool pk_rt_pool_claim(struct pk_rt_claim *claim, const struct pk_rt_name *name, enum pk_rt_slot_choice choice,
                      pk_rt_demand *demand);
/* Renames a claimed file to one of the name's absent slots. */
bool pk_rt_pool_adopt(struct pk_rt_claim *claim, const struct pk_rt_name *name);
/* For a child that will choose its slot only when it exits. */
void pk_rt_pool_expect_child(void);
/* Adds the counts of the idle slots from `first` on to this process's, and deletes their files. For `secure`,
 * see pk_rt_claim_absorb. False if there were none. */
bool pk_rt_pool_sweep(const struct pk_rt_name *name, unsigned first, void (*secure)(void));
enum pk_rt_outcome pk_rt_pool_absorb(const struct pk_rt_name *name, unsigned slot, void (*secure)(void));
/* pk_rt_claim_succeed for that slot. */
void pk_rt_pool_succeed(const struct pk_rt_name *name, unsigned slot, uint64_t n_claims,
                        void (*read)(const uint8_t *counters));
/* pk_rt_claim_intrude for the first slot. */
bool pk_rt_pool_intrude(const struct pk_rt_name *name);
bool pk_rt_pool_is_held(const struct pk_rt_name *name, unsigned slot);
/* Whether the directory of the slots exists. */
bool pk_rt_pool_has_directory(const struct pk_rt_name *name);

/* Adds the unsaved counts, as a compact profile, to the name's own file. `written` is set on success. */
bool pk_rt_pool_append(const struct pk_rt_name *name, struct pk_rt_written *written);

#pragma GCC visibility pop
#endif
