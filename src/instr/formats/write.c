/* Chooses what to write and in which version, and hands over to the format's writer. */
#include "base/job.h"
#include "base/output.h"
#include "base/str.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/intermediate.h"
#include "instr/formats/writer.h"

static int compare_strings(const void *a, const void *b) {
    return pk_str_compare(*(const struct pk_str *)a, *(const struct pk_str *)b);
}

struct pk_str *pk_sorted_strings(const struct pk_interner *strings) {
    size_t n = strings->strings.count;
    struct pk_str *sorted = malloc((n + 1) * sizeof *sorted);
    if (!sorted || n == 0) return sorted;
    memcpy(sorted, strings->strings.items, n * sizeof *sorted);
    qsort(sorted, n, sizeof *sorted, compare_strings);
    return sorted;
}

struct pk_str *pk_instr_written_names(const struct pk_instr_writer *w) {
    struct pk_str *names = calloc(w->heads.count + 1, sizeof *names);
    for (size_t i = 0; names && i < w->heads.count; i++) names[i] = w->heads.items[i]->name;
    return names;
}

static bool ever_ran(const pk_instr_profile *profile, const struct pk_instr_record *head) {
    for (const struct pk_instr_record *record = head; record; record = pk_instr_find_next(profile, record)) {
        for (uint32_t i = 0; i < record->n_counters; i++)
            if (record->counters[i]) return true;
        for (uint32_t i = 0; i < pk_record_bitmap_size(record); i++)
            if (record->extras->bitmap[i]) return true;
    }
    return false;
}

static bool select_names(struct pk_instr_writer *w, struct pk_contents *contents) {
    const pk_instr_profile *profile = w->profile;
    if (!pk_vec_reserve(&w->heads, profile->records.count)) return false;
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_instr_record *head = &profile->records.items[i];
        if (head->follows || (w->opts->sparse && !ever_ran(profile, head))) continue;
        w->heads.items[w->heads.count++] = head;
        for (const struct pk_instr_record *record = head; record;
             record = pk_instr_find_next(profile, record)) {
            if (!record->extras) continue;
            contents->has_bitmaps |= record->extras->bitmap_size > 0;
            contents->has_vtables |= record->extras->n_sites[PK_VALUE_VTABLE] > 0;
            contents->has_uniformity |= record->extras->uniform != NULL;
        }
    }
    return true;
}

static bool plan_memprof(struct pk_instr_writer *w, struct pk_error *err) {
    const pk_memprof *memprof = w->opts->memprof;
    if (!memprof || !pk_memprof_hooks(memprof)->has_inputs(memprof)) return true;
    if (w->opts->text) {
        if (w->profile->records.count == 0)
            pk_warn((struct pk_warner){w->opts->warn, w->opts->warn_context}, PK_ERR_LOSS,
                    "text holds only counters, so it is empty; show --memory prints a heap profile");
        return true;
    }
    uint32_t oldest_version;
    if (!pk_memprof_hooks(memprof)->plan(memprof, w->opts->llvm_release, &oldest_version, err)) return false;
    // Any later version would change the meaning of that one's bitmaps.
    if (w->version != PK_INDEXED_BITMAPS) w->version = PK_MAX(w->version, oldest_version);
    w->memprof = memprof;
    return true;
}

static bool write_profile(struct pk_instr_writer *w, const char *path, struct pk_error *err) {
    const pk_instr_profile *profile = w->profile;
    struct pk_contents contents = {
        .flags = profile->flags,
        .has_binary_ids = profile->binary_ids.strings.count > 0,
        .has_traces = profile->traces.kept.count > 0,
    };
    if (!select_names(w, &contents)) return pk_fail_nomem(err);
    bool has_version = w->opts->intermediate
                           ? pk_intermediate_version(&profile->origin, &contents, w->opts, &w->version, err)
                           : pk_origin_choose_version(&profile->origin, &contents, w->opts, &w->version, err);
    if (!has_version || !plan_memprof(w, err)) return pk_fail_in(err, path);

    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    w->out = &output.buf;
    bool ok = (w->opts->text ? pk_instr_text_write(w, err) : pk_indexed_write(w) || pk_fail_nomem(err)) &&
              pk_output_commit(&output, err);
    pk_output_discard(&output);
    w->out = NULL;
    return ok;
}

bool pk_instr_write(const pk_instr_profile *profile, const char *path,
                    const struct pk_instr_write_opts *given_opts, struct pk_error *err) {
    struct pk_instr_write_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return false;
    struct pk_instr_writer w = {.profile = profile, .opts = &opts};
    bool ok = write_profile(&w, path, err);
    pk_vec_deinit(&w.heads);
    return ok;
}
