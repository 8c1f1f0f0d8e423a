#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/str.h"
#include "os/directory.h"
#include "os/lock.h"
#include "os/process.h"
#include "unit.h"

static void make_file(const char *path) {
    assert_true(pk_os_close(pk_os_open(path, PK_OS_TRUNCATE)));
}

static enum pk_os_step note_entry(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    (void)err;
    pk_printf(context, "%s:%u%s ", entry->path, entry->depth, entry->is_behind_link ? "@" : "");
    return strcmp(entry->name, "skipped") == 0 ? PK_OS_SKIP : PK_OS_CONTINUE;
}

static void a_walk_is_sorted_follows_links_and_refuses_a_loop(void **state) {
    (void)state;
    assert_true(pk_os_make_directories("tree/b/skipped"));
    make_file("tree/b/skipped/hidden");
    make_file("tree/a");
    assert_int_equal(symlink("b", "tree/c"), 0);
    assert_int_equal(symlink("absent", "tree/dangling"), 0);
    struct pk_buffer seen = {0};
    struct pk_error err;
    assert_true(pk_os_walk("tree/", note_entry, &seen, &err));
    pk_put_char(&seen, '\0');
    assert_string_equal((char *)seen.bytes,
                        "tree/a:1 tree/b:1 tree/b/skipped:2 tree/c:1@ tree/c/skipped:2@ ");

    assert_int_equal(symlink("..", "tree/b/up"), 0);
    assert_false(pk_os_walk("tree", note_entry, &seen, &err));
    assert_int_equal(err.code, PK_ERR_LIMIT);
    pk_buffer_deinit(&seen);
}

static void a_lack_of_descriptors_is_the_machines_fault_and_a_missing_file_is_not(void **state) {
    (void)state;
    struct pk_error err;
    assert_int_equal(pk_os_open("absent", PK_OS_READ), -1);
    pk_error_from_errno(&err, "absent", "open");
    assert_false(pk_error_is_machines(&err));

    make_file("present");
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
    int fd = pk_os_open("present", PK_OS_READ);
    pk_error_from_errno(&err, "present", "open");
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(fd, -1);
    assert_true(pk_error_is_machines(&err));
}

static void the_lock_for_an_update_does_not_look_like_a_runtimes(void **state) {
    (void)state;
    make_file("sum");
    int lock = pk_os_lock_for_update("sum"), reader = pk_os_open("sum", PK_OS_READ);
    assert_true(lock >= 0 && reader >= 0);
    assert_false(pk_os_is_write_locked(reader));
    pk_os_close(lock);
    pk_os_close(reader);
}

static void a_setting_replaces_the_inherited_one(void **state) {
    (void)state;
    setenv("WORD", "1", true);
    setenv("WORDS", "20", true);
    const char *words[] = {"sh", "-c", "exit $((WORD + WORDS))"}, *setting = "WORD=3";
    struct pk_os_exit exit;
    struct pk_error err;
    assert_true(pk_os_run(&(struct pk_os_command){words, 3, &setting, 1, false}, &exit, &err));
    assert_int_equal(exit.status, 23);
}

static void a_filter_takes_more_than_a_pipe_holds(void **state) {
    (void)state;
    struct pk_buffer input = {0};
    pk_put_repeated(&input, 'a', 1 << 20);
    const char *words[] = {"tr", "a", "b"};
    struct pk_str output;
    struct pk_os_exit exit;
    struct pk_error err;
    struct pk_os_command command = {.words = words, .n_words = 3};
    assert_true(pk_os_run_filter(&command, pk_buffer_str(&input), &output, &exit, &err));
    memset(input.bytes, 'b', input.size);
    assert_true(exit.status == 0 && pk_str_equal(output, pk_buffer_str(&input)));
    free((void *)output.ptr);
    pk_buffer_deinit(&input);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_walk_is_sorted_follows_links_and_refuses_a_loop),
        cmocka_unit_test(a_lack_of_descriptors_is_the_machines_fault_and_a_missing_file_is_not),
        cmocka_unit_test(the_lock_for_an_update_does_not_look_like_a_runtimes),
        cmocka_unit_test(a_setting_replaces_the_inherited_one),
        cmocka_unit_test(a_filter_takes_more_than_a_pipe_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
