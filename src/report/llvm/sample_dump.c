/* The functions of a sample profile, for people and as JSON. */
#include "base/json.h"
#include "report/llvm/sample_show.h"

static void put_site(struct pk_buffer *out, unsigned indent, uint64_t site) {
    pk_put_repeated(out, ' ', indent);
    pk_sample_put_site(out, site);
    pk_put_text(out, ": ");
}

static void put_line(struct pk_buffer *out, unsigned indent, const char *text) {
    pk_put_repeated(out, ' ', indent);
    pk_put_text(out, text);
    pk_put_char(out, '\n');
}

static void put_named_counts(const struct pk_sample_printer *printer, struct pk_sample_entries run) {
    for (PK_SAMPLE_EACH(entry, run)) {
        pk_put_char(printer->out, ' ');
        pk_put_str(printer->out, pk_sample_name(printer->order->profile, entry->name));
        pk_put_char(printer->out, ':');
        pk_put_decimal(printer->out, entry->count);
    }
}

static void dump_vtables(const struct pk_sample_printer *printer, unsigned indent,
                         struct pk_sample_entries run) {
    if (run.count == 0) return;
    put_site(printer->out, indent, run.items->site);
    pk_put_text(printer->out, "vtables:");
    put_named_counts(printer, run);
    pk_put_text(printer->out, " \n");
}

static void dump_lines(const struct pk_sample_printer *printer, const pk_sample_function *function,
                       unsigned indent) {
    struct pk_buffer *out = printer->out;
    struct pk_sample_entries targets = pk_sample_in_order(printer, function, PK_SAMPLE_TARGETS);
    struct pk_sample_entries vtables = pk_sample_in_order(printer, function, PK_SAMPLE_VTABLES);
    put_line(out, indent, "Samples collected in the function's body {");
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) {
        put_site(out, indent + 2, line->site);
        pk_put_decimal(out, line->count);
        struct pk_sample_entries calls = pk_sample_take_site(&targets, line->site);
        if (calls.count) pk_put_text(out, ", calls:");
        put_named_counts(printer, calls);
        pk_put_char(out, '\n');
        dump_vtables(printer, indent + 2, pk_sample_take_site(&vtables, line->site));
    }
    put_line(out, indent, "}");
}

static void dump_body(const struct pk_sample_printer *printer, const pk_sample_function *function,
                      unsigned indent);

static void dump_inlinees(const struct pk_sample_printer *printer, const pk_sample_function *function,
                          unsigned indent) {
    struct pk_buffer *out = printer->out;
    struct pk_sample_entries vtables = pk_sample_in_order(printer, function, PK_SAMPLE_VTABLES);
    put_line(out, indent, "Samples collected in inlined callsites {");
    for (struct pk_sample_entries rest = pk_sample_in_order(printer, function, PK_SAMPLE_INLINEES);
         rest.count;) {
        uint64_t site = rest.items->site;
        struct pk_sample_entries calls = pk_sample_take_site(&rest, site);
        for (PK_SAMPLE_EACH(call, calls)) {
            put_site(out, indent + 2, site);
            pk_put_text(out, "inlined callee: ");
            dump_body(printer, call->inlinee, indent + 4);
        }
        dump_vtables(printer, indent + 2, pk_sample_take_site(&vtables, site));
    }
    put_line(out, indent, "}");
}

static void dump_body(const struct pk_sample_printer *printer, const pk_sample_function *function,
                      unsigned indent) {
    struct pk_buffer *out = printer->out;
    pk_sample_put_context(out, printer->order->profile, function);
    pk_put_text(out, ": ");
    if (pk_sample_function_checksum(function))
        pk_printf(out, "CFG checksum %" PRIu64 "\n", pk_sample_function_checksum(function));
    pk_printf(out, "%" PRIu64 ", %" PRIu64 ", %" PRIu32 " sampled lines\n",
              pk_sample_function_total(function), pk_sample_function_head(function),
              pk_sample_lines(function).count);
    if (pk_sample_lines(function).count)
        dump_lines(printer, function, indent);
    else
        put_line(out, indent, "No samples collected in the function's body");
    if (pk_sample_inlinees(function).count)
        dump_inlinees(printer, function, indent);
    else
        put_line(out, indent, "No inlined callsites in this function");
}

static void dump_function(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    pk_put_text(printer->out, "Function: ");
    dump_body(printer, function, 0);
}

static void print_all(struct pk_buffer *out, const struct pk_sample_order *order,
                      void (*print)(const struct pk_sample_printer *, const pk_sample_function *)) {
    pk_sample_print_all(&(struct pk_sample_print_job){.order = order,
                                                      .functions = order->hottest_first,
                                                      .n_functions = order->n_functions,
                                                      .print = print},
                        out);
}

void pk_report_sample_dump(struct pk_buffer *out, const struct pk_sample_order *order) {
    print_all(out, order, dump_function);
}

void pk_report_sample_absent(struct pk_buffer *out) {
    pk_put_text(out, "Function: : 0, 0, 0 sampled lines\n"
                     "No samples collected in the function's body\n"
                     "No inlined callsites in this function\n");
}

static void begin_json_site(struct pk_json *json, uint64_t site) {
    struct pk_sample_location location = pk_sample_location_of(site);
    pk_json_begin_object(json);
    pk_json_u64(pk_json_key(json, "line"), location.line);
    if (location.discriminator) pk_json_u64(pk_json_key(json, "discriminator"), location.discriminator);
}

static void json_calls(const struct pk_sample_printer *printer, struct pk_json *json,
                       struct pk_sample_entries calls) {
    pk_json_begin_array(pk_json_key(json, "calls"));
    for (PK_SAMPLE_EACH(target, calls)) {
        pk_json_begin_object(json);
        pk_json_str(pk_json_key(json, "function"), pk_sample_name(printer->order->profile, target->name));
        pk_json_u64(pk_json_key(json, "samples"), target->count);
        pk_json_end_object(json);
    }
    pk_json_end_array(json);
}

static void json_lines(const struct pk_sample_printer *printer, struct pk_json *json,
                       const pk_sample_function *function) {
    struct pk_sample_entries targets = pk_sample_in_order(printer, function, PK_SAMPLE_TARGETS);
    pk_json_begin_array(pk_json_key(json, "body"));
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) {
        begin_json_site(json, line->site);
        pk_json_u64(pk_json_key(json, "samples"), line->count);
        struct pk_sample_entries calls = pk_sample_take_site(&targets, line->site);
        if (calls.count) json_calls(printer, json, calls);
        pk_json_end_object(json);
    }
    pk_json_end_array(json);
}

static void json_body(const struct pk_sample_printer *printer, struct pk_json *json,
                      const pk_sample_function *function) {
    pk_json_begin_object(json);
    pk_json_str(pk_json_key(json, "name"),
                pk_sample_name(printer->order->profile, pk_sample_name_of(function)));
    pk_json_u64(pk_json_key(json, "total"), pk_sample_function_total(function));
    if (pk_sample_context_of(function))
        pk_json_u64(pk_json_key(json, "head"), pk_sample_function_head(function));
    if (pk_sample_lines(function).count) json_lines(printer, json, function);
    if (pk_sample_inlinees(function).count) {
        struct pk_sample_entries inlinees = pk_sample_in_order(printer, function, PK_SAMPLE_INLINEES);
        pk_json_begin_array(pk_json_key(json, "callsites"));
        for (PK_SAMPLE_EACH(call, inlinees)) {
            begin_json_site(json, call->site);
            pk_json_begin_array(pk_json_key(json, "samples"));
            json_body(printer, json, call->inlinee);
            pk_json_end_array(json);
            pk_json_end_object(json);
        }
        pk_json_end_array(json);
    }
    pk_json_end_object(json);
}

static void json_function(const struct pk_sample_printer *printer, const pk_sample_function *function) {
    struct pk_json json = {
        .out = printer->out, .depth = 1, .has_items = function != printer->order->hottest_first[0]};
    json_body(printer, &json, function);
}

void pk_report_sample_json(struct pk_buffer *out, const struct pk_sample_order *order) {
    struct pk_json json = {.out = out};
    pk_json_begin_array(&json);
    print_all(out, order, json_function);
    json.has_items = order->n_functions > 0;
    pk_json_end_array(&json);
    pk_put_char(out, '\n');
}
