#include "program/correlate/debug_info.h"

#include "base/map.h"

struct bitmap {
    uint64_t address;
    uint32_t size; /* 0 once a function has taken it */
};

struct reader {
    pk_described_function_fn *visit;
    void *context;
    PK_VEC(struct bitmap) bitmaps;
    struct pk_map latest_bitmap; /* by the MD5 of a function's name: an index plus one */
};

static const struct pk_dwarf_annotation *annotation(const struct pk_dwarf_variable *variable,
                                                    struct pk_str name, bool is_number) {
    for (size_t i = 0; i < variable->n_annotations; i++)
        if (variable->annotations[i].is_number == is_number &&
            pk_str_equal(variable->annotations[i].name, name))
            return &variable->annotations[i];
    return NULL;
}

/* Zero if it is absent or impossible. */
static uint32_t size_annotation(const struct pk_dwarf_variable *variable, struct pk_str name) {
    const struct pk_dwarf_annotation *size = annotation(variable, name, true);
    return size && size->number <= UINT32_MAX ? (uint32_t)size->number : 0;
}

static struct pk_str function_name(const struct pk_dwarf_variable *variable) {
    const struct pk_dwarf_annotation *name = annotation(variable, PK_STR("Function Name"), false);
    return name ? name->text : PK_STR("");
}

static bool note_bitmap(struct reader *r, const struct pk_dwarf_variable *variable) {
    if (!variable->has_address) return true;
    uint64_t n_bits = size_annotation(variable, PK_STR("Num BitmapBits"));
    if (!pk_vec_push(&r->bitmaps, (struct bitmap){variable->address, (uint32_t)((n_bits + 7) / 8)}))
        return false;
    return pk_map_put(&r->latest_bitmap, pk_name_hash(function_name(variable)), r->bitmaps.count);
}

/* Static functions of different files can have one name, so each bitmap goes to only one function. */
static struct bitmap take_bitmap(struct reader *r, struct pk_str name) {
    uint64_t number = r->bitmaps.count ? pk_map_get(&r->latest_bitmap, pk_name_hash(name)) : 0;
    if (!number) return (struct bitmap){0};
    struct bitmap bitmap = r->bitmaps.items[number - 1];
    r->bitmaps.items[number - 1].size = 0;
    return bitmap;
}

static bool visit_counters(struct reader *r, const struct pk_dwarf_variable *variable) {
    struct pk_described_function function = {.variable = variable, .name = function_name(variable)};
    struct bitmap bitmap = take_bitmap(r, function.name);
    if (!variable->has_address && !variable->function_address) return true; // the linker dropped both
    const struct pk_dwarf_annotation *hash = annotation(variable, PK_STR("CFG Hash"), true);
    function.counted = (struct pk_counted_function){
        .hash = hash ? hash->number : 0,
        .counters_offset = variable->address,
        .bitmap_offset = bitmap.address,
        .n_counters = size_annotation(variable, PK_STR("Num Counters")),
        .bitmap_size = bitmap.size,
    };
    if (function.name.len == 0)
        function.missing = "function name";
    else if (!hash)
        function.missing = "hash";
    else if (function.counted.n_counters == 0)
        function.missing = "number of counters";
    else if (!variable->has_address)
        function.missing = "address";
    return r->visit(r->context, &function);
}

static bool visit_variable(void *context, const struct pk_dwarf_variable *variable, struct pk_error *err) {
    bool ok = true;
    if (pk_str_starts_with(variable->name, PK_STR("__profc_"))) ok = visit_counters(context, variable);
    if (pk_str_starts_with(variable->name, PK_STR("__profbm_"))) ok = note_bitmap(context, variable);
    return ok || pk_fail_nomem(err);
}

bool pk_visit_described_functions(struct pk_dwarf *dwarf, bool with_sources, pk_described_function_fn *visit,
                                  void *context, struct pk_error *err) {
    struct reader r = {.visit = visit, .context = context};
    bool ok = pk_dwarf_visit_variables(dwarf, "__prof", with_sources, visit_variable, &r, err);
    pk_vec_deinit(&r.bitmaps);
    pk_map_deinit(&r.latest_bitmap);
    return ok;
}
