/* Addresses as files hold them.
 *
 * A reader names a call target by matching it with a record's function address, so any numbering will do
 * if both use it. Files get one that address randomisation does not change; otherwise the targets that
 * one run left in a pool would mean nothing to the next. */
#ifndef PK_RT_ADDRESS_H
#define PK_RT_ADDRESS_H

#include "layout.h"

#pragma GCC visibility push(hidden)

/* The stable form of a value of the given kind. Sizes are returned as they are. */
uint64_t pk_rt_address_encode(unsigned kind, uint64_t value);
/* The reverse. False for a target in another module, which meant something only to the run that saw it. */
bool pk_rt_address_decode(unsigned kind, uint64_t stable, uint64_t *value);
void pk_rt_address_stop(void);

static inline bool pk_rt_address_is_local(uint64_t address) {
    return address - (uintptr_t)pk_rt_module.image.start < pk_rt_module.image.size;
}

#pragma GCC visibility pop
#endif
