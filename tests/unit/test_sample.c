/* The library's sample profiles, through the public header alone. */
#include <stdio.h>
#include <string.h>

#include "profkit/sample.h"
#include "unit.h"

#define STR(literal) ((struct pk_str){literal, sizeof(literal) - 1})
#define SAMPLE(name) FIXTURES "/sample/" name

static struct pk_error err;

static void assert_name(struct pk_str name, const char *expected) {
    assert_int_equal(name.len, strlen(expected));
    assert_memory_equal(name.ptr, expected, name.len);
}

static void assert_text(const pk_sample_profile *profile, const char *expected) {
    struct pk_sample_write_opts opts = {.size = sizeof opts, .format = PK_SAMPLE_TEXT};
    assert_true(pk_sample_write(profile, "out.txt", &opts, &err));
    char text[1024] = {0};
    FILE *file = fopen("out.txt", "r");
    assert_non_null(file);
    if (!file) return;
    assert_int_equal(fread(text, 1, sizeof text - 1, file), strlen(expected));
    fclose(file);
    assert_string_equal(text, expected);
}

static pk_sample_profile *from_text(const char *text) {
    FILE *file = fopen("in.txt", "w");
    assert_non_null(file);
    if (!file) return NULL;
    fputs(text, file);
    fclose(file);
    return pk_sample_open("in.txt", NULL, &err);
}

static void walks_lines_targets_and_inlinees(void **state) {
    (void)state;
    pk_sample_profile *profile = pk_sample_open(SAMPLE("flat-22-zlib-symbols.extbinary"), NULL, &err);
    assert_int_equal(pk_sample_function_count(profile), 4);
    assert_null(pk_sample_function_at(profile, 4));
    const pk_sample_function *top =
        pk_sample_find(profile, &(struct pk_sample_frame){.name = STR("main")}, 1);
    assert_int_equal(pk_sample_function_total(top), 1530);
    assert_int_equal(pk_sample_function_head(top), 1);
    assert_int_equal(pk_sample_item_count(top, PK_SAMPLE_LINES), 4);
    struct pk_sample_item line = pk_sample_item_at(profile, top, PK_SAMPLE_LINES, 2);
    assert_true(line.location.line == 7 && line.location.discriminator == 2 && line.count == 100);
    assert_name(pk_sample_item_at(profile, top, PK_SAMPLE_TARGETS, 3).name, "call_virtual");
    struct pk_sample_item call = pk_sample_item_at(profile, top, PK_SAMPLE_INLINEES, 0);
    assert_name(pk_sample_function_name(profile, call.inlinee), "decide");
    assert_int_equal(call.count, 229);
    assert_int_equal(pk_sample_function_frames(profile, call.inlinee, NULL, 0), 0);
    assert_null(pk_sample_item_at(profile, top, PK_SAMPLE_INLINEES, 2).inlinee);
    assert_int_equal(pk_sample_symbol_count(profile), 2);
    assert_name(pk_sample_symbol_at(profile, 1), "never_called");
    struct pk_sample_thresholds thresholds;
    assert_true(pk_sample_compute_thresholds(profile, 500000, 999999, &thresholds, &err));
    assert_true(thresholds.hot == 1000 && thresholds.cold == 36);
    pk_sample_close(profile);
}

static void walks_contexts(void **state) {
    (void)state;
    pk_sample_profile *profile = pk_sample_open(SAMPLE("context-22.extbinary"), NULL, &err);
    assert_int_equal(pk_sample_traits(profile), PK_SAMPLE_CONTEXTS | PK_SAMPLE_PROBES);
    struct pk_sample_frame frames[] = {
        {STR("main"), {7, 2}}, {STR("call_indirect"), {1, 0}}, {STR("twice"), {0, 0}}};
    const pk_sample_function *leaf = pk_sample_find(profile, frames, 3);
    assert_int_equal(pk_sample_function_checksum(leaf), 4294967295);
    assert_int_equal(pk_sample_function_attributes(leaf), PK_SAMPLE_WAS_INLINED);
    assert_null(pk_sample_find(profile, frames + 1, 2));
    memset(frames, 0, sizeof frames);
    assert_int_equal(pk_sample_function_frames(profile, leaf, frames, 3), 3);
    assert_ptr_equal(pk_sample_find(profile, frames, 3), leaf);
    pk_sample_close(profile);
}

static void builds_and_writes(void **state) {
    (void)state;
    pk_sample_profile *profile = pk_sample_create(PK_SAMPLE_CONTEXTS, &err);
    pk_sample_set_traits(profile, PK_SAMPLE_PROBES);
    struct pk_sample_frame frames[] = {{STR("a"), {3, 1}}, {STR("b"), {0, 0}}};
    pk_sample_function *function = pk_sample_add_function(profile, frames, 2, &err);
    assert_ptr_equal(pk_sample_add_function(profile, frames, 2, &err), function);
    pk_sample_add_totals(function, 20, 2);
    pk_sample_set_checksum(function, 77);
    pk_sample_set_attributes(function, PK_SAMPLE_SHOULD_INLINE);
    struct pk_sample_location early = {1, 0}, late = {5, 0};
    assert_true(pk_sample_add_count(profile, function, PK_SAMPLE_TARGETS, late, STR("t"), 4, &err));
    assert_true(pk_sample_add_count(profile, function, PK_SAMPLE_VTABLES, late, STR("V"), 3, &err));
    for (int i = 0; i < 2; i++)
        assert_true(
            pk_sample_add_count(profile, function, PK_SAMPLE_LINES, early, STR(""), UINT64_MAX - 1, &err));
    pk_sample_add_totals(pk_sample_add_inlinee(profile, function, early, STR("i"), &err), 6, 0);
    assert_text(profile, "[a:3.1 @ b]:20:2\n 1: 18446744073709551615\n 5: 0 t:4\n 5: vtables V:3 \n"
                         " 1: i:6\n  !CFGChecksum: 0\n !CFGChecksum: 77\n !Attributes: 2\n");
    pk_sample_close(profile);
}

static void refuses_to_build_what_no_file_holds(void **state) {
    (void)state;
    pk_sample_profile *profile = pk_sample_create(0, &err);
    struct pk_sample_frame frames[] = {{STR("a"), {3, 1}}, {STR("b\n"), {0, 0}}};
    assert_null(pk_sample_add_function(profile, frames, 2, &err));
    assert_null(pk_sample_add_function(profile, frames + 1, 1, &err));
    pk_sample_function *function = pk_sample_add_function(profile, frames, 1, &err);
    struct pk_sample_location too_late = {65536, 0};
    assert_false(pk_sample_add_count(profile, function, PK_SAMPLE_LINES, too_late, STR(""), 1, &err));
    int depth = 0;
    for (; function; depth++)
        function = pk_sample_add_inlinee(profile, function, frames[0].call, STR("i"), &err);
    assert_int_equal(depth, PK_SAMPLE_MAX_DEPTH);
    assert_int_equal(err.code, PK_ERR_LIMIT);
    pk_sample_close(profile);
}

static size_t count_selected(const char *path, struct pk_str first, struct pk_str second) {
    struct pk_str names[] = {first, second};
    struct pk_sample_read_opts opts = {.size = sizeof opts, .names = names, .n_names = 2};
    pk_sample_profile *profile = pk_sample_open(path, &opts, &err);
    assert_non_null(profile);
    size_t count = pk_sample_function_count(profile);
    for (size_t i = 0; pk_sample_traits(profile) & PK_SAMPLE_PROBES && i < count; i++)
        assert_int_not_equal(pk_sample_function_checksum(pk_sample_function_at(profile, i)), 0);
    pk_sample_close(profile);
    return count;
}

static void loads_on_demand(void **state) {
    (void)state;
    const char *const flat[] = {SAMPLE("flat.txt"),
                                SAMPLE("flat-22.binary"),
                                SAMPLE("flat-22.extbinary"),
                                SAMPLE("flat-22-md5.extbinary"),
                                SAMPLE("flat-22-split.extbinary"),
                                SAMPLE("flat-22-zlib-symbols.extbinary"),
                                SAMPLE("flat-16.compbinary")};
    for (size_t i = 0; i < sizeof flat / sizeof *flat; i++) {
        assert_int_equal(count_selected(flat[i], STR("main"), STR("twice.llvm.12")), 2);
        assert_int_equal(count_selected(flat[i], STR("decide"), STR("absent")), 0);
    }
    const char *const contexts[] = {SAMPLE("context.txt"), SAMPLE("context-13.extbinary"),
                                    SAMPLE("context-22.extbinary")};
    for (size_t i = 0; i < sizeof contexts / sizeof *contexts; i++) {
        assert_int_equal(count_selected(contexts[i], STR("main"), STR("absent")), 3);
        assert_int_equal(count_selected(contexts[i], STR("call_indirect"), STR("absent")), 2);
        assert_int_equal(count_selected(contexts[i], STR("twice"), STR("negate")), 1);
    }
}

static void drops_suffixes(void **state) {
    (void)state;
    assert_name(pk_sample_canonical_name(STR("f.__uniq.1.part.2.llvm.3"), false), "f");
    assert_name(pk_sample_canonical_name(STR("f.__uniq.1.part.2.llvm.3"), true), "f.__uniq.1");
    assert_name(pk_sample_canonical_name(STR("f.llvm.3.cold"), false), "f.llvm.3.cold");
}

static void finds_by_canonical_name_and_md5(void **state) {
    (void)state;
    for (int use_md5 = 0; use_md5 < 2; use_md5++) {
        pk_sample_profile *profile = from_text("f:1:0\nf.__uniq.7:2:0\n");
        struct pk_sample_write_opts opts = {.size = sizeof opts, .use_md5 = use_md5};
        assert_true(pk_sample_write(profile, "out.afdo", &opts, &err));
        pk_sample_close(profile);
        profile = pk_sample_open("out.afdo", NULL, &err);
        pk_sample_index *index = pk_sample_index_open(profile, &err);
        assert_int_equal(pk_sample_function_total(pk_sample_index_find(index, STR("f.part.1"))), 1);
        assert_int_equal(pk_sample_function_total(pk_sample_index_find(index, STR("f.__uniq.7.llvm.9"))), 2);
        assert_int_equal(pk_sample_function_total(pk_sample_index_find_md5(index, pk_name_hash(STR("f")))),
                         1);
        assert_null(pk_sample_index_find(index, STR("f.cold")));
        assert_null(pk_sample_index_find(index, STR("f.__uniq.8")));
        pk_sample_index_close(index);
        pk_sample_close(profile);
    }
}

static struct pk_str first_letter(void *context, struct pk_str name) {
    (void)context;
    return (struct pk_str){name.ptr, 1};
}

static void count_warning(void *context, const struct pk_error *warning) {
    assert_int_equal(warning->code, PK_ERR_INCOMPATIBLE);
    ++*(int *)context;
}

static void renames_and_adds_up(void **state) {
    (void)state;
    pk_sample_profile *profile = from_text("fa:5:1\n 1: 2 ta:1 tb:1\n 2: ia:1\n 2: ib:2\n !CFGChecksum: 1\n"
                                           "fb:1:1\n !CFGChecksum: 1\nfc:9:9\n !CFGChecksum: 2\n");
    int n_warnings = 0;
    pk_sample_set_warn(profile, count_warning, &n_warnings);
    assert_true(pk_sample_rename(profile, first_letter, NULL, &err));
    assert_text(profile, "f:6:2\n 1: 2 t:2\n 2: i:3\n  !CFGChecksum: 0\n !CFGChecksum: 1\n");
    assert_int_equal(n_warnings, 1);
    pk_sample_close(profile);
}

static void trims_only_bases(void **state) {
    (void)state;
    pk_sample_profile *profile = from_text("[a]:9:0\n[a:1 @ b]:2:0\n[b]:1:0\n");
    struct pk_sample_trim_opts opts = {.size = sizeof opts, .cold_count = 5, .trim = true, .only_base = true};
    assert_true(pk_sample_trim_cold(profile, &opts, &err));
    assert_text(profile, "[a]:9:0\n[a:1 @ b]:2:0\n");
    pk_sample_close(profile);
}

static void accounts_for_inputs_left_out(void **state) {
    (void)state;
    const struct pk_merge_input inputs[] = {
        {SAMPLE("flat.txt"), 0}, {SAMPLE("symbols.txt"), 1}, {SAMPLE("flat.txt"), 2}};
    struct pk_merge_loss loss;
    assert_null(pk_sample_merge(inputs, 3, NULL, NULL, &err));
    struct pk_sample_read_opts opts = {.size = sizeof opts, .failure_mode = PK_FAIL_IF_ALL};
    pk_sample_profile *profile = pk_sample_merge(inputs, 3, &opts, &loss, &err);
    assert_true(loss.n_inputs == 3 && loss.n_left_out == 1);
    assert_int_equal(pk_sample_function_total(pk_sample_function_at(profile, 0)), 3 * 1530);
    pk_sample_close(profile);
}

/* Lists of this length are kept in runs while they grow, and are read in between. */
static void adds_in_any_order(void **state) {
    (void)state;
    enum {
        N_LINES = 5000
    };
    static uint64_t expected[N_LINES];
    pk_sample_profile *profile = pk_sample_create(0, &err);
    pk_sample_function *function =
        pk_sample_add_function(profile, &(struct pk_sample_frame){.name = STR("f")}, 1, &err);
    uint32_t random = 1;
    for (uint64_t step = 1; step <= 3 * N_LINES; step++) {
        random = random * 1664525 + 1013904223;
        struct pk_sample_location at = {.line = (random >> 8) % N_LINES};
        expected[at.line] += step;
        assert_true(pk_sample_add_count(profile, function, PK_SAMPLE_LINES, at, STR(""), step, &err));
        pk_sample_add_totals(pk_sample_add_inlinee(profile, function, at, STR("g"), &err), step, 0);
        if (step % 1111 && step != 3 * N_LINES) continue;
        size_t index = 0;
        for (uint32_t line = 0; line < N_LINES; line++) {
            if (!expected[line]) continue;
            struct pk_sample_item item = pk_sample_item_at(profile, function, PK_SAMPLE_LINES, index);
            struct pk_sample_item call = pk_sample_item_at(profile, function, PK_SAMPLE_INLINEES, index++);
            assert_true(item.location.line == line && item.count == expected[line]);
            assert_true(call.location.line == line && call.count == expected[line]);
        }
        assert_int_equal(pk_sample_item_count(function, PK_SAMPLE_LINES), index);
    }
    pk_sample_close(profile);
}

static void reads_from_memory(void **state) {
    (void)state;
    struct pk_str contents[] = {STR("main:5:1\n 1: 5\n"), {0}};
    struct pk_sample_read_opts opts = {.size = sizeof opts, .content = contents[0], .contents = contents};
    pk_sample_profile *profile = pk_sample_open("no such file", &opts, &err);
    assert_text(profile, "main:5:1\n 1: 5\n");
    assert_int_equal(pk_sample_gcov_version(profile), 0);
    pk_sample_close(profile);
    struct pk_merge_input inputs[] = {{"no such file", 2}, {SAMPLE("flat.txt"), 1}};
    profile = pk_sample_merge(inputs, 2, &opts, NULL, &err);
    assert_int_equal(pk_sample_function_total(pk_sample_function_at(profile, 0)), 10 + 1530);
    pk_sample_close(profile);
}

static void remembers_the_gcov_version(void **state) {
    (void)state;
    struct pk_merge_input inputs[] = {{SAMPLE("gcov-407.afdo"), 1},
                                      {SAMPLE("gcov-2.afdo"), 1},
                                      {SAMPLE("gcov-1.afdo"), 1},
                                      {SAMPLE("flat.txt"), 1}};
    const unsigned versions[] = {PK_SAMPLE_GCOV_407, 2, 2, 0};
    for (size_t n = 1; n <= 4; n++) {
        pk_sample_profile *profile = pk_sample_merge(inputs, n, NULL, NULL, &err);
        assert_int_equal(pk_sample_gcov_version(profile), versions[n - 1]);
        pk_sample_close(profile);
    }
}

static bool cancel_when_used_up(void *n_left) {
    return (*(int *)n_left)-- <= 0;
}

static void can_be_cancelled(void **state) {
    (void)state;
    int n_left = 1; // the call starts, and is cancelled in the middle of the work
    struct pk_sample_read_opts opts = {.size = sizeof opts,
                                       .cancel = cancel_when_used_up,
                                       .warn_context = &n_left,
                                       .failure_mode = PK_FAIL_NEVER};
    assert_null(pk_sample_open(SAMPLE("flat-22.extbinary"), &opts, &err));
    assert_int_equal(err.code, PK_ERR_CANCELLED);
    n_left = 1;
    assert_null(pk_sample_merge(&(struct pk_merge_input){SAMPLE("flat.txt"), 1}, 1, &opts, NULL, &err));
    assert_int_equal(err.code, PK_ERR_CANCELLED);

    n_left = 1;
    pk_sample_profile *profile = from_text("f:1:1\n");
    struct pk_sample_write_opts write = {
        .size = sizeof write, .cancel = cancel_when_used_up, .warn_context = &n_left};
    assert_false(pk_sample_write(profile, "cancelled.afdo", &write, &err));
    assert_int_equal(err.code, PK_ERR_CANCELLED);
    assert_int_not_equal(remove("cancelled.afdo"), 0);
    pk_sample_close(profile);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_lines_targets_and_inlinees),
        cmocka_unit_test(walks_contexts),
        cmocka_unit_test(builds_and_writes),
        cmocka_unit_test(refuses_to_build_what_no_file_holds),
        cmocka_unit_test(loads_on_demand),
        cmocka_unit_test(drops_suffixes),
        cmocka_unit_test(finds_by_canonical_name_and_md5),
        cmocka_unit_test(renames_and_adds_up),
        cmocka_unit_test(trims_only_bases),
        cmocka_unit_test(accounts_for_inputs_left_out),
        cmocka_unit_test(adds_in_any_order),
        cmocka_unit_test(reads_from_memory),
        cmocka_unit_test(remembers_the_gcov_version),
        cmocka_unit_test(can_be_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
