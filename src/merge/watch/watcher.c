#include "merge/watch/watcher.h"

bool pk_watch_list(const struct pk_watch *watch, struct pk_files *files, struct pk_error *err) {
    if (!pk_files_list(files, watch->opts->watch, err)) return false;
    struct pk_os_identity output = pk_output_status(watch->opts->output).identity;
    size_t n_kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (!pk_os_same_file(files->items[i].status.identity, output))
            files->items[n_kept++] = files->items[i];
    files->count = n_kept;
    return true;
}

pk_instr_profile *pk_watch_merge(struct pk_state *state, struct pk_instalment earlier,
                                 const struct pk_watched_file *files, size_t n_files,
                                 const struct pk_instr_merge_opts *opts, struct pk_error *err) {
    struct pk_merge_input *inputs = calloc(n_files + 1, sizeof *inputs);
    if (!inputs) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    inputs[0].path = earlier.sum_name = state->paths.sum; // messages need a path even without files
    for (size_t i = 0; i < n_files; i++) inputs[i].path = files[i].path;
    earlier.sum = state->sum;
    state->sum = NULL;
    pk_instr_profile *result = pk_instr_merge_more(&earlier, inputs, n_files, opts, err);
    free(inputs);
    return result;
}

bool pk_watch_add(struct pk_watch *watch, const struct pk_watched_file *files, size_t n_files,
                  void (*leave_out)(void *context, size_t file, const struct pk_error *problem),
                  void *context, struct pk_error *err) {
    const struct pk_instr_merge_opts *given = watch->read_opts;
    struct pk_instr_merge_opts opts = {.size = sizeof opts,
                                       .n_threads = given->n_threads,
                                       .failure_mode = given->failure_mode,
                                       .warn = watch->opts->warn,
                                       .cancel = watch->opts->cancel,
                                       .warn_context = watch->opts->warn_context,
                                       .max_traces = given->max_traces,
                                       .max_trace_length = given->max_trace_length,
                                       .correlator = given->correlator,
                                       .intermediate = true};
    struct pk_instalment earlier = {.leave_out = leave_out, .context = context};
    watch->state.sum = pk_watch_merge(&watch->state, earlier, files, n_files, &opts, err);
    return watch->state.sum != NULL;
}

void pk_watch_unload(struct pk_watch *watch) {
    pk_state_unload(&watch->state);
    pk_interner_deinit(&watch->early.paths);
    pk_vec_deinit(&watch->early.files);
    watch->early = (struct pk_early_files){.is_given_up = watch->early.is_given_up};
}
