/* Tells sample profiles from instrumentation profiles, so that --sample is optional. */
#include <sys/stat.h>

#include "base/filetype.h"
#include "cli/merge.h"

/* CLI_KIND_DETECT if the file does not tell. Its reader will report any error. */
static enum cli_profile_kind kind_of_file(struct pk_input *in, const char *path) {
    struct stat status;
    // A pipe can be read only once.
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return CLI_KIND_DETECT;
    struct pk_error ignored;
    enum pk_filetype type;
    if (!pk_input_open(in, path, &ignored) || !pk_filetype_of(in, &type, &ignored)) return CLI_KIND_DETECT;
    if (pk_filetype_is_sample(type)) return CLI_KIND_SAMPLE;
    return type == PK_FILE_INSTR_RAW || type == PK_FILE_INSTR_INDEXED ? CLI_KIND_INSTR : CLI_KIND_DETECT;
}

enum cli_profile_kind cli_detect_kind(const struct pk_merge_input *inputs, size_t n_inputs) {
    struct pk_input in = {0};
    enum cli_profile_kind kind = CLI_KIND_DETECT;
    for (size_t i = 0; i < n_inputs && kind == CLI_KIND_DETECT; i++) kind = kind_of_file(&in, inputs[i].path);
    pk_input_deinit(&in);
    return kind == CLI_KIND_DETECT ? CLI_KIND_INSTR : kind;
}
