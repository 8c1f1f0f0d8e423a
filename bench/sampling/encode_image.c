/* Encodes a picture as PNG and as JPEG with stb_image_write. */
#include <stb/stb_image_write.h>

#include "driver.h"

static void count_bytes(void *total, void *bytes, int size) {
    *(unsigned long *)total += (unsigned long)size + (size ? *(unsigned char *)bytes : 0);
}

unsigned long process(const unsigned char *contents, size_t size) {
    unsigned long total = 0;
    if (size != 3 * PICTURE_WIDTH * PICTURE_HEIGHT) return 0;
    stbi_write_png_to_func(count_bytes, &total, PICTURE_WIDTH, PICTURE_HEIGHT, 3, contents, 0);
    for (int quality = 55; quality < 100; quality += 20)
        stbi_write_jpg_to_func(count_bytes, &total, PICTURE_WIDTH, PICTURE_HEIGHT, 3, contents, quality);
    return total;
}
