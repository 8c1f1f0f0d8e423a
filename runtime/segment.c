/* Creating, checking and growing a segment:
 *
 *     header, build id, records, note | counters | bitmap | value area
 *
 * where each bar is a page boundary. Every step leaves a profile that LLVM's readers accept, and a file's
 * blocks are reserved before they are mapped, since a full disk would otherwise mean SIGBUS. */
#include "segment.h"

#include "counts.h"
#include "own_file.h"
#include "snapshot.h"

#include <errno.h>

#define NOTE_MAGIC UINT64_C(0x3274696b666f7270) /* "profkit2" */

static uint64_t note_at(uint64_t records_end) {
    return pk_rt_round_up(records_end, 8);
}

struct pk_rt_shape pk_rt_segment_shape(void) {
    size_t page = pk_rt_page_size();
    struct pk_rt_shape shape = {.counters_size = pk_rt_module.counters.size,
                                .bitmap_size = pk_rt_module.bitmap.size};
    shape.counters_at = pk_rt_round_up(note_at(pk_rt_image_records_end()) + sizeof(struct pk_rt_note), page);
    shape.bitmap_at = shape.counters_at + pk_rt_round_up(pk_rt_module.counters.size, page);
    shape.symbols_at = shape.bitmap_at + pk_rt_round_up(pk_rt_module.bitmap.size, page);
    return shape;
}

uint64_t pk_rt_segment_offset(size_t region) {
    struct pk_rt_shape shape = pk_rt_segment_shape();
    return region == PK_RT_COUNTERS ? shape.counters_at : shape.bitmap_at;
}

const struct pk_rt_note *pk_rt_segment_note(const struct pk_rt_profile *profile) {
    const uint8_t *note = profile->start + note_at(profile->records_end);
    bool has_room = note_at(profile->records_end) + sizeof(struct pk_rt_note) <= profile->shape.counters_at;
    return has_room && pk_rt_load64(note) == NOTE_MAGIC ? (const void *)note : NULL;
}

/* A signature rests on the build id, and some builds give every version of a program the same one. */
bool pk_rt_segment_is_own(const struct pk_rt_profile *profile) {
    const struct pk_rt_note *note = pk_rt_segment_note(profile);
    if (!note || note->signature != pk_rt_image_signature()) return false;
    if (note->program_stamp && note->program_stamp == pk_rt_own_file_stamp()) return true;
    if (profile->records_end != pk_rt_image_records_end()) return false;
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_comparison,
                              .memory = (uint8_t *)profile->start,
                              .position = pk_rt_module.format->header.size};
    pk_rt_image_put_records(&sink);
    return !sink.failed;
}

uint64_t pk_rt_segment_extent(const struct pk_rt_profile *profile, uint64_t size) {
    const struct pk_rt_note *note = pk_rt_segment_note(profile);
    uint64_t end = note ? note->size : pk_rt_profile_end(profile, size);
    return end >= profile->values_at && end <= size ? end : 0;
}

enum pk_rt_reservation pk_rt_segment_reserve(int fd, uint64_t offset, uint64_t size) {
    while (pk_rt_sys_fallocate(fd, offset, size) != 0) {
        if (errno == EOPNOTSUPP || errno == ENOSYS || errno == EPERM) return PK_RT_NO_WAY;
        if (errno != EINTR) return PK_RT_NO_ROOM;
    }
    return PK_RT_RESERVED;
}

/* The size changes in one step, so that no reader sees a part of the new space. */
static bool extend(int fd, uint64_t from, uint64_t to) {
    if (!pk_rt_may_write_up_to(to) || pk_rt_sys_ftruncate(fd, to) != 0) return false;
    enum pk_rt_reservation reservation = pk_rt_segment_reserve(fd, from, to - from);
    if (reservation != PK_RT_NO_WAY) return reservation == PK_RT_RESERVED;
    struct pk_rt_file_sink zeros = pk_rt_file_sink(fd, from);
    pk_rt_sink_fill_to(&zeros.sink, to - from, 0);
    return pk_rt_sink_flush(&zeros);
}

uint64_t pk_rt_segment_create(int fd, pk_rt_demand *demand, bool is_named) {
    struct pk_rt_shape shape = pk_rt_segment_shape();
    struct pk_rt_area_plan plan = pk_rt_area_plan((struct pk_rt_view){0}, demand);
    uint64_t size = shape.symbols_at + plan.size;
    struct pk_rt_file_sink file = pk_rt_file_sink(fd, 0);
    if (is_named ? !pk_rt_snapshot_open_gap(&file, size) : !pk_rt_may_write_up_to(size)) return 0;
    file.sink.position = pk_rt_module.format->header.size;
    // Writing zeros reserves blocks too, without placing them: a small file is often deleted before it needs
    // any.
    enum pk_rt_reservation reservation = PK_RT_NO_WAY;
    if (size >= PK_RT_LARGE_SEGMENT) reservation = pk_rt_segment_reserve(fd, 0, size);
    if (reservation == PK_RT_NO_ROOM) return 0;

    struct pk_rt_sink *sink = &file.sink;
    struct pk_rt_note note = {.magic = NOTE_MAGIC,
                              .signature = pk_rt_image_signature(),
                              .size = size,
                              .program_stamp = pk_rt_own_file_stamp()};
    pk_rt_image_put_records(sink);
    pk_rt_sink_fill_to(sink, note_at(sink->position), 0);
    pk_rt_sink_put(sink, &note, sizeof note);
    if (pk_rt_regions[PK_RT_COUNTERS].blank) {
        pk_rt_sink_fill_to(sink, shape.counters_at, 0);
        pk_rt_sink_fill_to(sink, shape.counters_at + pk_rt_module.counters.size, 0xff);
    }
    if (reservation == PK_RT_RESERVED) {
        pk_rt_sink_flush(&file);
        sink->position = shape.symbols_at;
    }
    pk_rt_sink_fill_to(sink, shape.symbols_at, 0);
    shape.symbols_at = pk_rt_area_put(sink, &plan, size);
    return pk_rt_snapshot_close_gap(&file, shape) ? size : 0;
}

bool pk_rt_segment_is_intact(struct pk_rt_view view, bool checks_records) {
    struct pk_rt_profile profile;
    if (!pk_rt_profile_parse(&profile, view.start, view.size)) return false;
    struct pk_rt_shape shape = pk_rt_segment_shape();
    uint64_t front = shape.symbols_at;
    shape.symbols_at = profile.shape.symbols_at;
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_comparison, .memory = view.start};
    pk_rt_image_put_header(&sink, shape);
    if (checks_records) pk_rt_image_put_records(&sink);
    return !sink.failed && pk_rt_area_verify(view, front);
}

/* Comparing every record would cost more than all the rest of a short run. Any write changes a file's
 * time, so an unbroken seal shows that nobody has touched it. Decay leaves no such trace, hence the
 * occasional full check. */
bool pk_rt_segment_open(struct pk_rt_view view, const struct stat *file, bool is_trusted) {
    enum {
        CLAIMS_PER_FULL_CHECK = 128
    };
    if (view.size <= pk_rt_segment_shape().symbols_at) return false;
    struct pk_rt_note *note = pk_rt_note_of(view);
    bool is_sealed = note->seal && note->seal == pk_rt_nanoseconds(file->st_mtim);
    bool is_check_due = (note->n_claims + 1) % CLAIMS_PER_FULL_CHECK == 0;
    if ((!is_sealed || is_check_due) && !pk_rt_segment_is_intact(view, is_check_due || !is_trusted))
        return false;
    note->program_stamp = pk_rt_own_file_stamp();
    note->seal = 0;
    note->n_claims++;
    return true;
}

void pk_rt_segment_seal(struct pk_rt_view view, const char *path) {
    struct timespec times[2];
    if (pk_rt_sys_now(&times[0]) != 0) return;
    times[1] = times[0];
    pk_rt_note_of(view)->seal = pk_rt_nanoseconds(times[0]);
    pk_rt_sys_utimensat(path, times);
}

/* The old mapping has the open file that holds the claim, so it must live on in either case. */
static void *map_more(struct pk_rt_view view, int fd, uint64_t size) {
    void *moved = pk_rt_sys_mremap(view.start, view.size, size, NULL);
    return pk_rt_sys_is_refusal((long)moved) ? pk_rt_sys_mmap(NULL, size, MAP_SHARED, fd, 0) : moved;
}

static bool lengthen(struct pk_rt_view *view, int fd, uint64_t size) {
    struct stat file;
    if (pk_rt_sys_fstat(fd, &file) != 0 || (uint64_t)file.st_size != view->size) return false;
    void *moved = extend(fd, view->size, size) ? map_more(*view, fd, size) : MAP_FAILED;
    if (moved == MAP_FAILED) {
        pk_rt_cut(fd, view->size);
        return false;
    }
    *view = (struct pk_rt_view){moved, size};
    pk_rt_note_of(*view)->size = size;
    pk_rt_area_cover(*view);
    return true;
}

bool pk_rt_segment_grow(struct pk_rt_view *view, int fd, pk_rt_demand *demand) {
    struct pk_rt_area_plan plan = pk_rt_area_plan(*view, demand);
    uint64_t start = pk_rt_area_free_place(&plan, pk_rt_segment_shape().symbols_at);
    if (start + plan.size > view->size && !lengthen(view, fd, start + plan.size)) return false;
    plan.old = *view;
    pk_rt_area_announce_change(*view);
    struct pk_rt_sink sink = {.put = pk_rt_sink_to_memory, .memory = view->start, .position = start};
    pk_rt_area_select(*view, pk_rt_area_put(&sink, &plan, view->size));
    return true;
}
