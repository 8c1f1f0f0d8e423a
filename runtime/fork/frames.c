/* Coverage derives most counts by subtraction: an `else` ran as often as its function was entered, less the
 * count of the `if`. A child starts from zero, so a function that is entered once and then goes on in two
 * processes breaks that arithmetic. Its counters add up only if the way from its entry to the fork is counted
 * once for each process that goes on in it.
 *
 * Which processes will is not known at the fork. A child that execs never returns to its callers, and a
 * parent that exits inside daemon() leaves them to its child; counting the way twice there would give a count
 * to an `else` that never ran. So the return itself is observed. Before a fork, each return address on the
 * stack that leads into an instrumented function is pointed at a stub. The first process to return through it
 * does nothing more. Each later one adds the function's counts as they were at the fork.
 *
 * The stubs have unwind tables that lead to the real return address, so exceptions and debuggers pass them.
 */
#include "frames.h"

#include "../address.h"
#include "../counts.h"
#include "../process/sandbox.h"
#include "../value_table.h"
#include "readers.h"
#include "unwind.h"

/* Other instrumentation derives no line counts, and is best served by counting each event once. */
bool pk_rt_frames_are_followed(void) {
    return !(pk_rt_module.version_word & (PK_RT_IR_LEVEL | PK_RT_BYTE_COUNTERS));
}

#if defined(__x86_64__) && defined(__LP64__)

#define N_SITES 1024
#define STUB_SIZE 16

enum {
    MOST_OPEN_FUNCTIONS = 256,
    N_DIVERSIONS = 512,
    N_TICKETS = 16383,
};

/* A counter of an open function. */
struct cell {
    size_t at;        /* its offset in the section */
    bool is_first;    /* of its source function */
    uint64_t to_add;  /* its count at the site's first fork, which has the least finished work in it */
    uint64_t at_fork; /* its count at the latest */
};

/* A place to return to. It is never freed, since a coroutine may return to it at any time. */
struct site {
    uint64_t key; /* a hash of the return addresses that decide what is added there */
    struct cell *cells;
    size_t n_cells;
    struct site *whole;       /* the site with all the function's counters, which may be this one */
    uint64_t n_tickets_taken; /* by this process, for counts that an ancestor has */
    bool is_on_stack, is_used;
};

/* One diverted return address. All the processes that have it compete for the same ticket. */
struct diversion {
    uintptr_t *slot;
    uint32_t ticket;
    struct site *site;
    uintptr_t thread;
    bool is_on_stack; /* at the latest fork */
    bool is_inherited;
};

/* Shared with all relatives. A ticket is unused while it is in its place in the ring. */
struct tickets {
    uint32_t last, ring[N_TICKETS];
};

PK_RT_HOT static struct state {
    struct site sites[N_SITES];
    struct diversion diversions[N_DIVERSIONS];
    size_t n_sites, n_diversions, n_cells, most_cells;
    struct cell *cells;
    /* For each counter: what to add to this process's own count to get a count that adds up. That is the part
     * of its open functions' way that its ancestors counted, less what its stubs have added since. */
    uint64_t lineage[];
} *state;

PK_RT_HOT static struct tickets *tickets;
PK_RT_HOT static bool may_take_inherited_tickets;

/* For each site, one less than the real return address: the stubs' unwind tables mark them as signal frames,
 * so that unwinders tell them from their callers, and such a frame's caller is looked up at the very address.
 */
__attribute__((visibility("hidden"))) uintptr_t pk_rt_return_addresses[N_SITES];
__attribute__((visibility("hidden"))) extern const uint8_t pk_rt_stubs[N_SITES][STUB_SIZE];
__attribute__((visibility("hidden"))) void pk_rt_frames_return(uintptr_t *slot);

/* A stub is a call, which puts an address inside the stub where the return address was, and at offset 8 the
 * distance to its entry in pk_rt_return_addresses. Returning may use any register, so all are kept. */
// clang-format off
__asm__(".pushsection .text.pk_rt_stubs,\"ax\",@progbits\n"
        ".balign 16\n"
        ".cfi_startproc\n"
        ".cfi_signal_frame\n"
        ".cfi_def_cfa %rsp, 0\n"
        // The return address is *(p + *p), where p = (*(rsp - 8) & -16) + 8. It is computed twice because
        // Valgrind would warn of DW_OP_dup in every run.
        ".cfi_escape 0x16, 16, 19\n"
        ".rept 2\n"
        ".cfi_escape 0x77, 0x78, 0x06, 0x09, 0xf0, 0x1a, 0x23, 8\n"
        ".endr\n"
        ".cfi_escape 0x06, 0x22, 0x06\n"
        ".fill 16, 1, 0xcc\n" // unwinders look at the byte before a return address
        ".hidden pk_rt_stubs\n.globl pk_rt_stubs\npk_rt_stubs:\n"
        ".set .Lsite, 0\n"
        ".rept " PK_RT_TEXT(N_SITES) "\n"
        "call pk_rt_stub_body\n"
        ".fill 3, 1, 0xcc\n"
        ".quad pk_rt_return_addresses + 8 * .Lsite - .\n"
        ".set .Lsite, .Lsite + 1\n"
        ".endr\n"
        ".cfi_endproc\n"
        "pk_rt_stub_body:\n"
        ".cfi_startproc\n"
        ".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
        "push %\\name\n.cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "lea 72(%rsp), %rdi\n"
        "call pk_rt_frames_return\n"
        ".irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
        "pop %\\name\n.cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection");
// clang-format on

/* For code that runs between a return and its destination, without the lock. It must leave the vector
 * registers alone, so it calls nothing else. */
#define IN_STUB __attribute__((target("general-regs-only")))

IN_STUB static void add_way_to(const struct site *site, uint64_t times) {
    uint64_t *counters = (uint64_t *)pk_rt_regions[PK_RT_COUNTERS].live;
    for (const struct cell *cell = site->cells; counters && cell < site->cells + site->n_cells; cell++) {
        if (!cell->to_add) continue;
        __atomic_fetch_add(&counters[cell->at / 8], times * cell->to_add, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&state->lineage[cell->at / 8], times * cell->to_add, __ATOMIC_RELAXED);
    }
}

IN_STUB static bool take_ticket(const struct diversion *diversion) {
    if (diversion->is_inherited && !may_take_inherited_tickets) return false;
    uint32_t ticket = diversion->ticket;
    return __sync_bool_compare_and_swap(&tickets->ring[ticket % N_TICKETS], ticket, 0);
}

/* This process goes on in the site's function. */
IN_STUB static void go_on(const uintptr_t *slot, struct site *site) {
    for (struct diversion *diversion = state->diversions; diversion < state->diversions + N_DIVERSIONS;
         diversion++) {
        if (diversion->slot != slot) continue;
        bool is_first = take_ticket(diversion);
        site->n_tickets_taken += is_first && diversion->is_inherited;
        diversion->slot = NULL;
        if (is_first) return;
    }
    add_way_to(site, 1);
}

/* Also puts the real return address back in `slot`. */
IN_STUB __attribute__((used)) void pk_rt_frames_return(uintptr_t *slot) {
    size_t index = (*slot - (uintptr_t)pk_rt_stubs) / STUB_SIZE;
    *slot = pk_rt_return_addresses[index] + 1;
    if (state) go_on(slot, &state->sites[index]);
}

/* Even memory that is never touched counts against a program's limits. */
static size_t most_cells(void) {
    enum {
        FEWEST = 1024,
        PER_COUNTER = 16,
        MOST = 1 << 16
    };
    return (size_t)pk_rt_min(FEWEST + PER_COUNTER * (pk_rt_module.counters.size / 8), MOST);
}

static size_t state_size(void) {
    return sizeof *state + pk_rt_module.counters.size + most_cells() * sizeof(struct cell);
}

void pk_rt_frames_reserve(void) {
    if (state || !pk_rt_frames_are_followed()) return;
    void *shared = pk_rt_sys_mmap(NULL, sizeof *tickets, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return;
    tickets = shared;
    state = pk_rt_pages_new(state_size());
    if (state) state->cells = (struct cell *)(state->lineage + pk_rt_module.counters.size / 8);
}

/* The innermost frame of each of this module's functions on the stack. The function's counts have the way to
 * all its frames in them, so they are added only once. */
static struct open_function {
    struct pk_rt_frame frame;
    uint64_t key;
    struct site *site; /* if that frame's return is diverted already */
} open_functions[MOST_OPEN_FUNCTIONS];
PK_RT_HOT static size_t n_open_functions;
PK_RT_HOT static struct site *site_of_next_frame;

static bool is_stub(const struct pk_rt_frame *frame) {
    return frame->address - (uintptr_t)pk_rt_stubs < sizeof pk_rt_stubs;
}

/* NULL if there is none. For no slot, it finds an unused entry. */
static struct diversion *diversion_at(const uintptr_t *slot) {
    for (size_t i = 0; i < N_DIVERSIONS; i++)
        if (state->diversions[i].slot == slot) return &state->diversions[i];
    return NULL;
}

static void note_frame(const struct pk_rt_frame *frame) {
    if (is_stub(frame)) {
        site_of_next_frame = &state->sites[(frame->address - (uintptr_t)pk_rt_stubs) / STUB_SIZE];
        struct diversion *diversion = diversion_at(frame->return_slot);
        if (diversion) diversion->is_on_stack = true;
        return;
    }
    struct site *site = site_of_next_frame;
    site_of_next_frame = NULL;
    if (!pk_rt_address_is_local(frame->address)) return;
    size_t i = 0, n_known = pk_rt_min(n_open_functions, MOST_OPEN_FUNCTIONS);
    while (i < n_known && open_functions[i].frame.function != frame->function) i++;
    if (i == n_known) n_open_functions++;
    if (i == MOST_OPEN_FUNCTIONS) return;
    if (i == n_known) open_functions[i] = (struct open_function){.frame = *frame, .site = site};
    open_functions[i].key = pk_rt_mix(open_functions[i].key, frame->address + (site != NULL));
}

static bool has_cell(const struct site *site, size_t at) {
    for (size_t i = site->n_cells; i--;)
        if (site->cells[i].at == at) return true;
    return false;
}

/* Adds the counters of the source function that has the one at `at`. False if there is no room. */
static bool add_cells(struct site *site, size_t at) {
    if (has_cell(site, at)) return true;
    const uint8_t *record = pk_rt_layout_find_record(at);
    // A correlated build has no records to tell by, so each counter stands alone.
    if (record ? !pk_rt_record_is_sound(record) : pk_rt_module.n_records > 0) return true;
    size_t n_counters = record ? pk_rt_record_counters(record) : 1;
    // An inlined helper has most likely finished, and with only one counter it has nothing that must add up.
    if (record && n_counters == 1 && site->n_cells > 0) return true;
    if (state->n_cells + site->n_cells + n_counters > most_cells()) return false;
    if (record) at = pk_rt_record_counters_at(record);
    for (size_t i = 0; i < n_counters; i++)
        site->cells[site->n_cells++] = (struct cell){.at = at + 8 * i, .is_first = i == 0};
    return true;
}

static uintptr_t global_offset_table(void) {
    uintptr_t table;
    __asm__("lea _GLOBAL_OFFSET_TABLE_(%%rip), %0" : "=r"(table));
    return table;
}

/* Does nothing unless the address is a counter's. False if there is no room. */
static bool add_cells_at(struct site *site, uintptr_t address) {
    size_t at = address - (uintptr_t)pk_rt_module.counters.start;
    return at >= pk_rt_module.counters.size || at % 8 || add_cells(site, at);
}

/* Records do not say where a function's code is, nor what was inlined into it. But the code names each
 * counter that it changes: by its distance from the end of the instruction, by its address, or in the large
 * code model by its distance from the global offset table. */
static bool find_cells(struct site *site, const struct pk_rt_frame *frame) {
    for (const uint8_t *at = frame->function + 1; at + 4 <= frame->function_end; at++) {
        bool is_relative = (at[-1] & 0xc7) == 0x05;   // the ModRM byte for an operand at rip + disp32
        bool is_move = (at[-1] & 0xf8) == 0xb8;       // of an immediate
        bool is_absolute = is_move || at[-1] == 0x25; // a SIB byte with no base
        bool has_room = at - 2 >= frame->function && at + 8 <= frame->function_end;
        bool is_wide_move = is_move && has_room && (at[-2] & 0xf8) == 0x48; // after a REX.W prefix
        uintptr_t operand = (uintptr_t)(int32_t)pk_rt_load32(at);
        // An immediate of up to 4 bytes may follow the distance.
        if (is_relative && !add_cells_at(site, pk_rt_round_up((uintptr_t)at + 4 + operand, 8))) return false;
        if (is_absolute && !add_cells_at(site, operand)) return false;
        if (is_wide_move && !add_cells_at(site, global_offset_table() + pk_rt_load64(at))) return false;
    }
    return true;
}

static uint64_t count_that_adds_up(const struct cell *cell) {
    return pk_rt_region_own_count(&pk_rt_regions[PK_RT_COUNTERS], cell->at) + state->lineage[cell->at / 8];
}

static void take_counts(struct site *site) {
    site->is_on_stack = true;
    for (struct cell *cell = site->cells; cell < site->cells + site->n_cells; cell++)
        cell->at_fork = count_that_adds_up(cell);
}

static struct site *find_site(uint64_t key, uintptr_t address) {
    for (size_t i = 0; i < state->n_sites; i++)
        if (state->sites[i].key == key && pk_rt_return_addresses[i] + 1 == address) return &state->sites[i];
    return NULL;
}

/* Its cells come next in the array; end_site makes them its own. NULL if there is no room. */
static struct site *begin_site(uint64_t key, uintptr_t address) {
    if (state->n_sites == N_SITES) return NULL;
    struct site *site = &state->sites[state->n_sites];
    *site = (struct site){.key = key, .cells = state->cells + state->n_cells, .whole = site};
    pk_rt_return_addresses[state->n_sites] = address - 1;
    return site;
}

static struct site *end_site(struct site *site) {
    state->n_sites++;
    state->n_cells += site->n_cells;
    return site;
}

static struct site *whole_site(const struct open_function *function) {
    struct site *site = find_site(function->key, function->frame.address);
    if (site) return site;
    site = begin_site(function->key, function->frame.address);
    return site && find_cells(site, &function->frame) ? end_site(site) : NULL;
}

/* No return leads into a function that a signal has interrupted, and it may have a counter in a register. */
static bool has_interrupted_counting(void) {
    for (const struct open_function *function = open_functions; function < open_functions + n_open_functions;
         function++) {
        if (!function->frame.is_interrupted || function->site) continue;
        struct site trial = {.cells = state->cells + state->n_cells};
        if (!find_cells(&trial, &function->frame) || trial.n_cells) return true;
    }
    return false;
}

static bool share_counters(const struct open_function *a, const struct open_function *b) {
    if (a == b || !b->site) return false;
    const struct site *site = a->site->whole;
    for (const struct cell *cell = site->cells; cell < site->cells + site->n_cells; cell++)
        if (cell->is_first && has_cell(b->site->whole, cell->at)) return true;
    return false;
}

static bool is_in_inner_function(const struct open_function *function, size_t at) {
    for (const struct open_function *inner = open_functions; inner < function; inner++)
        if (inner->site && has_cell(inner->site->whole, at)) return true;
    return false;
}

/* A helper may be inlined into several of the open functions. As with recursion, its counts have the way to
 * all its frames in them, so only the innermost of those functions adds them. */
static struct site *site_among_others(const struct open_function *function) {
    uint64_t key = function->key;
    for (const struct open_function *other = open_functions; other < open_functions + n_open_functions;
         other++)
        if (share_counters(function, other)) key = pk_rt_mix(key, other->key + (other < function));
    struct site *whole = function->site, *site = find_site(key, function->frame.address);
    if (site) return site;
    site = begin_site(key, function->frame.address);
    if (!site || state->n_cells + whole->n_cells > most_cells()) return NULL;
    site->whole = whole;
    for (const struct cell *cell = whole->cells; cell < whole->cells + whole->n_cells; cell++)
        if (!is_in_inner_function(function, cell->at)) site->cells[site->n_cells++] = *cell;
    return end_site(site);
}

/* Gives each open function whose return is not diverted yet its site. False if there is no room. */
static bool assign_sites(struct site *(*choose)(const struct open_function *function)) {
    for (struct open_function *function = open_functions; function < open_functions + n_open_functions;
         function++) {
        if (!function->frame.return_slot) continue;
        function->site = choose(function);
        if (!function->site) return false;
    }
    return true;
}

/* A frame that was left by longjmp or an exception keeps its entry, so when all are taken, the oldest goes.
 */
static struct diversion *find_diversion(const uintptr_t *slot) {
    struct diversion *found = diversion_at(slot);
    if (!found) found = diversion_at(NULL);
    return found ? found : &state->diversions[state->n_diversions++ % N_DIVERSIONS];
}

/* Passes over those in use, which outer frames may hold for any number of forks. But a ticket stays in use if
 * nobody returns, so in the end one is overwritten. */
static uint32_t issue_ticket(void) {
    for (size_t n_passed = 0;; n_passed++) {
        uint32_t ticket = __atomic_add_fetch(&tickets->last, 1, __ATOMIC_RELAXED);
        uint32_t *place = &tickets->ring[ticket % N_TICKETS];
        if (__atomic_load_n(place, __ATOMIC_RELAXED) && n_passed < N_DIVERSIONS) continue;
        __atomic_store_n(place, ticket, __ATOMIC_RELAXED);
        return ticket;
    }
}

static void divert(uintptr_t *slot, struct site *site) {
    for (size_t i = 0; !site->is_used && i < site->n_cells; i++)
        site->cells[i].to_add = site->cells[i].at_fork;
    site->is_used = true;
    *find_diversion(slot) = (struct diversion){.slot = slot,
                                               .ticket = issue_ticket(),
                                               .site = site,
                                               .thread = pk_rt_this_thread(),
                                               .is_on_stack = true};
    *slot = (uintptr_t)pk_rt_stubs[site - state->sites];
}

/* Whether one of the site's source functions has counted since the fork without being entered. */
static bool has_gone_on_since_fork(const struct site *site) {
    bool is_entered = true;
    for (const struct cell *cell = site->cells; cell < site->cells + site->n_cells; cell++) {
        bool has_counted = count_that_adds_up(cell) != cell->at_fork;
        if (cell->is_first) is_entered = has_counted;
        if (has_counted && !is_entered) return true;
    }
    return false;
}

/* A child has none of its parent's other threads, so only an exception or a longjmp can have done that. */
void pk_rt_frames_notice_jumps(void) {
    for (size_t i = 0; state && i < N_DIVERSIONS; i++) {
        const struct diversion *diversion = &state->diversions[i];
        if (diversion->slot && diversion->is_inherited && has_gone_on_since_fork(diversion->site))
            go_on(diversion->slot, diversion->site);
    }
}

bool pk_rt_frames_are_idle(void) {
    return !state;
}

bool pk_rt_frames_have_counter(size_t at) {
    return state && has_cell(&(struct site){.cells = state->cells, .n_cells = state->n_cells}, at);
}

bool pk_rt_frames_mark(bool is_on_stack) {
    if (!pk_rt_frames_are_followed()) return true;
    pk_rt_frames_notice_jumps();
    for (size_t i = 0; state && i < N_DIVERSIONS; i++) PK_RT_UPDATE(state->diversions[i].is_on_stack, false);
    for (size_t i = 0; state && i < state->n_sites; i++) state->sites[i].is_on_stack = false;
    if (!is_on_stack) return true;
    if (pk_rt_stack_has_readers()) return false;
    n_open_functions = 0;
    if (!pk_rt_unwind(note_frame) || n_open_functions > MOST_OPEN_FUNCTIONS) return false;
    if (!pk_rt_sandbox_is_announced()) pk_rt_frames_reserve();
    if (!state) return false;

    if (has_interrupted_counting()) return false;
    if (!assign_sites(whole_site) || !assign_sites(site_among_others)) return false;
    for (struct open_function *function = open_functions; function < open_functions + n_open_functions;
         function++) {
        struct site *site = function->site;
        if (!site) continue;
        take_counts(site);
        if (site->whole != site) take_counts(site->whole);
        if (function->frame.return_slot && site->n_cells) divert(function->frame.return_slot, site);
    }
    return true;
}

void pk_rt_frames_enter_child(bool is_durable) {
    // If a child that took a ticket were lost, the parent's addition would have no match.
    may_take_inherited_tickets = is_durable;
    if (!state) return;
    for (struct diversion *diversion = state->diversions; diversion < state->diversions + N_DIVERSIONS;
         diversion++) {
        if (!diversion->slot) continue;
        diversion->is_inherited = true;
        if (!diversion->is_on_stack) diversion->slot = NULL; // another thread's, or left by a longjmp
    }
    for (size_t i = 0; i < state->n_sites; i++) PK_RT_UPDATE(state->sites[i].n_tickets_taken, 0);
    for (const struct cell *cell = state->cells; cell < state->cells + state->n_cells; cell++)
        state->lineage[cell->at / 8] = 0;
    for (const struct site *site = state->sites; site < state->sites + state->n_sites; site++)
        for (size_t i = 0; site->is_on_stack && i < site->n_cells; i++)
            state->lineage[site->cells[i].at / 8] = site->cells[i].at_fork;
}

void pk_rt_frames_stand_alone(void) {
    may_take_inherited_tickets = false;
    for (size_t i = 0; state && i < state->n_sites; i++) {
        add_way_to(&state->sites[i], state->sites[i].n_tickets_taken);
        state->sites[i].n_tickets_taken = 0;
    }
}

void pk_rt_frames_reset(void) {
    if (!state) return;
    for (struct cell *cell = state->cells; cell < state->cells + state->n_cells; cell++)
        cell->to_add = cell->at_fork = state->lineage[cell->at / 8] = 0;
    for (size_t i = 0; i < state->n_sites; i++) state->sites[i].is_used = false;
}

static void forget_if_diverted(const struct pk_rt_frame *frame) {
    struct diversion *diversion = is_stub(frame) ? diversion_at(frame->return_slot) : NULL;
    if (diversion) diversion->slot = NULL;
}

static bool has_counted_since_fork(const struct site *site) {
    for (const struct cell *cell = site->cells; cell < site->cells + site->n_cells; cell++)
        if (count_that_adds_up(cell) != cell->at_fork) return true;
    return false;
}

/* An exception or a longjmp gets into a frame without a return. That shows afterwards: the stub is off the
 * stack unused, and the function has counted again. */
void pk_rt_frames_finish(void) {
    if (!state || !pk_rt_unwind(forget_if_diverted)) return;
    for (const struct diversion *left = state->diversions; left < state->diversions + N_DIVERSIONS; left++)
        if (left->slot && left->thread == pk_rt_this_thread() && has_counted_since_fork(left->site))
            go_on(left->slot, left->site);
}

void pk_rt_frames_stop(void) {
    // At exit, other threads may still be in a stub.
    if (!state || !*pk_rt_single_thread_flag()) return;
    pk_rt_pages_free(state, state_size());
    pk_rt_pages_free(tickets, sizeof *tickets);
    state = NULL;
}

#else

void pk_rt_frames_reserve(void) {
}

bool pk_rt_frames_are_idle(void) {
    return true;
}

bool pk_rt_frames_have_counter(size_t at) {
    (void)at;
    return false;
}

bool pk_rt_frames_mark(bool is_on_stack) {
    (void)is_on_stack;
    return !pk_rt_frames_are_followed();
}

void pk_rt_frames_enter_child(bool is_durable) {
    (void)is_durable;
}

void pk_rt_frames_stand_alone(void) {
}

void pk_rt_frames_reset(void) {
}

void pk_rt_frames_notice_jumps(void) {
}

void pk_rt_frames_finish(void) {
}

void pk_rt_frames_stop(void) {
}

#endif
