/* Merges instrumentation profiles, writes the result, and prints one function's counters.
 * usage: merge_and_count FUNCTION OUTPUT INPUT... */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <profkit/instr.h>

static void print_warning(void *context, const struct pk_error *warning) {
    fprintf(context, "warning: %s\n", warning->message);
}

static void print_counters(const pk_instr_profile *profile, const char *name) {
    const pk_instr_record *record = pk_instr_find(profile, (struct pk_str){name, strlen(name)});
    for (; record; record = pk_instr_find_next(profile, record)) {
        size_t n_counters;
        const uint64_t *counters = pk_instr_record_counters(record, &n_counters);
        printf("%s (hash %" PRIx64 "):", name, pk_instr_record_hash(record));
        for (size_t i = 0; i < n_counters; i++) printf(" %" PRIu64, counters[i]);
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fputs("usage: merge_and_count FUNCTION OUTPUT INPUT...\n", stderr);
        return 2;
    }
    size_t n_inputs = (size_t)argc - 3;
    struct pk_merge_input *inputs = calloc(n_inputs, sizeof *inputs);
    if (!inputs) return 1;
    for (size_t i = 0; i < n_inputs; i++) inputs[i].path = argv[3 + i];

    struct pk_instr_merge_opts opts = {.size = sizeof opts, .warn = print_warning, .warn_context = stderr};
    struct pk_error err;
    pk_instr_profile *profile = pk_instr_merge(inputs, n_inputs, &opts, &err);
    bool ok = profile && pk_instr_write(profile, argv[2], NULL, &err);
    if (ok)
        print_counters(profile, argv[1]);
    else
        fprintf(stderr, "error: %s\n", err.message);
    pk_instr_close(profile);
    free(inputs);
    return ok ? 0 : 1;
}
