/* Deciding where the counts go.
 *
 * Normally the module claims a slot before main and counts into it, so that dying has nothing left to do. The
 * counts are in private memory instead, and are added to a file on request or at exit, when the target is a
 * stream, when no slot could be claimed, after a dump, in a program that starts the runtime by hand, and
 * under PROFKIT_RT_AT_EXIT. */
#include "session.h"

#include "amend.h"
#include "core/interface.h"
#include "earlier.h"
#include "fork/coroutines.h"
#include "fork/frames.h"
#include "fork/inheritance.h"
#include "increments.h"
#include "output.h"
#include "process/bus_error.h"
#include "process/identity.h"
#include "process/sandbox.h"
#include "snapshot.h"
#include "tail.h"
#include "values.h"

#include <errno.h>
#include <stdlib.h>

/* Set in the environment by the first runtime, ours or LLVM's, to start in a tree of processes. Only that
 * one empties the file: the others add to it. */
#define STARTED_VARIABLE "__LLVM_PROFILE_RT_INIT_ONCE"

enum child_plan {
    TAKES_SPARE = 0,  /* a slot of its own, which the parent has claimed */
    COUNTS_IN_MEMORY, /* from zero, as when it has too many living relatives to get a slot */
    SHARES_COUNTERS,  /* with its parent: no file can be made, as in a sandbox */
    /* What LLVM's runtime always does, for when returns cannot be diverted. The counters add up, but what ran
     * before the fork counts twice, and only a normal exit keeps anything. */
    INHERITS_EVERYTHING,
};

PK_RT_HOT static struct {
    enum pk_rt_name_source source;
    bool name_is_stream, may_truncate;
    bool is_starting;         /* constructors are running */
    bool is_before_allocator; /* which setenv needs */

    FILE *file;          /* takes the place of the name */
    bool file_is_shared; /* is a regular file that the program wants merged into */

    bool is_automatic; /* the exit writes the profile */
    bool is_at_exit;   /* ...and no file is to be claimed before then */
    bool is_suspended;

    bool is_exiting, has_saved_for_exit;
    bool can_amend; /* the exit has written a profile to the name's own file, at this offset */
    uint64_t profile_offset;

    bool has_ancestor;    /* one that had a slot under this name when it forked */
    unsigned their_slot;  /* the oldest such ancestor's */
    uint64_t gatherer;    /* the identity of the first process that forked in a sandbox, or 0 */
    enum child_plan plan; /* during a fork */
} session;

static char patterns[2][PATH_MAX];
static struct pk_rt_name profile_name = {.pattern = patterns[0]};
static struct pk_rt_name file_name = {.pattern = patterns[1]}; /* a way to open `session.file` again */

static bool has_target(void) {
    return session.source != PK_RT_UNNAMED || session.file;
}

static bool is_stream(void) {
    return session.file ? !session.file_is_shared : session.name_is_stream;
}

static bool is_in_sandbox(void) {
    return pk_rt_sandbox_level() != PK_RT_FREE;
}

static bool counts_into_file(void) {
    return session.is_automatic && !session.is_at_exit;
}

static bool attach(enum pk_rt_slot_choice choice, bool may_map) {
    if (is_stream()) return false;
    if (session.file) return pk_rt_output_attach(&file_name, PK_RT_LASTING_SLOT, may_map);
    return pk_rt_output_attach(&profile_name, choice, may_map);
}

static bool should_be_attached(void) {
    return counts_into_file() && !session.is_suspended && session.source != PK_RT_UNNAMED && !is_stream();
}

static void follow_target(void) {
    if (should_be_attached() && attach(PK_RT_ANY_SLOT, true)) return;
    if (should_be_attached())
        pk_rt_note("cannot count into %s: %s; will try again at exit", pk_rt_session_path(true),
                   strerror(errno));
    pk_rt_output_detach(false);
}

/* Whether a child is likely to fare better at its exit than its parent has just now. */
static bool is_passing_failure(int error) {
    return error == EAGAIN || error == EMFILE || error == ENFILE;
}

/* In a new root, the user would not look for a directory that LLVM's runtime does not make either. */
static bool may_make_files(enum pk_rt_confinement level) {
    if (level == PK_RT_RESTRICTED) return profile_name.has_pool || pk_rt_pool_has_directory(&profile_name);
    return level == PK_RT_FREE;
}

static enum child_plan plan_for_child(struct pk_rt_fork *fork, bool counts_add_up) {
    if (!may_make_files(pk_rt_sandbox_level_in(&fork->surroundings))) return SHARES_COUNTERS;
    if (!counts_add_up) return pk_rt_inheritance_prepare() ? INHERITS_EVERYTHING : SHARES_COUNTERS;
    if (!should_be_attached() || session.file) return COUNTS_IN_MEMORY;
    if (pk_rt_output_prepare_spare(&profile_name, fork)) return TAKES_SPARE;
    return is_passing_failure(errno) ? COUNTS_IN_MEMORY : SHARES_COUNTERS;
}

static bool counts_from_zero(enum child_plan plan) {
    return plan == TAKES_SPARE || plan == COUNTS_IN_MEMORY;
}

static void become_child(enum child_plan plan, bool is_handed_over) {
    if (!session.has_ancestor && pk_rt_output_claim()) {
        session.has_ancestor = true;
        session.their_slot = pk_rt_output_claim()->slot;
    }
    pk_rt_output_disown();
    if (plan == TAKES_SPARE) pk_rt_output_take_spare(is_handed_over);
    pk_rt_output_drop_spare();
    if (plan == COUNTS_IN_MEMORY || plan == INHERITS_EVERYTHING) pk_rt_output_detach(false);
    if (plan == INHERITS_EVERYTHING) {
        session.is_at_exit = true;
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

void pk_rt_session_before_fork(struct pk_rt_fork *fork, struct pk_rt_seat *seat) {
    enum child_plan plan = plan_for_child(fork, pk_rt_frames_mark(seat->is_on_stack));
    PK_RT_UPDATE(session.plan, plan);
    if (counts_from_zero(plan)) pk_rt_coroutines_mark();
    if (!session.gatherer && pk_rt_sandbox_level_in(&fork->surroundings) == PK_RT_RESTRICTED)
        session.gatherer = fork->parent;
    if (plan == INHERITS_EVERYTHING || !should_be_attached()) pk_rt_pool_expect_child();
    bool needs_only_pages =
        plan == TAKES_SPARE && pk_rt_frames_are_idle() && pk_rt_tables_are_wiped_by_fork();
    if (needs_only_pages) pk_rt_output_describe_spare(&seat->handover);
}

void pk_rt_session_in_parent(void) {
    pk_rt_inheritance_in_parent();
}

void pk_rt_session_in_child(bool is_handed_over) {
    // A visit during the fork may have dropped the spare, or may have been the module's first.
    bool is_void = session.plan == TAKES_SPARE && !pk_rt_output_has_spare();
    become_child(is_void ? plan_for_child(&(struct pk_rt_fork){0}, true) : session.plan, is_handed_over);
}

void pk_rt_session_in_late_child(void) {
    if (pk_rt_sandbox_is_announced()) return;
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_leave(&pk_rt_regions[i]);
}

void pk_rt_session_in_unannounced_child(void) {
    pk_rt_output_drop_spare(); // which the parent may lend to another
    pk_rt_coroutines_forget(); // which has marks for another fork
    // In private counters, this child's counts cannot be told from those that it inherited.
    become_child(plan_for_child(&(struct pk_rt_fork){0}, pk_rt_regions[PK_RT_COUNTERS].is_mapped), false);
}

/* The exit may not be able to move counts to the name's own file, so the executable's slot becomes that
 * file. */
void pk_rt_session_before_sandbox(void) {
    pk_rt_frames_reserve();
    bool is_temporary = pk_rt_output_claim() && !session.file && !profile_name.n_lasting_slots;
    if (!is_temporary || pk_rt_is_library() || is_in_sandbox()) return;
    pk_rt_earlier_make_way(&profile_name, &pk_rt_output_claim()->file);
    if (pk_rt_output_rename(&profile_name)) pk_rt_bus_errors_expect();
}

void pk_rt_session_start(void) {
    pk_rt_sandbox_start();
    if (pk_rt_sandbox_is_expected()) pk_rt_frames_reserve();
    session.is_at_exit = pk_rt_option_is_on("PROFKIT_RT_AT_EXIT");
}

const char *pk_rt_session_path(bool absolute) {
    static char expanded[PATH_MAX];
    // Under %m, a write leaves the counts in the slot.
    const struct pk_rt_claim *claim = profile_name.has_pool && !session.file ? pk_rt_output_claim() : NULL;
    if (!claim && !pk_rt_name_expand(&profile_name, expanded)) return "";
    return (claim ? claim->path : expanded) + (absolute ? 0 : profile_name.directory_length);
}

/* A destructor that names a file expects the whole run in it, as with LLVM's runtime. */
static void repeat_saved_counts(void) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_repeat_saved(&pk_rt_regions[i]);
    pk_rt_values_repeat_saved();
}

/* The module has no such file yet, and a child's may be read without its parent's. */
static void prepare_for_new_target(void) {
    pk_rt_sys_insist(true);
    if (session.has_saved_for_exit) repeat_saved_counts();
    session.has_saved_for_exit = session.can_amend = false;
    pk_rt_inheritance_keep();
    pk_rt_frames_stand_alone();
    pk_rt_coroutines_stand_alone();
}

static void mark_tree_as_started(void) {
    if (!session.is_before_allocator && !getenv(STARTED_VARIABLE))
        setenv(STARTED_VARIABLE, STARTED_VARIABLE, 1);
}

void pk_rt_session_set_name(const char *pattern, enum pk_rt_name_source source) {
    static const char *const sources[] = {"", "default", "the compiler's flag", "LLVM_PROFILE_FILE",
                                          "__llvm_profile_set_filename"};
    if (source < session.source) return;
    struct pk_rt_name name = {.pattern = pk_rt_scratch_path};
    const char *problem = pk_rt_name_parse(&name, pattern, pk_rt_sandbox_is_expected());
    if (problem) pk_rt_name_parse(&name, PK_RT_DEFAULT_NAME, pk_rt_sandbox_is_expected());
    bool is_same = session.source != PK_RT_UNNAMED && strcmp(name.pattern, profile_name.pattern) == 0 &&
                   name.n_lasting_slots == profile_name.n_lasting_slots;
    if (problem && !(is_same && source == session.source))
        pk_rt_warn("cannot use the name \"%s\": %s; writing to " PK_RT_DEFAULT_NAME, pattern, problem);
    bool is_first_name = session.source == PK_RT_UNNAMED;
    session.source = source;
    if (is_same) return;
    pk_rt_earlier_restore(&profile_name);
    name.pattern = memcpy(profile_name.pattern, name.pattern, strlen(name.pattern) + 1);
    profile_name = name;

    pk_rt_note("the profile's name is \"%s\", by %s", problem ? PK_RT_DEFAULT_NAME : pattern,
               sources[source]);
    if (is_first_name) session.may_truncate = !getenv(STARTED_VARIABLE);
    if (is_first_name) mark_tree_as_started();
    prepare_for_new_target();
    session.name_is_stream = pk_rt_name_is_stream(&name);
    session.has_ancestor = false;
    pk_rt_output_drop_spare();
    bool is_tentative = session.is_starting && source < PK_RT_BY_ENVIRONMENT;
    if (session.may_truncate && !name.has_pool && !session.name_is_stream)
        pk_rt_earlier_drop(&name, is_tentative);
    session.may_truncate &= session.is_automatic;
    if (!session.file) follow_target();
}

void pk_rt_session_find_name(void) {
    const char *from_environment = getenv("LLVM_PROFILE_FILE");
    if (from_environment && *from_environment)
        pk_rt_session_set_name(from_environment, PK_RT_BY_ENVIRONMENT);
    else if (__llvm_profile_filename[0])
        pk_rt_session_set_name(__llvm_profile_filename, PK_RT_BY_FLAG);
    else
        pk_rt_session_set_name(PK_RT_DEFAULT_NAME, PK_RT_BY_DEFAULT);
}

void pk_rt_session_set_file(FILE *file, bool merge) {
    struct stat status;
    prepare_for_new_target();
    session.file = file;
    session.file_is_shared = file && merge && fflush(file) == 0 &&
                             pk_rt_sys_fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    // A claim needs an open file description of its own.
    if (session.file_is_shared) snprintf(file_name.pattern, PATH_MAX, "/proc/self/fd/%d", fileno(file));
    file_name.n_lasting_slots = 1;
    if (session.file_is_shared && is_in_sandbox())
        pk_rt_output_detach(false);
    else
        follow_target();
}

void pk_rt_session_set_continuous(bool is_continuous) {
    profile_name.is_continuous = is_continuous;
}

int __llvm_profile_is_continuous_mode_enabled(void) {
    return profile_name.is_continuous;
}

void pk_rt_session_automate(void) {
    if (session.is_automatic) return;
    session.is_automatic = true;
    if (session.source != PK_RT_UNNAMED) follow_target();
}

void pk_rt_session_begin_start_up(bool is_before_allocator) {
    session.is_starting = true;
    session.is_before_allocator = is_before_allocator;
}

void pk_rt_session_end_start_up(void) {
    pk_rt_earlier_forget();
    session.may_truncate = session.is_starting = session.is_before_allocator = false;
    mark_tree_as_started();
    if (profile_name.is_continuous && !pk_rt_regions[PK_RT_COUNTERS].window_size)
        pk_rt_warn("%%c cannot work with this link's layout, so the profile is written at exit; "
                   "compile with -mllvm -runtime-counter-relocation");
}

enum occasion {
    WRITE, /* counting goes on */
    DUMP,
    EXIT
};

/* Such a process will sweep up its descendants' slots when it exits. */
static bool has_living_ancestor(void) {
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    if (claim && claim->slot == session.their_slot) return false; // it has ended, and left the slot free
    return session.has_ancestor && pk_rt_pool_is_held(&profile_name, session.their_slot);
}

/* Gathers the counts of idle temporary slots, and of this process's own, in a lasting one. */
static void tidy_slots(void) {
    unsigned slot = pk_rt_output_claim()->slot;
    if (slot >= profile_name.n_lasting_slots) {
        if (!attach(PK_RT_LASTING_SLOT, counts_into_file())) {
            pk_rt_output_move_up(&profile_name);
            return;
        }
        pk_rt_pool_absorb(&profile_name, slot, pk_rt_output_secure);
    }
    pk_rt_pool_sweep(&profile_name, profile_name.is_packed ? 0 : profile_name.n_lasting_slots,
                     pk_rt_output_secure);
}

/* False if no slot can be had. */
static bool save_in_slot(enum occasion occasion, bool tidies) {
    bool stays = counts_into_file() && (pk_rt_output_claim() || occasion == WRITE);
    if (!pk_rt_output_claim() && !attach(PK_RT_ANY_SLOT, stays)) return false;
    if (tidies) tidy_slots();
    pk_rt_output_commit(true, occasion == EXIT);
    if (!stays && occasion == EXIT) pk_rt_output_abandon();
    if (!stays && occasion != EXIT) pk_rt_output_detach(false);
    return true;
}

/* For a descriptor that was opened only to see whether it can be. */
static bool has_opened(int fd) {
    if (fd >= 0) pk_rt_sys_close(fd);
    return fd >= 0;
}

static bool can_reopen_slot(void) {
    return has_opened(pk_rt_claim_reopen(pk_rt_output_claim()));
}

/* After setuid, for one, counts that left their slot might have nowhere to go. */
static bool can_leave_slot(void) {
    if (can_reopen_slot()) return true;
    return has_opened(pk_rt_open(pk_rt_session_path(true), O_WRONLY | O_CREAT | O_NONBLOCK));
}

static bool add_to_own_file(void) {
    if (session.can_amend && pk_rt_amend(pk_rt_session_path(true), session.profile_offset)) return true;
    bool is_written = pk_rt_pool_append(&profile_name, &session.profile_offset);
    session.can_amend = is_written && session.is_exiting && profile_name.is_packed;
    return is_written;
}

/* Moves the counts from their slot to the name's own file. A child leaves the blank slot to the next child.
 */
static bool save_packed(enum occasion occasion, bool has_ancestor) {
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    if (claim && !can_leave_slot()) return save_in_slot(occasion, false);
    bool sweeps = occasion != WRITE && !has_ancestor;
    if (sweeps) pk_rt_pool_sweep(&profile_name, 0, NULL);
    if (claim && sweeps && occasion == EXIT && pk_rt_output_hand_over(&profile_name)) return true;
    unsigned slot = claim ? claim->slot : 0;
    pk_rt_output_detach(has_ancestor || occasion == WRITE);
    if (claim && sweeps) pk_rt_pool_absorb(&profile_name, slot, NULL);

    bool is_written = add_to_own_file();
    int saved_errno = errno;
    if (is_written && occasion != WRITE) return true;
    follow_target();
    errno = saved_errno;
    return is_written || (pk_rt_output_claim() && occasion == EXIT && save_in_slot(occasion, false));
}

/* As on a full disk, when the files that exist are in use. */
static bool save_without_slot(void) {
    int cause = errno;
    if (add_to_own_file()) return true;
    if (!pk_rt_pool_intrude(&profile_name)) {
        errno = cause;
        return false;
    }
    pk_rt_warn(
        "cannot make a file: %s; added the counters to %s, where the process that uses it may undo them",
        strerror(cause), pk_rt_session_path(true));
    return true;
}

static bool save_by_name(enum occasion occasion) {
    const struct pk_rt_name *name = &profile_name;
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    // A child that has had no children, and counts into a file that stays, has nothing to gather.
    bool is_in_place = claim && !name->is_packed && claim->slot < name->n_lasting_slots;
    if (is_in_place && claim->is_lent && !pk_rt_process->has_children) return save_in_slot(occasion, false);
    bool has_ancestor = occasion != WRITE && has_living_ancestor();
    if (occasion != WRITE) pk_rt_output_drop_spare();
    // Files with %p or %m in their name are found by a glob, which finds the slots as well.
    bool may_stay_in_slot = occasion == WRITE ? name->has_pool : name->has_pid && has_ancestor;
    if (name->is_packed && !may_stay_in_slot) return save_packed(occasion, has_ancestor);
    return save_in_slot(occasion, occasion != WRITE && !has_ancestor) || save_without_slot();
}

static bool save_to_stream(void) {
    int fd = pk_rt_open(pk_rt_session_path(true), O_WRONLY | O_CREAT | O_APPEND);
    if (fd < 0) return false;
    bool is_written = pk_rt_snapshot_to_stream(NULL, fd);
    return pk_rt_sys_close(fd) == 0 && is_written;
}

static bool save_to_program_file(void) {
    if (fflush(session.file) != 0) return false;
    if (!session.file_is_shared) return pk_rt_snapshot_to_stream(session.file, -1);
    int fd = fileno(session.file);
    if (!pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING_AS_PROCESS) && errno == EAGAIN) return false;
    pk_rt_tail_take(fd);
    bool is_written = fseek(session.file, 0, SEEK_END) == 0 && pk_rt_snapshot_to_stream(session.file, -1);
    pk_rt_unlock_file(fd, PK_RT_APPENDING_AS_PROCESS);
    return is_written;
}

/* The counts stay in the claimed file, which may be out of reach by name. Those of children join them, since
 * in a new root any other file is hard to find. */
static void save_in_sandbox(enum occasion occasion, enum pk_rt_confinement level) {
    bool gathers = occasion != WRITE && pk_rt_process->has_children && !session.file;
    if (gathers && may_make_files(level)) {
        pk_rt_output_drop_spare();
        pk_rt_pool_sweep(&profile_name, 0, pk_rt_output_secure);
    }
    pk_rt_output_commit(level == PK_RT_RESTRICTED && can_reopen_slot(), occasion == EXIT);
}

/* In a sandbox, counts leave their slot only if it can be reached, and nobody will gather them. */
static bool keeps_claim(enum pk_rt_confinement level) {
    if (level == PK_RT_FREE || !pk_rt_output_claim()) return false;
    if (level == PK_RT_CONFINED || session.file || !can_reopen_slot()) return true;
    if (strcmp(pk_rt_output_claim()->path, pk_rt_session_path(true)) == 0) return true;
    return session.gatherer != pk_rt_identity(pk_rt_process) && pk_rt_identity_is_alive(session.gatherer);
}

static bool try_to_save(enum occasion occasion) {
    enum pk_rt_confinement level = pk_rt_sandbox_level();
    if (level != PK_RT_CONFINED) pk_rt_inheritance_settle(&profile_name);
    if (keeps_claim(level)) {
        save_in_sandbox(occasion, level);
        return true;
    }
    pk_rt_output_recover(true);
    if (session.file) return (level == PK_RT_FREE && save_in_slot(occasion, false)) || save_to_program_file();
    if (session.name_is_stream) return save_to_stream();
    bool is_lost = pk_rt_output_claim() && pk_rt_claim_is_lost(pk_rt_output_claim());
    if (is_lost || !pk_rt_output_claim()) pk_rt_name_follow_directory(&profile_name);
    if (is_lost) follow_target();
    return save_by_name(occasion);
}

static bool save_quietly(enum occasion occasion) {
    if (occasion == DUMP) pk_rt_frames_finish();
    if (occasion == WRITE) pk_rt_frames_notice_jumps();
    // The counts of a child that shares its parent's file are there already.
    if (session.is_suspended || pk_rt_regions[PK_RT_COUNTERS].is_borrowed) return true;
    pk_rt_coroutines_notice();
    return has_target() && try_to_save(occasion);
}

static bool save(enum occasion occasion) {
    if (save_quietly(occasion)) return true;
    if (!has_target())
        pk_rt_warn("cannot write the profile: it has no name; call __llvm_profile_initialize_file first");
    else if (pk_rt_layout_is_consistent())
        pk_rt_warn("cannot write the profile to \"%s\": %s",
                   session.file ? "the program's FILE" : pk_rt_session_path(true), strerror(errno));
    return false;
}

/* Whether a sudden end now would leave all the counts where the user looks for them. */
static bool are_counts_in_place(void) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++)
        if (pk_rt_regions[i].size && !pk_rt_regions[i].is_mapped) return false;
    return !profile_name.is_packed || profile_name.has_pid;
}

void pk_rt_session_begin_exit(void) {
    if (!session.is_automatic || !has_target()) return;
    session.is_exiting = true;
    pk_rt_increments_overlook_handlers(true);
    // A pipe takes only one profile, and a destructor may close the program's FILE.
    if (session.file || session.name_is_stream) {
        pk_rt_session_finish();
        session.is_automatic = false;
        session.has_saved_for_exit = true;
    } else if (!are_counts_in_place()) {
        session.has_saved_for_exit = save_quietly(pk_rt_output_claim() ? WRITE : DUMP);
    }
    pk_rt_increments_overlook_handlers(false);
}

static bool has_counts_to_save(void) {
    struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    if (!session.has_saved_for_exit || pk_rt_output_claim()) return true;
    return pk_rt_region_next_unsaved(counters, 0) < counters->size;
}

void pk_rt_session_finish(void) {
    pk_rt_increments_overlook_handlers(true);
    pk_rt_frames_finish();
    if (session.is_automatic && has_target() && has_counts_to_save()) save(EXIT);
}

bool pk_rt_session_write(void) {
    return save(WRITE);
}

/* After a failure the counts stay due, and the exit tries again. */
bool pk_rt_session_dump(void) {
    if (!save(profile_name.is_continuous ? WRITE : DUMP)) return false;
    pk_rt_session_suspend();
    return true;
}

void pk_rt_session_suspend(void) {
    if (profile_name.is_continuous || session.is_suspended) return;
    session.is_suspended = true;
    // Inside a sandbox, a file that is given up cannot be had again.
    if (pk_rt_output_claim() && is_in_sandbox())
        pk_rt_output_pause();
    else
        pk_rt_output_detach(false);
}

void pk_rt_session_reset(void) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_reset(&pk_rt_regions[i]);
    pk_rt_values_reset();
    pk_rt_frames_reset();
    pk_rt_coroutines_forget();
    pk_rt_inheritance_keep();
    if (!session.is_suspended) return;
    session.is_suspended = false;
    if (pk_rt_output_claim())
        pk_rt_output_resume();
    else
        follow_target();
}
