#include "transform/path_prefix.h"

#include "base/intern.h"
#include "base/str.h"
#include "names/renames.h"
#include "os/thread.h"

void pk_split_local_name(struct pk_str name, struct pk_str *file, struct pk_str *symbol) {
    *file = pk_str_slice(name, 0, 0);
    *symbol = name;
    bool is_objc_method = name.len && name.ptr[name.len - 1] == ']'; // its colons are its own
    if (!pk_str_cut_last(name, ';', file, symbol) && !is_objc_method)
        pk_str_cut_last(name, ':', file, symbol);
}

static bool is_slash(char c) {
    return c == '/' || c == '\\';
}

/* Whether the prefix is whole parts of the path, as "/a" is of "/a/b.c" but not of "/ab.c". `*rest` gets what
 * follows, without a slash in front. */
static bool cut_prefix(struct pk_str path, struct pk_str prefix, struct pk_str *rest) {
    if (!pk_str_starts_with(path, prefix)) return false;
    *rest = pk_str_slice(path, prefix.len, path.len);
    bool has_slash = rest->len && is_slash(rest->ptr[0]);
    if (prefix.len == 0) return !has_slash;
    if (has_slash) *rest = pk_str_slice(*rest, 1, rest->len);
    return has_slash || rest->len == 0 || is_slash(prefix.ptr[prefix.len - 1]);
}

size_t pk_put_moved_path(struct pk_buffer *out, struct pk_str path, const struct pk_path_prefix *prefixes,
                         size_t n_prefixes) {
    size_t best = n_prefixes;
    struct pk_str rest = {0}, candidate;
    for (size_t i = 0; i < n_prefixes; i++) {
        if (best < n_prefixes && prefixes[i].from.len <= prefixes[best].from.len) continue;
        if (!cut_prefix(path, prefixes[i].from, &candidate)) continue;
        best = i;
        rest = candidate;
    }
    if (best == n_prefixes) return best;
    struct pk_str to = prefixes[best].to;
    pk_put_str(out, to);
    if (to.len && rest.len && !is_slash(to.ptr[to.len - 1]))
        pk_put_char(out, rest.ptr > path.ptr ? rest.ptr[-1] : '/');
    pk_put_str(out, rest);
    return best;
}

struct mover {
    struct pk_path_prefix *prefixes;
    size_t n_prefixes;
    struct pk_arena arena;

    struct pk_os_mutex lock; /* guards the rest */
    bool *was_used;          /* by prefix */
    struct pk_interner new_names;
    struct pk_buffer scratch;
};

static struct pk_str move_name(void *state, struct pk_str name) {
    struct mover *mover = state;
    struct pk_str file, symbol;
    pk_split_local_name(name, &file, &symbol);
    if (file.len == 0) return name;
    pk_os_lock(&mover->lock);
    mover->scratch.size = 0;
    size_t used = pk_put_moved_path(&mover->scratch, file, mover->prefixes, mover->n_prefixes);
    if (used < mover->n_prefixes) {
        mover->was_used[used] = true;
        pk_put_str(&mover->scratch, pk_str_slice(name, file.len, name.len));
        uint32_t id =
            mover->scratch.failure ? PK_NO_ID : pk_intern(&mover->new_names, pk_buffer_str(&mover->scratch));
        name = id == PK_NO_ID ? (struct pk_str){0} : mover->new_names.strings.items[id];
    }
    pk_os_unlock(&mover->lock);
    return name;
}

static void review_prefixes(void *state, struct pk_warner warner) {
    const struct mover *mover = state;
    for (size_t i = 0; i < mover->n_prefixes; i++)
        if (!mover->was_used[i])
            pk_warn(warner, PK_ERR_ARGUMENT,
                    "no function's name starts with the path '%s'; `profkit check` tells what has moved",
                    pk_excerpt(mover->prefixes[i].from).text);
}

static void close_mover(void *state) {
    struct mover *mover = state;
    pk_arena_deinit(&mover->arena);
    pk_interner_deinit(&mover->new_names);
    pk_buffer_deinit(&mover->scratch);
    free(mover);
}

static bool copy_prefixes(struct mover *mover, const struct pk_path_prefix *prefixes) {
    mover->prefixes = pk_arena_array(&mover->arena, struct pk_path_prefix, mover->n_prefixes);
    mover->was_used = pk_arena_array(&mover->arena, bool, mover->n_prefixes);
    if (!mover->prefixes || !mover->was_used) return false;
    for (size_t i = 0; i < mover->n_prefixes; i++) {
        mover->prefixes[i].from = pk_arena_copy_str(&mover->arena, prefixes[i].from);
        mover->prefixes[i].to = pk_arena_copy_str(&mover->arena, prefixes[i].to);
        if (!mover->prefixes[i].from.ptr || !mover->prefixes[i].to.ptr) return false;
    }
    return true;
}

pk_renames *pk_renames_open_prefixes(const struct pk_path_prefix *prefixes, size_t n_prefixes,
                                     struct pk_error *err) {
    static const struct pk_renamer renamer = {move_name, review_prefixes, close_mover};
    struct mover *mover = malloc(sizeof *mover);
    if (mover) {
        *mover = (struct mover){.n_prefixes = n_prefixes};
        if (copy_prefixes(mover, prefixes)) return pk_renames_from(&renamer, mover, err);
        close_mover(mover);
    }
    (void)pk_fail_nomem(err);
    return NULL;
}
