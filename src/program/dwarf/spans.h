/* A map from addresses to numbered owners, built from ranges that may nest or overlap. */
#ifndef PK_PROGRAM_DWARF_SPANS_H
#define PK_PROGRAM_DWARF_SPANS_H

#include "base/arena.h"
#include "base/vec.h"

#define PK_NO_OWNER UINT32_MAX

struct pk_owned_span {
    uint64_t start, end;
    uint32_t owner;
};

typedef PK_VEC(struct pk_owned_span) pk_owned_span_vec;

struct pk_span_map {
    const struct pk_owned_span *spans; /* disjoint and rising */
    size_t count;
};

/* Where claims overlap, the one that comes later in `claims` wins. False when memory is out. */
bool pk_span_map_build(struct pk_span_map *map, const pk_owned_span_vec *claims, struct pk_arena *arena);

/* The owner of the address, or PK_NO_OWNER. Lowers `*end` to where that answer stops being true. */
uint32_t pk_span_map_find(const struct pk_span_map *map, uint64_t address, uint64_t *end);

#endif
