/* Tables with fixed columns, as LLVM's tools lay them out. */
#ifndef PK_REPORT_LLVM_COLUMNS_H
#define PK_REPORT_LLVM_COLUMNS_H

#include "base/buffer.h"

/* `line_start` is a position in `out`. A cell that is too wide is followed by one space. */
static inline void pk_pad_to_column(struct pk_buffer *out, uint64_t line_start, uint64_t column) {
    uint64_t width = pk_buffer_position(out) - line_start;
    pk_put_repeated(out, ' ', width < column ? column - width : 1);
}

#endif
