/* What a generator holds. gen.c lists the steps that work on it. */
#ifndef PK_GEN_GENERATOR_H
#define PK_GEN_GENERATOR_H

#include "base/job.h"
#include "gen/counts.h"

struct pk_gen_format;
struct pk_gcc_rules;

struct pk_gen {
    struct pk_gen_opts opts;
    struct pk_warner warner;
    const struct pk_gen_format *format;
    bool is_for_gcc;
    bool takes_contexts;            /* and probes: whether its format has a place for them */
    const struct pk_gcc_rules *gcc; /* for gcc, once the counts are settled; else NULL */
    struct pk_program *program;
    struct pk_counts counts;
    struct pk_map hits; /* samples without branch stacks: from an instruction's address to their number */
    /* Counts. The key is the load's short address << 32 | the index of the vtable's symbol. */
    struct pk_map vtable_loads;
    struct pk_gen_account account;
};

static inline uint64_t pk_setting_or(struct pk_setting setting, uint64_t fallback) {
    return setting.is_set ? setting.value : fallback;
}

/* Fails if the caller has cancelled. For the steps that report no progress. */
static inline bool pk_gen_may_go_on(const pk_gen *gen, struct pk_error *err) {
    if (!gen->opts.cancel) return true;
    struct pk_job job = {.cancel = gen->opts.cancel, .warn_context = gen->opts.warn_context};
    return pk_job_advance(&job, 0, 0, err);
}

#endif
