#include "base/filetype.h"

#include "base/lines.h"
#include "os/replacement.h"

enum {
    HEAD_BYTES = 128 << 10, // holds the first line of a text profile, with any real name
    TEXT_CHECK_BYTES = 64,
};

#define SIGNATURE(bytes, type) {{bytes, sizeof(bytes) - 1}, type}
#define SAMPLE_MAGIC_TAIL "\xd0\xb1\xf4\xc9\x94\xa8\x53"

static const struct signature {
    struct pk_str bytes;
    enum pk_filetype type;
} signatures[] = {
    SIGNATURE("\x81rforpl\xff", PK_FILE_INSTR_RAW),
    SIGNATURE("\x81Rforpl\xff", PK_FILE_INSTR_RAW),
    SIGNATURE("\xfflprofr\x81", PK_FILE_INSTR_RAW),
    SIGNATURE("\xfflprofR\x81", PK_FILE_INSTR_RAW),
    SIGNATURE("\xfflprofi\x81", PK_FILE_INSTR_INDEXED),
    SIGNATURE("\x81rforpm\xff", PK_FILE_MEMPROF_RAW),
    SIGNATURE("\xff\xe5" SAMPLE_MAGIC_TAIL, PK_FILE_SAMPLE_BINARY),
    SIGNATURE("\x84\xe4" SAMPLE_MAGIC_TAIL, PK_FILE_SAMPLE_EXTBINARY),
    SIGNATURE("\x82\xe4" SAMPLE_MAGIC_TAIL, PK_FILE_SAMPLE_COMPACT),
    SIGNATURE("adcg*704", PK_FILE_SAMPLE_GCC),
    SIGNATURE("adcg\1\0\0\0", PK_FILE_SAMPLE_GCC),
    SIGNATURE("adcg\2\0\0\0", PK_FILE_SAMPLE_GCC),
    SIGNATURE("adcg\3\0\0\0", PK_FILE_SAMPLE_GCC),
    SIGNATURE("\177ELF", PK_FILE_ELF),
    SIGNATURE("PERFILE2", PK_FILE_PERF_DATA),
    SIGNATURE("\x1f\x8b", PK_FILE_COMPRESSED),
    SIGNATURE("\x28\xb5\x2f\xfd", PK_FILE_COMPRESSED),
    SIGNATURE("\3757zXZ", PK_FILE_COMPRESSED),
    SIGNATURE("PK\3\4", PK_FILE_COMPRESSED),
    SIGNATURE(PK_OS_TORN_MARK, PK_FILE_TORN),
};

static const char *const descriptions[] = {
    [PK_FILE_EMPTY] = "is empty",
    [PK_FILE_INSTR_RAW] = "is a raw instrumentation profile",
    [PK_FILE_INSTR_INDEXED] = "is an indexed instrumentation profile",
    [PK_FILE_INSTR_TEXT] = "is other text, perhaps an instrumentation profile",
    [PK_FILE_INSTR_CONTEXTUAL] =
        ("is a contextual profile, which profkit does not read; clang takes it as it is, with -mllvm "
         "-use-ctx-profile=FILE, and llvm-ctxprof-util toYAML prints it"),
    [PK_FILE_MEMPROF_RAW] = "is a raw MemProf profile",
    [PK_FILE_MEMPROF_YAML] = "is YAML, perhaps a MemProf profile",
    [PK_FILE_SAMPLE_TEXT] = "is a sample profile in text",
    [PK_FILE_SAMPLE_BINARY] = "is a binary sample profile",
    [PK_FILE_SAMPLE_EXTBINARY] = "is an extensible binary sample profile",
    [PK_FILE_SAMPLE_COMPACT] = "is a compact binary sample profile",
    [PK_FILE_SAMPLE_GCC] = "is a GCC AutoFDO sample profile",
    [PK_FILE_ELF] = "is an ELF program or object",
    [PK_FILE_PERF_DATA] = "is a perf recording",
    [PK_FILE_COMPRESSED] = "is compressed; unpack it first",
    [PK_FILE_TORN] = ("is half written; if a merge that added to it was killed, the next one that does so "
                      "finishes it from the .profkit-tmp-* file beside it; otherwise make it again"),
    [PK_FILE_UNKNOWN] = "starts with no known signature, so it is damaged or another kind of file",
};

static bool is_text(struct pk_str head) {
    for (size_t i = 0; i < PK_MIN(head.len, TEXT_CHECK_BYTES); i++)
        if ((unsigned char)head.ptr[i] < ' ' && !pk_is_space(head.ptr[i])) return false;
    return true;
}

static bool drop_last_number(struct pk_str *line) {
    struct pk_str digits;
    uint64_t number;
    return pk_str_cut_last(*line, ':', line, &digits) && pk_str_to_u64(digits, 10, &number);
}

static bool starts_yaml(struct pk_str line) {
    return pk_str_starts_with(line, PK_STR("---")) || pk_str_equal(line, PK_STR("HeapProfileRecords:"));
}

static enum pk_filetype type_of_text(struct pk_lines lines) {
    struct pk_str first, second;
    uint64_t hash;
    if (!pk_lines_next_entry(&lines, &first)) return PK_FILE_INSTR_TEXT;
    if (starts_yaml(first)) return PK_FILE_MEMPROF_YAML;
    // An instrumented function could be named like "name:total:head", but its hash would follow.
    bool hash_follows = pk_lines_next_entry(&lines, &second) && pk_str_to_u64(second, 0, &hash);
    bool has_head_count = drop_last_number(&first);
    return has_head_count && drop_last_number(&first) && !hash_follows ? PK_FILE_SAMPLE_TEXT
                                                                       : PK_FILE_INSTR_TEXT;
}

bool pk_filetype_of(struct pk_input *in, enum pk_filetype *type, struct pk_error *err) {
    *type = PK_FILE_EMPTY;
    if (in->size == 0) return true;
    struct pk_str head = {.len = PK_MIN(in->size, HEAD_BYTES)};
    head.ptr = (const char *)pk_input_view(in, 0, head.len, "the signature", err);
    if (!head.ptr) return false;

    for (size_t i = 0; i < PK_COUNT_OF(signatures); i++) {
        *type = signatures[i].type;
        if (pk_str_starts_with(head, signatures[i].bytes)) return true;
        if (!pk_str_starts_with(signatures[i].bytes, head)) continue;
        pk_error_truncated(err, 0, in->size, signatures[i].bytes.len, "the signature");
        return false;
    }
    // This signature is not in the table, as the first name of a text profile may start with the same
    // letters.
    *type = pk_str_starts_with(head, PK_STR("CTXP")) ? PK_FILE_INSTR_CONTEXTUAL : PK_FILE_UNKNOWN;
    bool may_be_utf16 = head.ptr[0] == '\xff' || head.ptr[0] == '\xfe';
    if (!is_text(head) && !may_be_utf16) return true;
    struct pk_lines lines;
    if (!pk_lines_init(&lines, head, err)) return false;
    if (is_text(lines.rest)) *type = type_of_text(lines);
    return true;
}

bool pk_filetype_is_sample(enum pk_filetype type) {
    return type >= PK_FILE_SAMPLE_TEXT && type <= PK_FILE_SAMPLE_GCC;
}

bool pk_filetype_is_printable(struct pk_str name) {
    uint8_t lowest = ' '; // with no early exit, the loop is vectorised
    for (size_t i = 0; i < name.len; i++) lowest = PK_MIN(lowest, (uint8_t)name.ptr[i]);
    return lowest == ' ';
}

bool pk_filetype_misleads(struct pk_str first_name) {
    for (size_t i = 0; i < PK_COUNT_OF(signatures); i++)
        if (pk_str_starts_with(first_name, signatures[i].bytes)) return true;
    struct pk_lines lines;
    struct pk_error err;
    if (!pk_lines_init(&lines, first_name, &err)) return true;
    return pk_has_bom(first_name) || starts_yaml(first_name);
}

bool pk_fail_foreign(struct pk_error *err, enum pk_filetype type, const char *wanted) {
    return pk_fail_at(err, PK_ERR_FOREIGN, 0, "not %s: the file %s", wanted, descriptions[type]);
}
