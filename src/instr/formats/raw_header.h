/* The header of one module's profile in a raw file, decoded, and where it puts each section. */
#ifndef PK_INSTR_FORMATS_RAW_HEADER_H
#define PK_INSTR_FORMATS_RAW_HEADER_H

#include "base/input.h"
#include "instr/formats/correlation.h"
#include "instr/formats/raw_format.h"
#include "profkit/instr.h"

struct pk_raw_section {
    uint64_t offset, size; /* in the file, in bytes */
};

struct pk_raw_header {
    const struct pk_raw_format *format;
    const struct pk_raw_record_format *record;
    bool swap, is_64_bit;
    uint64_t flags;
    uint64_t n_records, n_counters;
    unsigned counter_size;
    uint64_t counters_delta, bitmap_delta, uniform_delta;
    uint64_t start;
    struct pk_raw_section binary_ids, records, counters, bitmaps, uniform, names, vtables, vtable_names;
    uint64_t values_offset; /* their size is found only by reading them */
    /* Set if the file has only counters. Its own records and names are then empty. */
    const struct pk_raw_description *description;
};

/* Reads the header at `offset`, and checks that the file holds all that it announces. */
bool pk_raw_header_read_as_stored(struct pk_raw_header *header, struct pk_input *in, uint64_t offset,
                                  struct pk_error *err);
/* The same, and prepares it for reading the counts. If the module has only counters, that asks the
 * correlator, which may be NULL, for its functions. */
bool pk_raw_header_read(struct pk_raw_header *header, struct pk_input *in, uint64_t offset,
                        pk_correlator *correlator, struct pk_error *err);
/* Gathers a file's flags from its modules, which must agree. One without records has no say beside the
 * others. */
bool pk_raw_add_flags(uint64_t *flags, bool has_records, const struct pk_raw_header *next,
                      struct pk_error *err);
/* Moves `*offset` past the zero bytes that may follow a module: to the next one, or to the end of the
 * file. */
bool pk_raw_skip_padding(struct pk_input *in, uint64_t *offset, struct pk_error *err);

static inline uint64_t pk_raw_load_pointer(const struct pk_raw_header *header, const uint8_t *at) {
    return header->is_64_bit ? pk_load64(at, header->swap) : pk_load32(at, header->swap);
}

/* Where record `index`'s pointer leads, in bytes from the start of the section with that delta. */
static inline uint64_t pk_raw_pointer_offset(const struct pk_raw_header *header, const uint8_t *pointer,
                                             uint64_t delta, uint64_t index) {
    uint64_t offset = pk_raw_load_pointer(header, pointer) - delta;
    if (header->format->relative_pointers) offset += index * header->record->size;
    return header->is_64_bit ? offset : (uint32_t)offset;
}

static inline size_t pk_raw_vtable_size(const struct pk_raw_header *header) {
    return header->is_64_bit ? 24 : 16;
}

#endif
