/* Pairs the functions that only the profile has with those that only the program has.
 *
 * Each round gives both a key, and pairs those whose key is unique on each side. The strictest round comes
 * first, so that a looser one sees only what is left. */
#include "analysis/check/check.h"
#include "base/str.h"
#include "profkit/sample.h"
#include "transform/path_prefix.h"

enum clue {
    CLUE_STEM = 1, /* the name without what the build directory decides */
    CLUE_FILE = 2, /* the last part of its path */
    CLUE_HASH = 4,
};

static const unsigned rounds[] = {CLUE_STEM | CLUE_FILE | CLUE_HASH, CLUE_STEM | CLUE_HASH,
                                  CLUE_STEM | CLUE_FILE, CLUE_STEM, CLUE_HASH};

#define SEVERAL UINT64_MAX

static uint64_t mix(uint64_t key, uint64_t more) {
    return pk_hash_bytes((uint64_t[]){key, more}, 2 * sizeof key);
}

static uint64_t mix_text(uint64_t key, struct pk_str text) {
    return mix(key, pk_hash_bytes(text.ptr, text.len));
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

static uint64_t stem_of(struct pk_str symbol) {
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
    uint64_t key = clues & CLUE_STEM ? stem_of(symbol) : 0;
    if (clues & CLUE_FILE) key = mix_text(key, file);
    return clues & CLUE_HASH ? mix(key, hash) : key;
}

static bool note(struct pk_map *by_key, uint64_t key, size_t index) {
    uint64_t *place = pk_map_at(by_key, key);
    if (place) *place = *place ? SEVERAL : index + 1;
    return place != NULL;
}

static void pair(struct pk_stale_function *stale, struct pk_newcomer *newcomer, unsigned clues) {
    stale->cause = clues & CLUE_STEM ? PK_STALE_MOVED : PK_STALE_RENAMED;
    stale->new_name = newcomer->name;
    stale->new_hash = newcomer->hash;
    newcomer->is_paired = true;
}

static bool run_round(pk_check *check, unsigned clues) {
    struct pk_map old = {0}, new = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < check->newcomers.count; i++) {
        const struct pk_newcomer *newcomer = &check->newcomers.items[i];
        if (newcomer->is_paired || (clues == CLUE_HASH && newcomer->has_common_hash)) continue;
        ok = note(&new, key_of(newcomer->name, newcomer->hash, clues), i);
    }
    for (size_t i = 0; ok && new.count && i < check->stale.count; i++) {
        struct pk_stale_function *stale = &check->stale.items[i];
        if (stale->cause != PK_STALE_MISSING || (clues == CLUE_HASH && !stale->hash)) continue;
        ok = note(&old, key_of(stale->name, stale->hash, clues), i);
    }
    for (size_t i = 0; ok && old.count && i < check->stale.count; i++) {
        struct pk_stale_function *stale = &check->stale.items[i];
        if (stale->cause != PK_STALE_MISSING) continue;
        uint64_t key = key_of(stale->name, stale->hash, clues);
        uint64_t rival = pk_map_get(&old, key), partner = pk_map_get(&new, key);
        if (rival == i + 1 && partner && partner != SEVERAL)
            pair(stale, &check->newcomers.items[partner - 1], clues);
        else if (partner && clues == CLUE_STEM)
            stale->cause = PK_STALE_MOVED; // to one of several
    }
    pk_map_deinit(&old);
    pk_map_deinit(&new);
    return ok;
}

bool pk_check_find_causes(pk_check *check) {
    for (size_t i = 0; check->stale.count && i < PK_COUNT_OF(rounds); i++)
        if (!run_round(check, rounds[i])) return false;
    return true;
}
