/* Reads the section of checksums and attributes; binary.h has its layout. It comes last in the file. But the
 * survey indexes it, so that each function gets its part as soon as it is parsed. */
#include "sample/formats/binary.h"

/* The bytes of a function's entry that speak of its inlinees. A function may have several entries. They form
 * a ring, in which the first follows the last. */
struct pk_sample_inlinee_list {
    struct pk_sample_inlinee_list *next;
    const uint8_t *bytes;
    size_t size;
    uint64_t flags;
};

/* A value that the section lacks stays as it is. */
static PK_ALWAYS_INLINE void read_values(struct pk_cursor *c, uint64_t flags, uint64_t *checksum,
                                         uint32_t *attributes) {
    if (flags & PK_METADATA_CHECKSUMS) *checksum = pk_sample_read_count(c, "a checksum");
    if (!(flags & PK_METADATA_ATTRIBUTES)) return;
    uint64_t bits = pk_cursor_uleb(c, "attributes");
    if (bits > UINT32_MAX)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: attributes do not fit in 32 bits");
    *attributes = (uint32_t)bits;
}

static void skip_values(struct pk_cursor *c, uint64_t flags) {
    read_values(c, flags, &(uint64_t){0}, &(uint32_t){0});
}

/* Passes over those that `function` lacks, and all if it is NULL. */
static void read_inlinees(struct pk_cursor *c, const struct pk_sample_tables *tables, uint64_t flags,
                          pk_sample_function *function, unsigned level) {
    for (uint64_t n = pk_cursor_uleb(c, "a number of inlinees"); n; n--) {
        uint64_t site = pk_sample_read_site(c, tables->discriminator_mask);
        size_t index = pk_sample_read_index(c, tables->n_names, "a function's name");
        if (c->failed || !pk_sample_check_depth(c, level + 2)) return;
        const struct pk_sample_entry *call =
            function ? pk_sample_find_entry(&function->inlinees, site, tables->numbers[index]) : NULL;
        if (call)
            read_values(c, flags, &call->inlinee->checksum, &call->inlinee->attributes);
        else
            skip_values(c, flags);
        read_inlinees(c, tables, flags, call ? call->inlinee : NULL, level + 1);
    }
}

static void index_inlinees(struct pk_cursor *c, uint64_t flags, const struct pk_sample_tables *tables,
                           struct pk_sample_metadata *entry) {
    size_t start = c->pos;
    read_inlinees(c, tables, flags, NULL, 0);
    if (c->failed || c->bytes[start] == 0) return;
    struct pk_sample_inlinee_list *list =
        pk_arena_array(&tables->input->tables, struct pk_sample_inlinee_list, 1);
    if (!list) {
        pk_sample_cursor_nomem(c);
        return;
    }
    struct pk_sample_inlinee_list *last = entry->last_list;
    *list =
        (struct pk_sample_inlinee_list){last ? last->next : list, c->bytes + start, c->pos - start, flags};
    if (last) last->next = list;
    entry->last_list = list;
}

static bool parses_with_inlinees(struct pk_cursor c, uint64_t flags, const struct pk_sample_tables *tables) {
    while (pk_cursor_left(&c) && !c.failed) {
        pk_sample_read_index(&c, tables->n_names, "a function");
        skip_values(&c, flags);
        read_inlinees(&c, tables, flags, NULL, 0);
    }
    return !c.failed;
}

/* Inlinees came with LLVM 14, under the same version number, and so did the table of contexts. Only the split
 * layout never had that table, so there the bytes must tell. */
static bool has_inlinee_entries(const struct pk_cursor *c, uint64_t flags,
                                const struct pk_sample_tables *tables) {
    if (tables->has_contexts) return false;
    const struct pk_sample_file *file = &tables->input->file;
    bool is_split = false;
    for (size_t i = 0; i < file->sections.count; i++) {
        if (file->sections.items[i].type == PK_SECTION_CONTEXTS) return true;
        is_split |= (file->sections.items[i].flags & PK_SECTION_FLAT) != 0;
    }
    return is_split && parses_with_inlinees(*c, flags, tables);
}

void pk_sample_index_metadata(struct pk_cursor *c, uint64_t flags, const struct pk_sample_tables *tables,
                              struct pk_sample_metadata *metadata) {
    bool has_inlinees = has_inlinee_entries(c, flags, tables);
    while (pk_cursor_left(c)) {
        size_t index = pk_sample_read_index(c, pk_sample_title_count(tables), "a function");
        if (c->failed) return;
        read_values(c, flags, &metadata[index].checksum, &metadata[index].attributes);
        if (has_inlinees) index_inlinees(c, flags, tables, &metadata[index]);
    }
}

size_t pk_sample_apply_metadata(const struct pk_sample_tables *tables, size_t index,
                                pk_sample_function *function) {
    const struct pk_sample_metadata *entry = &tables->metadata[index];
    function->checksum = entry->checksum;
    function->attributes = entry->attributes;
    const struct pk_sample_inlinee_list *list = entry->last_list;
    if (!list || !function->inlinees.count) return 0;
    size_t n_bytes = 0;
    do {
        list = list->next;
        struct pk_error none; // the survey has found the list sound
        struct pk_cursor c = pk_cursor_over(list->bytes, list->size, &none);
        read_inlinees(&c, tables, list->flags, function, 0);
        n_bytes += list->size;
    } while (list != entry->last_list);
    return n_bytes;
}
