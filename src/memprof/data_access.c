/* Stored as:
 *
 *     u64 number of names, u64 number of cold symbols, u64 size, a chunk of all those, padding to 8 of it
 *     u64 number of cold literals, and their hashes
 *     u64 number of records; each is u64 name index or hash, u8 is a literal, u64 count,
 *         u64 number of locations, each u64 name index, u32 line
 */
#include "memprof/data_access.h"

#include <errno.h>

#include "base/name_chunks.h"
#include "base/str.h"

typedef PK_VEC(uint32_t) name_numbers;

struct pk_str pk_data_canonical_name(struct pk_str symbol) {
    static const char kept[] = ".__uniq."; // it tells apart the static variables of different files
    const char *from = memmem(symbol.ptr, symbol.len, kept, sizeof kept - 1);
    from = from ? from + sizeof kept - 1 : symbol.ptr;
    const char *dot = memchr(from, '.', symbol.len - (size_t)(from - symbol.ptr));
    return dot && dot != symbol.ptr ? pk_str_slice(symbol, 0, (size_t)(dot - symbol.ptr)) : symbol;
}

/* Sets `*index` to the record's. */
static bool add_accesses(struct pk_data_access *data, struct pk_data_fact fact, size_t *index) {
    if (!pk_vec_reserve(&data->records, 1)) return false;
    uint64_t *number = pk_map_at(&data->record_by_id[fact.kind], fact.id);
    if (!number) return false;
    if (*number == 0) {
        data->records.items[data->records.count] =
            (struct pk_data_record){.subject = {fact.kind, fact.id, 0}};
        *number = ++data->records.count;
    }
    *index = *number - 1;
    uint64_t *count = &data->records.items[*index].subject.number;
    bool saturated = false;
    *count = pk_add_saturating(*count, fact.number, &saturated);
    return true;
}

static bool add_if_new(struct pk_data_access *data, struct pk_data_fact fact, size_t record) {
    const uint64_t key[] = {fact.kind, fact.id, fact.number, fact.kind == PK_DATA_LOCATION ? record : 0};
    size_t n_known = data->known.strings.count;
    uint32_t number = pk_intern(&data->known, (struct pk_str){(const char *)key, sizeof key});
    if (number != n_known) return number != PK_NO_ID;
    if (fact.kind == PK_DATA_LOCATION) return pk_vec_push(&data->records.items[record].locations, fact);
    return fact.kind == PK_DATA_COLD_SYMBOL ? pk_vec_push(&data->cold_symbols, fact.id)
                                            : pk_vec_push(&data->cold_literals, fact.id);
}

bool pk_data_access_add(struct pk_data_access *data, const pk_data_facts *facts) {
    size_t record = 0;
    for (size_t i = 0; i < facts->count; i++) {
        struct pk_data_fact fact = facts->items[i];
        bool has_count = fact.kind == PK_DATA_SYMBOL || fact.kind == PK_DATA_LITERAL;
        bool is_added = has_count ? add_accesses(data, fact, &record) : add_if_new(data, fact, record);
        if (!is_added) return false;
    }
    return true;
}

void pk_data_access_deinit(struct pk_data_access *data) {
    for (size_t i = 0; i < data->records.count; i++) pk_vec_deinit(&data->records.items[i].locations);
    for (size_t i = 0; i < PK_COUNT_OF(data->record_by_id); i++) pk_map_deinit(&data->record_by_id[i]);
    pk_vec_deinit(&data->records);
    pk_vec_deinit(&data->cold_symbols);
    pk_vec_deinit(&data->cold_literals);
    pk_interner_deinit(&data->names);
    pk_interner_deinit(&data->known);
}

/* Unlike a function's name, one of these may be empty. */
static bool intern_names(struct pk_data_access *data, struct pk_str rest, name_numbers *numbers) {
    for (bool more = true; more;) {
        struct pk_str name = rest;
        more = pk_str_cut(rest, PK_NAME_SEPARATOR, &name, &rest);
        uint32_t number = pk_intern(&data->names, name);
        if (number == PK_NO_ID || !pk_vec_push(numbers, number)) return false;
    }
    return true;
}

static bool read_names(struct pk_data_access *data, struct pk_cursor *c, name_numbers *numbers) {
    static const char *const what = "the names of the data";
    uint64_t size = pk_cursor_u64(c, what);
    struct pk_cursor section = pk_cursor_part(c, size, what);
    pk_cursor_take(c, -size % 8, 1, what);
    if (c->failed || size == 0) return !c->failed;
    struct pk_name_chunk chunk;
    if (!pk_name_chunk_take(&section, &chunk)) return false;
    struct pk_buffer scratch = {0};
    struct pk_str text;
    bool ok = pk_name_chunk_text(&chunk, &scratch, &text, c->err);
    if (ok && !intern_names(data, text, numbers)) ok = pk_fail_nomem(c->err);
    pk_buffer_deinit(&scratch);
    return ok;
}

/* Turns the index of a name into its number. */
static bool push_fact(struct pk_cursor *c, const name_numbers *names, struct pk_data_fact fact,
                      pk_data_facts *facts) {
    if (c->failed) return false;
    if (fact.kind != PK_DATA_LITERAL && fact.kind != PK_DATA_COLD_LITERAL) {
        if (fact.id >= names->count)
            return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: the data accesses refer to a missing name");
        fact.id = names->items[fact.id];
    }
    return pk_vec_push(facts, fact) || pk_fail_nomem(c->err);
}

static bool read_record(struct pk_cursor *c, const name_numbers *names, pk_data_facts *facts) {
    static const char *const what = "a record of data accesses";
    struct pk_data_fact fact = {.id = pk_cursor_u64(c, what)};
    fact.kind = pk_cursor_u8(c, what) ? PK_DATA_LITERAL : PK_DATA_SYMBOL;
    fact.number = pk_cursor_u64(c, what);
    if (!push_fact(c, names, fact, facts)) return false;
    for (uint64_t n = pk_cursor_u64(c, what); n > 0; n--) {
        fact = (struct pk_data_fact){.kind = PK_DATA_LOCATION, .id = pk_cursor_u64(c, what)};
        fact.number = pk_cursor_u32(c, what);
        if (!push_fact(c, names, fact, facts)) return false;
    }
    return !c->failed;
}

static bool read_facts(struct pk_data_access *data, struct pk_cursor *c, name_numbers *names,
                       pk_data_facts *facts) {
    static const char *const what = "the data accesses";
    uint64_t first_cold = pk_cursor_u64(c, what), n_cold = pk_cursor_u64(c, what);
    if (!read_names(data, c, names)) return false;
    for (uint64_t i = 0; i < n_cold; i++)
        if (!push_fact(c, names, (struct pk_data_fact){PK_DATA_COLD_SYMBOL, first_cold + i, 0}, facts))
            return false;
    for (uint64_t n = pk_cursor_u64(c, what); n > 0; n--) {
        uint64_t hash = pk_cursor_u64(c, what);
        if (!push_fact(c, names, (struct pk_data_fact){PK_DATA_COLD_LITERAL, hash, 0}, facts)) return false;
    }
    for (uint64_t n = pk_cursor_u64(c, what); n > 0; n--)
        if (!read_record(c, names, facts)) return false;
    return !c->failed;
}

bool pk_data_access_read(struct pk_data_access *data, struct pk_cursor *c, pk_data_facts *facts) {
    name_numbers names = {0};
    bool ok = read_facts(data, c, &names, facts);
    pk_vec_deinit(&names);
    return ok;
}

/* The names that are written, in the order of their first use. Both arrays have room for all. */
struct name_list {
    const struct pk_interner *all;
    struct pk_str *names;
    size_t count;
    uint32_t *places; /* by number: an index plus one */
};

static uint64_t index_of(struct name_list *list, uint64_t number) {
    if (!list->places[number]) {
        list->names[list->count++] = list->all->strings.items[number];
        list->places[number] = (uint32_t)list->count;
    }
    return list->places[number] - 1;
}

static void write_records(const struct pk_data_access *data, struct name_list *list, struct pk_buffer *out) {
    pk_put_le64(out, data->records.count);
    for (size_t r = 0; r < data->records.count; r++) {
        const struct pk_data_record *record = &data->records.items[r];
        bool is_literal = record->subject.kind == PK_DATA_LITERAL;
        pk_put_le64(out, is_literal ? record->subject.id : index_of(list, record->subject.id));
        pk_put_char(out, is_literal);
        pk_put_le64(out, record->subject.number);
        pk_put_le64(out, record->locations.count);
        for (size_t i = 0; i < record->locations.count; i++) {
            pk_put_le64(out, index_of(list, record->locations.items[i].id));
            pk_put_le32(out, (uint32_t)record->locations.items[i].number);
        }
    }
}

/* LLVM lists the cold symbols among the names, and then once more. */
static void write_names(const struct pk_data_access *data, struct name_list *list, struct pk_buffer *out) {
    size_t n_cold = data->cold_symbols.count;
    for (size_t i = 0; i < n_cold; i++) index_of(list, data->cold_symbols.items[i]);
    for (size_t i = 0; i < n_cold; i++)
        list->names[list->count + i] = data->names.strings.items[data->cold_symbols.items[i]];
    struct pk_buffer chunk = {0};
    if (list->count) pk_name_chunk_write(&chunk, list->names, list->count + n_cold, true);
    pk_put_le64(out, list->count);
    pk_put_le64(out, n_cold);
    pk_put_le64(out, chunk.size);
    pk_put_str(out, pk_buffer_str(&chunk));
    pk_put_repeated(out, 0, -chunk.size % 8);
    if (chunk.failure) out->failure = chunk.failure;
    pk_buffer_deinit(&chunk);
}

void pk_data_access_write(const struct pk_data_access *data, struct pk_buffer *out) {
    size_t n_names = data->names.strings.count;
    struct name_list list = {.all = &data->names,
                             .names = calloc(n_names + data->cold_symbols.count + 1, sizeof *list.names),
                             .places = calloc(n_names + 1, sizeof *list.places)};
    struct pk_buffer records = {0};
    if (list.names && list.places) {
        write_records(data, &list, &records);
        write_names(data, &list, out);
        pk_put_le64(out, data->cold_literals.count);
        for (size_t i = 0; i < data->cold_literals.count; i++) pk_put_le64(out, data->cold_literals.items[i]);
        pk_put_str(out, pk_buffer_str(&records));
    }
    if (!list.names || !list.places || records.failure) out->failure = ENOMEM;
    pk_buffer_deinit(&records);
    free(list.names);
    free(list.places);
}
