#include "report/coverage/folders.h"

#include "base/str.h"
#include "os/path.h"

/* The size of the deepest folder's path that the files share. As in llvm-cov, one file keeps its whole path.
 */
static size_t shared_folder_size(const struct pk_cov_file *const *files, size_t n) {
    if (n < 2) return 0;
    const char *first = files[0]->path;
    size_t size = strlen(first);
    for (size_t i = 1; i < n; i++) {
        size_t same = 0;
        while (same < size && files[i]->path[same] == first[same]) same++;
        size = same;
    }
    while (size && !pk_os_is_separator(first[size - 1])) size--;
    return size;
}

static struct pk_cov_entry entry_of(const struct pk_cov_file *file, size_t folder_size) {
    return (struct pk_cov_entry){pk_str_of(file->path + folder_size), pk_str_of(file->path), file,
                                 file->summary};
}

/* NULL when memory is out. */
static const struct pk_cov_file **list_files(const pk_cov *cov, size_t n) {
    const struct pk_cov_file **files = calloc(n + 1, sizeof(const struct pk_cov_file *));
    for (size_t i = 0; files && i < n; i++) files[i] = pk_cov_file_at(cov, i);
    return files;
}

bool pk_cov_visit_flat(const pk_cov *cov, pk_cov_folder_fn *visit, void *context, struct pk_error *err) {
    size_t n = pk_cov_file_count(cov);
    const struct pk_cov_file **files = list_files(cov, n);
    struct pk_cov_entry *entries = calloc(n + 1, sizeof *entries);
    bool ok = (files && entries) || pk_fail_nomem(err);
    if (ok) {
        struct pk_str path = {n ? files[0]->path : "", shared_folder_size(files, n)};
        for (size_t i = 0; i < n; i++) entries[i] = entry_of(files[i], path.len);
        ok = visit(context, &(struct pk_cov_folder){path, entries, n, *pk_cov_totals(cov), true}, err);
    }
    free(files);
    free(entries);
    return ok;
}

/* The slash comes before all other bytes, so that "lib" comes before "lib-old". */
static int compare_paths(const void *left, const void *right) {
    const unsigned char *a = (const unsigned char *)(*(const struct pk_cov_file *const *)left)->path;
    const unsigned char *b = (const unsigned char *)(*(const struct pk_cov_file *const *)right)->path;
    for (; *a && *a == *b; a++) b++;
    return PK_ORDER(pk_os_is_separator((char)*a) ? 1 : 2 * *a, pk_os_is_separator((char)*b) ? 1 : 2 * *b);
}

struct tree {
    pk_cov_folder_fn *visit;
    void *context;
    struct pk_error *err;
};

enum {
    MAX_FOLDER_DEPTH = 2048 /* more than any path that can be opened has */
};

/* For two or more sorted files. `*result` becomes their folder's entry, without a name. */
static bool visit_folder(const struct tree *tree, const struct pk_cov_file *const *files, size_t n,
                         unsigned depth, struct pk_cov_entry *result) {
    if (depth > MAX_FOLDER_DEPTH) return pk_fail(tree->err, PK_ERR_LIMIT, "source folders nest too deep");
    struct pk_cov_folder folder = {.path = {files[0]->path, shared_folder_size(files, n)},
                                   .is_root = depth == 0};
    size_t size = folder.path.len;
    PK_VEC(struct pk_cov_entry) entries = {0};
    bool ok = true;
    for (size_t i = 0, end = 1; ok && i < n; i = end++) {
        const char *slash = strpbrk(files[i]->path + size, PK_OS_SEPARATORS);
        if (!slash) continue;
        size_t inner_size = (size_t)(slash - files[i]->path) + 1;
        while (end < n && strncmp(files[end]->path, files[i]->path, inner_size) == 0) end++;
        struct pk_cov_entry entry = entry_of(files[i], size);
        if (end - i > 1) ok = visit_folder(tree, files + i, end - i, depth + 1, &entry);
        entry.name = pk_str_slice(entry.path, size, entry.path.len);
        if (ok) ok = pk_vec_push(&entries, entry) || pk_fail_nomem(tree->err);
    }
    for (size_t i = 0; ok && i < n; i++)
        if (!strpbrk(files[i]->path + size, PK_OS_SEPARATORS))
            ok = pk_vec_push(&entries, entry_of(files[i], size)) || pk_fail_nomem(tree->err);
    for (size_t i = 0; i < entries.count; i++) pk_cov_summary_add(&folder.summary, &entries.items[i].summary);
    folder.entries = entries.items;
    folder.n_entries = entries.count;
    if (ok) ok = tree->visit(tree->context, &folder, tree->err);
    *result = (struct pk_cov_entry){.path = folder.path, .summary = folder.summary};
    pk_vec_deinit(&entries);
    return ok;
}

bool pk_cov_visit_folders(const pk_cov *cov, pk_cov_folder_fn *visit, void *context, struct pk_error *err) {
    size_t n = pk_cov_file_count(cov);
    if (n < 2) return pk_cov_visit_flat(cov, visit, context, err);
    const struct pk_cov_file **files = list_files(cov, n);
    if (!files) return pk_fail_nomem(err);
    qsort(files, n, sizeof(const struct pk_cov_file *), compare_paths);
    struct pk_cov_entry root;
    bool ok = visit_folder(&(struct tree){visit, context, err}, files, n, 0, &root);
    free(files);
    return ok;
}
