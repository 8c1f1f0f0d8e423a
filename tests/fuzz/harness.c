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

static char *with_path(char *word) {
    if (strcmp(word, "IN") == 0) return files[IN].path;
    if (strcmp(word, "OUT") == 0) return files[OUT].path;
    return strcmp(word, "AGAIN") == 0 ? files[AGAIN].path : word;
}

static bool run_command(const char *line) {
    if (prints_commands) dprintf(report_fd, "profkit %s\n", line);
    char text[MAX_COMMAND_BYTES], *words[MAX_WORDS], *rest = text;
    int n_words = 0;
    fuzz_require(snprintf(text, sizeof text, "%s", line) < MAX_COMMAND_BYTES, line);
    struct cli_args args = {.program = "profkit", .command = cli_find_command(strsep(&rest, " "))};
    while (rest && n_words < MAX_WORDS) words[n_words++] = with_path(strsep(&rest, " "));

    struct pk_error err;
    fuzz_require(!rest && args.command && cli_parse(&args, n_words, words, &err), line);
    bool ok = args.command && args.command->run(&args) == 0;
    cli_args_deinit(&args);
    return ok;
}

/* `in` holds the bytes. */
static struct pk_str contents_of(enum file_role role, struct pk_input *in) {
    struct pk_str bytes = {0};
    struct pk_error err;
    fuzz_require(pk_input_open(in, files[role].path, &err) && pk_input_all(in, &bytes, &err),
                 "an output is there");
    pk_input_close(in);
    return bytes;
}

static bool run_step(const struct fuzz_step *step, const struct fuzz_input *input) {
    if (step->call && !step->call(input)) return false;
    if (step->command && !run_command(step->command)) return false;
    if (step->read_back) fuzz_require(run_command(step->read_back), "what was written can be read");
    if (step->is_lossless) {
        struct pk_input again = {0};
        fuzz_require(pk_str_equal(input->parsed, contents_of(AGAIN, &again)), "a round trip changes nothing");
        pk_input_deinit(&again);
    }
    return true;
}

static bool applies(const struct fuzz_step *step, const struct fuzz_input *input) {
    return step->needs ? pk_str_contains(input->bytes, pk_str_of(step->needs)) : input->is_parsed;
}

/* One step makes an execution several times faster than all, and an input's mutants take the others. */
static void run_one_step(const struct fuzz_target *target, const struct fuzz_input *input) {
    size_t n_fitting = 0;
    for (size_t i = 0; i < target->n_steps; i++) n_fitting += applies(&target->steps[i], input);
    if (n_fitting == 0) return;
    size_t n_to_skip = pk_name_hash(input->bytes) % n_fitting;
    for (size_t i = 0; i < target->n_steps; i++)
        if (applies(&target->steps[i], input) && n_to_skip-- == 0) run_step(&target->steps[i], input);
}

static void run_all_steps(const struct fuzz_target *target, const struct fuzz_input *input) {
    for (size_t i = 0; i < target->n_steps; i++)
        if (applies(&target->steps[i], input) && run_step(&target->steps[i], input))
            dprintf(report_fd, "step %zu of %zu succeeded\n", i, target->n_steps);
}

static int lowest_free_descriptor(void) {
    int fd = dup(files[IN].fd);
    close(fd);
    return fd;
}

/* The sanitizer's thread that watches memory opens a file for a moment now and then. A leak stays. */
static bool is_free_again(int descriptor) {
    for (int tries = 0; tries < 1000; tries++) {
        if (lowest_free_descriptor() <= descriptor) return true;
        usleep(1000);
    }
    return false;
}

void fuzz_run(const struct fuzz_target *target, struct pk_str bytes, bool is_thorough) {
    struct fuzz_input input = {.bytes = bytes, .path = files[IN].path};
    struct pk_input parsed = {0};
    fuzz_require(pwrite(files[IN].fd, bytes.ptr, bytes.len, 0) == (ssize_t)bytes.len &&
                     ftruncate(files[IN].fd, (off_t)bytes.len) == 0,
                 "the input is stored");
    prints_commands = is_thorough;
    int free_descriptor = lowest_free_descriptor();
    input.is_parsed = run_step(&target->parse, &input);
    if (input.is_parsed) input.parsed = contents_of(OUT, &parsed);
    (is_thorough ? run_all_steps : run_one_step)(target, &input);
    pk_input_deinit(&parsed);
    fuzz_require(is_free_again(free_descriptor), "every file was closed");
}
