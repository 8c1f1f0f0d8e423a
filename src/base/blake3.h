/* BLAKE3, cut to the 64 bits by which MemProf profiles know frames and call stacks. Distributions do not
 * package a C library of it. */
#ifndef PK_BASE_BLAKE3_H
#define PK_BASE_BLAKE3_H

#include "profkit/base.h"

/* The first 8 bytes of the digest, read little-endian. */
uint64_t pk_blake3(const uint8_t *bytes, size_t size);

#endif
