/* See plan.h. */
#include "plan.h"

#include "../counts.h"
#include "../earlier.h"
#include "../files.h"
#include "../output.h"
#include "../process/sandbox.h"
#include "../session.h"
#include "../value_table.h"
#include "coroutines.h"
#include "frames.h"
#include "inheritance.h"

#include <errno.h>

enum child_plan {
    TAKES_SPARE = 0,  /* a slot of its own, which the parent has claimed */
    COUNTS_IN_MEMORY, /* from zero, as when it has too many living relatives to get a slot */
    SHARES_COUNTERS,  /* with its parent: it can have no file, as in a sandbox, or under %c no slot */
    /* What LLVM's runtime always does, for when returns cannot be diverted. The counters add up, but what ran
     * before the fork counts twice, and only a normal exit keeps anything. */
    INHERITS_EVERYTHING,
};

PK_RT_HOT static enum child_plan planned; /* during a fork */

/* Whether a child is likely to fare better at its exit than its parent has just now with a slot. */
static bool can_write_at_exit(int error) {
    if (error == EAGAIN || error == EMFILE || error == ENFILE) return true;
    return pk_rt_profile_name.is_packed && pk_rt_can_open(pk_rt_session_path(true), O_WRONLY | O_NONBLOCK);
}

static enum child_plan plan_for_child(struct pk_rt_fork *fork, bool counts_add_up) {
    if (!pk_rt_session_may_make_files(pk_rt_sandbox_level_in(&fork->surroundings))) return SHARES_COUNTERS;
    bool wants_slot = counts_add_up && pk_rt_session_should_be_attached() && !pk_rt_session.file;
    if (wants_slot && pk_rt_output_prepare_spare(&pk_rt_profile_name, fork)) return TAKES_SPARE;
    // Under %c, LLVM's runtime keeps the counts of any child however it ends.
    if (pk_rt_profile_name.is_continuous && pk_rt_regions[PK_RT_COUNTERS].is_mapped) return SHARES_COUNTERS;
    if (!counts_add_up) return pk_rt_inheritance_prepare() ? INHERITS_EVERYTHING : SHARES_COUNTERS;
    return !wants_slot || can_write_at_exit(errno) ? COUNTS_IN_MEMORY : SHARES_COUNTERS;
}

static bool counts_from_zero(enum child_plan plan) {
    return plan == TAKES_SPARE || plan == COUNTS_IN_MEMORY;
}

static void become_child(enum child_plan plan, bool is_handed_over) {
    if (!pk_rt_session.has_ancestor && pk_rt_output_claim()) {
        pk_rt_session.has_ancestor = true;
        pk_rt_session.their_slot = pk_rt_output_claim()->slot;
    }
    pk_rt_earlier_disown();
    pk_rt_output_disown();
    if (plan == TAKES_SPARE) pk_rt_output_take_spare(is_handed_over);
    pk_rt_output_drop_spare();
    if (plan == COUNTS_IN_MEMORY || plan == INHERITS_EVERYTHING) pk_rt_output_detach(false);
    if (plan == INHERITS_EVERYTHING) {
        pk_rt_session.is_at_exit = true;
        pk_rt_inheritance_accept();
    } else {
        pk_rt_inheritance_keep();
    }
    pk_rt_frames_enter_child(pk_rt_regions[PK_RT_COUNTERS].is_mapped);
    if (counts_from_zero(plan))
        pk_rt_coroutines_enter_child(pk_rt_regions[PK_RT_COUNTERS].is_mapped);
    else
        pk_rt_coroutines_forget();
}

void pk_rt_plan_before_fork(struct pk_rt_fork *fork, struct pk_rt_seat *seat) {
    enum child_plan plan = plan_for_child(fork, pk_rt_frames_mark(seat->is_on_stack));
    PK_RT_UPDATE(planned, plan);
    if (counts_from_zero(plan)) pk_rt_coroutines_mark();
    if (!pk_rt_session.gatherer && pk_rt_sandbox_level_in(&fork->surroundings) == PK_RT_RESTRICTED)
        pk_rt_session.gatherer = fork->parent;
    if (plan == INHERITS_EVERYTHING || !pk_rt_session_should_be_attached()) pk_rt_pool_expect_child();
    bool needs_only_pages =
        plan == TAKES_SPARE && pk_rt_frames_are_idle() && pk_rt_tables_are_wiped_by_fork();
    if (needs_only_pages) pk_rt_output_describe_spare(&seat->handover);
}

void pk_rt_plan_in_parent(void) {
    pk_rt_inheritance_in_parent();
}

void pk_rt_plan_in_child(bool is_handed_over) {
    // A visit during the fork may have dropped the spare, or may have been the module's first.
    bool is_void = planned == TAKES_SPARE && !pk_rt_output_has_spare();
    become_child(is_void ? plan_for_child(&(struct pk_rt_fork){0}, true) : planned, is_handed_over);
}

void pk_rt_plan_in_late_child(void) {
    if (pk_rt_sandbox_is_announced()) return;
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_leave(&pk_rt_regions[i]);
}

void pk_rt_plan_in_unannounced_child(void) {
    pk_rt_output_drop_spare(); // which the parent may lend to another
    pk_rt_coroutines_forget(); // which has marks for another fork
    // In private counters, this child's counts cannot be told from those that it inherited.
    become_child(plan_for_child(&(struct pk_rt_fork){0}, pk_rt_regions[PK_RT_COUNTERS].is_mapped), false);
}
