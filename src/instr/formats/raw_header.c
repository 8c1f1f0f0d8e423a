#include "instr/formats/raw_header.h"

#include "instr/formats/file.h"

/* A header that announces more than this is damaged, not cut short. */
#define MAX_PLAUSIBLE_BYTES (UINT64_C(1) << 38)

/* Lays the sections out one after another. */
struct placer {
    const uint8_t *words;
    bool swap;
    uint64_t next;
    bool overflowed;
};

static uint64_t word(const struct placer *p, uint8_t offset) {
    return offset ? pk_load64(p->words + offset, p->swap) : 0;
}

static struct pk_raw_section place(struct placer *p, uint64_t n, uint64_t each, uint64_t padding_after) {
    struct pk_raw_section section = {p->next, pk_mul_saturating(n, each, &p->overflowed)};
    p->next = pk_add_saturating(pk_add_saturating(p->next, section.size, &p->overflowed), padding_after,
                                &p->overflowed);
    return section;
}

/* Names are padded by their size, not their position: version 7 can be misaligned after its binary ids. */
static struct pk_raw_section place_names(struct placer *p, uint64_t size) {
    return place(p, size, 1, -size % 8);
}

static void place_sections(struct pk_raw_header *h, struct placer *p) {
    const struct pk_raw_header_format *at = &h->format->header;
    h->n_records = word(p, at->n_records);
    h->n_counters = word(p, at->n_counters);
    h->counter_size = h->flags & PK_INSTR_BYTE_COVERAGE ? 1 : 8;
    h->binary_ids = place(p, word(p, at->binary_ids_size), 1, 0);
    h->records = place(p, h->n_records, h->record->size, word(p, at->padding_before_counters));
    h->counters = place(p, h->n_counters, h->counter_size, word(p, at->padding_after_counters));
    h->bitmaps = place(p, word(p, at->n_bitmap_bytes), 1, word(p, at->padding_after_bitmaps));
    h->uniform = place(p, word(p, at->n_uniform_counters), 8, word(p, at->padding_after_uniform));
    h->names = place_names(p, word(p, at->names_size));
    h->vtables = place(p, word(p, at->n_vtables), pk_raw_vtable_size(h), 0);
    h->vtable_names = place_names(p, word(p, at->vtable_names_size));
    h->values_offset = p->next;
    // The delta of an empty section means nothing, and changes from run to run.
    h->counters_delta = word(p, at->counters_delta);
    h->bitmap_delta = h->bitmaps.size ? word(p, at->bitmap_delta) : 0;
    h->uniform_delta = h->uniform.size ? word(p, at->uniform_delta) : 0;
}

static bool check_size(const struct pk_raw_header *h, bool overflowed, uint64_t file_size,
                       struct pk_error *err) {
    if (h->values_offset <= file_size) return true;
    if (overflowed || h->values_offset - h->start > MAX_PLAUSIBLE_BYTES)
        return pk_fail_at(err, PK_ERR_MALFORMED, h->start,
                          "damaged: the header announces %s bytes, but the file has %s",
                          pk_grouped(h->values_offset).text, pk_grouped(file_size).text);
    const char *inside = "the names";
    if (file_size < h->names.offset) inside = "the counters";
    if (file_size < h->counters.offset) inside = "the function records";
    if (file_size < h->records.offset) inside = "the binary ids";
    pk_error_truncated(err, file_size, file_size, h->values_offset, inside);
    return false;
}

static bool read_signature(struct pk_raw_header *h, struct pk_input *in, struct pk_error *err) {
    static const char *const what = "the header";
    const uint8_t *bytes = pk_input_view(in, h->start, 8, what, err);
    if (!bytes) return false;
    uint64_t magic = pk_load64(bytes, false);
    h->swap = magic != PK_RAW_MAGIC_64 && magic != PK_RAW_MAGIC_32;
    magic = pk_load64(bytes, h->swap);
    h->is_64_bit = magic == PK_RAW_MAGIC_64;
    if (!h->is_64_bit && magic != PK_RAW_MAGIC_32)
        return pk_fail_at(err, PK_ERR_MALFORMED, h->start,
                          "damaged: what follows the profile is not another profile");

    bytes = pk_input_view(in, h->start + 8, 8, what, err);
    if (!bytes) return false;
    uint64_t version_word = pk_load64(bytes, h->swap);
    h->flags = version_word & ~(uint64_t)UINT32_MAX;
    h->format = pk_raw_format_of((uint32_t)version_word);
    if (!h->format)
        return pk_fail_at(
            err, PK_ERR_UNSUPPORTED, h->start + 8,
            "raw version %u is not one of %d to %d: the file is damaged, or its compiler is too old or "
            "too new for this profkit",
            (uint32_t)version_word, PK_RAW_OLDEST, PK_RAW_NEWEST);
    h->record = h->is_64_bit ? &h->format->record64 : &h->format->record32;
    return pk_instr_check_flags(h->flags, h->start + 8, err);
}

/* On Windows the section starts one byte after a marker, and the counters at the next multiple of 8.
 * `offset` is that of any function's counters. */
static void skip_to_first_counter(struct pk_raw_header *h, uint64_t offset) {
    uint64_t lead = offset % h->counter_size;
    if (lead == 0) return;
    h->counters_delta += lead;
    h->n_counters--;
    h->counters = (struct pk_raw_section){h->counters.offset + lead, h->n_counters * h->counter_size};
}

static bool read_first_id(const struct pk_raw_header *h, struct pk_input *in, struct pk_str *id,
                          struct pk_error *err) {
    struct pk_cursor ids =
        pk_input_cursor(in, h->binary_ids.offset, h->binary_ids.size, "the binary ids", err);
    ids.swap = h->swap;
    id->len = ids.size ? pk_cursor_u64(&ids, "a binary id's length") : 0;
    id->ptr = (const char *)pk_cursor_take(&ids, id->len, 1, "a binary id");
    return !ids.failed;
}

static bool correlate(struct pk_raw_header *h, struct pk_input *in, pk_correlator *correlator,
                      struct pk_error *err) {
    if (!correlator)
        return pk_fail_at(err, PK_ERR_UNSUPPORTED, h->start + h->format->header.n_records,
                          "the profile has counters but no functions, as from a program built with "
                          "-profile-correlate; "
                          "merge it with the help of that program's file");
    if (h->uniform.size)
        return pk_fail(err, PK_ERR_UNSUPPORTED, "the uniform counters of GPU code cannot be correlated");
    struct pk_raw_module module = {
        .dialect = {h->format->version, h->is_64_bit, h->swap != PK_HOST_IS_BIG_ENDIAN},
        .counter_size = h->counter_size,
        .counters_bytes = h->counters.size,
        .bitmap_bytes = h->bitmaps.size,
    };
    if (!read_first_id(h, in, &module.build_id, err)) return false;
    h->description = correlator->describe(correlator->context, &module, err);
    if (!h->description) return false;
    h->n_records = h->description->n_functions;
    h->counters_delta = h->bitmap_delta = 0;
    skip_to_first_counter(h, h->description->functions[0].counters_offset);
    return true;
}

bool pk_raw_header_read_as_stored(struct pk_raw_header *header, struct pk_input *in, uint64_t offset,
                                  struct pk_error *err) {
    *header = (struct pk_raw_header){.start = offset};
    if (!read_signature(header, in, err)) return false;
    const struct pk_raw_header_format *at = &header->format->header;
    struct placer p = {pk_input_view(in, offset, at->size, "the header", err), header->swap,
                       offset + at->size, false};
    if (!p.words) return false;
    if (word(&p, at->last_value_kind) >= header->format->n_value_kinds)
        return pk_fail_at(err, PK_ERR_MALFORMED, offset + at->last_value_kind,
                          "damaged: raw version %u has no value kind %" PRIu64, header->format->version,
                          word(&p, at->last_value_kind));
    place_sections(header, &p);
    return check_size(header, p.overflowed, in->size, err);
}

bool pk_raw_header_read(struct pk_raw_header *header, struct pk_input *in, uint64_t offset,
                        pk_correlator *correlator, struct pk_error *err) {
    if (!pk_raw_header_read_as_stored(header, in, offset, err)) return false;
    if (header->n_counters == 0) return true;
    if (header->n_records == 0) return correlate(header, in, correlator, err);
    const uint8_t *first =
        pk_input_view(in, header->records.offset, header->record->size, "the function records", err);
    if (!first) return false;
    skip_to_first_counter(
        header, pk_raw_pointer_offset(header, first + header->record->counters, header->counters_delta, 0));
    return true;
}

bool pk_raw_add_flags(uint64_t *flags, bool has_records, const struct pk_raw_header *next,
                      struct pk_error *err) {
    if (!has_records) *flags = next->flags;
    if (next->n_records == 0) return true;
    if (!pk_instr_check_addable(next->flags, *flags, "the modules before it in the file", err)) {
        pk_error_at_offset(err, next->start);
        return false;
    }
    *flags |= next->flags;
    return true;
}

bool pk_raw_skip_padding(struct pk_input *in, uint64_t *offset, struct pk_error *err) {
    while (*offset < in->size) {
        size_t size = PK_MIN(in->size - *offset, 512);
        const uint8_t *bytes = pk_input_view(in, *offset, size, "the padding", err);
        if (!bytes) return false;
        for (size_t i = 0; i < size; i++, ++*offset)
            if (bytes[i]) return true;
    }
    return true;
}
