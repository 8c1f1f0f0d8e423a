/* What Windows' C library lacks. */
#include <locale.h>

#include "os/common/native.h"

void *pk_libc_memmem(const void *text, size_t size, const void *part, size_t part_size) {
    if (part_size == 0) return (void *)text;
    for (const char *at = text, *end = at + size; (size_t)(end - at) >= part_size; at++) {
        at = memchr(at, *(const char *)part, (size_t)(end - at) - part_size + 1);
        if (!at || memcmp(at, part, part_size) == 0) return (void *)at;
    }
    return NULL;
}

char *pk_libc_stpcpy(char *to, const char *from) {
    size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

/* msvcrt.dll has one locale for all threads. So a caller that has set another decimal point sees it change
 * for this moment; the program itself never sets one. The regular expressions are built for bytes. */
void *pk_native_enter_c_locale(void) {
    if (strcmp(localeconv()->decimal_point, ".") == 0) return NULL;
    char *before = strdup(setlocale(LC_NUMERIC, NULL));
    if (before) setlocale(LC_NUMERIC, "C");
    return before;
}

void pk_native_leave_c_locale(void *before) {
    if (before) setlocale(LC_NUMERIC, before);
    free(before);
}
