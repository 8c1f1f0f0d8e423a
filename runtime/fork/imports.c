/* The runtime cannot define _Fork, clone and _exit in front of the C library's, as it does prctl and syscall:
 * in a static program, that would take the place of functions that the C library is built on. And those two
 * definitions serve nobody if they are hidden, or come after the C library's. So it changes the entries for
 * all of them in modules' global offset tables, where they lead to the C library. */
#include "imports.h"

#include "../process/calls.h"

#ifdef PK_RT_SEES_CALLS

#include "../process/process.h"
#include "handlers.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/auxv.h>

PK_RT_HOT static pid_t (*real_fork)(void);

static pid_t fork_with_handlers(void) {
    pk_rt_fork_begin();
    pid_t child = real_fork();
    pk_rt_fork_end(child == 0);
    return child;
}

PK_RT_HOT static int (*real_clone)(int (*run)(void *), void *stack, int flags, void *argument, ...);

struct child_start {
    int (*run)(void *);
    void *argument;
};

static int start_child(void *context) {
    const struct child_start *start = context;
    pk_rt_fork_end(true);
    return start->run(start->argument);
}

/* Variadic arguments are passed like any others on these processors. */
static int clone_with_handlers(int (*run)(void *), void *stack, int flags, void *argument, void *parent_id,
                               void *storage, void *child_id) {
    bool is_fork = run && !(flags & (CLONE_VM | CLONE_SETTLS));
    if (!is_fork) return real_clone(run, stack, flags, argument, parent_id, storage, child_id);
    struct child_start start = {run, argument};
    pk_rt_fork_begin();
    int child = real_clone(start_child, stack, flags, &start, parent_id, storage, child_id);
    pk_rt_fork_end(false);
    return child;
}

PK_RT_HOT static void (*real_exit)(int status);
PK_RT_HOT static void (*exit_handler)(void);

static void exit_with_handler(int status) {
    exit_handler();
    real_exit(status);
}

struct import {
    const char *name;
    uintptr_t replacement;
    void *real;   /* if not NULL, points at a function pointer that the replacement goes on through */
    bool is_exit; /* redirected only in this module, and only if there is a handler */
    bool is_used, is_used_by_this_module, leads_to_c_library;
};

enum {
    N_IMPORTS = 6
};

struct search {
    struct import imports[N_IMPORTS];
    bool in_all_modules;
};

struct linkage {
    uintptr_t bias;
    bool is_this_module;
    struct pk_rt_span read_only; /* the pages that the loader has protected after filling them in */
    uintptr_t tags[DT_NUM];
    uintptr_t versions, needed_versions;
    size_t n_relative; /* how many relocations come first, and name no symbol */
};

static struct linkage read_linkage(const struct dl_phdr_info *module) {
    struct linkage linkage = {.bias = module->dlpi_addr};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &module->dlpi_phdr[i];
        uintptr_t start = linkage.bias + header->p_vaddr, page_mask = ~(pk_rt_page_size() - 1);
        if (header->p_type == PT_GNU_RELRO) {
            linkage.read_only.start = (uint8_t *)(start & page_mask);
            linkage.read_only.size = ((start + header->p_memsz) & page_mask) - (start & page_mask);
        }
        if (header->p_type != PT_DYNAMIC) continue;
        for (const Elf64_Dyn *entry = (const void *)start; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_RELACOUNT) linkage.n_relative = entry->d_un.d_val;
            if (entry->d_tag == DT_VERSYM) linkage.versions = entry->d_un.d_ptr;
            if (entry->d_tag == DT_VERNEED) linkage.needed_versions = entry->d_un.d_ptr;
            if ((uint64_t)entry->d_tag < DT_NUM) linkage.tags[entry->d_tag] = entry->d_un.d_val;
        }
    }
    return linkage;
}

/* glibc adds the bias to most addresses in the dynamic section, and musl to none. */
static const void *resolve(const struct linkage *linkage, uintptr_t address) {
    return (const void *)(address < linkage->bias ? address + linkage->bias : address);
}

static const void *table_at(const struct linkage *linkage, int tag) {
    return resolve(linkage, linkage->tags[tag]);
}

/* A symbol's version may name the library that has to define it. */
static bool is_of_another_library(const struct linkage *linkage, size_t symbol) {
    if (!linkage->versions || !linkage->needed_versions) return false;
    Elf64_Half wanted = ((const Elf64_Half *)resolve(linkage, linkage->versions))[symbol];
    const char *names = table_at(linkage, DT_STRTAB);
    for (const uint8_t *at = resolve(linkage, linkage->needed_versions);;) {
        const Elf64_Verneed *library = (const void *)at;
        const Elf64_Vernaux *version = (const void *)(at + library->vn_aux);
        for (size_t i = 0; i < library->vn_cnt; i++) {
            if (version->vna_other == wanted) return !strstr(names + version->vna_name, "GLIBC_");
            version = (const void *)((const uint8_t *)version + version->vna_next);
        }
        if (!library->vn_next) return false;
        at += library->vn_next;
    }
}

static bool is_table_entry(uint64_t relocation_type) {
#ifdef __x86_64__
    return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
#else
    return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
#endif
}

/* Of the symbols that a module defines, only the runtime's own are of interest. */
static bool is_symbol_for(const struct linkage *linkage, const Elf64_Sym *symbol,
                          const struct import *import) {
    if (symbol->st_shndx != SHN_UNDEF) return linkage->bias + symbol->st_value == import->replacement;
    const char *name = (const char *)table_at(linkage, DT_STRTAB) + symbol->st_name;
    return name[0] == import->name[0] && strcmp(name, import->name) == 0;
}

static void set_entry(struct pk_rt_span read_only, uintptr_t *entry, uintptr_t function) {
    bool is_protected = (uintptr_t)entry - (uintptr_t)read_only.start < read_only.size;
    if (is_protected && pk_rt_sys_mprotect(read_only.start, read_only.size, PROT_READ | PROT_WRITE) != 0)
        return;
    *entry = function;
    if (is_protected) pk_rt_sys_mprotect(read_only.start, read_only.size, PROT_READ);
}

static void search_entry(struct search *search, const struct linkage *linkage, const Elf64_Rela *relocation) {
    if (!is_table_entry(ELF64_R_TYPE(relocation->r_info))) return;
    size_t index = ELF64_R_SYM(relocation->r_info);
    const Elf64_Sym *symbol = (const Elf64_Sym *)table_at(linkage, DT_SYMTAB) + index;
    for (struct import *import = search->imports; import < search->imports + N_IMPORTS; import++) {
        if (import->is_exit && !(linkage->is_this_module && exit_handler)) continue;
        if (!is_symbol_for(linkage, symbol, import) || is_of_another_library(linkage, index)) continue;
        import->is_used = true;
        import->is_used_by_this_module |= linkage->is_this_module;
        if (import->leads_to_c_library)
            set_entry(linkage->read_only, (uintptr_t *)(linkage->bias + relocation->r_offset),
                      import->replacement);
    }
}

/* It makes none of these calls through its table, and a short run would spend some time on finding that out.
 */
static bool is_part_of_glibc(const struct dl_phdr_info *module) {
    extern const char *gnu_get_libc_version(void) __attribute__((weak, visibility("default")));
    return pk_rt_has_address(module, getauxval(AT_BASE)) ||
           pk_rt_has_address(module, (uintptr_t)gnu_get_libc_version);
}

static int search_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    bool is_this_module = pk_rt_has_address(module, (uintptr_t)search_module);
    if (!is_this_module && (!search->in_all_modules || is_part_of_glibc(module))) return 0;
    struct linkage linkage = read_linkage(module);
    linkage.is_this_module = is_this_module;
    const Elf64_Rela *for_calls = table_at(&linkage, DT_JMPREL), *others = table_at(&linkage, DT_RELA);
    for (size_t i = 0; i < linkage.tags[DT_PLTRELSZ] / sizeof *for_calls; i++)
        search_entry(search, &linkage, &for_calls[i]);
    for (size_t i = linkage.n_relative; i < linkage.tags[DT_RELASZ] / sizeof *others; i++)
        search_entry(search, &linkage, &others[i]);
    return !search->in_all_modules;
}

static int has_both(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    const uintptr_t *addresses = context;
    return pk_rt_has_address(module, addresses[0]) && pk_rt_has_address(module, addresses[1]);
}

/* A program is free to call something of its own "clone". The C library is known by a name that only it has.
 */
static bool is_in_c_library(void *address) {
    void *known = pk_rt_find_symbol(pk_rt_is_library() ? RTLD_DEFAULT : RTLD_NEXT, "__errno_location");
    uintptr_t addresses[] = {(uintptr_t)address, (uintptr_t)known};
    return dl_iterate_phdr(has_both, addresses) != 0;
}

static void look_up(struct import *import) {
    // For an executable's own import, the default may be its stub, which jumps through the entry.
    bool may_find_stub = import->is_used_by_this_module && !pk_rt_is_library();
    void *found = pk_rt_find_symbol(may_find_stub ? RTLD_NEXT : RTLD_DEFAULT, import->name);
    import->leads_to_c_library = found && (uintptr_t)found != import->replacement && is_in_c_library(found);
    if (import->real && import->leads_to_c_library) memcpy(import->real, (const void *)&found, sizeof found);
}

void pk_rt_imports_redirect(void (*before_exit)(void)) {
    // Other modules' entries must not outlast the code that they lead to.
    bool in_all_modules = pk_rt_tenure() == PK_RT_LOADED_AT_START && !pk_rt_process->has_redirected_all;
    pk_rt_process->has_redirected_all |= in_all_modules;
    exit_handler = before_exit;
    struct search search = {
        .imports =
            {{.name = "_Fork", .replacement = (uintptr_t)fork_with_handlers, .real = (void *)&real_fork},
             {.name = "clone", .replacement = (uintptr_t)clone_with_handlers, .real = (void *)&real_clone},
             {.name = "prctl", .replacement = (uintptr_t)pk_rt_watch_prctl},
             {.name = "syscall", .replacement = (uintptr_t)pk_rt_watch_syscall},
             {.name = "_exit",
              .replacement = (uintptr_t)exit_with_handler,
              .real = (void *)&real_exit,
              .is_exit = true},
             {.name = "_Exit",
              .replacement = (uintptr_t)exit_with_handler,
              .real = (void *)&real_exit,
              .is_exit = true}},
        .in_all_modules = in_all_modules};
    // dlsym may not be called during the search, which holds a lock of the loader's.
    dl_iterate_phdr(search_module, &search);
    bool has_work = false;
    for (struct import *import = search.imports; import < search.imports + N_IMPORTS; import++) {
        if (import->is_used) look_up(import);
        has_work |= import->leads_to_c_library;
    }
    if (has_work) dl_iterate_phdr(search_module, &search);
}

#else

void pk_rt_imports_redirect(void (*before_exit)(void)) {
    (void)before_exit;
}

#endif
