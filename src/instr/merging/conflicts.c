#include "instr/merging/conflicts.h"

static bool has_run(const struct pk_instr_record *record) {
    for (uint32_t i = 0; i < record->n_counters; i++)
        if (record->counters[i]) return true;
    return false;
}

/* Leaves the chosen record in the place of `first`, and the others unlinked and without counters. */
static void choose(struct pk_instr_record *records, struct pk_instr_record *first) {
    bool follows = first->follows;
    while (first->next && records[first->next - 1].hash == first->hash) {
        struct pk_instr_record *rival = &records[first->next - 1];
        if (!has_run(first) && has_run(rival)) *first = *rival;
        first->next = rival->next;
        *rival = (struct pk_instr_record){0};
    }
    first->follows = follows;
}

bool pk_settle_conflicts(pk_instr_profile *profile, struct pk_error *err) {
    struct pk_instr_record *records = profile->records.items;
    // A link is an index plus one. This gives the new link for each old one.
    uint32_t *new_links = calloc(profile->records.count + 1, sizeof *new_links);
    if (!new_links) return pk_fail_nomem(err);
    uint32_t n_kept = 0;
    for (size_t i = 0; i < profile->records.count; i++) {
        if (!records[i].counters) continue;
        choose(records, &records[i]); // its rivals came later, so they have not moved yet
        records[n_kept++] = records[i];
        new_links[i + 1] = n_kept;
    }
    profile->records.count = n_kept;
    for (uint32_t i = 0; i < n_kept; i++) {
        records[i].next = new_links[records[i].next];
        if (!records[i].follows) pk_name_of_text(records[i].name)->first_record = i + 1;
    }
    free(new_links);
    return true;
}
