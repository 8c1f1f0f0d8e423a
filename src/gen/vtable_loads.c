/* Which types a virtual call sees, from sampled loads of vtables. Of the text of `perf report -D`, two kinds
 * of line matter:
 *
 *     ... PERF_RECORD_MMAP2 41/41: [0x55d0a000(0x2000) @ 0x1000 08:01 77 0]: r-xp /bin/app
 *     ... PERF_RECORD_SAMPLE(IP, 0x4002): 41/41: 0x55d0a1c4 period: 233 addr: 0x55d0cd58
 *
 * A binary is loaded in one piece, so the mapping of its code also places its data. */
#include "base/lines.h"
#include "gen/generator.h"

struct reader {
    pk_gen *gen;
    PK_VEC(struct pk_keyed) vtables; /* address, and index of the symbol */
    /* By process: its run-time addresses less the link-time ones. That is whole pages, and is stored plus
     * one. */
    struct pk_map slides;
    uint64_t last_slide; /* for forked children, which have no mappings of their own */
    uint64_t n_samples;
};

/* Moves `*rest` past the next `marker`. */
static bool skip_past(struct pk_str *rest, struct pk_str marker) {
    const char *found = memmem(rest->ptr, rest->len, marker.ptr, marker.len);
    if (found) *rest = pk_str_slice(*rest, (size_t)(found - rest->ptr) + marker.len, rest->len);
    return found != NULL;
}

static bool take_number(struct pk_str *rest, struct pk_str marker, uint64_t *value) {
    if (!skip_past(rest, marker)) return false;
    size_t len = 0;
    while (len < rest->len && !strchr(" /(]", rest->ptr[len])) len++;
    return pk_str_to_u64(pk_str_slice(*rest, 0, len), 0, value);
}

static struct pk_str file_name(struct pk_str path) {
    struct pk_str directory;
    pk_str_cut_last(path, '/', &directory, &path);
    return path;
}

static bool read_mapping(struct reader *r, struct pk_str rest) {
    const struct pk_object *elf = r->gen->program->object;
    uint64_t pid, start, offset;
    if (!take_number(&rest, PK_STR(" "), &pid)) return true;
    if (!take_number(&rest, PK_STR("["), &start)) return true;
    if (!take_number(&rest, PK_STR("@ "), &offset)) return true;
    if (!skip_past(&rest, PK_STR("]: r-x"))) return true;
    if (!pk_str_equal(file_name(rest), file_name(pk_str_of(elf->path)))) return true;
    for (const struct pk_segment *s = elf->segments; s < elf->segments + elf->n_segments; s++) {
        if (!s->is_executable || offset >= s->offset + s->file_size) continue;
        r->last_slide = start - offset - (s->address - s->offset);
        return pk_map_put(&r->slides, pid, r->last_slide | 1);
    }
    return true;
}

static bool read_sample(struct reader *r, struct pk_str rest) {
    pk_gen *gen = r->gen;
    uint64_t pid, ip, address;
    if (!take_number(&rest, PK_STR("): "), &pid)) return true;
    if (!take_number(&rest, PK_STR(": "), &ip)) return true;
    if (!take_number(&rest, PK_STR("addr: "), &address)) return true;
    r->n_samples++;
    if (r->vtables.count == 0) return true;
    uint64_t known = pk_map_get(&r->slides, pid), slide = known ? known - 1 : r->last_slide;
    size_t after = pk_keyed_seek(r->vtables.items, r->vtables.count, address - slide + 1);
    if (after == 0 || pid != pk_setting_or(gen->opts.pid, pid)) return true;
    uint64_t vtable = r->vtables.items[after - 1].value;
    const struct pk_symbol *symbol = &gen->program->symbols[vtable];
    if (address - slide - symbol->address >= symbol->size ||
        !pk_code_is_instruction(&gen->program->code, ip - slide))
        return true;
    uint64_t *count = pk_map_at(&gen->vtable_loads,
                                (uint64_t)pk_short_address(&gen->program->code, ip - slide) << 32 | vtable);
    if (count) ++*count;
    return count != NULL;
}

static bool find_vtables(struct reader *r) {
    const struct pk_program *program = r->gen->program;
    for (size_t i = 0; i < program->n_symbols; i++) {
        if (!pk_str_starts_with(program->symbols[i].name, PK_STR("_ZTV"))) continue;
        if (!pk_vec_push(&r->vtables, (struct pk_keyed){program->symbols[i].address, i})) return false;
    }
    return pk_sort_keyed(r->vtables.items, r->vtables.count);
}

static bool read_lines(struct reader *r, struct pk_lines *lines, struct pk_error *err) {
    if (!find_vtables(r)) return pk_fail_nomem(err);
    for (struct pk_str line; pk_lines_next(lines, &line);) {
        if (!pk_gen_may_go_on(r->gen, err)) return false;
        if (skip_past(&line, PK_STR("PERF_RECORD_MMAP2"))) {
            if (!read_mapping(r, line)) return pk_fail_nomem(err);
        } else if (skip_past(&line, PK_STR("PERF_RECORD_SAMPLE("))) {
            if (!read_sample(r, line)) return pk_fail_nomem(err);
        }
    }
    return true;
}

bool pk_gen_add_vtable_loads(pk_gen *gen, const char *path, struct pk_error *err) {
    struct reader r = {.gen = gen};
    struct pk_input in = {0};
    struct pk_lines lines;
    bool ok = pk_lines_open(&lines, &in, path, err);
    if (ok) ok = read_lines(&r, &lines, err);
    if (ok && r.n_samples == 0)
        ok =
            pk_fail(err, PK_ERR_FOREIGN,
                    "%s: holds no samples with data addresses; it must be the text of `perf report -D` for a "
                    "recording made with `perf record -d`",
                    path);
    if (ok && gen->vtable_loads.count == 0)
        pk_warn(gen->warner, PK_ERR_LOSS, "%s: none of the %s samples loads from a vtable of %s", path,
                pk_grouped(r.n_samples).text, gen->program->object->path);
    pk_input_deinit(&in);
    pk_vec_deinit(&r.vtables);
    pk_map_deinit(&r.slides);
    return ok;
}
