#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "os/common/native.h"

/* glibc and musl have this locale ready, and allocate nothing. */
void *pk_native_enter_c_locale(void) {
    locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c ? uselocale(c) : c;
}

void pk_native_leave_c_locale(void *before) {
    if (before) freelocale(uselocale(before));
}
