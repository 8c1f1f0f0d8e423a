/* The generator, and the steps from a recording to a profile in the order in which they run.
 *
 * perf/ streams a recording and hands over its samples in the binary's own addresses. Reading only counts
 * distinct pairs of addresses (collect.c), under their call stacks if there are any (unwind.c); estimate/
 * makes such pairs from plain samples. All that needs the binary's meaning is done afterwards, once for each
 * pair. Code is decoded, and probes are kept, only for functions that were sampled. */
#ifndef PK_GEN_GEN_H
#define PK_GEN_GEN_H

#include "gen/counts.h"
#include "sample/model.h"

struct pk_gen {
    struct pk_gen_opts opts;
    struct pk_warner warner;
    struct pk_image program;
    struct pk_counts counts;
    struct pk_map hits; /* samples without branch stacks: from an instruction's address to their number */
    struct pk_map vtable_loads; /* from a short address above the index of a symbol to a count */
    struct pk_gen_account account;
};

static inline uint64_t pk_setting_or(struct pk_setting setting, uint64_t fallback) {
    return setting.is_set ? setting.value : fallback;
}

/* estimate/estimate.c: turns `hits` into `counts`. */
bool pk_gen_estimate(pk_gen *gen, struct pk_error *err);

/* What the steps that fill one profile share. */
struct pk_build {
    pk_gen *gen;
    struct pk_image *program;
    pk_sample_profile *profile;
    bool *is_sampled;            /* by function */
    struct pk_probes probes;     /* those of sampled functions */
    struct pk_map profile_names; /* from the program's number of a name to the profile's, plus one */
    struct pk_map probe_names;   /* the same from a probe descriptor */
    struct pk_map callee_names;  /* the same from a part, for the target of a call */
    pk_spans spans;
    struct pk_error *err;
};

/* ---- build.c. The numbers of names are the profile's, or PK_NO_ID when memory is out. ---- */

uint32_t pk_build_name(struct pk_build *build, uint32_t program_name);
uint32_t pk_build_probe_name(struct pk_build *build, uint32_t descriptor);
/* The function that a branch to the address calls, or NULL if it is no call. */
const struct pk_image_part *pk_build_callee(const struct pk_build *build, uint64_t target);
uint32_t pk_build_callee_name(struct pk_build *build, const struct pk_image_part *callee);
/* Sets `spans` to those of one context. Without contexts, spans of count 0 fill each function that ran. */
bool pk_build_spans(struct pk_build *build, uint32_t context);
/* Adds to the total of the function alone. */
void pk_add_total(pk_sample_function *function, uint64_t count);
/* Raises each line of a function that is no inlinee to the count of its calls, and sums totals if asked. */
void pk_build_reconcile(struct pk_build *build);

/* These fill `build->profile` from `build->gen->counts`. */
bool pk_build_from_lines(struct pk_build *build);  /* line_counts.c */
bool pk_build_from_probes(struct pk_build *build); /* probe_counts.c */

/* preinline.c */
bool pk_preinline(struct pk_build *build, uint64_t cold_count);

/* finish.c: pre-inlining, trimming and nesting. */
bool pk_build_finish(struct pk_build *build);

#endif
