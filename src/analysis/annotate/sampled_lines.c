/* Source lines of a sample profile. In one copy of a function a line has the largest count of its locations,
 * as each of those counts the runs of some part of the line. The copies are then added up, but for a
 * closure that was inlined on a line of its caller: those are the same runs of the line. */
#include "analysis/annotate/source_lines.h"
#include "analysis/sites.h"

struct placer {
    struct pk_line_counter *counter;
    struct pk_sites sites;
    bool *is_chosen; /* by name */
    size_t n_records, n_unplaced;
    bool may_be_stale; /* a record has no line, and no checksum shows that its function is unchanged */
};

/* False if the site has no line. There must be room for one count. */
static bool place(const struct placer *placer, uint64_t name_hash, uint64_t site, uint64_t count) {
    struct pk_source_place at = pk_sites_find(&placer->sites, name_hash, site);
    struct pk_line_counter *counter = placer->counter;
    if (at.line)
        counter->counts.items[counter->counts.count++] =
            (struct pk_keyed){(uint64_t)at.file << 32 | at.line, count};
    return at.line != 0;
}

static bool keep_largest(struct pk_line_counter *counter, size_t first) {
    struct pk_keyed *counts = counter->counts.items;
    if (counter->counts.count == first) return true;
    if (!pk_sort_keyed(counts + first, counter->counts.count - first)) return false;
    size_t last = first;
    for (size_t i = first + 1; i < counter->counts.count; i++) {
        if (counts[i].key != counts[last].key) counts[++last] = counts[i];
        counts[last].value = PK_MAX(counts[last].value, counts[i].value);
    }
    counter->counts.count = last + 1;
    return true;
}

/* clang's estimate adds up the inlinees of the first location, but a line may hold several calls in a row. */
static uint64_t entries_of(const pk_sample_function *inlinee) {
    struct pk_sample_entries calls = pk_sample_inlinees(inlinee), lines = pk_sample_lines(inlinee);
    bool starts_with_call = calls.count && (lines.count == 0 || calls.items[0].site <= lines.items[0].site);
    if (pk_sample_function_checksum(inlinee) || !starts_with_call)
        return pk_sample_entry_count(inlinee, false);
    uint64_t count = 0;
    for (uint32_t i = 0; i < calls.count && calls.items[i].site == calls.items[0].site; i++) {
        uint64_t of_call = entries_of(calls.items[i].inlinee);
        count = PK_MAX(count, of_call);
    }
    return count;
}

static bool place_own_lines(struct placer *placer, const pk_sample_function *part) {
    struct pk_line_counter *counter = placer->counter;
    uint64_t name_hash = pk_profile_function_of(counter->profile, pk_sample_name_of(part))->name_hash;
    uint64_t checksum = pk_sample_function_checksum(part);
    const struct pk_probe_descriptor *now = pk_sites_descriptor(&placer->sites, name_hash, checksum);
    bool is_stale = now && now->checksum != checksum;
    size_t first = counter->counts.count;
    if (!pk_vec_reserve(&counter->counts,
                        (size_t)pk_sample_lines(part).count + pk_sample_inlinees(part).count))
        return false;
    placer->n_records += pk_sample_lines(part).count;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        bool is_placed = !is_stale && place(placer, name_hash, line->site, line->count);
        if (is_placed || line->count == 0 || pk_site_precedes_function(line->site)) continue;
        placer->n_unplaced++;
        placer->may_be_stale |= !now || is_stale;
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!is_stale) place(placer, name_hash, call->site, entries_of(call->inlinee));
    for (size_t i = first; counter->starts && i < counter->counts.count; i++)
        if (!pk_note_function_line(counter, name_hash, counter->counts.items[i].key)) return false;
    return keep_largest(counter, first);
}

/* Where the counts of a part are, and those of the parts that it is inlined in. */
struct placed {
    uint32_t name;
    size_t first, count;
    const struct placed *caller;
};

/* Leaves the count to the outermost caller that has the line. An inlined recursion does run its lines
 * again. */
static void yield_to_caller(struct pk_keyed *counts, const struct placed *part, struct pk_keyed *line) {
    struct pk_keyed *outermost = NULL;
    for (const struct placed *caller = part->caller; caller && caller->name != part->name;
         caller = caller->caller) {
        size_t at = pk_keyed_seek(counts + caller->first, caller->count, line->key);
        if (at < caller->count && counts[caller->first + at].key == line->key)
            outermost = &counts[caller->first + at];
    }
    if (!outermost) return;
    outermost->value = PK_MAX(outermost->value, line->value);
    line->value = 0;
}

static bool place_part(struct placer *placer, const pk_sample_function *part, const struct placed *caller,
                       bool is_chosen) {
    struct pk_line_counter *counter = placer->counter;
    struct placed placed = {
        .name = pk_sample_name_of(part), .first = counter->counts.count, .caller = caller};
    is_chosen |= placer->is_chosen[placed.name];
    if (is_chosen && !place_own_lines(placer, part)) return false;
    placed.count = counter->counts.count - placed.first;
    for (size_t i = placed.first; i < counter->counts.count; i++)
        yield_to_caller(counter->counts.items, &placed, &counter->counts.items[i]);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!pk_sample_is_copy(call->inlinee) && !place_part(placer, call->inlinee, &placed, is_chosen))
            return false;
    return true;
}

static bool place_all(struct placer *placer) {
    struct pk_line_counter *counter = placer->counter;
    const pk_sample_profile *samples = counter->profile->samples;
    placer->is_chosen = calloc(pk_sample_name_count(samples) + 1, sizeof *placer->is_chosen);
    if (!placer->is_chosen) return false;
    for (uint32_t name = 0; name < pk_sample_name_count(samples); name++)
        placer->is_chosen[name] = pk_filter_passes_symbol(&counter->filter, pk_sample_name(samples, name));
    for (size_t i = 0; i < pk_sample_functions_of(samples)->count; i++)
        if (!place_part(placer, pk_sample_functions_of(samples)->items[i], NULL, false)) return false;
    return true;
}

static bool count_samples(struct placer *placer, struct pk_error *err) {
    struct pk_sites *sites = &placer->sites;
    if (!pk_sites_open(sites, placer->counter->profile, &placer->counter->binaries, err)) return false;
    if (!(sites->uses_probes ? pk_sites_read_probes : pk_sites_read_lines)(sites, err)) return false;
    if (!place_all(placer)) return pk_fail_nomem(err);
    return true;
}

bool pk_count_sampled_lines(struct pk_line_counter *counter, struct pk_error *err) {
    struct placer placer = {.counter = counter};
    bool ok = count_samples(&placer, err);
    if (ok && placer.n_unplaced)
        pk_warn(
            counter->warner, PK_ERR_LOSS, "%s: %s of %s records have no line in it; %s",
            pk_binaries_name(&counter->binaries).text, pk_grouped(placer.n_unplaced).text,
            pk_grouped(placer.n_records).text,
            placer.may_be_stale
                ? "`profkit check` tells which are stale"
                : "their functions are unchanged, but their code was optimised away or compiled without -g");
    *counter->paths = placer.sites.files;
    placer.sites.files = (struct pk_interner){0};
    pk_sites_deinit(&placer.sites);
    free(placer.is_chosen);
    return ok;
}
