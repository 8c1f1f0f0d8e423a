/* The functions of an instrumented build, with the addresses of their counters and of the code that has them.
 */
#ifndef PK_MATCH_INSTR_COUNTED_H
#define PK_MATCH_INSTR_COUNTED_H

#include "profkit/instr.h"
#include "program/correlate/counter_map.h"
#include "program/program.h"

struct pk_counted {
    struct pk_str name;
    uint64_t name_hash, hash;
    uint64_t counters, record; /* addresses; 0 where they are not known */
    uint32_t n_counters;
    uint32_t n_sites[PK_VALUE_KINDS];
    struct pk_counted *next; /* of the same name */
    /* The machine function that has its code: its own, or one that it was inlined in. */
    const struct pk_program_part *host;
    bool needs_host;
    uint32_t n_mentions; /* of its counters in `host`; PK_OWN_CODE if that is its own */
};

#define PK_OWN_CODE UINT32_MAX

enum {
    PK_COUNTER_BYTES = 8
};

/* A zeroed struct can be released. */
struct pk_counted_build {
    struct pk_object *object;
    struct pk_program *program; /* NULL until pk_counted_open_code */
    struct pk_counter_map map;
    struct pk_counted *functions;
    size_t n_functions;
    uint32_t raw_version;  /* 0 if it is not known */
    struct pk_map by_name; /* to an index plus one */
    struct pk_arena arena;
};

/* In a temporal build, a function's counters start with a timestamp, which profiles leave out. */
static inline uint32_t pk_counters_after_timestamp(uint32_t n_counters, uint64_t flags) {
    uint32_t n_taken = flags & PK_INSTR_BYTE_COVERAGE ? PK_COUNTER_BYTES : 1;
    return n_counters > n_taken ? n_counters - n_taken : n_counters;
}

/* pk_counter_map_list_functions, with advice if the file is not an instrumented program. */
bool pk_counted_list(struct pk_counter_map *map, struct pk_object *object, struct pk_error *err);
/* Given a profile's flags, gives the binary's own if its symbols tell them. Fails if its counters mean
 * something else than the profile's. */
bool pk_counted_check_flags(struct pk_object *object, uint64_t *flags, struct pk_error *err);

/* `flags` are the profile's. Fails unless the binary is instrumented as that says. */
bool pk_counted_open(struct pk_counted_build *build, const char *path, const char *architecture,
                     uint64_t flags, struct pk_error *err);
bool pk_counted_open_code(struct pk_counted_build *build, const char *architecture, struct pk_error *err);
void pk_counted_deinit(struct pk_counted_build *build);

/* The first of that name, or NULL. */
struct pk_counted *pk_counted_find(const struct pk_counted_build *build, uint64_t name_hash);

/* Sets the host of each function that needs one and has any, on x86-64. False when memory is out. */
bool pk_counted_find_hosts(struct pk_counted_build *build);

#endif
