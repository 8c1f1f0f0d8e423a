/* Leaves uninitialised memory on the stack, and then forks, calls the runtime and reads what that wrote. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const char *__llvm_profile_get_filename(void);
uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char *buffer);

__attribute__((noinline)) static void step(void) {
    volatile char untouched[16384];
    untouched[0] = 0;
}

int main(void) {
    step();
    if (fork() == 0) exit((step(), 0));
    int status;
    wait(&status);
    char *buffer = malloc(__llvm_profile_get_size_for_buffer());
    int is_written = __llvm_profile_write_buffer(buffer) == 0 && buffer[1] == 'r';
    free(buffer);
    return status != 0 || !is_written || strncmp(__llvm_profile_get_filename(), "out/", 4) != 0;
}
