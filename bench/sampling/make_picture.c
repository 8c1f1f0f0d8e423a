/* usage: make_picture SEED PNG JPEG
 * Makes a picture with clouds, grain and flat shapes, so that codecs meet what photographs and drawings
 * bring. */
#include <stb/stb_image_write.h>
#include <stb/stb_perlin.h>
#include <stdlib.h>

enum {
    PICTURE_WIDTH = 640,
    PICTURE_HEIGHT = 480
};

static unsigned char pixels[PICTURE_HEIGHT][PICTURE_WIDTH][3];
static unsigned long state;

static int random_below(int limit) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (int)((state >> 33) % (unsigned long)limit);
}

static void paint_clouds(void) {
    float scale = 1.0F / (float)(60 + random_below(120)), depth = (float)random_below(100);
    for (int y = 0; y < PICTURE_HEIGHT; y++)
        for (int x = 0; x < PICTURE_WIDTH; x++)
            for (int channel = 0; channel < 3; channel++) {
                float cloud = stb_perlin_fbm_noise3((float)x * scale, (float)y * scale,
                                                    depth + 0.2F * (float)channel, 2, 0.5F, 6);
                pixels[y][x][channel] = (unsigned char)(125 + (int)(90 * cloud) + random_below(4));
            }
}

static void paint_disc(void) {
    int centre_x = random_below(PICTURE_WIDTH), centre_y = random_below(PICTURE_HEIGHT);
    int radius = 4 + random_below(50), colour = random_below(1 << 24);
    for (int y = 0; y < PICTURE_HEIGHT; y++)
        for (int x = 0; x < PICTURE_WIDTH; x++)
            if ((x - centre_x) * (x - centre_x) + (y - centre_y) * (y - centre_y) < radius * radius)
                for (int channel = 0; channel < 3; channel++)
                    pixels[y][x][channel] = (unsigned char)(colour >> 8 * channel);
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    state = strtoul(argv[1], NULL, 10);
    paint_clouds();
    for (int n = 20 + random_below(40); n; n--) paint_disc();
    if (!stbi_write_png(argv[2], PICTURE_WIDTH, PICTURE_HEIGHT, 3, pixels, 0)) return 1;
    return !stbi_write_jpg(argv[3], PICTURE_WIDTH, PICTURE_HEIGHT, 3, pixels, 80 + random_below(10));
}
