/* Prints what the library's public functions say of a profile and a program.
 * usage: check_probe PROFILE BINARY */
#include <inttypes.h>
#include <stdio.h>

#include "profkit/profkit.h"

static void print_check(const pk_check *check) {
    printf("totals %zu %zu\n", pk_check_stale_count(check), pk_check_unprofiled_count(check));
    const struct pk_stale_function *stale;
    for (size_t i = 0; (stale = pk_check_stale_at(check, i)); i++)
        printf("stale %.*s %" PRIu64 "\n", (int)stale->name.len, stale->name.ptr, stale->lost_weight);
    struct pk_str name;
    for (size_t i = 0; (name = pk_check_unprofiled_at(check, i)).ptr; i++)
        printf("unprofiled %.*s\n", (int)name.len, name.ptr);
}

static void print_files(const pk_source_lines *lines) {
    const struct pk_source_file *file;
    for (size_t i = 0; (file = pk_source_file_at(lines, i)); i++)
        printf("file %s %" PRIu64 "\n", file->path.ptr, file->max_count);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    struct pk_error err;
    pk_profile *profile = pk_profile_open(argv[1], NULL, &err);
    pk_check *check = profile ? pk_check_open(profile, argv[2], NULL, &err) : NULL;
    pk_source_lines *lines = check ? pk_source_lines_open(profile, argv[2], NULL, &err) : NULL;
    int status = lines ? 0 : 1;
    if (lines) {
        print_check(check);
        print_files(lines);
    } else {
        fprintf(stderr, "%s\n", err.message);
    }
    pk_source_lines_close(lines);
    pk_check_close(check);
    pk_profile_close(profile);
    return status;
}
