/* Runs one profkit command many times in this process, each time with another mishap, and prints a line about
 * each run for trials.py to judge. The first run has no mishap.
 *
 *     trials edits FILE PLAN COMMAND...   writes FILE as `input`, changed by each line of PLAN in turn:
 *                                         SIZE [OFFSET BYTE]...
 *     trials memory COMMAND...            fails its allocations in turn
 *     trials files COMMAND...             fails its calls on files in turn
 *
 * The command writes to standard output or, for the last two, to files in the directory `out`. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/num.h"
#include "base/str.h"
#include "divert.h"
#include "faults.h"

/* gcc lacks the header of the first. */
size_t __sanitizer_get_current_allocated_bytes(void);
int __lsan_do_recoverable_leak_check(void);
void __sanitizer_set_report_fd(void *fd);
int __real_main(int argc, char **argv);

enum {
    HANG_SECONDS = 120,
    MAX_FILE_BYTES = 16 << 20,
    MAX_MESSAGE_BYTES = 600,
    DESCRIPTORS_WATCHED = 8,
};

static FILE *report;
static char **command;
static int n_command_words, n_descriptors;
static char contents[MAX_FILE_BYTES];

static _Noreturn void give_up(const char *what) {
    fprintf(report, "trials: %s: %m\n", what);
    exit(2);
}

#define require(condition, what) ((condition) ? (void)0 : give_up(what))

static size_t load(int fd, char *bytes, size_t capacity) {
    ssize_t size = pread(fd, bytes, capacity, 0);
    require(size >= 0, "reading");
    return (size_t)size;
}

/* Takes what has been written to a standard stream since the last time. */
static size_t drain(int fd, size_t capacity) {
    size_t size = load(fd, contents, capacity);
    if (size) require(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0, "emptying a stream");
    return size;
}

/* Prints NAME=HASH for each file in `out`, and removes it. An older file that is unchanged has no hash. */
static void report_files(void) {
    DIR *directory = opendir("out");
    int directory_fd = directory ? dirfd(directory) : -1;
    require(directory_fd >= 0, "out");
    for (struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        int fd = openat(directory_fd, entry->d_name, O_RDONLY);
        struct pk_str bytes = {contents, load(fd, contents, sizeof contents)};
        fprintf(report, "%s=", entry->d_name);
        if (!pk_str_equal(bytes, PK_STR("older")))
            fprintf(report, "%" PRIx64, pk_hash_bytes(bytes.ptr, bytes.len));
        fputc(' ', report);
        close(fd);
        unlinkat(directory_fd, entry->d_name, 0);
    }
    closedir(directory);
}

static int count_descriptors(void) {
    int n_open = 0;
    for (int i = 1; i <= DESCRIPTORS_WATCHED; i++) n_open += fcntl(fileno(report) + i, F_GETFD) >= 0;
    return n_open;
}

/* Prints: the label, the function that failed, the status, a hash of the output, the files, the messages. */
static void run_command(const char *label, struct fault_plan plan) {
    fprintf(report, "%s\t", label);
    fflush(report);
    alarm(HANG_SECONDS);
    size_t allocated_bytes = __sanitizer_get_current_allocated_bytes();
    faults_begin(plan);
    int status = __real_main(n_command_words, command);
    const char *failed = faults_end();
    // The count of bytes is only a quick sign, as libraries keep some.
    if (__sanitizer_get_current_allocated_bytes() > allocated_bytes)
        require(!__lsan_do_recoverable_leak_check(), "memory leaked");

    uint64_t output_hash = pk_hash_bytes(contents, drain(STDOUT_FILENO, sizeof contents));
    fprintf(report, "%s\t%d\t%" PRIx64 "\t", failed, status, output_hash);
    if (plan.resource) report_files();
    fputc('\t', report);
    size_t size = drain(STDERR_FILENO, MAX_MESSAGE_BYTES);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)contents[i] < ' ') contents[i] = ' ';
    fprintf(report, "%.*s\n", (int)size, contents);
}

static void try_edits(const char *path, const char *plan_path) {
    static char original[MAX_FILE_BYTES];
    int source = open(path, O_RDONLY), input = open("input", O_WRONLY | O_CREAT, 0600);
    FILE *plan = fopen(plan_path, "r");
    require(source >= 0 && input >= 0 && plan, "opening");
    size_t whole_size = load(source, original, sizeof original);
    n_descriptors = count_descriptors();
    char line[256];
    snprintf(line, sizeof line, "%zu", whole_size);
    do {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        size_t size = strtoul(rest, &rest, 10);
        memcpy(contents, original, size);
        while (*rest) {
            size_t offset = strtoul(rest, &rest, 10);
            contents[offset] = (char)strtoul(rest, &rest, 10);
        }
        require(pwrite(input, contents, size, 0) == (ssize_t)size && ftruncate(input, (off_t)size) == 0,
                "input");
        run_command(line, (struct fault_plan){0});
    } while (fgets(line, sizeof line, plan));
    require(count_descriptors() == n_descriptors, "a descriptor leaked");
    fclose(plan);
}

static void try_plan(struct fault_plan plan, bool replaces_older) {
    FILE *older = replaces_older ? fopen("out/result", "w") : NULL;
    if (older) require(fputs("older", older) >= 0 && fclose(older) == 0, "out/result");
    char label[128];
    snprintf(label, sizeof label, "%s%s%scalls %zu to %zd", replaces_older ? "replacing, " : "",
             plan.lacks_tmpfile ? "no O_TMPFILE, " : "", plan.stutters ? "stuttering, " : "", plan.first,
             (ssize_t)plan.last);
    run_command(label, plan);
    require(count_descriptors() == n_descriptors, "a descriptor leaked");
}

static void try_allocations(void) {
    try_plan((struct fault_plan){.resource = MEMORY, .surveys = true}, true);
    size_t n_places;
    const struct call_place *place = faults_worth_trying(&n_places);
    for (; n_places; n_places--, place++) {
        try_plan((struct fault_plan){.resource = MEMORY, .first = place->first, .last = place->first}, true);
        if (place->last != place->first)
            try_plan((struct fault_plan){.resource = MEMORY, .first = place->last, .last = place->last},
                     true);
        if (n_places % 8 == 0)
            try_plan((struct fault_plan){.resource = MEMORY, .first = place->first, .last = SIZE_MAX}, true);
    }
}

static void try_file_calls(bool replaces_older, bool lacks_tmpfile) {
    struct fault_plan plan = {.resource = FILES, .lacks_tmpfile = lacks_tmpfile};
    do {
        try_plan(plan, replaces_older);
        plan.last = ++plan.first;
    } while (plan.first == 1 || strcmp(faults_end(), "-") != 0);
}

DIVERT(int, main, (int argc, char **argv)) {
    int report_fd = dup(STDOUT_FILENO);
    report = report_fd < 0 ? NULL : fdopen(report_fd, "w");
    if (!report) return 2;
    __sanitizer_set_report_fd((void *)(intptr_t)fcntl(STDERR_FILENO, F_DUPFD, 100));
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        int capture = memfd_create("stream", 0);
        require(dup2(capture, stream) == stream && close(capture) == 0, "capturing a stream");
    }
    bool edits = argc > 1 && strcmp(argv[1], "edits") == 0;
    int n_own_words = edits ? 3 : 1;
    require(argc > n_own_words + 1, "too few arguments");
    const char *mode = argv[1], *plan_path = argv[n_own_words];
    command = argv + n_own_words;
    command[0] = "profkit";
    n_command_words = argc - n_own_words;
    n_descriptors = count_descriptors();

    if (edits) {
        try_edits(argv[2], plan_path);
    } else if (strcmp(mode, "memory") == 0) {
        try_allocations();
    } else {
        try_file_calls(true, false);
        try_file_calls(false, false);
        try_file_calls(true, true);
        try_plan((struct fault_plan){.resource = FILES, .stutters = true}, true);
    }
    return 0;
}
