/* The pseudo-probes of a binary built with -fpseudo-probe-for-profiling. A probe marks the instruction at
 * which a block or a call of the unoptimised function ended up. */
#ifndef PK_PROGRAM_PROBES_H
#define PK_PROGRAM_PROBES_H

#include "base/intern.h"
#include "base/sort.h"
#include "object/object.h"

#define PK_ENTRY_PROBE_INDEX 1

enum pk_probe_type {
    PK_PROBE_BLOCK,
    PK_PROBE_INDIRECT_CALL,
    PK_PROBE_DIRECT_CALL,
};

struct pk_probe_descriptor {
    uint64_t guid, checksum;
    struct pk_str name; /* belongs to the object; where that lacks it, the GUID in decimal */
};

/* One copy of a function's code: its own, or one that was inlined. A parent comes before its children. */
struct pk_probe_body {
    uint32_t descriptor;
    uint32_t parent;     /* PK_NO_ID unless inlined */
    uint32_t call_index; /* of the parent's probe at which it was inlined */
    uint32_t first_probe, n_probes;
};

struct pk_probe {
    uint64_t address;
    uint32_t index, discriminator;
    uint32_t body;
    enum pk_probe_type type;
};

/* A zeroed struct is empty. */
struct pk_probes {
    PK_VEC(struct pk_probe_descriptor) descriptors;
    struct pk_map descriptor_by_guid; /* to an index plus one */
    PK_VEC(struct pk_probe_body) bodies;
    PK_VEC(struct pk_probe) probes;
    struct pk_keyed *by_address; /* for each probe, its address and its place in `probes`, sorted */
    struct pk_arena arena;
};

/* Whether to keep a body that is not inlined, given its function and the address of its first probe. A probe
 * that lost its inline stack makes such a body in the code of another function. */
typedef bool pk_probe_filter_fn(void *context, uint64_t guid, uint64_t address);

bool pk_object_has_probes(const struct pk_object *object);

/* Errors of both readers name the file. Release `probes` whatever the result. */
bool pk_probes_read_descriptors(struct pk_probes *probes, struct pk_object *object, struct pk_error *err);
/* Reads the descriptors and the probes. Addresses are relative to symbols, which `symbol_file` has: `object`
 * itself, or the debug file of a stripped one. `keep` may be NULL. */
bool pk_probes_read(struct pk_probes *probes, struct pk_object *object, struct pk_object *symbol_file,
                    pk_probe_filter_fn *keep, void *context, struct pk_error *err);
void pk_probes_deinit(struct pk_probes *probes);

/* NULL if no function has that hash of its name. */
const struct pk_probe_descriptor *pk_probes_descriptor(const struct pk_probes *probes, uint64_t guid);
/* The first place in `by_address` that is at or after the address. */
size_t pk_probes_seek(const struct pk_probes *probes, uint64_t address);
/* The probe of the call instruction at an address, or NULL. */
const struct pk_probe *pk_probes_call_at(const struct pk_probes *probes, uint64_t address);

/* A call's DWARF discriminator holds the index of its probe, in 16 bits, or in 13 beside an ordinary
 * discriminator of 3. */
static inline bool pk_discriminator_is_probe(uint32_t discriminator) {
    return (discriminator & 7) == 7 && discriminator != 7;
}

static inline bool pk_probe_discriminator_has_base(uint32_t discriminator) {
    return discriminator >> 28 & 1;
}

static inline uint32_t pk_probe_discriminator_index(uint32_t discriminator) {
    return discriminator >> 3 & (pk_probe_discriminator_has_base(discriminator) ? 0x1fff : 0xffff);
}

#endif
