/* The library's caller may have set a locale, which would change the decimal point in JSON and CSV, and what
 * a regular expression matches. These put the calling thread, and no other, in the C locale for a while. */
#ifndef PK_BASE_C_LOCALE_H
#define PK_BASE_C_LOCALE_H

#include <locale.h>

/* Returns what pk_leave_c_locale takes. glibc and musl have this locale ready, and allocate nothing. */
static inline locale_t pk_enter_c_locale(void) {
    locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c ? uselocale(c) : c;
}

static inline void pk_leave_c_locale(locale_t before) {
    if (before) freelocale(uselocale(before));
}

#endif
