/* What the copies of the runtime in one process share: one lock, one set of fork handlers, one SIGBUS
 * handler, and what any of them has seen of a sandbox. */
#ifndef PK_RT_PROCESS_H
#define PK_RT_PROCESS_H

#include "../core/hosted.h"
#include "../support.h"
#include "loading.h"

#pragma GCC visibility push(hidden)

/* Modules that were linked at different times share all the types in this file. Change this number with any
 * of them: modules with different numbers keep apart. */
#define PK_RT_PROTOCOL 4

/* In rising order. */
enum pk_rt_confinement {
    PK_RT_FREE,
    PK_RT_RESTRICTED, /* a path may be closed, or mean something else than it did */
    PK_RT_CONFINED,   /* no file can be made, and a system call may be fatal */
};

struct pk_rt_surroundings {
    bool is_known;
    long seccomp_mode;
    uint64_t root_device, root_inode;
};

/* Answers that hold for one fork. The first module that needs one asks the system. */
struct pk_rt_fork {
    struct pk_rt_surroundings surroundings;
    uint64_t parent, ended_child; /* as in identity.h, or 0 */
};

/* All that a child must do for a module before the program goes on. The module itself catches up when it is
 * next called, so a child that only calls exec touches none of its pages. */
struct pk_rt_handover {
    uint64_t *user; /* where the child signs for its file; NULL if the module's own handler must run */
    struct {
        uint8_t *file_pages, *live;
        size_t size;
    } windows[PK_RT_N_REGIONS];
};

struct pk_rt_filters;
struct pk_rt_seat;

struct pk_rt_member {
    /* The last moment at which the file system is as it was. */
    void (*before_sandbox)(void);
    /* Called on SIGBUS. Returns true if the address was this module's, and is now ordinary memory. */
    bool (*rescue)(const void *address);
    /* The first may fill in the seat's handover. If it does, the other two are not called. */
    void (*before_fork)(struct pk_rt_fork *fork, struct pk_rt_seat *seat);
    void (*after_fork_in_parent)(void), (*after_fork_in_child)(void);
    /* Make this module's copy of a handler serve the whole process. */
    bool (*handle_forks)(void);
    void (*handle_bus_errors)(void);
};

struct pk_rt_seat {
    const struct pk_rt_member *member; /* NULL if the seat is free */
    struct pk_rt_span image;
    bool follows_frames, is_on_stack; /* see fork/frames.h; the second holds during a fork */
    bool is_leaving;
    bool is_exiting; /* known to stay loaded until the process ends */
    struct pk_rt_handover handover;
};

enum {
    PK_RT_MOST_SEATS = 4096,
    PK_RT_N_TICKETS = 4096
};

/* Shared with relatives; see fork/coroutines.c. */
struct pk_rt_tickets {
    uint64_t n_owners, taken[PK_RT_N_TICKETS];
};

/* What a module has done in this very process. */
struct pk_rt_presence {
    bool is_adopted; /* until then, its state is the parent's */
    unsigned n_running_handlers;
    struct pk_rt_lock adoption_lock;
};

/* A child finds this zeroed, even one that skips the fork handlers. */
struct pk_rt_wiped {
    struct pk_rt_lock lock;      /* held during a visit to any module, and inside a fork handler */
    struct pk_rt_lock fork_lock; /* held from the first fork handler to the last */
    bool is_fork_stalled;
    bool has_handovers; /* this process is the child that the seats' handovers were made for */
    struct pk_rt_presence presences[PK_RT_MOST_SEATS];
};

/* All zeros are a valid state, with no module. */
struct pk_rt_process {
    union {
        struct pk_rt_wiped own;
        uint8_t own_pages[128 * 1024]; /* whole ones, of any size */
    };
    bool is_wiped_by_fork; /* before Linux 4.14, only the fork handlers protect a child */
    enum pk_rt_confinement confinement;
    struct pk_rt_filters *filters; /* NULL until one has been seen */
    bool is_fork_handler_permanent;
    bool has_children;
    bool must_not_block_signals;
    uintptr_t forking_thread; /* the one that is between the fork handlers, or 0 */
    unsigned n_forks;         /* by this process and its ancestors */
    uint32_t pid_namespace;
    struct pk_rt_tickets *tickets; /* NULL until a fork needs them */
    bool has_redirected_all;       /* see fork/imports.h */
    const struct pk_rt_member *fork_handler, *bus_error_handler;
    struct sigaction hosts_bus_action; /* which that handler stands in front of */
    size_t n_seats;
    struct pk_rt_seat seats[PK_RT_MOST_SEATS];
};

/* Both are set by joining. */
extern struct pk_rt_process *pk_rt_process;
extern struct pk_rt_seat *pk_rt_seat;

#define PK_RT_FOR_EACH_SEAT(seat, process)                                                                   \
    for (struct pk_rt_seat *seat = (process)->seats; (seat) < (process)->seats + (process)->n_seats;         \
         (seat)++)                                                                                           \
        if ((seat)->member)

static inline struct pk_rt_presence *pk_rt_presence(void) {
    return &pk_rt_process->own.presences[pk_rt_seat - pk_rt_process->seats];
}

/* Takes `own.lock`, and fails as pk_rt_lock. It waits for a fork in progress, but not for long: one of the
 * host's own fork handlers may be waiting for the caller. So `forking_thread` may be set afterwards. */
bool pk_rt_process_lock(struct pk_rt_process *process);
/* For code that may run in a module which has not joined. NULL if no module has. */
struct pk_rt_process *pk_rt_process_find(void);
/* Until a module has joined, each of its system calls would search for the process. One that has remembered
 * it must join or forget. */
void pk_rt_process_remember(void);
void pk_rt_process_forget(void);
/* False if there is no memory. */
bool pk_rt_process_join(const struct pk_rt_member *member, bool follows_frames);
/* Sets `tickets`, before a fork. False if there is no memory. */
bool pk_rt_process_share_tickets(struct pk_rt_process *process);
/* Has another module handle forks, before the C library drops this one's handlers. */
void pk_rt_process_step_down(void);
/* For a destructor: true if it is known to run at exit, and not at dlclose. */
bool pk_rt_process_is_exiting(void);
/* The last thing that a library does before it is unloaded. */
void pk_rt_process_leave(void);

#pragma GCC visibility pop
#endif
