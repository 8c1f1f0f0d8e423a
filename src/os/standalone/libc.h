/* What the sources take from glibc, for the other C libraries. The build puts this before every file.
 *
 * Their qsort leaves equal items in any order, where glibc's keeps it, and musl's is several times as slow.
 * So every build sorts by merging, and gives the same bytes. */
#ifndef PK_OS_STANDALONE_LIBC_H
#define PK_OS_STANDALONE_LIBC_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void pk_libc_qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void pk_libc_qsort_r(void *items, size_t count, size_t size,
                     int (*compare)(const void *, const void *, void *), void *context);
#define qsort pk_libc_qsort
#define qsort_r pk_libc_qsort_r

#ifndef __linux__
static inline void *pk_libc_memrchr(const void *bytes, int wanted, size_t size) {
    for (const char *at = (const char *)bytes + size; at != bytes;)
        if (*--at == (char)wanted) return (void *)at;
    return NULL;
}
#define memrchr pk_libc_memrchr
#endif

#ifdef _WIN32
void *pk_libc_memmem(const void *text, size_t size, const void *part, size_t part_size);
char *pk_libc_stpcpy(char *to, const char *from);
const char *pk_libc_strerror(int number);
#define memmem pk_libc_memmem
#define stpcpy pk_libc_stpcpy
#define strerror pk_libc_strerror

/* In a format attribute, gcc takes the name "printf" for Microsoft's older formats, and this one for C99's.
 */
__attribute__((format(gnu_printf, 1, 2))) int gnu_printf(const char *format, ...) __asm__("__mingw_printf");
#define printf gnu_printf
#endif

#endif
