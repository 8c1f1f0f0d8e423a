/* Reads YAML of a known shape from libyaml's events, without building a tree. Each function takes the value
 * that starts at the current event, and ends on its last one. Errors give the line. */
#ifndef PK_MEMPROF_YAML_WALK_H
#define PK_MEMPROF_YAML_WALK_H

#include <yaml.h>

#include "base/error.h"

struct pk_yaml {
    yaml_parser_t parser;
    yaml_event_t event;
    struct pk_str text;
    struct pk_error *err;
};

typedef bool pk_yaml_value_fn(void *context, unsigned key);
typedef bool pk_yaml_item_fn(void *context);

struct pk_yaml_mapping {
    const char *what;
    const char *const *keys;
    unsigned n_keys;
    unsigned n_required; /* these come first */
    pk_yaml_value_fn *read_value;
};

/* Calls `read` for each document. */
bool pk_yaml_documents(struct pk_yaml *yaml, struct pk_str text, pk_yaml_item_fn *read, void *context,
                       struct pk_error *err);
/* For these two, no value at all is an empty one. */
bool pk_yaml_mapping(struct pk_yaml *yaml, const struct pk_yaml_mapping *mapping, void *context);
bool pk_yaml_sequence(struct pk_yaml *yaml, pk_yaml_item_fn *read, void *context);
/* The text is valid until the next event. */
bool pk_yaml_scalar(struct pk_yaml *yaml, struct pk_str *text);
bool pk_yaml_unsigned(struct pk_yaml *yaml, uint64_t max, uint64_t *number);
bool pk_yaml_bool(struct pk_yaml *yaml, bool *value);

#define pk_yaml_fail(yaml, code, ...)                                                                        \
    pk_fail_line((yaml)->err, code, (yaml)->event.start_mark.line + 1, __VA_ARGS__)

#endif
