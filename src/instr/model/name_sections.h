/* The names of raw profiles, which come in compressed chunks, one for each object file. Inflating and hashing
 * them is most of the cost of reading a raw profile. So the table remembers each chunk's names, as programs
 * that link the same object file hold the same chunk, and any thread can help with the new ones.
 *
 * Both functions take the table's lock themselves. */
#ifndef PK_INSTR_MODEL_NAME_SECTIONS_H
#define PK_INSTR_MODEL_NAME_SECTIONS_H

#include "base/cursor.h"
#include "instr/model/name_table.h"

/* Adds the names of a section, and finds the one for each of n hashes, which lie `stride` bytes apart in the
 * section's byte order. One that the section lacks is NULL. */
bool pk_name_table_resolve(struct pk_name_table *table, struct pk_cursor section, const uint8_t *hashes,
                           size_t stride, size_t n, struct pk_name **names);
/* Learns chunks for the threads that are resolving, while any are queued. With none, it costs one load. */
void pk_name_table_help(struct pk_name_table *table);

#endif
