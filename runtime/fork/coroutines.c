/* A suspended coroutine is as open as a function on the stack (see frames.c), but nothing shows it at the
 * fork. It shows afterwards, as a function that has counted without being entered. The first process to go on
 * from the state that the function had at the fork does nothing more. A later one adds the function's counts
 * up to the fork. It cannot tell which others were suspended with this one, so it adds theirs too.
 *
 * An optimised loop that is still running can look the same, with a callee's entries in a register. So can a
 * Rust closure, whose first counter need not count its entries. Where either may be so, the addition is kept
 * to the one function. Rust alone needs none of this, since rustc gives the code after each `await` a counter
 * of its own. */
#include "coroutines.h"

#include "../compiler.h"
#include "../counts.h"
#include "../increments.h"
#include "../process/sandbox.h"
#include "frames.h"

enum {
    GROUP = PK_RT_GROUP_SIZE / sizeof(uint64_t) /* of counters */
};

/* What a counter was at the latest fork. */
struct mark {
    uint64_t total; /* with all that ancestors have counted */
    uint64_t owner; /* the last process that added to that */
    uint64_t own;   /* and that process's own count */
};

PK_RT_HOT static struct {
    bool *has_marks; /* for each group; even reading an untouched page of marks would cost a fault */
    struct mark *marks;
    uint64_t self; /* this process as an owner, or 0 */
    bool must_add_inherited;
} history;

static size_t n_groups(void) {
    return (pk_rt_module.counters.size + PK_RT_GROUP_SIZE - 1) / PK_RT_GROUP_SIZE;
}

static size_t index_size(void) {
    return pk_rt_round_up(n_groups() * sizeof *history.has_marks, sizeof(uint64_t));
}

static size_t memory_size(void) {
    return index_size() + n_groups() * GROUP * sizeof *history.marks;
}

static bool reserve(void) {
    if (history.marks) return true;
    uint8_t *memory = pk_rt_process_share_tickets(pk_rt_process) ? pk_rt_pages_new(memory_size()) : NULL;
    if (!memory) return false;
    history.has_marks = (bool *)memory;
    history.marks = (struct mark *)(memory + index_size());
    return true;
}

static bool has_marks(size_t group) {
    return history.marks && history.has_marks[group];
}

/* With the `own` count of this process. */
static struct mark mark_of(size_t counter) {
    if (!has_marks(counter / GROUP)) return (struct mark){0};
    struct mark mark = history.marks[counter];
    if (mark.owner != history.self) mark.own = 0;
    return mark;
}

static void set_mark(size_t counter, uint64_t total, uint64_t own) {
    if (!history.self)
        history.self = __atomic_add_fetch(&pk_rt_process->tickets->n_owners, 1, __ATOMIC_RELAXED);
    PK_RT_UPDATE(history.has_marks[counter / GROUP], true);
    history.marks[counter] = (struct mark){.total = total, .owner = history.self, .own = own};
}

/* False if the group's own counts and its marks are all zero. */
static bool read_group(size_t group, uint64_t counts[GROUP]) {
    if (pk_rt_region_own_group(&pk_rt_regions[PK_RT_COUNTERS], group * PK_RT_GROUP_SIZE, counts)) return true;
    if (has_marks(group)) memset(counts, 0, PK_RT_GROUP_SIZE);
    return has_marks(group);
}

static void move_marks(void) {
    uint64_t counts[GROUP];
    for (size_t group = 0; group < n_groups(); group++) {
        if (!read_group(group, counts)) continue;
        for (size_t i = 0, counter = group * GROUP; i < GROUP; i++, counter++) {
            struct mark mark = mark_of(counter);
            if (counts[i] == mark.own) continue;
            if (!reserve()) return;
            set_mark(counter, mark.total + counts[i] - mark.own, counts[i]);
        }
    }
}

/* Whether this process is the first to go on from the marks of those counters. */
static bool take_ticket(size_t first, size_t end) {
    uint64_t ticket = (uintptr_t)&history.marks[first];
    bool is_inherited = true;
    for (size_t counter = first; counter < end; counter++) {
        struct mark mark = mark_of(counter);
        ticket = pk_rt_mix(pk_rt_mix(ticket, mark.owner), mark.total);
        is_inherited &= !mark.own;
    }
    if (is_inherited && history.must_add_inherited) return false;
    uint64_t *place = &pk_rt_process->tickets->taken[ticket % PK_RT_N_TICKETS];
    return __atomic_exchange_n(place, ticket, __ATOMIC_RELAXED) != ticket;
}

/* Such a function has nothing that must add up. */
static bool is_only_counter(size_t counter) {
    const uint8_t *record = pk_rt_layout_guess_record(counter * sizeof(uint64_t));
    return record && pk_rt_record_counters(record) == 1;
}

static void add_up_to_fork(size_t first, size_t end) {
    uint64_t *live = (uint64_t *)pk_rt_regions[PK_RT_COUNTERS].live;
    for (size_t counter = first; counter < end; counter++) {
        struct mark mark = mark_of(counter);
        if (!mark.total || pk_rt_frames_have_counter(counter * sizeof *live) || is_only_counter(counter))
            continue;
        __atomic_fetch_add(&live[counter], mark.total, __ATOMIC_RELAXED);
        set_mark(counter, mark.total, mark.own + mark.total);
    }
}

struct search {
    size_t examined_up_to;
    bool has_gone_on, may_be_mistaken, must_add_all;
};

/* For a counter that has changed since the fork. A function's first one counts its entries. */
static void examine_function_of(struct search *search, size_t changed) {
    if (changed < search->examined_up_to) return;
    const uint8_t *record = pk_rt_layout_guess_record(changed * sizeof(uint64_t));
    if (!record || !pk_rt_record_is_sound(record)) return;
    size_t at = pk_rt_record_counters_at(record), entry = at / sizeof(uint64_t);
    search->examined_up_to = entry + pk_rt_record_counters(record);
    bool is_entered = pk_rt_region_own_count(&pk_rt_regions[PK_RT_COUNTERS], at) != mark_of(entry).own;
    if (is_entered || !mark_of(entry).total || pk_rt_frames_have_counter(at)) return;
    search->has_gone_on = true;
    if (take_ticket(entry, search->examined_up_to) || search->must_add_all) return;
    if (!search->may_be_mistaken)
        search->may_be_mistaken = pk_rt_compilers_seen().has_rustc || pk_rt_increments_may_be_unfinished();
    if (search->may_be_mistaken)
        add_up_to_fork(entry, search->examined_up_to);
    else
        search->must_add_all = true;
}

/* Looking a function up touches its record. So that is done only for a change that follows a counter which
 * could be an unchanged first one. */
static struct search search_for_resumed(void) {
    struct search search = {0};
    uint64_t counts[GROUP];
    bool follows_unchanged = false;
    for (size_t group = 0; group < n_groups(); group++) {
        if (!has_marks(group) && !follows_unchanged) continue;
        if (!read_group(group, counts)) continue;
        for (size_t i = 0, counter = group * GROUP; i < GROUP; i++, counter++) {
            struct mark mark = mark_of(counter);
            bool has_changed = counts[i] != mark.own;
            if (has_changed && follows_unchanged) examine_function_of(&search, counter);
            follows_unchanged = !has_changed && (follows_unchanged || mark.total);
        }
    }
    return search;
}

/* Whether some function has gone on. */
static bool make_resumed_add_up(void) {
    if (!history.marks) return false;
    struct search search = search_for_resumed();
    if (search.must_add_all) add_up_to_fork(0, n_groups() * GROUP);
    return search.has_gone_on;
}

void pk_rt_coroutines_notice(void) {
    if (make_resumed_add_up()) move_marks(); // or the next search would find the same
}

void pk_rt_coroutines_mark(void) {
    bool is_rust_alone = pk_rt_compilers_seen().has_rustc && !pk_rt_compilers_seen().has_clang;
    if (!pk_rt_frames_are_followed() || !pk_rt_module.n_records || is_rust_alone) return;
    make_resumed_add_up();
    move_marks();
}

void pk_rt_coroutines_enter_child(bool is_durable) {
    if (!history.marks) return;
    history.self = 0;
    // If a child that took a ticket were lost, a relative's addition would have no match.
    history.must_add_inherited = !is_durable;
}

void pk_rt_coroutines_stand_alone(void) {
    if (history.marks) history.must_add_inherited = true;
}

void pk_rt_coroutines_forget(void) {
    if (!history.marks) return;
    if (!pk_rt_sandbox_is_announced()) pk_rt_pages_free(history.has_marks, memory_size());
    memset(&history, 0, sizeof history);
}
