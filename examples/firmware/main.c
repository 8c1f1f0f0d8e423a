/* Firmware for a Cortex-M3 that dumps its own profile. It has no C library and no operating system.
 * docs/runtime.md has the commands. A real board would send the buffer over a serial line or a debugger. */
#include <stddef.h>
#include <stdint.h>

/* Defining this keeps out the part of the runtime that starts itself and writes files. */
int __llvm_profile_runtime;
uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *buffer);

/* The runtime needs these two. They must not count while it copies the counters. */
#define UNCOUNTED __attribute__((no_profile_instrument_function))

UNCOUNTED void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

UNCOUNTED void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = (char)byte;
    return to;
}

/* Arm's semihosting: a breakpoint that asks the debugger, or the emulator, to do something. */
enum request {
    OPEN = 0x01,
    WRITE = 0x05,
    EXIT = 0x18
};

UNCOUNTED __attribute__((naked)) static uintptr_t ask_host(enum request request, uintptr_t argument) {
    __asm__("bkpt 0xab\n bx lr");
}

static void dump_profile(void) {
    enum {
        WRITE_BINARY = 5
    };
    static const char name[] = "firmware.profraw";
    static char buffer[16 * 1024];
    uint64_t size = __llvm_profile_get_size_for_buffer();
    if (size > sizeof buffer || __llvm_profile_write_buffer(buffer) != 0) return;
    uintptr_t file = ask_host(OPEN, (uintptr_t)(uintptr_t[]){(uintptr_t)name, WRITE_BINARY, sizeof name - 1});
    ask_host(WRITE, (uintptr_t)(uintptr_t[]){file, (uintptr_t)buffer, (uintptr_t)size});
}

static volatile int led;

static void blink(int tick) {
    if (tick % 4 == 0) led = !led;
}

static void reset(void) {
    enum {
        APPLICATION_EXIT = 0x20026
    };
    for (int tick = 0; tick < 1000; tick++) blink(tick);
    dump_profile();
    ask_host(EXIT, APPLICATION_EXIT);
}

extern char stack_top[];
__attribute__((used, section(".vectors"))) static const struct {
    char *stack;
    void (*start)(void);
} vectors = {stack_top, reset};
