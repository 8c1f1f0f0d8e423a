#include "instr/formats/file.h"

void pk_describe_spoiled(struct pk_error *problem, const struct pk_spoiled_function *spoiled) {
    pk_error_set(problem, PK_ERR_MALFORMED,
                 "damaged: %s: a count of %s is more than a program can reach; the file, or the program's "
                 "memory, was overwritten",
                 pk_excerpt(spoiled->name).text, pk_grouped(spoiled->count).text);
    pk_error_at_offset(problem, spoiled->offset);
}

void pk_instr_file_reset(struct pk_instr_file *file) {
    file->version = 0;
    file->is_intermediate = false;
    file->flags = file->memprof_offset = file->traces.n_seen = 0;
    file->records.count = file->binary_ids.count = file->vtable_names.count = file->target_names.count = 0;
    file->traces.kept.count = file->spoiled.count = 0;
    pk_arena_reset(&file->arena);
}

void pk_instr_file_deinit(struct pk_instr_file *file) {
    pk_vec_deinit(&file->records);
    pk_vec_deinit(&file->binary_ids);
    pk_vec_deinit(&file->vtable_names);
    pk_vec_deinit(&file->target_names);
    pk_vec_deinit(&file->traces.kept);
    pk_vec_deinit(&file->spoiled);
    pk_arena_deinit(&file->arena);
}

bool pk_instr_check_flags(uint64_t flags, uint64_t offset, struct pk_error *err) {
    if (flags & ~PK_INSTR_KNOWN_FLAGS)
        return pk_fail_at(err, PK_ERR_UNSUPPORTED, offset,
                          "unknown flags 0x%016" PRIx64 ": the file is damaged, or needs a newer profkit",
                          flags & ~PK_INSTR_KNOWN_FLAGS);
    return true;
}

bool pk_instr_check_addable(uint64_t flags, uint64_t other_flags, const char *others, struct pk_error *err) {
    static const struct {
        uint64_t flag;
        const char *with, *without;
    } differences[] = {
        {PK_INSTR_IR, "IR instrumentation", "front-end instrumentation"},
        {PK_INSTR_ENTRY_FIRST, "the entry counter first", "no entry counter"},
        {PK_INSTR_LOOP_ENTRIES, "counters on loop entries", "no counters on loop entries"},
        {PK_INSTR_BYTE_COVERAGE, "one-byte coverage marks", "full counters"},
    };
    for (size_t i = 0; i < PK_COUNT_OF(differences); i++) {
        if (!((flags ^ other_flags) & differences[i].flag)) continue;
        bool with = flags & differences[i].flag;
        return pk_fail(
            err, PK_ERR_INCOMPATIBLE,
            "it has %s, but %s have %s, so their counters mean different things; merge each kind by itself",
            with ? differences[i].with : differences[i].without, others,
            with ? differences[i].without : differences[i].with);
    }
    return true;
}

bool pk_read_binary_ids(struct pk_cursor section, bool may_lack_padding, pk_strs *ids,
                        struct pk_arena *arena) {
    while (pk_cursor_left(&section)) {
        uint64_t length = pk_cursor_u64(&section, "a binary id's length");
        if (length == 0) return pk_cursor_fail(&section, PK_ERR_MALFORMED, "damaged: a binary id is empty");
        const uint8_t *bytes = pk_cursor_take(&section, length, 1, "a binary id");
        if (!bytes) return false;
        size_t padding = -length % 8;
        // Without padding, the next id's length would start here, and that is never zero.
        bool padded =
            !may_lack_padding || (pk_cursor_left(&section) >= padding && (!padding || !bytes[length]));
        if (padded) pk_cursor_take(&section, padding, 1, "a binary id's padding");
        struct pk_str id = pk_arena_copy_str(arena, (struct pk_str){(const char *)bytes, length});
        if (!id.ptr || !pk_vec_push(ids, id)) return pk_fail_nomem(section.err);
    }
    return !section.failed;
}
