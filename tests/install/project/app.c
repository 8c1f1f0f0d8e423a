/* Calls work() 1,000 times, or $CALLS times. With the argument "die" it is then killed. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "work.h"

int main(int argc, char **argv) {
    const char *setting = getenv("CALLS");
    long calls = setting ? strtol(setting, NULL, 10) : 1000;
    for (long i = 0; i < calls; i++) work();
    if (argc > 1 && strcmp(argv[1], "die") == 0) raise(SIGKILL);
    return argc == 2 ? 0 : 1;
}
