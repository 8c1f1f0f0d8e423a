/* Sorts the regions, makes equal ranges one, and sweeps over them with a stack of those that are active. The
 * rules for odd cases are llvm-cov's, as its JSON shows every segment. */
#include "coverage/segments.h"

#include "coverage/exclusions.h"

/* ---- Sorting and combining ---- */

static struct pk_cov_range range_of(const struct pk_cov_region *region) {
    return (struct pk_cov_range){pk_cov_start(region->span), pk_cov_end(region->span), region->count,
                                 region->kind};
}

/* By start, with the longer first. */
static int compare_ranges(const void *left, const void *right) {
    const struct pk_cov_range *a = left, *b = right;
    return a->start != b->start ? PK_ORDER(a->start, b->start) : PK_ORDER(b->end, a->end);
}

/* Of equal ranges only those of the lowest kind count. A macro that is just another macro has both a code
 * region and an expansion there, and must not count twice. */
static void combine(struct pk_cov_range *sum, const struct pk_cov_range *more) {
    bool overflowed;
    if (more->kind == sum->kind) sum->count = pk_add_saturating(sum->count, more->count, &overflowed);
    if (more->kind < sum->kind) *sum = *more;
}

/* An insertion sort, for as long as that proves quick. */
static void sort_nearly_sorted(struct pk_cov_range *ranges, size_t n) {
    size_t n_moves = 0;
    for (size_t i = 1; i < n; i++) {
        if (compare_ranges(&ranges[i - 1], &ranges[i]) <= 0) continue;
        struct pk_cov_range moved = ranges[i];
        size_t to = i;
        for (; to > 0 && compare_ranges(&ranges[to - 1], &moved) > 0; to--) ranges[to] = ranges[to - 1];
        ranges[to] = moved;
        n_moves += i - to;
        if (n_moves > 8 * n) {
            qsort(ranges, n, sizeof *ranges, compare_ranges);
            return;
        }
    }
}

static void combine_neighbours(struct pk_cov_flattener *f) {
    struct pk_cov_range *ranges = f->ranges.items;
    size_t n_kept = 0;
    for (size_t i = 0; i < f->ranges.count; i++) {
        if (n_kept && ranges[n_kept - 1].start == ranges[i].start && ranges[n_kept - 1].end == ranges[i].end)
            combine(&ranges[n_kept - 1], &ranges[i]);
        else
            ranges[n_kept++] = ranges[i];
    }
    f->ranges.count = n_kept;
}

/* ---- The sweep ---- */

static struct pk_cov_segment *append(pk_cov_segments *segments, uint64_t position) {
    struct pk_cov_segment *segment = &segments->items[segments->count++];
    *segment = (struct pk_cov_segment){.line = (uint32_t)(position >> 32), .column = (uint32_t)position};
    return segment;
}

static PK_ALWAYS_INLINE void show_range(pk_cov_segments *segments, const struct pk_cov_range *range,
                                        uint64_t position, bool is_entry) {
    bool has_count = range->kind != PK_COV_SKIPPED;
    if (!is_entry && segments->count) {
        const struct pk_cov_segment *last = &segments->items[segments->count - 1];
        if (!last->is_region_entry && last->has_count == has_count && last->count == range->count) return;
    }
    struct pk_cov_segment *segment = append(segments, position);
    segment->is_region_entry = is_entry;
    segment->has_count = has_count;
    segment->count = has_count ? range->count : 0;
    segment->is_gap = range->kind == PK_COV_GAP;
}

/* Ends the active ranges that do not reach past `position`. Where one ends, the count becomes that of the
 * innermost among those that end next; after the last, that of the innermost which goes on. The stack is
 * kept in falling order of ends, so the ranges to end are at its top. */
static void end_ranges(struct pk_cov_flattener *f, uint64_t position) {
    const struct pk_cov_range **active = f->active.items;
    size_t n = f->active.count;
    while (n && active[n - 1]->end <= position) {
        uint64_t end = active[n - 1]->end;
        while (n && active[n - 1]->end == end) n--;
        if (end == position) break;
        if (n == 0) {
            append(&f->segments, end);
            break;
        }
        const struct pk_cov_range *uncovered = active[n - 1];
        if (uncovered->end > position && f->has_overlaps)
            for (size_t i = 0; i < n; i++) uncovered = PK_MAX(uncovered, active[i]);
        show_range(&f->segments, uncovered, end, false);
    }
    f->active.count = n;
}

static void activate(struct pk_cov_flattener *f, const struct pk_cov_range *range) {
    const struct pk_cov_range **active = f->active.items;
    if (f->active.count == 0) f->has_overlaps = false;
    size_t to = f->active.count++;
    for (; to > 0 && active[to - 1]->end < range->end; to--) {
        active[to] = active[to - 1];
        f->has_overlaps = true;
    }
    active[to] = range;
}

/* An empty range never becomes active. It shows the count around it. */
static void show_empty_range(struct pk_cov_flattener *f, const struct pk_cov_range *range, bool is_last) {
    const struct pk_cov_range *around = NULL;
    for (size_t i = 0; i < f->active.count; i++)
        if (!around || f->active.items[i] > around) around = f->active.items[i];
    if (!is_last && range->kind != PK_COV_SKIPPED) {
        show_range(&f->segments, around ? around : range, range->start, range->kind != PK_COV_GAP);
        return;
    }
    append(&f->segments, range->start)->is_region_entry = range->kind != PK_COV_GAP;
    if (around) show_range(&f->segments, around, range->start, false);
}

static bool sweep(struct pk_cov_flattener *f) {
    const struct pk_cov_range *ranges = f->ranges.items;
    size_t n = f->ranges.count;
    f->segments.count = f->active.count = 0;
    if (!pk_vec_reserve(&f->segments, 2 * n) || !pk_vec_reserve(&f->active, n)) return false;
    for (size_t i = 0; i < n; i++) {
        const struct pk_cov_range *range = &ranges[i];
        end_ranges(f, range->start);
        if (range->start == range->end) {
            show_empty_range(f, range, i + 1 == n);
            continue;
        }
        if (i + 1 == n || ranges[i + 1].start != range->start)
            show_range(&f->segments, range, range->start, range->kind != PK_COV_GAP);
        activate(f, range);
    }
    end_ranges(f, UINT64_MAX);
    return true;
}

/* ---- Excluded lines ---- */

/* Makes each stretch of excluded lines look like text that the preprocessor skipped. */
static bool cut_excluded_lines(struct pk_cov_flattener *f, const struct pk_cov_source *source) {
    const struct pk_cov_segment *next = f->segments.items, *end = next + f->segments.count, *current = NULL;
    f->spare.count = 0;
    for (size_t run = pk_cov_run_after(source, next->line); next < end; run++) {
        uint32_t first_line = run ? source->runs[run - 1].line : 0;
        uint32_t end_line = run < source->n_runs ? source->runs[run].line : UINT32_MAX;
        bool is_excluded = run && source->runs[run - 1].exclusions & PK_COV_EXCLUDES_LINE;
        if (!pk_vec_reserve(&f->spare, (size_t)(end - next) + 2)) return false;
        if (is_excluded && current && current->has_count)
            append(&f->spare, pk_cov_position(first_line, 1))->is_region_entry = true;
        for (; next < end && next->line < end_line; current = next++)
            if (!is_excluded) f->spare.items[f->spare.count++] = *next;
        if (is_excluded && current && current->has_count) {
            struct pk_cov_segment *resumed = append(&f->spare, pk_cov_position(end_line - 1, UINT32_MAX));
            resumed->has_count = true;
            resumed->count = current->count;
            resumed->is_gap = current->is_gap;
        }
    }
    pk_cov_segments cut = f->spare;
    f->spare = f->segments;
    f->segments = cut;
    return true;
}

/* ---- Flattening ---- */

bool pk_cov_flatten_gathered(struct pk_cov_flattener *f, const struct pk_cov_source *source) {
    sort_nearly_sorted(f->ranges.items, f->ranges.count);
    combine_neighbours(f);
    if (!sweep(f)) return false;
    return source->n_runs == 0 || f->segments.count == 0 || cut_excluded_lines(f, source);
}

bool pk_cov_flatten_part(struct pk_cov_flattener *f, const struct pk_cov_region *regions, size_t n,
                         const struct pk_cov_source *source) {
    f->ranges.count = 0;
    if (!pk_vec_reserve(&f->ranges, n)) return false;
    for (size_t i = 0; i < n; i++) f->ranges.items[i] = range_of(&regions[i]);
    f->ranges.count = n;
    return pk_cov_flatten_gathered(f, source);
}

void pk_cov_start_gathering(struct pk_cov_flattener *f) {
    f->ranges.count = 0;
    pk_map_deinit(&f->by_place); // clearing it would cost every small file as much as the largest
}

/* The map only spares the sort most repeats. Those that it misses are combined afterwards. */
bool pk_cov_gather_regions(struct pk_cov_flattener *f, const struct pk_cov_region *regions, size_t n) {
    if (!pk_vec_reserve(&f->ranges, n)) return false;
    struct pk_cov_range *ranges = f->ranges.items;
    for (size_t i = 0; ranges && i < n; i++) {
        struct pk_cov_range range = range_of(&regions[i]);
        uint64_t *known = pk_map_at(&f->by_place, range.start ^ range.end << 16);
        if (!known) return false;
        struct pk_cov_range *same = *known ? &ranges[*known - 1] : NULL;
        if (same && same->start == range.start && same->end == range.end) {
            combine(same, &range);
        } else {
            ranges[f->ranges.count++] = range;
            *known = f->ranges.count;
        }
    }
    return true;
}

void pk_cov_flattener_deinit(struct pk_cov_flattener *f) {
    pk_vec_deinit(&f->ranges);
    pk_map_deinit(&f->by_place);
    pk_vec_deinit(&f->active);
    pk_vec_deinit(&f->segments);
    pk_vec_deinit(&f->spare);
}

/* ---- Lines ---- */

/* A line is code if a counted region starts on it, or if one runs into it and it does not open with skipped
 * text. Its count is the largest of the one that runs in and those that start on it, gaps aside. */
static PK_ALWAYS_INLINE void count_line(struct pk_cov_line *line, const struct pk_cov_segment *end) {
    const struct pk_cov_segment *first = line->segments, *segment = first;
    unsigned n_entries = 0;
    uint64_t count = line->wrapped ? line->wrapped->count : 0;
    bool is_code = line->wrapped && line->wrapped->has_count;
    if (first->line == line->number && first->is_region_entry && !first->has_count) is_code = false;
    for (; segment < end && segment->line == line->number; segment++) {
        if (!segment->is_region_entry || !segment->has_count) continue;
        is_code = true;
        if (segment->is_gap) continue;
        n_entries++;
        count = PK_MAX(count, segment->count);
    }
    line->n_segments = (size_t)(segment - first);
    line->is_code = is_code;
    line->has_several_regions = n_entries > 1;
    line->count = is_code ? count : 0;
}

bool pk_cov_next_line(const struct pk_cov_view *view, struct pk_cov_line *line) {
    if (view->n_segments == 0) return false;
    const struct pk_cov_segment *end = view->segments + view->n_segments;
    if (!line->segments) {
        *line = (struct pk_cov_line){.number = view->segments->line, .segments = view->segments};
    } else if (line->segments + line->n_segments == end) {
        return false;
    } else {
        line->number++;
        line->segments += line->n_segments;
        line->wrapped = line->segments - 1;
    }
    count_line(line, end);
    return true;
}

struct pk_cov_tally pk_cov_count_lines(const struct pk_cov_segment *segments, size_t n) {
    struct pk_cov_tally tally = {0};
    for (size_t i = 0; i < n;) {
        struct pk_cov_line line = {
            .number = segments[i].line, .segments = &segments[i], .wrapped = i ? &segments[i - 1] : NULL};
        count_line(&line, segments + n);
        tally.count += line.is_code;
        tally.covered += line.count > 0;
        if (line.wrapped && line.wrapped->has_count) {
            uint32_t n_between = line.number - line.wrapped->line - 1;
            tally.count += n_between;
            if (line.wrapped->count) tally.covered += n_between;
        }
        i += line.n_segments;
    }
    return tally;
}
