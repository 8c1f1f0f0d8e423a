/* Writes the extensible binary format; binary.h has its layout. Each section is made in memory, so the table
 * comes first without seeking, and the output may be a pipe. */
#include <errno.h>

#include "base/md5.h"
#include "base/parallel.h"
#include "base/zip.h"
#include "sample/copies.h"
#include "sample/formats/binary.h"

/* In the order of the table. The flat pair holds the functions without inlinees in the split layout. */
enum part {
    SUMMARY,
    NAMES,
    CONTEXTS,
    OFFSETS,
    FUNCTIONS,
    FLAT_OFFSETS,
    FLAT_FUNCTIONS,
    SYMBOLS,
    METADATA,
    N_PARTS
};

static const enum pk_section_type part_types[N_PARTS] = {
    PK_SECTION_SUMMARY, PK_SECTION_NAMES,     PK_SECTION_CONTEXTS, PK_SECTION_OFFSETS,  PK_SECTION_FUNCTIONS,
    PK_SECTION_OFFSETS, PK_SECTION_FUNCTIONS, PK_SECTION_SYMBOLS,  PK_SECTION_METADATA,
};

/* Where LLVM puts their bytes. */
static const enum part usual_order[N_PARTS] = {SUMMARY, NAMES,    CONTEXTS,       FUNCTIONS,   SYMBOLS,
                                               OFFSETS, METADATA, FLAT_FUNCTIONS, FLAT_OFFSETS};
static const enum part split_order[N_PARTS] = {SUMMARY,        NAMES,        CONTEXTS, FUNCTIONS, OFFSETS,
                                               FLAT_FUNCTIONS, FLAT_OFFSETS, SYMBOLS,  METADATA};

enum {
    DEFLATE_LEVEL = 1 /* counts hardly compress, so higher levels take much longer for a few percent */
};

struct file {
    struct pk_sample_encoder encoder;
    const struct pk_sample_writer *writer;
    const struct pk_sample_order *order;
    unsigned traits, release;
    bool has_contexts;
    bool spells_contexts; /* among the names, for LLVM 13 */
    struct section {
        bool is_present;
        uint64_t flags, offset;
        struct pk_buffer bytes;
        char own_cache_line[64];
    } sections[N_PARTS];
    struct pk_arena tables_arena, bodies_arena;
};

static struct pk_buffer *start_section(struct file *file, enum part part, uint64_t flags) {
    file->sections[part].is_present = true;
    file->sections[part].flags = flags | (file->writer->opts.compress ? PK_SECTION_COMPRESSED : 0);
    return &file->sections[part].bytes;
}

static bool is_preinlined(const struct file *file) {
    return file->traits & PK_SAMPLE_PREINLINED && file->release >= PK_SINCE_INLINEE_METADATA;
}

static void make_summary(struct file *file) {
    uint64_t flags = (file->traits & PK_SAMPLE_PARTIAL ? PK_SUMMARY_PARTIAL : 0) |
                     (file->has_contexts ? PK_SUMMARY_CONTEXTS : 0) |
                     (file->traits & PK_SAMPLE_FLOW_SENSITIVE ? PK_SUMMARY_FLOW_SENSITIVE : 0) |
                     (is_preinlined(file) ? PK_SUMMARY_PREINLINED : 0) |
                     (file->writer->opts.vtables ? PK_SUMMARY_VTABLES : 0);
    pk_sample_put_summary(start_section(file, SUMMARY, flags), &file->writer->summary);
}

static void make_md5_names(struct file *file) {
    const struct pk_sample_order *order = file->order;
    bool is_fixed = file->release >= PK_SINCE_FIXED_MD5;
    struct pk_buffer *out = start_section(file, NAMES, PK_NAMES_MD5 | (is_fixed ? PK_NAMES_FIXED_MD5 : 0));
    uint64_t *md5s = pk_arena_array(&file->tables_arena, uint64_t, order->n_names);
    if (!md5s) {
        out->failure = ENOMEM;
        return;
    }
    size_t n_known = order->n_md5_names;
    memcpy(md5s, order->md5s, n_known * sizeof *md5s);
    pk_md5_many(pk_cpu_level(), order->names + n_known, order->n_names - n_known, md5s + n_known);
    pk_put_uleb(out, order->n_names);
    for (size_t i = 0; i < order->n_names; i++) (is_fixed ? pk_put_le64 : pk_put_uleb)(out, md5s[i]);
}

static void make_text_names(struct file *file) {
    const struct pk_sample_order *order = file->order;
    struct pk_buffer *out = start_section(file, NAMES, 0);
    pk_put_uleb(out, file->encoder.first_name + order->n_names);
    for (size_t i = 0; file->spells_contexts && i < order->n_functions; i++) {
        pk_put_char(out, '[');
        pk_sample_put_context(out, order->profile, order->by_context[i]);
        pk_put(out, "]", sizeof "]");
    }
    // With room for all at once, the buffer is neither copied nor twice too large.
    size_t size = order->n_names;
    for (size_t i = 0; i < order->n_names; i++) size += order->names[i].len;
    if (pk_buffer_room(out, size)) pk_sample_put_names(out, order);
}

/* The flag keeps the compiler from dropping the suffix before it looks a function up. */
static bool has_unique_suffix(const struct file *file) {
    if (file->release < PK_SINCE_UNIQUE_SUFFIX) return false;
    for (size_t i = file->order->n_md5_names; i < file->order->n_names; i++)
        if (pk_sample_has_unique_suffix(file->order->names[i])) return true;
    return file->traits & PK_SAMPLE_UNIQUE_MD5S;
}

static void make_names(struct file *file) {
    (file->writer->opts.use_md5 ? make_md5_names : make_text_names)(file);
    if (has_unique_suffix(file)) file->sections[NAMES].flags |= PK_NAMES_UNIQUE_SUFFIX;
}

static void put_frames(const struct pk_sample_printer *printer, const struct pk_sample_context *context,
                       uint64_t call) {
    if (context->depth > 1) put_frames(printer, context->parent, context->site);
    pk_put_uleb(printer->out, printer->order->name_ranks[context->name]);
    pk_sample_put_binary_site(printer->out, call);
}

static void put_context(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    pk_put_uleb(printer->out, function->context->depth);
    put_frames(printer, function->context, 0);
}

static void print_by_context(const struct file *file,
                             void (*print)(const struct pk_sample_printer *, const pk_sample_function *),
                             struct pk_buffer *out) {
    pk_sample_print_all(&(struct pk_sample_print_job){.order = file->order,
                                                      .functions = file->order->by_context,
                                                      .n_functions = file->order->n_functions,
                                                      .print = print,
                                                      .context = file,
                                                      .numbers_names = true,
                                                      .skips_lists = file->has_contexts},
                        out);
}

static void make_contexts(struct file *file) {
    if (file->release < PK_SINCE_CONTEXT_TABLE || (file->writer->opts.split_layout && !file->has_contexts))
        return;
    struct pk_buffer *out = start_section(file, CONTEXTS, 0);
    pk_put_uleb(out, file->has_contexts ? file->order->n_functions : 0);
    if (file->has_contexts) print_by_context(file, put_context, out);
}

static size_t take_functions(const struct file *file, pk_sample_function *const *all, bool is_flat,
                             pk_sample_function **taken) {
    size_t n_taken = 0;
    for (size_t i = 0; i < file->order->n_functions; i++)
        if (!file->writer->opts.split_layout || is_flat == (all[i]->inlinees.count == 0))
            taken[n_taken++] = all[i];
    return n_taken;
}

static void make_functions(struct file *file, bool is_flat) {
    // In the order of contexts, a compiler finds all those under a function side by side.
    bool is_ordered = file->has_contexts && !file->spells_contexts;
    uint64_t flags = is_flat ? PK_SECTION_FLAT : 0;
    struct pk_buffer *out = start_section(file, is_flat ? FLAT_FUNCTIONS : FUNCTIONS, flags);
    struct pk_buffer *table =
        start_section(file, is_flat ? FLAT_OFFSETS : OFFSETS, flags | (is_ordered ? PK_OFFSETS_ORDERED : 0));
    pk_sample_function **functions =
        pk_arena_array(&file->bodies_arena, pk_sample_function *, file->order->n_functions);
    uint64_t *offsets = pk_arena_array(&file->bodies_arena, uint64_t, file->order->profile->functions.count);
    if (!functions || !offsets) {
        out->failure = ENOMEM;
        return;
    }
    size_t n_functions = take_functions(file, file->order->hottest_first, is_flat, functions);
    pk_sample_put_functions(out, &file->encoder, functions, n_functions, offsets);
    if (is_ordered) take_functions(file, file->order->by_context, is_flat, functions);
    pk_put_uleb(table, n_functions);
    for (size_t i = 0; i < n_functions; i++) {
        pk_put_uleb(table, pk_sample_index_of(&file->encoder, functions[i]));
        pk_put_uleb(table, offsets[functions[i]->index]);
    }
}

static void put_metadata(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    const struct file *file = printer->context;
    uint64_t flags = file->sections[METADATA].flags;
    pk_put_uleb(printer->out, pk_sample_index_of(&file->encoder, function));
    if (flags & PK_METADATA_CHECKSUMS) pk_put_uleb(printer->out, function->checksum);
    if (flags & PK_METADATA_ATTRIBUTES) pk_put_uleb(printer->out, function->attributes);
    if (file->has_contexts || file->release < PK_SINCE_INLINEE_METADATA) return;
    struct pk_sample_entries inlinees = pk_sample_in_order(printer, function, PK_SAMPLE_INLINEES);
    pk_put_uleb(printer->out, inlinees.count);
    for (PK_SAMPLE_EACH(call, inlinees)) {
        pk_sample_put_binary_site(printer->out, call->site);
        put_metadata(printer, call->inlinee);
    }
}

static void make_metadata(struct file *file) {
    if (file->release < PK_SINCE_PROBES) return;
    bool has_attributes = file->has_contexts || is_preinlined(file) || file->writer->opts.intermediate;
    if (!has_attributes && file->writer->summary.n_copies && file->release >= PK_SINCE_INLINEE_METADATA) {
        if (!pk_sample_must_store_copies(file->order->hottest_first, file->order->n_functions,
                                         &has_attributes))
            file->sections[METADATA].bytes.failure = ENOMEM;
    }
    uint64_t flags = (file->traits & PK_SAMPLE_PROBES ? PK_METADATA_CHECKSUMS : 0) |
                     (has_attributes ? PK_METADATA_ATTRIBUTES : 0);
    struct pk_buffer *out = start_section(file, METADATA, flags);
    if (flags) print_by_context(file, put_metadata, out);
}

static void compress_section(struct pk_buffer *bytes) {
    if (bytes->size == 0 || bytes->failure) return;
    struct pk_buffer stream = {0};
    pk_put_deflated(&stream, pk_buffer_str(bytes), DEFLATE_LEVEL);
    uint64_t plain_size = bytes->size;
    bytes->size = 0;
    pk_put_uleb(bytes, plain_size);
    pk_put_uleb(bytes, stream.size);
    pk_put(bytes, stream.bytes, stream.size);
    if (stream.failure) bytes->failure = stream.failure;
    pk_buffer_deinit(&stream);
}

/* Two threads can each make and compress one of these groups of sections. */
enum group {
    TABLES,
    BODIES,
    N_GROUPS
};

static enum group group_of(enum part part) {
    return part_types[part] == PK_SECTION_FUNCTIONS || part_types[part] == PK_SECTION_OFFSETS ? BODIES
                                                                                              : TABLES;
}

static void make_group(void *context, size_t group, unsigned worker) {
    (void)worker;
    struct file *file = context;
    const struct pk_sample_writer *writer = file->writer;
    if (group == BODIES) {
        make_functions(file, false);
        if (writer->opts.split_layout) make_functions(file, true);
    } else {
        make_summary(file);
        make_names(file);
        make_contexts(file);
        pk_sample_put_symbols(start_section(file, SYMBOLS, 0), writer->profile, '\0');
        make_metadata(file);
    }
    for (int part = 0; writer->opts.compress && part < N_PARTS; part++)
        if (group_of(part) == group) compress_section(&file->sections[part].bytes);
}

static bool put_file(struct file *file, struct pk_buffer *out, struct pk_error *err) {
    const enum part *data_order = file->writer->opts.split_layout ? split_order : usual_order;
    uint64_t start = pk_buffer_position(out), n_sections = 0;
    for (int part = 0; part < N_PARTS; part++) {
        if (file->sections[part].bytes.failure) return pk_fail_nomem(err);
        n_sections += file->sections[part].is_present;
    }
    pk_sample_put_header(out, PK_SAMPLE_EXT_BYTE);
    pk_put_le64(out, n_sections);
    uint64_t offset = pk_buffer_position(out) - start + n_sections * 4 * sizeof(uint64_t);
    for (int i = 0; i < N_PARTS; i++) {
        file->sections[data_order[i]].offset = offset;
        offset += file->sections[data_order[i]].bytes.size;
    }
    for (int part = 0; part < N_PARTS; part++) {
        const struct section *section = &file->sections[part];
        if (!section->is_present) continue;
        pk_put_le64(out, part_types[part]);
        pk_put_le64(out, section->flags);
        pk_put_le64(out, section->offset);
        pk_put_le64(out, section->bytes.size);
    }
    for (int i = 0; i < N_PARTS; i++) pk_put_str(out, pk_buffer_str(&file->sections[data_order[i]].bytes));
    return true;
}

bool pk_sample_write_extbinary(const struct pk_sample_writer *writer, struct pk_buffer *out,
                               struct pk_error *err) {
    struct pk_sample_writer shared = *writer;
    struct file file = {.encoder = {.writer = &shared},
                        .writer = &shared,
                        .order = &shared.order,
                        .traits = writer->profile->traits,
                        .release = writer->opts.llvm_release,
                        .has_contexts = writer->profile->traits & PK_SAMPLE_CONTEXTS};
    file.spells_contexts = file.has_contexts && file.release < PK_SINCE_CONTEXT_TABLE;
    if (file.spells_contexts) file.encoder.first_name = (uint32_t)writer->order.n_functions;

    // Otherwise the tables are little work, and all threads do better to print the bodies.
    bool are_alike = writer->opts.compress || file.has_contexts;
    unsigned n_side_by_side = are_alike ? pk_thread_count(writer->order.n_threads, N_GROUPS) : 1;
    shared.order.n_threads /= n_side_by_side;
    pk_parallel_for(n_side_by_side, N_GROUPS, make_group, &file);
    bool ok = put_file(&file, out, err);
    for (int part = 0; part < N_PARTS; part++) pk_buffer_deinit(&file.sections[part].bytes);
    pk_arena_deinit(&file.tables_arena);
    pk_arena_deinit(&file.bodies_arena);
    return ok;
}
