/* Decodes a PNG or a JPEG with stb_image. */
#include <stb/stb_image.h>

#include "driver.h"

unsigned long process(const unsigned char *contents, size_t size) {
    int width, height, channels;
    unsigned char *pixels = stbi_load_from_memory(contents, (int)size, &width, &height, &channels, 4);
    if (!pixels) return 0;
    unsigned long sum = 1;
    for (int i = 0; i < 4 * width * height; i += 251) sum += pixels[i];
    stbi_image_free(pixels);
    return sum;
}
