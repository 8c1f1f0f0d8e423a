/* Draws a font's glyphs at several sizes with stb_truetype. */
#include <stb/stb_truetype.h>

#include "driver.h"

unsigned long process(const unsigned char *contents, size_t size) {
    stbtt_fontinfo font;
    if (size == 0 || !stbtt_InitFont(&font, contents, 0)) return 0;
    unsigned long sum = 0;
    for (int pixels = 10; pixels < 60; pixels += 12) {
        float scale = stbtt_ScaleForPixelHeight(&font, (float)pixels);
        for (int character = ' '; character < 0x500; character++) {
            int width = 0, height = 0;
            unsigned char *bitmap =
                stbtt_GetCodepointBitmap(&font, 0, scale, character, &width, &height, NULL, NULL);
            for (int i = 0; bitmap && i < width * height; i += 17) sum += bitmap[i];
            sum += (unsigned long)stbtt_GetCodepointKernAdvance(&font, character, 'A');
            stbtt_FreeBitmap(bitmap, NULL);
        }
    }
    return sum;
}
