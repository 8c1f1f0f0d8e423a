/* `profkit order`. Its output is a linker's ordering file, in which # starts a comment. */
#include "profkit/order.h"

#include "base/buffer.h"
#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/commands/show_kinds.h"
#include "layout/functions.h"

struct order_flags {
    const char *output, *binary;
    int linker;
    unsigned n_test_traces, n_threads;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct order_flags, field, __VA_ARGS__)
static const struct cli_flag order_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Write here, not to standard output"),
    FLAG("binary", STRING, binary, .value_name = "FILE",
         .help = "Order this program's functions by their calls, from a profile of either kind"),
    FLAG("linker", CHOICE, linker, .value_name = PK_LINKER_NAMES,
         .help = "The linker that reads the order (default lld)"),
    FLAG("num-test-traces", UINT, n_test_traces, .value_name = "N",
         .help = "Set the last N traces aside, and estimate the page faults that they would meet"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use N threads; the default is one for each processor. The order is the same for any N"),
};
static const struct order_flags order_defaults = {.output = "-"};
static const struct cli_group order_group =
    CLI_GROUP("Ordering", order_flags, struct order_flags, &order_defaults);

static bool advise(const struct order_flags *flags, struct pk_error *err) {
    if (flags->binary || err->code != PK_ERR_FOREIGN) return false;
    struct pk_error cause = *err;
    return pk_fail(err, cause.code, "%s; to order by a sample profile, add --binary=PROGRAM", cause.message);
}

static bool write_order(const struct cli_args *args, struct pk_buffer *out, struct pk_error *err) {
    const struct order_flags *flags = cli_values(args, &order_group);
    struct pk_order_opts opts = {.size = sizeof opts,
                                 .n_threads = flags->n_threads,
                                 .warn = cli_print_warning,
                                 .n_test_traces = flags->n_test_traces,
                                 .binary_path = flags->binary};
    if (flags->binary && !cli_report_spares(flags->output, flags->binary, err)) return false;
    struct cli_operand operand;
    if (!cli_find_operand(&operand, args->operands.items[0], err)) return false;
    pk_order *order = pk_order_open(operand.path, &opts, err);
    if (!order) return advise(flags, err);
    pk_printf(out, "# Ordered %zu functions\n", pk_order_function_count(order));
    if (flags->n_test_traces)
        pk_printf(out, "# Total area under the page fault curve: %e\n", (float)pk_order_fault_area(order));
    if (!flags->binary)
        pk_put_text(
            out, "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage and this output "
                 "does not take that into account. Some post-processing may be required before passing to "
                 "the linker via -order_file.\n");
    enum pk_linker linker = (enum pk_linker)flags->linker;
    pk_put_order_start(out, linker);
    const struct pk_order_function *function;
    for (size_t i = 0; (function = pk_order_function_at(order, i)); i++) {
        if (function->file.len && linker != PK_LINKER_BFD)
            pk_printf(out, "# %.*s\n", PK_STR_ARGS(function->file));
        pk_put_ordered_function(out, linker, function->symbol);
    }
    pk_put_order_end(out, linker);
    pk_order_close(order);
    return true;
}

static int run_order(const struct cli_args *args) {
    if (args->operands.count != 1)
        return cli_error("order takes one profile, not %zu; merge several first", args->operands.count);
    const struct order_flags *flags = cli_values(args, &order_group);
    return cli_write_report(args, flags->output, write_order);
}

const struct cli_command cli_order_command = {
    .name = "order",
    .summary = "Order functions for the linker, by their calls or for a faster start-up",
    .usage = "[FLAGS] FILE",
    .examples = "profkit order app.profdata -o app.order    # for ld.lld --symbol-ordering-file=app.order\n"
                "profkit order --num-test-traces=10 app.profdata\n",
    .groups = (const struct cli_group *const[]){&order_group, NULL},
    .run = run_order,
};
