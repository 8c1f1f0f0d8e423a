#include "report/llvm/debug_info_show.h"

#include "base/yaml_write.h"
#include "program/correlate/counter_map.h"

static void show_optional_text(struct pk_buffer *out, const char *key, struct pk_str text) {
    if (text.len == 0) return;
    pk_yaml_key(out, "    ", key);
    pk_yaml_text(out, text);
}

static void show_function(struct pk_buffer *out, const struct pk_counted_function *function,
                          const struct pk_counted_source *source) {
    pk_yaml_key(out, "  - ", "Function Name");
    pk_yaml_text(out, source->name);
    show_optional_text(out, "Linkage Name", source->linkage_name);
    pk_yaml_key(out, "    ", "CFG Hash");
    pk_printf(out, "0x%" PRIX64 "\n", function->hash);
    pk_yaml_key(out, "    ", "Counter Offset");
    pk_printf(out, "0x%" PRIX64 "\n", function->counters_offset);
    pk_yaml_key(out, "    ", "Num Counters");
    pk_yaml_number(out, function->n_counters);
    show_optional_text(out, "File", source->file);
    if (source->line == 0) return;
    pk_yaml_key(out, "    ", "Line");
    pk_yaml_number(out, source->line);
}

static int by_name(const void *a, const void *b) {
    return pk_str_compare(((const struct pk_counted_source *)a)->name,
                          ((const struct pk_counted_source *)b)->name);
}

/* Reorders the sources. */
static void show_names(struct pk_buffer *out, struct pk_counted_source *sources, size_t n) {
    qsort(sources, n, sizeof *sources, by_name);
    for (size_t i = 0; i < n; i++) {
        if (i > 0 && by_name(&sources[i - 1], &sources[i]) == 0) continue;
        pk_put_str(out, sources[i].name);
        pk_put_char(out, '\n');
    }
}

static void show_program(struct pk_buffer *out, struct pk_counter_map *program,
                         const struct pk_debug_info_show_opts *opts) {
    size_t n = program->functions.count;
    if (opts->as_yaml) {
        pk_put_text(out, "---\nProbes:\n");
        for (size_t i = 0; i < n; i++)
            show_function(out, &program->functions.items[i], &program->sources.items[i]);
        pk_put_text(out, "...\n");
        return;
    }
    if (opts->names) show_names(out, program->sources.items, n);
    if (opts->detailed_summary)
        pk_printf(out, "Counters section size: 0x%" PRIx64 " bytes\n", program->counters_bytes);
    pk_printf(out, "Found %zu functions\n", n);
}

bool pk_debug_info_show(const char *path, const struct pk_debug_info_show_opts *opts, struct pk_buffer *out,
                        struct pk_error *err) {
    struct pk_object *object = pk_object_open(path, NULL, err);
    if (!object) return false;
    struct pk_counter_map_opts program_opts = {
        .kind = PK_CORRELATE_DEBUG_INFO, .max_warnings = opts->max_warnings, .keep_sources = true};
    struct pk_counter_map program;
    bool ok = pk_counter_map_read(&program, object, &program_opts, err);
    pk_counter_map_report(&program, opts->warner);
    if (ok) show_program(out, &program, opts);
    pk_counter_map_deinit(&program);
    pk_object_close(object);
    return ok;
}
