/* The lifetime of a heap profile, its part in a merge, and the choice of the version to write. */
#include "memprof/memprof.h"

#include "memprof/listing.h"
#include "memprof/raw.h"
#include "memprof/section.h"
#include "memprof/yaml.h"

/* What LLVM's releases read and write, from each listed one on. */
static const struct release {
    unsigned number, oldest_version, newest_version, usual_version, n_fields;
    uint32_t needed_fields;
} releases[] = {
    {15, 0, 0, 0, PK_HEAP_FIELDS_OF_LLVM_15, PK_HEAP_OLD_HOTNESS_FIELDS},
    {16, 0, 0, 0, PK_HEAP_FIELDS_OF_LLVM_16, PK_HEAP_OLD_HOTNESS_FIELDS},
    {17, 0, 0, 0, PK_HEAP_FIELDS_OF_LLVM_16, PK_HEAP_HOTNESS_FIELDS},
    {19, 0, 3, 0, PK_HEAP_FIELDS, PK_HEAP_HOTNESS_FIELDS},
    {20, 2, 3, 3, PK_HEAP_FIELDS, PK_HEAP_HOTNESS_FIELDS},
    {21, 2, 4, 3, PK_HEAP_FIELDS, PK_HEAP_HOTNESS_FIELDS},
};

/* With no release named, the inputs tell how old their compiler is. Only LLVM 19 reads version 1. */
static struct release inferred_release(const pk_memprof *profile) {
    bool is_version_0 = !profile->opts.version.is_set || profile->opts.version.value == 0;
    unsigned n_fields = is_version_0 ? profile->compiler_fields : PK_HEAP_FIELDS;
    return (struct release){
        .newest_version = PK_HEAP_NEWEST,
        .usual_version = n_fields < PK_HEAP_FIELDS ? 0 : PK_HEAP_STACK_TREE,
        .n_fields = n_fields,
        .needed_fields =
            n_fields == PK_HEAP_FIELDS_OF_LLVM_15 ? PK_HEAP_OLD_HOTNESS_FIELDS : PK_HEAP_HOTNESS_FIELDS,
    };
}

/* Only a caller who names the version can have callees and data accesses left out. */
static bool choose_version(const pk_memprof *profile, const struct release *release, unsigned llvm_release,
                           unsigned *version, struct pk_error *err) {
    *version = release->usual_version;
    if (profile->opts.version.is_set) {
        *version = (unsigned)profile->opts.version.value;
    } else if (profile->has_callees || !pk_data_access_is_empty(&profile->data)) {
        *version = PK_HEAP_CALLEES;
        if (release->newest_version < PK_HEAP_CALLEES)
            return pk_fail(
                err, PK_ERR_UNSUPPORTED,
                "LLVM %u cannot hold the callees or data accesses of a heap profile, which would be lost; "
                "write for LLVM 21 or later, "
                "or name a MemProf version to leave them out",
                llvm_release);
    }
    if (*version >= release->oldest_version && *version <= release->newest_version) return true;
    return pk_fail(err, PK_ERR_UNSUPPORTED, "LLVM %u reads MemProf versions %u to %u, and not %u",
                   llvm_release, release->oldest_version, release->newest_version, *version);
}

static bool choose_format(const pk_memprof *profile, unsigned llvm_release, struct pk_heap_format *format,
                          struct pk_error *err) {
    if (llvm_release && llvm_release < releases[0].number)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "LLVM %u cannot hold a heap profile, which would be lost; write for LLVM %u or later",
                       llvm_release, releases[0].number);
    struct release release = inferred_release(profile);
    for (size_t i = 0; i < PK_COUNT_OF(releases); i++)
        if (llvm_release >= releases[i].number) release = releases[i];
    unsigned version;
    if (!choose_version(profile, &release, llvm_release, &version, err)) return false;

    // Zeros in place of these would make allocations look cold.
    uint32_t missing = release.needed_fields & ~profile->fields;
    if (missing)
        return pk_fail(
            err, PK_ERR_UNSUPPORTED,
            "the compiler would need the statistic %s, which an input lacks; merge the raw profiles "
            "of each compiler by themselves, and for its own release",
            pk_heap_fields[__builtin_ctz(missing)].name);
    bool is_full = profile->opts.full_schema || version < PK_HEAP_STACK_TABLE;
    *format = (struct pk_heap_format){version, is_full ? PK_HEAP_FIRST_FIELDS(release.n_fields)
                                                       : PK_HEAP_HOTNESS_FIELDS};
    return true;
}

bool pk_heap_choose_version(const pk_memprof *profile, unsigned llvm_release, unsigned *version,
                            struct pk_error *err) {
    struct pk_heap_format format;
    if (!choose_format(profile, llvm_release, &format, err)) return false;
    *version = format.version;
    return true;
}

void pk_heap_write(const pk_memprof *profile, unsigned llvm_release, uint64_t offset, struct pk_buffer *out) {
    struct pk_heap_format format;
    struct pk_error reported_earlier;
    if (choose_format(profile, llvm_release, &format, &reported_earlier))
        pk_heap_section_write(profile, format, offset, out);
}

bool pk_heap_has_inputs(const pk_memprof *profile) {
    return profile->n_inputs > 0;
}

struct pk_heap_run *pk_heap_run_open(struct pk_input *in, struct pk_error *err) {
    struct pk_heap_run *run = calloc(1, sizeof *run);
    if (!run) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    run->input = *in;
    *in = (struct pk_input){0};
    if (pk_heap_run_read(run, &run->input, err)) return run;
    pk_heap_run_close(run);
    return NULL;
}

void pk_heap_run_close(struct pk_heap_run *run) {
    if (run) pk_heap_run_deinit(run);
    free(run);
}

bool pk_heap_read_run(pk_memprof *profile, struct pk_heap_run *run, struct pk_error *err) {
    pk_heap_begin_input(profile);
    return pk_heap_stage_run(profile, run, err);
}

bool pk_heap_read(pk_memprof *profile, struct pk_input *in, enum pk_filetype type, uint64_t section_offset,
                  unsigned n_threads, struct pk_error *err) {
    pk_heap_begin_input(profile);
    if (type == PK_FILE_INSTR_INDEXED) return pk_heap_section_read(profile, in, section_offset, err);
    return pk_heap_yaml_read(profile, in, n_threads, err);
}

bool pk_heap_commit(pk_memprof *profile, struct pk_error *err) {
    if (!pk_heap_add_stage(profile)) return pk_fail_nomem(err);
    if (profile->opts.random_hotness_seed && !pk_heap_randomize_hotness(profile)) return pk_fail_nomem(err);
    return true;
}

static bool print(const pk_memprof *profile, const struct pk_heap_run *run, struct pk_buffer *out) {
    if (!pk_heap_list_summary(out, profile)) return false;
    return run ? pk_heap_list_run(out, profile, run) : pk_heap_yaml_write(out, profile);
}

bool pk_heap_print(pk_memprof *profile, struct pk_input *in, enum pk_filetype type, uint64_t section_offset,
                   struct pk_buffer *out, struct pk_error *err) {
    struct pk_heap_run run = {.keep_histograms = true};
    bool is_raw = type == PK_FILE_MEMPROF_RAW;
    bool ok = is_raw ? pk_heap_run_read(&run, in, err)
                     : pk_heap_read(profile, in, type, section_offset, profile->opts.n_threads, err);
    if (ok && is_raw) ok = pk_heap_read_run(profile, &run, err);
    if (ok) ok = pk_heap_commit(profile, err);
    if (ok && !print(profile, is_raw ? &run : NULL, out)) ok = pk_fail_nomem(err);
    pk_heap_run_deinit(&run);
    return ok;
}

pk_memprof *pk_heap_new(const struct pk_memprof_opts *opts, const struct pk_heap_binary *binary,
                        struct pk_error *err) {
    struct pk_heap_symbolizer *symbolizer = binary ? pk_heap_symbolizer_new(binary) : NULL;
    pk_memprof *profile = malloc(sizeof *profile);
    if (!profile || (binary && !symbolizer)) {
        (void)pk_fail_nomem(err);
    } else if (opts->version.is_set && opts->version.value > PK_HEAP_NEWEST) {
        pk_error_set(err, PK_ERR_ARGUMENT, "MemProf version %" PRIu64 " is not one of 0 to %d",
                     opts->version.value, PK_HEAP_NEWEST);
    } else {
        *profile =
            (pk_memprof){.opts = *opts, .thresholds = PK_HEAP_DEFAULT_THRESHOLDS, .symbolizer = symbolizer};
        return profile;
    }
    pk_heap_symbolizer_close(symbolizer);
    free(profile);
    return NULL;
}

void pk_heap_set_thresholds(pk_memprof *profile, struct pk_heap_thresholds thresholds) {
    profile->thresholds = thresholds;
}

void pk_memprof_close(pk_memprof *profile) {
    if (!profile) return;
    for (size_t i = 0; i < profile->functions.count; i++) {
        pk_vec_deinit(&profile->functions.items[i].allocations);
        pk_vec_deinit(&profile->functions.items[i].calls);
    }
    pk_vec_deinit(&profile->functions);
    pk_interner_deinit(&profile->frames);
    pk_interner_deinit(&profile->stacks);
    pk_map_deinit(&profile->function_by_guid);
    pk_map_deinit(&profile->call_by_place);
    pk_data_access_deinit(&profile->data);
    pk_vec_deinit(&profile->stage.entries);
    pk_vec_deinit(&profile->stage.data);
    pk_heap_symbolizer_close(profile->symbolizer);
    pk_arena_deinit(&profile->arena);
    free(profile);
}
