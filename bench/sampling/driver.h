#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>

/* Returns a checksum of the result, or 0 on failure. */
unsigned long process(const unsigned char *contents, size_t size);

#endif
