#include "record/mappings.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/lines.h"
#include "object/object.h"
#include "record/proc.h"

/* One library can take another's place without a sample showing it. */
#define REREAD_AFTER_NS 200000000

static int compare_with_address(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct pk_known_mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

static const struct pk_known_mapping *find_mapping(const struct pk_known_process *process, uint64_t address) {
    if (process->mappings.count == 0) return NULL;
    return bsearch(&address, process->mappings.items, process->mappings.count,
                   sizeof *process->mappings.items, compare_with_address);
}

/* Each branch goes to the code that the next leaves from, so their sources tell enough. */
static bool knows_all_addresses(const struct pk_known_process *process, const struct pk_perf_sample *sample) {
    const struct pk_known_mapping *recent = find_mapping(process, sample->ip);
    for (size_t i = 0; recent && i < sample->n_branches; i++)
        if (compare_with_address(&sample->branches[i].from, recent) != 0)
            recent = find_mapping(process, sample->branches[i].from);
    return recent != NULL;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". False unless it is executable. */
static bool parse_mapping(struct pk_str line, struct pk_perf_mapping *mapping) {
    struct pk_str range = pk_str_next_word(&line), from, to;
    uint64_t end;
    if (!pk_str_contains(pk_str_next_word(&line), PK_STR("x"))) return false;
    if (!pk_str_cut(range, '-', &from, &to)) return false;
    if (!pk_str_to_u64(from, 16, &mapping->start) || !pk_str_to_u64(to, 16, &end)) return false;
    if (!pk_str_to_u64(pk_str_next_word(&line), 16, &mapping->file_offset)) return false;
    pk_str_next_word(&line);
    pk_str_next_word(&line);
    mapping->size = end - mapping->start;
    mapping->path = line.len ? pk_str_trim(line) : PK_STR("//anon");
    return mapping->path.len < PATH_MAX;
}

/* A file that cannot be read, as a deleted one, goes without its build id. */
static void write_mapping(struct pk_perf_writer *writer, pid_t tid, struct pk_perf_mapping mapping) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "/proc/%d/root%.*s", tid, PK_STR_ARGS(mapping.path));
    struct stat status;
    struct pk_error ignored;
    struct pk_object *elf =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? pk_object_open(path, NULL, &ignored) : NULL;
    if (elf) mapping.build_id = elf->build_id;
    pk_perf_put_mapping(writer, &mapping);
    pk_object_close(elf);
}

static bool read_mappings(struct pk_mappings *mappings, struct pk_known_process *process, pid_t pid,
                          pid_t tid) {
    struct pk_known_process old = *process;
    *process = (struct pk_known_process){0};
    struct pk_lines lines = {.rest = pk_proc_read(&mappings->scratch, tid, "maps")};
    bool ok = true;
    for (struct pk_str line; ok && pk_lines_next(&lines, &line);) {
        struct pk_perf_mapping mapping = {.pid = (uint32_t)pid};
        if (!parse_mapping(line, &mapping)) continue;
        struct pk_known_mapping known = {mapping.start, mapping.start + mapping.size,
                                         pk_hash_bytes(line.ptr, line.len)};
        const struct pk_known_mapping *before = find_mapping(&old, mapping.start);
        if (!before || before->identity != known.identity) write_mapping(mappings->writer, tid, mapping);
        ok = pk_vec_push(&process->mappings, known);
    }
    pk_vec_deinit(&old.mappings);
    return ok && !mappings->scratch.failure;
}

static struct pk_known_process *find_process(const struct pk_mappings *mappings, pid_t pid) {
    uint64_t number = pk_map_get(&mappings->process_by_pid, (uint64_t)pid);
    return number && mappings->processes.items ? &mappings->processes.items[number - 1] : NULL;
}

static struct pk_known_process *add_process(struct pk_mappings *mappings, pid_t pid) {
    if (!pk_vec_push(&mappings->processes, (struct pk_known_process){0})) return NULL;
    if (!pk_map_put(&mappings->process_by_pid, (uint64_t)pid, mappings->processes.count)) return NULL;
    return find_process(mappings, pid);
}

bool pk_mappings_explain(struct pk_mappings *mappings, pid_t pid, pid_t tid,
                         const struct pk_perf_sample *sample, bool code_changed, uint64_t now_ns) {
    struct pk_known_process *process = find_process(mappings, pid);
    if (!process) process = add_process(mappings, pid);
    if (!process) return false;
    bool is_fresh = process->read_at_ns && !code_changed && now_ns - process->read_at_ns < REREAD_AFTER_NS;
    if (is_fresh && sample && knows_all_addresses(process, sample)) return true;
    if (!process->read_at_ns)
        pk_perf_put_exec(mappings->writer, (uint32_t)pid,
                         pk_str_trim(pk_proc_read(&mappings->scratch, pid, "comm")));
    bool ok = read_mappings(mappings, process, pid, tid);
    process->read_at_ns = now_ns;
    return ok;
}

void pk_mappings_forget(struct pk_mappings *mappings, pid_t pid) {
    struct pk_known_process *process = find_process(mappings, pid);
    if (!process) return;
    pk_vec_deinit(&process->mappings);
    process->read_at_ns = 0;
}

void pk_mappings_deinit(struct pk_mappings *mappings) {
    for (size_t i = 0; i < mappings->processes.count; i++)
        pk_vec_deinit(&mappings->processes.items[i].mappings);
    pk_vec_deinit(&mappings->processes);
    pk_map_deinit(&mappings->process_by_pid);
    pk_buffer_deinit(&mappings->scratch);
}
