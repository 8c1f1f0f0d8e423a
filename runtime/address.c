/* The stable numbering of addresses. There are three ranges:
 *
 *     [0, MOVED)         an offset in this module; 0 stands for "some other target"
 *     [MOVED, FOREIGN)   a function or vtable that has a record here, though the dynamic linker chose
 *                        another module's copy: the record's index, or an offset in all vtables end to end
 *     [FOREIGN, ...)     anything else; readers show it as an external symbol */
#include "address.h"

#define MOVED (UINT64_C(1) << (8 * sizeof(void *) - 2))
#define FOREIGN (UINT64_C(1) << 63)

/* A hash table of record index + 1, keyed by the record's function address. */
PK_RT_HOT static struct {
    uint32_t *slots;
    uint32_t n_slots;
    bool is_built;
} moved;

static bool has_moved(uintptr_t function) {
    return function && !pk_rt_address_is_local(function);
}

static uint32_t *slot_of(uint64_t function) {
    size_t i = pk_rt_hash_slot(function, moved.n_slots);
    while (moved.slots[i] && pk_rt_record_function(pk_rt_record(moved.slots[i] - 1)) != function)
        i = i + 1 < moved.n_slots ? i + 1 : 0;
    return &moved.slots[i];
}

static void index_moved_functions(void) {
    moved.n_slots = 0;
    for (size_t i = 0; i < pk_rt_module.n_records; i++)
        if (has_moved(pk_rt_record_function(pk_rt_record(i)))) moved.n_slots += 2;
    if (moved.n_slots) moved.slots = pk_rt_pages_new(moved.n_slots * sizeof *moved.slots);
    for (size_t i = 0; moved.slots && i < pk_rt_module.n_records; i++) {
        uintptr_t function = pk_rt_record_function(pk_rt_record(i));
        if (has_moved(function)) *slot_of(function) = (uint32_t)i + 1;
    }
    __atomic_store_n(&moved.is_built, true, __ATOMIC_RELEASE); // last, for the sake of a fork meanwhile
}

void pk_rt_address_stop(void) {
    pk_rt_pages_free(moved.slots, moved.n_slots * sizeof *moved.slots);
    moved.slots = NULL;
}

static const struct pk_rt_vtable *vtables(size_t *n) {
    *n = pk_rt_module.vtables.size / sizeof(struct pk_rt_vtable);
    return (const void *)pk_rt_module.vtables.start;
}

static uint64_t encode_function(uint64_t address) {
    if (!moved.is_built) index_moved_functions();
    uint32_t record = moved.slots ? *slot_of(address) : 0;
    return record ? MOVED + record - 1 : FOREIGN | address;
}

static uint64_t encode_vtable(uint64_t address) {
    size_t n;
    uint64_t offset = 0;
    for (const struct pk_rt_vtable *vtable = vtables(&n); n--; offset += vtable++->size)
        if (address - vtable->start < vtable->size) return MOVED + offset + (address - vtable->start);
    return FOREIGN | address;
}

uint64_t pk_rt_address_encode(unsigned kind, uint64_t value) {
    if (kind == PK_RT_MEMOP_SIZE) return value;
    if (pk_rt_address_is_local(value)) return value - (uintptr_t)pk_rt_module.image.start;
    return kind == PK_RT_VTABLE ? encode_vtable(value) : encode_function(value);
}

static uint64_t decode_vtable(uint64_t offset) {
    size_t n;
    for (const struct pk_rt_vtable *vtable = vtables(&n); n--; offset -= vtable++->size)
        if (offset < vtable->size) return vtable->start + offset;
    return 0;
}

bool pk_rt_address_decode(unsigned kind, uint64_t stable, uint64_t *value) {
    if (kind == PK_RT_MEMOP_SIZE) {
        *value = stable;
        return true;
    }
    *value = 0;
    if (!stable || stable >= FOREIGN) return false;
    if (stable < pk_rt_module.image.size)
        *value = (uintptr_t)pk_rt_module.image.start + stable;
    else if (kind == PK_RT_VTABLE)
        *value = decode_vtable(stable - MOVED);
    else if (stable - MOVED < pk_rt_module.n_records)
        *value = pk_rt_record_function(pk_rt_record((size_t)(stable - MOVED)));
    return *value != 0;
}
