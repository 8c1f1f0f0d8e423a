/* `profkit prefetch` */
#include "profkit/prefetch.h"

#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/explain.h"
#include "sample/inner.h"

static const struct cli_flag prefetch_flags[] = {
    {.name = "from",
     .type = CLI_STRING,
     .value_name = "LIST",
     .help = "Write a profile of the hints in LIST: FUNCTION LINE[.DISCRIMINATOR] nta|t0|t1|t2 BYTES on each "
             "line"},
};
static const struct cli_group prefetch_group = CLI_GROUP("Writing hints", prefetch_flags, const char *, NULL);

static void print_hint(void *printer, const struct pk_prefetch_hint *hint) {
    struct pk_printer *p = printer;
    struct pk_buffer location = {0};
    char distance[24];
    pk_sample_put_site(&location, pk_sample_site(hint->location.line, hint->location.discriminator));
    snprintf(distance, sizeof distance, "%" PRId64, hint->distance);
    pk_table_row(p);
    pk_print_str(p, "location", "Location", pk_buffer_str(&location));
    pk_print_text(p, "kind", "Kind", pk_prefetch_kind_name(hint->kind));
    pk_print_text(p, NULL, "Distance", distance);
    if (p->as_json) pk_json_i64(pk_json_key(&p->json, "distance"), hint->distance);
    pk_print_name(p, "function", "Function", hint->function);
    pk_buffer_drop_scratch(p->out, &location);
}

static bool list_hints(struct cli_explanation *job, struct pk_error *err) {
    const pk_profile *profile = job->profiles[0];
    struct pk_printer *p = &job->printer;
    if (!profile->samples)
        return pk_fail(err, PK_ERR_FOREIGN, "%s: only a sample profile can hold prefetch hints",
                       profile->path);
    pk_print_begin(p);
    pk_table_begin(p, "hints", NULL);
    bool ok = pk_prefetch_visit(profile->samples, print_hint, p, err);
    if (p->table.n_rows == 0) pk_print_line(p, "%s has no prefetch hints", profile->path);
    pk_table_end(p);
    pk_print_end(p);
    return ok;
}

/* As text, which every release that takes hints can read. */
static bool write_hints(const struct cli_args *args, const char *list, struct pk_error *err) {
    if (args->operands.count || cli_given(args, "json"))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--from writes a new profile, and takes no operand and no --json");
    struct pk_sample_write_opts opts = {.size = sizeof opts, .format = PK_SAMPLE_TEXT};
    if (!cli_explain_spares(args, list, err)) return false;
    pk_sample_profile *profile = pk_sample_create(0, err);
    if (!profile) return false;
    bool ok = pk_prefetch_add_list(profile, list, err);
    if (ok && pk_sample_function_count(profile) == 0)
        ok = pk_fail(err, PK_ERR_MALFORMED, "%s: there are no hints, and compilers refuse an empty profile",
                     list);
    if (ok) ok = pk_sample_write(profile, cli_explain_output(args), &opts, err);
    pk_sample_close(profile);
    return ok;
}

static int run_prefetch(const struct cli_args *args) {
    const char *list = *(const char *const *)cli_values(args, &prefetch_group);
    struct pk_error err;
    if (!list) return cli_explain(args, 1, 1, list_hints);
    return write_hints(args, list, &err) ? 0 : cli_fail(&err);
}

const struct cli_command cli_prefetch_command = {
    .name = "prefetch",
    .summary = "List the prefetch hints in a profile, or write such a profile from a list",
    .usage = "[FLAGS] PROFILE | --from=LIST -o PROFILE",
    .examples = "profkit prefetch --from=hints.txt -o hints.afdo\n"
                "profkit prefetch hints.afdo\n",
    .groups = (const struct cli_group *const[]){&prefetch_group, &cli_explain_group, &cli_json_group, NULL},
    .run = run_prefetch,
};
