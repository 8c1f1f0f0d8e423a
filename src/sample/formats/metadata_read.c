/* Reads the section of checksums and attributes into the staged functions; binary.h has its layout. Entries
 * for functions that are not staged are passed over. */
#include "sample/formats/binary.h"

struct metadata {
    const struct pk_sample_tables *tables;
    uint64_t flags;
    size_t end_piece; /* those from here on come after the section */
    bool has_inlinees;
    pk_sample_function **staged; /* by their index in the tables; NULL in a trial */
};

static bool index_staged(struct metadata *metadata) {
    struct pk_sample_input *input = metadata->tables->input;
    size_t n_titles = pk_sample_title_count(metadata->tables);
    metadata->staged = pk_arena_array(&input->tables, pk_sample_function *, n_titles);
    if (!metadata->staged) return false;
    for (size_t i = metadata->tables->first_piece; i < metadata->end_piece; i++) {
        const struct pk_sample_piece *piece = &input->pieces.items[i];
        for (size_t j = 0; j < piece->functions.count; j++) {
            size_t index = piece->functions.items[j].table_index;
            if (index < n_titles && !metadata->staged[index])
                metadata->staged[index] = piece->functions.items[j].function;
        }
    }
    return true;
}

/* PK_NO_ID for a name that no staged function has. */
static uint32_t read_name(struct pk_cursor *c, const struct pk_sample_tables *tables) {
    size_t index = pk_sample_read_index(c, tables->n_names, "a function's name");
    return c->failed ? PK_NO_ID : tables->numbers[index];
}

static pk_sample_function *read_function(struct pk_cursor *c, const struct metadata *metadata) {
    size_t index = pk_sample_read_index(c, pk_sample_title_count(metadata->tables), "a function");
    return c->failed || !metadata->staged ? NULL : metadata->staged[index];
}

static struct pk_sample_metadata read_values(struct pk_cursor *c, uint64_t flags) {
    uint64_t checksum = flags & PK_METADATA_CHECKSUMS ? pk_sample_read_count(c, "a checksum") : 0;
    uint64_t attributes = flags & PK_METADATA_ATTRIBUTES ? pk_cursor_uleb(c, "attributes") : 0;
    if (attributes > UINT32_MAX)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: attributes do not fit in 32 bits");
    return (struct pk_sample_metadata){checksum, (uint32_t)attributes};
}

/* What follows the name. `function` may be NULL. */
static void read_entry(struct pk_cursor *c, const struct metadata *metadata, pk_sample_function *function,
                       unsigned level) {
    pk_sample_check_depth(c, level + 1);
    struct pk_sample_metadata values = read_values(c, metadata->flags);
    if (function) {
        function->checksum = values.checksum;
        function->attributes = values.attributes;
    }
    for (uint64_t n = metadata->has_inlinees ? pk_cursor_uleb(c, "a number of inlinees") : 0; n && !c->failed;
         n--) {
        uint64_t site = pk_sample_read_site(c, metadata->tables->discriminator_mask);
        uint32_t name = read_name(c, metadata->tables);
        const struct pk_sample_entry *call =
            function ? pk_sample_look_up(function, PK_SAMPLE_INLINEES, site, name) : NULL;
        read_entry(c, metadata, call ? call->inlinee : NULL, level + 1);
    }
}

static bool read_entries(struct pk_cursor *c, const struct metadata *metadata) {
    while (pk_cursor_left(c)) read_entry(c, metadata, read_function(c, metadata), 0);
    return !c->failed;
}

/* Inlinees came with LLVM 14, under the same version number, and so did the table of contexts. Only the split
 * layout never had that table, so there the bytes must tell. */
static bool has_inlinee_entries(struct pk_cursor c, struct metadata trial) {
    if (trial.tables->has_contexts) return false;
    const struct pk_sample_file *file = &trial.tables->input->file;
    bool is_split = false;
    for (size_t i = 0; i < file->sections.count; i++) {
        if (file->sections.items[i].type == PK_SECTION_CONTEXTS) return true;
        is_split |= (file->sections.items[i].flags & PK_SECTION_FLAT) != 0;
    }
    trial.has_inlinees = true;
    return is_split && read_entries(&c, &trial);
}

void pk_sample_read_metadata(struct pk_cursor *c, uint64_t flags, const struct pk_sample_tables *tables,
                             size_t end_piece) {
    struct metadata metadata = {tables, flags, .end_piece = end_piece};
    metadata.has_inlinees = has_inlinee_entries(*c, metadata);
    if (index_staged(&metadata))
        read_entries(c, &metadata);
    else
        pk_sample_cursor_nomem(c);
}

void pk_sample_read_metadata_ahead(struct pk_cursor *c, uint64_t flags, struct pk_sample_tables *tables) {
    tables->metadata = pk_arena_array(&tables->input->tables, struct pk_sample_metadata, tables->n_contexts);
    if (!tables->metadata) {
        pk_sample_cursor_nomem(c);
        return;
    }
    while (pk_cursor_left(c)) {
        size_t index = pk_sample_read_index(c, tables->n_contexts, "a function");
        if (c->failed) return;
        tables->metadata[index] = read_values(c, flags);
    }
}
