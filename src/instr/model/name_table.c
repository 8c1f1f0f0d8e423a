#include "instr/model/name_table.h"

#include "base/str.h"

enum {
    PREFETCH_DISTANCE = 16,
    SLACK_BYTES = 4, // zeros after the text
};

static bool check_same(const struct pk_name *known, struct pk_str text, struct pk_error *err) {
    if (pk_str_equal(pk_name_text(known), text)) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "'%s' and '%s' have the same MD5, so no profile can tell them apart; rename one",
                   pk_excerpt(text).text, pk_excerpt(pk_name_text(known)).text);
}

static size_t size_of_name(struct pk_str text) {
    return pk_round_up(offsetof(struct pk_name, text) + text.len + SLACK_BYTES, _Alignof(struct pk_name));
}

static struct pk_name *fill_name(void *zeroed, struct pk_str text, uint64_t hash) {
    struct pk_name *name = zeroed;
    name->hash = hash;
    name->length = (uint32_t)text.len;
    memcpy(name->text, text.ptr, text.len);
    return name;
}

struct pk_name *pk_name_table_add(struct pk_name_table *table, struct pk_str text, uint64_t hash,
                                  struct pk_error *err) {
    struct pk_name *name = pk_name_table_find(table, hash);
    if (name) return check_same(name, text, err) ? name : NULL;
    name = text.len < UINT32_MAX ? pk_arena_alloc(&table->arena, 1, size_of_name(text)) : NULL;
    if (!name || !pk_map_put(&table->by_hash, hash, (uintptr_t)name)) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    return fill_name(name, text, hash);
}

/* Fills in the names that are known. Returns room for the others, or NULL when memory is out. */
static char *find_or_make_room(struct pk_name_table *table, const struct pk_str *texts,
                               const uint64_t *hashes, size_t n, struct pk_name **names, size_t *size) {
    pk_os_lock(&table->lock);
    for (size_t i = 0; i < n; i++) {
        if (i + PREFETCH_DISTANCE < n) pk_map_prefetch(&table->by_hash, hashes[i + PREFETCH_DISTANCE]);
        names[i] = pk_name_table_find(table, hashes[i]);
        *size += names[i] ? 0 : size_of_name(texts[i]);
    }
    char *room = pk_arena_alloc(&table->arena, 1, *size);
    pk_os_unlock(&table->lock);
    return room;
}

/* Enters those of the names that lie in `room`, or puts in their place the ones that came first. */
static bool enter_new(struct pk_name_table *table, const uint64_t *hashes, size_t n, struct pk_name **names,
                      const char *room, size_t size, struct pk_error *err) {
    for (size_t i = 0; i < n; i++) {
        if ((uintptr_t)names[i] - (uintptr_t)room >= size) continue;
        uint64_t *entry = pk_map_at(&table->by_hash, hashes[i]);
        if (!entry) return pk_fail_nomem(err);
        if (!*entry) *entry = (uintptr_t)names[i];
        struct pk_name *entered = (struct pk_name *)(uintptr_t)*entry;
        if (entered != names[i] && !check_same(entered, pk_name_text(names[i]), err)) return false;
        names[i] = entered;
    }
    return true;
}

bool pk_name_table_add_all(struct pk_name_table *table, const struct pk_str *texts, const uint64_t *hashes,
                           size_t n, struct pk_name **names, struct pk_error *err) {
    size_t size = 0;
    char *room = find_or_make_room(table, texts, hashes, n, names, &size), *next = room;
    if (!room) return pk_fail_nomem(err);
    for (size_t i = 0; i < n; i++) {
        if (i + PREFETCH_DISTANCE < n) __builtin_prefetch(names[i + PREFETCH_DISTANCE]);
        if (names[i] && !check_same(names[i], texts[i], err)) return false;
        if (names[i]) continue;
        if (texts[i].len >= UINT32_MAX) return pk_fail_nomem(err);
        names[i] = fill_name(next, texts[i], hashes[i]);
        next += size_of_name(texts[i]);
    }
    pk_os_lock(&table->lock);
    bool ok = enter_new(table, hashes, n, names, room, size, err);
    pk_os_unlock(&table->lock);
    return ok;
}

void pk_name_table_deinit(struct pk_name_table *table) {
    pk_map_deinit(&table->by_hash);
    pk_map_deinit(&table->chunks);
    pk_arena_deinit(&table->arena);
}
