/* Keeps a bounded sample of the inputs' temporal traces: the one that llvm-profdata 22 keeps. */
#ifndef PK_INSTR_MERGING_RESERVOIR_H
#define PK_INSTR_MERGING_RESERVOIR_H

#include "base/random.h"
#include "instr/model/record.h"

struct pk_reservoir {
    uint64_t max_traces, max_length;
    struct pk_random random;
};

/* Takes the limits as pk_instr_merge_opts has them. */
void pk_reservoir_init(struct pk_reservoir *reservoir, uint64_t max_traces, uint64_t max_length);
/* Copies those of `offered` that it keeps, and reorders them. False when memory is out. */
bool pk_reservoir_offer(struct pk_reservoir *reservoir, struct pk_instr_traces *sample,
                        struct pk_instr_traces *offered);

#endif
