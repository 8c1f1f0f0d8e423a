/* Runs a target's steps on one input. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/input.h"
#include "base/md5.h"
#include "base/str.h"
#include "cli/commands/commands.h"
#include "fuzz.h"

enum file_role {
    IN,
    PARSED, // the OUT of a target's `parse`
    OUT,
    AGAIN,
    N_FILES,
};

enum {
    MAX_WORDS = 32,
    MAX_COMMAND_BYTES = 512,
};

static struct {
    int fd;
    char path[32];
} files[N_FILES];

static int report_fd = STDERR_FILENO; // libFuzzer closes the original, to silence the commands
static bool prints_commands;

void fuzz_require(bool condition, const char *claim) {
    if (condition) return;
    dprintf(report_fd, "FAULT: not true: %s\n", claim);
    abort();
}

const struct fuzz_target *fuzz_start(int argc, char **argv) {
    report_fd = dup(STDERR_FILENO);
    fuzz_require(freopen("/dev/null", "r", stdin) != NULL, "standard input is empty");
    unsetenv("DEBUGINFOD_URLS");
    for (size_t i = 0; i < N_FILES; i++) {
        files[i].fd = memfd_create("fuzz", 0);
        fuzz_require(files[i].fd >= 0, "there are files in memory");
        (void)snprintf(files[i].path, sizeof files[i].path, "/dev/fd/%d", files[i].fd);
    }
    static const char flag[] = "--target=";
    for (int i = 1; i < argc; i++)
        for (size_t t = 0; t < fuzz_n_targets && strncmp(argv[i], flag, strlen(flag)) == 0; t++)
            if (strcmp(argv[i] + strlen(flag), fuzz_targets[t].name) == 0) return &fuzz_targets[t];
    for (size_t t = 0; t < fuzz_n_targets; t++) printf("%s%s\n", flag, fuzz_targets[t].name);
    exit(2);
}

static char *with_path(char *word, enum file_role output) {
    if (strcmp(word, "IN") == 0) return files[IN].path;
    if (strcmp(word, "OUT") == 0) return files[output].path;
    return strcmp(word, "AGAIN") == 0 ? files[AGAIN].path : word;
}

static bool run_command(const char *line, enum file_role output) {
    if (prints_commands) dprintf(report_fd, "profkit %s\n", line);
    char text[MAX_COMMAND_BYTES], *words[MAX_WORDS], *rest = text;
    int n_words = 0;
    fuzz_require(snprintf(text, sizeof text, "%s", line) < MAX_COMMAND_BYTES, line);
    struct cli_args args = {.program = "profkit", .command = cli_find_command(strsep(&rest, " "))};
    while (rest && n_words < MAX_WORDS) words[n_words++] = with_path(strsep(&rest, " "), output);

    struct pk_error err;
    fuzz_require(!rest && args.command && cli_parse(&args, n_words, words, &err), line);
    bool ok = args.command && args.command->run(&args) == 0;
    cli_args_deinit(&args);
    return ok;
}

static bool are_equal(enum file_role a, enum file_role b) {
    struct pk_input first = {0}, second = {0};
    struct pk_str first_bytes, second_bytes;
    struct pk_error err;
    bool equal = pk_input_open(&first, files[a].path, &err) && pk_input_all(&first, &first_bytes, &err) &&
                 pk_input_open(&second, files[b].path, &err) && pk_input_all(&second, &second_bytes, &err) &&
                 pk_str_equal(first_bytes, second_bytes);
    pk_input_deinit(&first);
    pk_input_deinit(&second);
    return equal;
}

static bool run_step(const struct fuzz_step *step, const struct fuzz_input *input, enum file_role output) {
    if (step->call && !step->call(input)) return false;
    if (step->command && !run_command(step->command, output)) return false;
    if (step->read_back) fuzz_require(run_command(step->read_back, output), "what was written can be read");
    if (step->is_lossless) fuzz_require(are_equal(PARSED, AGAIN), "a round trip changes nothing");
    return true;
}

static bool applies(const struct fuzz_step *step, struct pk_str bytes) {
    return !step->needs || memmem(bytes.ptr, bytes.len, step->needs, strlen(step->needs));
}

/* One step makes an execution several times faster than all, and an input's mutants take the others. */
static void run_one_step(const struct fuzz_target *target, const struct fuzz_input *input) {
    size_t n_fitting = 0;
    for (size_t i = 0; i < target->n_steps; i++) n_fitting += applies(&target->steps[i], input->bytes);
    if (n_fitting == 0) return;
    size_t n_to_skip = pk_name_hash(input->bytes) % n_fitting;
    for (size_t i = 0; i < target->n_steps; i++)
        if (applies(&target->steps[i], input->bytes) && n_to_skip-- == 0)
            run_step(&target->steps[i], input, OUT);
}

static int lowest_free_descriptor(void) {
    int fd = dup(files[IN].fd);
    close(fd);
    return fd;
}

void fuzz_run(const struct fuzz_target *target, struct pk_str bytes, bool is_thorough) {
    const struct fuzz_input input = {bytes, files[IN].path, files[PARSED].path};
    fuzz_require(pwrite(files[IN].fd, bytes.ptr, bytes.len, 0) == (ssize_t)bytes.len &&
                     ftruncate(files[IN].fd, (off_t)bytes.len) == 0,
                 "the input is stored");
    prints_commands = is_thorough;
    int free_descriptor = lowest_free_descriptor();
    if (run_step(&target->parse, &input, PARSED)) {
        if (!is_thorough) run_one_step(target, &input);
        for (size_t i = 0; is_thorough && i < target->n_steps; i++)
            if (applies(&target->steps[i], bytes) && run_step(&target->steps[i], &input, OUT))
                dprintf(report_fd, "step %zu of %zu succeeded\n", i, target->n_steps);
    }
    fuzz_require(lowest_free_descriptor() == free_descriptor, "every file was closed");
}
