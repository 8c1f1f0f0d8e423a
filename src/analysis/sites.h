/* The places that a sample profile can refer to in a program and its libraries, and their source lines.
 *
 * A place is a function and a location in it, wherever that function was inlined: the compiler repeats the
 * inlining that a profile shows, so this program's own choices do not matter. */
#ifndef PK_ANALYSIS_SITES_H
#define PK_ANALYSIS_SITES_H

#include "analysis/binaries.h"
#include "analysis/profile.h"
#include "gen/gcc.h"
#include "program/program.h"

struct pk_source_place {
    uint32_t file;         /* a number in `files` */
    uint32_t line;         /* 0 if there is no such place */
    bool is_only_prologue; /* its only code is what the back end adds to enter a function */
};

struct pk_sited_binary {
    struct pk_program *program;
    struct pk_object *object;       /* in place of `program`, if only checksums were read */
    struct pk_probes probes;        /* for a profile of probes */
    const struct pk_gcc_rules *gcc; /* NULL unless gcc built it */
    bool is_read_as_gcc;  /* and the profile has gcc's format, so its discriminators are gcc's too */
    bool has_first_lines; /* its functions have the lines from which a profile counts */
};

/* A zeroed struct can be released. */
struct pk_sites {
    const pk_profile *profile;
    bool uses_probes;
    PK_VEC(struct pk_sited_binary) binaries;
    struct pk_interner files;
    bool *is_present;                 /* by the profile's function: whether a binary has code of it */
    PK_VEC(struct pk_str) unprofiled; /* the names of the binaries' other functions, which may repeat */

    /* The reader's own. */
    const struct pk_binaries *given;
    struct pk_sited_binary *current;
    struct pk_map places, functions;
    const char *last_path;
    uint32_t last_file;
};

/* Fails unless each binary has what the profile counts: probes, or lines. Borrows `binaries`. */
bool pk_sites_open(struct pk_sites *sites, const pk_profile *profile, const struct pk_binaries *binaries,
                   struct pk_error *err);
/* In place of that, for a profile of probes: reads only what pk_sites_descriptor needs. */
bool pk_sites_open_checksums(struct pk_sites *sites, const pk_profile *profile,
                             const struct pk_binaries *binaries, struct pk_error *err);
void pk_sites_deinit(struct pk_sites *sites);

/* Reads the lines of the functions that the profile has. */
bool pk_sites_read_lines(struct pk_sites *sites, struct pk_error *err);
/* The same, but only in the units that hold such a function's symbol, unless a binary has none. That is all
 * that a fresh profile needs; pk_sites_read_lines may follow. */
bool pk_sites_read_likely_lines(struct pk_sites *sites, struct pk_error *err);
/* Reads all probes, and their lines. */
bool pk_sites_read_probes(struct pk_sites *sites, struct pk_error *err);

/* Code that the optimiser made has line 0, so its samples seem to lie before their function. No edit of the
 * source is to blame if such a record matches nothing. */
static inline bool pk_site_precedes_function(uint64_t site) {
    return site >> 32 > INT16_MAX;
}

/* The location by which a profile knows a frame. */
uint64_t pk_site_of_frame(const struct pk_sited_binary *binary, const struct pk_dwarf_frame *frame);
struct pk_source_place pk_sites_find(const struct pk_sites *sites, uint64_t name_hash, uint64_t site);
/* NULL if no binary has probes of that function. Of several, one with that checksum. */
const struct pk_probe_descriptor *pk_sites_descriptor(const struct pk_sites *sites, uint64_t name_hash,
                                                      uint64_t checksum);

#endif
