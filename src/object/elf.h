/* The ELF reader's old names, until their last users have moved to object/object.h. */
#ifndef PK_OBJECT_ELF_H
#define PK_OBJECT_ELF_H

#include <elf.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/input.h"
#include "object/search.h"

#define pk_elf pk_object
#define pk_elf_segment pk_segment
#define pk_elf_symbol pk_symbol
#define pk_elf_section pk_section
#define pk_elf_open(path, err) pk_object_open(path, NULL, err)
#define pk_elf_close pk_object_close
#define pk_elf_section_data pk_object_section_data
#define pk_elf_open_by_build_id pk_object_open_by_build_id

static inline const struct pk_section *pk_section(const struct pk_object *object, const char *name) {
    return pk_object_section_named(object, name);
}

#endif
