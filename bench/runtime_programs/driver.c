/* Drives a generated program of many functions.
 * usage: driver [count ROUNDS | fork CHILDREN | exec CHILDREN | workers CHILDREN] */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Calls a hundred functions, spread evenly over the program. */
unsigned call_some(unsigned seed);

/* One child at a time, which either works and exits or only runs another program. */
static int fork_in_turn(long n, int only_execs) {
    for (long i = 0; i < n; i++) {
        pid_t child = fork();
        if (child == 0 && only_execs) _exit(execl("/bin/true", "true", NULL));
        if (child == 0) exit((call_some((unsigned)i), 0));
        if (child < 0 || waitpid(child, NULL, 0) < 0) return 1;
    }
    return 0;
}

/* The children wait for the end of a pipe, so all are alive at once. */
static int fork_workers(long n) {
    int ends[2];
    if (pipe(ends) != 0) return 1;
    for (long i = 0; i < n; i++) {
        if (fork() != 0) continue;
        char byte;
        close(ends[1]);
        call_some((unsigned)i);
        exit((int)read(ends[0], &byte, 1));
    }
    close(ends[1]);
    while (wait(NULL) > 0) continue;
    return 0;
}

int main(int argc, char **argv) {
    const char *mode = argc > 2 ? argv[1] : "count";
    long n = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    if (strcmp(mode, "workers") == 0) return fork_workers(n);
    if (strcmp(mode, "count") != 0) return fork_in_turn(n, strcmp(mode, "exec") == 0);
    for (long i = 0; i < n; i++) call_some((unsigned)i);
    return 0;
}
