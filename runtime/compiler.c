/* In memory, front-end objects of LLVM 18 look exactly like those of 19 to 22, yet its tools want another
 * header. But compilers sign their work in the section .comment, which is in the module's file even after
 * `strip`: "Debian clang version 18.1.8 (...)", or "rustc version 1.80.1 (...)". */
#include "compiler.h"

#include "core/module.h"
#include "files.h"
#include "process/loading.h"

#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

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

static bool file_names_llvm_18(int fd, const ElfW(Ehdr) * file) {
    enum {
        MOST_SECTIONS = 128,
        LONGEST_COMMENTS = 2047
    };
    static ElfW(Shdr) sections[MOST_SECTIONS];
    size_t n_sections = pk_rt_min(file->e_shnum, MOST_SECTIONS);
    if (!read_at(fd, sections, n_sections * sizeof *sections, file->e_shoff)) return false;
    for (const ElfW(Shdr) *section = sections; section < sections + n_sections; section++) {
        if (!may_be_comments(section)) continue;
        char comments[LONGEST_COMMENTS + 1] = "";
        size_t size = pk_rt_min(section->sh_size, LONGEST_COMMENTS);
        if (!read_at(fd, comments, size, section->sh_offset)) return false;
        if (newest_version(comments, size, "clang version ") ||
            newest_version(comments, size, "rustc version "))
            return comments_name_llvm_18(comments, size);
    }
    return false;
}

static int find_own_path(struct dl_phdr_info *module, size_t size, void *path) {
    (void)size;
    if (!pk_rt_has_address(module, (uintptr_t)find_own_path)) return 0;
    *(const char **)path = module->dlpi_name;
    return 1;
}

static int open_own_file(void) {
    const char *path = "/proc/self/exe";
    if (pk_rt_is_library()) dl_iterate_phdr(find_own_path, (void *)&path);
    int fd = pk_rt_open(path, O_RDONLY);
    // There may be no /proc.
    return fd < 0 && !pk_rt_is_library() ? pk_rt_open((const char *)getauxval(AT_EXECFN), O_RDONLY) : fd;
}

bool pk_rt_compiler_is_llvm_18(void) {
    uint64_t named = pk_rt_number(getenv("PROFKIT_LLVM_VERSION"));
    if (named) return named == 18;
    int fd = pk_rt_module.image.start ? open_own_file() : -1;
    if (fd < 0) return false;
    bool is_18 = file_names_llvm_18(fd, (const void *)pk_rt_module.image.start);
    pk_rt_sys_close(fd);
    return is_18;
}
