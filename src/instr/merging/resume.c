#include "instr/merging/resume.h"

bool pk_accumulator_add_sum(struct pk_accumulator *acc, struct pk_instr_file *file, const char *name,
                            struct pk_origin origin, struct pk_error *err) {
    const struct pk_merge_input *inputs = acc->inputs, only = {name, 1};
    file->type = PK_FILE_INSTR_TEXT; // which has no version to judge by
    acc->inputs = &only;
    bool ok = pk_accumulator_add_file(acc, file, err) == PK_ADDED;
    acc->inputs = inputs;
    acc->profile->origin = origin;
    return ok;
}

/* Moves the records' names into the accumulator's table, with the names that have no record. */
static bool move_names(struct pk_accumulator *acc, pk_instr_profile *sum, struct pk_error *err) {
    struct pk_name_table *table = &acc->profile->names;
    for (size_t slot = 0; slot < sum->names.by_hash.capacity; slot++) {
        const struct pk_name *name = pk_name_in_slot(&sum->names, slot);
        if (name && !pk_name_table_add(table, pk_name_text(name), name->hash, err)) return false;
    }
    for (size_t i = 0; i < sum->records.count; i++) {
        struct pk_instr_record *record = &sum->records.items[i];
        record->name = pk_name_text(pk_name_table_find(table, record->name_hash));
    }
    return true;
}

static pk_strs strings_of(const struct pk_interner *interner) {
    return (pk_strs){.items = interner->strings.items, .count = interner->strings.count};
}

static bool has_misfits(const pk_instr_profile *sum) {
    const struct pk_instr_record *records = sum->records.items;
    for (size_t i = 0; i < sum->records.count; i++)
        if (records[i].next && records[records[i].next - 1].hash == records[i].hash) return true;
    return false;
}

bool pk_accumulator_resume(struct pk_accumulator *acc, pk_instr_profile *sum, const char *sum_name,
                           struct pk_error *err) {
    if (acc->renames || acc->filter.has_keep || acc->filter.has_drop ||
        (!acc->keeps_misfits && has_misfits(sum))) {
        struct pk_instr_file file = {.flags = sum->flags,
                                     .records = sum->records,
                                     .binary_ids = strings_of(&sum->binary_ids),
                                     .vtable_names = strings_of(&sum->vtable_names),
                                     .traces = sum->traces};
        bool ok = move_names(acc, sum, err);
        if (ok) ok = pk_accumulator_add_sum(acc, &file, sum_name, sum->origin, err);
        pk_instr_close(sum);
        return ok;
    }
    pk_instr_close(acc->profile);
    acc->profile = sum;
    acc->sites.arena = &sum->arena;
    acc->has_placement = sum->records.count > 0;
    for (size_t i = 0; i < sum->records.count; i++) {
        sum->records.items[i].last_input = 0;
        sum->records.items[i].overflowed = false;
    }
    return true;
}
