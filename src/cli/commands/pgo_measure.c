/* Times a command with the plain build and with the optimised one.
 *
 * The command names its programs by path, and they find their libraries by path, so the two builds take turns
 * at those paths. Each pair of runs gives a ratio, from which a machine's slow drift cancels out. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/pgo.h"
#include "os/clock.h"
#include "os/copy.h"
#include "os/file.h"

enum {
    DEFAULT_SECONDS = 10,
    DEFAULT_MAX_RUNS = 100,
};

bool pgo_keep_plain_build(struct pgo *pgo, struct pk_error *err) {
    for (size_t i = 0; i < pgo->linked.count; i++) {
        struct pgo_plain_copy plain = {pgo->linked.items[i], pgo_text(pgo, "%s/plain-%zu", pgo->scratch, i)};
        if (!pk_os_copy_file(plain.path, plain.copy)) return pk_fail_errno(err, plain.path, "copy");
        if (!pk_vec_push(&pgo->plain_copies, plain)) return pk_fail_nomem(err);
    }
    return true;
}

/* ---- Taking turns ---- */

/* Both builds of a file, under names beside it. At any time, one of them is at `path` instead. */
struct pair {
    const char *path, *plain, *optimised;
    int64_t modified_ns; /* of both, or a command such as `cargo run` would build again */
    bool is_plain;
};

struct trial {
    struct pgo *pgo;
    PK_VEC(struct pair) pairs;
    const char *script;
    bool uses_build;
};

static bool add_pair(struct trial *trial, const struct pgo_plain_copy *plain, struct pk_error *err) {
    struct pgo *pgo = trial->pgo;
    struct pk_os_status status;
    if (!pk_os_status(plain->path, &status)) return true;
    struct pair pair = {.path = plain->path,
                        .plain = pgo_text(pgo, "%s.profkit-plain", plain->path),
                        .optimised = pgo_text(pgo, "%s.profkit-optimised", plain->path),
                        .modified_ns = status.modified_ns};
    if (!pk_vec_push(&trial->pairs, pair)) return pk_fail_nomem(err);
    if (pk_os_copy_file(plain->copy, pair.plain) && pk_os_set_modified(pair.plain, pair.modified_ns))
        return true;
    return pk_fail_errno(err, pair.plain, "write");
}

static bool put_in_place(struct pair *pair, bool is_plain, struct pk_error *err) {
    if (pair->is_plain == is_plain) return true;
    const char *leaving = is_plain ? pair->optimised : pair->plain;
    if (!pk_os_rename(pair->path, leaving)) return pk_fail_errno(err, pair->path, "rename");
    if (pk_os_rename(is_plain ? pair->plain : pair->optimised, pair->path)) {
        pair->is_plain = is_plain;
        return true;
    }
    pk_error_from_errno(err, pair->path, "replace");
    pk_os_rename(leaving, pair->path);
    return false;
}

static struct pk_os_command command_of(const struct trial *trial, const char *words[3]) {
    words[0] = "/bin/sh";
    words[1] = "-c";
    words[2] = trial->script;
    return (struct pk_os_command){.words = words, .n_words = 3};
}

static bool check_run(const struct trial *trial, struct pk_error *err) {
    const char *command = trial->pgo->flags->measure;
    if (!pgo_check_exit(trial->pgo, command, err)) return false;
    for (size_t i = 0; i < trial->pairs.count; i++) {
        const struct pair *pair = &trial->pairs.items[i];
        struct pk_os_status status;
        if (pk_os_status(pair->path, &status) && status.modified_ns == pair->modified_ns) continue;
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "'%s' has built or removed %s, so the optimised build is lost; measure with a command "
                       "that only runs it",
                       command, pgo_short_path(pair->path));
    }
    return true;
}

static bool time_run(struct trial *trial, bool is_plain, double *seconds, struct pk_error *err) {
    for (size_t i = 0; i < trial->pairs.count; i++)
        if (!put_in_place(&trial->pairs.items[i], is_plain, err)) return false;
    const char *words[3];
    struct pk_os_command command = command_of(trial, words);
    int64_t start_ns = pk_os_now_ns();
    if (!pk_os_run(&command, &trial->pgo->exit, err)) return false;
    *seconds = (double)(pk_os_now_ns() - start_ns) / (double)PK_NS_PER_SECOND;
    return check_run(trial, err);
}

static bool note_program(void *context, const struct pk_exec *exec, struct pk_exec_edit *edit,
                         struct pk_error *err) {
    (void)err;
    struct trial *trial = context;
    for (size_t i = 0; i < trial->pairs.count; i++) {
        const char *path = trial->pairs.items[i].path;
        // Any program may load a library.
        trial->uses_build |= strcmp(path, exec->path) == 0 || strstr(strrchr(path, '/'), ".so");
    }
    edit->stops_watching = trial->uses_build;
    return true;
}

/* The first run warms the caches, and shows whether there is anything to compare. */
static bool rehearse(struct trial *trial, struct pk_error *err) {
    struct pgo *pgo = trial->pgo;
    const char *words[3];
    struct pk_os_command command = command_of(trial, words);
    if (!pk_intercept(&command, note_program, trial, &pgo->exit, err)) return false;
    if (!check_run(trial, err)) return false;
    if (trial->uses_build) return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "'%s' runs no program that the build made; name one where it is built",
                   pgo->flags->measure);
}

/* ---- Statistics ---- */

static int compare_doubles(const void *a, const void *b) {
    return PK_ORDER(*(const double *)a, *(const double *)b);
}

static double sort_for_median(double *values, size_t n) {
    qsort(values, n, sizeof *values, compare_doubles);
    return (values[(n - 1) / 2] + values[n / 2]) / 2;
}

/* The sign test, which assumes nothing of the noise: how many of n sorted values can be dropped from each end
 * while the rest still enclose the true median with 95% confidence. */
static size_t count_droppable(size_t n) {
    double chance = 1; // that exactly k values are below the median
    for (size_t i = 0; i < n; i++) chance /= 2;
    double tail = chance;
    for (size_t k = 0;; k++) {
        chance = chance * (double)(n - k) / (double)(k + 1);
        tail += chance;
        if (tail > 0.025) return k;
    }
}

static bool wants_more_runs(const struct pgo *pgo, size_t n_runs, int64_t start_ms) {
    if (pgo->flags->n_runs) return n_runs < pgo->flags->n_runs;
    if (n_runs < PGO_MIN_RUNS) return true;
    return n_runs < DEFAULT_MAX_RUNS && pk_os_now_ms() - start_ms < DEFAULT_SECONDS * PK_MS_PER_SECOND;
}

static bool compare_builds(struct trial *trial, struct pgo_speedup *speedup, struct pk_error *err) {
    double plain[PGO_MAX_RUNS], optimised[PGO_MAX_RUNS], ratios[PGO_MAX_RUNS];
    int64_t start_ms = pk_os_now_ms();
    size_t n = 0;
    do {
        for (size_t turn = 0; turn < 2; turn++) {
            bool is_plain = turn == n % 2; // neither build always goes first
            if (!time_run(trial, is_plain, is_plain ? &plain[n] : &optimised[n], err)) return false;
        }
        ratios[n] = plain[n] / optimised[n];
    } while (wants_more_runs(trial->pgo, ++n, start_ms));
    speedup->n_runs = n;
    speedup->plain_seconds = sort_for_median(plain, n);
    speedup->optimised_seconds = sort_for_median(optimised, n);
    speedup->median = sort_for_median(ratios, n);
    speedup->low = ratios[count_droppable(n)];
    speedup->high = ratios[n - 1 - count_droppable(n)];
    return true;
}

bool pgo_measure(struct pgo *pgo, struct pgo_speedup *speedup, struct pk_error *err) {
    struct trial trial = {.pgo = pgo};
    trial.script = pgo_text(pgo, "exec </dev/null >/dev/null; %s", pgo->flags->measure);
    bool ok = true;
    for (size_t i = 0; ok && i < pgo->plain_copies.count; i++)
        ok = add_pair(&trial, &pgo->plain_copies.items[i], err);
    if (ok) ok = rehearse(&trial, err);
    if (ok) ok = compare_builds(&trial, speedup, err);
    for (size_t i = 0; i < trial.pairs.count; i++) {
        if (!put_in_place(&trial.pairs.items[i], false, err)) ok = false;
        pk_os_remove(trial.pairs.items[i].plain);
    }
    pk_vec_deinit(&trial.pairs);
    return ok;
}
