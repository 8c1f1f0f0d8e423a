/* Reads the table of contexts; binary.h has its layout. The survey finds by their fingerprints those that
 * earlier inputs had. Learning reads the others again, and follows them down the trie. */
#include "sample/formats/binary.h"

enum {
    CONTEXTS_PER_BATCH = 512
};

struct pk_sample_context_entry {
    size_t position;             /* in the section */
    struct pk_fingerprint print; /* unless functions are selected */
};

/* The context read last. The table is sorted, so the next one shares most of its frames. */
struct path {
    size_t n_frames, n_placed; /* the first `n_placed` have their `print` or `step` */
    size_t start;              /* the position of its first frame in the table */
    struct frame {
        size_t name_index;
        uint64_t site, call; /* where the frame before calls it, and where it calls the next */
        size_t end;          /* of its bytes, from `start` */
        struct pk_fingerprint print;
        uint32_t step;
        bool is_wanted; /* it or a caller is */
    } frames[PK_SAMPLE_MAX_DEPTH];
    PK_VEC(struct pk_sample_step) steps; /* of the contexts that are yet to be found in the trie */
};

/* Passes over the frames, at most `n_frames`, whose bytes are those of the context before. Returns how many.
 */
static size_t skip_shared_frames(struct pk_cursor *c, const struct path *path, size_t n_frames) {
    size_t n_shared = PK_MIN(n_frames, path->n_frames), n_equal_bytes = 0;
    if (n_shared == 0) return 0;
    const uint8_t *before = c->bytes + path->start, *now = c->bytes + c->pos;
    while (n_equal_bytes < path->frames[n_shared - 1].end && n_equal_bytes + 8 <= pk_cursor_left(c)) {
        uint64_t difference = pk_load_le64(before + n_equal_bytes) ^ pk_load_le64(now + n_equal_bytes);
        n_equal_bytes += difference ? (size_t)__builtin_ctzll(difference) / 8 : 8;
        if (difference) break;
    }
    while (n_shared && path->frames[n_shared - 1].end > n_equal_bytes) n_shared--;
    if (n_shared) c->pos += path->frames[n_shared - 1].end;
    return n_shared;
}

static void read_path(struct pk_cursor *c, const struct pk_sample_tables *tables, struct path *path) {
    uint64_t n_frames = pk_cursor_uleb(c, "a context");
    if (n_frames == 0) pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: a context has no frames");
    if (c->failed || !pk_sample_check_depth(c, n_frames)) return;
    size_t start = c->pos;
    for (size_t i = skip_shared_frames(c, path, (size_t)n_frames); i < n_frames; i++) {
        size_t index = pk_sample_read_index(c, tables->n_names, "a frame's name");
        if (c->failed) return;
        struct frame *frame = &path->frames[i];
        uint64_t site = i ? frame[-1].call : 0;
        if (i >= path->n_frames || frame->name_index != index || frame->site != site) {
            bool is_wanted = i ? frame[-1].is_wanted : !pk_sample_is_selecting(tables->input->stage);
            *frame = (struct frame){.name_index = index,
                                    .site = site,
                                    .is_wanted = is_wanted || pk_sample_is_wanted_name(tables, index)};
            path->n_frames = i + 1;
            path->n_placed = PK_MIN(path->n_placed, i);
        }
        frame->call = pk_sample_read_site(c, UINT32_MAX);
        frame->end = c->pos - start;
    }
    path->start = start;
    path->n_frames = (size_t)n_frames;
    path->n_placed = PK_MIN(path->n_placed, path->n_frames);
}

static bool start_contexts(struct pk_cursor *c, struct pk_sample_tables *tables, size_t n_contexts) {
    tables->contexts = pk_arena_array(&tables->input->tables, uint32_t, n_contexts);
    tables->n_contexts = tables->contexts ? n_contexts : 0;
    if (tables->contexts)
        memset(tables->contexts, 0xff, n_contexts * sizeof *tables->contexts);
    else
        pk_sample_cursor_nomem(c);
    return !c->failed;
}

/* NULL, and the cursor fails, when memory is out. The frames are many, and need no clearing. */
static struct path *open_path(struct pk_cursor *c) {
    struct path *path = malloc(sizeof *path);
    if (!path) {
        pk_sample_cursor_nomem(c);
        return NULL;
    }
    path->n_frames = path->n_placed = 0;
    memset(&path->steps, 0, sizeof path->steps);
    return path;
}

static struct pk_fingerprint print_of(const struct pk_sample_tables *tables, struct path *path) {
    for (; path->n_placed < path->n_frames; path->n_placed++) {
        struct frame *frame = &path->frames[path->n_placed];
        struct pk_fingerprint callers = path->n_placed ? frame[-1].print : (struct pk_fingerprint){0};
        frame->print = pk_fingerprint_of_call(callers, frame->site, tables->prints[frame->name_index]);
    }
    return path->frames[path->n_frames - 1].print;
}

/* Reads up to CONTEXTS_PER_BATCH entries of the table, and looks them up together. */
static void read_batch(struct pk_cursor *c, const struct pk_sample_tables *tables, struct path *path,
                       size_t first, size_t n) {
    const struct pk_sample_stage *stage = tables->input->stage;
    bool is_selecting = pk_sample_is_selecting(stage);
    struct pk_fingerprint prints[CONTEXTS_PER_BATCH];
    for (size_t i = 0; i < n; i++) {
        struct pk_sample_context_entry *entry = &tables->context_entries[first + i];
        entry->position = c->pos;
        read_path(c, tables, path);
        if (c->failed) return;
        if (!is_selecting) entry->print = prints[i] = print_of(tables, path);
        if (!path->frames[path->n_frames - 1].is_wanted) tables->contexts[first + i] = 0;
    }
    if (!is_selecting) pk_fingerprint_find_all(&stage->context_numbers, prints, n, tables->contexts + first);
}

void pk_sample_read_contexts(struct pk_cursor *c, struct pk_sample_tables *tables) {
    size_t n = pk_sample_read_length(c, "the contexts");
    if (!start_contexts(c, tables, n) || n == 0) return;
    tables->context_entries = pk_arena_array(&tables->input->tables, struct pk_sample_context_entry, n);
    if (!tables->context_entries) pk_sample_cursor_nomem(c);
    struct path *path = open_path(c);
    for (size_t i = 0; i < n && !c->failed; i += CONTEXTS_PER_BATCH)
        read_batch(c, tables, path, i, PK_MIN(n - i, CONTEXTS_PER_BATCH));
    free(path);
}

/* Returns the step of the last frame. PK_NO_ID when memory is out. */
static uint32_t add_steps(const struct pk_sample_tables *tables, struct path *path) {
    for (; path->n_placed < path->n_frames; path->n_placed++) {
        struct frame *frame = &path->frames[path->n_placed];
        frame->step = (uint32_t)path->steps.count;
        struct pk_sample_step step = {.site = frame->site,
                                      .name = pk_sample_table_number(tables, frame->name_index),
                                      .caller = path->n_placed ? frame[-1].step : PK_NO_ID};
        if (!pk_vec_push(&path->steps, step)) return PK_NO_ID;
    }
    return path->frames[path->n_frames - 1].step;
}

/* Finds up to CONTEXTS_PER_BATCH of the unknown contexts from `*next` on in the trie together. False when
 * memory is out. */
static bool learn_batch(struct pk_cursor *c, const struct pk_sample_tables *tables, struct path *path,
                        size_t *next) {
    struct pk_sample_stage *stage = tables->input->stage;
    uint32_t indexes[CONTEXTS_PER_BATCH], last_steps[CONTEXTS_PER_BATCH];
    size_t n = 0;
    path->steps.count = path->n_placed = 0;
    for (; *next < tables->n_contexts && n < CONTEXTS_PER_BATCH; ++*next) {
        if (tables->contexts[*next] != PK_NO_ID) continue;
        const struct pk_sample_context_entry *entry = &tables->context_entries[*next];
        pk_fingerprint_prefetch(&stage->context_numbers, entry->print);
        c->pos = entry->position;
        read_path(c, tables, path);
        indexes[n] = (uint32_t)*next;
        last_steps[n] = add_steps(tables, path);
        if (last_steps[n++] == PK_NO_ID) return false;
    }
    if (!pk_sample_follow_steps(stage->profile, path->steps.items, path->steps.count)) return false;
    for (size_t i = 0; i < n; i++) {
        uint32_t number = tables->contexts[indexes[i]] = path->steps.items[last_steps[i]].context->number;
        if (pk_sample_is_selecting(stage)) continue;
        if (!pk_fingerprint_put(&stage->context_numbers, tables->context_entries[indexes[i]].print, number))
            return false;
    }
    return true;
}

void pk_sample_learn_contexts(struct pk_cursor *c, const struct pk_sample_tables *tables) {
    struct pk_sample_stage *stage = tables->input->stage;
    struct path *path = tables->n_contexts ? open_path(c) : NULL;
    if (!path) return;
    bool ok =
        pk_sample_is_selecting(stage) || pk_fingerprint_reserve(&stage->context_numbers, tables->n_contexts);
    for (size_t next = 0; ok && next < tables->n_contexts;) ok = learn_batch(c, tables, path, &next);
    if (!ok) pk_sample_cursor_nomem(c);
    pk_vec_deinit(&path->steps);
    free(path);
}

/* ---- Contexts that are spelled out ---- */

static struct pk_sample_context *spelled_context(struct pk_cursor *c, pk_sample_profile *profile,
                                                 struct pk_str text) {
    if (text.len > 2 && text.ptr[0] == '[' && text.ptr[text.len - 1] == ']')
        text = pk_str_slice(text, 1, text.len - 1);
    struct pk_sample_context *context = profile->root;
    struct pk_str name;
    for (uint64_t site = 0, call; context && pk_sample_next_frame(&text, &name, &call); site = call) {
        if (!pk_sample_check_depth(c, context->depth + 1)) return NULL;
        context = pk_sample_child(profile, context, site, pk_sample_intern(profile, name));
    }
    if (!context) pk_sample_cursor_nomem(c);
    if (context == profile->root)
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: a context has no frames");
    return context;
}

void pk_sample_expect_spelled_contexts(struct pk_cursor *c, struct pk_sample_tables *tables) {
    if (tables->texts)
        start_contexts(c, tables, tables->n_names);
    else
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: the file has contexts, but no table of them");
}

void pk_sample_learn_spelled_contexts(struct pk_cursor *c, const struct pk_sample_tables *tables) {
    for (size_t i = 0; i < tables->n_names; i++) {
        const struct pk_sample_context *context =
            spelled_context(c, tables->input->stage->profile, tables->texts[i]);
        if (c->failed) return;
        tables->contexts[i] = context->number;
    }
}
