/* Writes the text format, which text_read.c describes. */
#include <stdatomic.h>

#include "base/filetype.h"
#include "base/parallel.h"
#include "base/utf8.h"
#include "sample/formats/write.h"

enum {
    NAMES_PER_STEP = 4096
};

/* Most of a line, so it asks for room once. */
static void put_start(struct pk_buffer *out, unsigned depth, uint64_t site) {
    static const char spaces[] = "        ";
    uint8_t *next = pk_buffer_room(out, depth + 2 * PK_MAX_DECIMAL_BYTES);
    if (!next) return;
    for (unsigned i = 0; i < depth; i += sizeof spaces - 1) memcpy(next + i, spaces, sizeof spaces - 1);
    struct pk_sample_location location = pk_sample_location_of(site);
    next = pk_format_decimal(next + depth, location.line);
    if (location.discriminator) {
        *next++ = '.';
        next = pk_format_decimal(next, location.discriminator);
    }
    *next++ = ':';
    *next++ = ' ';
    out->size = (size_t)(next - out->bytes);
}

static void put_named_count(const struct pk_sample_printer *printer, uint32_t name, uint64_t count) {
    pk_put_str(printer->out, pk_sample_name(printer->order->profile, name));
    pk_put_char(printer->out, ':');
    pk_put_decimal(printer->out, count);
}

/* `run` is the vtables of one site. */
static void put_vtables(const struct pk_sample_printer *printer, unsigned depth,
                        struct pk_sample_entries run) {
    if (run.count == 0) return;
    put_start(printer->out, depth, run.items->site);
    pk_put_text(printer->out, "vtables ");
    for (PK_SAMPLE_EACH(vtable, run)) {
        put_named_count(printer, vtable->name, vtable->count);
        pk_put_char(printer->out, ' ');
    }
    pk_put_char(printer->out, '\n');
}

static void put_lines(const struct pk_sample_printer *printer, const pk_sample_function *function,
                      unsigned depth, struct pk_sample_entries vtables) {
    struct pk_sample_entries targets = pk_sample_in_order(printer, function, PK_SAMPLE_TARGETS);
    for (PK_SAMPLE_EACH(line, function->lines)) {
        put_start(printer->out, depth, line->site);
        pk_put_decimal(printer->out, line->count);
        struct pk_sample_entries calls = pk_sample_take_site(&targets, line->site);
        for (PK_SAMPLE_EACH(target, calls)) {
            pk_put_char(printer->out, ' ');
            put_named_count(printer, target->name, target->count);
        }
        pk_put_char(printer->out, '\n');
        if (vtables.count) put_vtables(printer, depth, pk_sample_take_site(&vtables, line->site));
    }
}

/* The vtables up to `last_site` that no line took with it. Each is written once, or reading would double
 * it. */
static void put_other_vtables(const struct pk_sample_printer *printer, const pk_sample_function *function,
                              unsigned depth, struct pk_sample_entries *vtables, uint64_t last_site) {
    while (vtables->count && vtables->items->site <= last_site) {
        struct pk_sample_entries run = pk_sample_take_site(vtables, vtables->items->site);
        if (!pk_sample_find_entry(&function->lines, run.items->site, 0)) put_vtables(printer, depth, run);
    }
}

static void put_metadata(struct pk_buffer *out, unsigned depth, const char *key, uint64_t value) {
    pk_put_repeated(out, ' ', depth);
    pk_put_text(out, key);
    pk_put_decimal(out, value);
    pk_put_char(out, '\n');
}

static void put_body(const struct pk_sample_printer *printer, const pk_sample_function *function,
                     unsigned depth) {
    const struct pk_sample_writer *writer = printer->context;
    struct pk_sample_entries vtables = pk_sample_in_order(printer, function, PK_SAMPLE_VTABLES);
    put_lines(printer, function, depth, vtables);
    for (struct pk_sample_entries rest = pk_sample_in_order(printer, function, PK_SAMPLE_INLINEES);
         rest.count;) {
        uint64_t site = rest.items->site;
        struct pk_sample_entries calls = pk_sample_take_site(&rest, site);
        for (PK_SAMPLE_EACH(call, calls)) {
            put_start(printer->out, depth, site);
            put_named_count(printer, call->name, call->inlinee->total);
            pk_put_char(printer->out, '\n');
            put_body(printer, call->inlinee, depth + 1);
        }
        put_other_vtables(printer, function, depth, &vtables, site);
    }
    put_other_vtables(printer, function, depth, &vtables, UINT64_MAX);

    if (depth > 1 && writer->opts.llvm_release < PK_SINCE_INLINEE_METADATA) return;
    if (writer->profile->traits & PK_SAMPLE_PROBES)
        put_metadata(printer->out, depth, "!CFGChecksum: ", function->checksum);
    if (function->attributes && writer->opts.llvm_release >= PK_SINCE_CONTEXTS)
        put_metadata(printer->out, depth, "!Attributes: ", function->attributes);
}

static void put_function(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    const struct pk_sample_writer *writer = printer->context;
    struct pk_buffer *out = printer->out;
    bool has_contexts = writer->profile->traits & PK_SAMPLE_CONTEXTS;
    if (has_contexts) pk_put_char(out, '[');
    pk_sample_put_context(out, writer->profile, function);
    pk_put_text(out, has_contexts ? "]:" : ":");
    pk_put_decimal(out, function->total);
    pk_put_char(out, ':');
    pk_put_decimal(out, function->head);
    pk_put_char(out, '\n');
    put_body(printer, function, 1);
    if (writer->opts.split_layout && function->inlinees.count == 0) pk_put_text(out, " !Flat\n");
}

/* Whether a space in the name would end it: after a count, as a target's does, or around a frame's '@'. */
static bool has_separator(struct pk_str name) {
    for (size_t space = 1; space < name.len; space++) {
        if (name.ptr[space] != ' ') continue;
        size_t start = space;
        while (start && pk_is_digit(name.ptr[start - 1])) start--;
        if (start < space && (start == 0 || name.ptr[start - 1] == ':')) return true;
        if (space > 1 && name.ptr[space - 1] == '@' && name.ptr[space - 2] == ' ') return true;
    }
    return false;
}

/* Whether the text reader would take the name for what it is. */
static bool reads_back(struct pk_str name) {
    if (name.len == 0 || pk_is_space(name.ptr[0]) || pk_has_bom(name)) return false;
    if (!pk_filetype_is_printable(name)) return false;
    return !memchr(name.ptr, ' ', name.len) || !has_separator(name);
}

static bool refuse_name(struct pk_str name, struct pk_error *err) {
    return pk_fail(err, PK_ERR_UNSUPPORTED, "text cannot hold the name '%s'; write the extbinary format",
                   pk_excerpt(name).text);
}

/* A context's last frame has no location, so one at the end of its name would be cut off. */
static bool ends_in_location(struct pk_str name) {
    struct pk_str rest = name, bare = name;
    uint64_t call;
    return pk_is_digit(name.ptr[name.len - 1]) && pk_sample_next_frame(&rest, &bare, &call) &&
           bare.len < name.len;
}

static bool fits_in_text(const pk_sample_profile *profile, struct pk_str name) {
    return reads_back(name) && !(profile->traits & PK_SAMPLE_CONTEXTS && ends_in_location(name));
}

static bool starts_with_mark(struct pk_str name) {
    return name.ptr[0] == '#' || name.ptr[0] == '[';
}

struct screening {
    const pk_sample_profile *profile;
    atomic_bool has_odd_names;
};

/* Goes by number, which is the order of the names in memory. */
static void screen_names(void *context, size_t step, unsigned worker) {
    (void)worker;
    struct screening *screening = context;
    const pk_sample_profile *profile = screening->profile;
    size_t end = PK_MIN((step + 1) * NAMES_PER_STEP, profile->names.strings.count);
    for (size_t i = step * NAMES_PER_STEP; i < end; i++) {
        struct pk_str name = profile->names.strings.items[i];
        if (!fits_in_text(profile, name) || starts_with_mark(name)) screening->has_odd_names = true;
    }
}

static bool check_names(const struct pk_sample_order *order, struct pk_error *err) {
    const pk_sample_profile *profile = order->profile;
    bool has_contexts = profile->traits & PK_SAMPLE_CONTEXTS;
    struct screening screening = {profile, false};
    pk_parallel_for(order->n_threads, (profile->names.strings.count + NAMES_PER_STEP - 1) / NAMES_PER_STEP,
                    screen_names, &screening);
    bool has_odd_names = screening.has_odd_names;
    for (size_t i = 0; has_odd_names && i < order->n_names; i++)
        if (!fits_in_text(profile, order->names[i])) return refuse_name(order->names[i], err);
    if (order->n_functions == 0 || has_contexts) return true;
    struct pk_str first_name = pk_sample_name(profile, order->hottest_first[0]->name);
    if (pk_filetype_misleads(first_name)) return refuse_name(first_name, err);
    // In column 0 these start a context or a comment, after which the lines count for the function before.
    for (size_t i = 0; has_odd_names && i < order->n_functions; i++) {
        struct pk_str name = pk_sample_name(profile, order->hottest_first[i]->name);
        if (starts_with_mark(name)) return refuse_name(name, err);
    }
    return true;
}

bool pk_sample_write_text(const struct pk_sample_writer *writer, struct pk_buffer *out,
                          struct pk_error *err) {
    if (!check_names(&writer->order, err)) return false;
    pk_sample_print_all(&(struct pk_sample_print_job){.order = &writer->order,
                                                      .functions = writer->order.hottest_first,
                                                      .n_functions = writer->order.n_functions,
                                                      .print = put_function,
                                                      .context = writer},
                        out);
    return true;
}
