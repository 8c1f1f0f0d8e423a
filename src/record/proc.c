#include "record/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/lines.h"

enum {
    CHUNK_BYTES = 4096
};

struct pk_str pk_proc_read(struct pk_buffer *scratch, pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    scratch->size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return PK_STR("");
    for (uint8_t *room; (room = pk_buffer_room(scratch, CHUNK_BYTES));) {
        ssize_t got = read(fd, room, CHUNK_BYTES);
        if (got <= 0) break;
        scratch->size += (size_t)got;
    }
    close(fd);
    return pk_buffer_str(scratch);
}

bool pk_proc_is_running(struct pk_buffer *scratch, pid_t tid) {
    struct pk_str name, fields; // "TID (NAME) STATE ...", and a name may hold anything
    return pk_str_cut_last(pk_proc_read(scratch, tid, "stat"), ')', &name, &fields) &&
           pk_str_starts_with(fields, PK_STR(" R"));
}

static bool find_number(struct pk_str status, struct pk_str label, unsigned base, uint64_t *number) {
    struct pk_lines lines = {.rest = status};
    for (struct pk_str line; pk_lines_next(&lines, &line);)
        if (pk_str_equal(pk_str_next_word(&line), label))
            return pk_str_to_u64(pk_str_trim(line), base, number);
    return false;
}

pid_t pk_proc_process_of(struct pk_buffer *scratch, pid_t tid) {
    uint64_t pid;
    return find_number(pk_proc_read(scratch, tid, "status"), PK_STR("Tgid:"), 10, &pid) ? (pid_t)pid : tid;
}

bool pk_proc_ignores(struct pk_buffer *scratch, pid_t tid, int signal_number) {
    struct pk_str status = pk_proc_read(scratch, tid, "status");
    uint64_t ignored, caught, bit = (uint64_t)1 << (signal_number - 1);
    if (!find_number(status, PK_STR("SigIgn:"), 16, &ignored) ||
        !find_number(status, PK_STR("SigCgt:"), 16, &caught) || caught & bit)
        return false;
    return ignored & bit || signal_number == SIGCHLD || signal_number == SIGCONT || signal_number == SIGURG ||
           signal_number == SIGWINCH;
}
