#include "memprof/yaml_walk.h"

#include "base/num.h"
#include "base/str.h"

/* libyaml places a fault in the encoding by its offset only. */
static uint64_t line_of_problem(const struct pk_yaml *yaml) {
    if (yaml->parser.error != YAML_READER_ERROR) return yaml->parser.problem_mark.line + 1;
    uint64_t line = 1;
    for (size_t i = 0; i < PK_MIN(yaml->parser.problem_offset, yaml->text.len); i++)
        line += yaml->text.ptr[i] == '\n';
    return line;
}

static bool advance(struct pk_yaml *yaml) {
    yaml_event_delete(&yaml->event);
    if (yaml_parser_parse(&yaml->parser, &yaml->event)) {
        if (yaml->event.type != YAML_ALIAS_EVENT) return true;
        return pk_yaml_fail(yaml, PK_ERR_UNSUPPORTED,
                            "a profile cannot use YAML's aliases; write the value out");
    }
    if (yaml->parser.error == YAML_MEMORY_ERROR) return pk_fail_nomem(yaml->err);
    const char *context = yaml->parser.context;
    return pk_fail_line(yaml->err, PK_ERR_MALFORMED, line_of_problem(yaml), "not valid YAML: %s%s%s",
                        yaml->parser.problem, context ? " " : "", context ? context : "");
}

static bool read_documents(struct pk_yaml *yaml, pk_yaml_item_fn *read, void *context) {
    while (advance(yaml)) {
        if (yaml->event.type == YAML_STREAM_END_EVENT) return true;
        if (yaml->event.type != YAML_DOCUMENT_START_EVENT) continue;
        if (!advance(yaml)) return false;
        if (!read(context)) return false;
    }
    return false;
}

/* libyaml compares each %TAG directive with all the others, and profiles have no use for any. */
static bool check_directives(struct pk_str text, struct pk_error *err) {
    if (!pk_str_contains(text, PK_STR("\n%TAG")) && !pk_str_contains(text, PK_STR("\r%TAG"))) return true;
    return pk_fail(err, PK_ERR_UNSUPPORTED, "a profile cannot use YAML's %%TAG directives; remove them");
}

bool pk_yaml_documents(struct pk_yaml *yaml, struct pk_str text, pk_yaml_item_fn *read, void *context,
                       struct pk_error *err) {
    *yaml = (struct pk_yaml){.text = text, .err = err};
    if (!check_directives(text, err)) return false;
    if (!yaml_parser_initialize(&yaml->parser)) return pk_fail_nomem(err);
    yaml_parser_set_input_string(&yaml->parser, (const unsigned char *)text.ptr, text.len);
    bool ok = read_documents(yaml, read, context);
    yaml_event_delete(&yaml->event);
    yaml_parser_delete(&yaml->parser);
    return ok;
}

static bool is_absent(const struct pk_yaml *yaml) {
    return yaml->event.type == YAML_SCALAR_EVENT && yaml->event.data.scalar.length == 0;
}

/* `seen` has a bit for each key. */
static bool read_pair(struct pk_yaml *yaml, const struct pk_yaml_mapping *mapping, void *context,
                      uint32_t *seen) {
    struct pk_str name;
    if (!pk_yaml_scalar(yaml, &name)) return false;
    unsigned key = 0;
    while (key < mapping->n_keys && !pk_str_equal(name, pk_str_of(mapping->keys[key]))) key++;
    if (key == mapping->n_keys)
        return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "%s has no key '%s'; it takes keys such as %s",
                            mapping->what, pk_excerpt(name).text, mapping->keys[0]);
    if (*seen >> key & 1)
        return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "%s has the key %s twice", mapping->what,
                            mapping->keys[key]);
    *seen |= 1u << key;
    return advance(yaml) && mapping->read_value(context, key);
}

bool pk_yaml_mapping(struct pk_yaml *yaml, const struct pk_yaml_mapping *mapping, void *context) {
    uint64_t first_line = yaml->event.start_mark.line + 1;
    uint32_t seen = 0;
    bool has_pairs = yaml->event.type == YAML_MAPPING_START_EVENT;
    if (!has_pairs && !is_absent(yaml))
        return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "expected %s, with keys such as %s", mapping->what,
                            mapping->keys[0]);
    while (has_pairs) {
        if (!advance(yaml)) return false;
        has_pairs = yaml->event.type != YAML_MAPPING_END_EVENT;
        if (has_pairs && !read_pair(yaml, mapping, context, &seen)) return false;
    }
    for (unsigned key = 0; key < mapping->n_required; key++)
        if (!(seen >> key & 1))
            return pk_fail_line(yaml->err, PK_ERR_MALFORMED, first_line, "%s lacks the key %s", mapping->what,
                                mapping->keys[key]);
    return true;
}

bool pk_yaml_sequence(struct pk_yaml *yaml, pk_yaml_item_fn *read, void *context) {
    if (is_absent(yaml)) return true;
    if (yaml->event.type != YAML_SEQUENCE_START_EVENT)
        return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "expected a list");
    while (advance(yaml)) {
        if (yaml->event.type == YAML_SEQUENCE_END_EVENT) return true;
        if (!read(context)) break;
    }
    return false;
}

bool pk_yaml_scalar(struct pk_yaml *yaml, struct pk_str *text) {
    if (yaml->event.type != YAML_SCALAR_EVENT)
        return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "expected a single word or number");
    *text = (struct pk_str){(const char *)yaml->event.data.scalar.value, yaml->event.data.scalar.length};
    return true;
}

bool pk_yaml_unsigned(struct pk_yaml *yaml, uint64_t max, uint64_t *number) {
    struct pk_str text;
    if (!pk_yaml_scalar(yaml, &text)) return false;
    if (pk_str_to_u64(text, 0, number) && *number <= max) return true;
    return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "'%s' is not a number from 0 to %s", pk_excerpt(text).text,
                        pk_grouped(max).text);
}

bool pk_yaml_bool(struct pk_yaml *yaml, bool *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "n", "y"};
    struct pk_str text;
    if (!pk_yaml_scalar(yaml, &text)) return false;
    for (size_t i = 0; i < PK_COUNT_OF(words); i++) {
        *value = i % 2;
        if (pk_str_equal_ignoring_case(text, pk_str_of(words[i]))) return true;
    }
    return pk_yaml_fail(yaml, PK_ERR_MALFORMED, "'%s' is not true or false", pk_excerpt(text).text);
}
