/* usage: cov_probe BINARY KIND FIRST LAST PROFILE...
 * Reads the mappings once, and writes lcov for each profile, with those lines of every file excluded. */
#include <profkit/coverage.h>
#include <stdio.h>
#include <stdlib.h>

static bool exclude(void *context, const struct pk_cov_file *file, pk_cov_exclusions *exclusions,
                    struct pk_error *err) {
    (void)file;
    const uint32_t *numbers = context;
    return pk_cov_exclude(exclusions, numbers[1], numbers[2], (enum pk_cov_exclusion)numbers[0], err);
}

int main(int argc, char **argv) {
    if (argc < 6) return 2;
    uint32_t numbers[3];
    for (int i = 0; i < 3; i++) numbers[i] = (uint32_t)strtoul(argv[2 + i], NULL, 10);
    struct pk_cov_opts opts = {.size = sizeof opts, .exclude = exclude, .exclude_context = numbers};
    struct pk_cov_write_opts write_opts = {.size = sizeof write_opts, .format = PK_COV_FORMAT_LCOV};
    struct pk_error err;
    pk_cov_mappings *mappings = pk_cov_mappings_open(&(struct pk_cov_binary){.path = argv[1]}, 1, NULL, &err);
    bool ok = mappings != NULL;
    for (int i = 5; ok && i < argc; i++) {
        pk_cov *cov = pk_cov_open(mappings, &(struct pk_merge_input){.path = argv[i]}, 1, &opts, &err);
        ok = cov && pk_cov_write(cov, "-", &write_opts, &err);
        pk_cov_close(cov);
    }
    pk_cov_mappings_close(mappings);
    if (!ok) fprintf(stderr, "%s\n", err.message);
    return !ok;
}
