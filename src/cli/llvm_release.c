/* Which LLVM release an output must suit. */
#include "base/str.h"
#include "cli/cli.h"

#define RELEASE_VARIABLE "PROFKIT_LLVM_VERSION"

struct release_flags {
    const char *release;
};

static const struct cli_flag release_flags[] = {
    CLI_FLAG("llvm-version", STRING, struct release_flags, release, .value_name = "N",
             .help = "Write what LLVM release N (9 to 23) writes. The default is " RELEASE_VARIABLE
                     ", else the N of a link named llvm-profdata-N, else what suits the inputs"),
};
const struct cli_group cli_release_group =
    CLI_GROUP("Compatibility", release_flags, struct release_flags, NULL);

/* Takes "19" and "19.1.7" alike. 0 for anything else. */
static unsigned parse_release(const char *text) {
    struct pk_str major = pk_str_of(text), minor;
    pk_str_cut(major, '.', &major, &minor);
    uint64_t release;
    return pk_str_to_u64(major, 10, &release) && release < 1000 ? (unsigned)release : 0;
}

/* The text that names a release, and where it is from. NULL if nothing does. */
static const char *ambient_release(const char *program, const char **source) {
    const char *variable = getenv(RELEASE_VARIABLE);
    *source = RELEASE_VARIABLE;
    if (variable && *variable) return variable;
    const char *dash = strstr(program, "llvm-") ? strrchr(program, '-') : NULL;
    *source = program;
    return dash && parse_release(dash + 1) ? dash + 1 : NULL;
}

unsigned cli_ambient_llvm_release(const char *program) {
    const char *source;
    const char *text = ambient_release(program, &source);
    return text ? parse_release(text) : 0;
}

bool cli_llvm_release(const struct cli_args *args, unsigned *release, struct pk_error *err) {
    const struct release_flags *flags = cli_values(args, &cli_release_group);
    const char *source = "--llvm-version";
    const char *text = flags->release ? flags->release : ambient_release(args->program, &source);
    *release = text ? parse_release(text) : 0;
    if (!text || (*release >= PK_LLVM_OLDEST && *release <= PK_LLVM_NEWEST)) return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "%s: '%s' is not an LLVM release that profkit knows; name one from %d to %d", source,
                   pk_excerpt(pk_str_of(text)).text, PK_LLVM_OLDEST, PK_LLVM_NEWEST);
}
