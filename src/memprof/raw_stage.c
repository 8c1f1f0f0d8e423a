/* From the addresses of a run to frames and functions.
 *
 * Each address becomes a site: the frames that the binary gives for it. Addresses outside the binary, and
 * those for which it gives none, are left out of their stacks. An allocation then goes to the function of its
 * first frame and to those that it is inlined into; every other frame is a call in its function. */
#include "memprof/raw.h"

struct site_frame {
    uint64_t guid;
    size_t listed_in; /* the latest run in which the site was staged as a call of this function */
};

struct site {
    uint32_t stack;
    uint32_t depth;          /* 0 if it is left out */
    const uint32_t *numbers; /* of its frames */
    struct site_frame *frames;
    size_t listed_in; /* the same, for all of them */
};

struct pk_heap_symbolizer {
    struct pk_heap_binary binary;
    struct pk_map site_by_address;
    struct pk_map name_by_guid; /* pointers to pk_str */
    struct pk_map guid_by_name; /* by the name's address, to spare hashing it again */
    size_t n_runs;
    struct pk_arena arena;

    /* For one run. */
    PK_VEC(struct pk_heap_segment) segments; /* the binary's own */
    PK_VEC(uint64_t) addresses;
    PK_VEC(struct site *) sites;
    PK_VEC(uint32_t) numbers;
    PK_VEC(struct pk_heap_entry) calls;
};

struct pk_heap_symbolizer *pk_heap_symbolizer_new(const struct pk_heap_binary *binary) {
    struct pk_heap_symbolizer *s = calloc(1, sizeof *s);
    if (s)
        s->binary = *binary;
    else
        binary->close(binary->context);
    return s;
}

void pk_heap_symbolizer_close(struct pk_heap_symbolizer *s) {
    if (!s) return;
    s->binary.close(s->binary.context);
    pk_map_deinit(&s->site_by_address);
    pk_map_deinit(&s->name_by_guid);
    pk_map_deinit(&s->guid_by_name);
    pk_arena_deinit(&s->arena);
    pk_vec_deinit(&s->segments);
    pk_vec_deinit(&s->addresses);
    pk_vec_deinit(&s->sites);
    pk_vec_deinit(&s->numbers);
    pk_vec_deinit(&s->calls);
    free(s);
}

struct pk_str pk_heap_symbolizer_name(const struct pk_heap_symbolizer *s, uint64_t guid) {
    const struct pk_str *name = (const struct pk_str *)(uintptr_t)pk_map_get(&s->name_by_guid, guid);
    return name ? *name : PK_STR("");
}

/* False when memory is out, here and in the next. */
static bool find_guid(struct pk_heap_symbolizer *s, struct pk_str linkage_name, uint64_t *guid) {
    *guid = pk_map_get(&s->guid_by_name, (uintptr_t)linkage_name.ptr);
    if (*guid) return true;
    struct pk_str name = pk_heap_canonical_name(linkage_name);
    *guid = pk_name_hash(name);
    const struct pk_str *kept = pk_arena_copy(&s->arena, &name, 1, sizeof name);
    if (!kept || !pk_map_put(&s->name_by_guid, *guid, (uintptr_t)kept)) return false;
    if (*guid == 0) return true; // a map cannot hold that value
    return pk_map_put(&s->guid_by_name, (uintptr_t)linkage_name.ptr, *guid);
}

static bool fill_site(pk_memprof *profile, struct site *site, const struct pk_heap_place *places,
                      size_t depth) {
    if (depth == 0) return true;
    struct pk_heap_symbolizer *s = profile->symbolizer;
    uint32_t *numbers = pk_arena_array(&s->arena, uint32_t, depth);
    site->frames = pk_arena_array(&s->arena, struct site_frame, depth);
    if (!numbers || !site->frames) return false;
    for (size_t i = 0; i < depth; i++) {
        if (!find_guid(s, places[i].function, &site->frames[i].guid)) return false;
        struct pk_heap_frame frame = {site->frames[i].guid, places[i].line_offset, places[i].column,
                                      i + 1 < depth};
        numbers[i] = pk_heap_intern_frame(profile, frame);
        if (numbers[i] == PK_NO_ID) return false;
    }
    site->numbers = numbers;
    site->depth = (uint32_t)depth;
    site->stack = pk_heap_intern_stack(profile, numbers, depth);
    return site->stack != PK_NO_ID;
}

static bool add_site(pk_memprof *profile, uint64_t address, struct site **site, struct pk_error *err) {
    struct pk_heap_symbolizer *s = profile->symbolizer;
    const struct pk_heap_place *places = NULL;
    size_t depth;
    if (!s->binary.look_up(s->binary.context, address, &places, &depth, err)) return false;
    *site = pk_arena_array(&s->arena, struct site, 1);
    if (!*site || !fill_site(profile, *site, places, depth)) return pk_fail_nomem(err);
    return pk_map_put(&s->site_by_address, address, (uintptr_t)*site) || pk_fail_nomem(err);
}

/* Turns the address of a call in the process into the binary's own. */
static bool find_link_address(const struct pk_heap_symbolizer *s, uint64_t *address) {
    for (size_t i = 0; i < s->segments.count; i++) {
        const struct pk_heap_segment *segment = &s->segments.items[i];
        if (*address <= segment->start || *address > segment->end) continue;
        *address -= segment->bias;
        return true;
    }
    return false;
}

/* In a large program, each lookup misses the cache twice. Starting them all first lets the misses overlap. */
static bool look_up_sites(pk_memprof *profile, const struct pk_raw_stack *stack, struct pk_error *err) {
    struct pk_heap_symbolizer *s = profile->symbolizer;
    const struct pk_map *known = &s->site_by_address;
    s->addresses.count = 0;
    if (!pk_vec_reserve(&s->addresses, stack->depth) || !pk_vec_reserve(&s->sites, stack->depth))
        return pk_fail_nomem(err);
    for (size_t i = 0; i < stack->depth; i++) {
        uint64_t address = pk_load_le64(stack->addresses + 8 * i);
        if (!find_link_address(s, &address)) continue;
        s->addresses.items[s->addresses.count++] = address;
        pk_map_prefetch(known, address);
    }
    for (size_t i = 0; i < s->addresses.count; i++) {
        struct site *site = (struct site *)(uintptr_t)pk_map_get(known, s->addresses.items[i]);
        if (!site && !add_site(profile, s->addresses.items[i], &site, err)) return false;
        __builtin_prefetch(site);
        __builtin_prefetch(site + 1); // its frames
        s->sites.items[i] = site;
    }
    return true;
}

/* Fills the symbolizer's `sites`, and its `numbers` with all their frames. */
static bool find_sites(pk_memprof *profile, const struct pk_raw_stack *stack, struct pk_error *err) {
    struct pk_heap_symbolizer *s = profile->symbolizer;
    s->sites.count = s->numbers.count = 0;
    if (!look_up_sites(profile, stack, err)) return false;
    for (size_t i = 0; i < s->addresses.count; i++) {
        struct site *site = s->sites.items[i];
        if (site->depth == 0) continue;
        if (s->numbers.count + site->depth > PK_HEAP_MAX_DEPTH)
            return pk_fail(err, PK_ERR_LIMIT, "a call stack has more than %d frames", PK_HEAP_MAX_DEPTH);
        if (!pk_vec_reserve(&s->numbers, site->depth)) return pk_fail_nomem(err);
        for (uint32_t f = 0; f < site->depth; f++) s->numbers.items[s->numbers.count++] = site->numbers[f];
        s->sites.items[s->sites.count++] = site;
    }
    return true;
}

/* A site is a call of each function in its frames from `first` on, once in a run. False when memory is
 * out. */
static bool list_calls(struct pk_heap_symbolizer *s, struct site *site, size_t first) {
    if (site->listed_in == s->n_runs) return true;
    if (first == 0) site->listed_in = s->n_runs;
    for (size_t i = first; i < site->depth; i++) {
        if (site->frames[i].listed_in == s->n_runs) continue;
        struct pk_heap_entry call = {
            .guid = site->frames[i].guid, .call.stack = site->stack, .is_call = true};
        if (!pk_vec_push(&s->calls, call)) return false;
        for (size_t same = 0; same < site->depth; same++)
            if (site->frames[same].guid == call.guid) site->frames[same].listed_in = s->n_runs;
    }
    return true;
}

static bool stage_context(pk_memprof *profile, const struct pk_heap_stats *stats, struct pk_error *err) {
    struct pk_heap_symbolizer *s = profile->symbolizer;
    struct pk_heap_entry allocation = {
        .call.stack = pk_heap_intern_stack(profile, s->numbers.items, s->numbers.count), .stats = stats};
    for (size_t i = 0; i < s->sites.items[0]->depth; i++) {
        allocation.guid = s->sites.items[0]->frames[i].guid;
        if (!pk_heap_stage_entry(profile, allocation, err)) return false;
    }
    for (size_t i = 0; i < s->sites.count; i++)
        if (!list_calls(s, s->sites.items[i], i == 0)) return pk_fail_nomem(err);
    return true;
}

/* The first segment is the program's. */
static struct pk_heap_id_text program_id(const struct pk_heap_run *run) {
    return pk_heap_id_text(run->segments.count ? run->segments.items[0].build_id : PK_STR(""));
}

static bool choose_segments(struct pk_heap_symbolizer *s, const struct pk_heap_run *run,
                            struct pk_error *err) {
    const struct pk_heap_binary *binary = &s->binary;
    s->segments.count = 0;
    if (!run->has_build_ids && !binary->has_fixed_address)
        return pk_fail(
            err, PK_ERR_UNSUPPORTED,
            "a profile from clang 16 or older does not say where %s was loaded; link it with -no-pie",
            binary->path);
    if (!run->has_build_ids)
        return pk_vec_push(&s->segments, (struct pk_heap_segment){.end = UINT64_MAX}) || pk_fail_nomem(err);
    if (binary->build_id.len == 0)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s has no build id to find its code in the profile by; link it with -Wl,--build-id",
                       binary->path);
    for (size_t i = 0; i < run->segments.count; i++)
        if (pk_str_equal(run->segments.items[i].build_id, binary->build_id) &&
            !pk_vec_push(&s->segments, run->segments.items[i]))
            return pk_fail_nomem(err);
    if (s->segments.count) return true;
    return pk_fail(
        err, PK_ERR_INCOMPATIBLE,
        "not a profile of %s: it was written by build id %s, but that file has %s; give the program "
        "that wrote it",
        binary->path, program_id(run).text, pk_heap_id_text(binary->build_id).text);
}

static bool stage_contexts(pk_memprof *profile, struct pk_heap_run *run, struct pk_error *err) {
    struct pk_heap_symbolizer *s = profile->symbolizer;
    for (size_t i = 0; i < run->contexts.count; i++) {
        const struct pk_raw_context *context = &run->contexts.items[i];
        if (i + 2 < run->contexts.count)
            for (size_t at = 0; at < context[2].stack.depth; at += 8)
                __builtin_prefetch(context[2].stack.addresses + 8 * at);
        if (!context->stack.addresses)
            return pk_fail_at(err, PK_ERR_MALFORMED, context->offset,
                              "damaged: the call stack of these statistics is missing");
        if (!find_sites(profile, &context->stack, err)) return false;
        if (s->sites.count == 0) continue;
        run->n_stacks_in_binary++;
        if (!stage_context(profile, context->stats, err)) return false;
    }
    if (run->n_stacks_in_binary) return true;
    return pk_fail(err, PK_ERR_INCOMPATIBLE,
                   "none of its %s allocation stacks passes through code of %s that has debug information; "
                   "build with -g -fno-omit-frame-pointer",
                   pk_grouped(run->contexts.count).text, s->binary.path);
}

bool pk_heap_stage_run(pk_memprof *profile, struct pk_heap_run *run, struct pk_error *err) {
    struct pk_heap_symbolizer *s = profile->symbolizer;
    if (!s)
        return pk_fail(
            err, PK_ERR_ARGUMENT,
            "a raw MemProf profile holds only addresses; name the program that wrote it (build id %s) "
            "as the profiled binary",
            program_id(run).text);
    if (!choose_segments(s, run, err)) return false;
    s->n_runs++;
    s->calls.count = 0;
    profile->stage.compiler_fields = run->n_fields;
    profile->stage.fields = PK_HEAP_FIRST_FIELDS(run->n_fields);
    if (!stage_contexts(profile, run, err)) return false;
    pk_arena_adopt(&profile->arena, &run->arena);
    // Functions that allocate come first, which gives LLVM's bytes.
    for (size_t i = 0; i < s->calls.count; i++)
        if (!pk_heap_stage_entry(profile, s->calls.items[i], err)) return false;
    return true;
}
