/* `show --debug-info`: the counters that a program's DWARF describes, in llvm-profdata 22's words. */
#ifndef PK_REPORT_LLVM_DEBUG_INFO_SHOW_H
#define PK_REPORT_LLVM_DEBUG_INFO_SHOW_H

#include "base/buffer.h"

struct pk_debug_info_show_opts {
    bool as_yaml, names, detailed_summary;
    unsigned max_warnings;
    struct pk_warner warner;
};

bool pk_debug_info_show(const char *path, const struct pk_debug_info_show_opts *opts, struct pk_buffer *out,
                        struct pk_error *err);

#endif
