/* YAML laid out as LLVM's tools print it, which libyaml's emitter cannot be made to do. */
#ifndef PK_BASE_YAML_WRITE_H
#define PK_BASE_YAML_WRITE_H

#include "base/buffer.h"

/* `lead` is the indentation, with the dash if the key starts an item. Values start in a common column. */
void pk_yaml_key(struct pk_buffer *out, const char *lead, const char *key);
/* The rest write a value and end the line. */
void pk_yaml_number(struct pk_buffer *out, uint64_t number);
/* Quoted where it would not read back as the same text. */
void pk_yaml_text(struct pk_buffer *out, struct pk_str text);

#endif
