/* What the way that this module was compiled and linked allows. */
#ifndef PK_RT_LAYOUT_H
#define PK_RT_LAYOUT_H

#include "core/module.h"
#include "support.h"

#pragma GCC visibility push(hidden)

/* Fills in pk_rt_module. False, after a warning, if the records are of no known layout. */
bool pk_rt_layout_start(void);
/* Starting looks at a sample of the records. This looks at all, once, and warns of a misfit. */
bool pk_rt_layout_is_consistent(void);
/* Whether the pages under a section hold nothing that would suffer from being a shared file's. */
bool pk_rt_layout_can_remap(struct pk_rt_span section);

/* The record that has the counter at that offset, or NULL. Linkers nearly always keep the records in the
 * order of their counters. The first is fast because it relies on that. */
const uint8_t *pk_rt_layout_guess_record(size_t at);
const uint8_t *pk_rt_layout_find_record(size_t at);

#pragma GCC visibility pop
#endif
