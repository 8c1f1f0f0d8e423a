/* The runtime cannot define these two in front of the C library's, as it does syscall: in a static program,
 * that would take the place of the _Fork that fork itself is built on. So it changes the module's own entries
 * for them in the global offset table. Hardly any module has one, and the others are left untouched. */
#include "imports.h"

#include "../process/calls.h"

#ifdef PK_RT_SEES_CALLS

#include "../core/module.h"
#include "../support.h"
#include "handlers.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>

static pid_t (*real_fork)(void);

static pid_t fork_with_handlers(void) {
    pk_rt_fork_begin();
    pid_t child = real_fork();
    pk_rt_fork_end(child == 0);
    return child;
}

static int (*real_clone)(int (*run)(void *), void *stack, int flags, void *argument, ...);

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

struct linkage {
    uintptr_t bias;
    struct pk_rt_span read_only; /* the pages that the loader has protected after filling them in */
    uintptr_t tags[DT_NUM], gnu_hash;
};

static struct linkage read_linkage(void) {
    const Elf64_Ehdr *file = (const void *)pk_rt_module.image.start;
    const Elf64_Phdr *first = (const void *)(pk_rt_module.image.start + file->e_phoff);
    struct linkage linkage = {.bias = pk_rt_module.bias};
    for (const Elf64_Phdr *header = first; header < first + file->e_phnum; header++) {
        uintptr_t start = linkage.bias + header->p_vaddr, page_mask = ~(pk_rt_page_size() - 1);
        if (header->p_type == PT_GNU_RELRO) {
            linkage.read_only.start = (uint8_t *)(start & page_mask);
            linkage.read_only.size = ((start + header->p_memsz) & page_mask) - (start & page_mask);
        }
        if (header->p_type != PT_DYNAMIC) continue;
        for (const Elf64_Dyn *entry = (const void *)start; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_GNU_HASH) linkage.gnu_hash = entry->d_un.d_ptr;
            if ((uint64_t)entry->d_tag < DT_NUM) linkage.tags[entry->d_tag] = entry->d_un.d_val;
        }
    }
    return linkage;
}

/* glibc adds the bias to the addresses in the dynamic section, and musl does not. */
static const void *table_at(const struct linkage *linkage, uintptr_t address) {
    return (const void *)(address < linkage->bias ? address + linkage->bias : address);
}

/* The index of an undefined symbol, or 0. A GNU hash table puts those first, and its second word says how
 * many they are. The second word of the older kind counts all symbols. */
static size_t find_import(const struct linkage *linkage, const char *name) {
    uintptr_t hash = linkage->gnu_hash ? linkage->gnu_hash : linkage->tags[DT_HASH];
    if (!hash || !linkage->tags[DT_SYMTAB]) return 0;
    size_t n_symbols = ((const uint32_t *)table_at(linkage, hash))[1];
    const Elf64_Sym *symbols = table_at(linkage, linkage->tags[DT_SYMTAB]);
    const char *names = table_at(linkage, linkage->tags[DT_STRTAB]);
    for (size_t i = 1; i < n_symbols; i++)
        if (symbols[i].st_shndx == SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0) return i;
    return 0;
}

static void set_entry(struct pk_rt_span read_only, uintptr_t *entry, uintptr_t function) {
    bool is_protected = (uintptr_t)entry - (uintptr_t)read_only.start < read_only.size;
    if (is_protected && mprotect(read_only.start, read_only.size, PROT_READ | PROT_WRITE) != 0) return;
    *entry = function;
    if (is_protected) mprotect(read_only.start, read_only.size, PROT_READ);
}

static bool is_table_entry(uint64_t relocation_type) {
#ifdef __x86_64__
    return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
#else
    return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
#endif
}

static void redirect_in(const struct linkage *linkage, int table_tag, int size_tag, size_t symbol,
                        uintptr_t function) {
    const Elf64_Rela *relocations = table_at(linkage, linkage->tags[table_tag]);
    for (size_t i = 0; i < linkage->tags[size_tag] / sizeof *relocations; i++) {
        bool is_entry = is_table_entry(ELF64_R_TYPE(relocations[i].r_info));
        if (is_entry && ELF64_R_SYM(relocations[i].r_info) == symbol)
            set_entry(linkage->read_only, (uintptr_t *)(linkage->bias + relocations[i].r_offset), function);
    }
}

/* In an executable, the default may be its own stub, which jumps through the entry. */
static void *find_definition(const char *name) {
    return pk_rt_find_symbol(pk_rt_is_library() ? RTLD_DEFAULT : RTLD_NEXT, name);
}

static bool has_address(const struct dl_phdr_info *module, const void *address) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *header = &module->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)address - module->dlpi_addr - header->p_vaddr;
        if (header->p_type == PT_LOAD && offset < header->p_memsz) return true;
    }
    return false;
}

static int has_both(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    void *const *addresses = context;
    return has_address(module, addresses[0]) && has_address(module, addresses[1]);
}

/* A program is free to call something of its own "clone". The C library is known by a name that only it has.
 */
static bool is_in_c_library(void *address) {
    void *addresses[] = {address, find_definition("__errno_location")};
    return dl_iterate_phdr(has_both, (void *)addresses) != 0;
}

/* `real` points at a function pointer. */
static void redirect(const struct linkage *linkage, const char *name, void *real, uintptr_t function) {
    size_t symbol = find_import(linkage, name);
    void *found = symbol ? find_definition(name) : NULL;
    if (!found || !is_in_c_library(found)) return;
    memcpy(real, (const void *)&found, sizeof found);
    redirect_in(linkage, DT_JMPREL, DT_PLTRELSZ, symbol, function);
    redirect_in(linkage, DT_RELA, DT_RELASZ, symbol, function);
}

void pk_rt_imports_redirect(void) {
    if (!pk_rt_module.image.start) return;
    struct linkage linkage = read_linkage();
    redirect(&linkage, "_Fork", (void *)&real_fork, (uintptr_t)fork_with_handlers);
    redirect(&linkage, "clone", (void *)&real_clone, (uintptr_t)clone_with_handlers);
}

#else

void pk_rt_imports_redirect(void) {
}

#endif
