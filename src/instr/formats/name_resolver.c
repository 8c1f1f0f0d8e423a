#include "instr/formats/name_resolver.h"

#include "base/md5.h"

bool pk_name_resolver_defer(struct pk_name_resolver *resolver, pk_instr_records *records,
                            struct pk_error *err) {
    resolver->pending[resolver->n_pending++] = records->count - 1;
    pk_put_str(&resolver->pending_text, records->items[records->count - 1].name);
    if (resolver->n_pending < PK_RESOLVER_BATCH) return true;
    return pk_name_resolver_flush(resolver, records, err);
}

static void assign(struct pk_name_resolver *resolver, pk_instr_records *records, size_t index,
                   struct pk_name *name) {
    records->items[index].name.ptr = name->text;
    resolver->previous.items[index] = name;
}

/* A name that equals the known one with its hash needs no hashing. Leaves the others pending, with their
 * texts. */
static bool assign_known(struct pk_name_resolver *resolver, pk_instr_records *records, struct pk_str *texts) {
    struct pk_name_table *table = resolver->table;
    struct pk_name *known[PK_RESOLVER_BATCH];
    pk_os_lock(&table->lock);
    bool ok = pk_map_reserve(&table->by_hash, records->capacity);
    for (size_t i = 0; i < resolver->n_pending; i++)
        pk_map_prefetch(&table->by_hash, records->items[resolver->pending[i]].name_hash);
    for (size_t i = 0; i < resolver->n_pending; i++) {
        known[i] = pk_name_table_find(table, records->items[resolver->pending[i]].name_hash);
        __builtin_prefetch(known[i]);
    }
    pk_os_unlock(&table->lock);

    const char *next = (const char *)resolver->pending_text.bytes;
    size_t n_unknown = 0;
    for (size_t i = 0; i < resolver->n_pending; i++) {
        size_t index = resolver->pending[i];
        struct pk_str text = {next, records->items[index].name.len};
        next += text.len;
        if (known[i] && pk_str_equal(pk_name_text(known[i]), text)) {
            assign(resolver, records, index, known[i]);
        } else {
            texts[n_unknown] = text;
            resolver->pending[n_unknown++] = index;
        }
    }
    resolver->n_pending = n_unknown;
    return ok;
}

static bool assign_new(struct pk_name_resolver *resolver, pk_instr_records *records,
                       const struct pk_str *texts, struct pk_error *err) {
    if (resolver->n_pending == 0) return true;
    uint64_t hashes[PK_RESOLVER_BATCH];
    pk_md5_many(pk_cpu_level(), texts, resolver->n_pending, hashes);
    for (size_t i = 0; i < resolver->n_pending; i++)
        if (hashes[i] != records->items[resolver->pending[i]].name_hash)
            return pk_fail(err, PK_ERR_MALFORMED, "damaged: the name '%s' does not match its stored hash",
                           pk_excerpt(texts[i]).text);

    struct pk_name *names[PK_RESOLVER_BATCH];
    bool ok = pk_name_table_add_all(resolver->table, texts, hashes, resolver->n_pending, names, err);
    for (size_t i = 0; ok && i < resolver->n_pending; i++)
        assign(resolver, records, resolver->pending[i], names[i]);
    return ok;
}

bool pk_name_resolver_flush(struct pk_name_resolver *resolver, pk_instr_records *records,
                            struct pk_error *err) {
    if (resolver->n_pending == 0) return true;
    bool has_memory = !resolver->pending_text.failure;
    while (has_memory && resolver->previous.count < records->count)
        has_memory = pk_vec_push(&resolver->previous, NULL);
    struct pk_str texts[PK_RESOLVER_BATCH];
    if (has_memory) has_memory = assign_known(resolver, records, texts);
    bool ok = has_memory ? assign_new(resolver, records, texts, err) : pk_fail_nomem(err);
    resolver->n_pending = resolver->pending_text.size = 0;
    return ok;
}

void pk_name_resolver_deinit(struct pk_name_resolver *resolver) {
    pk_vec_deinit(&resolver->previous);
    pk_buffer_deinit(&resolver->pending_text);
}
