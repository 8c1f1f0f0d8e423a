/* See save.h. */
#include "save.h"

#include "amend.h"
#include "fork/coroutines.h"
#include "fork/frames.h"
#include "fork/inheritance.h"
#include "increments.h"
#include "output.h"
#include "process/identity.h"
#include "process/sandbox.h"
#include "session.h"
#include "snapshot.h"
#include "tail.h"
#include "values.h"

#include <errno.h>

enum occasion {
    WRITE, /* counting goes on, into a slot */
    DUMP,  /* any later counts are in memory */
    EXIT   /* nobody will ask for the counts again */
};

/* Such a process will sweep up its descendants' slots when it exits. */
static bool has_living_ancestor(void) {
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    bool has_left_slot_free = claim && claim->slot == pk_rt_session.their_slot;
    if (has_left_slot_free) return false;
    return pk_rt_session.has_ancestor && pk_rt_pool_is_held(&pk_rt_profile_name, pk_rt_session.their_slot);
}

/* Gathers the counts of idle temporary slots, and of this process's own, in a lasting one. */
static void tidy_slots(void) {
    unsigned slot = pk_rt_output_claim()->slot;
    if (slot >= pk_rt_profile_name.n_lasting_slots) {
        if (!pk_rt_session_attach(PK_RT_LASTING_SLOT, pk_rt_session_counts_into_file())) {
            pk_rt_output_move_up(&pk_rt_profile_name);
            return;
        }
        pk_rt_pool_absorb(&pk_rt_profile_name, slot, pk_rt_output_secure);
    }
    unsigned first = pk_rt_profile_name.is_packed ? 0 : pk_rt_profile_name.n_lasting_slots;
    pk_rt_pool_sweep(&pk_rt_profile_name, first, pk_rt_output_secure);
}

static bool can_reopen_slot(void) {
    int fd = pk_rt_claim_reopen(pk_rt_output_claim());
    if (fd >= 0) pk_rt_sys_close(fd);
    return fd >= 0;
}

/* After setuid, the slot cannot grow, and the new user may be unable to read it. */
static bool needs_file_of_new_user(void) {
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    if (claim->file.st_uid == pk_rt_sys_geteuid() || can_reopen_slot()) return false;
    return !(claim->file.st_mode & S_IROTH) || !pk_rt_values_publish();
}

/* False if no slot can be had. */
static bool save_in_slot(enum occasion occasion, bool tidies) {
    bool stays = pk_rt_session_counts_into_file() && (pk_rt_output_claim() || occasion == WRITE);
    if (!pk_rt_output_claim() && !pk_rt_session_attach(PK_RT_ANY_SLOT, stays)) return false;
    if (tidies) tidy_slots();
    if (needs_file_of_new_user()) pk_rt_session_attach(PK_RT_LASTING_SLOT, stays);
    pk_rt_output_commit(true, occasion == EXIT);
    if (!stays && occasion == EXIT) pk_rt_output_abandon();
    if (!stays && occasion != EXIT) pk_rt_output_detach(false);
    return true;
}

/* After setuid, the empty file that was made at the start may be in the way. */
static bool can_write_own_file(void) {
    const int flags = O_WRONLY | O_CREAT | O_NONBLOCK;
    const char *path = pk_rt_session_path(true);
    if (pk_rt_can_open(path, flags)) return true;
    struct stat file;
    if (errno != EACCES || pk_rt_sys_lstat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size)
        return false;
    pk_rt_sys_unlink(path);
    return pk_rt_can_open(path, flags);
}

/* What an exit has written before the destructors. */
PK_RT_HOT static struct pk_rt_written exits_profile;

static bool add_to_own_file(bool may_amend) {
    if (may_amend && pk_rt_amend(pk_rt_session_path(true), &exits_profile)) return true;
    struct pk_rt_written written = {0};
    bool is_written = pk_rt_pool_append(&pk_rt_profile_name, &written);
    if (!is_written && errno == EACCES && can_write_own_file())
        is_written = pk_rt_pool_append(&pk_rt_profile_name, &written);
    if (pk_rt_session.is_exiting) exits_profile = written;
    return is_written;
}

static bool hand_over(enum occasion occasion) {
    if (occasion == EXIT) return pk_rt_output_hand_over(&pk_rt_profile_name, NULL);
    return pk_rt_session.is_exiting && pk_rt_output_hand_over(&pk_rt_profile_name, &exits_profile);
}

/* Moves the counts from their slot to the name's own file. A child leaves the blank slot to the next child.
 */
static bool save_packed(enum occasion occasion, bool has_ancestor) {
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    bool is_out_of_reach = claim && !can_reopen_slot();
    // Counts that left such a slot might have nowhere to go.
    if (is_out_of_reach && !can_write_own_file()) return save_in_slot(occasion, false);
    bool sweeps = occasion != WRITE && !has_ancestor;
    bool has_gathered = sweeps && pk_rt_pool_sweep(&pk_rt_profile_name, 0, NULL);
    if (claim && sweeps && hand_over(occasion)) return true;
    unsigned slot = claim ? claim->slot : 0;
    pk_rt_output_detach(!is_out_of_reach && (has_ancestor || occasion == WRITE));
    if (claim && sweeps) pk_rt_pool_absorb(&pk_rt_profile_name, slot, NULL);

    // An amendment would drop the values of another process's whole run.
    bool is_written = add_to_own_file(pk_rt_session.is_exiting && !has_gathered);
    int saved_errno = errno;
    if (is_written && occasion != WRITE) return true;
    pk_rt_session_follow_target();
    errno = saved_errno;
    return is_written || (pk_rt_output_claim() && occasion == EXIT && save_in_slot(occasion, false));
}

/* As on a full disk, when the files that exist are in use. */
static bool save_without_slot(void) {
    int cause = errno;
    if (add_to_own_file(false)) return true;
    if (!pk_rt_pool_intrude(&pk_rt_profile_name)) {
        errno = cause;
        return false;
    }
    pk_rt_warn(
        "cannot make a file: %s; added the counters to %s, where the process that uses it may undo them",
        strerror(cause), pk_rt_session_path(true));
    return true;
}

static bool save_by_name(enum occasion occasion) {
    const struct pk_rt_name *name = &pk_rt_profile_name;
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
    if (pk_rt_session.has_saved_for_exit) return true; // a pipe's reader has gone
    int fd = pk_rt_open(pk_rt_session_path(true), O_WRONLY | O_CREAT | O_APPEND);
    if (fd < 0) return false;
    bool is_written = pk_rt_snapshot_to_stream(NULL, fd);
    return pk_rt_sys_close(fd) == 0 && is_written;
}

static bool save_to_program_file(void) {
    if (fflush(pk_rt_session.file) != 0) return false;
    if (!pk_rt_session.file_is_shared) return pk_rt_snapshot_to_stream(pk_rt_session.file, -1);
    int fd = fileno(pk_rt_session.file);
    if (!pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING_AS_PROCESS) && errno == EAGAIN) return false;
    pk_rt_tail_take(fd);
    bool is_written =
        fseek(pk_rt_session.file, 0, SEEK_END) == 0 && pk_rt_snapshot_to_stream(pk_rt_session.file, -1);
    pk_rt_unlock_file(fd, PK_RT_APPENDING_AS_PROCESS);
    return is_written;
}

/* The counts stay in the claimed file, which may be out of reach by name. Those of children join them, since
 * in a new root any other file is hard to find. */
static void save_in_sandbox(enum occasion occasion, enum pk_rt_confinement level) {
    bool gathers = occasion != WRITE && pk_rt_process->has_children && !pk_rt_session.file;
    if (gathers && pk_rt_session_may_make_files(level)) {
        pk_rt_output_drop_spare();
        pk_rt_pool_sweep(&pk_rt_profile_name, 0, pk_rt_output_secure);
    }
    pk_rt_output_commit(level == PK_RT_RESTRICTED && can_reopen_slot(), occasion == EXIT);
}

/* In a sandbox, counts leave their slot only if it can be reached, and nobody will gather them. */
static bool keeps_claim(enum pk_rt_confinement level) {
    if (level == PK_RT_FREE || !pk_rt_output_claim()) return false;
    if (level == PK_RT_CONFINED || pk_rt_session.file || !can_reopen_slot()) return true;
    if (strcmp(pk_rt_output_claim()->path, pk_rt_session_path(true)) == 0) return true;
    return pk_rt_session.gatherer != pk_rt_identity(pk_rt_process) &&
           pk_rt_identity_is_alive(pk_rt_session.gatherer);
}

static bool try_to_save(enum occasion occasion) {
    enum pk_rt_confinement level = pk_rt_sandbox_level();
    if (level != PK_RT_CONFINED) pk_rt_inheritance_settle(&pk_rt_profile_name);
    if (keeps_claim(level)) {
        save_in_sandbox(occasion, level);
        return true;
    }
    pk_rt_output_recover(true);
    if (pk_rt_session.file)
        return (level == PK_RT_FREE && save_in_slot(occasion, false)) || save_to_program_file();
    if (pk_rt_session.name_is_stream) return save_to_stream();
    bool is_lost = pk_rt_output_claim() && pk_rt_claim_is_lost(pk_rt_output_claim());
    if (is_lost || !pk_rt_output_claim()) pk_rt_name_follow_directory(&pk_rt_profile_name);
    if (is_lost) pk_rt_session_follow_target();
    return save_by_name(occasion);
}

static bool has_target(void) {
    return pk_rt_session.source != PK_RT_UNNAMED || pk_rt_session.file;
}

static bool save_quietly(enum occasion occasion) {
    if (occasion == DUMP) pk_rt_frames_finish();
    if (occasion == WRITE) pk_rt_frames_notice_jumps();
    // The counts of a child that shares its parent's file are there already.
    if (pk_rt_session.is_suspended || pk_rt_regions[PK_RT_COUNTERS].is_borrowed) return true;
    pk_rt_coroutines_notice();
    if (!has_target()) return false;
    if (try_to_save(occasion)) return true;
    // The program may have moved to where it can write, which is where LLVM's runtime would.
    return !pk_rt_session.file && pk_rt_name_move_here(&pk_rt_profile_name) && try_to_save(occasion);
}

static bool save(enum occasion occasion) {
    if (save_quietly(occasion)) return true;
    if (!has_target())
        pk_rt_warn("cannot write the profile: it has no name; call __llvm_profile_initialize_file first");
    else if (pk_rt_layout_is_consistent())
        pk_rt_warn("cannot write the profile to \"%s\": %s",
                   pk_rt_session.file ? "the program's FILE" : pk_rt_session_path(true), strerror(errno));
    return false;
}

/* Whether a sudden end now would leave all the counts where the user looks for them. */
static bool are_counts_in_place(void) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++)
        if (pk_rt_regions[i].size && !pk_rt_regions[i].is_mapped) return false;
    return !pk_rt_profile_name.is_packed || pk_rt_profile_name.has_pid;
}

void pk_rt_save_before_destructors(void) {
    if (!pk_rt_session.is_automatic || !has_target()) return;
    pk_rt_session.is_exiting = true;
    pk_rt_increments_overlook_handlers(true);
    // A stream cannot be amended, and a destructor may close the program's FILE.
    if (pk_rt_session.file || pk_rt_session.name_is_stream) {
        pk_rt_save_at_end();
        pk_rt_session.is_automatic = false;
        pk_rt_session.has_saved_for_exit = true;
    } else if (!are_counts_in_place()) {
        pk_rt_session.has_saved_for_exit = save_quietly(DUMP);
    }
    pk_rt_increments_overlook_handlers(false);
}

static bool has_counts_to_save(void) {
    struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    if (!pk_rt_session.has_saved_for_exit || pk_rt_output_claim()) return true;
    // A second part would be taken for another run's trace.
    if (pk_rt_module.version_word & PK_RT_TEMPORAL) return false;
    return pk_rt_process->has_children || pk_rt_region_next_unsaved(counters, 0) < counters->size;
}

void pk_rt_save_at_end(void) {
    pk_rt_increments_overlook_handlers(true);
    pk_rt_frames_finish();
    if (!pk_rt_session.is_automatic || !has_target() || !has_counts_to_save()) return;
    if (!pk_rt_session.has_saved_for_exit)
        save(EXIT);
    else if (!save_quietly(EXIT))
        pk_rt_note("cannot add the counts of destructors: %s", strerror(errno));
}

/* A destructor that names a file and writes it expects the whole run there, as with LLVM's runtime. */
static bool save_on_request(enum occasion occasion) {
    if (pk_rt_session.has_left_exits_file) {
        for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_repeat_saved(&pk_rt_regions[i]);
        pk_rt_values_repeat_saved();
        pk_rt_session.has_left_exits_file = false;
    }
    return save(occasion);
}

bool pk_rt_save_write(void) {
    return save_on_request(WRITE);
}

/* After a failure the counts stay due, and the exit tries again. */
bool pk_rt_save_dump(void) {
    if (!save_on_request(pk_rt_profile_name.is_continuous ? WRITE : DUMP)) return false;
    pk_rt_session_suspend();
    return true;
}
