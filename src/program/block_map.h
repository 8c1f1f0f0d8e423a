/* The table of machine basic blocks that clang's -fbasic-block-address-map adds to an ELF file. */
#ifndef PK_PROGRAM_BLOCK_MAP_H
#define PK_PROGRAM_BLOCK_MAP_H

#include "base/vec.h"
#include "object/object.h"

#define PK_BLOCK_MAP_SECTION ".llvm_bb_addr_map"

struct pk_mapped_block {
    uint64_t address, size_bytes; /* it may be empty */
    uint32_t id;                  /* the compiler's number for it, within its function; the entry has 0 */
    bool can_fall_through;
};

typedef PK_VEC(struct pk_mapped_block) pk_mapped_blocks;

/* Gets one function's blocks, of which there is at least one. They are as the table lists them: by address,
 * unless the function was split over several sections. */
typedef bool pk_mapped_function_fn(void *context, const struct pk_mapped_block *blocks, size_t n_blocks,
                                   struct pk_error *err);

/* Fails if the file has no such table. Errors name the file. */
bool pk_block_map_visit(struct pk_object *object, pk_mapped_function_fn *visit, void *context,
                        struct pk_error *err);

#endif
