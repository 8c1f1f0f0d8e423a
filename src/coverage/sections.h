/* Reads the coverage sections of one object file into the mappings. */
#ifndef PK_COVERAGE_SECTIONS_H
#define PK_COVERAGE_SECTIONS_H

#include "base/buffer.h"
#include "coverage/mappings.h"
#include "object/object.h"

/* Set the first two fields and zero the rest. It serves for all the objects of one load. */
struct pk_cov_section_reader {
    pk_cov_mappings *mappings;
    struct pk_str compilation_dir; /* empty to keep each unit's own */
    struct pk_map units;           /* by the MD5 of their stored paths */
    struct pk_map chunks;          /* by the hash of a chunk of names: its index, plus one */
    size_t first_record;           /* of the current object */
    struct pk_buffer inflated, joined;
    PK_VEC(uint32_t) part_paths;
};

/* Brings the sections into the object's memory, which is the slow step and may run on any thread. */
bool pk_cov_fetch_sections(struct pk_object *object, struct pk_error *err);
/* Adds the object's functions, as part of the mappings' last binary. Errors name the file. */
bool pk_cov_read_sections(struct pk_cov_section_reader *reader, struct pk_object *object,
                          struct pk_error *err);
void pk_cov_section_reader_deinit(struct pk_cov_section_reader *reader);

#endif
