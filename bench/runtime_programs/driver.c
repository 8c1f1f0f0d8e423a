/* Drives a generated program of many functions.
 * usage: driver [count ROUNDS | fork CHILDREN] */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Calls a hundred functions, spread evenly over the program. */
unsigned call_some(unsigned seed);

int main(int argc, char **argv) {
    long n = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    int forks = argc > 2 && strcmp(argv[1], "fork") == 0;
    for (long i = 0; i < n; i++) {
        pid_t child = forks ? fork() : 0;
        if (child == 0) call_some((unsigned)i);
        if (forks && child == 0) return 0;
        if (forks && (child < 0 || waitpid(child, NULL, 0) < 0)) return 1;
    }
    return 0;
}
