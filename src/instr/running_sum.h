/* A merge in instalments.
 *
 * A running sum is merged as an intermediate is: no filter or renaming has touched it, it has every shape of
 * a conflicting function, and it knows its origin. All that is settled in the last instalment, which
 * therefore gives what one merge of all the inputs would. */
#ifndef PK_INSTR_RUNNING_SUM_H
#define PK_INSTR_RUNNING_SUM_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "profkit/instr.h"

struct pk_instalment {
    pk_instr_profile *sum;     /* of the earlier inputs, or NULL */
    const char *sum_name;      /* for messages */
    struct pk_merge_loss loss; /* their account, which the failure mode judges with the new inputs' */
    /* If set, it hears of each bad input instead of the options' `warn`, and bad inputs do not fail this
     * instalment, whatever the failure mode. The problem does not name the file. */
    void (*leave_out)(void *context, size_t input, const struct pk_error *problem);
    void *context;
};

/* Does what pk_instr_merge does, on top of `earlier->sum`, which it takes over even if it fails. The
 * options are whole. Even with no inputs, `inputs[0]` must have a path, for messages. */
pk_instr_profile *pk_instr_merge_more(const struct pk_instalment *earlier,
                                      const struct pk_merge_input *inputs, size_t n_inputs,
                                      const struct pk_instr_merge_opts *opts, struct pk_error *err);

/* The stored form, which docs/formats.md describes. It keeps what even an intermediate would lose: uniform
 * counts, and names without records. A failure to write is left in the buffer. */
void pk_running_sum_write(struct pk_buffer *out, const pk_instr_profile *sum);
pk_instr_profile *pk_running_sum_read(struct pk_cursor *c);

static inline void pk_put_sized_str(struct pk_buffer *out, struct pk_str s) {
    pk_put_uleb(out, s.len);
    pk_put_str(out, s);
}

/* Empty after a failure. */
static inline struct pk_str pk_cursor_sized_str(struct pk_cursor *c, const char *what) {
    uint64_t size = pk_cursor_uleb(c, what);
    const uint8_t *bytes = pk_cursor_take(c, size, 1, what);
    return bytes ? (struct pk_str){(const char *)bytes, size} : (struct pk_str){"", 0};
}

#endif
