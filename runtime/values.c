/* Mirroring the value tables in the file.
 *
 * Memory holds the truth. When a function is first hit, the entries of earlier runs are loaded from its
 * block; when it gains an entry, the block is written anew (see value_area.c). Between those times each
 * entry points at its count in the file. A lone thread bumps that on every hit. With more threads the
 * pointer is safe only under the lock, so it is updated each time the count has grown by a 64th.
 *
 * A block that is too small holds the permanent entries and the largest of the rest, until the next
 * write gives it more room. */
#include "values.h"

#include "address.h"
#include "core/value_block.h"

PK_RT_HOT static struct pk_rt_view view;

#define FOR_EACH_FUNCTION(function)                                                                          \
    for (struct pk_rt_function *function = pk_rt_functions(); function; (function) = (function)->next)

#define FOR_EACH_ENTRY(entry, function)                                                                      \
    for (uint32_t site_ = 0; site_ < (function)->n_sites; site_++)                                           \
        for (struct pk_rt_entry *entry = (function)->sites[site_].first; entry; (entry) = (entry)->next)

static bool is_mirrored(const struct pk_rt_entry *entry) {
    return entry->mirror != 0;
}

static void schedule_sync(struct pk_rt_entry *entry, uint64_t count) {
    uint64_t step = is_mirrored(entry) ? (count - entry->base) / 64 : count;
    __atomic_store_n(&entry->next_sync, count + pk_rt_max(step, 1), __ATOMIC_RELAXED);
}

static void drop_mirrors(struct pk_rt_function *function) {
    FOR_EACH_ENTRY(entry, function) entry->mirror = 0;
}

static uint64_t stable_value(const struct pk_rt_site *site, unsigned kind, const struct pk_rt_entry *entry) {
    return entry == site->other ? 0 : pk_rt_address_encode(kind, entry->value);
}

/* Which entries get into a block. Those without a base go by the bit length of their count. */
struct admission {
    size_t room;        /* for entries without a base */
    unsigned tied_bits; /* longer counts all fit */
    size_t room_for_tied;
};

static unsigned bit_length(uint64_t count) {
    return count ? 64 - (unsigned)__builtin_clzll(count) : 0;
}

static struct admission plan_admission(const struct pk_rt_function *function, size_t room) {
    size_t n_of_length[65] = {0};
    FOR_EACH_ENTRY(entry, function) {
        if (!entry->base)
            n_of_length[bit_length(pk_rt_entry_count(entry))]++;
        else if (room)
            room--;
    }
    struct admission admission = {.room = room, .tied_bits = 64, .room_for_tied = room};
    while (admission.tied_bits && n_of_length[admission.tied_bits] < admission.room_for_tied)
        admission.room_for_tied -= n_of_length[admission.tied_bits--];
    return admission;
}

static bool admit(struct admission *admission, uint64_t count) {
    unsigned bits = bit_length(count);
    if (!admission->room || bits < admission->tied_bits) return false;
    if (bits == admission->tied_bits) {
        if (!admission->room_for_tied) return false;
        admission->room_for_tied--;
    }
    admission->room--;
    return true;
}

/* Rewrites a function's block: with all its counts, or only the permanent part. False if some are left
 * out. */
static bool publish(struct pk_rt_function *function, bool base_only) {
    struct pk_rt_copies copies;
    function->n_postponed = 0;
    if (!pk_rt_area_find(view, function->record, &copies)) {
        drop_mirrors(function);
        return true; // more room would not help
    }
    const uint8_t *record = pk_rt_record(function->record);
    size_t room = (copies.size - pk_rt_block_empty_size(record)) / PK_RT_ENTRY_SIZE;
    struct admission admission = plan_admission(function, room);
    function->least_wanted = admission.tied_bits ? UINT64_C(2) << (admission.tied_bits - 1) : 0;

    pk_rt_area_announce_change(view);
    bool is_complete = true;
    struct pk_rt_block_writer writer = pk_rt_block_begin(copies.spare, record);
    for (const struct pk_rt_site *site = function->sites; site < function->sites + function->n_sites;
         site++) {
        pk_rt_block_next_site(&writer);
        for (struct pk_rt_entry *entry = site->first; entry; entry = entry->next) {
            uint64_t count = base_only ? entry->base : pk_rt_entry_count(entry);
            entry->mirror = 0;
            if (count && room && (entry->base || admit(&admission, count))) {
                uint64_t value = stable_value(site, writer.next_kind - 1, entry);
                entry->mirror =
                    (uintptr_t)pk_rt_block_add(&writer, value, count) - (uintptr_t)&pk_rt_no_mirror;
                room--;
            } else if (count) {
                is_complete = false;
            }
            schedule_sync(entry, count);
        }
    }
    pk_rt_block_end(&writer);
    pk_rt_area_flip(view, &copies);
    return is_complete;
}

/* Rewriting a block for each new entry is quadratic, so a huge function lets a few wait. */
static bool is_time_to_publish(struct pk_rt_function *function) {
    enum {
        STEPS_PER_REASON = 4096
    };
    return (uint64_t)++function->n_postponed * STEPS_PER_REASON >= function->n_entries + function->n_sites;
}

void pk_rt_values_copy_count(struct pk_rt_entry *entry) {
    bool has_interrupted_another = pk_rt_value_index.is_storing;
    uint64_t *mirror = pk_rt_mirror_at(pk_rt_store_begin(entry));
    uint64_t count = pk_rt_entry_count(entry);
    schedule_sync(entry, count);
    __atomic_store_n(mirror, count, __ATOMIC_RELAXED);
    pk_rt_store_end(has_interrupted_another);
}

void pk_rt_values_sync(struct pk_rt_function *function, struct pk_rt_entry *entry) {
    pk_rt_values_copy_count(entry);
    bool wants_place =
        !is_mirrored(entry) && view.start && pk_rt_entry_count(entry) >= function->least_wanted;
    if (wants_place && is_time_to_publish(function)) publish(function, false);
}

bool pk_rt_values_call_off_store(void) {
    if (!pk_rt_value_index.is_storing) return false;
    pk_rt_value_index.is_storing = false;
    return view.start != NULL;
}

static void load_entry(void *context, unsigned kind, uint32_t site, uint64_t stable, uint64_t count) {
    uint64_t value;
    enum pk_rt_eviction eviction; // the block is rewritten after loading in any case
    struct pk_rt_entry *entry = pk_rt_address_decode(kind, stable, &value)
                                    ? pk_rt_site_entry(context, site, value, &eviction)
                                    : pk_rt_site_other(context, site);
    if (!entry) return;
    pk_rt_entry_add(entry, count);
    entry->base += count;
}

static void load(struct pk_rt_function *function) {
    struct pk_rt_copies copies;
    if (pk_rt_area_find(view, function->record, &copies))
        pk_rt_block_read(copies.current, copies.size, pk_rt_record(function->record), load_entry, function);
}

/* A site with too many values evicts without end. Doing that in place keeps the block's structure still,
 * for the sake of those who read the file meanwhile. */
static void sync_eviction(struct pk_rt_function *function, uint32_t site, struct pk_rt_entry *entry) {
    if (is_mirrored(entry)) {
        unsigned kind = pk_rt_site_kind(pk_rt_record(function->record), site);
        __atomic_store_n(pk_rt_mirror_of(entry), pk_rt_entry_count(entry), __ATOMIC_RELAXED);
        __atomic_store_n(pk_rt_mirror_of(entry) - 1, pk_rt_address_encode(kind, entry->value),
                         __ATOMIC_RELEASE);
    }
    pk_rt_values_sync(function, function->sites[site].other);
}

void pk_rt_values_add(size_t record, uint32_t site, const uint64_t *value, uint64_t count) {
    struct pk_rt_function *function = pk_rt_function_find(record);
    bool is_first_hit = !function;
    if (!function && (function = pk_rt_function_new(record))) load(function);
    if (!function || site >= function->n_sites) return;
    enum pk_rt_eviction eviction = PK_RT_NOBODY_EVICTED;
    struct pk_rt_entry *entry =
        value ? pk_rt_site_entry(function, site, *value, &eviction) : pk_rt_site_other(function, site);
    if (!entry) return;
    pk_rt_entry_add(entry, count);
    if (is_first_hit || eviction == PK_RT_PERMANENT_EVICTED) {
        publish(function, false);
        return;
    }
    if (eviction) sync_eviction(function, site, entry);
    pk_rt_values_sync(function, entry);
}

void pk_rt_values_attach(struct pk_rt_view next) {
    FOR_EACH_FUNCTION(function) {
        publish(function, true);
        drop_mirrors(function);
        FOR_EACH_ENTRY(entry, function) {
            pk_rt_entry_add(entry, -entry->base);
            entry->base = 0;
        }
    }
    view = next;
    FOR_EACH_FUNCTION(function) {
        load(function);
        publish(function, false);
    }
}

void pk_rt_values_abandon(void) {
    FOR_EACH_FUNCTION(function) drop_mirrors(function);
    view = (struct pk_rt_view){0};
}

void pk_rt_values_follow(struct pk_rt_view moved) {
    view = moved;
    pk_rt_values_publish();
}

void pk_rt_values_disown(void) {
    view = (struct pk_rt_view){0};
    PK_RT_UPDATE(pk_rt_value_index.is_storing, false);
    pk_rt_tables_disown();
    pk_rt_values_drop_backlog();
}

/* Stores every count in its mirror. False if one has none. */
static bool refresh(const struct pk_rt_function *function) {
    FOR_EACH_ENTRY(entry, function) {
        uint64_t count = pk_rt_entry_count(entry);
        if (count && !is_mirrored(entry)) return false;
        if (*pk_rt_mirror_of(entry) != count)
            __atomic_store_n(pk_rt_mirror_of(entry), count, __ATOMIC_RELAXED);
    }
    return true;
}

bool pk_rt_values_publish(void) {
    bool is_complete = true;
    FOR_EACH_FUNCTION(function) is_complete &= refresh(function) || publish(function, false);
    return is_complete;
}

void pk_rt_values_commit(void) {
    FOR_EACH_FUNCTION(function) {
        FOR_EACH_ENTRY(entry, function) {
            if (!is_mirrored(entry)) continue;
            uint64_t count = pk_rt_entry_count(entry);
            __atomic_store_n(pk_rt_mirror_of(entry), count, __ATOMIC_RELAXED);
            entry->saved += count - entry->base;
            entry->base = count;
        }
    }
}

void pk_rt_values_repeat_saved(void) {
    FOR_EACH_FUNCTION(function) {
        FOR_EACH_ENTRY(entry, function) {
            pk_rt_entry_add(entry, entry->saved);
            entry->saved = 0;
        }
    }
}

void pk_rt_values_reset(void) {
    FOR_EACH_FUNCTION(function) {
        FOR_EACH_ENTRY(entry, function) {
            pk_rt_entry_add(entry, entry->base - pk_rt_entry_count(entry));
            entry->saved = entry->head_start = 0;
        }
        publish(function, false);
    }
}

size_t pk_rt_values_demand(size_t record) {
    const struct pk_rt_function *function = pk_rt_function_find(record);
    return function ? function->n_entries : 0;
}

static uint64_t share_of(const struct pk_rt_entry *entry, enum pk_rt_share share) {
    return pk_rt_entry_count(entry) - entry->base + (share == PK_RT_OWN ? entry->saved : 0);
}

static uint64_t entries_size(enum pk_rt_share share, uint64_t least) {
    uint64_t size = 0;
    FOR_EACH_FUNCTION(function) {
        FOR_EACH_ENTRY(entry, function) size += share_of(entry, share) >= least ? PK_RT_ENTRY_SIZE : 0;
    }
    return size;
}

uint64_t pk_rt_values_export_size(enum pk_rt_share share) {
    return pk_rt_all_empty_blocks_size() + entries_size(share, 1);
}

struct export {
    enum pk_rt_share share;
    uint64_t least, room;
};

static size_t export_block(struct export *export, size_t record, uint8_t *out) {
    struct pk_rt_block_writer writer = pk_rt_block_begin(out, pk_rt_record(record));
    const struct pk_rt_function *function = pk_rt_function_find(record);
    for (uint32_t i = 0; function && i < function->n_sites; i++) {
        const struct pk_rt_site *site = &function->sites[i];
        pk_rt_block_next_site(&writer);
        for (struct pk_rt_entry *entry = site->first; entry; entry = entry->next) {
            uint64_t count = share_of(entry, export->share);
            entry->exported = count >= export->least && export->room ? count : 0;
            if (!entry->exported) continue;
            pk_rt_block_add(&writer, stable_value(site, writer.next_kind - 1, entry), count);
            export->room--;
        }
    }
    size_t size = pk_rt_block_end(&writer);
    pk_rt_store32(out, (uint32_t)size);
    return size;
}

void pk_rt_values_export(enum pk_rt_share share, uint8_t *out, uint64_t size) {
    uint64_t spare = size - pk_rt_all_empty_blocks_size();
    struct export export = {.share = share, .least = 1, .room = spare / PK_RT_ENTRY_SIZE};
    while (export.least <= UINT64_MAX / 2 && entries_size(share, export.least) > spare) export.least *= 2;
    uint8_t *end = out + size;
    for (size_t i = 0; i < pk_rt_module.n_records; i++)
        if (pk_rt_record_all_sites(pk_rt_record(i))) out += export_block(&export, i, out);
    memset(out, 0, (size_t)(end - out));
}

void pk_rt_values_settle(void) {
    FOR_EACH_FUNCTION(function) {
        FOR_EACH_ENTRY(entry, function) {
            entry->base += entry->exported;
            entry->saved += entry->exported;
        }
    }
}
