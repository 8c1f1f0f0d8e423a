/* Runs a command and prints its CPU seconds, wall seconds and peak kilobytes to a file.
 * A child inherits its parent's peak memory, so the parent must be as small as this.
 * usage: measure RESULT_FILE COMMAND... */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    double start = now();
    pid_t child = fork();
    if (child == 0) {
        execv(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) return 2;
    double wall = now() - start;

    FILE *result = fopen(argv[1], "w");
    if (!result) return 2;
    fprintf(result, "%f %f %ld\n", seconds(usage.ru_utime) + seconds(usage.ru_stime), wall, usage.ru_maxrss);
    return fclose(result) != 0 || !WIFEXITED(status) ? 2 : WEXITSTATUS(status);
}
