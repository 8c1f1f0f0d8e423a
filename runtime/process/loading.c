/* See loading.h. */
#include "loading.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

/* glibc drops the handlers of the module that is named here when that ends. musl lacks this function because
 * it never unloads anything. */
extern int register_atfork(void (*)(void), void (*)(void), void (*)(void),
                           void *module) __asm__("__register_atfork")
    __attribute__((weak, visibility("default")));

bool pk_rt_is_library(void) {
    extern const ElfW(Ehdr) __ehdr_start PK_RT_OPTIONAL;
    return &__ehdr_start && getauxval(AT_PHDR) != (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff;
}

bool pk_rt_has_address(const struct dl_phdr_info *module, uintptr_t address) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        uintptr_t offset = address - module->dlpi_addr - header->p_vaddr;
        if (header->p_type == PT_LOAD && offset < header->p_memsz) return true;
    }
    return false;
}

struct order {
    uintptr_t executables_headers, loader;
    bool has_executable, has_this_module, has_loader;
};

static int note_module(struct dl_phdr_info *module, size_t size, void *context) {
    (void)size;
    struct order *order = context;
    order->has_executable |= (uintptr_t)module->dlpi_phdr == order->executables_headers;
    order->has_this_module |= pk_rt_has_address(module, (uintptr_t)note_module);
    order->has_loader = pk_rt_has_address(module, order->loader);
    return order->has_loader;
}

/* dlopen adds to the end of the list of modules. So all from the executable to the dynamic loader were there
 * at the start. A list that dlmopen has begun lacks the executable. */
static bool precedes_loader(void) {
    struct order order = {.executables_headers = getauxval(AT_PHDR), .loader = getauxval(AT_BASE)};
    dl_iterate_phdr(note_module, &order);
    return order.has_executable && order.has_this_module && order.has_loader;
}

enum pk_rt_tenure pk_rt_tenure(void) {
    PK_RT_HOT static enum pk_rt_tenure tenure;
    PK_RT_HOT static bool is_known;
    if (is_known) return tenure;
    if (!pk_rt_is_library() || precedes_loader())
        tenure = PK_RT_LOADED_AT_START;
    else if (!register_atfork)
        tenure = PK_RT_NEVER_UNLOADED;
    is_known = true;
    return tenure;
}

bool pk_rt_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    if (register_atfork && pk_rt_is_permanent())
        return register_atfork(before, in_parent, in_child, NULL) == 0;
    return pthread_atfork(before, in_parent, in_child) == 0;
}

void pk_rt_at_early_exit(void (*handler)(void)) {
    if (register_atfork && pk_rt_is_library() && pk_rt_tenure() == PK_RT_LOADED_AT_START) atexit(handler);
}
