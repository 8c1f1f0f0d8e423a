/* An intermediate is an indexed profile that keeps all that a later merge needs to end as one merge would.
 *
 * Its version says little of the compilers, so what the inputs told about them is stored in the header's
 * unused word. A function that does not fit an earlier one of its name and hash has a record of its own, as
 * which of them came first in the whole job is not known yet. docs/formats.md has the layout. */
#ifndef PK_INSTR_FORMATS_INTERMEDIATE_H
#define PK_INSTR_FORMATS_INTERMEDIATE_H

#include "instr/formats/version_choice.h"

uint64_t pk_intermediate_mark(const struct pk_origin *origin);
/* Whether the unused word of an indexed file claims to be a mark. */
bool pk_is_intermediate_mark(uint64_t word, uint32_t version);
/* Fails if the mark is damaged, or from a later profkit. */
bool pk_intermediate_read_mark(uint64_t mark, struct pk_origin *origin, struct pk_error *err);

/* The indexed version that has room for everything. Fails for options that would lose something. */
bool pk_intermediate_version(const struct pk_origin *origin, const struct pk_contents *contents,
                             const struct pk_instr_write_opts *opts, uint32_t *version, struct pk_error *err);

#endif
