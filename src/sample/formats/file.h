/* What a file says about itself, besides its samples. */
#ifndef PK_SAMPLE_FORMATS_FILE_H
#define PK_SAMPLE_FORMATS_FILE_H

#include "base/filetype.h"
#include "sample/summary.h"

/* A row of an extbinary file's table of sections; sections.h has the types and flags. */
struct pk_sample_section {
    uint64_t type, flags, offset, size;
};

/* A zeroed struct is empty. */
struct pk_sample_file {
    enum pk_filetype type;
    uint64_t size_bytes;
    uint32_t gcov_version; /* of a file in gcc's format */
    PK_VEC(struct pk_sample_section) sections;
    bool has_summary;
    struct pk_sample_summary summary; /* as stored */
};

static inline void pk_sample_file_deinit(struct pk_sample_file *file) {
    pk_vec_deinit(&file->sections);
    *file = (struct pk_sample_file){0};
}

#endif
