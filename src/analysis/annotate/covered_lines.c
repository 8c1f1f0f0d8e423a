/* Source lines of front-end instrumentation, as llvm-cov counts them. A line has the largest count among the
 * innermost region that runs into it and the regions that start on it. */
#include "analysis/annotate/coverage_map.h"

/* An outer region comes before those inside it. */
static int compare_regions(const void *first, const void *second) {
    const struct pk_region *a = first, *b = second;
    if (a->path != b->path) return PK_ORDER(a->path, b->path);
    if (a->start != b->start) return PK_ORDER(a->start, b->start);
    return a->end != b->end ? PK_ORDER(b->end, a->end) : PK_ORDER(a->kind, b->kind);
}

static bool start_together(const struct pk_region *a, const struct pk_region *b) {
    return a->path == b->path && a->start == b->start;
}

/* The instances of a template, and the uses of a macro, have the same bounds. */
static void add_up_twins(pk_regions *regions) {
    size_t n_kept = 0;
    for (size_t i = 0; i < regions->count; i++) {
        const struct pk_region *region = &regions->items[i];
        struct pk_region *last = n_kept ? &regions->items[n_kept - 1] : NULL;
        if (region->end <= region->start) continue;
        if (!last || !start_together(last, region) || last->end != region->end)
            regions->items[n_kept++] = *region;
        else if (last->kind == region->kind)
            last->count = pk_weight_sum(last->count, region->count);
    }
    regions->count = n_kept;
}

struct sweep {
    const struct pk_region *next, *end;
    const struct pk_region **open; /* the innermost last; some below it may have ended */
    size_t n_open;
};

/* Opens the regions that start on the line. False if the line has no count. */
static bool count_line(struct sweep *s, uint32_t path, uint64_t line, uint64_t *count) {
    const struct pk_region *around = s->n_open ? s->open[s->n_open - 1] : NULL;
    bool has_count = around && around->kind != PK_REGION_SKIPPED, is_skipped = false, has_code = false;
    *count = has_count ? around->count : 0;
    for (bool is_first = true; s->next < s->end && s->next->path == path && s->next->start >> 32 == line;) {
        const struct pk_region *region = s->open[s->n_open++] = s->next++;
        if (s->next < s->end && start_together(region, s->next)) continue;
        is_skipped |=
            is_first && region->kind == PK_REGION_SKIPPED && (!around || around->end >= region->start);
        is_first = false;
        if (region->kind > PK_REGION_EXPANSION) continue;
        has_code = true;
        *count = PK_MAX(*count, region->count);
    }
    return has_code || (has_count && !is_skipped);
}

static bool sweep_regions(struct pk_line_counter *counter, pk_regions *regions) {
    qsort(regions->items, regions->count, sizeof *regions->items, compare_regions);
    add_up_twins(regions);
    struct sweep s = {regions->items, regions->items + regions->count,
                      calloc(regions->count + 1, sizeof *s.open), 0};
    bool ok = s.open != NULL;
    while (ok && s.next < s.end) {
        uint32_t path = s.next->path;
        uint64_t line = s.next->start >> 32, count;
        do {
            if (count_line(&s, path, line, &count))
                ok = pk_vec_push(&counter->counts, (struct pk_keyed){(uint64_t)path << 32 | line, count});
            line++;
            while (s.n_open && s.open[s.n_open - 1]->end >> 32 < line) s.n_open--;
        } while (ok && s.n_open);
    }
    free(s.open);
    return ok;
}

bool pk_count_covered_lines(struct pk_line_counter *counter, struct pk_error *err) {
    pk_regions regions = {0};
    bool ok = pk_read_regions(counter, &regions, err) &&
              (regions.count == 0 || sweep_regions(counter, &regions) || pk_fail_nomem(err));
    pk_vec_deinit(&regions);
    return ok;
}
