/* The two sections that describe pseudo-probes. Both are little-endian.
 *
 *     .pseudo_probe_desc:  any number of {u64 GUID, u64 checksum, uleb size, name}
 *     .pseudo_probe:       any number of bodies
 *     body:   u64 GUID, uleb p, uleb c, p probes, c x {uleb index of the call's probe, body}
 *     probe:  uleb index, a byte of flags, u64 address or sleb distance, uleb discriminator if flagged
 *
 * A distance counts from the probe before it. From LLVM 16 on, the first of a top-level body counts from the
 * function's symbol. If that is not named as the function is, as with "f.cold", a sentinel comes first, with
 * the hash of the symbol's name in place of an address. */
#include "program/probes.h"

#include <stdio.h>

enum {
    FLAG_TYPE_MASK = 0x0f,
    FLAG_SENTINEL = 0x20,
    FLAG_HAS_DISCRIMINATOR = 0x40,
    FLAG_IS_DISTANCE = 0x80,
    MAX_INLINE_DEPTH = 1000,
};

/* Static functions can share a name. Their bodies are in the order of their code, so each takes the lowest
 * symbol of that name that no other has taken. */
struct anchors {
    struct pk_keyed *items; /* hash of the name, address; sorted by both */
    size_t count;
    struct pk_map next; /* by hash: the index, plus one, of the item to take */
};

struct reader {
    struct pk_probes *probes;
    struct pk_cursor c;
    struct anchors anchors;
    uint64_t address;
    bool addresses_are_absolute;
    bool is_anchored; /* the current top-level body has a known address */
};

bool pk_object_has_probes(const struct pk_object *object) {
    const struct pk_section *section = pk_object_section(object, PK_SECTION_PROBES);
    return section && section->has_contents && pk_object_section(object, PK_SECTION_PROBE_DESCRIPTORS);
}

static struct pk_cursor open_section(struct pk_object *object, enum pk_section_role role,
                                     struct pk_error *err) {
    struct pk_cursor c = pk_object_section_cursor(object, pk_object_section(object, role), err);
    c.swap = PK_HOST_IS_BIG_ENDIAN;
    return c;
}

static bool add_descriptor(struct pk_probes *probes, struct pk_probe_descriptor descriptor) {
    if (!pk_vec_push(&probes->descriptors, descriptor)) return false;
    return pk_map_put(&probes->descriptor_by_guid, descriptor.guid, probes->descriptors.count);
}

/* A function that was inlined before probes were added, as rustc does, has no descriptor. */
static bool add_nameless_descriptor(struct pk_probes *probes, uint64_t guid) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, guid);
    struct pk_str name = pk_arena_copy_str(&probes->arena, pk_str_of(digits));
    if (!name.ptr) return false;
    return add_descriptor(probes, (struct pk_probe_descriptor){.guid = guid, .name = name});
}

bool pk_probes_read_descriptors(struct pk_probes *probes, struct pk_object *object, struct pk_error *err) {
    struct pk_cursor c = open_section(object, PK_SECTION_PROBE_DESCRIPTORS, err);
    if (c.failed) return false;
    while (pk_cursor_left(&c)) {
        struct pk_probe_descriptor descriptor;
        descriptor.guid = pk_cursor_u64(&c, "a probe descriptor");
        descriptor.checksum = pk_cursor_u64(&c, "a probe descriptor");
        descriptor.name.len = pk_cursor_uleb(&c, "a probe descriptor");
        descriptor.name.ptr = (const char *)pk_cursor_take(&c, descriptor.name.len, 1, "a function's name");
        if (c.failed) return pk_fail_in(err, object->path);
        if (!pk_probes_descriptor(probes, descriptor.guid) && !add_descriptor(probes, descriptor))
            return pk_fail_nomem(err);
    }
    return true;
}

static bool index_anchors(struct anchors *anchors, const struct pk_symbol *symbols, size_t n_symbols) {
    struct pk_keyed *items = anchors->items = calloc(n_symbols + 1, sizeof *items);
    if (!items) return false;
    for (size_t i = 0; i < n_symbols; i++)
        if (symbols[i].kind == PK_SYMBOL_FUNCTION || symbols[i].kind == PK_SYMBOL_LABEL)
            items[anchors->count++] = (struct pk_keyed){symbols[i].address, pk_name_hash(symbols[i].name)};
    if (!pk_sort_keyed(items, anchors->count)) return false;
    for (size_t i = 0; i < anchors->count; i++) items[i] = (struct pk_keyed){items[i].value, items[i].key};
    if (!pk_sort_keyed(items, anchors->count)) return false;
    for (size_t i = anchors->count; i > 0; i--)
        if (!pk_map_put(&anchors->next, items[i - 1].key, i)) return false;
    return true;
}

static void anchor_at_symbol(struct reader *r, uint64_t name_hash) {
    struct anchors *anchors = &r->anchors;
    size_t taken = pk_map_get(&anchors->next, name_hash);
    r->is_anchored = taken != 0;
    if (!taken) return;
    r->address = anchors->items[taken - 1].value;
    if (taken < anchors->count && anchors->items[taken].key == name_hash)
        pk_map_probe(&anchors->next, name_hash)->value++;
}

static uint32_t read_u32(struct pk_cursor *c, const char *what) {
    uint64_t value = pk_cursor_uleb(c, what);
    if (value > UINT32_MAX) pk_cursor_set_error(c, PK_ERR_MALFORMED, "%s does not fit 32 bits", what);
    return (uint32_t)value;
}

/* Two's complement, so that adding it subtracts if need be. */
static uint64_t read_distance(struct pk_cursor *c) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = pk_cursor_u8(c, "a probe's address");
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) return byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    pk_cursor_set_error(c, PK_ERR_MALFORMED, "a probe's address does not fit 64 bits");
    return 0;
}

static void read_probe(struct reader *r, uint32_t body, uint64_t function_guid) {
    struct pk_cursor *c = &r->c;
    struct pk_probe probe = {.body = body, .index = read_u32(c, "a probe's index")};
    uint8_t flags = pk_cursor_u8(c, "a probe");
    if (flags & FLAG_IS_DISTANCE) {
        if (!r->is_anchored) anchor_at_symbol(r, function_guid);
        r->address += read_distance(c);
    } else if (flags & FLAG_SENTINEL) {
        anchor_at_symbol(r, pk_cursor_u64(c, "a sentinel probe"));
    } else {
        r->address = pk_cursor_u64(c, "a probe's address");
        r->addresses_are_absolute = r->is_anchored = true;
    }
    if (flags & FLAG_HAS_DISCRIMINATOR) probe.discriminator = read_u32(c, "a probe's discriminator");
    if (c->failed || flags & FLAG_SENTINEL) return;

    probe.address = r->address;
    probe.type = flags & FLAG_TYPE_MASK;
    if (probe.type > PK_PROBE_DIRECT_CALL)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "a pseudo-probe has the unknown type %d", (int)probe.type);
    else if (!pk_vec_push(&r->probes->probes, probe))
        pk_cursor_set_error(c, PK_ERR_NOMEM, "out of memory");
}

/* `function_guid` is that of the outermost body, and is not used when that is the one to read. */
static void read_body(struct reader *r, uint32_t parent, uint64_t function_guid, unsigned depth) {
    struct pk_cursor *c = &r->c;
    struct pk_probes *probes = r->probes;
    struct pk_probe_body body = {.parent = parent, .first_probe = (uint32_t)probes->probes.count};
    if (parent != PK_NO_ID) body.call_index = read_u32(c, "a call's index");
    uint64_t guid = pk_cursor_u64(c, "a function's probes");
    if (parent == PK_NO_ID) function_guid = guid;
    if (!pk_probes_descriptor(probes, guid) && !add_nameless_descriptor(probes, guid))
        pk_cursor_set_error(c, PK_ERR_NOMEM, "out of memory");
    body.descriptor = (uint32_t)pk_map_get(&probes->descriptor_by_guid, guid) - 1;
    uint32_t n_probes = read_u32(c, "the number of probes"), n_inlined = read_u32(c, "the number of calls");
    if (depth > MAX_INLINE_DEPTH)
        pk_cursor_set_error(c, PK_ERR_LIMIT, "probes are inlined more than %d deep", MAX_INLINE_DEPTH);

    uint32_t id = (uint32_t)probes->bodies.count;
    for (uint32_t i = 0; i < n_probes && !c->failed; i++) read_probe(r, id, function_guid);
    body.n_probes = (uint32_t)probes->probes.count - body.first_probe;
    if (!pk_vec_push(&probes->bodies, body)) pk_cursor_set_error(c, PK_ERR_NOMEM, "out of memory");
    for (uint32_t i = 0; i < n_inlined && !c->failed; i++) read_body(r, id, function_guid, depth + 1);
}

static void read_function(struct reader *r, pk_probe_filter_fn *keep, void *context) {
    struct pk_probes *probes = r->probes;
    size_t n_bodies = probes->bodies.count, n_probes = probes->probes.count;
    r->is_anchored = r->addresses_are_absolute;
    read_body(r, PK_NO_ID, 0, 0);
    if (r->c.failed) return;
    uint64_t guid = probes->descriptors.items[probes->bodies.items[n_bodies].descriptor].guid;
    bool is_kept = r->is_anchored && probes->probes.count > n_probes;
    if (is_kept && keep) is_kept = keep(context, guid, probes->probes.items[n_probes].address);
    if (!is_kept) {
        probes->bodies.count = n_bodies;
        probes->probes.count = n_probes;
    }
}

static bool sort_by_address(struct pk_probes *probes) {
    probes->by_address = calloc(probes->probes.count + 1, sizeof *probes->by_address);
    if (!probes->by_address) return false;
    for (size_t i = 0; i < probes->probes.count; i++)
        probes->by_address[i] = (struct pk_keyed){probes->probes.items[i].address, i};
    return pk_sort_keyed(probes->by_address, probes->probes.count);
}

static bool read_functions(struct reader *r, struct pk_object *object, struct pk_object *symbol_file,
                           pk_probe_filter_fn *keep, void *context, struct pk_error *err) {
    const struct pk_symbol *symbols;
    size_t n_symbols;
    if (!pk_object_symbols(symbol_file, &symbols, &n_symbols, err)) return false;
    if (!index_anchors(&r->anchors, symbols, n_symbols)) return pk_fail_nomem(err);
    r->c = open_section(object, PK_SECTION_PROBES, err);
    if (r->c.failed) return false;
    while (pk_cursor_left(&r->c)) read_function(r, keep, context);
    if (r->c.failed) return pk_fail_in(err, object->path);
    if (!sort_by_address(r->probes)) return pk_fail_nomem(err);
    return true;
}

bool pk_probes_read(struct pk_probes *probes, struct pk_object *object, struct pk_object *symbol_file,
                    pk_probe_filter_fn *keep, void *context, struct pk_error *err) {
    if (!pk_probes_read_descriptors(probes, object, err)) return false;
    struct reader r = {.probes = probes};
    bool ok = read_functions(&r, object, symbol_file, keep, context, err);
    free(r.anchors.items);
    pk_map_deinit(&r.anchors.next);
    return ok;
}

void pk_probes_deinit(struct pk_probes *probes) {
    pk_vec_deinit(&probes->descriptors);
    pk_map_deinit(&probes->descriptor_by_guid);
    pk_vec_deinit(&probes->bodies);
    pk_vec_deinit(&probes->probes);
    pk_arena_deinit(&probes->arena);
    free(probes->by_address);
    probes->by_address = NULL;
}

const struct pk_probe_descriptor *pk_probes_descriptor(const struct pk_probes *probes, uint64_t guid) {
    uint64_t found = pk_map_get(&probes->descriptor_by_guid, guid);
    return found ? &probes->descriptors.items[found - 1] : NULL;
}

size_t pk_probes_seek(const struct pk_probes *probes, uint64_t address) {
    return pk_keyed_seek(probes->by_address, probes->probes.count, address);
}

const struct pk_probe *pk_probes_call_at(const struct pk_probes *probes, uint64_t address) {
    for (size_t i = pk_probes_seek(probes, address);
         i < probes->probes.count && probes->by_address[i].key == address; i++) {
        const struct pk_probe *probe = &probes->probes.items[probes->by_address[i].value];
        if (probe->type != PK_PROBE_BLOCK) return probe;
    }
    return NULL;
}
