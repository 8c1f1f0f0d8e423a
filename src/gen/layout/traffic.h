/* How often each instruction ran, and how control got there, whatever the calling context. The formats for
 * code layout are made from this. Their program's functions are its symbols, so they need no debug
 * information. */
#ifndef PK_GEN_LAYOUT_TRAFFIC_H
#define PK_GEN_LAYOUT_TRAFFIC_H

#include "gen/generator.h"

/* A zeroed struct can be released. */
struct pk_traffic {
    const struct pk_program *program;
    pk_spans runs;            /* rising */
    pk_counted_list branches; /* by source, then target; returns are left out */
    struct pk_map jumped_to;  /* from an address to how many of its runs began with one of `branches` */
};

/* Fails if no function ran. */
bool pk_traffic_init(struct pk_traffic *traffic, const pk_gen *gen, struct pk_error *err);
void pk_traffic_deinit(struct pk_traffic *traffic);

uint64_t pk_traffic_runs(const struct pk_traffic *traffic, uint64_t address);
/* How often an instruction was reached from the one before it, which includes the return of a call there. */
uint64_t pk_traffic_falls(const struct pk_traffic *traffic, uint64_t address);
/* The bytes of code that ran in [start, end), each as often as it ran. */
double pk_traffic_heat(const struct pk_traffic *traffic, uint64_t start, uint64_t end);
/* The branches whose source is in [start, end). */
struct pk_counted_slice pk_traffic_branches(const struct pk_traffic *traffic, uint64_t start, uint64_t end);

#endif
