/* The modules find each other through an ELF note. A symbol would not do: libraries that were loaded with
 * RTLD_LOCAL do not see each other's. The shared state is a mapping of its own, since any module may be
 * unloaded. A module whose note a linker script has dropped still finds the others, or else stays alone. */
#include "process.h"

#include "bus_error.h"

#include <link.h>

PK_RT_HOT struct pk_rt_process *pk_rt_process;
PK_RT_HOT struct pk_rt_seat *pk_rt_seat;

/* The process, for as long as this module has a seat in it. */
PK_RT_HOT __attribute__((visibility("hidden"))) struct pk_rt_process *pk_rt_anchor;

#define NOTE_NAME "profkit"
#if __SIZEOF_POINTER__ == 8
#define POINTER_SIZED ".quad"
#else
#define POINTER_SIZED ".long"
#endif

/* The note holds the distance to the anchor, which needs no relocation when the module is loaded. */
// clang-format off
__asm__(".pushsection .note.profkit,\"a\",%note\n"
        ".balign 4\n"
        ".long 8, " PK_RT_TEXT(__SIZEOF_POINTER__) ", " PK_RT_TEXT(PK_RT_PROTOCOL) "\n"
        ".asciz \"" NOTE_NAME "\"\n"
        POINTER_SIZED " pk_rt_anchor - .\n"
        ".popsection");
// clang-format on

static int search_module(struct dl_phdr_info *module, size_t size, void *result) {
    (void)size;
    struct pk_rt_process **found = result;
    for (const ElfW(Phdr) *header = module->dlpi_phdr; header < module->dlpi_phdr + module->dlpi_phnum;
         header++) {
        if (header->p_type != PT_NOTE) continue;
        struct pk_rt_span notes = {(uint8_t *)(module->dlpi_addr + header->p_vaddr), header->p_memsz};
        struct pk_rt_span note = pk_rt_find_note(notes, header->p_align, NOTE_NAME, PK_RT_PROTOCOL);
        if (note.size != sizeof(uintptr_t)) continue;
        *found = *(struct pk_rt_process **)((uintptr_t)note.start + pk_rt_load_pointer(note.start));
    }
    return *found != NULL;
}

struct pk_rt_process *pk_rt_process_find(void) {
    struct pk_rt_process *found = pk_rt_anchor;
    if (!found) dl_iterate_phdr(search_module, (void *)&found);
    return found;
}

void pk_rt_process_remember(void) {
    pk_rt_anchor = pk_rt_process_find();
}

void pk_rt_process_forget(void) {
    pk_rt_anchor = NULL;
}

_Static_assert(sizeof(struct pk_rt_wiped) <= sizeof pk_rt_process->own_pages, "a part would not be wiped");

static struct pk_rt_process *new_process(void) {
    struct pk_rt_process *process = pk_rt_pages_new(sizeof *process);
    if (!process) return NULL;
    process->own.is_fork_stalled = false; // a page that is read before it is written takes two faults
    process->is_wiped_by_fork = pk_rt_sys_madvise(process, sizeof process->own_pages, MADV_WIPEONFORK) == 0;
    return process;
}

static bool must_wait_for_fork(const struct pk_rt_process *process) {
    const struct pk_rt_wiped *own = &process->own;
    return process->forking_thread && !own->is_fork_stalled && !pk_rt_holds_lock(&own->fork_lock);
}

bool pk_rt_process_lock(struct pk_rt_process *process) {
    enum {
        PATIENCE_MS = 100
    };
    struct pk_rt_wiped *own = &process->own;
    if (!pk_rt_lock(&own->lock)) return false;
    while (must_wait_for_fork(process)) {
        unsigned awaited = process->n_forks;
        pk_rt_unlock(&own->lock);
        bool is_between_forks = pk_rt_lock_within(&own->fork_lock, PATIENCE_MS);
        pk_rt_lock(&own->lock);
        if (is_between_forks) {
            process->forking_thread = 0; // a child that skipped the handlers may have its parent's
            pk_rt_unlock(&own->fork_lock);
        } else if (process->n_forks == awaited) {
            own->is_fork_stalled = true;
        }
    }
    return true;
}

/* NULL if all are taken. */
static struct pk_rt_seat *take_seat(struct pk_rt_process *process, struct pk_rt_seat taken) {
    bool is_locked = pk_rt_process_lock(process);
    struct pk_rt_seat *seat = process->seats, *end = seat + process->n_seats;
    while (seat < end && seat->member) seat++;
    bool has_room = seat < process->seats + PK_RT_MOST_SEATS;
    if (has_room) *seat = taken;
    if (has_room && seat == end) __atomic_store_n(&process->n_seats, process->n_seats + 1, __ATOMIC_RELEASE);
    if (is_locked) pk_rt_unlock(&process->own.lock);
    return has_room ? seat : NULL;
}

bool pk_rt_process_join(const struct pk_rt_member *member, bool follows_frames) {
    bool is_permanent = pk_rt_is_permanent();
    struct pk_rt_seat seat = {.member = member,
                              .image = pk_rt_module.image,
                              .follows_frames = follows_frames,
                              .is_exiting = is_permanent};
    struct pk_rt_process *process = pk_rt_process_find();
    struct pk_rt_seat *taken = process ? take_seat(process, seat) : NULL;
    if (!taken) {
        process = new_process();
        if (!process) return false;
        taken = take_seat(process, seat);
    }
    pk_rt_anchor = pk_rt_process = process;
    pk_rt_seat = taken;
    pk_rt_presence()->is_adopted = true;
    bool is_better_handler = is_permanent && !process->is_fork_handler_permanent;
    if (process->fork_handler && !is_better_handler) return true;
    process->fork_handler = member;
    process->is_fork_handler_permanent = is_permanent;
    return member->handle_forks();
}

bool pk_rt_process_share_tickets(struct pk_rt_process *process) {
    if (process->tickets) return true;
    void *shared = pk_rt_sys_mmap(NULL, sizeof *process->tickets, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED) process->tickets = shared;
    return shared != MAP_FAILED;
}

/* The newest, since at exit the libraries that dlopen has loaded end in the order of their loading. */
static const struct pk_rt_member *successor(void) {
    const struct pk_rt_member *newest = NULL;
    PK_RT_FOR_EACH_SEAT(seat, pk_rt_process) {
        if (!seat->is_leaving) newest = seat->member;
    }
    return newest;
}

void pk_rt_process_step_down(void) {
    if (pk_rt_is_permanent()) return;
    pk_rt_seat->is_leaving = true;
    if (pk_rt_process->fork_handler != pk_rt_seat->member) return;
    // Registering may need memory, and a confined child shares its parent's counters in any case.
    const struct pk_rt_member *next = pk_rt_process->confinement == PK_RT_CONFINED ? NULL : successor();
    pk_rt_process->fork_handler = next && next->handle_forks() ? next : NULL;
}

bool pk_rt_process_is_exiting(void) {
    // The executable's destructors run before its libraries', and only a library that is loaded later can go.
    if (pk_rt_is_library()) return pk_rt_seat->is_exiting;
    PK_RT_FOR_EACH_SEAT(seat, pk_rt_process) seat->is_exiting = true;
    return true;
}

/* This may be the end of the process, with other threads still on their way to the lock. They are safe with
 * zeros, but not with a hole. */
static void free_process(void) {
    // A filter may forbid the call, and cannot be looked up any more.
    if (pk_rt_process->filters || pk_rt_process->confinement == PK_RT_CONFINED) return;
    pk_rt_pages_free(pk_rt_process->tickets, sizeof *pk_rt_process->tickets);
    if (*pk_rt_single_thread_flag())
        pk_rt_pages_free(pk_rt_process, sizeof *pk_rt_process);
    else
        pk_rt_pages_replace(pk_rt_process, sizeof *pk_rt_process);
}

void pk_rt_process_leave(void) {
    struct pk_rt_process *process = pk_rt_process;
    bool is_locked = pk_rt_process_lock(process);
    pk_rt_seat->is_leaving = true;
    if (process->bus_error_handler == pk_rt_seat->member) pk_rt_bus_errors_pass_on(successor());
    __atomic_store_n(&pk_rt_seat->member, NULL, __ATOMIC_RELEASE);
    pk_rt_seat->handover.user = NULL;
    pk_rt_anchor = NULL;
    while (process->n_seats && !process->seats[process->n_seats - 1].member) process->n_seats--;
    bool is_last = process->n_seats == 0;
    if (!is_locked) return;
    pk_rt_unlock(&process->own.lock);
    if (is_last) free_process();
}
