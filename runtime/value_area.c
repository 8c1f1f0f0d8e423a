/* Value data that is valid at every instant, with no empty slots for a reader to see.
 *
 * A new value shifts the entries after it, which no single store can do. But readers find a block by
 * adding up the total sizes of those before it, and skip what a block does not use. So each block has two
 * copies, and the total size of the block before it selects one. The first block comes straight after
 * the symbols, so those have two copies as well, and a padding word in the header selects:
 *
 *     tag, symbols, block 0 | tag, symbols, block 0 | block 1 | block 1 | ... | directory
 *
 * The last block's total size reaches to the end of the profile. To give blocks more room, a whole new area
 * is written before or after the present one, where readers do not look, and the header is pointed at it.
 * A module without value sites has just one tag and one copy of the symbols. */
#include "value_area.h"

#include "core/value_block.h"
#include "files.h"

/* Offsets here are from the start of the profile. */
struct tag {
    uint64_t start, size, n_blocks;
};

/* The directory is sorted by record. Offsets here are from the start of the area. */
struct place {
    uint32_t record, size, at[2];
    uint32_t current; /* which copy the chain of total sizes selects; a kill can leave this behind */
};

struct area {
    struct pk_rt_view view;
    struct tag tag;
    struct place *places;
    uint64_t symbols_at;
};

static uint64_t directory_size(uint64_t n_blocks) {
    return pk_rt_round_up(n_blocks * sizeof(struct place), 8);
}

/* Anyone can write to the file at any time, so every use of it checks its bounds afresh. */
static bool open_area(struct area *area, struct pk_rt_view view) {
    struct pk_rt_profile profile;
    if (!view.start || !pk_rt_profile_parse(&profile, view.start, view.size)) return false;
    area->view = view;
    area->symbols_at = profile.shape.symbols_at;
    if (area->symbols_at < sizeof area->tag) return false;
    memcpy(&area->tag, view.start + area->symbols_at - sizeof area->tag, sizeof area->tag);
    const struct tag *tag = &area->tag;
    if (tag->start > view.size || tag->size > view.size - tag->start || (tag->start | tag->size) % 8 ||
        tag->n_blocks > pk_rt_module.n_records || directory_size(tag->n_blocks) > tag->size)
        return false;
    area->places = (void *)(view.start + tag->start + tag->size - directory_size(tag->n_blocks));
    return true;
}

/* The current or the spare copy of a block, or NULL. */
static uint8_t *copy_of(const struct area *area, size_t index, bool spare) {
    struct place place = area->places[index];
    uint64_t at = place.at[(place.current ^ spare) & 1];
    if (at % 8 || place.size < 8 || at + place.size > area->tag.size) return NULL;
    return area->view.start + area->tag.start + at;
}

static bool find_in(const struct area *area, size_t record, struct pk_rt_copies *copies) {
    size_t low = 0, high = (size_t)area->tag.n_blocks;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (area->places[middle].record < record)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == area->tag.n_blocks || area->places[low].record != record) return false;
    *copies = (struct pk_rt_copies){copy_of(area, low, false), copy_of(area, low, true),
                                    area->places[low].size, low};
    return copies->current && copies->spare && copies->size >= pk_rt_block_empty_size(pk_rt_record(record));
}

bool pk_rt_area_find(struct pk_rt_view view, size_t record, struct pk_rt_copies *copies) {
    struct area area;
    return open_area(&area, view) && find_in(&area, record, copies);
}

static void chain(uint8_t *block, const uint8_t *next) {
    if (block && next) __atomic_store_n((uint32_t *)block, (uint32_t)(next - block), __ATOMIC_RELEASE);
}

static void select_symbols(const struct area *area, uint64_t symbols_at) {
    const struct pk_raw_header_format *fields = &pk_rt_module.format->header;
    uint8_t field =
        fields->padding_after_bitmaps ? fields->padding_after_bitmaps : fields->padding_after_counters;
    uint64_t *padding = (void *)(area->view.start + field);
    __atomic_store_n(padding, *padding + symbols_at - area->symbols_at, __ATOMIC_RELEASE);
}

void pk_rt_area_select(struct pk_rt_view view, uint64_t symbols_at) {
    struct area area;
    if (open_area(&area, view)) select_symbols(&area, symbols_at);
}

void pk_rt_area_flip(struct pk_rt_view view, const struct pk_rt_copies *copies) {
    struct area area;
    size_t i = copies->index;
    if (!open_area(&area, view) || i >= area.tag.n_blocks) return;
    chain(copies->spare, i + 1 < area.tag.n_blocks ? copy_of(&area, i + 1, false) : view.start + view.size);
    if (i > 0)
        chain(copy_of(&area, i - 1, false), copies->spare);
    else
        select_symbols(&area, (uint64_t)(copies->spare - view.start) - pk_rt_image_symbols_size());
    area.places[i].current ^= 1;
}

void pk_rt_area_cover(struct pk_rt_view view) {
    struct area area;
    if (open_area(&area, view) && area.tag.n_blocks)
        chain(copy_of(&area, (size_t)area.tag.n_blocks - 1, false), view.start + view.size);
}

/* The first record from `record` on that has a block, or the number of records. */
static size_t next_with_sites(size_t record) {
    if (!pk_rt_module_totals()->n_sites) return pk_rt_module.n_records;
    while (record < pk_rt_module.n_records && !pk_rt_record_all_sites(pk_rt_record(record))) record++;
    return record;
}

/* A block keeps the room it has. One that lacks room gets twice what it needs, so growth is rare. */
static uint32_t planned_size(const struct pk_rt_area_plan *plan, size_t index) {
    enum {
        EXTRA_ENTRIES = 2,
        MEMOP_BUCKETS = 22
    };
    const uint8_t *record = pk_rt_record(index);
    size_t empty_size = pk_rt_block_empty_size(record), n_sites = pk_rt_record_all_sites(record);
    size_t n_memops = pk_rt_record_sites(record, PK_RT_MEMOP_SIZE);
    size_t room = EXTRA_ENTRIES + (n_sites - n_memops) * plan->entries_per_site +
                  n_memops * pk_rt_min(plan->entries_per_site, MEMOP_BUCKETS);
    struct pk_rt_copies old;
    if (pk_rt_area_find(plan->old, index, &old)) room = (old.size - empty_size) / PK_RT_ENTRY_SIZE;
    size_t demand = plan->demand(index);
    if (demand > room) room = pk_rt_min(2 * demand, n_sites * PK_RT_MAX_SITE_ENTRIES);
    return (uint32_t)(empty_size + room * PK_RT_ENTRY_SIZE);
}

static uint64_t prefix_size(void) {
    return sizeof(struct tag) + pk_rt_image_symbols_size();
}

struct pk_rt_area_plan pk_rt_area_plan(struct pk_rt_view old, pk_rt_demand *demand) {
    // Small programs get room for all that a site can hold; large ones share this many entries.
    enum {
        ENTRIES_TO_SHARE = 4096,
        FEWEST_PER_SITE = 2
    };
    struct pk_rt_area_plan plan = {.old = old, .demand = demand, .size = prefix_size()};
    size_t n_sites = pk_rt_module_totals()->n_sites, n_records = pk_rt_module.n_records;
    if (!n_sites) return plan;
    plan.entries_per_site =
        pk_rt_max(FEWEST_PER_SITE, pk_rt_min(ENTRIES_TO_SHARE / n_sites, PK_RT_MAX_SITE_ENTRIES));
    for (size_t i = next_with_sites(0); i < n_records; i = next_with_sites(i + 1)) {
        plan.n_blocks++;
        plan.size += 2 * (uint64_t)planned_size(&plan, i);
    }
    plan.size += prefix_size() + directory_size(plan.n_blocks);
    return plan;
}

uint64_t pk_rt_area_free_place(const struct pk_rt_area_plan *plan, uint64_t front) {
    struct area area;
    if (!open_area(&area, plan->old)) return plan->old.size;
    return front + plan->size <= area.tag.start ? front : area.tag.start + area.tag.size;
}

static void put_prefix(struct pk_rt_sink *sink, const struct tag *tag) {
    pk_rt_sink_put(sink, tag, sizeof *tag);
    pk_rt_image_put_symbols(sink);
}

/* The old profile's block, or else an empty one. */
static void put_block(struct pk_rt_sink *sink, const struct pk_rt_area_plan *plan, size_t index,
                      uint32_t total_size) {
    pk_rt_sink_put(sink, &total_size, sizeof total_size);
    struct pk_rt_copies old;
    if (pk_rt_area_find(plan->old, index, &old)) {
        pk_rt_sink_put(sink, old.current + sizeof total_size, old.size - sizeof total_size);
        return;
    }
    static uint8_t empty[8 + (PK_RT_VTABLE + 1) * (8 + UINT16_MAX + 1)];
    struct pk_rt_block_writer writer = pk_rt_block_begin(empty, pk_rt_record(index));
    pk_rt_sink_put(sink, empty + sizeof total_size, pk_rt_block_end(&writer) - sizeof total_size);
}

/* The place of the block after `place`; give it a zeroed one to get the first. */
static struct place next_place(const struct pk_rt_area_plan *plan, struct place place) {
    bool is_first = !place.size;
    uint32_t prefix = is_first ? (uint32_t)prefix_size() : 0;
    struct place next = {.record = (uint32_t)next_with_sites(is_first ? 0 : place.record + 1)};
    next.size = planned_size(plan, next.record);
    next.at[0] = place.at[1] + place.size + prefix;
    next.at[1] = next.at[0] + next.size + prefix;
    return next;
}

uint64_t pk_rt_area_put(struct pk_rt_sink *sink, const struct pk_rt_area_plan *plan, uint64_t profile_size) {
    struct tag tag = {sink->position, plan->size, plan->n_blocks};
    put_prefix(sink, &tag);
    struct place place = {0};
    for (uint64_t i = 0; i < plan->n_blocks; i++) {
        place = next_place(plan, place);
        uint64_t end = tag.start + place.at[1] + place.size;
        put_block(sink, plan, place.record,
                  (uint32_t)((i + 1 < plan->n_blocks ? end : profile_size) - sink->position));
        if (i == 0) {
            pk_rt_sink_fill_to(sink, tag.start + place.at[0] + place.size, 0);
            put_prefix(sink, &tag);
        }
        pk_rt_sink_fill_to(sink, end, 0);
    }
    place = (struct place){0};
    for (uint64_t i = 0; i < plan->n_blocks; i++) {
        place = next_place(plan, place);
        pk_rt_sink_put(sink, &place, sizeof place);
    }
    pk_rt_sink_fill_to(sink, tag.start + tag.size, 0);
    return tag.start + sizeof tag;
}

static bool prefix_is_intact(const struct area *area, uint64_t at) {
    if (at + prefix_size() > area->view.size) return false;
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_comparison, .memory = area->view.start, .position = at};
    put_prefix(&sink, &area->tag);
    return !sink.failed;
}

/* Checks the directory against the way that next_place lays blocks out. */
static bool directory_is_intact(const struct area *area) {
    uint64_t end = 0;
    size_t record = next_with_sites(0);
    for (size_t i = 0; i < area->tag.n_blocks; i++, record = next_with_sites(record + 1)) {
        struct place place = area->places[i];
        uint64_t prefix = i ? 0 : prefix_size();
        if (record == pk_rt_module.n_records || place.record != record || place.size % 8 ||
            place.at[0] != end + prefix || place.at[1] != place.at[0] + prefix + place.size)
            return false;
        if (i == 0 && !prefix_is_intact(area, area->tag.start + place.at[1] - prefix)) return false;
        end = (uint64_t)place.at[1] + place.size;
    }
    return record == pk_rt_module.n_records && end + directory_size(area->tag.n_blocks) <= area->tag.size;
}

bool pk_rt_area_verify(struct pk_rt_view view, uint64_t front) {
    struct area area;
    if (!open_area(&area, view) || area.tag.start < front || !prefix_is_intact(&area, area.tag.start) ||
        !directory_is_intact(&area))
        return false;
    if (!area.tag.n_blocks) return area.symbols_at == area.tag.start + sizeof area.tag;
    uint64_t at = area.symbols_at + pk_rt_image_symbols_size() - area.tag.start;
    for (struct place *place = area.places; place < area.places + area.tag.n_blocks; place++) {
        if (at != place->at[0] && at != place->at[1]) return false;
        uint32_t current = at == place->at[1];
        if (place->current != current) place->current = current;
        const uint8_t *block = view.start + area.tag.start + at;
        if (!pk_rt_block_read(block, place->size, pk_rt_record(place->record), NULL, NULL)) return false;
        at += pk_rt_load32(block);
    }
    if (area.tag.start + at != view.size) pk_rt_area_cover(view);
    return true;
}
