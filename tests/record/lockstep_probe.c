/* usage: lockstep_probe PROGRAM
 * Checks the lookahead against the processor. From the program's SIGSTOP on, it predicts some branches, steps
 * through them, compares, and begins again. It prints what it checked, and each instruction that blocked
 * it. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/lookahead.h"

static struct pk_shadow memory;
static struct pk_decoder *decoder;
static struct user_regs_struct registers;
static pid_t child;

static bool await_stop(int expected_signal) {
    int status;
    return waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == expected_signal &&
           ptrace(PTRACE_GETREGS, child, NULL, &registers) == 0;
}

/* False once the program has ended or faulted. */
static bool step_to_branch(struct pk_perf_branch *branch) {
    for (;;) {
        uint64_t address = registers.rip;
        long code[2];
        for (size_t i = 0; i < 2; i++) code[i] = ptrace(PTRACE_PEEKTEXT, child, address + 8 * i, NULL);
        struct pk_instruction instruction = pk_decode(decoder, (uint8_t *)code, sizeof code, address);
        if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) != 0 || !await_stop(SIGTRAP)) return false;
        *branch = (struct pk_perf_branch){address, registers.rip};
        bool fell_through =
            instruction.flow == PK_FLOW_BRANCH && registers.rip == address + instruction.length;
        if (pk_flow_is_transfer(instruction.flow) && !fell_through) return true;
    }
}

/* The number of branches that were predicted rightly, or -1 at the first that was not. */
static long compare(struct pk_lookahead *lookahead) {
    struct pk_perf_branch taken = {0};
    for (long n_checked = 0;;) {
        const struct pk_lookahead_request request = {child, &registers, .depth = 2 + n_checked % 200};
        struct pk_lookahead_result result;
        pk_look_ahead(lookahead, &request, &result);
        if (result.is_blocked) printf("blocked by %s\n", result.obstacle.text);
        if (result.sample.n_branches == 0 && !step_to_branch(&taken)) return n_checked;
        for (size_t i = result.sample.n_branches; i--; n_checked++) {
            struct pk_perf_branch predicted = result.sample.branches[i];
            bool is_alive = step_to_branch(&taken);
            if (is_alive && taken.from == predicted.from && taken.to == predicted.to) continue;
            printf("predicted %" PRIx64 ">%" PRIx64 ", took %" PRIx64 ">%" PRIx64 "\n", predicted.from,
                   predicted.to, taken.from, taken.to);
            return -1;
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execv(argv[1], argv + 1);
        _exit(127);
    }
    if (!await_stop(SIGTRAP) || ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL) != 0 ||
        ptrace(PTRACE_CONT, child, NULL, NULL) != 0 || !await_stop(SIGSTOP))
        return 2;
    struct pk_error err;
    struct pk_lookahead *lookahead = pk_lookahead_open(&memory, &err);
    decoder = pk_decoder_open(PK_ARCH_X86_64, &err);
    long n_checked = lookahead && decoder ? compare(lookahead) : -1;
    printf("checked %ld\n", n_checked);
    pk_lookahead_close(lookahead);
    pk_decoder_close(decoder);
    return n_checked < 0;
}
