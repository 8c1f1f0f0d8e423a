/* A table of old and new names, read from a file or answered by a pk_renamer. */
#include "names/renames.h"

#include "base/intern.h"
#include "base/lines.h"

struct pk_renames {
    struct pk_interner old_names;
    PK_VEC(struct pk_str) new_names;  /* by the old name's number */
    const struct pk_renamer *renamer; /* if not NULL, it answers instead */
    void *state;
    bool covers_references;
};

static bool add_line(pk_renames *renames, struct pk_str line, uint64_t line_number, struct pk_error *err) {
    struct pk_str rest = line;
    struct pk_str old_name = pk_str_next_word(&rest), new_name = pk_str_next_word(&rest);
    if (!new_name.len || rest.len)
        return pk_fail_line(err, PK_ERR_MALFORMED, line_number,
                            "expected an old name and a new name, found '%s'", pk_excerpt(line).text);
    uint32_t id = pk_intern(&renames->old_names, old_name);
    if (id < renames->new_names.count) return true; // the first line for a name wins
    new_name = pk_arena_copy_str(&renames->old_names.arena, new_name);
    if (id == PK_NO_ID || !new_name.ptr) return pk_fail_nomem(err);
    return pk_vec_push(&renames->new_names, new_name) || pk_fail_nomem(err);
}

pk_renames *pk_renames_open(const char *path, struct pk_error *err) {
    pk_renames *renames = calloc(1, sizeof *renames);
    struct pk_input in = {0};
    struct pk_lines lines;
    struct pk_str line;
    bool ok = renames ? pk_lines_open(&lines, &in, path, err) : pk_fail_nomem(err);
    while (ok && pk_lines_next_entry(&lines, &line))
        ok = add_line(renames, line, lines.number, err) || pk_fail_in(err, path);
    pk_input_deinit(&in);
    if (ok) return renames;
    pk_renames_close(renames);
    return NULL;
}

pk_renames *pk_renames_from(const struct pk_renamer *renamer, void *state, struct pk_error *err) {
    pk_renames *renames = calloc(1, sizeof *renames);
    if (renames) {
        *renames = (pk_renames){.renamer = renamer, .state = state, .covers_references = true};
    } else {
        renamer->close(state);
        pk_error_set(err, PK_ERR_NOMEM, "out of memory");
    }
    return renames;
}

bool pk_renames_cover_references(const pk_renames *renames) {
    return renames->covers_references;
}

void pk_renames_follow_references(pk_renames *renames) {
    renames->covers_references = true;
}

void pk_renames_review(const pk_renames *renames, pk_warn_fn *warn, void *context) {
    if (renames->renamer) renames->renamer->review(renames->state, (struct pk_warner){warn, context});
}

void pk_renames_close(pk_renames *renames) {
    if (!renames) return;
    if (renames->renamer) renames->renamer->close(renames->state);
    pk_interner_deinit(&renames->old_names);
    pk_vec_deinit(&renames->new_names);
    free(renames);
}

struct pk_str pk_renames_apply(const pk_renames *renames, struct pk_str name) {
    if (renames->renamer) return renames->renamer->apply(renames->state, name);
    uint32_t id = pk_interner_find(&renames->old_names, name);
    return id == PK_NO_ID ? name : renames->new_names.items[id];
}
