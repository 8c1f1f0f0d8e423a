/* Adds profiles of any kind, or directories of them, to a running total. Many copies may do so at once.
 * usage: accumulate TOTAL INPUT...     TOTAL must exist, but may be empty. */
#include <inttypes.h>
#include <stdio.h>

#include <profkit/pipeline.h>

static void print_warning(void *context, const struct pk_error *warning) {
    fprintf(context, "warning: %s\n", warning->message);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: accumulate TOTAL INPUT...\n", stderr);
        return 2;
    }
    // The total is both the first input and the output, so the merge locks it.
    struct pk_merge_opts opts = {.size = sizeof opts,
                                 .warn = print_warning,
                                 .warn_context = stderr,
                                 .paths = (const char *const *)argv + 1,
                                 .n_paths = (size_t)argc - 1,
                                 .output = argv[1]};
    struct pk_error err;
    pk_merge *merge = pk_merge_open(NULL, 0, &opts, &err);
    bool ok = merge && pk_merge_run(merge, &err);
    if (ok) ok = pk_merge_write(merge, &err);
    if (ok)
        printf("merged %" PRIu64 " files\n", pk_merge_account_of(merge)->loss.n_inputs);
    else
        fprintf(stderr, "error: %s\n", err.message);
    pk_merge_close(merge);
    return ok ? 0 : 1;
}
