#include "report/llvm/memprof_show.h"

#include "instr/instr.h"
#include "memprof/memprof.h"

static bool show_file(struct pk_input *in, const char *path, pk_memprof *profile, struct pk_buffer *out,
                      struct pk_error *err) {
    enum pk_filetype type;
    if (!pk_input_open(in, path, err)) return false;
    if (!pk_filetype_of(in, &type, err)) return false;
    uint64_t section_offset = 0;
    if (type == PK_FILE_INSTR_INDEXED) {
        if (!pk_instr_find_heap_section(in, &section_offset, err)) return false;
    } else if (type != PK_FILE_MEMPROF_RAW && type != PK_FILE_MEMPROF_YAML) {
        return pk_fail_foreign(err, type, "a heap profile");
    }
    return pk_heap_print(profile, in, type, section_offset, out, err);
}

bool pk_memprof_show(const char *path, pk_memprof *profile, struct pk_buffer *out, struct pk_error *err) {
    struct pk_input in = {0};
    bool ok = show_file(&in, path, profile, out, err);
    pk_input_deinit(&in);
    return ok || pk_fail_in(err, path);
}
