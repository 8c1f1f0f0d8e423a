/* In memory, front-end objects of LLVM 18 look exactly like those of 19 to 22, yet its tools want another
 * header. But compilers sign their work in the section .comment, which is in the module's file even after
 * `strip`: "Debian clang version 18.1.8 (...)", or "rustc version 1.80.1 (...)". */
#include "compiler.h"

#include "core/module.h"
#include "files.h"
#include "own_file.h"

#include <link.h>
#include <stdlib.h>

/* The highest version that follows `words` in any of the section's strings, or 0. */
static uint64_t newest_version(const char *comments, size_t size, const char *words) {
    uint64_t newest = 0;
    for (const char *comment = comments; comment < comments + size; comment += strlen(comment) + 1) {
        const char *found = strstr(comment, words);
        if (found) newest = pk_rt_max(newest, pk_rt_number(found + strlen(words)));
    }
    return newest;
}

/* An older compiler may have built a start file or a library without instrumentation, so the newest decides.
 * In a Rust program that is rustc, whatever built the C code in it. */
static bool comments_name_llvm_18(const char *comments, size_t size) {
    enum {
        FIRST_RUST_WITH_18 = 78,
        LAST_RUST_WITH_18 = 81
    };
    uint64_t rust = newest_version(comments, size, "rustc version 1.");
    if (rust) return rust >= FIRST_RUST_WITH_18 && rust <= LAST_RUST_WITH_18;
    return newest_version(comments, size, "clang version ") == 18;
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset) {
    return pk_rt_sys_pread(fd, to, size, offset) == (ssize_t)size;
}

/* Only .comment and the strings of debug information are mergeable strings that are not loaded. */
static bool may_be_comments(const ElfW(Shdr) * section) {
    return section->sh_type == SHT_PROGBITS && section->sh_flags == (SHF_MERGE | SHF_STRINGS);
}

PK_RT_HOT static struct pk_rt_compilers compilers;

struct pk_rt_compilers pk_rt_compilers_seen(void) {
    return compilers;
}

/* Whether the section is .comment. If so, sets `*is_18`. */
static bool read_comments(int fd, const ElfW(Shdr) * section, bool *is_18) {
    char *comments = pk_rt_scratch_path;
    size_t size = pk_rt_min(section->sh_size, PATH_MAX / 2);
    if (!may_be_comments(section) || !read_at(fd, comments, size, section->sh_offset)) return false;
    comments[size] = '\0';
    *is_18 = comments_name_llvm_18(comments, size);
    compilers.has_rustc = newest_version(comments, size, "rustc version ") != 0;
    compilers.has_clang = newest_version(comments, size, "clang version ") != 0;
    return compilers.has_rustc || compilers.has_clang;
}

static bool file_names_llvm_18(int fd, const ElfW(Ehdr) * file) {
    enum {
        MOST_SECTIONS = 128,
        BATCH = 20
    };
    ElfW(Shdr) sections[BATCH];
    bool is_18 = false;
    for (size_t first = 0; first < pk_rt_min(file->e_shnum, MOST_SECTIONS); first += BATCH) {
        size_t n = pk_rt_min(file->e_shnum - first, BATCH);
        if (!read_at(fd, sections, n * sizeof *sections, file->e_shoff + first * sizeof *sections)) break;
        for (size_t i = 0; i < n; i++)
            if (read_comments(fd, &sections[i], &is_18)) return is_18;
    }
    return false;
}

bool pk_rt_compiler_is_llvm_18(void) {
    uint64_t named = pk_rt_number(getenv("PROFKIT_LLVM_VERSION"));
    if (named) return named == 18;
    int fd = pk_rt_own_file_open();
    if (fd < 0) return false;
    bool is_18 = file_names_llvm_18(fd, (const void *)pk_rt_module.image.start);
    pk_rt_sys_close(fd);
    return is_18;
}
