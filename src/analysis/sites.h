/* The places that a sample profile can refer to in a program, and their source lines.
 *
 * A place is a function and a location in it, wherever that function was inlined: the compiler repeats the
 * inlining that a profile shows, so this program's own choices do not matter. */
#ifndef PK_ANALYSIS_SITES_H
#define PK_ANALYSIS_SITES_H

#include "analysis/profile.h"
#include "gen/gcc.h"
#include "program/program.h"

struct pk_source_place {
    uint32_t file;         /* a number in `files` */
    uint32_t line;         /* 0 if there is no such place */
    bool is_only_prologue; /* its only code is what the back end adds to enter a function */
};

/* A zeroed struct can be released. */
struct pk_sites {
    const pk_profile *profile;
    struct pk_program *program;
    bool uses_probes;
    const struct pk_gcc_rules *gcc; /* NULL unless gcc built the program */
    struct pk_probes probes;        /* for a profile of probes */
    struct pk_interner files;
    bool *is_present;                 /* by the profile's function: whether the program has code of it */
    PK_VEC(struct pk_str) unprofiled; /* the names of the program's other functions, which may repeat */

    struct pk_map places, functions; /* the reader's own, as are the rest */
    const char *last_path;
    uint32_t last_file;
    bool has_first_lines;
};

/* Fails unless the binary has what the profile counts: probes, or lines. */
bool pk_sites_open(struct pk_sites *sites, const pk_profile *profile, const char *binary_path,
                   struct pk_error *err);
void pk_sites_deinit(struct pk_sites *sites);

/* Adds the program's functions and code, which places do not need. */
bool pk_sites_find_code(struct pk_sites *sites, struct pk_error *err);
/* Reads the lines of the functions that the profile has. */
bool pk_sites_read_lines(struct pk_sites *sites, struct pk_error *err);
/* The same, but only in the units that hold such a function's symbol. That is all that a fresh profile needs;
 * pk_sites_read_lines may follow. */
bool pk_sites_read_likely_lines(struct pk_sites *sites, struct pk_error *err);
/* Reads all probes, and their lines. */
bool pk_sites_read_probes(struct pk_sites *sites, struct pk_error *err);

/* Code that the optimiser made has line 0, so its samples seem to lie before their function. No edit of the
 * source is to blame if such a record matches nothing. */
static inline bool pk_site_precedes_function(uint64_t site) {
    return site >> 32 > INT16_MAX;
}

/* The location by which a profile knows a frame. */
uint64_t pk_sites_site_of(const struct pk_sites *sites, const struct pk_dwarf_frame *frame);
struct pk_source_place pk_sites_find(const struct pk_sites *sites, uint64_t name_hash, uint64_t site);

#endif
