/* Writes a sample profile for clang -fprofile-sample-use, as a profiler of your own would.
 * usage: write_samples OUTPUT */
#include <stdio.h>
#include <string.h>

#include <profkit/sample.h>

static const struct measurement {
    const char *function;
    uint32_t line; /* counted from the function's first */
    uint64_t samples;
} measurements[] = {{"main", 1, 10}, {"parse", 2, 900}, {"parse", 5, 90}};

static bool add(pk_sample_profile *profile, const struct measurement *measured, struct pk_error *err) {
    struct pk_sample_frame frame = {.name = {measured->function, strlen(measured->function)}};
    pk_sample_function *function = pk_sample_add_function(profile, &frame, 1, err);
    if (!function) return false;
    pk_sample_add_totals(function, measured->samples, 0);
    struct pk_sample_location location = {.line = measured->line};
    return pk_sample_add_count(profile, function, PK_SAMPLE_LINES, location, (struct pk_str){NULL, 0},
                               measured->samples, err);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: write_samples OUTPUT\n", stderr);
        return 2;
    }
    struct pk_error err;
    pk_sample_profile *profile = pk_sample_create(0, &err);
    bool ok = profile != NULL;
    for (size_t i = 0; ok && i < sizeof measurements / sizeof *measurements; i++)
        ok = add(profile, &measurements[i], &err);
    ok = ok && pk_sample_write(profile, argv[1], NULL, &err);
    if (!ok) fprintf(stderr, "error: %s\n", err.message);
    pk_sample_close(profile);
    return ok ? 0 : 1;
}
