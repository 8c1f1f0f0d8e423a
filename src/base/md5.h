/* MD5 (RFC 1321), cut to the 64 bits that profiles use. For one name, see pk_name_hash. */
#ifndef PK_BASE_MD5_H
#define PK_BASE_MD5_H

#include "base/cpu.h"
#include "profkit/base.h"

enum {
    PK_MD5_BYTES = 16
};

/* The whole digest, which only the suffixes of -funique-internal-linkage-names use. */
void pk_md5(struct pk_str text, uint8_t bytes[PK_MD5_BYTES]);

/* hashes[i] = pk_name_hash(names[i]), several times faster: each vector lane works on its own name. */
void pk_md5_many(enum pk_cpu_level level, const struct pk_str *names, size_t n, uint64_t *hashes);

#endif
