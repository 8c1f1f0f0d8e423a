/* Each round gives the functions of both sides a key, and pairs those whose key is unique on each side. The
 * strictest round comes first, so that a looser one sees only what is left. The rest are paired where each is
 * clearly the other's most alike. */
#include "match/pairing.h"

#include "base/num.h"
#include "base/sort.h"
#include "base/str.h"
#include "profkit/sample.h"
#include "transform/path_prefix.h"

/* ---- By names and hashes ---- */

enum clue {
    CLUE_STEM = 1, /* the name without what the build directory decides */
    CLUE_FILE = 2, /* the last part of its path */
    CLUE_HASH = 4,
};

static const unsigned rounds[] = {CLUE_STEM | CLUE_FILE | CLUE_HASH, CLUE_STEM | CLUE_HASH,
                                  CLUE_STEM | CLUE_FILE, CLUE_STEM, CLUE_HASH};

#define SEVERAL UINT64_MAX

static uint64_t mix_text(uint64_t key, struct pk_str text) {
    for (; text.len >= 8; text = pk_str_slice(text, 8, text.len))
        key = pk_token_mix(key, pk_load_le64(text.ptr));
    uint64_t rest = text.len;
    for (size_t i = 0; i < text.len; i++) rest = rest << 8 | (uint8_t)text.ptr[i];
    return pk_token_mix(key, rest);
}

/* Cargo derives a crate's id from its path, if that is outside the workspace. A v0 name spells the id as
 * Cs<digits>_, and its back references B<digits>_ shift with the id's length. */
static uint64_t rust_v0_stem(struct pk_str symbol) {
    uint64_t key = 0;
    size_t start = 0;
    for (size_t i = 0; i + 1 < symbol.len; i++) {
        size_t longest = symbol.ptr[i] == 'B' ? 4 : symbol.ptr[i] == 'C' && symbol.ptr[i + 1] == 's' ? 14 : 0;
        const char *end = memchr(symbol.ptr + i, '_', PK_MIN(longest, symbol.len - i));
        if (!end) continue;
        key = mix_text(key, pk_str_slice(symbol, start, i));
        i = (size_t)(end - symbol.ptr);
        start = i + 1;
    }
    return mix_text(key, pk_str_slice(symbol, start, symbol.len));
}

uint64_t pk_name_stem(struct pk_str symbol) {
    const size_t rust_hash_size = strlen("17h0123456789abcdefE");
    symbol = pk_sample_canonical_name(symbol, false);
    if (pk_str_starts_with(symbol, PK_STR("_R"))) return rust_v0_stem(symbol);
    if (pk_str_starts_with(symbol, PK_STR("_ZN")) && symbol.len > rust_hash_size &&
        symbol.ptr[symbol.len - 1] == 'E' && memcmp(symbol.ptr + symbol.len - rust_hash_size, "17h", 3) == 0)
        symbol.len -= rust_hash_size;
    return mix_text(0, symbol);
}

static uint64_t key_of(struct pk_str name, uint64_t hash, unsigned clues) {
    struct pk_str file, symbol, directory;
    pk_split_local_name(name, &file, &symbol);
    pk_str_cut_last(file, '/', &directory, &file);
    uint64_t key = clues & CLUE_STEM ? pk_name_stem(symbol) : 0;
    if (clues & CLUE_FILE) key = mix_text(key, file);
    return clues & CLUE_HASH ? pk_token_mix(key, hash) : key;
}

static bool takes_part(const struct pk_stray *stray, unsigned clues) {
    if (stray->partner) return false;
    return clues != CLUE_HASH || (stray->hash && !stray->has_common_hash && !stray->has_namesake);
}

static bool index_by_key(const pk_strays *strays, unsigned clues, struct pk_map *by_key) {
    for (size_t i = 0; i < strays->count; i++) {
        const struct pk_stray *stray = &strays->items[i];
        if (!takes_part(stray, clues)) continue;
        uint64_t *place = pk_map_at(by_key, key_of(stray->name, stray->hash, clues));
        if (!place) return false;
        *place = *place ? SEVERAL : i + 1;
    }
    return true;
}

static void pair(struct pk_stray *old, struct pk_stray *new) {
    old->partner = new;
    new->partner = old;
}

static bool run_round(pk_strays *old, pk_strays *new, unsigned clues) {
    struct pk_map in_old = {0}, in_new = {0};
    bool ok = index_by_key(old, clues, &in_old) && index_by_key(new, clues, &in_new);
    for (size_t i = 0; ok && in_new.count && i < old->count; i++) {
        struct pk_stray *stray = &old->items[i];
        if (!takes_part(stray, clues)) continue;
        uint64_t key = key_of(stray->name, stray->hash, clues), partner = pk_map_get(&in_new, key);
        if (!partner) continue;
        if (clues & CLUE_STEM) stray->has_namesake = true;
        if (partner != SEVERAL && pk_map_get(&in_old, key) != SEVERAL) pair(stray, &new->items[partner - 1]);
    }
    pk_map_deinit(&in_old);
    pk_map_deinit(&in_new);
    return ok;
}

bool pk_pair_by_name(pk_strays *old, pk_strays *new) {
    for (size_t i = 0; old->count && new->count && i < PK_COUNT_OF(rounds); i++)
        if (!run_round(old, new, rounds[i])) return false;
    return true;
}

/* ---- By likeness ---- */

enum {
    LIKENESS_OF_NAMESAKES = 30,
    LIKENESS_OF_HASH_MATES = 50,
    LIKENESS_OF_STRANGERS = 70,
    LEAST_LEAD = 5, /* over the next most alike */
    LEAST_STRANGER_SIZE = 3,
    MAX_COMPARISONS = 1 << 22,
};

int pk_stray_likeness(const struct pk_stray *a, const struct pk_stray *b) {
    uint64_t smaller = PK_MIN(a->size, b->size), larger = PK_MAX(a->size, b->size);
    if (!smaller) return PK_ALIKE / 2;
    // The sets of large functions fill up, so their sizes have a say too.
    return (int)((uint64_t)pk_likeness(&a->features, &b->features) * (smaller + larger) / (2 * larger));
}

/* Some of one side's functions. Each value is an index. */
struct group {
    struct pk_stray *strays;
    const struct pk_keyed *members;
    size_t count;
};

/* NULL unless one stands out. */
static struct pk_stray *most_alike(const struct pk_stray *stray, struct group others, int least) {
    struct pk_stray *found = NULL;
    int best = 0, second = 0;
    for (size_t i = 0; i < others.count; i++) {
        struct pk_stray *other = &others.strays[others.members[i].value];
        int likeness = pk_stray_likeness(stray, other);
        second = PK_MAX(second, PK_MIN(best, likeness));
        if (likeness > best) best = likeness, found = other;
    }
    return best >= least && best - second >= LEAST_LEAD ? found : NULL;
}

static void pair_groups(struct group old, struct group new, int least) {
    if ((uint64_t)old.count * (new.count + old.count) > MAX_COMPARISONS) return;
    for (size_t i = 0; i < old.count; i++) {
        struct pk_stray *stray = &old.strays[old.members[i].value], *other = most_alike(stray, new, least);
        if (other && most_alike(other, old, least) == stray) pair(stray, other);
    }
}

/* The name with its scopes, but no types and no Rust hash. False when memory is out. */
static bool hash_bare_name(struct pk_str name, uint64_t *key) {
    struct pk_str file, symbol;
    pk_split_local_name(name, &file, &symbol);
    char *readable = pk_demangle(pk_sample_canonical_name(symbol, false));
    if (!readable) return false;
    size_t length = strlen(readable), hash_size = strlen("::h0123456789abcdef");
    if (length > hash_size && memcmp(readable + length - hash_size, "::h", 3) == 0) length -= hash_size;
    *key = 0;
    unsigned depth = 0;
    for (size_t i = 0; i < length; i++) {
        char c = readable[i];
        bool starts_parameters = c == '(' && depth == 0 && *key && readable[i - 1] != ':';
        if (starts_parameters) break;
        if (strchr("<([", c))
            depth++;
        else if (depth)
            depth -= strchr(">)]", c) != NULL;
        else
            *key = c == ' ' ? 0 : pk_token_mix(*key, (uint8_t)c); // a space ends the type of the result
    }
    free(readable);
    return true;
}

/* The functions without partners, sorted by bare name; or all with the key 0, if they have code to compare.
 */
static bool list_left(pk_strays *strays, bool by_name, struct pk_arena *arena, struct group *group) {
    struct pk_keyed *members = pk_arena_array(arena, struct pk_keyed, strays->count);
    *group = (struct group){strays->items, members, 0};
    if (!members) return false;
    for (size_t i = 0; i < strays->count; i++) {
        const struct pk_stray *stray = &strays->items[i];
        if (stray->partner || (!by_name && stray->size < LEAST_STRANGER_SIZE)) continue;
        members[group->count].value = i;
        if (by_name && !hash_bare_name(stray->name, &members[group->count].key)) return false;
        group->count++;
    }
    return pk_sort_keyed(members, group->count);
}

static struct group with_key(struct group all, uint64_t key) {
    size_t first = pk_keyed_seek(all.members, all.count, key), end = first;
    while (end < all.count && all.members[end].key == key) end++;
    return (struct group){all.strays, all.members + first, end - first};
}

static bool pair_by_likeness(pk_strays *old, pk_strays *new, bool by_name) {
    struct pk_arena arena = {0};
    struct group old_left, new_left;
    bool ok = list_left(old, by_name, &arena, &old_left) && list_left(new, by_name, &arena, &new_left);
    for (size_t i = 0; ok && i < old_left.count;) {
        struct group group = with_key(old_left, old_left.members[i].key);
        pair_groups(group, with_key(new_left, group.members->key),
                    by_name ? LIKENESS_OF_NAMESAKES : LIKENESS_OF_STRANGERS);
        i += group.count;
    }
    pk_arena_deinit(&arena);
    return ok;
}

bool pk_pair_functions(pk_strays *old, pk_strays *new) {
    if (!old->count || !new->count) return true;
    if (!pk_pair_by_name(old, new)) return false;
    for (size_t i = 0; i < old->count; i++) {
        struct pk_stray *stray = &old->items[i], *other = stray->partner;
        if (other && !stray->has_namesake && pk_stray_likeness(stray, other) < LIKENESS_OF_HASH_MATES)
            stray->partner = other->partner = NULL;
    }
    if (!pair_by_likeness(old, new, true)) return false;
    return pair_by_likeness(old, new, false);
}
