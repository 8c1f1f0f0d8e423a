/* Samples travel in a ring of batches. Either thread may take the oldest batch, so the reader goes on alone
 * if the other thread starts late or never. */
#include "gen/relay.h"

#include "base/buffer.h"
#include "base/parallel.h"
#include "os/thread.h"

enum {
    BATCH_BYTES = 128 << 10,
    N_BATCHES = 8,
};

struct pk_relay {
    pk_relay_read_fn *read;
    pk_perf_sample_fn *take;
    void *context;
    bool is_direct; /* with one thread, samples need no batches */
    bool was_read;
    struct pk_error *read_err, take_err;
    struct pk_buffer filling; /* each sample is its struct, its branches and its frames */

    struct pk_os_mutex lock; /* for the rest */
    struct pk_os_condition change;
    struct pk_buffer batches[N_BATCHES];
    size_t n_filled, n_taken;
    bool is_taking, has_ended, has_failed;
};

static bool take_samples(struct pk_relay *relay, struct pk_buffer batch) {
    for (const uint8_t *at = batch.bytes; (size_t)(at - batch.bytes) < batch.size;) {
        struct pk_perf_sample sample;
        memcpy(&sample, at, sizeof sample);
        sample.branches = (const struct pk_perf_branch *)(at + sizeof sample);
        sample.frames = (const uint64_t *)(sample.branches + sample.n_branches);
        at = (const uint8_t *)(sample.frames + sample.n_frames);
        if (!relay->take(relay->context, &sample, &relay->take_err)) return false;
    }
    return true;
}

/* With the lock held. Takes the oldest batch if it can, or else waits for a change. */
static void take_or_wait(struct pk_relay *relay) {
    if (relay->is_taking || relay->n_taken == relay->n_filled) {
        pk_os_wait(&relay->change, &relay->lock);
        return;
    }
    struct pk_buffer batch = relay->batches[relay->n_taken % N_BATCHES];
    relay->is_taking = true;
    pk_os_unlock(&relay->lock);
    bool ok = take_samples(relay, batch);
    pk_os_lock(&relay->lock);
    relay->is_taking = false;
    relay->has_failed = !ok;
    relay->n_taken++;
    // Waking a thread is slow, so a reader that waits for room is left until there is plenty.
    if (!ok || relay->n_filled - relay->n_taken <= N_BATCHES / 2) pk_os_wake_all(&relay->change);
}

/* False if taking has failed. */
static bool hand_over(struct pk_relay *relay, bool is_last) {
    pk_os_lock(&relay->lock);
    while (!relay->has_failed && relay->n_filled - relay->n_taken == N_BATCHES) take_or_wait(relay);
    bool ok = !relay->has_failed;
    if (ok) {
        struct pk_buffer *place = &relay->batches[relay->n_filled++ % N_BATCHES], emptied = *place;
        *place = relay->filling;
        relay->filling = emptied;
        relay->filling.size = 0;
    }
    relay->has_ended = is_last;
    if (is_last || relay->n_filled - relay->n_taken >= N_BATCHES / 2) pk_os_wake_all(&relay->change);
    pk_os_unlock(&relay->lock);
    return ok;
}

bool pk_relay_pass(struct pk_relay *relay, const struct pk_perf_sample *sample, struct pk_error *err) {
    if (relay->is_direct) return relay->take(relay->context, sample, err);
    struct pk_buffer *batch = &relay->filling;
    size_t branch_bytes = sample->n_branches * sizeof *sample->branches;
    size_t frame_bytes = sample->n_frames * sizeof *sample->frames;
    if (!pk_buffer_room(batch, sizeof *sample + branch_bytes + frame_bytes)) return pk_fail_nomem(err);
    pk_put(batch, sample, sizeof *sample);
    pk_put(batch, sample->branches, branch_bytes);
    pk_put(batch, sample->frames, frame_bytes);
    if (batch->size < BATCH_BYTES || hand_over(relay, false)) return true;
    *err = relay->take_err;
    return false;
}

static void run_side(void *context, size_t step, unsigned worker) {
    (void)worker;
    struct pk_relay *relay = context;
    if (step == 0) {
        relay->was_read = relay->read(relay->context, relay, relay->read_err);
        hand_over(relay, true);
    }
    pk_os_lock(&relay->lock);
    while (!relay->has_failed && !(relay->has_ended && relay->n_taken == relay->n_filled))
        take_or_wait(relay);
    pk_os_unlock(&relay->lock);
}

bool pk_relay_run(unsigned n_threads, pk_relay_read_fn *read, pk_perf_sample_fn *take, void *context,
                  struct pk_error *err) {
    n_threads = pk_thread_count(n_threads, 2);
    struct pk_relay relay = {read, take, context, .is_direct = n_threads == 1, .read_err = err};
    pk_parallel_for(n_threads, n_threads, run_side, &relay);
    pk_buffer_deinit(&relay.filling);
    for (size_t i = 0; i < N_BATCHES; i++) pk_buffer_deinit(&relay.batches[i]);
    if (relay.has_failed) *err = relay.take_err;
    return relay.was_read && !relay.has_failed;
}
