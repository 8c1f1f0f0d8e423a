/* Deciding where the counts go.
 *
 * Normally the module claims a file before main and counts into it, so that writing, exiting and dying
 * have nothing left to do. The counts are in private memory instead, and are added to the file on request
 * or at exit, when the target is a stream, when no file could be claimed, after a dump, in a program that
 * starts the runtime by hand, and under PROFKIT_RT_AT_EXIT. */
#include "session.h"

#include "address.h"
#include "interface.h"
#include "output.h"
#include "pool.h"
#include "sandbox.h"
#include "values.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* Set in the environment by the first runtime, ours or LLVM's, to start in a tree of processes. Only that
 * one empties the file: the others add to it. */
#define STARTED_VARIABLE "__LLVM_PROFILE_RT_INIT_ONCE"

static struct {
    enum {
        UNSTARTED,
        RUNNING,
        INERT
    } state;
    struct pk_rt_name name;
    enum pk_rt_name_source source;
    bool name_is_stream, may_truncate;

    FILE *file;                  /* takes the place of the name */
    bool file_is_shared;         /* is a regular file that the program wants merged into */
    struct pk_rt_name file_name; /* a way to open it again */

    bool is_automatic; /* the exit writes the profile */
    bool is_at_exit;   /* ...and the user wants no file claimed before then */
    bool is_suspended, is_locked_for_fork;
} session;

static bool is_stream(void) {
    return session.file ? !session.file_is_shared : session.name_is_stream;
}

static bool counts_into_file(void) {
    return session.is_automatic && !session.is_at_exit;
}

static bool attach(void) {
    const struct pk_rt_name *name = session.file ? &session.file_name : &session.name;
    return !is_stream() && pk_rt_output_attach(name, counts_into_file());
}

static bool should_be_attached(void) {
    return counts_into_file() && !session.is_suspended && session.source != PK_RT_UNNAMED;
}

static void follow_target(void) {
    if (should_be_attached() && attach()) return;
    if (should_be_attached() && !is_stream())
        pk_rt_note("cannot count into %s: %s; will try again at exit", pk_rt_session_path(true),
                   strerror(errno));
    pk_rt_output_detach();
}

/* A child that cannot have a file of its own goes on counting into its parent's. */
static void become_child(void) {
    pk_rt_output_disown();
    if (should_be_attached() && !pk_rt_sandbox_is_entered()) attach();
}

/* Held during a visit and across a fork. Holding the state lock across a fork could deadlock: a value hit
 * may wait for it inside an allocator whose own fork handler is yet to run. So a child may inherit value
 * tables in mid-change, which it throws away in any case. */
static struct pk_rt_lock visit_lock;

static bool lock_visit(void) {
    return !pk_rt_holds_lock(&pk_rt_state_lock) && pk_rt_lock(&visit_lock);
}

/* A child may have inherited them from threads that it lacks. */
static void break_locks(void) {
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_unlock(&visit_lock);
}

static void before_fork(void) {
    int saved_errno = errno;
    if (pk_rt_tables_are_orphaned()) break_locks();
    if (lock_visit()) session.is_locked_for_fork = true;
    errno = saved_errno;
}

static bool was_locked_for_fork(void) {
    if (!pk_rt_holds_lock(&visit_lock) || !session.is_locked_for_fork) return false;
    session.is_locked_for_fork = false;
    return true;
}

static void after_fork_in_parent(void) {
    if (was_locked_for_fork()) pk_rt_unlock(&visit_lock);
}

static void after_fork_in_child(void) {
    if (!was_locked_for_fork()) return;
    struct pk_rt_visit visit = {.is_open = true, .saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_lock(&pk_rt_state_lock);
    if (session.state == RUNNING) become_child();
    pk_rt_leave(visit);
}

static void start(void) {
    session.state = INERT;
    if (!pk_rt_module_start() || !pk_rt_module.counters.size) return;
    if (!pk_rt_counts_start() || !pk_rt_tables_start() ||
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) != 0) {
        pk_rt_warn("no profile will be written: out of memory");
        return;
    }
    pk_rt_sandbox_start();
    session.is_at_exit = pk_rt_option_is_on("PROFKIT_RT_AT_EXIT");
    session.state = RUNNING;
}

/* With the visit locked, only a value hit can hold the state, and the host may never resume its thread. */
static bool lock_state(void) {
    enum {
        PATIENCE_MS = 5000
    };
    if (pk_rt_lock_within(&pk_rt_state_lock, PATIENCE_MS)) return true;
    pk_rt_warn("a thread is suspended inside the runtime; the profile has only what a kill would keep");
    return false;
}

struct pk_rt_visit pk_rt_enter(void) {
    struct pk_rt_visit visit = {.saved_errno = errno};
    bool is_new_child = pk_rt_tables_are_orphaned(); // one that skipped the fork handlers
    if (is_new_child) break_locks();
    if (!lock_visit()) return visit;
    if (!lock_state()) {
        pk_rt_unlock(&visit_lock);
        errno = visit.saved_errno;
        return visit;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
    if (session.state == UNSTARTED) start();
    visit.is_open = session.state == RUNNING;
    if (!visit.is_open) {
        pk_rt_leave(visit);
        return visit;
    }
    if (is_new_child) become_child();
    pk_rt_values_catch_up();
    return visit;
}

void pk_rt_leave(struct pk_rt_visit visit) {
    pk_rt_values_catch_up();
    pk_rt_unlock(&pk_rt_state_lock);
    pk_rt_unlock(&visit_lock);
    pthread_setcancelstate(visit.cancel_state, NULL);
    errno = visit.saved_errno;
}

const char *pk_rt_session_path(bool absolute) {
    static char expanded[PATH_MAX];
    const char *path = session.file ? NULL : pk_rt_output_path();
    if (!path && !pk_rt_name_expand(&session.name, 0, expanded)) return "";
    return (path ? path : expanded) + (absolute ? 0 : session.name.directory_length);
}

static bool is_first_of_its_tree(void) {
    return !getenv(STARTED_VARIABLE) && setenv(STARTED_VARIABLE, STARTED_VARIABLE, 1) == 0;
}

void pk_rt_session_set_name(const char *pattern, enum pk_rt_name_source source) {
    static const char *const sources[] = {"", "default", "the compiler's flag", "LLVM_PROFILE_FILE",
                                          "__llvm_profile_set_filename"};
    static struct pk_rt_name name;
    if (source < session.source) return;
    const char *problem = pk_rt_name_parse(&name, pattern);
    if (problem) pk_rt_name_parse(&name, PK_RT_DEFAULT_NAME);
    bool is_same = session.source != PK_RT_UNNAMED && strcmp(name.pattern, session.name.pattern) == 0 &&
                   name.pool_size == session.name.pool_size;
    if (problem && !(is_same && source == session.source))
        pk_rt_warn("cannot use the name \"%s\": %s; writing to " PK_RT_DEFAULT_NAME, pattern, problem);
    bool is_first_name = session.source == PK_RT_UNNAMED;
    session.source = source;
    if (is_same) return;

    pk_rt_note("the profile's name is \"%s\", by %s", problem ? PK_RT_DEFAULT_NAME : pattern,
               sources[source]);
    if (is_first_name) session.may_truncate = is_first_of_its_tree();
    session.name = name;
    session.name_is_stream = pk_rt_name_is_stream(&name);
    static char path[PATH_MAX];
    if (session.may_truncate && !name.pool_size && !session.name_is_stream &&
        pk_rt_name_expand(&name, 0, path))
        pk_rt_pool_truncate(path);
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
    session.file = file;
    session.file_is_shared =
        file && merge && fflush(file) == 0 && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    // A claim needs an open file description of its own.
    if (session.file_is_shared)
        snprintf(session.file_name.pattern, sizeof session.file_name.pattern, "/proc/self/fd/%d",
                 fileno(file));
    if (session.file_is_shared && pk_rt_sandbox_is_entered())
        pk_rt_output_detach();
    else
        follow_target();
}

void pk_rt_session_set_continuous(bool is_continuous) {
    session.name.continuous = is_continuous;
}

int __llvm_profile_is_continuous_mode_enabled(void) {
    return session.name.continuous;
}

void pk_rt_session_automate(void) {
    if (session.is_automatic) return;
    session.is_automatic = true;
    if (session.source != PK_RT_UNNAMED) follow_target();
}

void pk_rt_session_end_start_up(void) {
    session.may_truncate = false;
    if (session.name.continuous && !pk_rt_regions[PK_RT_COUNTERS].window_size)
        pk_rt_warn("%%c cannot work with this link's layout, so the profile is written at exit; "
                   "compile with -mllvm -runtime-counter-relocation");
}

static bool append_snapshot(void) {
    if (session.file) return pk_rt_output_print(session.file, session.file_is_shared);
    return pk_rt_output_append(&session.name, session.name_is_stream);
}

static bool save(bool is_final) {
    if (session.is_suspended) return true;
    bool is_confined = pk_rt_sandbox_is_entered();
    // The counts of a child that shares its parent's file are there already.
    if (pk_rt_regions[PK_RT_COUNTERS].is_borrowed) return true;
    if (pk_rt_output_path() && !is_confined && !session.file && pk_rt_output_is_lost()) follow_target();
    if (!pk_rt_output_path() && (is_confined || !attach())) {
        if (append_snapshot()) return true;
        if (pk_rt_module_is_consistent())
            pk_rt_warn("cannot write the profile to \"%s\": %s",
                       session.file ? "the program's FILE" : pk_rt_session_path(true), strerror(errno));
        return false;
    }
    pk_rt_output_commit(!is_confined, is_final);
    if (!counts_into_file())
        pk_rt_output_detach();
    else if (is_final && !is_confined)
        pk_rt_output_seal();
    return true;
}

bool pk_rt_session_write(void) {
    if (session.source != PK_RT_UNNAMED || session.file) return save(false);
    pk_rt_warn("cannot write the profile: it has no name; call __llvm_profile_initialize_file first");
    return false;
}

void pk_rt_session_suspend(void) {
    if (session.name.continuous || session.is_suspended) return;
    session.is_suspended = true;
    // Inside a sandbox, a file that is given up cannot be had again.
    if (pk_rt_output_path() && pk_rt_sandbox_is_entered())
        pk_rt_output_pause();
    else
        pk_rt_output_detach();
}

void pk_rt_session_reset(void) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_reset(&pk_rt_regions[i]);
    pk_rt_values_reset();
    if (!session.is_suspended) return;
    session.is_suspended = false;
    if (pk_rt_output_path())
        pk_rt_output_resume();
    else
        follow_target();
}

/* Priority 101 is the first that is not reserved: ahead of the program's constructors, and after its
 * destructors and exit handlers. */
__attribute__((constructor(101))) static void at_load(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (visit.is_open) pk_rt_leave(visit);
}

/* Runs at exit and at dlclose, and cannot tell which. An executable keeps its mappings, so that whatever
 * runs later is still counted. */
__attribute__((destructor(101))) static void at_unload(void) {
    if (pk_rt_tables_are_orphaned()) return; // the file is the parent's to finish
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    if (session.is_automatic && (session.source != PK_RT_UNNAMED || session.file)) save(counts_into_file());
    session.state = INERT;
    if (pk_rt_module.is_library) {
        pk_rt_output_abandon();
        pk_rt_tables_stop();
        pk_rt_counts_stop();
        pk_rt_address_stop();
    }
    pk_rt_leave(visit);
}

/* The functions below are here rather than in api.c because each part of LLVM's runtime defines one of
 * them. A link that reaches that runtime for something else then fails, instead of mixing the two. */

void __llvm_profile_initialize(void) {
    struct pk_rt_visit visit = pk_rt_enter();
    if (!visit.is_open) return;
    pk_rt_session_automate();
    pk_rt_session_find_name();
    pk_rt_leave(visit);
}

uint64_t __llvm_profile_get_magic(void) {
    return PK_RT_MAGIC;
}
