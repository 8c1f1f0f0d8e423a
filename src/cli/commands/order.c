/* `profkit order`. Its output is a linker's symbol ordering file, in which # starts a comment. */
#include "profkit/order.h"

#include "base/buffer.h"
#include "cli/commands/commands.h"
#include "cli/commands/show_kinds.h"

struct order_flags {
    const char *output;
    unsigned n_test_traces, n_threads;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct order_flags, field, __VA_ARGS__)
static const struct cli_flag order_flags[] = {
    FLAG("output", STRING, output, .alias = "o", .value_name = "FILE",
         .help = "Write here, not to standard output"),
    FLAG("num-test-traces", UINT, n_test_traces, .value_name = "N",
         .help = "Set the last N traces aside, and estimate the page faults that they would meet"),
    FLAG("num-threads", UINT, n_threads, .alias = "j", .value_name = "N",
         .help = "Use N threads; the default is one for each processor. The order is the same for any N"),
};
static const struct order_flags order_defaults = {.output = "-"};
static const struct cli_group order_group =
    CLI_GROUP("Ordering", order_flags, struct order_flags, &order_defaults);

static void put_line(struct pk_buffer *out, const char *prefix, struct pk_str text) {
    pk_put_text(out, prefix);
    pk_put_str(out, text);
    pk_put_char(out, '\n');
}

static bool write_order(const struct cli_args *args, struct pk_buffer *out, struct pk_error *err) {
    const struct order_flags *flags = cli_values(args, &order_group);
    struct pk_order_opts opts = {
        .size = sizeof opts, .n_test_traces = flags->n_test_traces, .n_threads = flags->n_threads};
    struct cli_operand operand;
    if (!cli_find_operand(&operand, args->operands.items[0], err)) return false;
    pk_order *order = pk_order_open(operand.path, &opts, err);
    if (!order) return false;
    pk_printf(out, "# Ordered %zu functions\n", pk_order_function_count(order));
    if (flags->n_test_traces)
        pk_printf(out, "# Total area under the page fault curve: %e\n", (float)pk_order_fault_area(order));
    pk_put_text(out,
                "# Warning: Mach-O may prefix symbols with \"_\" depending on the linkage and this output "
                "does not take that into account. Some post-processing may be required before passing to "
                "the linker via -order_file.\n");
    const struct pk_order_function *function;
    for (size_t i = 0; (function = pk_order_function_at(order, i)); i++) {
        if (function->file.len) put_line(out, "# ", function->file);
        put_line(out, "", function->symbol);
    }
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
    .summary = "Order functions for the linker so that start-up touches fewer pages",
    .usage = "[FLAGS] FILE",
    .examples = "profkit order app.profdata -o app.order    # for ld.lld --symbol-ordering-file=app.order\n"
                "profkit order --num-test-traces=10 app.profdata\n",
    .groups = (const struct cli_group *const[]){&order_group, NULL},
    .run = run_order,
};
