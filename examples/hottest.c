/* Prints the functions that a compiler would take as hot, from a profile of any kind and format.
 * usage: hottest PROFILE */
#include <stdio.h>

#include <profkit/analysis.h>

static bool print_hot_functions(const pk_profile *profile, struct pk_error *err) {
    struct pk_sample_thresholds thresholds;
    if (!pk_profile_thresholds(profile, &thresholds, err)) return false;
    for (size_t i = 0; i < pk_profile_function_count(profile); i++) {
        const struct pk_function *function = pk_profile_function_at(profile, i);
        if (function->weight == 0 || function->max_count < thresholds.hot) continue;
        double share = (double)function->weight / (double)pk_profile_weight(profile);
        printf("%5.1f%% %.*s\n", 100 * share, (int)function->name.len, function->name.ptr);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: hottest PROFILE\n", stderr);
        return 2;
    }
    struct pk_error err;
    pk_profile *profile = pk_profile_open(argv[1], NULL, &err);
    bool ok = profile && print_hot_functions(profile, &err);
    if (!ok) fprintf(stderr, "error: %s\n", err.message);
    pk_profile_close(profile);
    return ok ? 0 : 1;
}
