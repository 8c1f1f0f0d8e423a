/* Whether a profile has samples enough. A function's density is its samples per line, and the profile's is
 * that of the last of the densest functions that together hold a given share of all samples. */
#include "base/cutoffs.h"
#include "base/num.h"
#include "profkit/gen.h"
#include "sample/inner.h"

struct weight {
    double samples, n_lines;
};

static void weigh(const pk_sample_function *function, struct weight *weight) {
    weight->n_lines += pk_sample_lines(function).count;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) weight->samples += (double)line->count;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) weigh(call->inlinee, weight);
}

static int compare_by_falling_density(const void *left, const void *right) {
    const struct weight *a = left, *b = right;
    return PK_ORDER(b->samples / b->n_lines, a->samples / a->n_lines);
}

bool pk_gen_density(const pk_sample_profile *profile, unsigned cutoff, double *density,
                    struct pk_error *err) {
    const pk_sample_functions *functions = pk_sample_functions_of(profile);
    struct weight *weights = calloc(functions->count + 1, sizeof *weights);
    if (!weights) return pk_fail_nomem(err);
    size_t n = 0;
    double total = 0;
    for (size_t i = 0; i < functions->count; i++) {
        weigh(functions->items[i], &weights[n]);
        total += weights[n].samples;
        n += weights[n].n_lines > 0;
    }
    qsort(weights, n, sizeof *weights, compare_by_falling_density);
    *density = 0;
    double missing = total * cutoff / PK_CUTOFF_SCALE;
    for (size_t i = 0; i < n && missing > 0; i++) {
        missing -= weights[i].samples;
        *density = weights[i].samples / weights[i].n_lines;
    }
    free(weights);
    return true;
}
