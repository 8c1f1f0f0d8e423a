/* Makes a profile of a binary in memory, and cancels the Nth time that it is asked. Prints how often that
 * was. usage: gen_probe BINARY RECORDING OUTPUT N */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profkit/gen.h"

struct countdown {
    unsigned long n_asked, limit;
};

static bool is_time_up(void *context) {
    struct countdown *countdown = context;
    return ++countdown->n_asked == countdown->limit;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    struct countdown countdown = {.limit = strtoul(argv[4], NULL, 10)};
    struct pk_gen_opts opts = {
        .size = sizeof opts, .cancel = is_time_up, .warn_context = &countdown, .format = "text"};
    static char bytes[1 << 20];
    FILE *binary = fopen(argv[1], "rb");
    if (!binary) return 2;
    opts.content = (struct pk_str){bytes, fread(bytes, 1, sizeof bytes, binary)};
    fclose(binary);

    struct pk_error err;
    pk_gen *gen = pk_gen_open(strrchr(argv[1], '/'), &opts, &err); /* the name is of no file */
    bool ok = gen != NULL;
    if (ok) ok = pk_gen_add_recording(gen, argv[2], &err);
    if (ok) ok = pk_gen_write(gen, argv[3], NULL, &err);
    pk_gen_close(gen);
    printf("%lu\n", countdown.n_asked);
    if (ok) return 0;
    fprintf(stderr, "%s\n", err.message);
    return err.code == PK_ERR_CANCELLED ? 3 : 1;
}
