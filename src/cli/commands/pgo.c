/* profkit pgo: builds a project, trains it, makes the profile and builds it again. */
#include "cli/commands/pgo.h"

#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/signals.h"
#include "os/directory.h"
#include "os/signals.h"

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct pgo_flags, field, __VA_ARGS__)
static const struct cli_flag pgo_flags[] = {
    FLAG("build", STRING, build, .value_name = "COMMAND",
         .help = "The shell command that builds the project, with optimisation"),
    FLAG("train", STRING, train, .value_name = "COMMAND",
         .help = "The shell command that gives the program typical work"),
    FLAG("no-train", BOOL, skips_training,
         .help = "Do not train, but match the profile that an earlier run kept to today's code"),
    FLAG("measure", STRING, measure, .value_name = "COMMAND",
         .help = "A shell command to time with and without the profile; best on other input"),
    FLAG("runs", UINT, n_runs, .value_name = "N",
         .help = "How often to time each build (default: as often as fits in 10 seconds, from 6 to 100)"),
    FLAG("method", CHOICE, method, .value_name = PGO_METHOD_WORDS,
         .help =
             "The best for the compiler; instrumentation, plain or context-sensitive; or sampling by line "
             "or by pseudo-probe"),
    FLAG("lto", BOOL, lto,
         .help =
             "Also optimise across files when linking, with clang 18 or later or with gcc; that can break "
             "code which counts on its files being compiled apart"),
    FLAG("layout", BOOL, layout,
         .help = "Also record the optimised build, and have llvm-bolt rearrange its code, or else the linker "
                 "its functions; meant for large programs"),
    FLAG("compiler", CHOICE, compiler, .value_name = PGO_COMPILER_WORDS,
         .help = "Whose code to optimise, if the build uses several (default: the first that it runs)"),
    FLAG("output", STRING, output, .alias = "o", .value_name = "PATH",
         .help = "Where to keep the profile (default: pgo.profdata, pgo.afdo, or gcc's directory pgo.gcda)"),
};
static const struct cli_group pgo_group = CLI_GROUP("Flags", pgo_flags, struct pgo_flags, NULL);

const char *pgo_text(struct pgo *pgo, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *text = pgo_format_list(&pgo->arena, format, args);
    va_end(args);
    pgo->is_out_of_memory |= !text;
    return text ? text : "";
}

bool pgo_is_asked_to_stop(void *unused) {
    (void)unused;
    return cli_deferred_signal() != 0;
}

static bool may_go_on(struct pk_error *err) {
    if (!cli_deferred_signal()) return true;
    return pk_fail(err, PK_ERR_CANCELLED, "stopped by signal %d", cli_deferred_signal());
}

bool pgo_check_exit(const struct pgo *pgo, const char *command, struct pk_error *err) {
    if (pgo->exit.status == 0) return may_go_on(err);
    return pk_fail(err, PK_ERR_ARGUMENT, "'%s' ended with status %d", command, pgo->exit.status);
}

#if !defined(__linux__) || !defined(__x86_64__)
bool pk_intercept(const struct pk_os_command *command, pk_exec_fn *on_exec, void *context,
                  struct pk_os_exit *exit, struct pk_error *err) {
    (void)command, (void)on_exec, (void)context, (void)exit;
    return pk_fail(err, PK_ERR_UNSUPPORTED,
                   "adding flags to a build needs Linux on x86-64; here, give the build those of 'profkit "
                   "flags --pgo=train' and '--pgo=use'");
}
#endif

/* ---- The steps ---- */

enum action {
    BUILD,
    TRAIN,
    MAKE_PROFILE,
    MATCH,
    LAY_OUT,
    MEASURE,
};

static const struct step {
    const char *name;
    enum action action;
    enum pgo_stage stage;
} steps[] = {
    {"building without a profile", BUILD, PGO_PLAIN},
    {"building for training", BUILD, PGO_TRAIN},
    {"training", TRAIN, PGO_TRAIN},
    {"making the profile", MAKE_PROFILE, PGO_TRAIN},
    {"matching the kept profile", MATCH, PGO_TRAIN},
    {"building for the second training", BUILD, PGO_RETRAIN},
    {"training again", TRAIN, PGO_RETRAIN},
    {"adding to the profile", MAKE_PROFILE, PGO_RETRAIN},
    {"building with the profile", BUILD, PGO_USE},
    {"recording the optimised build", TRAIN, PGO_USE},
    {"laying out the code", LAY_OUT, PGO_USE},
    {"measuring", MEASURE, PGO_PLAIN},
};

static bool is_needed(const struct pgo *pgo, const struct step *step) {
    if (step->stage == PGO_PLAIN) return pgo->flags->measure != NULL;
    if (step->stage == PGO_USE) return step->action == BUILD || pgo->flags->layout;
    if (pgo->flags->skips_training)
        return step->stage == PGO_TRAIN && (step->action == BUILD || step->action == MATCH);
    if (step->action == MATCH) return false;
    return step->stage != PGO_RETRAIN || pgo->recipe->flags[PGO_RETRAIN];
}

static bool run_step(struct pgo *pgo, const struct step *step, struct pgo_speedup *speedup,
                     struct pk_error *err) {
    switch (step->action) {
    case BUILD:
        if (!pgo_build(pgo, step->stage, err)) return false;
        return step->stage != PGO_PLAIN || pgo_keep_plain_build(pgo, err);
    case TRAIN: return pgo_train(pgo, step->stage, err);
    case LAY_OUT: return pgo_lay_out(pgo, err);
    case MAKE_PROFILE:
        if (!pgo_make_profile(pgo, step->stage, err)) return false;
        return step->stage != PGO_TRAIN || pgo_keep_trained(pgo, err);
    case MATCH: return pgo_match_profile(pgo, err);
    default: return pgo_measure(pgo, speedup, err);
    }
}

static bool run_steps(struct pgo *pgo, struct pgo_speedup *speedup, struct pk_error *err) {
    unsigned number = 0;
    for (const struct step *step = steps; step < steps + PK_COUNT_OF(steps); step++) {
        if (!is_needed(pgo, step)) continue;
        fprintf(stderr, "== Step %u: %s\n", ++number, step->name);
        bool ok = may_go_on(err);
        if (ok) ok = run_step(pgo, step, speedup, err);
        if (pgo->is_out_of_memory) ok = pk_fail_nomem(err);
        if (ok) continue;
        pk_error_prefix(err, "step %u, %s", number, step->name);
        return false;
    }
    return true;
}

/* ---- The result ---- */

static void print_word(const char *word) {
    if (!strpbrk(word, " \t\n\r\"'\\$`*?[]#;&|<>(){}~!")) {
        printf(" %s", word);
        return;
    }
    fputs(" '", stdout);
    for (; *word; word++) *word == '\'' ? fputs("'\\''", stdout) : putchar(*word);
    putchar('\'');
}

static void print_flags(struct pgo *pgo, enum pgo_stage stage, struct pgo_paths paths) {
    cli_strings flags = {0};
    fputs("  build with", stdout);
    if (pgo_list_build_flags(pgo, stage, paths, &flags))
        for (size_t i = 0; i < flags.count; i++) print_word(flags.items[i]);
    putchar('\n');
    pk_vec_deinit(&flags);
}

static void print_training(const struct pgo *pgo, enum pgo_stage stage, struct pgo_paths paths) {
    enum pgo_source source = pgo->recipe->source;
    if (source == PGO_GCDA_FILES) {
        puts("  train");
        return;
    }
    if (source == PGO_RAW_PROFILES) {
        fputs("  train, then: profkit merge", stdout);
        print_word(pgo_short_path(paths.counts));
        if (stage == PGO_RETRAIN) print_word(pgo_short_path(paths.profile));
    } else {
        printf("  train under 'profkit record%s', then: profkit gen --binary=PROGRAM --perfdata=perf.data",
               source == PGO_BRANCHES_AND_CALLS ? " -g" : "");
    }
    fputs(" -o", stdout);
    print_word(pgo_short_path(paths.profile));
    putchar('\n');
}

static void print_recipe(struct pgo *pgo) {
    const struct pgo_recipe *recipe = pgo->recipe;
    printf("To do the same by hand, with these flags for %s:\n",
           recipe->compiler == PGO_RUSTC ? "every crate" : "compiling and linking");
    for (enum pgo_stage stage = PGO_TRAIN; stage <= PGO_USE; stage++) {
        if (!recipe->flags[stage]) continue;
        struct pgo_paths paths = {pgo_hand_counts(recipe, stage, pgo->paths.profile, &pgo->arena),
                                  pgo->paths.profile};
        if (!paths.counts) return;
        print_flags(pgo, stage, paths);
        if (stage != PGO_USE) print_training(pgo, stage, paths);
    }
    if (pgo->order.path) {
        printf("  for a new order, train that under 'profkit record', then: profkit gen --binary=PROGRAM "
               "--perfdata=perf.data --format=order --linker=%s -o",
               pgo->order.linker);
        print_word(pgo_short_path(pgo->order.path));
        putchar('\n');
    }
    if (!pgo->bolt) return;
    puts("  train under 'profkit record', then: profkit gen --binary=PROGRAM --perfdata=perf.data "
         "--format=bolt "
         "-o PROGRAM.fdata");
    puts("  llvm-bolt PROGRAM -data PROGRAM.fdata -o PROGRAM.bolt " PGO_BOLT_FLAGS);
}

static void print_speedup(const struct pgo_speedup *speedup) {
    if (speedup->low > 1)
        fputs("Faster: ", stdout);
    else if (speedup->high < 1)
        fputs("SLOWER with the profile: ", stdout);
    else
        fputs("No speed-up that can be told from noise: ", stdout);
    printf("%.3f times as fast (95%% confidence: %.3f to %.3f).\n", speedup->median, speedup->low,
           speedup->high);
    printf("A run took %.3f s without the profile and %.3f s with it, as medians of %zu.\n",
           speedup->plain_seconds, speedup->optimised_seconds, speedup->n_runs);
    if (speedup->high < 1) puts("Train on work that is more like this, or try another --method.");
}

static void print_result(struct pgo *pgo, const struct pgo_speedup *speedup) {
    enum {
        MAX_LISTED = 5
    };
    if (!pgo->flags->skips_training) print_recipe(pgo);
    printf("\nProfile, by %s:", pgo->recipe->title);
    print_word(pgo_short_path(pgo->paths.profile));
    if (pgo->linked.count) fputs("\nBuilt with it:", stdout);
    for (size_t i = 0; i < PK_MIN(pgo->linked.count, (size_t)MAX_LISTED); i++)
        print_word(pgo_short_path(pgo->linked.items[i]));
    if (pgo->linked.count > MAX_LISTED) printf(" and %zu more", pgo->linked.count - MAX_LISTED);
    putchar('\n');
    if (pgo->bolt) puts("To strip what was laid out, use llvm-strip: GNU strip breaks it.");
    if (pgo->flags->measure) print_speedup(speedup);
}

/* ---- The command ---- */

static bool check_flags(const struct cli_args *args, const struct pgo_flags *flags, struct pk_error *err) {
    if (args->operands.count)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "unexpected '%s'; put each command in quotes: --build='make -j8'",
                       args->operands.items[0]);
    if (flags->skips_training && (flags->train || flags->layout))
        return pk_fail(err, PK_ERR_ARGUMENT, "--no-train goes with neither --train nor --layout");
    if (!flags->build || (!flags->train && !flags->skips_training))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--build and --train are needed; try: profkit pgo --build=make --train='./app input'");
    if (cli_given(args, "runs") && !flags->measure)
        return pk_fail(err, PK_ERR_ARGUMENT, "--runs needs --measure");
    if (cli_given(args, "runs") && (flags->n_runs < PGO_MIN_RUNS || flags->n_runs > PGO_MAX_RUNS))
        return pk_fail(err, PK_ERR_ARGUMENT, "--runs must be from %d to %d", PGO_MIN_RUNS, PGO_MAX_RUNS);
    if (flags->output && (!*flags->output || strcmp(flags->output, "-") == 0))
        return pk_fail(err, PK_ERR_ARGUMENT, "the compiler must read the profile, so --output needs a path");
    return true;
}

/* Finding this out when the profile is written would waste the training. */
static bool check_output_directory(struct pgo *pgo, struct pk_error *err) {
    struct pk_str output = pk_str_of(pgo->flags->output), directory, name;
    while (output.len > 1 && output.ptr[output.len - 1] == '/') output.len--;
    if (!pk_str_cut_last(output, '/', &directory, &name)) return true;
    if (pk_os_exists(pgo_text(pgo, "%.*s/.", PK_STR_ARGS(directory)))) return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "%.*s: there is no such directory; make it, or give another --output",
                   PK_STR_ARGS(directory));
}

static bool prepare(struct pgo *pgo, struct pk_error *err) {
    char made[PK_OS_PATH_BYTES], real[PK_OS_PATH_BYTES];
    if (pgo->flags->output && !check_output_directory(pgo, err)) return false;
    if (pgo->flags->layout) pgo->bolt = pgo_find_bolt(pgo);
    if (pgo->flags->compiler && !pgo_choose_recipe(pgo, pgo->flags->compiler, err)) return false;
    if (!pk_os_make_temporary_directory(made) || !pk_os_real_path(made, real))
        return pk_fail_errno(err, NULL, "make a temporary directory");
    pgo->scratch = pgo_text(pgo, "%s", real);
    pgo->paths.counts = pgo_text(pgo, "%s/counts", real);
    return pk_os_make_directories(pgo->paths.counts) || pk_fail_errno(err, pgo->paths.counts, "create");
}

static void release(struct pgo *pgo) {
    if (pgo->scratch) {
        pgo_empty_directory(pgo->scratch);
        pk_os_remove_directory(pgo->scratch);
    }
    pk_interner_deinit(&pgo->outputs);
    pk_interner_deinit(&pgo->trees);
    pk_vec_deinit(&pgo->linked);
    pk_vec_deinit(&pgo->backdated);
    pk_vec_deinit(&pgo->hidden);
    pk_vec_deinit(&pgo->plain_copies);
    pk_arena_deinit(&pgo->arena);
}

static int run_pgo(const struct cli_args *args) {
    struct pgo pgo = {.flags = cli_values(args, &pgo_group)};
    struct pgo_speedup speedup = {0};
    struct pk_error err;
    if (!check_flags(args, pgo.flags, &err)) return cli_fail(&err);
    // Ending at once would leave a build for training, or one without the profile, as up to date.
    cli_defer_signals();
    bool ok = prepare(&pgo, &err);
    if (ok) ok = run_steps(&pgo, &speedup, &err);
    if (ok) print_result(&pgo, &speedup);
    if (!ok) cli_fail(&err);
    if (pgo.holds_training_build) {
        pgo_abandon_outputs(&pgo);
        fputs("What was built for training is marked out of date, so the next build replaces it.\n", stderr);
    }
    release(&pgo);
    cli_catch_signals();
    if (pgo.exit.was_interrupted) pk_os_die_by_signal(pgo.exit.status - PK_OS_SIGNAL_STATUS);
    if (cli_deferred_signal()) pk_os_die_by_signal(cli_deferred_signal());
    return ok ? 0 : 1;
}

const struct cli_command cli_pgo_command = {
    .name = "pgo",
    .summary = "Make a program faster: build it, train it, and build it again with the profile",
    .usage = "--build=COMMAND --train=COMMAND [--measure=COMMAND] [FLAGS]",
    .examples = "profkit pgo --build=make --train='./app input' --measure='./app other'\n"
                "profkit pgo --build='cmake --build build' --train='ctest --test-dir build'\n"
                "profkit pgo --build='cargo build --release' --train='target/release/app input'\n",
    .groups = (const struct cli_group *const[]){&pgo_group, NULL},
    .run = run_pgo,
};
