/* The text (.proftext) format: header lines that start with a colon, then records. Blank lines and # comments
 * mean nothing.
 *
 *     name / function hash / number of counters / each counter
 *     optionally:  $number of bitmap bytes / each byte
 *     optionally:  number of value kinds / for each: kind / number of sites / for each: number of values /
 *                  each VALUE:COUNT */
#ifndef PK_INSTR_FORMATS_TEXT_FORMAT_H
#define PK_INSTR_FORMATS_TEXT_FORMAT_H

#include "base/buffer.h"
#include "instr/model/record.h"

/* Stands for the value 0, and for any target whose name is not known. */
#define PK_TEXT_UNKNOWN_TARGET "** External Symbol **"

/* Turns a name's hash into the name, or into an empty string. */
struct pk_namer {
    struct pk_str (*name_of)(const void *context, uint64_t hash);
    const void *context;
};

void pk_instr_text_write_record(struct pk_buffer *out, const struct pk_instr_record *record,
                                struct pk_namer namer);

#endif
