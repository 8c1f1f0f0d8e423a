/* Deciding where the counts go.
 *
 * Normally the module claims a slot before main and counts into it, so that dying has nothing left to do. The
 * counts are in private memory instead, and are added to a file on request or at exit, when the target is a
 * stream, when no slot could be claimed, after a dump, in a program that starts the runtime by hand, and
 * under PROFKIT_RT_AT_EXIT. */
#include "session.h"

#include "core/interface.h"
#include "earlier.h"
#include "fork/coroutines.h"
#include "fork/frames.h"
#include "fork/inheritance.h"
#include "output.h"
#include "process/sandbox.h"
#include "values.h"

#include <errno.h>
#include <stdlib.h>

/* Set in the environment by the first runtime, ours or LLVM's, to start in a tree of processes. Only that
 * one empties the file: the others add to it. */
#define STARTED_VARIABLE "__LLVM_PROFILE_RT_INIT_ONCE"

PK_RT_HOT struct pk_rt_session pk_rt_session;

static char patterns[2][PATH_MAX];
struct pk_rt_name pk_rt_profile_name = {.pattern = patterns[0]};
static struct pk_rt_name file_name = {.pattern = patterns[1]}; /* a way to open `pk_rt_session.file` again */

static bool is_stream(void) {
    return pk_rt_session.file ? !pk_rt_session.file_is_shared : pk_rt_session.name_is_stream;
}

static bool is_in_sandbox(void) {
    return pk_rt_sandbox_level() != PK_RT_FREE;
}

bool pk_rt_session_counts_into_file(void) {
    return pk_rt_session.is_automatic && !pk_rt_session.is_at_exit;
}

bool pk_rt_session_attach(enum pk_rt_slot_choice choice, bool may_map) {
    if (is_stream()) return false;
    if (pk_rt_session.file) return pk_rt_output_attach(&file_name, PK_RT_LASTING_SLOT, may_map);
    return pk_rt_output_attach(&pk_rt_profile_name, choice, may_map);
}

bool pk_rt_session_should_be_attached(void) {
    return pk_rt_session_counts_into_file() && !pk_rt_session.is_suspended &&
           pk_rt_session.source != PK_RT_UNNAMED && !is_stream();
}

/* A name with %p is found by a glob, for which the slot will do. */
static void make_own_file(void) {
    const struct pk_rt_name *name = &pk_rt_profile_name;
    bool is_due = name->is_packed && !name->has_pid && pk_rt_session_should_be_attached();
    if (is_due && pk_rt_layout_is_consistent()) pk_rt_earlier_make_file(name, pk_rt_session.is_starting);
}

void pk_rt_session_follow_target(void) {
    if (!pk_rt_session.file) make_own_file();
    if (pk_rt_session_should_be_attached() && pk_rt_session_attach(PK_RT_ANY_SLOT, true)) return;
    if (pk_rt_session_should_be_attached())
        pk_rt_note("cannot count into %s: %s; will try again at exit", pk_rt_session_path(true),
                   strerror(errno));
    pk_rt_output_detach(false);
}

/* In a new root, the user would not look for a directory that LLVM's runtime does not make either. */
bool pk_rt_session_may_make_files(enum pk_rt_confinement level) {
    if (level == PK_RT_RESTRICTED)
        return pk_rt_profile_name.has_pool || pk_rt_pool_has_directory(&pk_rt_profile_name);
    return level == PK_RT_FREE;
}

/* The exit may not be able to move counts to the name's own file, so the executable's slot becomes that
 * file. */
void pk_rt_session_before_sandbox(void) {
    pk_rt_frames_reserve();
    bool is_temporary = pk_rt_output_claim() && !pk_rt_session.file && !pk_rt_profile_name.n_lasting_slots;
    if (!is_temporary || pk_rt_is_library() || is_in_sandbox()) return;
    pk_rt_earlier_make_way(&pk_rt_profile_name, &pk_rt_output_claim()->file);
    pk_rt_output_rename(&pk_rt_profile_name);
}

void pk_rt_session_start(void) {
    pk_rt_sandbox_start();
    if (pk_rt_sandbox_is_expected()) pk_rt_frames_reserve();
    pk_rt_session.is_at_exit = pk_rt_option_is_on("PROFKIT_RT_AT_EXIT");
}

const char *pk_rt_session_path(bool absolute) {
    static char expanded[PATH_MAX];
    // Under %m, a write leaves the counts in the slot.
    const struct pk_rt_claim *claim =
        pk_rt_profile_name.has_pool && !pk_rt_session.file ? pk_rt_output_claim() : NULL;
    if (!claim && !pk_rt_name_expand(&pk_rt_profile_name, expanded)) return "";
    return (claim ? claim->path : expanded) + (absolute ? 0 : pk_rt_profile_name.directory_length);
}

/* The module has no such file yet, and a child's may be read without its parent's. */
static void prepare_for_new_target(void) {
    pk_rt_sys_insist(true);
    pk_rt_session.has_left_exits_file |= pk_rt_session.has_saved_for_exit;
    pk_rt_session.has_saved_for_exit = false;
    pk_rt_inheritance_keep();
    pk_rt_frames_stand_alone();
    pk_rt_coroutines_stand_alone();
}

static void mark_tree_as_started(void) {
    if (!pk_rt_session.is_before_allocator && !getenv(STARTED_VARIABLE))
        setenv(STARTED_VARIABLE, STARTED_VARIABLE, 1);
}

void pk_rt_session_set_name(const char *pattern, enum pk_rt_name_source source) {
    static const char *const sources[] = {"", "default", "the compiler's flag", "LLVM_PROFILE_FILE",
                                          "__llvm_profile_set_filename"};
    if (source < pk_rt_session.source) return;
    struct pk_rt_name name = {.pattern = pk_rt_scratch_path};
    const char *problem = pk_rt_name_parse(&name, pattern, pk_rt_sandbox_is_expected());
    if (problem) pk_rt_name_parse(&name, PK_RT_DEFAULT_NAME, pk_rt_sandbox_is_expected());
    bool is_same = pk_rt_session.source != PK_RT_UNNAMED &&
                   strcmp(name.pattern, pk_rt_profile_name.pattern) == 0 &&
                   name.n_lasting_slots == pk_rt_profile_name.n_lasting_slots;
    if (problem && !(is_same && source == pk_rt_session.source))
        pk_rt_warn("cannot use the name \"%s\": %s; writing to " PK_RT_DEFAULT_NAME, pattern, problem);
    bool is_first_name = pk_rt_session.source == PK_RT_UNNAMED;
    pk_rt_session.source = source;
    if (is_same) return;
    pk_rt_earlier_restore(&pk_rt_profile_name, pk_rt_output_claim() != NULL);
    name.pattern = memcpy(pk_rt_profile_name.pattern, name.pattern, strlen(name.pattern) + 1);
    pk_rt_profile_name = name;

    pk_rt_note("the profile's name is \"%s\", by %s", problem ? PK_RT_DEFAULT_NAME : pattern,
               sources[source]);
    if (is_first_name) pk_rt_session.may_truncate = !getenv(STARTED_VARIABLE);
    if (is_first_name) mark_tree_as_started();
    prepare_for_new_target();
    pk_rt_session.name_is_stream = pk_rt_name_is_stream(&name);
    pk_rt_session.has_ancestor = false;
    pk_rt_output_drop_spare();
    bool is_tentative = pk_rt_session.is_starting && source < PK_RT_BY_ENVIRONMENT;
    if (pk_rt_session.may_truncate && !name.has_pool && !pk_rt_session.name_is_stream)
        pk_rt_earlier_drop(&name, is_tentative);
    pk_rt_session.may_truncate &= pk_rt_session.is_automatic;
    if (!pk_rt_session.file) pk_rt_session_follow_target();
}

void pk_rt_session_find_name(void) {
    const char *from_environment = getenv("LLVM_PROFILE_FILE");
    if (from_environment && *from_environment)
        pk_rt_session_set_name(from_environment, PK_RT_BY_ENVIRONMENT);
    else if (__llvm_profile_filename[0])
        pk_rt_session_set_name(__llvm_profile_filename, PK_RT_BY_FLAG);
    else
        pk_rt_session_set_name(PK_RT_DEFAULT_NAME, PK_RT_BY_DEFAULT);
}

void pk_rt_session_set_file(FILE *file, bool merge) {
    struct stat status;
    prepare_for_new_target();
    if (file) pk_rt_earlier_restore(&pk_rt_profile_name, pk_rt_output_claim() != NULL);
    pk_rt_session.file = file;
    pk_rt_session.file_is_shared = file && merge && fflush(file) == 0 &&
                                   pk_rt_sys_fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    // A claim needs an open file description of its own.
    if (pk_rt_session.file_is_shared) snprintf(file_name.pattern, PATH_MAX, "/proc/self/fd/%d", fileno(file));
    file_name.n_lasting_slots = 1;
    if (pk_rt_session.file_is_shared && is_in_sandbox())
        pk_rt_output_detach(false);
    else
        pk_rt_session_follow_target();
}

void pk_rt_session_set_continuous(bool is_continuous) {
    pk_rt_profile_name.is_continuous = is_continuous;
}

int __llvm_profile_is_continuous_mode_enabled(void) {
    return pk_rt_profile_name.is_continuous;
}

void pk_rt_session_automate(void) {
    if (pk_rt_session.is_automatic) return;
    pk_rt_session.is_automatic = true;
    if (pk_rt_session.source != PK_RT_UNNAMED) pk_rt_session_follow_target();
}

void pk_rt_session_begin_start_up(bool is_before_allocator) {
    pk_rt_session.is_starting = true;
    pk_rt_session.is_before_allocator = is_before_allocator;
}

void pk_rt_session_end_start_up(void) {
    pk_rt_earlier_forget();
    pk_rt_session.may_truncate = pk_rt_session.is_starting = pk_rt_session.is_before_allocator = false;
    mark_tree_as_started();
    if (pk_rt_profile_name.is_continuous && !pk_rt_regions[PK_RT_COUNTERS].window_size)
        pk_rt_warn("%%c cannot work with this link's layout, so the profile is written at exit; "
                   "compile with -mllvm -runtime-counter-relocation");
}

void pk_rt_session_suspend(void) {
    if (pk_rt_profile_name.is_continuous || pk_rt_session.is_suspended) return;
    pk_rt_session.is_suspended = true;
    // Inside a sandbox, a file that is given up cannot be had again.
    if (pk_rt_output_claim() && is_in_sandbox())
        pk_rt_output_pause();
    else
        pk_rt_output_detach(false);
}

void pk_rt_session_reset(void) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) pk_rt_region_reset(&pk_rt_regions[i]);
    pk_rt_values_reset();
    pk_rt_frames_reset();
    pk_rt_coroutines_forget();
    pk_rt_inheritance_keep();
    if (!pk_rt_session.is_suspended) return;
    pk_rt_session.is_suspended = false;
    if (pk_rt_output_claim())
        pk_rt_output_resume();
    else
        pk_rt_session_follow_target();
}
