#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/input.h"
#include "base/str.h"
#include "instr/instr.h"
#include "instr/scan.h"
#include "unit.h"

#define FIXTURE(name) FIXTURES "/instr/" name

static const char *const binary_fixtures[] = {
    FIXTURE("clang-9/ir.profraw"),       FIXTURE("clang-13/m32.profraw"),
    FIXTURE("clang-18/mcdc.profraw"),    FIXTURE("clang-22/temporalbyte.profraw"),
    FIXTURE("clang-22/vtable.profraw"),  FIXTURE("clang-23/uniform-synthetic.profraw"),
    FIXTURE("clang-9/ir.profdata"),      FIXTURE("clang-17/temporal.profdata"),
    FIXTURE("clang-22/vtable.profdata"), FIXTURE("clang-23/uniform-synthetic.profdata"),
};

static struct pk_str load(struct pk_input *in, const char *path) {
    struct pk_error err;
    struct pk_str bytes = {0};
    if (!pk_input_open(in, path, &err) || !pk_input_all(in, &bytes, &err) || bytes.len == 0) abort();
    return bytes;
}

static void save(const char *path, const void *bytes, size_t size) {
    unlink(path); // ext4 would write a truncated file to the disk at once
    FILE *file = fopen(path, "wb");
    if (!file) abort();
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static void a_profile_can_be_walked_and_searched(void **state) {
    (void)state;
    struct pk_error err;
    pk_instr_profile *profile = pk_instr_open(FIXTURE("clang-22/vtable.profraw"), NULL, &err);
    assert_non_null(profile);
    assert_int_equal(pk_instr_flags(profile), PK_INSTR_IR);
    size_t n_records = pk_instr_record_count(profile), n;
    assert_int_equal(n_records, 16);
    for (size_t i = 0; i < n_records; i++) {
        const pk_instr_record *record = pk_instr_record_at(profile, i);
        assert_ptr_equal(pk_instr_find(profile, pk_instr_record_name(record)), record);
        assert_null(pk_instr_find_next(profile, record));
    }
    assert_null(pk_instr_record_at(profile, n_records));
    assert_null(pk_instr_find(profile, PK_STR("call_virtua")));

    const pk_instr_record *record = pk_instr_find(profile, PK_STR("call_virtual"));
    assert_int_equal(pk_instr_record_hash(record), 170957022131388415);
    assert_int_equal(pk_instr_record_counters(record, &n)[0], 100);
    assert_null(pk_instr_record_bitmap(record, &n));
    assert_int_equal(pk_instr_record_site_count(record, PK_VALUE_MEMOP_SIZE), 0);
    const struct pk_instr_value *values = pk_instr_record_values(record, PK_VALUE_VTABLE, 0, &n);
    assert_int_equal(n, 2);
    assert_int_equal(values[0].count, 75);
    assert_true(pk_str_equal(pk_instr_name_of(profile, values[0].value), PK_STR("_ZTV6Square")));
    assert_null(pk_instr_record_values(record, PK_VALUE_VTABLE, 1, &n));
    pk_instr_close(profile);
}

static void the_records_of_a_name_are_found_by_rising_hash(void **state) {
    (void)state;
    const char text[] = "f\n5\n1\n1\nf\n3\n1\n1\nf\n9\n1\n1\nf\n4\n1\n1\nf\n3\n1\n1\n";
    save("in", text, strlen(text));
    struct pk_error err;
    pk_instr_profile *profile = pk_instr_open("in", NULL, &err);
    uint64_t hashes = 0;
    for (const pk_instr_record *r = pk_instr_find(profile, PK_STR("f")); r;
         r = pk_instr_find_next(profile, r))
        hashes = 10 * hashes + pk_instr_record_hash(r);
    assert_int_equal(hashes, 3459);
    pk_instr_close(profile);
}

static void options_may_be_older_but_not_newer(void **state) {
    (void)state;
    struct pk_merge_input input = {.path = FIXTURE("clang-22/ir.profraw")};
    struct {
        struct pk_instr_merge_opts opts;
        uint64_t future;
    } given = {{.size = offsetof(struct pk_instr_merge_opts, keep_functions), .keep_functions = "("}, 1};
    struct pk_error err;
    pk_instr_profile *profile = pk_instr_merge(&input, 1, &given.opts, &err);
    assert_non_null(profile);
    pk_instr_close(profile);
    given.opts.size = sizeof given;
    assert_null(pk_instr_merge(&input, 1, &given.opts, &err));
    assert_int_equal(err.code, PK_ERR_UNSUPPORTED);
}

static void a_file_cut_anywhere_is_called_truncated(void **state) {
    (void)state;
    struct pk_input in = {0};
    for (size_t f = 0; f < PK_COUNT_OF(binary_fixtures); f++) {
        struct pk_str whole = load(&in, binary_fixtures[f]);
        save("cut", whole.ptr, whole.len);
        for (size_t size = whole.len - 1; size > 0; size--) {
            assert_int_equal(truncate("cut", (off_t)size), 0);
            struct pk_error err;
            if (pk_instr_open("cut", NULL, &err) || err.code != PK_ERR_TRUNCATED)
                fail_msg("%s at %zu bytes: %s", binary_fixtures[f], size, err.message);
        }
    }
    pk_input_deinit(&in);
}

static bool merge_after(const char *first, const char *second, const char *output) {
    struct pk_merge_input inputs[] = {{first, 1}, {second, 1}};
    struct pk_instr_merge_opts merge_opts = {.size = sizeof merge_opts, .n_threads = 1};
    struct pk_instr_write_opts write_opts = {.size = sizeof write_opts};
    struct pk_error err;
    pk_instr_profile *profile = pk_instr_merge(inputs, 2, &merge_opts, &err);
    bool ok = profile && pk_instr_write(profile, output, &write_opts, &err);
    pk_instr_close(profile);
    return ok;
}

/* Knowing the sound file's layout must never let damage through that a first reading would refuse. */
static void damage_is_caught_as_well_after_a_sound_file_as_alone(void **state) {
    (void)state;
    struct pk_input in = {0};
    uint64_t seed = 6;
    size_t n_refused = 0;
    for (size_t f = 0; f < PK_COUNT_OF(binary_fixtures); f++) {
        struct pk_str whole = load(&in, binary_fixtures[f]);
        for (int round = 0; round < 300; round++) {
            uint8_t *byte = &in.window[next_random(&seed) % whole.len], sound = *byte;
            *byte ^= (uint8_t)(1 << next_random(&seed) % 8);
            save("damaged", whole.ptr, whole.len);
            *byte = sound;
            bool alone = merge_after("/dev/null", "damaged", "/dev/null");
            if (merge_after(binary_fixtures[f], "damaged", "/dev/null")) assert_true(alone);
            n_refused += !alone;
        }
    }
    assert_true(n_refused > 1000);
    pk_input_deinit(&in);
}

static void a_file_that_shrinks_while_open_is_an_error(void **state) {
    (void)state;
    save("in", "0123456789", 10);
    struct pk_input in = {0};
    struct pk_error err;
    assert_true(pk_input_open(&in, "in", &err));
    assert_int_equal(truncate("in", 4), 0);
    assert_null(pk_input_view(&in, 0, 8, "the header", &err));
    assert_non_null(strstr(err.message, "shrank"));
    pk_input_deinit(&in);
}

static uint64_t total_of(const pk_instr_profile *profile) {
    uint64_t total = 0;
    for (size_t i = 0; i < pk_instr_record_count(profile); i++)
        total += pk_instr_record_sum(pk_instr_record_at(profile, i));
    return total;
}

static void profiles_can_be_read_from_memory(void **state) {
    (void)state;
    struct pk_input in = {0};
    struct pk_error err;
    for (size_t f = 0; f < PK_COUNT_OF(binary_fixtures); f++) {
        struct pk_instr_open_opts opts = {.size = sizeof opts, .content = load(&in, binary_fixtures[f])};
        pk_instr_profile *one = pk_instr_open("no such file", &opts, &err);
        assert_non_null(one);
        struct pk_merge_input inputs[] = {{"no such file", 2}, {binary_fixtures[f], 1}};
        struct pk_str contents[] = {opts.content, {0}};
        struct pk_instr_merge_opts merge_opts = {.size = sizeof merge_opts, .contents = contents};
        pk_instr_profile *three = pk_instr_merge(inputs, 2, &merge_opts, &err);
        assert_non_null(three);
        assert_true(total_of(one) > 0);
        assert_int_equal(total_of(three), 3 * total_of(one));
        pk_instr_close(one);
        pk_instr_close(three);
    }
    struct pk_instr_open_opts opts = {.size = sizeof opts, .content = PK_STR("f\n1\n")};
    assert_null(pk_instr_open("label", &opts, &err));
    assert_non_null(strstr(err.message, "label: line 2: truncated"));
    pk_input_deinit(&in);
}

static void note_progress(void *context, uint64_t done, uint64_t total) {
    (void)total;
    *(uint64_t *)context = done;
}

static bool has_done_three(void *context) {
    return *(uint64_t *)context == 3;
}

static void a_merge_stops_when_it_is_cancelled(void **state) {
    (void)state;
    struct pk_merge_input inputs[100];
    for (size_t i = 0; i < PK_COUNT_OF(inputs); i++)
        inputs[i] = (struct pk_merge_input){binary_fixtures[i % 2 * 6], 1};
    uint64_t done = 0;
    struct pk_instr_merge_opts opts = {.size = sizeof opts,
                                       .n_threads = 4,
                                       .progress = note_progress,
                                       .cancel = has_done_three,
                                       .warn_context = &done,
                                       .failure_mode = PK_FAIL_NEVER};
    struct pk_error err;
    assert_null(pk_instr_merge(inputs, PK_COUNT_OF(inputs), &opts, &err));
    assert_int_equal(err.code, PK_ERR_CANCELLED);
    assert_int_equal(done, 3);
}

static void the_build_ids_of_every_module_are_found(void **state) {
    (void)state;
    struct pk_input first = {0}, second = {0};
    struct pk_buffer both = {0};
    pk_put_str(&both, load(&first, FIXTURE("clang-22/ir.profraw"))); // it has value data
    pk_put_str(&both, load(&second, FIXTURE("clang-22/vtable.profraw")));
    save("both", both.bytes, both.size);
    struct pk_interner ids = {0};
    struct pk_error err;
    assert_true(pk_instr_read_binary_ids(FIXTURE("clang-22/vtable.profdata"), &ids, &err));
    assert_int_equal(ids.strings.count, 1);
    assert_true(pk_instr_read_binary_ids("both", &ids, &err));
    assert_int_equal(ids.strings.count, 2);
    pk_interner_deinit(&ids);
    pk_buffer_deinit(&both);
    pk_input_deinit(&first);
    pk_input_deinit(&second);
}

static void keep_first_size(void *context, const struct pk_instr_entry *entry) {
    size_t n_values;
    const struct pk_instr_value *values =
        pk_instr_record_values(entry->record, PK_VALUE_MEMOP_SIZE, 0, &n_values);
    if (n_values) *(uint64_t *)context = values->value;
}

static void values_that_move_during_a_read_are_read_again(void **state) {
    (void)state;
    enum {
        GENERATION = 25,
        SIZE = 31
    };
    uint64_t words[] = {
        0xff6c70726f667281,
        10,
        0,
        1,
        16,
        1,
        0,
        0,
        0,
        3,
        0,
        0,
        0,
        0,
        0,
        2, // the header
        pk_name_hash(PK_STR("f")),
        1,
        0,
        0,
        0,
        0,
        1 | UINT64_C(1) << 48,
        0, // a record with one site of sizes
        pk_load_le64("profkit2"),
        1, // the note
        5,
        pk_load_le64("\1\0f\0\0\0\0"), // the counter and the name
        40 | UINT64_C(1) << 32,
        1 | UINT64_C(1) << 32,
        1,
        8,
        5, // the site: size 8, five times
    };
    save("live", words, sizeof words);
    struct pk_error err;
    pk_instr_scan *scan =
        pk_instr_scan_open("live", false, &err); // which takes the whole file into its window
    words[GENERATION]++;
    words[SIZE] = 16;
    FILE *file = fopen("live", "r+b");
    if (!scan || !file) abort();
    assert_int_equal(fwrite(words, sizeof words, 1, file), 1);
    assert_int_equal(fclose(file), 0);

    uint64_t size = 0;
    assert_true(pk_instr_scan_visit(
        scan, &(struct pk_instr_visitor){.visit = keep_first_size, .context = &size}, &err));
    assert_int_equal(size, 16);
    pk_instr_scan_close(scan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_can_be_walked_and_searched),
        cmocka_unit_test(the_records_of_a_name_are_found_by_rising_hash),
        cmocka_unit_test(options_may_be_older_but_not_newer),
        cmocka_unit_test(a_file_cut_anywhere_is_called_truncated),
        cmocka_unit_test(damage_is_caught_as_well_after_a_sound_file_as_alone),
        cmocka_unit_test(a_file_that_shrinks_while_open_is_an_error),
        cmocka_unit_test(profiles_can_be_read_from_memory),
        cmocka_unit_test(a_merge_stops_when_it_is_cancelled),
        cmocka_unit_test(the_build_ids_of_every_module_are_found),
        cmocka_unit_test(values_that_move_during_a_read_are_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
