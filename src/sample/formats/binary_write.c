/* Writes the parts that the binary formats share, and the raw format; binary.h has their layout. */
#include "sample/formats/binary.h"

enum {
    NAMES_AHEAD = 8
};

void pk_sample_put_header(struct pk_buffer *out, uint8_t magic_byte) {
    pk_put_uleb(out, PK_SAMPLE_MAGIC(magic_byte));
    pk_put_uleb(out, PK_SAMPLE_VERSION);
}

void pk_sample_put_summary(struct pk_buffer *out, const struct pk_sample_summary *summary) {
    pk_put_uleb(out, summary->total);
    pk_put_uleb(out, summary->max_count);
    pk_put_uleb(out, summary->max_head);
    pk_put_uleb(out, summary->n_counts);
    pk_put_uleb(out, summary->n_functions);
    pk_put_uleb(out, summary->n_cutoffs);
    for (size_t i = 0; i < summary->n_cutoffs; i++) {
        pk_put_uleb(out, summary->cutoffs[i].cutoff);
        pk_put_uleb(out, summary->cutoffs[i].min_count);
        pk_put_uleb(out, summary->cutoffs[i].n_counts);
    }
}

void pk_sample_put_names(struct pk_buffer *out, const struct pk_sample_order *order) {
    // The interner has a NUL after each.
    for (size_t i = 0; i < order->n_names; i++) {
        if (i + NAMES_AHEAD < order->n_names) __builtin_prefetch(order->names[i + NAMES_AHEAD].ptr);
        pk_put(out, order->names[i].ptr, order->names[i].len + 1);
    }
}

static void put_named_counts(const struct pk_sample_printer *printer, struct pk_sample_entries run) {
    const struct pk_sample_encoder *encoder = printer->context;
    pk_put_uleb(printer->out, run.count);
    for (PK_SAMPLE_EACH(entry, run)) {
        pk_put_uleb(printer->out, encoder->first_name + printer->order->name_ranks[entry->name]);
        pk_put_uleb(printer->out, entry->count);
    }
}

static void put_vtables(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    struct pk_sample_entries rest = pk_sample_in_order(printer, function, PK_SAMPLE_VTABLES);
    uint32_t n_sites = 0;
    for (uint32_t i = 0; i < rest.count; i++)
        n_sites += i == 0 || rest.items[i].site != rest.items[i - 1].site;
    pk_put_uleb(printer->out, n_sites);
    while (rest.count) {
        pk_sample_put_binary_site(printer->out, rest.items->site);
        put_named_counts(printer, pk_sample_take_site(&rest, rest.items->site));
    }
}

/* Nearly every line has a site of two bytes, a count of at most five, and no target. Puts such a line in one
 * store, with no branch on the length of its count. */
static inline bool put_plain_line(struct pk_buffer *out, const struct pk_sample_entry *line) {
    struct pk_sample_location at = pk_sample_location_of(line->site);
    uint64_t count = line->count;
    uint8_t *room = (at.line | at.discriminator) >> 7 || count >> 35 ? NULL : pk_buffer_room(out, 8);
    if (!room) return false;
    unsigned n_continued = (unsigned)(63 - __builtin_clzll(count | 1)) / 7;
    uint64_t uleb = UINT64_C(0x80808080) >> 8 * (4 - n_continued);
#pragma GCC unroll 5
    for (unsigned byte = 0; byte < 5; byte++) uleb |= (count >> 7 * byte & 0x7f) << 8 * byte;
    pk_store_le64(room, at.line | at.discriminator << 8 | uleb << 16);
    out->size += 4 + n_continued;
    return true;
}

static void put_body(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    const struct pk_sample_encoder *encoder = printer->context;
    struct pk_buffer *out = printer->out;
    pk_put_uleb(out, pk_sample_index_of(encoder, function));
    pk_put_uleb(out, function->total);
    pk_put_uleb(out, function->lines.count);
    struct pk_sample_entries targets = pk_sample_in_order(printer, function, PK_SAMPLE_TARGETS);
    for (PK_SAMPLE_EACH(line, function->lines)) {
        bool may_have_targets = targets.count && targets.items->site <= line->site;
        if (!may_have_targets && put_plain_line(out, line)) continue;
        pk_sample_put_binary_site(out, line->site);
        pk_put_uleb(out, line->count);
        put_named_counts(printer, pk_sample_take_site(&targets, line->site));
    }
    struct pk_sample_entries inlinees = pk_sample_in_order(printer, function, PK_SAMPLE_INLINEES);
    pk_put_uleb(out, inlinees.count);
    for (PK_SAMPLE_EACH(call, inlinees)) {
        pk_sample_put_binary_site(out, call->site);
        put_body(printer, call->inlinee);
    }
    if (encoder->writer->opts.vtables) put_vtables(printer, function);
}

static void put_function(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    pk_put_uleb(printer->out, function->head);
    put_body(printer, function);
}

void pk_sample_put_functions(struct pk_buffer *out, const struct pk_sample_encoder *encoder,
                             pk_sample_function *const *functions, size_t n_functions, uint64_t *offsets) {
    pk_sample_print_all(&(struct pk_sample_print_job){.order = &encoder->writer->order,
                                                      .functions = functions,
                                                      .n_functions = n_functions,
                                                      .print = put_function,
                                                      .context = encoder,
                                                      .numbers_names = true,
                                                      .offsets = offsets},
                        out);
}

bool pk_sample_write_binary(const struct pk_sample_writer *writer, struct pk_buffer *out,
                            struct pk_error *err) {
    (void)err;
    const struct pk_sample_order *order = &writer->order;
    pk_sample_put_header(out, PK_SAMPLE_RAW_BYTE);
    pk_sample_put_summary(out, &writer->summary);
    pk_put_uleb(out, order->n_names);
    pk_sample_put_names(out, order);
    pk_sample_put_functions(out, &(struct pk_sample_encoder){.writer = writer}, order->hottest_first,
                            order->n_functions, NULL);
    return true;
}
