/* Puts back the frames that tail calls took off a stack. If a call reached a function that it never called
 * directly, and the sampled tail calls lead there in exactly one way, that is the way it went. */
#ifndef PK_GEN_TAIL_CALLS_H
#define PK_GEN_TAIL_CALLS_H

#include "gen/counts.h"

struct pk_tail_calls;

/* Learns calls and tail calls from the branches in `counts`. NULL when memory is out. */
struct pk_tail_calls *pk_tail_calls_open(const struct pk_program *program, const struct pk_counts *counts,
                                         uint64_t max_frames);
void pk_tail_calls_close(struct pk_tail_calls *calls);

/* Appends the addresses of the tail calls between `call` and the function that holds `address`, outermost
 * first. False when memory is out. */
bool pk_tail_calls_between(struct pk_tail_calls *calls, uint64_t call, uint64_t address, pk_stack *stack);

#endif
