/* Compares the runtime's reading of random seccomp filters with the kernel's. usage: random_filters N.
 * It includes the source, so that a sanitizer can watch. Filters that the kernel refuses are only run. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "../../../runtime/process/filter.c" // NOLINT(bugprone-suspicious-include)

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    AGREES,
    DIFFERS,
    IS_INVALID,
    ONLY_ONE_VERDICT,
    UNAVAILABLE = 77,
    BODY_STEPS = 12
};

static struct pk_rt_process process;

struct pk_rt_process *pk_rt_process_find(void) {
    return &process;
}

void *pk_rt_pages_new(size_t size) {
    return calloc(1, size);
}

long pk_rt_sys_call_kernel(const struct pk_rt_call *call) {
    const long *words = call->words;
    return syscall(call->number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static uint32_t below(uint32_t limit) {
    return (uint32_t)random() % limit;
}

static struct sock_filter random_step(uint32_t steps_left) {
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_AND,
                                          BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH};
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const uint16_t others[] = {
        BPF_LD | BPF_IMM,   BPF_LDX | BPF_IMM,  BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM,
        BPF_LD | BPF_LEN,   BPF_LDX | BPF_LEN,  BPF_ST,           BPF_STX,
        BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG};
    uint16_t source = below(2) ? BPF_X : BPF_K, operation = operations[below(9)];
    if (below(100) == 0) return (struct sock_filter){below(256), below(256), below(256), (uint32_t)random()};
    // A division by zero would kill.
    if (operation == BPF_DIV) source = BPF_K;
    switch (below(5)) {
    case 0: return (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16 + 4 * below(12));
    case 1: return (struct sock_filter)BPF_STMT(BPF_ALU | operation | source, 1 + below(7));
    case 2: return (struct sock_filter)BPF_STMT(others[below(11)], below(2));
    case 3: return (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, below(2) % steps_left);
    default:
        return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[below(4)] | source, below(8), below(steps_left),
                                            below(2) % steps_left);
    }
}

/* The filter allows all but getppid, which it refuses if the random steps leave an odd number. */
static int compare(void) {
    struct sock_filter steps[32] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16),
                                    BPF_STMT(BPF_ST, 0),
                                    BPF_STMT(BPF_ST, 1)};
    uint16_t length = 6;
    for (uint32_t left = BODY_STEPS; left; left--) steps[length++] = random_step(left);
    steps[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1, 0, 1);
    steps[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES);
    steps[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {length, steps};
    pk_rt_filters_add(&process, &filter);
    bool is_valid = prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
    unsigned n_allowed = 0, n_calls = 40;
    for (unsigned i = 0; i < n_calls; i++) {
        struct pk_rt_call call = {.number = SYS_getppid};
        for (size_t word = 0; word < PK_RT_CALL_WORDS; word++)
            call.words[word] = (long)below(8) << 32 | below(8);
        bool is_allowed = pk_rt_filters_allow(&call);
        if (is_valid && is_allowed != (pk_rt_sys_call_kernel(&call) > 0)) return DIFFERS;
        n_allowed += is_allowed;
    }
    if (!is_valid) return IS_INVALID;
    return n_allowed % n_calls ? AGREES : ONLY_ONE_VERDICT;
}

/* Prints how many filters had each result. */
int main(int argc, char **argv) {
    if (argc != 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return UNAVAILABLE;
    unsigned n_results[ONLY_ONE_VERDICT + 1] = {0};
    for (unsigned seed = 1; seed <= strtoul(argv[1], NULL, 10); seed++) {
        srandom(seed);
        if (fork() == 0) _exit(compare());
        int status;
        wait(&status);
        // A random step may make the filter kill.
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) continue;
        if (!WIFEXITED(status) || WEXITSTATUS(status) > ONLY_ONE_VERDICT) return 1;
        n_results[WEXITSTATUS(status)]++;
    }
    printf("%u %u %u\n", n_results[AGREES], n_results[DIFFERS], n_results[IS_INVALID]);
}
