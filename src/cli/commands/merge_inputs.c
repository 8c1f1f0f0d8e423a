/* Turns operands, weights, lists and directories into one list of files. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/lines.h"
#include "base/map.h"
#include "base/output.h"
#include "cli/commands/merge.h"
#include "merge/watch/watch.h"

struct gatherer {
    struct cli_merge *merge;
    struct stat output;
    bool output_exists, reads_stdin;
    struct pk_map n_visits; /* of each directory under the one that was named */
    struct pk_error *err;
};

static bool add_file(struct gatherer *g, const char *path, uint64_t weight) {
    return pk_vec_push(&g->merge->inputs, (struct pk_merge_input){path, weight}) || pk_fail_nomem(g->err);
}

static bool add_directory(struct gatherer *g, const char *path, uint64_t weight, unsigned depth);

/* Directories that each hold several links to the next multiply, without any loop. */
static bool count_visit(struct gatherer *g, const char *path, const struct stat *status) {
    enum {
        MAX_VISITS = 100
    };
    const uint64_t identity[] = {status->st_dev, status->st_ino};
    uint64_t *n_visits = pk_map_at(&g->n_visits, pk_hash_bytes(identity, sizeof identity));
    if (!n_visits) return pk_fail_nomem(g->err);
    return ++*n_visits <= MAX_VISITS ||
           pk_fail(g->err, PK_ERR_LIMIT, "%s: links lead to this directory in more than %d ways", path,
                   MAX_VISITS);
}

static bool add_entry(struct gatherer *g, const char *directory, const char *name, uint64_t weight,
                      unsigned depth) {
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || pk_output_is_temporary_name(name)) return true;
    size_t size = strlen(directory) + strlen(name) + 2;
    char *path = pk_arena_alloc(&g->merge->arena, size, 1);
    if (!path) return pk_fail_nomem(g->err);
    snprintf(path, size, "%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/", name);

    struct stat status;
    // A dangling link, or a file removed since the listing, is no input.
    if (stat(path, &status) != 0) return errno == ENOENT || pk_fail_errno(g->err, path, "open");
    if (S_ISDIR(status.st_mode))
        return count_visit(g, path, &status) && add_directory(g, path, weight, depth + 1);
    // Taking in an earlier output would count its runs again at every merge.
    bool is_output =
        g->output_exists && status.st_dev == g->output.st_dev && status.st_ino == g->output.st_ino;
    return !S_ISREG(status.st_mode) || is_output || add_file(g, path, weight);
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* In the order of the names, so that the result does not depend on the file system. */
static bool add_directory(struct gatherer *g, const char *path, uint64_t weight, unsigned depth) {
    enum {
        MAX_DEPTH = 32 // below the kernel's 40 links, so that a loop is refused and not merged 40 times
    };
    if (depth > MAX_DEPTH)
        return pk_fail(g->err, PK_ERR_LIMIT,
                       "%s: directories nest more than %d deep; does a link lead back to its parent?", path,
                       MAX_DEPTH);
    if (pk_watch_is_state(path)) return pk_watch_refuse_state(path, g->err);
    struct dirent **entries;
    int n_entries = scandir(path, &entries, NULL, by_name);
    if (n_entries < 0) return pk_fail_errno(g->err, path, "list");
    bool ok = true;
    for (int i = 0; i < n_entries; i++) {
        ok = ok && add_entry(g, path, entries[i]->d_name, weight, depth);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

/* Two threads would each get a part of a pipe. */
static bool claim_stdin(struct gatherer *g) {
    if (g->reads_stdin)
        return pk_fail(g->err, PK_ERR_ARGUMENT,
                       "standard input is named twice, but can be read only once; save it as a file");
    g->reads_stdin = true;
    return true;
}

static bool add_path(struct gatherer *g, const char *path, uint64_t weight) {
    if (strcmp(path, "-") == 0) return claim_stdin(g) && add_file(g, path, weight);
    struct stat status;
    if (stat(path, &status) != 0) return pk_fail_errno(g->err, path, "open");
    bool ok = S_ISDIR(status.st_mode) ? add_directory(g, path, weight, 0) : add_file(g, path, weight);
    pk_map_deinit(&g->n_visits);
    return ok;
}

/* "WEIGHT,PATH". In a list, a line that does not start with a number and a comma is all path. */
static bool add_weighted(struct gatherer *g, struct pk_str entry, bool weight_is_optional) {
    struct pk_str number = {0}, path = entry;
    uint64_t weight = 1;
    bool has_weight = pk_str_cut(entry, ',', &number, &path);
    if (has_weight && weight_is_optional && strspn(entry.ptr, "0123456789+-. \t") < number.len) {
        has_weight = false;
        path = entry;
    }
    if (has_weight ? !pk_str_to_u64(pk_str_trim(number), 10, &weight) || weight == 0 : !weight_is_optional)
        return pk_fail(g->err, PK_ERR_ARGUMENT, "'%s' is not WEIGHT,FILE with a weight of 1 or more",
                       pk_excerpt(entry).text);
    const char *copy = pk_arena_copy_str(&g->merge->arena, weight_is_optional ? pk_str_trim(path) : path).ptr;
    return copy ? add_path(g, copy, weight) : pk_fail_nomem(g->err);
}

static bool add_list(struct gatherer *g, const char *path) {
    struct pk_input in = {0};
    struct pk_lines lines;
    struct pk_str line;
    bool ok = (strcmp(path, "-") != 0 || claim_stdin(g)) && pk_lines_open(&lines, &in, path, g->err);
    while (ok && pk_lines_next_entry(&lines, &line)) {
        if (add_weighted(g, line, true)) continue;
        pk_error_at_line(g->err, lines.number);
        ok = pk_fail_in(g->err, path);
    }
    pk_input_deinit(&in);
    return ok;
}

bool cli_merge_gather_inputs(struct cli_merge *merge, struct pk_error *err) {
    const struct cli_merge_flags *flags = merge->flags;
    struct gatherer g = {.merge = merge, .err = err};
    g.output_exists = (strcmp(flags->output, "-") == 0 ? fstat(fileno(stdout), &g.output)
                                                       : stat(flags->output, &g.output)) == 0;

    for (size_t i = 0; i < merge->args->operands.count; i++)
        if (!add_path(&g, merge->args->operands.items[i], 1)) return false;
    for (size_t i = 0; i < flags->weighted_inputs.count; i++)
        if (!add_weighted(&g, pk_str_of(flags->weighted_inputs.items[i]), false)) return false;
    if (flags->input_list && *flags->input_list && !add_list(&g, flags->input_list)) return false;
    return merge->inputs.count ||
           pk_fail(err, PK_ERR_ARGUMENT,
                   "no input files; name profiles, a directory that holds some, or a list with -f");
}
