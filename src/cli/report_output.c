/* The output of a command that reports on its operands. */
#include "base/output.h"
#include "cli/cli.h"
#include "os/file.h"

static bool would_replace(const char *output, const char *input) {
    struct pk_os_status written, read;
    if (strcmp(output, "-") == 0) return false;
    if (!pk_os_status(output, &written) || written.kind != PK_OS_REGULAR) return false;
    return pk_os_status(input, &read) && pk_os_same_file(read.identity, written.identity);
}

bool cli_report_spares(const char *output, const char *input, struct pk_error *err) {
    if (!would_replace(output, input)) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "%s: the output would replace the input; name another file", input);
}

int cli_write_report(const struct cli_args *args, const char *path, cli_report_fn *write) {
    struct pk_output out;
    struct pk_error err;
    for (size_t i = 0; i < args->operands.count; i++)
        if (!cli_report_spares(path, args->operands.items[i], &err)) return cli_fail(&err);
    if (!pk_output_open(&out, path, &err)) return cli_fail(&err);
    bool ok = write(args, &out.buf, &err);
    if (ok) ok = pk_output_commit(&out, &err);
    pk_output_discard(&out);
    return ok ? 0 : cli_fail(&err);
}
