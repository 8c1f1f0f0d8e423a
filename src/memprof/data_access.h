/* How often a program's static data is used: the part of a heap profile, from version 4, by which the
 * compiler sorts data into hot and cold sections. A variable is known by its symbol, a string literal by a
 * hash. */
#ifndef PK_MEMPROF_DATA_ACCESS_H
#define PK_MEMPROF_DATA_ACCESS_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/intern.h"

enum pk_data_fact_kind {
    PK_DATA_SYMBOL,      /* `id` is a name's number, and `number` the count of accesses */
    PK_DATA_LITERAL,     /* `id` is the hash */
    PK_DATA_LOCATION,    /* of the latest of those two: the number of the file's name, and the line */
    PK_DATA_COLD_SYMBOL, /* in the program, but never sampled */
    PK_DATA_COLD_LITERAL,
};

struct pk_data_fact {
    enum pk_data_fact_kind kind;
    uint64_t id, number;
};

typedef PK_VEC(struct pk_data_fact) pk_data_facts;

struct pk_data_record {
    struct pk_data_fact subject;
    pk_data_facts locations;
};

/* A zeroed struct is empty. */
struct pk_data_access {
    struct pk_interner names; /* of symbols and files */
    PK_VEC(struct pk_data_record) records;
    PK_VEC(uint64_t) cold_symbols, cold_literals;
    struct pk_map record_by_id[PK_DATA_LITERAL + 1]; /* an index, plus one */
    struct pk_interner known;                        /* the facts of the other kinds */
};

static inline bool pk_data_access_is_empty(const struct pk_data_access *data) {
    return !data->records.count && !data->cold_symbols.count && !data->cold_literals.count;
}

/* A symbol without the suffixes that optimisers add. */
struct pk_str pk_data_canonical_name(struct pk_str symbol);

/* Counts are added and the rest is united. False when memory is out. */
bool pk_data_access_add(struct pk_data_access *data, const pk_data_facts *facts);
void pk_data_access_deinit(struct pk_data_access *data);

/* Appends the stored facts, and adds only their names to `data`. */
bool pk_data_access_read(struct pk_data_access *data, struct pk_cursor *c, pk_data_facts *facts);
void pk_data_access_write(const struct pk_data_access *data, struct pk_buffer *out);

#endif
