/* Has no C library. Counts 10 steps, merges them into themselves, and writes the profile to standard output.
 */
#include <stddef.h>
#include <stdint.h>

int __llvm_profile_runtime;
uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *buffer);
int __llvm_profile_merge_from_buffer(const char *profile, uint64_t size);
void __llvm_profile_reset_counters(void);
void _start(void);

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = (char)byte;
    return to;
}

static void system_call(long number, long first, const void *second, uint64_t third) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
}

__attribute__((noinline)) static void step(void) {
    __asm__ volatile("");
}

__attribute__((force_align_arg_pointer)) void _start(void) {
    enum {
        WRITE = 1,
        EXIT = 60
    };
    static char buffer[4096];
    step();
    __llvm_profile_reset_counters();
    for (int i = 0; i < 10; i++) step();
    uint64_t size = __llvm_profile_get_size_for_buffer();
    int status = size > sizeof buffer || __llvm_profile_write_buffer(buffer) != 0;
    status = status || __llvm_profile_merge_from_buffer(buffer, size) || __llvm_profile_write_buffer(buffer);
    system_call(WRITE, 1, buffer, size);
    system_call(EXIT, status, NULL, 0);
}
