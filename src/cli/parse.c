/* Fills each group's struct from the words of a command line. */
#include <errno.h>
#include <limits.h>
#include <math.h>

#include "base/str.h"
#include "cli/cli.h"
#include "os/start.h"
#include "os/system.h"

/* The words still to parse. Response files are expanded only when reached, so that the command line of a
 * program to be run keeps its own. */
struct words {
    char **argv;
    int argc;
    cli_strings expanded;
    size_t next;
    cli_strings *operands; /* where the next operand goes */
};

/* `*word` is NULL at the end. */
static bool next_word(struct words *words, bool literal, struct pk_arena *arena, const char **word,
                      struct pk_error *err) {
    *word = NULL;
    while (words->next == words->expanded.count) {
        if (words->argc == 0) return true;
        words->argc--;
        const char *given = *words->argv++;
        if (literal) {
            *word = given;
            return true;
        }
        words->next = words->expanded.count = 0;
        if (!cli_expand_word(given, &words->expanded, arena, err)) return false;
    }
    *word = words->expanded.items[words->next++];
    return true;
}

static bool position_among(const char *choices, struct pk_str word, int *position) {
    struct pk_str rest = pk_str_of(choices), choice;
    for (*position = 0; pk_str_cut(rest, '|', &choice, &rest); ++*position)
        if (pk_str_equal(choice, word)) return true;
    return pk_str_equal(rest, word);
}

static bool bad_value(const struct cli_flag *flag, const char *value, const char *wanted,
                      struct pk_error *err) {
    return pk_fail(err, PK_ERR_ARGUMENT, "--%s takes %s, not '%s'", flag->name, wanted,
                   pk_excerpt(pk_str_of(value)).text);
}

static bool store_bool(const struct cli_flag *flag, const char *value, bool *field, struct pk_error *err) {
    int position;
    *field = !value || position_among("|true|True|TRUE|1", pk_str_of(value), &position);
    if (*field || position_among("false|False|FALSE|0", pk_str_of(value), &position)) return true;
    return bad_value(flag, value, "true or false", err);
}

static bool store_setting(const struct cli_flag *flag, const char *value, struct pk_setting *field,
                          struct pk_error *err) {
    *field = (struct pk_setting){.is_set = strcmp(value, "-1") != 0};
    if (!field->is_set || pk_str_to_u64(pk_str_of(value), 0, &field->value)) return true;
    return bad_value(flag, value, "a whole number, or -1", err);
}

static bool store_double(const struct cli_flag *flag, const char *value, double *field,
                         struct pk_error *err) {
    char *end;
    *field = strtod(value, &end);
    if (end == value || *end || !isfinite(*field)) return bad_value(flag, value, "a number", err);
    return true;
}

static bool store_numbers(const struct cli_flag *flag, const char *value, cli_numbers *field,
                          struct pk_error *err) {
    struct pk_str rest = pk_str_of(value), item;
    for (bool more = true; more;) {
        more = pk_str_cut(rest, ',', &item, &rest);
        uint64_t number;
        if (!pk_str_to_u64(more ? item : rest, 0, &number))
            return bad_value(flag, value, "whole numbers separated by commas", err);
        if (!pk_vec_push(field, number)) return pk_fail_nomem(err);
    }
    return true;
}

/* `value` is NULL only for the types that need none. */
static bool store(const struct cli_flag *flag, const char *value, void *field, struct pk_error *err) {
    if (flag->type == CLI_BOOL) return store_bool(flag, value, field, err);
    if (!value) {
        *(int *)field = flag->constant;
        return true;
    }
    uint64_t number;
    switch (flag->type) {
    case CLI_UINT:
        if (!pk_str_to_u64(pk_str_of(value), 0, &number) || number > UINT_MAX)
            return bad_value(flag, value, "a whole number from 0 to 4294967295", err);
        *(unsigned *)field = (unsigned)number;
        return true;
    case CLI_U64:
        if (!pk_str_to_u64(pk_str_of(value), 0, field)) return bad_value(flag, value, "a whole number", err);
        return true;
    case CLI_SETTING: return store_setting(flag, value, field, err);
    case CLI_DOUBLE: return store_double(flag, value, field, err);
    case CLI_STRING: *(const char **)field = value; return true;
    case CLI_STRINGS:
        if (!pk_vec_push((cli_strings *)field, value)) return pk_fail_nomem(err);
        return true;
    case CLI_NUMBERS: return store_numbers(flag, value, field, err);
    case CLI_CHOICE:
        if (position_among(flag->value_name, pk_str_of(value), field)) return true;
        return bad_value(flag, value, flag->value_name, err);
    default: return bad_value(flag, value, "no value", err);
    }
}

static const struct cli_flag *find_flag(const struct cli_args *args, struct pk_str name, void **field) {
    for (size_t g = 0; g < args->groups.count; g++) {
        const struct cli_group *group = args->groups.items[g].group;
        for (const struct cli_flag *flag = group->flags; flag < group->flags + group->n_flags; flag++) {
            if (pk_str_equal(pk_str_of(flag->name), name) ||
                (flag->alias && pk_str_equal(pk_str_of(flag->alias), name))) {
                *field = (char *)args->groups.items[g].values + flag->offset;
                return flag;
            }
        }
    }
    return NULL;
}

static bool unknown_flag(const struct cli_args *args, const char *word, struct pk_str name,
                         struct pk_error *err) {
    struct cli_suggestion suggestion = {.typed = name};
    for (size_t g = 0; g < args->groups.count; g++) {
        const struct cli_group *group = args->groups.items[g].group;
        for (size_t i = 0; i < group->n_flags; i++) cli_suggestion_offer(&suggestion, group->flags[i].name);
    }
    struct pk_excerpt typed = pk_excerpt(pk_str_of(word));
    void *field;
    if (name.len > 1 && pk_is_digit(name.ptr[1]) && find_flag(args, pk_str_slice(name, 0, 1), &field))
        return pk_fail(err, PK_ERR_ARGUMENT, "unknown flag '%s'; did you mean '-%c %s'?", typed.text,
                       name.ptr[0], name.ptr + 1);
    // A slip of a letter or two is likelier than a compiler's flag.
    if (cli_is_compiler_flag(name) && !(suggestion.best && suggestion.distance <= 2))
        return pk_fail(
            err, PK_ERR_ARGUMENT,
            "unknown flag '%s'; flags named so belong to the compiler (clang -mllvm) and do nothing "
            "to a profile, so leave it out",
            typed.text);
    if (suggestion.best)
        return pk_fail(err, PK_ERR_ARGUMENT, "unknown flag '%s'; did you mean '--%s'?", typed.text,
                       suggestion.best);
    return pk_fail(err, PK_ERR_ARGUMENT, "unknown flag '%s'; '%s %s --help' lists the flags", typed.text,
                   args->program, args->command->name);
}

/* The last of a repeated flag wins, as in LLVM's tools. But whoever names two inputs or patterns may expect
 * both to count. */
static void warn_if_replaced(const struct cli_flag *flag, const char *earlier, const char *value) {
    int position;
    if (!position_among("FILE|LIST|DIR|PATCH|REGEX", pk_str_of(flag->value_name), &position)) return;
    if (pk_str_starts_with(pk_str_of(flag->name), PK_STR("output")) || strcmp(earlier, value) == 0) return;
    cli_warning("--%s takes one value, so '%s' replaces '%s'", flag->name, value, earlier);
}

static bool parse_flag(struct cli_args *args, const char *word, struct words *words, struct pk_error *err) {
    struct pk_str name = pk_str_of(word + (word[1] == '-' ? 2 : 1)), after = {0};
    const char *value = pk_str_cut(name, '=', &name, &after) ? after.ptr : NULL;
    void *field = NULL;
    const struct cli_flag *flag = find_flag(args, name, &field);
    if (!flag) flag = cli_find_idle_flag(name);
    if (!flag) return unknown_flag(args, word, name, err);
    if (!value && flag->type != CLI_BOOL && flag->type != CLI_SWITCH) {
        if (!next_word(words, false, &args->arena, &value, err)) return false;
        if (!value) return pk_fail(err, PK_ERR_ARGUMENT, "%s needs a value: %s", word, flag->value_name);
    }
    if (flag->takes_later_operands) words->operands = field;
    if (!field) {
        cli_warning("--%s has no effect on %s", flag->name, args->command->name);
        return true;
    }
    if (flag->type == CLI_STRING && value && cli_given(args, flag->name))
        warn_if_replaced(flag, *(const char **)field, value);
    if (!store(flag, value, field, err)) return false;
    if (!pk_vec_push(&args->given, flag)) return pk_fail_nomem(err);
    return true;
}

static bool add_group(struct cli_args *args, const struct cli_group *group) {
    void *values = pk_arena_alloc(&args->arena, 1, group->values_size);
    if (!values) return false;
    if (group->defaults) memcpy(values, group->defaults, group->values_size);
    return pk_vec_push(&args->groups, (struct cli_group_values){group, values});
}

struct matches {
    cli_strings *operands;
    struct pk_arena *arena;
};

static bool add_match(void *context, const char *path) {
    struct matches *matches = context;
    const char *copy = pk_arena_copy_str(matches->arena, pk_str_of(path)).ptr;
    if (copy && pk_vec_push(matches->operands, copy)) return true;
    errno = ENOMEM;
    return false;
}

/* Windows' shells leave wildcards to the program. A flag's value may be a regular expression, and literal
 * words may be another program's, so both stay as they are. */
static bool add_operand(struct cli_args *args, cli_strings *operands, const char *word, bool is_literal,
                        struct pk_error *err) {
    if (is_literal || !PK_OS_IS_WINDOWS) return pk_vec_push(operands, word) || pk_fail_nomem(err);
    struct matches matches = {operands, &args->arena};
    return pk_os_expand_wildcards(word, add_match, &matches) || pk_fail_errno(err, word, "list");
}

static bool parse_words(struct cli_args *args, struct words *words, struct pk_error *err) {
    for (bool flags_ended = false;;) {
        const char *word;
        if (!next_word(words, flags_ended, &args->arena, &word, err)) return false;
        if (!word) return true;
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            flags_ended |= args->command->operands_end_flags;
            if (!add_operand(args, words->operands, word, flags_ended, err)) return false;
        } else if (strcmp(word, "--") == 0) {
            args->n_before_dashes = args->operands.count;
            flags_ended = true;
        } else if (!parse_flag(args, word, words, err)) {
            return false;
        }
    }
}

bool cli_parse(struct cli_args *args, int argc, char **argv, struct pk_error *err) {
    args->n_before_dashes = SIZE_MAX;
    for (const struct cli_group *const *group = args->command->groups; *group; group++)
        if (!add_group(args, *group)) return pk_fail_nomem(err);
    if (!add_group(args, &cli_general_group)) return pk_fail_nomem(err);
    struct words words = {.argv = argv, .argc = argc, .operands = &args->operands};
    bool ok = parse_words(args, &words, err);
    pk_vec_deinit(&words.expanded);
    return ok;
}

void cli_args_deinit(struct cli_args *args) {
    for (size_t g = 0; g < args->groups.count; g++) {
        const struct cli_group *group = args->groups.items[g].group;
        for (const struct cli_flag *flag = group->flags; flag < group->flags + group->n_flags; flag++) {
            void *field = (char *)args->groups.items[g].values + flag->offset;
            if (flag->type == CLI_STRINGS) pk_vec_deinit((cli_strings *)field);
            if (flag->type == CLI_NUMBERS) pk_vec_deinit((cli_numbers *)field);
        }
    }
    pk_vec_deinit(&args->groups);
    pk_vec_deinit(&args->given);
    pk_vec_deinit(&args->operands);
    pk_arena_deinit(&args->arena);
}

const void *cli_values(const struct cli_args *args, const struct cli_group *group) {
    size_t g = 0;
    while (args->groups.items[g].group != group) g++;
    return args->groups.items[g].values;
}

bool cli_given(const struct cli_args *args, const char *flag_name) {
    for (size_t i = 0; i < args->given.count; i++)
        if (strcmp(args->given.items[i]->name, flag_name) == 0) return true;
    return false;
}

void cli_warn_no_effect(const struct cli_args *args, const struct cli_group *group, const char *subject) {
    for (size_t i = 0; i < group->n_flags; i++)
        if (cli_given(args, group->flags[i].name))
            cli_warning("--%s has no effect on %s", group->flags[i].name, subject);
}
