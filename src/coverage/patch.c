/* A file's change starts with "--- OLD" and "+++ NEW". Each hunk of it starts with "@@ -FIRST,COUNT
 * +FIRST,COUNT @@", and only those counts tell where it ends: a removed line "-- x" looks just like the next
 * file's header. All else, such as a commit's message, is passed over. */
#include "coverage/patch.h"

#include "base/intern.h"

struct reader {
    struct pk_patch *patch;
    struct pk_lines lines;
    struct pk_interner changed_paths;
    struct pk_error *err;
};

/* One side of the hunk that is being read. */
struct hunk_side {
    struct pk_patch_version *version;
    uint32_t next_number, n_left, n_changed;
};

/* ---- Paths ---- */

static char unescaped(char letter) {
    static const char letters[] = "abtnvfr";
    const char *found = letter ? strchr(letters, letter) : NULL;
    return (char)(found ? '\a' + (found - letters) : letter);
}

/* git and GNU diff quote an unusual path as C does, with octal escapes for bytes that are not ASCII. */
static struct pk_str unquote(struct pk_arena *arena, struct pk_str quoted) {
    char *path = pk_arena_array(arena, char, quoted.len);
    size_t length = 0;
    for (size_t i = 1; path && i < quoted.len && quoted.ptr[i] != '"'; i++) {
        uint64_t byte;
        if (quoted.ptr[i] != '\\' || i + 1 == quoted.len) {
            path[length++] = quoted.ptr[i];
        } else if (i + 3 < quoted.len && pk_str_to_u64(pk_str_slice(quoted, i + 1, i + 4), 8, &byte)) {
            path[length++] = (char)byte;
            i += 3;
        } else {
            path[length++] = unescaped(quoted.ptr[++i]);
        }
    }
    return (struct pk_str){path, length};
}

/* Of a "---" or "+++" line, in which a tab and a date may follow the path. Its `ptr` is NULL when memory is
 * out. */
static struct pk_str path_in_header(struct pk_arena *arena, struct pk_str header) {
    struct pk_str path = pk_str_slice(header, strlen("--- "), header.len);
    struct pk_str date;
    if (pk_str_starts_with(path, PK_STR("\""))) return unquote(arena, path);
    pk_str_cut(path, '\t', &path, &date);
    return pk_str_equal(path, PK_STR("/dev/null")) ? PK_STR("") : path;
}

static bool has_git_prefix(struct pk_str path) {
    return path.len > 2 && path.ptr[1] == '/' && path.ptr[0] && strchr("abciow12", path.ptr[0]);
}

/* Takes off the first folder of each path where it only tells the sides apart: git's "a/" and "b/", or the
 * two trees of `diff -ru old new`. */
static void strip_prefixes(struct pk_str *old_path, struct pk_str *new_path) {
    struct pk_str folder;
    struct pk_str old_rest = *old_path;
    struct pk_str new_rest = *new_path;
    pk_str_cut(*old_path, '/', &folder, &old_rest);
    pk_str_cut(*new_path, '/', &folder, &new_rest);
    if (pk_str_equal(*old_path, *new_path)) return;
    bool is_from_git =
        (!old_path->len || has_git_prefix(*old_path)) && (!new_path->len || has_git_prefix(*new_path));
    if (!is_from_git && !pk_str_equal(old_rest, new_rest)) return;
    *old_path = old_rest;
    *new_path = new_rest;
}

static bool begin_file(struct reader *r, struct pk_str old_header, struct pk_str new_header) {
    struct pk_str old_path = path_in_header(&r->patch->arena, old_header);
    struct pk_str new_path = path_in_header(&r->patch->arena, new_header);
    if (!old_path.ptr || !new_path.ptr) return pk_fail_nomem(r->err);
    strip_prefixes(&old_path, &new_path);

    // The commits of a series each number the lines in their own way.
    if (pk_interner_find(&r->changed_paths, new_path) != PK_NO_ID)
        return pk_fail_line(r->err, PK_ERR_UNSUPPORTED, r->lines.number,
                            "%s is changed a second time; give one diff of the whole change, as from "
                            "'git diff BASE...HEAD'",
                            pk_excerpt(new_path).text);
    if (new_path.len && pk_intern(&r->changed_paths, new_path) == PK_NO_ID) return pk_fail_nomem(r->err);
    struct pk_patch_file file = {{{.path = old_path}, {.path = new_path}}};
    return pk_vec_push(&r->patch->files, file) || pk_fail_nomem(r->err);
}

/* ---- Hunks ---- */

/* Parses "-12,3", or "-12" for one line. */
static bool parse_range(struct pk_str range, char sign, struct hunk_side *side) {
    if (range.len == 0 || range.ptr[0] != sign) return false;
    struct pk_str first_text = pk_str_slice(range, 1, range.len);
    struct pk_str count_text = PK_STR("1");
    pk_str_cut(first_text, ',', &first_text, &count_text);
    uint64_t first, count;
    if (!pk_str_to_u64(first_text, 10, &first) || first > INT32_MAX) return false;
    if (!pk_str_to_u64(count_text, 10, &count) || count > INT32_MAX) return false;
    // An empty range is named by the line before it.
    side->next_number = (uint32_t)first + (count == 0);
    side->n_left = (uint32_t)count;
    size_t n_earlier = side->version->lines.count;
    return side->next_number > (n_earlier ? side->version->lines.items[n_earlier - 1].number : 0);
}

static bool take_line(struct reader *r, struct hunk_side *side, struct pk_str text, bool is_changed) {
    if (side->n_left == 0)
        return pk_fail_line(r->err, PK_ERR_MALFORMED, r->lines.number,
                            "the hunk has more lines than its header says; make the diff again");
    side->n_left--;
    side->n_changed += is_changed;
    struct pk_patch_line line = {text, side->next_number++, is_changed};
    return pk_vec_push(&side->version->lines, line) || pk_fail_nomem(r->err);
}

/* Ends a run of changed lines. If only one side had any, the other gets a gap. */
static bool end_change(struct reader *r, struct hunk_side sides[2], bool has_changed[2]) {
    struct hunk_side *unchanged = &sides[has_changed[PK_PATCH_OLD] ? PK_PATCH_NEW : PK_PATCH_OLD];
    bool is_one_sided = has_changed[PK_PATCH_OLD] != has_changed[PK_PATCH_NEW];
    has_changed[PK_PATCH_OLD] = has_changed[PK_PATCH_NEW] = false;
    if (!is_one_sided) return true;
    return pk_vec_push(&unchanged->version->gaps, unchanged->next_number) || pk_fail_nomem(r->err);
}

static bool read_hunk_line(struct reader *r, struct pk_str line, struct hunk_side sides[2],
                           bool has_changed[2]) {
    // A blank line of context is a lone space, which editors remove.
    char mark = (char)(line.len ? line.ptr[0] : ' ');
    struct pk_str text = pk_str_slice(line, line.len > 0, line.len);
    enum pk_patch_side side = mark == '-' ? PK_PATCH_OLD : PK_PATCH_NEW;
    switch (mark) {
    case '\\': return true; // "\ No newline at end of file"
    case '-':
    case '+': has_changed[side] = true; return take_line(r, &sides[side], text, true);
    case ' ':
        if (!end_change(r, sides, has_changed)) return false;
        if (!take_line(r, &sides[PK_PATCH_OLD], text, false)) return false;
        return take_line(r, &sides[PK_PATCH_NEW], text, false);
    default:
        return pk_fail_line(r->err, PK_ERR_MALFORMED, r->lines.number,
                            "a line of a hunk must start with a space, '+' or '-'; make the diff again");
    }
}

/* Editors and the shell's $(...) drop blank lines at the end of a file. */
static bool lacks_only_blank_context(const struct hunk_side sides[2]) {
    enum {
        USUAL_CONTEXT_LINES = 3
    };
    if (sides[PK_PATCH_OLD].n_left != sides[PK_PATCH_NEW].n_left) return false;
    return sides[PK_PATCH_OLD].n_left <= USUAL_CONTEXT_LINES &&
           (sides[PK_PATCH_OLD].n_changed || sides[PK_PATCH_NEW].n_changed);
}

static bool read_hunk(struct reader *r, struct pk_str header) {
    struct pk_patch_file *file = &r->patch->files.items[r->patch->files.count - 1];
    struct hunk_side sides[2] = {{.version = &file->sides[PK_PATCH_OLD]},
                                 {.version = &file->sides[PK_PATCH_NEW]}};
    if (pk_str_starts_with(pk_str_next_word(&header), PK_STR("@@@")))
        return pk_fail_line(r->err, PK_ERR_UNSUPPORTED, r->lines.number,
                            "this is the combined diff of a merge commit; compare with one parent");
    if (!parse_range(pk_str_next_word(&header), '-', &sides[PK_PATCH_OLD]) ||
        !parse_range(pk_str_next_word(&header), '+', &sides[PK_PATCH_NEW]))
        return pk_fail_line(
            r->err, PK_ERR_MALFORMED, r->lines.number,
            "expected '@@ -LINE,COUNT +LINE,COUNT @@', with lines after those of the hunk before; "
            "make the diff again");

    bool has_changed[2] = {false, false};
    while (sides[PK_PATCH_OLD].n_left || sides[PK_PATCH_NEW].n_left) {
        struct pk_str line;
        bool has_line = pk_lines_next(&r->lines, &line);
        if (!has_line && lacks_only_blank_context(sides)) break;
        if (!has_line)
            return pk_fail_line(
                r->err, PK_ERR_TRUNCATED, r->lines.number,
                "truncated: the last hunk has fewer lines than its header says; make the diff again");
        if (!read_hunk_line(r, line, sides, has_changed)) return false;
    }
    return end_change(r, sides, has_changed);
}

/* ---- The whole ---- */

/* What follows a header or a hunk may be any text, but to pass over these lines would lose changes. */
static bool check_next_line(struct reader *r) {
    struct pk_lines ahead = r->lines;
    struct pk_str line;
    if (!pk_lines_next(&ahead, &line)) return true;
    if (pk_str_starts_with(line, PK_STR("+")))
        return pk_fail_line(r->err, PK_ERR_MALFORMED, ahead.number,
                            "no hunk's header counts this added line; make the diff again");
    if (pk_str_contains(line, PK_STR("@@ -")) && !pk_str_starts_with(line, PK_STR("@@")))
        return pk_fail_line(r->err, PK_ERR_MALFORMED, ahead.number,
                            "a hunk's header must start its line; make the diff again, without colours");
    return true;
}

static bool read_files(struct reader *r) {
    bool has_text = false;
    bool has_only_git_notes = false; // of renames, modes or binary files, none of which has a hunk
    struct pk_str previous = PK_STR("");
    for (struct pk_str line; pk_lines_next(&r->lines, &line); previous = line) {
        has_text |= line.len > 0;
        has_only_git_notes |= pk_str_starts_with(line, PK_STR("diff --git "));
        if (pk_str_starts_with(previous, PK_STR("--- ")) && pk_str_starts_with(line, PK_STR("+++ "))) {
            if (!begin_file(r, previous, line) || !check_next_line(r)) return false;
        } else if (r->patch->files.count && pk_str_starts_with(line, PK_STR("@@"))) {
            if (!read_hunk(r, line) || !check_next_line(r)) return false;
        }
    }
    if (r->patch->files.count || has_only_git_notes || !has_text) return true;
    return pk_fail(r->err, PK_ERR_FOREIGN,
                   "not a unified diff; make it with 'git diff --no-color' or 'diff -u'");
}

static bool read_text(struct reader *r, struct pk_str content) {
    struct pk_str text;
    if (!pk_input_open_content(&r->patch->input, r->patch->path, content, r->err)) return false;
    if (!pk_input_all(&r->patch->input, &text, r->err)) return false;
    if (!pk_lines_init(&r->lines, text, r->err)) return false;
    return read_files(r);
}

bool pk_patch_read(struct pk_patch *patch, const char *path, struct pk_str content, struct pk_error *err) {
    *patch = (struct pk_patch){.path = path};
    struct reader r = {.patch = patch, .err = err};
    bool ok = read_text(&r, content);
    pk_interner_deinit(&r.changed_paths);
    return ok || pk_fail_in(err, path);
}

void pk_patch_deinit(struct pk_patch *patch) {
    for (size_t i = 0; i < patch->files.count; i++) {
        for (size_t side = 0; side < 2; side++) {
            pk_vec_deinit(&patch->files.items[i].sides[side].lines);
            pk_vec_deinit(&patch->files.items[i].sides[side].gaps);
        }
    }
    pk_vec_deinit(&patch->files);
    pk_input_deinit(&patch->input);
    pk_arena_deinit(&patch->arena);
}

static bool are_alike(struct pk_str a, struct pk_str b) {
    size_t i = 0, k = 0;
    for (;; i++, k++) {
        while (i < a.len && pk_is_space(a.ptr[i])) i++;
        while (k < b.len && pk_is_space(b.ptr[k])) k++;
        if (i == a.len || k == b.len) return i == a.len && k == b.len;
        if (a.ptr[i] != b.ptr[k]) return false;
    }
}

uint32_t pk_patch_first_difference(const struct pk_patch_version *version, struct pk_str source) {
    struct pk_lines lines = {.rest = source};
    for (size_t i = 0; i < version->lines.count; i++) {
        const struct pk_patch_line *shown = &version->lines.items[i];
        struct pk_str text = PK_STR("");
        while (lines.number < shown->number)
            if (!pk_lines_next(&lines, &text)) return shown->number;
        // In the patch, a byte order mark comes after the line's + or -.
        struct pk_str expected = shown->text;
        pk_lines_next(&(struct pk_lines){.rest = shown->text}, &expected);
        if (!are_alike(text, expected)) return shown->number;
    }
    return 0;
}
