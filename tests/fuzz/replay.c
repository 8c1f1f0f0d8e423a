/* Runs every step of a target on each file.
 *
 *     fuzz --target=NAME FILE... */
#include <stdio.h>

#include "base/input.h"
#include "fuzz.h"

int main(int argc, char **argv) {
    const struct fuzz_target *target = fuzz_start(argc, argv);
    for (int i = 2; i < argc; i++) {
        struct pk_input in = {0};
        struct pk_str bytes = {0};
        struct pk_error err;
        (void)fprintf(stderr, "replaying %s\n", argv[i]);
        fuzz_require(pk_input_open(&in, argv[i], &err) && pk_input_all(&in, &bytes, &err),
                     "the file is there");
        fuzz_run(target, bytes, true);
        pk_input_deinit(&in);
    }
    return 0;
}
