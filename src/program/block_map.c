/* The section is a run of functions. Numbers are ULEB128 unless a width is given.
 *
 *     version (1 byte), features (1 byte; 2 from version 5)
 *     the number of ranges, if the function is split; for each range:
 *         its address (a word) and number of blocks; for each block:
 *             id, gap after the block before, the lengths up to each call, the remaining length, flags, hash
 *     what the compiler's profile said, which is skipped */
#include "program/block_map.h"

enum {
    OLDEST_VERSION = 2,
    NEWEST_VERSION = 5,
    FIRST_WIDE_VERSION = 5,
};

enum feature {
    HAS_ENTRY_COUNT = 1 << 0,
    HAS_FREQUENCIES = 1 << 1,
    HAS_PROBABILITIES = 1 << 2,
    HAS_RANGES = 1 << 3,
    OMITS_BLOCKS = 1 << 4,
    HAS_CALLS = 1 << 5,
    HAS_HASHES = 1 << 6,
    HAS_LINKED_COUNTS = 1 << 7,
    ALL_FEATURES = (1 << 8) - 1,
};

enum {
    CAN_FALL_THROUGH = 1 << 3
};

struct reader {
    const struct pk_object *object;
    struct pk_cursor c;
    unsigned features; /* of the current function */
    pk_mapped_blocks blocks;
};

static uint64_t next_number(struct reader *r) {
    return pk_cursor_uleb(&r->c, "a function's blocks");
}

static void read_features(struct reader *r) {
    unsigned version = pk_cursor_u8(&r->c, "a version");
    bool is_wide = version >= FIRST_WIDE_VERSION;
    r->features = is_wide ? pk_cursor_u16(&r->c, "the features") : pk_cursor_u8(&r->c, "the features");
    if (version < OLDEST_VERSION || version > NEWEST_VERSION || r->features > ALL_FEATURES)
        pk_cursor_set_error(
            &r->c, PK_ERR_UNSUPPORTED,
            "its map of blocks has version %u and features 0x%x; profkit reads those of clang "
            "17 to 22",
            version, r->features);
    if (r->features & OMITS_BLOCKS)
        pk_cursor_set_error(&r->c, PK_ERR_UNSUPPORTED,
                            "its map of blocks lists none; compile without "
                            "-mllvm -basic-block-address-map-skip-bb-entries");
}

static struct pk_mapped_block read_block(struct reader *r, uint64_t previous_end) {
    struct pk_mapped_block block = {0};
    block.id = (uint32_t)next_number(r);
    block.address = previous_end + next_number(r);
    uint64_t n_calls = r->features & HAS_CALLS ? next_number(r) : 0;
    for (uint64_t i = 0; i < n_calls && !r->c.failed; i++) block.size_bytes += next_number(r);
    block.size_bytes += next_number(r);
    block.can_fall_through = next_number(r) & CAN_FALL_THROUGH;
    if (r->features & HAS_HASHES) pk_cursor_u64(&r->c, "a block's hash");
    return block;
}

static void read_range(struct reader *r) {
    uint64_t end = pk_object_word(r->object, &r->c, "a function's address");
    uint64_t n_blocks = next_number(r);
    for (uint64_t i = 0; i < n_blocks && !r->c.failed; i++) {
        struct pk_mapped_block block = read_block(r, end);
        end = block.address + block.size_bytes;
        if (!pk_vec_push(&r->blocks, block)) pk_cursor_set_error(&r->c, PK_ERR_NOMEM, "out of memory");
    }
}

static void skip_profile(struct reader *r) {
    if (r->features & HAS_ENTRY_COUNT) next_number(r);
    if (!(r->features & (HAS_FREQUENCIES | HAS_PROBABILITIES))) return;
    for (size_t block = 0; block < r->blocks.count; block++) {
        if (r->features & HAS_FREQUENCIES) next_number(r);
        if (r->features & HAS_LINKED_COUNTS) next_number(r);
        uint64_t n_successors = r->features & HAS_PROBABILITIES ? next_number(r) : 0;
        for (uint64_t i = 0; i < n_successors && !r->c.failed; i++) {
            next_number(r); // its id
            next_number(r); // its probability
            if (r->features & HAS_LINKED_COUNTS) next_number(r);
        }
    }
}

static bool visit_section(struct reader *r, pk_mapped_function_fn *visit, void *context,
                          struct pk_error *err) {
    while (pk_cursor_left(&r->c)) {
        r->blocks.count = 0;
        read_features(r);
        uint64_t n_ranges = r->features & HAS_RANGES ? next_number(r) : 1;
        for (uint64_t i = 0; i < n_ranges && !r->c.failed; i++) read_range(r);
        skip_profile(r);
        if (r->c.failed) return pk_fail_in(err, r->object->path);
        if (r->blocks.count && !visit(context, r->blocks.items, r->blocks.count, err)) return false;
    }
    return true;
}

bool pk_block_map_visit(struct pk_object *object, pk_mapped_function_fn *visit, void *context,
                        struct pk_error *err) {
    if (!pk_object_section_named(object, PK_BLOCK_MAP_SECTION))
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: has no map of its basic blocks; build it with clang's -fbasic-block-address-map "
                       "(with LTO, link with -Wl,--lto-basic-block-address-map), and record that build",
                       object->path);
    struct reader r = {.object = object};
    bool ok = true;
    // Some linkers leave one for each section of code.
    for (size_t i = 0; ok && i < object->n_sections; i++) {
        if (strcmp(object->sections[i].name, PK_BLOCK_MAP_SECTION) != 0) continue;
        r.c = pk_object_section_cursor(object, &object->sections[i], err);
        ok = !r.c.failed;
        if (ok) ok = visit_section(&r, visit, context, err);
    }
    pk_vec_deinit(&r.blocks);
    return ok;
}
