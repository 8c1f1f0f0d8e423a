/* What LLVM's runtime for Windows takes from Microsoft's compiler and C library, for a program of MinGW's. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

uintptr_t __security_cookie = 1;

void __security_check_cookie(uintptr_t cookie) {
    (void)cookie;
}

__asm__(".globl __chkstk\n__chkstk: jmp ___chkstk_ms");

int __stdio_common_vfprintf(uint64_t options, FILE *file, const char *format, void *locale, va_list args) {
    (void)options, (void)locale;
    return __mingw_vfprintf(file, format, args);
}

int __stdio_common_vsprintf(uint64_t options, char *text, size_t size, const char *format, void *locale,
                            va_list args) {
    (void)options, (void)locale;
    return __mingw_vsnprintf(text, size, format, args);
}
