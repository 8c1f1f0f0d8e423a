/* Prints the functions whose share of the work moved by a percentage point or more between two profiles.
 * usage: what_changed OLD NEW */
#include <stdio.h>

#include <profkit/analysis.h>

static void print_changes(const pk_diff *diff) {
    for (size_t i = 0; i < pk_diff_count(diff); i++) {
        const struct pk_change *change = pk_diff_at(diff, i);
        double points = 100 * change->share_change;
        struct pk_str name = (change->after ? change->after : change->before)->name;
        if (points <= -1 || points >= 1) printf("%+6.1f %.*s\n", points, (int)name.len, name.ptr);
    }
    printf("%.1f%% of the weight moved\n", 100 * pk_diff_distance(diff));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: what_changed OLD NEW\n", stderr);
        return 2;
    }
    struct pk_error err;
    pk_profile *before = pk_profile_open(argv[1], NULL, &err);
    pk_profile *after = before ? pk_profile_open(argv[2], NULL, &err) : NULL;
    pk_diff *diff = after ? pk_diff_open(before, after, NULL, &err) : NULL;
    int status = diff ? 0 : 1;
    if (diff)
        print_changes(diff);
    else
        fprintf(stderr, "error: %s\n", err.message);
    pk_diff_close(diff);
    pk_profile_close(after);
    pk_profile_close(before);
    return status;
}
