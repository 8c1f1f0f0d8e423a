#include "report/html_columns.h"

#include <errno.h>

#include "base/parallel.h"
#include "report/gzip.h"
#include "report/printer.h"

enum {
    GZIP_LEVEL = 6
};

static void put_base64(struct pk_buffer *out, const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t n_bytes = PK_MIN(3, size - at);
        uint32_t group = 0;
        for (size_t i = 0; i < n_bytes; i++) group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        char text[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= n_bytes; i++) text[i] = digits[group >> (18 - 6 * i) & 63];
        pk_put(out, text, sizeof text);
    }
}

void pk_html_put_block(struct pk_buffer *out, const char *column, size_t rows_per_block,
                       const struct pk_buffer *rows) {
    struct pk_buffer packed = {0};
    if (rows->failure || !pk_put_gzip(&packed, pk_buffer_str(rows), GZIP_LEVEL)) packed.failure = ENOMEM;
    pk_printf(out, "<script type=\"text/plain\" data-column=\"%s\" data-rows=\"%zu\">", column,
              rows_per_block);
    put_base64(out, packed.bytes, packed.size);
    pk_put_text(out, "</script>\n");
    pk_buffer_drop_scratch(out, &packed);
}

struct packer {
    struct pk_buffer *out;
    const struct pk_html_column *column;
    struct pk_buffer *elements; /* each worker's latest */
};

static void pack_block(void *context, size_t block, unsigned worker) {
    struct packer *packer = context;
    const struct pk_html_column *column = packer->column;
    size_t first = block * column->rows_per_block;
    size_t end = PK_MIN(first + column->rows_per_block, column->n_rows);
    struct pk_buffer rows = {0};
    for (size_t row = first; row < end; row++) {
        if (row > first) pk_put_char(&rows, '\n');
        column->put_row(&rows, column->context, row);
    }
    pk_html_put_block(&packer->elements[worker], column->name, column->rows_per_block, &rows);
    pk_buffer_deinit(&rows);
}

static void append_block(void *context, size_t block, unsigned worker) {
    (void)block;
    struct packer *packer = context;
    pk_put_str(packer->out, pk_buffer_str(&packer->elements[worker]));
    pk_buffer_drop_scratch(packer->out, &packer->elements[worker]);
}

bool pk_html_put_column(struct pk_buffer *out, const struct pk_html_column *column, const struct pk_job *job,
                        struct pk_error *err) {
    if (!pk_job_advance(job, pk_buffer_position(out), 0, err)) return false;
    size_t n_blocks = (column->n_rows + column->rows_per_block - 1) / column->rows_per_block;
    unsigned n_threads = pk_thread_count(job->n_threads, n_blocks);
    struct packer packer = {out, column, calloc(n_threads, sizeof *packer.elements)};
    if (!packer.elements) return pk_fail_nomem(err);
    pk_parallel_in_order(n_threads, n_blocks, pack_block, append_block, &packer);
    free(packer.elements);
    return true;
}
