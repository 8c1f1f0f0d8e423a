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
    if (!pk_str_cut_last(pk_proc_read(scratch, tid, "stat"), ')', &name, &fields)) return false;
    return pk_str_starts_with(fields, PK_STR(" R"));
}

pid_t pk_proc_process_of(struct pk_buffer *scratch, pid_t tid) {
    struct pk_lines lines = {.rest = pk_proc_read(scratch, tid, "status")};
    for (struct pk_str line; pk_lines_next(&lines, &line);) {
        if (!pk_str_equal(pk_str_next_word(&line), PK_STR("Tgid:"))) continue;
        uint64_t pid;
        if (pk_str_to_u64(pk_str_trim(line), 10, &pid)) return (pid_t)pid;
    }
    return tid;
}

struct pk_proc_signals pk_proc_signals(struct pk_buffer *scratch, pid_t tid) {
    struct pk_proc_signals signals = {.blocked = UINT64_MAX};
    struct pk_lines lines = {.rest = pk_proc_read(scratch, tid, "status")};
    for (struct pk_str line; pk_lines_next(&lines, &line);) {
        if (!pk_str_starts_with(line, PK_STR("Sig"))) continue;
        struct pk_str label = pk_str_next_word(&line), set = pk_str_trim(line);
        if (pk_str_equal(label, PK_STR("SigBlk:"))) pk_str_to_u64(set, 16, &signals.blocked);
        if (pk_str_equal(label, PK_STR("SigIgn:"))) pk_str_to_u64(set, 16, &signals.ignored);
        if (pk_str_equal(label, PK_STR("SigCgt:"))) pk_str_to_u64(set, 16, &signals.caught);
    }
    return signals;
}

bool pk_proc_ignores(struct pk_buffer *scratch, pid_t tid, int signal_number) {
    struct pk_proc_signals signals = pk_proc_signals(scratch, tid);
    uint64_t ignored_by_default =
        pk_signal_bit(SIGCHLD) | pk_signal_bit(SIGCONT) | pk_signal_bit(SIGURG) | pk_signal_bit(SIGWINCH);
    return (signals.ignored | (ignored_by_default & ~signals.caught)) & pk_signal_bit(signal_number);
}
