/* A caller of the library that has taken its locale from the environment: PROFILE CSV PATTERN. It exports the
 * profile, and prints a half in its own locale and how many functions the pattern keeps. */
#include <locale.h>
#include <stdio.h>

#include "profkit/profkit.h"

int main(int argc, char **argv) {
    if (argc != 4 || !setlocale(LC_ALL, "")) return 2;
    struct pk_error err;
    const struct pk_export_opts opts = {.size = sizeof opts, .format = PK_EXPORT_CSV};
    pk_profile *profile = pk_profile_open(argv[1], NULL, &err);
    pk_sample_profile *samples = pk_sample_open(argv[1], NULL, &err);
    bool ok = profile && samples && pk_profile_export(profile, argv[2], &opts, &err) &&
              pk_sample_filter(samples, argv[3], NULL, &err);
    if (ok) printf("%.1f %zu\n", 0.5, pk_sample_function_count(samples));
    pk_sample_close(samples);
    pk_profile_close(profile);
    return !ok;
}
