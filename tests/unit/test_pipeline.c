/* The merge pipeline, through the C interface. */
#include "unit.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profkit/pipeline.h"

#define STR(literal) ((struct pk_str){literal, sizeof(literal) - 1})
#define RUN(count) ":ir\nf\n1\n1\n" #count "\n"

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    if (!file) return; // the analyser does not know that a failed assertion leaves
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static pk_merge *run(const struct pk_merge_input *inputs, size_t n_inputs, struct pk_merge_opts opts) {
    struct pk_error err;
    opts.size = sizeof opts;
    pk_merge *merge = pk_merge_open(inputs, n_inputs, &opts, &err);
    if (!merge || !pk_merge_run(merge, &err)) fail_msg("%s", err.message);
    return merge;
}

static uint64_t count_of_f(const pk_instr_profile *profile) {
    size_t n_counters;
    return pk_instr_record_counters(pk_instr_find(profile, STR("f")), &n_counters)[0];
}

static void paths_weights_memory_and_a_list_are_merged_in_order(void **state) {
    (void)state;
    mkdir("runs", 0777);
    save("runs/b", RUN(1));
    save("runs/a", RUN(10));
    save("list", "# comment\n1000,runs/b\n");
    const struct pk_merge_input inputs[] = {{"in memory", 2}, {"runs", 3}};
    const struct pk_str contents[] = {STR(RUN(100)), {0}};
    pk_merge *merge = run(inputs, 2,
                          (struct pk_merge_opts){.paths = (const char *[]){"runs/b"},
                                                 .n_paths = 1,
                                                 .contents = contents,
                                                 .lists = (const char *[]){"list"},
                                                 .n_lists = 1,
                                                 .output = "sum"});
    const struct pk_merge_input expected[] = {
        {"runs/b", 1}, {"in memory", 2}, {"runs/a", 3}, {"runs/b", 3}, {"runs/b", 1000}};
    assert_int_equal(pk_merge_input_count(merge), 5);
    for (size_t i = 0; i < 5; i++) {
        assert_string_equal(pk_merge_input_at(merge, i)->path, expected[i].path);
        assert_int_equal(pk_merge_input_at(merge, i)->weight, expected[i].weight);
    }
    assert_null(pk_merge_input_at(merge, 5));
    assert_null(pk_merge_samples(merge));
    assert_int_equal(count_of_f(pk_merge_instr(merge)), 1234);
    struct pk_error err;
    assert_true(pk_merge_write(merge, &err));
    assert_false(pk_merge_run(merge, &err));
    pk_merge_close(merge);

    merge = run(&(struct pk_merge_input){"sum", 0}, 1, (struct pk_merge_opts){0});
    assert_int_equal(count_of_f(pk_merge_instr(merge)), 1234);
    assert_false(pk_merge_write(merge, &err));
    pk_merge_close(merge);
}

static void a_shard_keeps_each_content_with_its_path(void **state) {
    (void)state;
    const struct pk_merge_input inputs[] = {{"d", 1}, {"a", 1}, {"c", 1}, {"b", 1}};
    const struct pk_str contents[] = {STR(RUN(4000)), STR(RUN(1)), STR(RUN(300)), STR(RUN(20))};
    pk_merge *merge = run(inputs, 4, (struct pk_merge_opts){.contents = contents, .shard = 1, .n_shards = 2});
    assert_int_equal(count_of_f(pk_merge_instr(merge)), 21);
    pk_merge_close(merge);
}

static void samples_in_memory_are_detected_and_go_through_the_steps(void **state) {
    (void)state;
    const struct pk_merge_input inputs[] = {{"long", 1}, {"junk", 1}, {"short", 1}};
    const struct pk_str contents[] = {STR("f:10:0\n 1: 10\ng:90:0\n 1: 90\n"), STR("?\n"),
                                      STR("f:1:0\n 1: 1\n")};
    save("start-up", "f:2:0\n 1: 2\n");
    pk_merge *merge = run(inputs, 3,
                          (struct pk_merge_opts){.contents = contents,
                                                 .failure_mode = PK_FAIL_IF_ALL,
                                                 .normalize = true,
                                                 .baselines = &(struct pk_merge_input){"start-up", 5},
                                                 .n_baselines = 1,
                                                 .scale = {1, 2},
                                                 .drop_functions = "g"});
    const struct pk_merge_account *account = pk_merge_account_of(merge);
    assert_int_equal(account->kind, PK_PROFILE_SAMPLE);
    assert_int_equal(account->format, PK_MERGE_EXTBINARY);
    assert_int_equal(account->loss.n_left_out, 1);
    assert_int_equal(account->n_filtered, 1);
    assert_int_equal(pk_sample_total(pk_merge_samples(merge)), (10 + 100 - 10) / 2);
    pk_merge_close(merge);
}

struct observer {
    uint64_t done, total;
    int n_questions, cancel_at;
};

static void note_progress(void *context, uint64_t done, uint64_t total) {
    struct observer *observer = context;
    observer->done = done;
    observer->total = total;
}

static bool is_time_to_cancel(void *context) {
    struct observer *observer = context;
    return ++observer->n_questions >= observer->cancel_at;
}

/* Returns whether the merge got to its end. */
static bool merge_until_cancelled(const char *text, int cancel_at) {
    const struct pk_merge_input inputs[] = {{"input", 1}, {"input", 1}, {"input", 1}};
    struct observer observer = {.cancel_at = cancel_at};
    struct pk_merge_opts opts = {.size = sizeof opts,
                                 .progress = note_progress,
                                 .cancel = is_time_to_cancel,
                                 .warn_context = &observer,
                                 .failure_mode = PK_FAIL_NEVER,
                                 .normalize = true,
                                 .output = "cancelled"};
    struct pk_error err;
    save("input", text);
    pk_merge *merge = pk_merge_open(inputs, 3, &opts, &err);
    bool has_run = merge && pk_merge_run(merge, &err);
    if (has_run) assert_true(observer.done == 3 && observer.total == 3);
    bool is_written = has_run && pk_merge_write(merge, &err);
    pk_merge_close(merge);
    assert_int_equal(unlink("cancelled") == 0, is_written);
    assert_int_equal(is_written, observer.n_questions < cancel_at);
    if (!is_written) assert_int_equal(err.code, PK_ERR_CANCELLED);
    return is_written;
}

static void cancelling_at_any_moment_writes_nothing(void **state) {
    (void)state;
    const char *const texts[] = {RUN(1), "f:1:0\n 1: 1\n"};
    for (size_t i = 0; i < 2; i++) {
        int cancel_at = 1;
        while (!merge_until_cancelled(texts[i], cancel_at)) cancel_at++;
        assert_true(cancel_at > 3 * 3); // each input is found, weighed and added
    }
}

static void a_watched_directory_is_emptied_and_merged(void **state) {
    (void)state;
    struct pk_merge_opts opts = {.size = sizeof opts, .watch = "watched/runs", .remove_inputs = true};
    struct pk_error err;
    pk_merge *merge = pk_merge_open(NULL, 0, &opts, &err);
    assert_non_null(merge);
    save("watched/runs/a.proftext", RUN(1));
    for (int n_polls = 0; access("watched/runs/a.proftext", F_OK) == 0; n_polls++) {
        int64_t delay_ms;
        assert_true(n_polls < 500);
        assert_true(pk_merge_poll(merge, &delay_ms, &err));
        usleep((unsigned)delay_ms * 1000);
    }
    save("watched/runs/a.proftext", RUN(20));
    assert_true(pk_merge_run(merge, &err));
    assert_int_equal(count_of_f(pk_merge_instr(merge)), 21);
    assert_int_equal(pk_merge_account_of(merge)->loss.n_inputs, 2);
    pk_merge_close(merge);
}

static void options_that_cannot_work_are_refused_without_naming_a_flag(void **state) {
    (void)state;
    const struct pk_merge_opts mistakes[] = {
        {.kind = 9},
        {.failure_mode = 9},
        {.format = 9},
        {.layout = 9},
        {.format = PK_MERGE_GCC},
        {.shard = 3, .n_shards = 2},
        {.n_shards = 2},
        {.scale = {1, 0}},
        {.max_loss_percent = &(double){101}},
        {.intermediate = true, .keep_functions = "f"},
        {.remove_inputs = true},
        {.watch = "elsewhere"},
        {.loss_report = "input"},
        {.kind = PK_PROFILE_SAMPLE, .supplement = "input"},
    };
    save("input", RUN(1));
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        struct pk_merge_opts opts = mistakes[i];
        struct pk_error err;
        opts.size = sizeof opts;
        assert_null(pk_merge_open(&(struct pk_merge_input){"input", 1}, 1, &opts, &err));
        assert_int_equal(err.code, PK_ERR_ARGUMENT);
        assert_null(strstr(err.message, "--"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_weights_memory_and_a_list_are_merged_in_order),
        cmocka_unit_test(a_shard_keeps_each_content_with_its_path),
        cmocka_unit_test(samples_in_memory_are_detected_and_go_through_the_steps),
        cmocka_unit_test(cancelling_at_any_moment_writes_nothing),
        cmocka_unit_test(a_watched_directory_is_emptied_and_merged),
        cmocka_unit_test(options_that_cannot_work_are_refused_without_naming_a_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
