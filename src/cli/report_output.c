/* The output of a command that reports on its operands. */
#include <sys/stat.h>

#include "base/output.h"
#include "cli/cli.h"

bool cli_report_spares(const char *output, const char *input, struct pk_error *err) {
    struct stat written, read;
    bool is_same = strcmp(output, "-") != 0 && stat(output, &written) == 0 && S_ISREG(written.st_mode) &&
                   stat(input, &read) == 0 && read.st_dev == written.st_dev && read.st_ino == written.st_ino;
    return !is_same ||
           pk_fail(err, PK_ERR_ARGUMENT, "%s: the output would replace the input; name another file", input);
}

int cli_write_report(const struct cli_args *args, const char *path, cli_report_fn *write) {
    struct pk_output out;
    struct pk_error err;
    for (size_t i = 0; i < args->operands.count; i++)
        if (!cli_report_spares(path, args->operands.items[i], &err)) return cli_fail(&err);
    if (!pk_output_open(&out, path, &err)) return cli_fail(&err);
    bool ok = write(args, &out.buf, &err) && pk_output_commit(&out, &err);
    pk_output_discard(&out);
    return ok ? 0 : cli_fail(&err);
}
