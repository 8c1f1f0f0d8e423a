/* What the copies of the runtime in one process share: one lock, one set of fork handlers, one SIGBUS
 * handler, and what any of them has seen of a sandbox. */
#ifndef PK_RT_PROCESS_H
#define PK_RT_PROCESS_H

#include "../core/hosted.h"
#include "../support.h"

#pragma GCC visibility push(hidden)

/* Modules that were linked at different times share all the types in this file. Change this number with any
 * of them: modules with different numbers keep apart. */
#define PK_RT_PROTOCOL 1

/* In rising order. */
enum pk_rt_confinement {
    PK_RT_FREE,
    PK_RT_RESTRICTED, /* a system call may fail, and a path may mean something else than it did */
    PK_RT_CONFINED,   /* a system call may be fatal */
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
    struct pk_rt_handover handover;
};

enum {
    PK_RT_MOST_SEATS = 4096
};

/* A module's state is the parent's until the module has adopted it in the child. */
struct pk_rt_adoption {
    bool is_done;
    struct pk_rt_lock lock;
};

/* A child finds this zeroed, even one that skips the fork handlers. */
struct pk_rt_wiped {
    struct pk_rt_lock lock; /* held during a visit to any module, and across a fork */
    bool has_handovers;     /* this process is the child that the seats' handovers were made for */
    struct pk_rt_adoption adoptions[PK_RT_MOST_SEATS];
};

struct pk_rt_process {
    struct pk_rt_wiped *own;
    bool is_wiped_by_fork; /* before Linux 4.14, only the fork handlers protect a child */
    enum pk_rt_confinement confinement;
    bool has_filter; /* one that has been read, whatever it allows */
    bool is_exiting;
    bool has_children;
    uintptr_t forking_thread; /* the one that holds the lock for a fork, or 0 */
    unsigned n_forks;         /* by this process and its ancestors */
    uint32_t pid_namespace;
    const struct pk_rt_member *fork_handler, *bus_error_handler;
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

static inline struct pk_rt_adoption *pk_rt_adoption(void) {
    return &pk_rt_process->own->adoptions[pk_rt_seat - pk_rt_process->seats];
}

/* For code that may run in a module which has not joined. NULL if no module has. */
struct pk_rt_process *pk_rt_process_find(void);
/* False if there is no memory. */
bool pk_rt_process_join(const struct pk_rt_member *member, bool follows_frames);
/* Has another module handle forks, before the C library drops this one's handlers. */
void pk_rt_process_step_down(void);
/* For a destructor: true if it is known to run at exit, and not at dlclose. */
bool pk_rt_process_is_exiting(void);
/* The last thing that a library does before it is unloaded. */
void pk_rt_process_leave(void);

#pragma GCC visibility pop
#endif
