/* Raw profiles that hold only counters, from programs built with -mllvm -profile-correlate. Their functions
 * are described in the program's file, which this folder cannot read. So it asks a pk_correlator, and in
 * return offers to decode the function records that a program stores. */
#ifndef PK_INSTR_FORMATS_CORRELATION_H
#define PK_INSTR_FORMATS_CORRELATION_H

#include "base/error.h"
#include "base/vec.h"

/* A function, and where its counts are. Offsets are in bytes, from the start of their section. */
struct pk_counted_function {
    uint64_t name_hash, hash;
    uint64_t counters_offset, bitmap_offset;
    uint32_t n_counters, bitmap_size;
};

typedef PK_VEC(struct pk_counted_function) pk_counted_functions;

/* What decides how function records are laid out. */
struct pk_raw_dialect {
    unsigned version;
    bool is_64_bit, is_big_endian;
};

/* What a raw file says of one program or shared library. */
struct pk_raw_module {
    struct pk_raw_dialect dialect;
    struct pk_str build_id;
    unsigned counter_size; /* 8 bytes, or 1 */
    uint64_t counters_bytes, bitmap_bytes;
};

/* What such a module lacks. */
struct pk_raw_description {
    const char *path; /* of the file that it comes from */
    const struct pk_counted_function *functions;
    size_t n_functions;  /* at least one */
    struct pk_str names; /* a section of name chunks */
};

struct pk_correlator {
    /* Any thread may call it. Runs of one program get the same pointer. Errors do not name the profile. */
    const struct pk_raw_description *(*describe)(void *context, const struct pk_raw_module *module,
                                                 struct pk_error *err);
    /* Passes on the warnings so far, in an order that does not depend on threads. */
    void (*report)(void *context, struct pk_warner warner);
    void *context;
};

/* Appends the functions in a program's section of records, with the stored pointers in place of the offsets.
 * Records that are all zero, which mark the ends of the section on Windows, are passed over. It appends
 * nothing if the section is not in that dialect. False when memory is out. */
bool pk_raw_decode_records(struct pk_str section, struct pk_raw_dialect dialect,
                           pk_counted_functions *functions);

/* Nothing in a stripped program tells the version of its records. This gives the newest whose layout fits the
 * section, or 0. That is enough to decode hashes and numbers of counters, but not bitmaps. */
unsigned pk_raw_guess_version(struct pk_str section, struct pk_raw_dialect dialect, uint64_t max_counters);

#endif
