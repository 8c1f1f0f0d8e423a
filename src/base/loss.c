#include "base/loss.h"

bool pk_loss_blames_input(const struct pk_error *problem) {
    return !pk_error_is_machines(problem) && problem->code != PK_ERR_CANCELLED;
}

void pk_loss_count(struct pk_merge_loss *loss, uint64_t size_bytes, const struct pk_error *problem,
                   struct pk_warner warner) {
    loss->n_inputs++;
    loss->input_bytes += size_bytes;
    if (problem) {
        loss->n_left_out++;
        loss->left_out_bytes += size_bytes;
        if (warner.warn) warner.warn(warner.context, problem);
    } else if (size_bytes == 0) {
        loss->n_left_out++;
        loss->n_empty++;
    }
}

bool pk_loss_is_tolerated(const struct pk_merge_loss *loss, enum pk_failure_mode mode, struct pk_error *err) {
    uint64_t n_unusable = loss->n_left_out - loss->n_empty;
    if (n_unusable == 0 || mode == PK_FAIL_NEVER) return true;
    if (n_unusable == loss->n_inputs) return pk_fail(err, PK_ERR_LOSS, "no profile can be merged");
    if (mode == PK_FAIL_IF_ALL) return true;
    return pk_fail(err, PK_ERR_LOSS,
                   "no profile can be merged: %s of %s inputs cannot be used; "
                   "a lenient failure mode merges the rest",
                   pk_grouped(n_unusable).text, pk_grouped(loss->n_inputs).text);
}
