/* What the two halves of the ELF reader share. Errors from here do not name the file. */
#ifndef PK_OBJECT_ELF_CONTENTS_H
#define PK_OBJECT_ELF_CONTENTS_H

#include "object/elf.h"

struct pk_elf_contents {
    struct pk_str data; /* `ptr` is NULL until it is read */
    void *mapping;
    size_t mapping_size;
};

bool pk_elf_string_table(struct pk_elf *elf, uint32_t section_index, struct pk_str *table,
                         struct pk_error *err);
/* False if no terminated string starts at that offset. */
bool pk_elf_string(struct pk_str table, uint64_t offset, struct pk_str *string);
void pk_elf_unmap_contents(struct pk_elf *elf);

#endif
