/* See readers.h. */
#include "readers.h"

#if defined(__x86_64__) && defined(__LP64__)

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The processor would stop a return to another address than the call's. */
static bool has_shadow_stack(void) {
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); // does nothing if there is none
    return pointer != 0;
}

static bool names_suppressions(const char *options) {
    return options && strstr(options, "suppressions=");
}

/* LeakSanitizer follows frame pointers, so the stubs would hide the functions that its suppressions name. */
static bool has_leak_suppressions(void) {
    extern void __lsan_do_leak_check(void) __attribute__((weak, visibility("default")));
    extern const char *__lsan_default_options(void) __attribute__((weak, visibility("default")));
    extern const char *__lsan_default_suppressions(void) __attribute__((weak, visibility("default")));
    // The last two may be the program's own, which count each call.
    static bool is_known, has_any;
    if (!__lsan_do_leak_check || is_known) return has_any;
    const char *built_in = __lsan_default_suppressions ? __lsan_default_suppressions() : NULL;
    has_any = (built_in && *built_in) || names_suppressions(getenv("LSAN_OPTIONS"));
    has_any |= __lsan_default_options && names_suppressions(__lsan_default_options());
    is_known = true;
    return has_any;
}

/* The one of nongnu.org cannot throw through a stub: it takes any signal frame for the kernel's. */
static bool has_other_libunwind(void) {
    extern void _Ux86_64_getcontext(void) __attribute__((weak, visibility("default")));
    return _Ux86_64_getcontext != NULL;
}

bool pk_rt_stack_has_readers(void) {
    return has_shadow_stack() || has_leak_suppressions() || has_other_libunwind();
}

#endif
