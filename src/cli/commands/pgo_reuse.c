/* Using a kept profile again, without training. Matching needs the binaries that were trained, so those are
 * kept too, in a directory beside the profile. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/pgo.h"
#include "os/copy.h"
#include "os/directory.h"
#include "profkit/match.h"

static const char *kept_directory(struct pgo *pgo) {
    return pgo_text(pgo, "%s.trained", pgo->paths.profile);
}

/* By its path in the project, so that the project may move. */
static const char *kept_path(struct pgo *pgo, const char *binary) {
    const char *path = pgo_short_path(binary), *slash = strrchr(path, '/');
    return pgo_text(pgo, "%s/%016" PRIx64 "-%s", kept_directory(pgo), pk_name_hash(pk_str_of(path)),
                    slash ? slash + 1 : path);
}

bool pgo_keep_trained(struct pgo *pgo, struct pk_error *err) {
    if (pgo->recipe->source == PGO_GCDA_FILES) return true;
    const char *directory = kept_directory(pgo);
    if (!pk_os_make_directories(directory)) return pk_fail_errno(err, directory, "create");
    pgo_empty_directory(directory);
    for (size_t i = 0; i < pgo->linked.count; i++) {
        const char *binary = pgo->linked.items[i], *copy = kept_path(pgo, binary);
        struct pk_os_status status;
        if (!pk_os_status(binary, &status)) continue; // the training has removed it
        // With a new time it would pass for a product of the next build.
        if (!pk_os_copy_file(binary, copy) || !pk_os_set_modified(copy, pgo->first_build_ns - 1))
            return pk_fail_errno(err, copy, "write");
    }
    return true;
}

static bool match_binary(const char *profile, const char *binary, const char *trained, const char *output,
                         struct pk_error *err) {
    struct pk_match_opts opts = {.size = sizeof opts,
                                 .warn = cli_print_warning,
                                 .cancel = pgo_is_asked_to_stop,
                                 .old_binary = trained};
    pk_match *match = pk_match_open(profile, binary, &opts, err);
    if (!match) return false;
    const struct pk_match_totals *totals = pk_match_get_totals(match);
    double percent = 100 / (double)PK_MAX(totals->weight, 1);
    fprintf(stderr, "%s: %.0f%% of the profile's weight is kept, and %.0f%% dropped.\n",
            pk_excerpt(pk_str_of(pgo_short_path(binary))).text,
            percent * (double)totals->weights[PK_MATCH_KEPT],
            percent * (double)totals->weights[PK_MATCH_DROPPED]);
    bool ok = pk_match_write(match, output, err);
    pk_match_close(match);
    return ok;
}

bool pgo_match_profile(struct pgo *pgo, struct pk_error *err) {
    const char *profile = pgo->paths.profile, *matched = pgo_text(pgo, "%s.matched", profile);
    if (pgo->recipe->source == PGO_GCDA_FILES)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "gcc's own counters cannot be matched; train again, or use --method=lines both times");
    if (!pk_os_exists(profile))
        return pk_fail(err, PK_ERR_ARGUMENT, "%s: there is no such profile; make it with --train first",
                       pgo_short_path(profile));
    bool has_trained = false;
    for (size_t i = 0; i < pgo->linked.count; i++)
        has_trained |= pk_os_exists(kept_path(pgo, pgo->linked.items[i]));
    pk_error_set(err, PK_ERR_LOSS, "the build has linked no program to match the profile to");
    for (size_t i = 0; i < pgo->linked.count; i++) {
        const char *binary = pgo->linked.items[i], *trained = has_trained ? kept_path(pgo, binary) : NULL;
        if (trained && !pk_os_exists(trained)) continue;
        if (match_binary(profile, binary, trained, matched, err))
            profile = matched;
        else if (err->code != PK_ERR_INCOMPATIBLE && err->code != PK_ERR_FOREIGN)
            return false; // those two are of a binary that did not run, or that another compiler built
    }
    pgo->paths.profile = profile;
    return profile == matched;
}
