/* A demangler reads a name on each line and prints a line for each. llvm-undname differs: it prints the name
 * again, then the readable form if there is one, then an empty line. It also complains of every name that is
 * not Microsoft's, and ends with status 1 after a complaint. */
#include "cli/commands/demangler.h"

#include "base/buffer.h"
#include "base/str.h"
#include "os/process.h"

struct exchange {
    const char *program;
    bool is_undname;
    PK_VEC(struct pk_str *) asked; /* the names that the program gets */
    PK_VEC(struct pk_str) answers;
};

static bool is_undname(const char *program) {
    struct pk_str directory, file = pk_str_of(program);
    pk_str_cut_last(file, '/', &directory, &file);
    return pk_str_contains(file, PK_STR("llvm-undname"));
}

static bool can_ask(const struct exchange *exchange, struct pk_str name) {
    if (name.len == 0 || memchr(name.ptr, '\n', name.len)) return false;
    return !exchange->is_undname || name.ptr[0] == '?';
}

/* False when memory is out. */
static bool list_answers(struct exchange *exchange, struct pk_str output) {
    bool follows_text = false;
    for (bool has_more = true; has_more;) {
        struct pk_str line = output;
        has_more = pk_str_cut(output, '\n', &line, &output);
        line = pk_str_trim(line);
        if (line.len && follows_text && exchange->is_undname) exchange->answers.count--; // drops the echo
        if (line.len && !pk_vec_push(&exchange->answers, line)) return false;
        follows_text = line.len > 0;
    }
    return true;
}

/* False when memory is out. */
static bool take_answers(struct exchange *exchange, struct pk_str output, int status,
                         struct pk_arena *arena) {
    if (status > (exchange->is_undname ? 1 : 0)) {
        cli_warning("%s: the demangler ended with status %d, so the names stay mangled", exchange->program,
                    status);
        return true;
    }
    output = pk_arena_copy_str(arena, output);
    if (!output.ptr || !list_answers(exchange, output)) return false;
    if (exchange->answers.count != exchange->asked.count) {
        cli_warning("the demangler did not print one line for each name, so the names stay mangled");
        return true;
    }
    for (size_t i = 0; i < exchange->asked.count; i++) *exchange->asked.items[i] = exchange->answers.items[i];
    return true;
}

/* False when memory is out. */
static bool put_questions(struct pk_buffer *input, struct exchange *exchange, struct pk_str *names,
                          size_t n_names) {
    for (size_t i = 0; i < n_names; i++) {
        if (!can_ask(exchange, names[i])) continue;
        if (!pk_vec_push(&exchange->asked, &names[i])) return false;
        pk_put_str(input, names[i]);
        pk_put_char(input, '\n');
    }
    return !input->failure;
}

bool cli_run_demangler(const cli_strings *words, struct pk_str *names, size_t n_names, struct pk_arena *arena,
                       struct pk_error *err) {
    struct exchange exchange = {.program = words->items[0], .is_undname = is_undname(words->items[0])};
    struct pk_os_command command = {.words = words->items, .n_words = words->count};
    struct pk_buffer input = {0};
    struct pk_str output = {0};
    struct pk_os_exit exit = {0};
    bool ok = put_questions(&input, &exchange, names, n_names) || pk_fail_nomem(err);
    if (ok) ok = pk_os_run_filter(&command, pk_buffer_str(&input), &output, &exit, err);
    if (ok) ok = take_answers(&exchange, output, exit.status, arena) || pk_fail_nomem(err);
    free((void *)output.ptr);
    pk_buffer_deinit(&input);
    pk_vec_deinit(&exchange.asked);
    pk_vec_deinit(&exchange.answers);
    return ok;
}
