/* A node whose key is that of a rule is replaced whole; any other is rebuilt from its rewritten children. As
 * both sides of a rule have one key, a name that is new already stays as it is. */
#include "names/rewrite.h"

/* A rule's side may be this deep in a name, and hold a chain of other rules' sides. */
enum {
    MAX_REWRITTEN_DEPTH = 2 * PK_MANGLING_MAX_DEPTH
};

/* Where a node stands decides what may take its place. */
enum place {
    AS_TYPE,
    AS_NAME,        /* a scope, a template, a function or a variable */
    AS_UNQUALIFIED, /* the last part of a name */
};

struct job {
    struct pk_rewriter *rewriter;
    struct pk_arena *arena;
    unsigned depth;
    bool is_too_deep;
    bool is_symbol; /* not a rule's side */
};

static struct pk_node *rewrite(struct job *job, struct pk_node *node, enum place place);

static struct pk_target *target_of(const struct pk_rewriter *rewriter, uint64_t key) {
    uint64_t number = pk_map_get(&rewriter->target_by_key, key);
    return number ? &rewriter->targets[number - 1] : NULL;
}

static enum place place_of_child(const struct pk_node *parent, size_t index) {
    switch (parent->kind) {
    case PK_NODE_NAME: return index == 0 ? AS_UNQUALIFIED : AS_NAME;
    case PK_NODE_INSTANCE:
    case PK_NODE_ENTITY:
    case PK_NODE_UNRESOLVED: return AS_NAME;
    default: return parent->children[index]->kind == PK_NODE_IDENTIFIER ? AS_UNQUALIFIED : AS_TYPE;
    }
}

static struct pk_node *rewrite_children(struct job *job, struct pk_node *node) {
    if (node->n_children == 0) return node;
    if (node->rewritten) return node->rewritten;
    struct pk_node **children = pk_arena_array(job->arena, struct pk_node *, node->n_children);
    if (!children) return NULL;
    bool has_changed = false;
    for (size_t i = 0; i < node->n_children; i++) {
        children[i] = rewrite(job, node->children[i], place_of_child(node, i));
        if (!children[i]) return NULL;
        has_changed |= children[i] != node->children[i];
    }
    return node->rewritten = has_changed ? pk_node_make(job->arena, node, children, node->n_children) : node;
}

static struct pk_node *without_encoding(struct pk_node *node) {
    struct pk_node *name = pk_encoding_bare_name(node);
    return name ? name : node;
}

/* Inside its own target, as std is inside std::__1, a class stays as it is spelled. */
static bool resolve(struct job *job, struct pk_target *target) {
    if (target->node || target->is_in_progress) return true;
    target->is_in_progress = true;
    target->node = rewrite_children(job, without_encoding(target->rule->new));
    target->is_in_progress = false;
    return target->node != NULL;
}

static bool is_name(const struct pk_node *node) {
    return node->kind == PK_NODE_NAME || node->kind == PK_NODE_INSTANCE;
}

static bool is_global_name(const struct pk_node *node) {
    return node->kind == PK_NODE_NAME && !pk_name_scope(node);
}

static bool fits(const struct pk_target *target, const struct pk_node *node, enum place place) {
    const struct pk_node *new = target->node;
    if (place == AS_UNQUALIFIED) return target->in_any_scope && is_global_name(new);
    if (node->kind == PK_NODE_ENCODING)
        return new->kind == PK_NODE_ENCODING || (is_name(new) && !pk_encoding_bare_name(node));
    if (node->kind == PK_NODE_ENTITY || node->is_relative || new->kind == PK_NODE_ENCODING) return false;
    return place == AS_TYPE || is_name(new);
}

static struct pk_node *replace(struct job *job, const struct pk_node *node, struct pk_node *new,
                               enum place place) {
    if (place == AS_UNQUALIFIED) return pk_name_unqualified(new);
    if (node->kind == PK_NODE_ENCODING && is_name(new)) return pk_encoding_of_name(new, job->arena);
    if (node->kind != PK_NODE_NAME || new->kind != PK_NODE_NAME || node->text.len == 0) return new;
    // A static function stays static.
    return pk_node_make(job->arena, &(struct pk_node){.kind = PK_NODE_NAME, .text = node->text},
                        new->children, new->n_children);
}

static struct pk_node *rewrite(struct job *job, struct pk_node *node, enum place place) {
    struct pk_node *result = NULL;
    struct pk_target *target = target_of(job->rewriter, node->key);
    if (++job->depth > MAX_REWRITTEN_DEPTH) {
        job->is_too_deep = true;
    } else if (!target || resolve(job, target)) {
        // The children are visited even if the whole is replaced, to note which rules the symbol meets.
        result = rewrite_children(job, node);
        if (result && target && target->node && fits(target, node, place)) {
            target->was_used |= job->is_symbol;
            result = replace(job, node, target->node, place);
        }
    }
    job->depth--;
    if (result && result->depth > MAX_REWRITTEN_DEPTH) job->is_too_deep = true;
    if (!result || job->is_too_deep) return NULL;
    return result->identity == node->identity ? node : result;
}

static bool fail_job(const struct job *job, struct pk_error *err) {
    return job->is_too_deep ? pk_fail(err, PK_ERR_LIMIT, "the new mangling is nested more than %d deep",
                                      MAX_REWRITTEN_DEPTH)
                            : pk_fail_nomem(err);
}

static uint64_t spelling_of(struct pk_node *side) {
    return without_encoding(side)->identity;
}

static bool add_to_target(struct pk_rewriter *rewriter, const struct pk_rule *rule,
                          const struct pk_map *old_sides, struct pk_error *err) {
    uint64_t *number = pk_map_at(&rewriter->target_by_key, rule->old->key);
    if (!number) return pk_fail_nomem(err);
    if (*number == 0) *number = rewriter->target_by_key.count;
    struct pk_target *target = &rewriter->targets[*number - 1];
    target->in_any_scope |= is_global_name(rule->old) && rule->old_text.ptr[0] != 'N';
    if (pk_map_get(old_sides, spelling_of(rule->new))) return true;
    if (target->rule && spelling_of(target->rule->new) != spelling_of(rule->new))
        return pk_fail_line(err, PK_ERR_AMBIGUOUS, rule->line,
                            "this and line %" PRIu64 " give '%s' two new names; keep one, or give a list of "
                            "the new program's symbols to choose by",
                            target->rule->line, pk_excerpt(rule->old_text).text);
    target->rule = rule;
    return true;
}

static bool renames_something(const struct pk_rule *rule) {
    return spelling_of(rule->old) != spelling_of(rule->new);
}

static bool choose_targets(struct pk_rewriter *rewriter, struct pk_map *old_sides, struct pk_error *err) {
    const struct pk_rule *rules = rewriter->remapping->rules.items;
    size_t n_rules = rewriter->remapping->rules.count;
    for (size_t i = 0; i < n_rules; i++)
        if (renames_something(&rules[i]) && !pk_map_put(old_sides, spelling_of(rules[i].old), 1))
            return pk_fail_nomem(err);
    for (size_t i = 0; i < n_rules; i++)
        if (renames_something(&rules[i]) && !add_to_target(rewriter, &rules[i], old_sides, err)) return false;
    for (size_t i = 0; i < n_rules; i++) {
        const struct pk_target *target = target_of(rewriter, rules[i].old->key);
        if (target && !target->rule)
            return pk_fail_line(err, PK_ERR_AMBIGUOUS, rules[i].line,
                                "the rules for '%s' go in a circle; keep only those from old to new",
                                pk_excerpt(rules[i].old_text).text);
    }
    return true;
}

bool pk_rewriter_init(struct pk_rewriter *rewriter, pk_remapping *remapping, struct pk_error *err) {
    *rewriter = (struct pk_rewriter){.remapping = remapping};
    rewriter->targets = pk_arena_array(&remapping->arena, struct pk_target, remapping->rules.count);
    if (!rewriter->targets) return pk_fail_nomem(err);
    struct pk_map old_sides = {0};
    bool ok = choose_targets(rewriter, &old_sides, err);
    pk_map_deinit(&old_sides);
    struct job job = {.rewriter = rewriter, .arena = &remapping->arena};
    for (size_t i = 0; ok && i < rewriter->target_by_key.count; i++)
        ok = resolve(&job, &rewriter->targets[i]) || fail_job(&job, err);
    return ok || pk_fail_in(err, remapping->path);
}

void pk_rewriter_deinit(struct pk_rewriter *rewriter) {
    pk_map_deinit(&rewriter->target_by_key);
}

/* The identifier of a symbol that is not mangled, or NULL. */
static const struct pk_node *plain_identifier(const struct pk_node *encoding) {
    const struct pk_node *name = pk_encoding_bare_name(encoding);
    bool is_plain = name && is_global_name(name) && name->text.len == 0 &&
                    pk_name_unqualified(name)->kind == PK_NODE_IDENTIFIER;
    return is_plain ? pk_name_unqualified(name) : NULL;
}

bool pk_rewrite(struct pk_rewriter *rewriter, struct pk_node *encoding, struct pk_arena *arena,
                struct pk_buffer *out, struct pk_error *err) {
    struct job job = {.rewriter = rewriter, .arena = arena, .is_symbol = true};
    const struct pk_node *new = rewrite(&job, encoding, AS_TYPE);
    if (!new) return fail_job(&job, err);
    if (new == encoding) return true;
    if (plain_identifier(new)) {
        pk_put_str(out, plain_identifier(new)->text);
    } else if (!plain_identifier(encoding) || !pk_encoding_bare_name(new)) { // C functions have no namespace
        size_t start = out->size;
        pk_put_text(out, "_Z");
        if (!pk_mangling_write(out, new, rewriter->remapping->abbreviated)) {
            out->size = start;
            return pk_fail(err, PK_ERR_LIMIT, "the new mangling is longer than %d MiB",
                           PK_MANGLING_MAX_WRITTEN_MIB);
        }
    }
    return !out->failure || pk_fail_nomem(err);
}

bool pk_rewriter_used(const struct pk_rewriter *rewriter, const struct pk_rule *rule) {
    const struct pk_target *target = target_of(rewriter, rule->old->key);
    return target && target->was_used;
}
