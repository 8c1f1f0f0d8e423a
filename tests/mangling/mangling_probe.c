/* Prints an answer for each name on standard input.
 *
 *     mangling_probe respell RULES            the name, parsed and written again
 *     mangling_probe key RULES
 *     mangling_probe rename RULES [SYMBOLS] */
#include <stdio.h>

#include "base/lines.h"
#include "names/remapping.h"

static void print_warning(void *context, const struct pk_error *warning) {
    (void)context;
    (void)fprintf(stderr, "%s\n", warning->message);
}

static void respell(const pk_remapping *remapping, struct pk_str name) {
    struct pk_arena arena = {0};
    struct pk_buffer out = {0};
    struct pk_error err;
    const struct pk_node *encoding = pk_remapping_parse(remapping, name, &arena, &err);
    if (encoding) pk_mangling_write(&out, encoding, remapping->abbreviated);
    printf("%s%.*s\n", encoding ? "_Z" : err.message, PK_STR_ARGS(pk_buffer_str(&out)));
    pk_buffer_deinit(&out);
    pk_arena_deinit(&arena);
}

static void print_key(const pk_remapping *remapping, struct pk_str name) {
    struct pk_error err;
    uint64_t key;
    if (pk_remapping_key(remapping, name, &key, &err))
        printf("%" PRIu64 "\n", key);
    else
        printf("%s\n", err.message);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    struct pk_error err;
    struct pk_input in = {0};
    struct pk_lines lines;
    bool is_renaming = strcmp(argv[1], "rename") == 0;
    pk_renames *renames = is_renaming ? pk_renames_open_itanium(argv[2], argv[3], &err) : NULL;
    pk_remapping *remapping = is_renaming ? NULL : pk_remapping_open(argv[2], &err);
    bool ok = (renames || remapping) && pk_lines_open(&lines, &in, "-", &err);
    for (struct pk_str name; ok && pk_lines_next(&lines, &name);) {
        if (is_renaming)
            puts(pk_renames_apply(renames, name).ptr);
        else
            (strcmp(argv[1], "key") == 0 ? print_key : respell)(remapping, name);
    }
    if (!ok) print_warning(NULL, &err);
    if (renames) pk_renames_review(renames, print_warning, NULL);
    pk_renames_close(renames);
    pk_remapping_close(remapping);
    pk_input_deinit(&in);
    return !ok;
}
