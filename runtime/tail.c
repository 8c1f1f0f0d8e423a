/* See tail.h. */
#include "tail.h"

#include "segment.h"
#include "snapshot.h"
#include "values.h"

/* Where the last profile begins, or the size if that is a segment or the file is damaged. */
static uint64_t find_last(struct pk_rt_view view) {
    uint64_t last = view.size;
    for (uint64_t at = 0; at < view.size;) {
        struct pk_rt_profile profile;
        if (!pk_rt_profile_parse(&profile, view.start + at, view.size - at)) return view.size;
        uint64_t size = pk_rt_segment_extent(&profile, view.size - at);
        if (!size) return view.size;
        last = pk_rt_segment_note(&profile) ? view.size : at;
        at += size;
        while (at < view.size && !view.start[at]) at++; // readers skip zeros between profiles
        if (at % 8) return view.size;
    }
    return last;
}

void pk_rt_tail_take(int fd) {
    struct stat file;
    if (pk_rt_module.version_word & PK_RT_TEMPORAL) return; // one run's trace
    if (!pk_rt_layout_is_consistent() || pk_rt_sys_fstat(fd, &file) != 0 || !file.st_size) return;
    struct pk_rt_view view = {pk_rt_sys_mmap(NULL, (size_t)file.st_size, MAP_SHARED, fd, 0),
                              (uint64_t)file.st_size};
    if (view.start == MAP_FAILED) return;
    uint64_t at = find_last(view), size = view.size - at;
    // It is copied, since counts that have been added cannot be taken back if the file will not shrink.
    uint8_t *copy = size ? pk_rt_pages_new(size) : NULL;
    if (copy) memcpy(copy, view.start + at, size);
    pk_rt_pages_free(view.start, view.size);
    struct pk_rt_profile profile;
    bool is_own = copy && pk_rt_profile_parse_own(&profile, copy, size);
    bool will_fit = is_own && pk_rt_may_write_up_to(at + size + pk_rt_values_export_size(PK_RT_UNSAVED));
    if (will_fit && pk_rt_sys_ftruncate(fd, at) == 0) pk_rt_snapshot_merge(&profile, size);
    pk_rt_pages_free(copy, size);
}
