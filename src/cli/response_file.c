/* @FILE arguments, split as GCC and LLVM split them: at white space, with quotes and backslashes, and on
 * Windows by that system's rules. */
#include "base/buffer.h"
#include "base/lines.h"
#include "cli/cli.h"
#include "os/file.h"
#include "os/path.h"

enum {
    MAX_NESTING = 16,
    MAX_FILES = 10000, // for one argument; files that each name several others multiply
};

struct expansion {
    cli_strings *words;
    struct pk_arena *arena;
    unsigned n_files;
};

static bool expand(const char *word, unsigned depth, struct expansion *to, struct pk_error *err);

/* Takes one word off the front of `*rest`: an empty one if that starts with white space. False if a quote is
 * open. */
static bool take_word(struct pk_str *rest, struct pk_buffer *word) {
    char quote = 0;
    size_t i = 0;
    for (; i < rest->len && (quote || !pk_is_space(rest->ptr[i])); i++) {
        char c = rest->ptr[i];
        if (c == '\\' && i + 1 < rest->len)
            pk_put_char(word, rest->ptr[++i]);
        else if (quote && c == quote)
            quote = 0;
        else if (!quote && (c == '"' || c == '\''))
            quote = c;
        else
            pk_put_char(word, c);
    }
    *rest = pk_str_slice(*rest, i, rest->len);
    return !quote;
}

/* The same where a backslash is special only in a run of them before a quote. In quotes, "" is a quote. */
static bool take_windows_word(struct pk_str *rest, struct pk_buffer *word) {
    bool is_quoted = false;
    size_t i = 0;
    for (size_t n_backslashes = 0; i < rest->len && (is_quoted || !pk_is_space(rest->ptr[i])); i++) {
        char c = rest->ptr[i];
        if (c == '"' && !word->failure) word->size -= (n_backslashes + 1) / 2;
        if (c != '"' || n_backslashes % 2)
            pk_put_char(word, c);
        else if (is_quoted && i + 1 < rest->len && rest->ptr[i + 1] == '"')
            pk_put_char(word, rest->ptr[++i]);
        else
            is_quoted = !is_quoted;
        n_backslashes = c == '\\' ? n_backslashes + 1 : 0;
    }
    *rest = pk_str_slice(*rest, i, rest->len);
    return !is_quoted;
}

static bool expand_text(const char *path, struct pk_str rest, unsigned depth, struct expansion *to,
                        struct pk_error *err) {
    struct pk_buffer word = {0};
    bool ok = true;
    for (rest = pk_str_trim(rest); ok && rest.len; rest = pk_str_trim(rest)) {
        struct pk_str start = rest;
        word.size = 0;
        if (!(PK_OS_IS_WINDOWS ? take_windows_word : take_word)(&rest, &word)) {
            ok = pk_fail(err, PK_ERR_MALFORMED, "%s: a quote is never closed in: %s", path,
                         pk_excerpt(start).text);
        } else if (word.size || word.failure) {
            const char *copy = pk_arena_copy_str(to->arena, pk_buffer_str(&word)).ptr;
            ok = copy && !word.failure ? expand(copy, depth + 1, to, err) : pk_fail_nomem(err);
        }
    }
    pk_buffer_deinit(&word);
    return ok;
}

static bool expand(const char *word, unsigned depth, struct expansion *to, struct pk_error *err) {
    // A file's own name may start with @.
    if (word[0] != '@' || !pk_os_exists(word + 1)) {
        if (!pk_vec_push(to->words, word)) return pk_fail_nomem(err);
        return true;
    }
    const char *path = word + 1;
    if (depth == MAX_NESTING)
        return pk_fail(err, PK_ERR_LIMIT, "%s: response files nest more than %d deep; does one name itself?",
                       path, MAX_NESTING);
    if (++to->n_files > MAX_FILES)
        return pk_fail(err, PK_ERR_LIMIT, "%s: one argument leads to more than %d response files", path,
                       MAX_FILES);
    struct pk_input in = {0};
    struct pk_lines text;
    struct pk_buffer copy = {0};
    bool ok = pk_lines_open(&text, &in, path, err);
    if (ok) ok = pk_lines_drop_boms(&text.rest, &copy, err);
    if (ok) ok = expand_text(path, text.rest, depth, to, err);
    pk_buffer_deinit(&copy);
    pk_input_deinit(&in);
    return ok;
}

bool cli_expand_word(const char *word, cli_strings *words, struct pk_arena *arena, struct pk_error *err) {
    return expand(word, 0, &(struct expansion){words, arena, 0}, err);
}
