/* Reads the header, the summary, and the tables of names and contexts; binary.h has their layout. A table's
 * entries are looked up in the profile once, so that functions need only index an array. */
#include "base/parallel.h"
#include "sample/formats/binary.h"

enum {
    NAMES_PER_STEP = 4096,
    NAMES_PER_BATCH = 32,
    CONTEXTS_PER_BATCH = 512,
};

void pk_sample_bad_index(struct pk_cursor *c, uint64_t index, size_t n, const char *what) {
    pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: %s is entry %s of a table that has %s", what,
                        pk_grouped(index).text, pk_grouped(n).text);
}

void pk_sample_cursor_nomem(struct pk_cursor *c) {
    pk_cursor_set_error(c, PK_ERR_NOMEM, "out of memory");
}

void pk_sample_unknown_layout(struct pk_cursor *c, const char *what) {
    pk_cursor_set_error(c, PK_ERR_UNSUPPORTED,
                        "%s; if a newer LLVM wrote the file, convert it to text with that release", what);
}

/* The length of a table whose entries take a byte at least. */
static size_t read_length(struct pk_cursor *c, const char *what) {
    uint64_t n = pk_cursor_uleb(c, what);
    if (n > pk_cursor_left(c)) pk_cursor_overrun(c, n, 1, what);
    if (n > INT32_MAX / 2) pk_cursor_set_error(c, PK_ERR_LIMIT, "%s are more than 2^30", what);
    return c->failed ? 0 : (size_t)n;
}

void pk_sample_read_header(struct pk_cursor *c) {
    pk_cursor_uleb(c, "the signature");
    uint64_t version = pk_cursor_uleb(c, "the version");
    if (version < PK_SAMPLE_VERSION || version > PK_SAMPLE_NEWEST_VERSION)
        pk_cursor_set_error(c, PK_ERR_UNSUPPORTED,
                            "the format's version is %" PRIu64
                            ", and profkit reads only %d and %d; convert the "
                            "file to text with the tool that wrote it",
                            version, PK_SAMPLE_VERSION, PK_SAMPLE_NEWEST_VERSION);
}

void pk_sample_read_summary(struct pk_cursor *c, struct pk_sample_file *file) {
    const char *what = "the summary";
    struct pk_sample_summary *summary = &file->summary;
    summary->total = pk_cursor_uleb(c, what);
    summary->max_count = pk_cursor_uleb(c, what);
    summary->max_head = pk_cursor_uleb(c, what);
    summary->n_counts = pk_cursor_uleb(c, what);
    summary->n_functions = pk_cursor_uleb(c, what);
    size_t n_cutoffs = read_length(c, what);
    if (n_cutoffs > PK_SAMPLE_MAX_CUTOFFS)
        pk_cursor_set_error(c, PK_ERR_LIMIT, "the summary has %zu cutoffs; the limit is %d", n_cutoffs,
                            PK_SAMPLE_MAX_CUTOFFS);
    for (summary->n_cutoffs = 0; !c->failed && summary->n_cutoffs < n_cutoffs; summary->n_cutoffs++) {
        struct pk_cutoff *entry = &summary->cutoffs[summary->n_cutoffs];
        entry->cutoff = pk_cursor_uleb(c, what);
        entry->min_count = pk_cursor_uleb(c, what);
        entry->n_counts = pk_cursor_uleb(c, what);
    }
    file->has_summary = !c->failed;
}

uint32_t pk_sample_table_number(const struct pk_sample_tables *tables, size_t index) {
    struct pk_sample_stage *stage = tables->stage;
    uint32_t *number = &tables->numbers[index];
    if (*number != PK_NO_ID) return *number;
    if (tables->texts)
        return *number =
                   pk_sample_learn_name(stage, tables->texts[index], pk_fingerprint_of(tables->texts[index]));
    return *number = pk_sample_learn_md5(stage, tables->md5s[index]);
}

/* In batches, so that the cache misses of one batch overlap. */
static void find_known_texts(const struct pk_sample_tables *tables, size_t begin, size_t end) {
    const struct pk_fingerprint_table *known = &tables->stage->name_numbers;
    struct pk_fingerprint prints[NAMES_PER_BATCH];
    for (; begin < end; begin += NAMES_PER_BATCH) {
        size_t n = PK_MIN(end - begin, NAMES_PER_BATCH);
        for (size_t i = 0; i < n; i++) {
            prints[i] = pk_fingerprint_of(tables->texts[begin + i]);
            pk_fingerprint_prefetch(known, prints[i]);
        }
        for (size_t i = 0; i < n; i++) tables->numbers[begin + i] = pk_fingerprint_find(known, prints[i]);
    }
}

static void find_known_md5s(const struct pk_sample_tables *tables, size_t begin, size_t end) {
    enum {
        AHEAD = 16
    };
    const struct pk_map *known = &tables->stage->md5_numbers;
    for (size_t i = begin; i < end; i++) {
        if (i + AHEAD < end) __builtin_prefetch(&known->slots[pk_map_home(known, tables->md5s[i + AHEAD])]);
        tables->numbers[i] = (uint32_t)(pk_map_get(known, tables->md5s[i]) - 1);
    }
}

static void find_known_names(void *context, size_t step, unsigned worker) {
    (void)worker;
    const struct pk_sample_tables *tables = context;
    size_t begin = step * NAMES_PER_STEP, end = PK_MIN(begin + NAMES_PER_STEP, tables->n_names);
    if (tables->texts)
        find_known_texts(tables, begin, end);
    else if (tables->stage->md5_numbers.count)
        find_known_md5s(tables, begin, end);
}

/* Adds the names that the profile lacks, a batch at a time. */
static bool learn_texts(const struct pk_sample_tables *tables) {
    struct pk_sample_stage *stage = tables->stage;
    for (size_t next = 0; next < tables->n_names;) {
        struct pk_fingerprint prints[NAMES_PER_BATCH];
        size_t indexes[NAMES_PER_BATCH], n = 0;
        for (; next < tables->n_names && n < NAMES_PER_BATCH; next++) {
            indexes[n] = next;
            n += tables->numbers[next] == PK_NO_ID;
        }
        for (size_t i = 0; i < n; i++) {
            prints[i] = pk_fingerprint_of(tables->texts[indexes[i]]);
            pk_fingerprint_prefetch(&stage->name_numbers, prints[i]);
        }
        for (size_t i = 0; i < n; i++) {
            tables->numbers[indexes[i]] = pk_sample_learn_name(stage, tables->texts[indexes[i]], prints[i]);
            if (tables->numbers[indexes[i]] == PK_NO_ID) return false;
        }
    }
    return true;
}

static bool learn_md5s(const struct pk_sample_tables *tables) {
    for (size_t i = 0; i < tables->n_names; i++)
        if (tables->numbers[i] == PK_NO_ID && pk_sample_table_number(tables, i) == PK_NO_ID) return false;
    return true;
}

static bool number_names(struct pk_sample_tables *tables) {
    memset(tables->numbers, 0xff, tables->n_names * sizeof *tables->numbers);
    if (pk_sample_is_selecting(tables->stage)) return true;
    if (tables->stage->profile->names.strings.count)
        pk_parallel_for(tables->stage->n_workers, (tables->n_names + NAMES_PER_STEP - 1) / NAMES_PER_STEP,
                        find_known_names, tables);
    return tables->texts ? learn_texts(tables) : learn_md5s(tables);
}

static size_t read_indexed_length(struct pk_cursor *c, const char *what) {
    size_t n_names = 0;
    for (int span = 0; span < 3; span++) n_names += read_length(c, what);
    if (pk_cursor_left(c) != n_names * sizeof(uint64_t))
        pk_sample_unknown_layout(c, "the three counts of MD5s do not fit the size of the section");
    return c->failed ? 0 : n_names;
}

void pk_sample_read_names(struct pk_cursor *c, enum pk_name_encoding encoding,
                          struct pk_sample_tables *tables) {
    const char *what = "the names";
    struct pk_arena *arena = &tables->stage->tables;
    size_t n_names =
        encoding == PK_NAMES_AS_INDEXED_MD5 ? read_indexed_length(c, what) : read_length(c, what);
    tables->n_names = 0;
    tables->has_base = NULL;
    tables->first_piece = tables->stage->pieces.count;
    tables->texts = encoding == PK_NAMES_AS_TEXT ? pk_arena_array(arena, struct pk_str, n_names) : NULL;
    tables->md5s = encoding == PK_NAMES_AS_TEXT ? NULL : pk_arena_array(arena, uint64_t, n_names);
    tables->numbers = pk_arena_array(arena, uint32_t, n_names);
    if (!tables->numbers || (!tables->texts && !tables->md5s)) {
        pk_sample_cursor_nomem(c);
        return;
    }
    for (size_t i = 0; i < n_names && !c->failed; i++) {
        if (tables->texts)
            tables->texts[i] = pk_cursor_cstring(c, what);
        else
            tables->md5s[i] =
                encoding == PK_NAMES_AS_ULEB_MD5 ? pk_cursor_uleb(c, what) : pk_cursor_u64(c, what);
    }
    if (c->failed) return;
    tables->n_names = n_names;
    if (!number_names(tables)) pk_sample_cursor_nomem(c);
}

static bool is_wanted_name(const struct pk_sample_tables *tables, size_t index) {
    return tables->texts ? pk_sample_is_wanted(tables->stage, tables->texts[index])
                         : pk_sample_is_wanted_md5(tables->stage, tables->md5s[index]);
}

bool pk_sample_table_is_wanted(const struct pk_sample_tables *tables, size_t index) {
    if (!pk_sample_is_selecting(tables->stage)) return true;
    return tables->has_contexts ? tables->contexts[index] != NULL : is_wanted_name(tables, index);
}

/* The context read last. The table is sorted, so the next one shares most of its frames. */
struct path {
    size_t n_frames, n_placed; /* the first `n_placed` have their `step` */
    size_t start;              /* the position of its first frame in the table */
    struct frame {
        size_t name_index;
        uint64_t site, call; /* where the frame before calls it, and where it calls the next */
        size_t end;          /* of its bytes, from `start` */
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
            bool is_wanted = i ? frame[-1].is_wanted : !pk_sample_is_selecting(tables->stage);
            *frame = (struct frame){
                .name_index = index, .site = site, .is_wanted = is_wanted || is_wanted_name(tables, index)};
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

/* Reads up to CONTEXTS_PER_BATCH entries of the table, and finds them in the trie together. */
static void read_batch(struct pk_cursor *c, const struct pk_sample_tables *tables, struct path *path,
                       struct pk_sample_context **contexts, size_t n_contexts) {
    uint32_t last_steps[CONTEXTS_PER_BATCH];
    path->steps.count = path->n_placed = 0;
    for (size_t i = 0; i < n_contexts; i++) {
        read_path(c, tables, path);
        if (c->failed) return;
        bool is_wanted = path->frames[path->n_frames - 1].is_wanted;
        last_steps[i] = is_wanted ? add_steps(tables, path) : PK_NO_ID;
        if (is_wanted && last_steps[i] == PK_NO_ID) pk_sample_cursor_nomem(c);
    }
    if (!pk_sample_follow_steps(tables->stage->profile, path->steps.items, path->steps.count))
        pk_sample_cursor_nomem(c);
    for (size_t i = 0; i < n_contexts; i++)
        if (last_steps[i] != PK_NO_ID) contexts[i] = path->steps.items[last_steps[i]].context;
}

static bool start_contexts(struct pk_cursor *c, struct pk_sample_tables *tables, size_t n_contexts) {
    tables->contexts = pk_arena_array(&tables->stage->tables, struct pk_sample_context *, n_contexts);
    tables->n_contexts = tables->contexts ? n_contexts : 0;
    if (!tables->contexts) pk_sample_cursor_nomem(c);
    return !c->failed;
}

void pk_sample_read_contexts(struct pk_cursor *c, struct pk_sample_tables *tables) {
    if (!start_contexts(c, tables, read_length(c, "the contexts")) || tables->n_contexts == 0) return;
    struct path *path = pk_arena_array(&tables->stage->tables, struct path, 1);
    if (!path) {
        pk_sample_cursor_nomem(c);
        return;
    }
    for (size_t i = 0; i < tables->n_contexts && !c->failed; i += CONTEXTS_PER_BATCH)
        read_batch(c, tables, path, tables->contexts + i, PK_MIN(tables->n_contexts - i, CONTEXTS_PER_BATCH));
    pk_vec_deinit(&path->steps);
}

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

void pk_sample_contexts_from_names(struct pk_cursor *c, struct pk_sample_tables *tables) {
    if (!tables->texts) {
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: the file has contexts, but no table of them");
        return;
    }
    if (!start_contexts(c, tables, tables->n_names)) return;
    for (size_t i = 0; i < tables->n_names && !c->failed; i++)
        tables->contexts[i] = spelled_context(c, tables->stage->profile, tables->texts[i]);
}
