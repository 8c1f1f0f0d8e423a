/* Branch stacks without hardware: finds the branches that a stopped thread is about to take, by running its
 * next instructions on a copy of its registers and memory. The thread itself is not changed, and runs them
 * again at full speed. That is hundreds of times cheaper than stepping it. */
#ifndef PK_RECORD_LOOKAHEAD_H
#define PK_RECORD_LOOKAHEAD_H

#include <sys/types.h>
#include <sys/user.h>

#include "gen/perf/reader.h"
#include "program/decode.h"
#include "record/shadow.h"

struct pk_lookahead;

struct pk_lookahead_request {
    pid_t tid; /* stopped by ptrace, outside any system call */
    const struct user_regs_struct *registers;
    size_t n_skipped; /* taken branches to pass over first */
    size_t depth;     /* how many to keep, at most PK_RECORD_MAX_DEPTH */
    bool call_stack;
};

struct pk_lookahead_result {
    /* In run-time addresses, valid until the next look, and as if taken just after the last branch. A system
     * call or an instruction that cannot be followed ends the look early, with the branches before it. */
    struct pk_perf_sample sample;
    bool code_changed; /* other instructions were at one of its addresses before */
    bool is_blocked;   /* by this instruction, which cannot be followed: */
    struct pk_assembly obstacle;
};

/* It makes its copies in `memory`, which must outlive it. */
struct pk_lookahead *pk_lookahead_open(struct pk_shadow *memory, struct pk_error *err);
void pk_lookahead_close(struct pk_lookahead *lookahead);
void pk_look_ahead(struct pk_lookahead *l, const struct pk_lookahead_request *request,
                   struct pk_lookahead_result *result);

#endif
