/* Chooses what to write and in which version, and hands over to the format's writer. */
#include "base/job.h"
#include "base/output.h"
#include "instr/formats/evidence.h"
#include "instr/formats/indexed_format.h"
#include "instr/formats/intermediate.h"
#include "instr/formats/writer.h"
#include "memprof/memprof.h"

static bool ever_ran(const pk_instr_profile *profile, const struct pk_instr_record *head) {
    for (const struct pk_instr_record *record = head; record; record = pk_record_next(profile, record)) {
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
        for (const struct pk_instr_record *record = head; record; record = pk_record_next(profile, record)) {
            if (!record->extras) continue;
            contents->has_bitmaps |= record->extras->bitmap_size > 0;
            contents->has_vtables |= record->extras->n_sites[PK_VALUE_VTABLE] > 0;
            contents->has_uniformity |= record->extras->uniform != NULL;
        }
    }
    return true;
}

static size_t count_narrow_digests(const struct pk_instr_writer *w) {
    struct pk_evidence evidence = {0};
    for (size_t i = 0; i < w->heads.count; i++)
        for (const struct pk_instr_record *record = w->heads.items[i]; record;
             record = pk_record_next(w->profile, record))
            pk_evidence_add(&evidence, record->name, record->hash, false);
    return evidence.n_narrow_digests;
}

static bool plan_memprof(struct pk_instr_writer *w, struct pk_error *err) {
    const pk_memprof *memprof = w->opts->memprof;
    if (!memprof || !pk_heap_has_inputs(memprof)) return true;
    if (w->opts->text) {
        if (w->profile->records.count == 0)
            pk_warn((struct pk_warner){w->opts->warn, w->opts->warn_context}, PK_ERR_LOSS,
                    "text holds only counters, so it is empty; "
                    "a heap profile needs the indexed format");
        return true;
    }
    unsigned heap_version;
    if (!pk_heap_choose_version(memprof, w->opts->llvm_release, &heap_version, err)) return false;
    // Tools that know only MemProf version 0 would misread a later one, so give them a file that they refuse.
    uint32_t oldest_version = heap_version == 0 ? PK_INDEXED_MEMPROF : PK_INDEXED_VTABLES;
    // Version 11 stays, as any later one would change the meaning of its bitmaps.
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
    if (profile->origin.may_be_clang_22) contents.n_narrow_digests = count_narrow_digests(w);
    bool has_version = w->opts->intermediate
                           ? pk_intermediate_version(&profile->origin, &contents, w->opts, &w->version, err)
                           : pk_origin_choose_version(&profile->origin, &contents, w->opts, &w->version, err);
    if (!has_version || !plan_memprof(w, err)) return pk_fail_in(err, path);

    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    w->output = &output;
    w->out = &output.buf;
    bool ok = w->opts->text ? pk_instr_text_write(w, err) : pk_indexed_write(w, err);
    if (ok) ok = pk_output_commit(&output, err);
    pk_output_discard(&output);
    w->output = NULL;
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
