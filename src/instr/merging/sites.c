#include "instr/merging/sites.h"

#include "base/num.h"

static bool note(struct pk_site_merger *m, bool ok) {
    m->failed |= !ok;
    return ok;
}

/* Copies a site's values, weighted, to `incoming`. */
static bool load(struct pk_site_merger *m, struct pk_instr_site from, uint64_t weight, bool *saturated) {
    m->incoming.count = 0;
    if (!note(m, pk_vec_reserve(&m->incoming, from.n_values))) return false;
    for (uint32_t i = 0; i < from.n_values; i++)
        m->incoming.items[i] = (struct pk_keyed){from.values[i].value,
                                                 pk_mul_saturating(from.values[i].count, weight, saturated)};
    m->incoming.count = from.n_values;
    return true;
}

static void sort_by_value(struct pk_site_merger *m, struct pk_keyed *values, size_t n) {
    if (n > 1) note(m, pk_sort_keyed(values, n));
}

static void sort_by_falling_count(struct pk_site_merger *m, struct pk_keyed *values, size_t n) {
    if (n < 2 || !note(m, pk_vec_reserve(&m->ranked, n))) return;
    struct pk_keyed *ranked = m->ranked.items;
    for (size_t i = 0; i < n; i++) ranked[i] = (struct pk_keyed){~values[i].value, values[i].key};
    note(m, pk_sort_keyed(ranked, n));
    for (size_t i = 0; i < n; i++) values[i] = (struct pk_keyed){ranked[i].value, ~ranked[i].key};
}

/* Stores the first 255. */
static void store(struct pk_site_merger *m, struct pk_instr_site *site, const struct pk_keyed *values,
                  size_t n) {
    n = PK_MIN(n, PK_MAX_SITE_VALUES);
    if (n > site->capacity) {
        size_t capacity = PK_MIN(PK_MAX(n, 2u * site->capacity), PK_MAX_SITE_VALUES);
        struct pk_instr_value *grown = pk_arena_array(m->arena, struct pk_instr_value, capacity);
        if (!note(m, grown != NULL)) return;
        site->values = grown;
        site->capacity = (uint16_t)capacity;
    }
    site->n_values = (uint32_t)n;
    for (size_t i = 0; i < n; i++) site->values[i] = (struct pk_instr_value){values[i].key, values[i].value};
}

static void put_in_value_order(struct pk_site_merger *m, struct pk_instr_site *site) {
    bool saturated = false;
    if (site->by_value || !load(m, *site, 1, &saturated)) return;
    sort_by_value(m, m->incoming.items, m->incoming.count);
    store(m, site, m->incoming.items, m->incoming.count);
}

bool pk_site_fill(struct pk_site_merger *m, struct pk_instr_site *empty, struct pk_instr_site from,
                  uint64_t weight) {
    bool saturated = false;
    if (from.n_values == 0 || !load(m, from, weight, &saturated)) return false;
    sort_by_falling_count(m, m->incoming.items, m->incoming.count);
    store(m, empty, m->incoming.items, m->incoming.count);
    return saturated;
}

/* Unites the site with `incoming`, both in value order, into `merged`. Returns whether a value repeats. */
static bool unite(struct pk_site_merger *m, const struct pk_instr_site *site, bool *saturated) {
    const struct pk_keyed *next = m->incoming.items, *end = next + m->incoming.count;
    struct pk_keyed *merged = m->merged.items;
    size_t n = 0;
    bool repeats = false;
    for (uint32_t i = 0; i < site->n_values || next < end; n++) {
        if (i == site->n_values || (next < end && next->key < site->values[i].value)) {
            merged[n] = *next++;
        } else {
            merged[n] = (struct pk_keyed){site->values[i].value, site->values[i].count};
            i++;
            if (next < end && next->key == merged[n].key)
                merged[n].value = pk_add_saturating(merged[n].value, next++->value, saturated);
        }
        repeats |= n > 0 && merged[n].key == merged[n - 1].key;
    }
    m->merged.count = n;
    return repeats;
}

/* The usual case once a few runs are in: a short site that has each of the values already. */
static bool add_in_place(struct pk_instr_site *site, struct pk_instr_site from, uint64_t weight,
                         bool *saturated) {
    enum {
        MAX_VALUES = 32
    };
    if (site->n_values > MAX_VALUES || from.n_values > site->n_values) return false;
    uint8_t places[MAX_VALUES];
    uint32_t taken = 0;
    for (uint32_t i = 0; i < from.n_values; i++) {
        uint8_t at = 0;
        while (at < site->n_values && site->values[at].value != from.values[i].value) at++;
        if (at == site->n_values || taken >> at & 1) return false;
        taken |= UINT32_C(1) << at;
        places[i] = at;
    }
    for (uint32_t i = 0; i < from.n_values; i++) {
        uint64_t *count = &site->values[places[i]].count;
        *count =
            pk_add_saturating(*count, pk_mul_saturating(from.values[i].count, weight, saturated), saturated);
    }
    return true;
}

bool pk_site_add(struct pk_site_merger *m, struct pk_instr_site *site, struct pk_instr_site from,
                 uint64_t weight) {
    bool saturated = false;
    if (from.n_values == 0) return false;
    if (site->by_value && add_in_place(site, from, weight, &saturated)) return saturated;
    put_in_value_order(m, site);
    m->merged.count = 0;
    if (!load(m, from, weight, &saturated) ||
        !note(m, pk_vec_reserve(&m->merged, (size_t)site->n_values + from.n_values)))
        return false;
    sort_by_value(m, m->incoming.items, m->incoming.count);
    bool repeats = unite(m, site, &saturated);
    // Ranking decides which values stay, and how repeated ones pair off next time.
    site->by_value = !repeats && m->merged.count <= PK_MAX_SITE_VALUES;
    if (!site->by_value) sort_by_falling_count(m, m->merged.items, m->merged.count);
    store(m, site, m->merged.items, m->merged.count);
    return saturated;
}

bool pk_site_finish(struct pk_site_merger *m, struct pk_instr_site *site, bool was_merged) {
    bool saturated = false, repeats = false;
    if (site->n_values < 2 || !load(m, *site, 1, &saturated)) return false;
    struct pk_keyed *values = m->incoming.items;
    sort_by_value(m, values, site->n_values);
    for (uint32_t i = 1; i < site->n_values; i++) repeats |= values[i].key == values[i - 1].key;
    if (was_merged) {
        sort_by_falling_count(m, values, site->n_values);
        store(m, site, values, site->n_values);
    }
    site->by_value = false;
    return repeats;
}

void pk_site_merger_deinit(struct pk_site_merger *m) {
    pk_vec_deinit(&m->incoming);
    pk_vec_deinit(&m->merged);
    pk_vec_deinit(&m->ranked);
}
