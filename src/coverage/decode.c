/* A function's mapping is a run of ULEB128 numbers:
 *
 *     the number of parts, and for each its index in the unit's paths
 *     the number of expressions, and for each its two operands
 *     for each part, the number of entries, and for each: a head, what its kind adds, and then the line as a
 *     step from the entry before, the column, the number of further lines, and the end column
 *
 * An operand has a tag in its low two bits and an index above them. The tag says zero, counter, difference or
 * sum, so an expression gets its operator from whatever refers to it. A head is an operand, which makes the
 * entry a code region. If its tag is zero, then bit 2 marks an expansion of the part `head >> 3`; without
 * that bit, `head >> 3` is the kind. */
#include "coverage/decode.h"

#include "coverage/coverage.h"

#define MAX_LINE (UINT32_C(1) << 24)
#define GAP_BIT (UINT32_C(1) << 31) /* in the end column */

enum tag {
    TAG_ZERO,
    TAG_COUNTER,
    TAG_DIFFERENCE,
    TAG_SUM,
};

enum stored_kind {
    STORED_CODE = 0,
    STORED_EXPANSION = 1,
    STORED_SKIPPED = 2,
    STORED_BRANCH = 4,    /* adds the operands for true and for false */
    STORED_DECISION = 5,  /* adds the bitmap index and the number of conditions */
    STORED_CONDITION = 6, /* adds a branch's operands; its id, and the next for true and false, plus one */
};

/* Wide enough to tell a count below zero from one near 2^64. */
__extension__ typedef __int128 wide;

struct pk_cov_expression {
    uint64_t operands[2];
    wide values[2];
    enum {
        UNSEEN,
        STARTED,
        EVALUATED
    } state;
};

/* ---- Counts ---- */

/* The operand must not refer to an expression that is not evaluated yet. */
static wide value_of(struct pk_cov_decoder *d, uint64_t operand) {
    uint64_t index = operand >> 2;
    if ((operand & 3) == TAG_ZERO) return 0;
    if ((operand & 3) == TAG_COUNTER) {
        if (index < d->counts->n_counters) return d->counts->counters[index];
        d->problem = PK_COV_OTHER_COUNTERS;
        return 0;
    }
    const wide *values = d->expressions.items[index].values, limit = (wide)1 << 100;
    wide value = (operand & 3) == TAG_SUM ? values[0] + values[1] : values[0] - values[1];
    return PK_MAX(PK_MIN(value, limit), -limit);
}

static bool needs_evaluating(const struct pk_cov_decoder *d, uint64_t operand) {
    return (operand & 3) >= TAG_DIFFERENCE && d->expressions.items[operand >> 2].state != EVALUATED;
}

/* It keeps its own stack, as a long switch statement nests as many sums as it has cases. */
static bool evaluate_expression(struct pk_cov_decoder *d, uint32_t index, struct pk_cursor *c) {
    uint32_t *stack = d->pending.items;
    size_t depth = 0;
    stack[depth++] = index;
    while (depth) {
        struct pk_cov_expression *e = &d->expressions.items[stack[depth - 1]];
        e->state = STARTED;
        uint64_t operand = e->operands[needs_evaluating(d, e->operands[0]) ? 0 : 1];
        if (!needs_evaluating(d, operand)) {
            e->values[0] = value_of(d, e->operands[0]);
            e->values[1] = value_of(d, e->operands[1]);
            e->state = EVALUATED;
            depth--;
        } else if (d->expressions.items[operand >> 2].state == STARTED) {
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a count is defined by itself");
        } else {
            stack[depth++] = (uint32_t)(operand >> 2);
        }
    }
    return true;
}

static bool check_operand(struct pk_cursor *c, uint64_t operand, size_t n_expressions) {
    if ((operand & 3) < TAG_DIFFERENCE || operand >> 2 < n_expressions) return true;
    return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a count refers to a missing expression");
}

static uint64_t count_of_expression(struct pk_cov_decoder *d, uint64_t operand, struct pk_cursor *c) {
    if (!check_operand(c, operand, d->expressions.count)) return 0;
    if (!d->counts->counters) return 0;
    if (needs_evaluating(d, operand) && !evaluate_expression(d, (uint32_t)(operand >> 2), c)) return 0;
    wide value = value_of(d, operand);
    if (value >= 0) return (uint64_t)PK_MIN(value, (wide)UINT64_MAX);
    if (!d->problem) d->problem = PK_COV_BELOW_ZERO;
    return 0;
}

static PK_ALWAYS_INLINE uint64_t count_of(struct pk_cov_decoder *d, uint64_t operand, struct pk_cursor *c) {
    if ((operand & 3) == TAG_COUNTER && operand >> 2 < d->counts->n_counters)
        return d->counts->counters[operand >> 2];
    return (operand & 3) == TAG_ZERO ? 0 : count_of_expression(d, operand, c);
}

static bool read_expressions(struct pk_cov_decoder *d, struct pk_cursor *c) {
    size_t n = pk_cov_take_count(c, "the expressions");
    d->expressions.count = 0;
    if (!pk_vec_reserve(&d->expressions, n) || !pk_vec_reserve(&d->pending, n)) return pk_fail_nomem(c->err);
    for (size_t i = 0; i < n; i++) {
        struct pk_cov_expression *e = &d->expressions.items[d->expressions.count++];
        e->state = UNSEEN;
        for (int side = 0; side < 2; side++) {
            e->operands[side] = pk_cursor_uleb(c, "an expression");
            if (!check_operand(c, e->operands[side], n)) return false;
        }
    }
    return !c->failed;
}

/* ---- Entries ---- */

struct entry {
    uint64_t kind;     /* an enum stored_kind, unless damaged */
    uint64_t operand;  /* of a code region; or the part of an expansion */
    uint64_t added[5]; /* what the kind adds */
    struct pk_cov_span span;
    bool is_gap;
};

/* Usually each has one byte. */
static PK_ALWAYS_INLINE void read_span_numbers(struct pk_cursor *c, uint32_t numbers[4]) {
    uint32_t word = pk_cursor_left(c) >= 4 ? pk_load_le32(c->bytes + c->pos) : UINT32_MAX;
    if (word & 0x80808080) {
        for (int i = 0; i < 4; i++) numbers[i] = (uint32_t)pk_cursor_uleb(c, "a region");
        return;
    }
    for (int i = 0; i < 4; i++) numbers[i] = word >> 8 * i & 0xff;
    c->pos += 4;
}

/* `entry->span.line` holds the line of the entry before. */
static PK_ALWAYS_INLINE bool read_entry(struct pk_cursor *c, struct entry *entry) {
    uint64_t head = pk_cursor_uleb(c, "a region");
    if (head & 3) {
        entry->kind = STORED_CODE;
        entry->operand = head;
    } else if (head & 4) {
        entry->kind = STORED_EXPANSION;
        entry->operand = head >> 3;
    } else {
        static const uint8_t n_added[] = {[STORED_BRANCH] = 2, [STORED_DECISION] = 2, [STORED_CONDITION] = 5};
        entry->kind = head >> 3;
        entry->operand = TAG_ZERO;
        if (entry->kind >= PK_COUNT_OF(n_added) || (entry->kind < STORED_BRANCH && entry->kind & 1))
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a region is of an unknown kind");
        for (size_t i = 0; i < n_added[entry->kind]; i++) entry->added[i] = pk_cursor_uleb(c, "a region");
    }
    uint32_t numbers[4];
    read_span_numbers(c, numbers);
    // Compilers store the steps in 32 bits, so one that goes back a line is near 2^32.
    uint32_t line = entry->span.line + numbers[0], column = numbers[1];
    uint32_t end_line = line + numbers[2], end_column = numbers[3];
    entry->is_gap = end_column & GAP_BIT;
    end_column &= ~GAP_BIT;
    if (column == 0 && end_column == 0) { // whole lines
        column = 1;
        end_column = UINT32_MAX;
    }
    entry->span = (struct pk_cov_span){line, column, end_line, end_column};
    if (pk_cov_start(entry->span) > pk_cov_end(entry->span))
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: a region ends before it starts");
    if (end_line > MAX_LINE)
        return pk_cursor_fail(c, PK_ERR_LIMIT, "a region goes past line %s, which is the limit",
                              pk_grouped(MAX_LINE).text);
    return !c->failed;
}

static bool add_mcdc_entry(struct pk_cov_decoder *d, const struct entry *entry, uint32_t part,
                           struct pk_cursor *c) {
    const uint64_t *added = entry->added;
    struct pk_cov_mcdc_entry mcdc = {
        .span = entry->span, .part = part, .n_regions_before = (uint32_t)d->regions.count};
    bool is_sound;
    if (entry->kind == STORED_DECISION) {
        is_sound = added[0] <= UINT32_MAX && added[1] > 0 && added[1] <= INT16_MAX;
        mcdc.bitmap_index = (uint32_t)added[0];
        mcdc.n_conditions = (uint32_t)added[1];
    } else {
        is_sound = added[2] > 0 && (added[2] | added[3] | added[4]) <= INT16_MAX;
        mcdc.id = (int32_t)(added[2] & INT16_MAX) - 1;
        mcdc.next[true] = (int32_t)(added[3] & INT16_MAX) - 1;
        mcdc.next[false] = (int32_t)(added[4] & INT16_MAX) - 1;
        mcdc.is_folded = (added[0] & 3) == TAG_ZERO || (added[1] & 3) == TAG_ZERO;
    }
    if (!is_sound) return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: an MC/DC region is impossible");
    return pk_vec_push(&d->mcdc_entries, mcdc) || pk_fail_nomem(c->err);
}

static uint64_t add_branch(struct pk_cov_decoder *d, const struct entry *entry, uint32_t part,
                           struct pk_cursor *c) {
    struct pk_cov_branch *branch = &d->branches.items[d->branches.count++];
    *branch = (struct pk_cov_branch){
        .span = entry->span, .part = part, .is_condition = entry->kind == STORED_CONDITION};
    for (int outcome = 0; outcome < 2; outcome++) {
        uint64_t operand = entry->added[!outcome];
        branch->counts[outcome] = count_of(d, operand, c);
        branch->is_folded[outcome] = (operand & 3) == TAG_ZERO;
    }
    return branch->counts[true];
}

static PK_ALWAYS_INLINE uint64_t add_region(struct pk_cov_decoder *d, const struct entry *entry,
                                            struct pk_cursor *c) {
    struct pk_cov_region *region = &d->regions.items[d->regions.count++];
    *region = (struct pk_cov_region){.span = entry->span, .kind = (uint8_t)entry->kind};
    if (entry->kind != STORED_EXPANSION) {
        if (entry->is_gap) region->kind = PK_COV_GAP;
        return region->count = count_of(d, entry->operand, c);
    }
    if (entry->operand >= d->parts.count || d->links.items[entry->operand].site) {
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: an expansion has no text of its own");
        return 0;
    }
    region->expanded_part = (uint32_t)entry->operand;
    d->links.items[entry->operand].site = (uint32_t)d->regions.count;
    return 0;
}

static bool read_part(struct pk_cov_decoder *d, uint32_t index, struct pk_cursor *c) {
    struct pk_cov_part *part = &d->parts.items[index];
    struct pk_cov_part_link *link = &d->links.items[index];
    size_t n_entries = pk_cov_take_count(c, "the regions");
    if (!pk_vec_reserve(&d->regions, n_entries) || !pk_vec_reserve(&d->branches, n_entries))
        return pk_fail_nomem(c->err);
    part->first_region = (uint32_t)d->regions.count;
    part->first_branch = (uint32_t)d->branches.count;
    link->first_mcdc_entry = (uint32_t)d->mcdc_entries.count;
    struct entry entry = {0};
    for (size_t i = 0; i < n_entries; i++) {
        if (!read_entry(c, &entry)) return false;
        uint64_t count = 0;
        if (entry.kind < STORED_BRANCH)
            count = add_region(d, &entry, c);
        else if (entry.kind != STORED_DECISION)
            count = add_branch(d, &entry, index, c);
        if (entry.kind >= STORED_DECISION && !add_mcdc_entry(d, &entry, index, c)) return false;
        if (i > 0) continue;
        link->first_count = count;
        if (entry.kind == STORED_EXPANSION) link->first_expands = (uint32_t)entry.operand;
    }
    part->n_regions = (uint32_t)d->regions.count - part->first_region;
    part->n_branches = (uint32_t)d->branches.count - part->first_branch;
    return !c->failed;
}

/* ---- Expansions ---- */

/* An expansion has the count of the first thing in its part, which may be another expansion. */
static bool count_expansions(struct pk_cov_decoder *d, uint32_t index, bool is_reached, unsigned depth) {
    if (depth > PK_COV_MAX_EXPANSION_DEPTH) return false;
    const struct pk_cov_part *part = &d->parts.items[index];
    struct pk_cov_part_link *link = &d->links.items[index];
    link->is_reached = is_reached;
    for (uint32_t i = 0; i < part->n_regions; i++) {
        struct pk_cov_region *region = &d->regions.items[part->first_region + i];
        if (region->kind != PK_COV_EXPANSION) continue;
        if (!count_expansions(d, region->expanded_part, is_reached, depth + 1)) return false;
        region->count = d->links.items[region->expanded_part].first_count;
    }
    if (link->first_expands != PK_COV_NO_PART)
        link->first_count = d->links.items[link->first_expands].first_count;
    return true;
}

/* The body is the first part that nothing expands. Others occur where a macro is used in a system header. */
static bool link_parts(struct pk_cov_decoder *d, struct pk_error *err) {
    d->main_part = PK_COV_NO_PART;
    for (uint32_t i = 0; i < d->parts.count; i++) {
        if (d->links.items[i].site) continue;
        if (d->main_part == PK_COV_NO_PART) d->main_part = i;
        if (d->parts.count > 1 && !count_expansions(d, i, i == d->main_part, 0))
            return pk_fail(err, PK_ERR_LIMIT, "macros are nested more than %d deep, which is the limit",
                           PK_COV_MAX_EXPANSION_DEPTH);
    }
    if (d->main_part == PK_COV_NO_PART)
        return pk_fail(err, PK_ERR_MALFORMED, "damaged: a macro expands itself");
    d->links.items[d->main_part].is_reached = true;
    return true;
}

bool pk_cov_decode(struct pk_cov_decoder *d, const struct pk_cov_record *record,
                   const struct pk_cov_counts *counts, const struct pk_cov_source *sources,
                   struct pk_error *err) {
    struct pk_cursor c = pk_cov_record_cursor(record, err);
    d->counts = counts;
    d->problem = PK_COV_NO_PROBLEM;
    d->parts.count = d->links.count = d->regions.count = d->branches.count = d->mcdc_entries.count = 0;
    size_t n_parts = pk_cov_take_count(&c, "the files");
    if (!pk_vec_reserve(&d->parts, n_parts) || !pk_vec_reserve(&d->links, n_parts)) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_parts; i++) {
        d->parts.items[i].file = &sources[record->unit->paths[pk_cursor_uleb(&c, "the files")]].file;
        d->links.items[i] = (struct pk_cov_part_link){.first_expands = PK_COV_NO_PART};
    }
    d->parts.count = d->links.count = n_parts;
    if (!read_expressions(d, &c)) return false;
    for (uint32_t i = 0; i < n_parts; i++)
        if (!read_part(d, i, &c)) return false;
    return link_parts(d, err);
}

void pk_cov_decoder_deinit(struct pk_cov_decoder *d) {
    pk_vec_deinit(&d->parts);
    pk_vec_deinit(&d->links);
    pk_vec_deinit(&d->regions);
    pk_vec_deinit(&d->branches);
    pk_vec_deinit(&d->mcdc_entries);
    pk_vec_deinit(&d->expressions);
    pk_vec_deinit(&d->pending);
}

bool pk_cov_has_no_counters(const struct pk_cov_record *record) {
    struct pk_error ignored;
    struct pk_cursor c = pk_cov_record_cursor(record, &ignored);
    size_t n_parts = pk_cov_take_count(&c, "the files");
    for (size_t i = 0; i < n_parts; i++) pk_cursor_uleb(&c, "the files");
    if (pk_cursor_uleb(&c, "the expressions") != 0) return false;
    for (size_t i = 0; i < n_parts; i++) {
        struct entry entry = {0};
        for (size_t n = pk_cov_take_count(&c, "the regions"); n; n--) {
            if (!read_entry(&c, &entry)) return false;
            if (entry.kind == STORED_CODE && entry.operand != TAG_ZERO) return false;
        }
    }
    return !c.failed;
}
