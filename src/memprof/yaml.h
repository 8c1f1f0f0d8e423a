/* A heap profile as YAML. docs/formats.md has the keys. */
#ifndef PK_MEMPROF_YAML_H
#define PK_MEMPROF_YAML_H

#include "base/input.h"
#include "memprof/model.h"

/* Stages the file's content. Errors do not name the file. */
bool pk_heap_yaml_read(pk_memprof *profile, struct pk_input *in, unsigned n_threads, struct pk_error *err);
/* False when memory is out. */
bool pk_heap_yaml_write(struct pk_buffer *out, const pk_memprof *profile);

#endif
