/* A coroutine that is suspended at each fork. Each letter of the argument is a step:
 * r resumes it, w writes the profile, ( forks and waits, and ) or ] end that process by exit or _exit.
 * With d, the parent exits at once and the child goes on. */
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

int __llvm_profile_write_file(void);

static ucontext_t scheduler, coroutine;
static volatile int sink, yes = 1;

static void set_up(void) {
    sink++; // finished
}

static void suspend(void) {
    swapcontext(&coroutine, &scheduler);
    if (yes)
        sink++; // ran
    else
        sink--; // never
}

static void serve(void) {
    for (;;) {
        suspend();
        if (yes)
            sink++; // ran
        else
            sink--; // never
    }
}

static void finish(void) {
    swapcontext(&coroutine, &scheduler);
    if (yes)
        sink++; // ran
    else
        sink--; // never
}

static const char *after_child(const char *steps) {
    for (int depth = 1; depth; steps++) depth += (*steps == '(') - (*steps == ')' || *steps == ']');
    return steps;
}

int main(int argc, char **argv) {
    static char stack[1 << 16];
    if (argc < 2) return 1;
    set_up();
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, argc > 2 ? finish : serve, 0);
    swapcontext(&scheduler, &coroutine);
    for (const char *steps = argv[1]; *steps;) {
        char step = *steps++;
        if (step == 'r') swapcontext(&scheduler, &coroutine);
        if (step == 'w') __llvm_profile_write_file();
        if (step == ')' || (step == 'd' && fork() != 0)) exit(0);
        if (step == ']') _exit(0);
        if (step == '(' && fork() != 0 && wait(NULL) > 0) steps = after_child(steps);
    }
    return 0;
}
