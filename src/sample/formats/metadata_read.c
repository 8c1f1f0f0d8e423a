/* Reads the section of checksums and attributes; binary.h has its layout. It comes last in the file. But the
 * survey indexes it, so that each function gets its part as soon as it is parsed. */
#include "sample/formats/binary.h"

static void read_values(struct pk_cursor *c, uint64_t flags, uint64_t *checksum, uint32_t *attributes) {
    *checksum = flags & PK_METADATA_CHECKSUMS ? pk_sample_read_count(c, "a checksum") : 0;
    uint64_t bits = flags & PK_METADATA_ATTRIBUTES ? pk_cursor_uleb(c, "attributes") : 0;
    if (bits > UINT32_MAX)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: attributes do not fit in 32 bits");
    *attributes = (uint32_t)bits;
}

/* Passes over those that `function` lacks, and all if it is NULL. */
static void read_inlinees(struct pk_cursor *c, const struct pk_sample_tables *tables, uint64_t flags,
                          pk_sample_function *function, unsigned level) {
    for (uint64_t n = pk_cursor_uleb(c, "a number of inlinees"); n; n--) {
        uint64_t site = pk_sample_read_site(c, tables->discriminator_mask), checksum;
        size_t index = pk_sample_read_index(c, tables->n_names, "a function's name");
        if (c->failed || !pk_sample_check_depth(c, level + 2)) return;
        const struct pk_sample_entry *call =
            function ? pk_sample_find_entry(&function->inlinees, site, tables->numbers[index]) : NULL;
        uint32_t attributes;
        read_values(c, flags, &checksum, &attributes);
        if (call) {
            call->inlinee->checksum = checksum;
            call->inlinee->attributes = attributes;
        }
        read_inlinees(c, tables, flags, call ? call->inlinee : NULL, level + 1);
    }
}

static bool index_entries(struct pk_cursor *c, const struct pk_sample_tables *tables,
                          const struct pk_sample_metadata *metadata, bool has_inlinees) {
    while (pk_cursor_left(c)) {
        size_t index = pk_sample_read_index(c, pk_sample_title_count(tables), "a function");
        if (c->failed) return false;
        struct pk_sample_metadata_entry *entry = &metadata->entries[index];
        read_values(c, metadata->flags, &entry->checksum, &entry->attributes);
        if (!has_inlinees) continue;
        entry->inlinees_position = c->pos;
        read_inlinees(c, tables, metadata->flags, NULL, 0);
    }
    return !c->failed;
}

/* Inlinees came with LLVM 14, under the same version number, and so did the table of contexts. Only the split
 * layout never had that table, so there the bytes must tell. */
static bool has_inlinee_entries(struct pk_cursor c, const struct pk_sample_tables *tables,
                                const struct pk_sample_metadata *metadata) {
    if (tables->has_contexts) return false;
    const struct pk_sample_file *file = &tables->input->file;
    bool is_split = false;
    for (size_t i = 0; i < file->sections.count; i++) {
        if (file->sections.items[i].type == PK_SECTION_CONTEXTS) return true;
        is_split |= (file->sections.items[i].flags & PK_SECTION_FLAT) != 0;
    }
    if (!is_split) return false;
    bool parses = index_entries(&c, tables, metadata, true);
    memset(metadata->entries, 0, tables->n_names * sizeof *metadata->entries);
    return parses;
}

struct pk_sample_metadata pk_sample_index_metadata(struct pk_cursor *c, uint64_t flags,
                                                   const struct pk_sample_tables *tables) {
    struct pk_sample_metadata metadata = {*c, flags,
                                          pk_arena_array(&tables->input->tables,
                                                         struct pk_sample_metadata_entry,
                                                         pk_sample_title_count(tables))};
    if (metadata.entries)
        index_entries(c, tables, &metadata, has_inlinee_entries(*c, tables, &metadata));
    else
        pk_sample_cursor_nomem(c);
    return metadata;
}

size_t pk_sample_apply_metadata(const struct pk_sample_tables *tables, size_t index,
                                pk_sample_function *function) {
    const struct pk_sample_metadata_entry *entry = &tables->metadata.entries[index];
    function->checksum = entry->checksum;
    function->attributes = entry->attributes;
    if (!entry->inlinees_position || !function->inlinees.count) return 0;
    struct pk_cursor c = tables->metadata.section; // the survey has found it sound
    c.pos = entry->inlinees_position;
    read_inlinees(&c, tables, tables->metadata.flags, function, 0);
    return c.pos - entry->inlinees_position;
}
