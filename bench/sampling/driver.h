#ifndef DRIVER_H
#define DRIVER_H

#include <stddef.h>

/* The size of the pictures that make_picture.c writes, as rows of red, green and blue bytes. */
enum {
    PICTURE_WIDTH = 640,
    PICTURE_HEIGHT = 480
};

/* Returns a checksum of the result, or 0 on failure. */
unsigned long process(const unsigned char *contents, size_t size);

#endif
