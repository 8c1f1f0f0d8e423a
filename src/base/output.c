#include "base/output.h"

#include <errno.h>

#include "base/terminal.h"
#include "os/file.h"
#include "os/terminal.h"

enum {
    MIN_EXPECTED_BYTES = 1 << 20 // for less, the advice costs more than it saves
};

bool pk_output_is_temporary_name(const char *name) {
    return pk_os_is_draft_name(name);
}

static void write_to(struct pk_output *out, int fd, bool may_be_terminal) {
    out->buf = (struct pk_buffer){.has_file = true, .fd = fd};
    out->buf.is_for_terminal = may_be_terminal && pk_os_is_terminal(fd);
}

bool pk_output_open(struct pk_output *out, const char *path, struct pk_error *err) {
    if (strcmp(path, "-") == 0) {
        *out = (struct pk_output){.path = "standard output"};
        write_to(out, PK_OS_STDOUT, true);
        return true;
    }
    *out = (struct pk_output){.path = path, .has_replacement = true};
    if (!pk_os_replacement_open(&out->replacement, path)) {
        pk_error_from_errno(err, path, "write");
        pk_output_discard(out);
        return false;
    }
    write_to(out, out->replacement.fd, !out->replacement.destination);
    out->buf.saves_early = out->replacement.has_older && !out->replacement.must_copy;
    return true;
}

void pk_output_expect(struct pk_output *out, uint64_t size_bytes) {
    if (out->replacement.destination && size_bytes >= MIN_EXPECTED_BYTES)
        pk_os_expect_size(out->buf.fd, size_bytes);
}

static bool publish(struct pk_output *out) {
    pk_escape_for_terminal(&out->buf);
    pk_buffer_flush(&out->buf);
    errno = out->buf.failure;
    if (errno) return false;
    if (out->buf.saves_early && out->buf.flushed_bytes >= MIN_EXPECTED_BYTES)
        pk_os_start_saving(out->buf.fd, out->buf.flushed_bytes);
    out->replacement.is_durable |= out->is_durable;
    return !out->has_replacement || pk_os_replacement_commit(&out->replacement);
}

bool pk_output_commit(struct pk_output *out, struct pk_error *err) {
    bool is_published = publish(out);
    if (!is_published) pk_error_from_errno(err, out->path, "write");
    pk_output_discard(out);
    return is_published;
}

void pk_output_discard(struct pk_output *out) {
    if (out->has_replacement) pk_os_replacement_close(&out->replacement);
    pk_buffer_deinit(&out->buf);
    *out = (struct pk_output){0};
}
