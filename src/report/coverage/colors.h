/* The escape sequences with which llvm-cov colours text. */
#ifndef PK_REPORT_COVERAGE_COLORS_H
#define PK_REPORT_COVERAGE_COLORS_H

#include "base/terminal.h"

#define PK_COV_RED "\033[0;31m"
#define PK_COV_GREEN "\033[0;32m"
#define PK_COV_YELLOW "\033[0;33m"
#define PK_COV_MAGENTA "\033[0;35m"
#define PK_COV_CYAN "\033[0;36m"
#define PK_COV_ON_RED "\033[0;41m"
#define PK_COV_ON_CYAN "\033[0;46m"

/* With a NULL colour these write nothing. */
static inline void pk_cov_start_color(struct pk_buffer *out, const char *color) {
    if (color) pk_put_style(out, color);
}

static inline void pk_cov_end_color(struct pk_buffer *out, const char *color) {
    if (color) pk_put_style(out, "\033[0m");
}

#endif
