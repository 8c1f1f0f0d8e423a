/* The output of a command that reports on its operands. */
#include <sys/stat.h>

#include "base/output.h"
#include "cli/cli.h"

static bool spare_operands(const struct cli_args *args, const char *path, struct pk_error *err) {
    struct stat output, input;
    if (strcmp(path, "-") == 0 || stat(path, &output) != 0 || !S_ISREG(output.st_mode)) return true;
    for (size_t i = 0; i < args->operands.count; i++) {
        const char *operand = args->operands.items[i];
        if (stat(operand, &input) == 0 && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "%s: the report would replace the profile; name another output", operand);
    }
    return true;
}

int cli_write_report(const struct cli_args *args, const char *path, cli_report_fn *write) {
    struct pk_output out;
    struct pk_error err;
    if (!spare_operands(args, path, &err) || !pk_output_open(&out, path, &err)) return cli_fail(&err);
    bool ok = write(args, &out.buf, &err) && pk_output_commit(&out, &err);
    pk_output_discard(&out);
    return ok ? 0 : cli_fail(&err);
}
