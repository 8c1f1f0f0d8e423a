/* What the steps that fill one sample profile share. */
#ifndef PK_GEN_BUILD_H
#define PK_GEN_BUILD_H

#include "gen/generator.h"
#include "sample/inner.h"

enum {
    PK_FIT_MAX_LOOPS_ON_LINE = 3
};

/* A line that opens loops, outermost first. */
struct pk_loop_line {
    uint64_t n_starts[PK_FIT_MAX_LOOPS_ON_LINE], n_turns[PK_FIT_MAX_LOOPS_ON_LINE];
    bool is_whole[PK_FIT_MAX_LOOPS_ON_LINE]; /* its body is on the line too */
};

/* What gen/fit/fit.h finds. The maps are by frame. */
struct pk_fit {
    bool is_used, has_discriminators, has_rust;
    struct pk_map counts, loop_line_numbers; /* plus one */
    struct pk_map first_tests;               /* of a loop, to add to the count of its test */
    PK_VEC(struct pk_loop_line) loop_lines;
};

struct pk_build {
    pk_gen *gen;
    struct pk_program *program;
    pk_sample_profile *profile;
    bool *is_sampled;        /* by function */
    struct pk_probes probes; /* those of sampled functions */
    /* Names already added to the profile. Each value is the profile's number for the name, plus one. */
    struct pk_map profile_names; /* by the program's number for the name */
    struct pk_map probe_names;   /* by probe descriptor */
    struct pk_map callee_names;  /* by the address that is called */
    struct pk_map
        frame_functions;       /* for lines: a function or inlinee, by a frame's caller << 32 | its name */
    struct pk_map copy_counts; /* the largest count of each frame, where frames are added up */
    struct pk_fit fit;
    pk_spans spans;
    struct pk_error *err;
};

/* Call pk_build_deinit whatever the result. */
bool pk_build_init(struct pk_build *build, pk_gen *gen, pk_sample_profile *profile, struct pk_error *err);
void pk_build_deinit(struct pk_build *build);

/* These three give the profile's number for a name, or PK_NO_ID when memory is out. */
uint32_t pk_build_name(struct pk_build *build, uint32_t program_name);
uint32_t pk_build_probe_name(struct pk_build *build, uint32_t descriptor);
uint32_t pk_build_callee_name(struct pk_build *build, const struct pk_program_part *callee);

/* The function that a branch to the address calls, or NULL if it is no call. */
const struct pk_program_part *pk_build_callee(const struct pk_build *build, uint64_t target);
/* How many runs of the source's code one run of the frame's stands for, after unrolling or vectorising. */
uint64_t pk_build_multiplicity(const struct pk_build *build, struct pk_program_frame frame);
/* Sets `spans` to those of one context. Without contexts, spans of count 0 fill each function that ran. */
bool pk_build_spans(struct pk_build *build, uint32_t context);
/* Raises each line of a function that is no inlinee to the count of its calls, and sums totals if asked. */
void pk_build_reconcile(struct pk_build *build);

/* Adds to the total of the function, but not to those of the functions that it is inlined in. */
static inline void pk_add_total(pk_sample_function *function, uint64_t count) {
    pk_sample_add_totals(function, count, 0);
}

#endif
