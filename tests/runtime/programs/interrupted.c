/* Ends under a rain of signals that restart no call, as with a timer of the program's own. */
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static void tick(int number) {
    (void)number;
    write(STDOUT_FILENO, ".", 1);
}

int main(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, 0);
    return setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, 0);
}
