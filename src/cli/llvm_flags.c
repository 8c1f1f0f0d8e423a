/* llvm-profdata takes every option of the LLVM library, after any command: some three thousand. A few change
 * what one of its commands does. That command has them in its own table; the others warn and go on, so that a
 * script's exit status stays. The rest belong to the compiler, change nothing there, and are refused here. */
#include "base/str.h"
#include "cli/cli.h"

#define SWITCH(flag_name) {.name = (flag_name), .type = CLI_BOOL}
#define VALUED(flag_name) {.name = (flag_name), .type = CLI_STRING, .value_name = "VALUE"}
static const struct cli_flag taken_anywhere[] = {
    VALUED("correlate"),
    VALUED("debug-file-directory"),
    SWITCH("enable-name-compression"),
    SWITCH("extbinary-write-vtable-type-prof"),
    VALUED("fs-discriminator-pass"),
    SWITCH("generate-merged-base-profiles"),
    SWITCH("profile-isfs"),
    VALUED("profile-summary-cold-count"),
    SWITCH("profile-summary-contextless"),
    VALUED("profile-summary-cutoff-cold"),
    VALUED("profile-summary-cutoff-hot"),
    VALUED("profile-summary-hot-count"),
    VALUED("profile-symbol-list-cutoff"),
    SWITCH("write-prev-version"),
};

const struct cli_flag *cli_find_idle_flag(struct pk_str name) {
    for (size_t i = 0; i < PK_COUNT_OF(taken_anywhere); i++)
        if (pk_str_equal(pk_str_of(taken_anywhere[i].name), name)) return &taken_anywhere[i];
    return NULL;
}

bool cli_is_compiler_flag(struct pk_str name) {
    static const char *const beginnings[] = {
        "ctx-prof",      "disable-icp",  "disable-memop", "disable-vp", "enable-memprof-", "enable-vtable-",
        "fs-profile-",   "icp-",         "instrprof-",    "memop-",     "memprof-",        "no-pgo-",
        "partial-",      "pgo-",         "pgso",          "profile-",   "salvage-",        "sample-profile-",
        "sampled-instr", "static-func-", "vp-",
    };
    for (size_t i = 0; i < PK_COUNT_OF(beginnings); i++)
        if (pk_str_starts_with(name, pk_str_of(beginnings[i]))) return true;
    return false;
}
