/* usage: PROGRAM ROUNDS FILE...
 * Gives the files to one library again and again, and prints a checksum of what it made of them. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_FILE_BYTES = 16 << 20
};

static unsigned char contents[MAX_FILE_BYTES];

int main(int argc, char **argv) {
    unsigned long checksum = 0;
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file) return 1;
        size_t size = fread(contents, 1, sizeof contents, file);
        fclose(file);
        for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
            unsigned long result = process(contents, size);
            if (result == 0) return 1;
            checksum = checksum * 31 + result;
        }
    }
    printf("%lu\n", checksum);
    return 0;
}
