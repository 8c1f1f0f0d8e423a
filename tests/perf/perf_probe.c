/* Prints what the reader of recordings hands over: a line for each sample, then the tally.
 * usage: perf_probe RECORDING BINARY BUILD_ID ADDRESS OFFSET SIZE [kernel | PID] */
#include <stdio.h>
#include <stdlib.h>

#include "base/str.h"
#include "gen/perf/reader.h"

static void print_address(const char *before, uint64_t address) {
    if (address == PK_PERF_OUTSIDE)
        printf("%s-", before);
    else
        printf("%s%" PRIx64, before, address);
}

static bool print_sample(void *context, const struct pk_perf_sample *sample, struct pk_error *err) {
    (void)context, (void)err;
    if (sample->count != 1) printf("%" PRIu64 "x ", sample->count);
    print_address("", sample->ip);
    for (size_t i = 0; i < sample->n_frames; i++) print_address(" @", sample->frames[i]);
    for (size_t i = 0; i < sample->n_branches; i++) {
        print_address(" ", sample->branches[i].from);
        print_address(">", sample->branches[i].to);
    }
    putchar('\n');
    return true;
}

static void print_warning(void *context, const struct pk_error *warning) {
    (void)context;
    fprintf(stderr, "warning: %s\n", warning->message);
}

int main(int argc, char **argv) {
    if (argc < 7) return 2;
    char id[64];
    size_t id_size = 0;
    for (uint64_t byte; id_size < strlen(argv[3]) / 2 && id_size < sizeof id; id_size++) {
        if (!pk_str_to_u64((struct pk_str){argv[3] + 2 * id_size, 2}, 16, &byte)) return 2;
        id[id_size] = (char)byte;
    }
    const struct pk_perf_segment segment = {strtoull(argv[4], NULL, 0), strtoull(argv[5], NULL, 0),
                                            strtoull(argv[6], NULL, 0)};
    bool is_kernel = argc > 7 && strcmp(argv[7], "kernel") == 0;
    const struct pk_perf_request request = {
        .binary = {argv[2], {id, id_size}, &segment, 1, is_kernel, 0},
        .has_pid = argc > 7 && !is_kernel,
        .pid = argc > 7 ? (uint32_t)strtoul(argv[7], NULL, 0) : 0,
        .take = print_sample,
        .job.warn = print_warning,
    };
    struct pk_perf_tally tally = {0};
    struct pk_error err;
    if (!pk_perf_read(argv[1], &request, &tally, &err)) {
        fprintf(stderr, "error: %s\n", err.message);
        return 1;
    }
    printf("samples=%" PRIu64 " taken=%" PRIu64 " other=%" PRIu64 " outside=%" PRIu64 " unreadable=%" PRIu64
           " lost=%" PRIu64 " damaged=%d\n",
           tally.n_samples, tally.n_taken, tally.n_other_process, tally.n_outside, tally.n_unreadable,
           tally.n_lost, tally.is_damaged);
    return 0;
}
