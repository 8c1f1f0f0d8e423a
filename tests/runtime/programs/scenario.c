/* Does what its arguments say, one command after another. The table at the end lists them.
 * With -DUSE_API it also has commands that call the runtime. It fails if errno ever changes by itself. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAF __attribute__((noinline))
enum {
    MARK = 4321,
    FAILED = 70,
    UNAVAILABLE = 77,
    N_TARGETS = 512
};

static volatile int sink;
static char **next_word;
static char *program;
static pid_t first_process;

/* Each of these has one counter, which is its number of calls. */
LEAF static void work(void) {
    sink = 1;
}

LEAF static void early_work(void) {
    sink = 2;
}

LEAF static void late_work(void) {
    sink = 3;
}

/* target_000 to target_777, in octal. */
// clang-format off
#define EACH_8(m, p) m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7)
#define EACH_16(m, p, q) EACH_8(m, p) EACH_8(m, q)
#define EACH_64(m, p) EACH_16(m, p##0, p##1) EACH_16(m, p##2, p##3) EACH_16(m, p##4, p##5) EACH_16(m, p##6, p##7)
#define EACH_128(m, p, q) EACH_64(m, p) EACH_64(m, q)
#define ALL(m) EACH_128(m, 0, 1) EACH_128(m, 2, 3) EACH_128(m, 4, 5) EACH_128(m, 6, 7)
// clang-format on
#define DEFINE_TARGET(n)                                                                                     \
    static void target_##n(void) {                                                                           \
        sink = 0##n;                                                                                         \
    }
#define LIST_TARGET(n) target_##n,
ALL(DEFINE_TARGET)
static void (*volatile targets[N_TARGETS])(void) = {ALL(LIST_TARGET)};

/* Each of these has one value site. */
LEAF static void dispatch(void (*function)(void)) {
    function();
}

LEAF static void copy_bytes(size_t size) {
    static char from[4096], to[4096];
    memcpy(to, from, size);
    __asm__ volatile("" : : "r"(from), "r"(to) : "memory");
}

LEAF static int decide(int a, int b) {
    return a && b;
}

static void require(int condition, const char *what) {
    if (condition) return;
    perror(what);
    _exit(FAILED);
}

static char *word(void) {
    require(*next_word != NULL, "a word is missing");
    return *next_word++;
}

static long number(void) {
    return strtol(word(), NULL, 10);
}

static void before_all(void) {
    early_work();
    dispatch(targets[N_TARGETS - 1]);
}

#ifdef EARLY
__attribute__((used, section(".preinit_array"))) static void (*const early)(void) = before_all;
#endif

static void do_work(void) {
    for (long n = number(); n > 0; n--) work();
}

static struct calls {
    long first, n_targets, rounds;
} calls;

static void *make_calls(void *nothing) {
    for (long round = 0; round < calls.rounds; round++)
        for (long i = 0; i < calls.n_targets; i++) dispatch(targets[calls.first + i]);
    return nothing;
}

static void read_calls(void) {
    calls.first = number();
    calls.n_targets = number();
    calls.rounds = number();
}

static void do_call(void) {
    read_calls();
    make_calls(NULL);
}

static pthread_t threads[8];
static long n_threads;

static void do_start_threads(void) {
    n_threads = number();
    read_calls();
    for (long i = 0; i < n_threads; i++)
        require(pthread_create(&threads[i], NULL, make_calls, NULL) == 0, "thread");
}

static void do_join_threads(void) {
    while (n_threads) pthread_join(threads[--n_threads], NULL);
}

static void do_call_outside(void) {
    for (long n = number(); n > 0; n--) dispatch(endusershell);
}

static void do_copy(void) {
    size_t size = (size_t)number();
    for (long n = number(); n > 0; n--) copy_bytes(size);
}

static void do_decide(void) {
    int a = (int)number();
    sink = decide(a, (int)number());
}

static volatile long n_alarms;

static void on_alarm(int signal_number) {
    (void)signal_number;
    if (n_alarms < 100) dispatch(targets[100 + n_alarms++]);
}

/* A handler hits new values while the main line keeps the runtime busy with others. */
static void do_alarms(void) {
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (size_t i = 0; n_alarms < 100; i++) copy_bytes(i % 600);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

static sem_t suspended, resumed;

static void on_suspend(int signal_number) {
    (void)signal_number;
    sem_post(&suspended);
    sem_wait(&resumed); // NOLINT(bugprone-signal-handler): blocking here is the point
}

/* Stops the first thread wherever it is, as a garbage collector does. */
static void do_suspend(void) {
    static int is_ready;
    if (!is_ready++) require(sem_init(&suspended, 0, 0) == 0 && sem_init(&resumed, 0, 0) == 0, "semaphore");
    signal(SIGUSR1, on_suspend);
    usleep(1000);
    pthread_kill(threads[0], SIGUSR1);
    sem_wait(&suspended);
}

static void do_resume(void) {
    sem_post(&resumed);
}

/* A site with too many targets keeps its thread inside the runtime for much of the time. */
static void *churn(void *nothing) {
    for (size_t i = 0;; i++) targets[i % N_TARGETS]();
    return nothing;
}

static void do_start_churn(void) {
    require(pthread_create(&threads[0], NULL, churn, NULL) == 0, "thread");
}

static void do_spin(void) {
    for (size_t i = 0;; i++) {
        work();
        dispatch(targets[i / 16 % N_TARGETS]);
        copy_bytes(i / 16 % 600);
    }
}

static void skip_past_end(void) {
    for (int depth = 1; depth;) {
        const char *skipped = word();
        depth += (strstr(skipped, "fork") != NULL) - (strcmp(skipped, "end") == 0);
    }
}

/* The child runs the commands up to the matching "end". The parent goes on from there at once. */
static void do_fork(void) {
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child) skip_past_end();
}

/* No library takes part in this one. */
static void do_raw_fork(void) {
    long result = SYS_fork;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
    if (result) skip_past_end();
}

static void do_plain_fork(void) {
    if (_Fork()) skip_past_end();
}

static void run_command(void);
static int run_commands(void *nothing);

/* The child has another stack. */
static void do_clone_fork(void) {
    static char stack[1 << 18];
    require(clone(run_commands, stack + sizeof stack, SIGCHLD, NULL) > 0, "clone");
    skip_past_end();
}

static void do_syscall_fork(void) {
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) skip_past_end();
}

/* The program's own fork handlers. Each runs its commands once. */
static char **before_words, **parent_words, **child_words, **elsewhere_words;

static void *run_once(void *handler_words) {
    char ***words = handler_words, **resume_at = next_word;
    next_word = *words;
    *words = NULL;
    while (next_word && strcmp(*next_word, "end") != 0) run_command();
    next_word = resume_at;
    return NULL;
}

/* Waiting for another thread is what a handler does when it takes a lock. */
static void before_fork(void) {
    run_once((void *)&before_words);
    if (!elsewhere_words) return;
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_once, (void *)&elsewhere_words) == 0, "thread");
    pthread_join(thread, NULL);
}

static void in_parent(void) {
    run_once((void *)&parent_words);
}

static void in_child(void) {
    run_once((void *)&child_words);
}

static void do_at_fork(void) {
    const char *when = word();
    if (strcmp(when, "before") == 0) before_words = next_word;
    if (strcmp(when, "parent") == 0) parent_words = next_word;
    if (strcmp(when, "child") == 0) child_words = next_word;
    if (strcmp(when, "elsewhere") == 0) elsewhere_words = next_word;
    require(pthread_atfork(before_fork, in_parent, in_child) == 0, "atfork");
    skip_past_end();
}

static char **destructor_words;

__attribute__((destructor)) static void after_main(void) {
    late_work();
    if (destructor_words) run_once((void *)&destructor_words);
}

static void do_in_destructor(void) {
    destructor_words = next_word;
    skip_past_end();
}

static void *fork_forever(void *nothing) {
    for (;;) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        waitpid(child, NULL, 0);
    }
    return nothing;
}

static void do_start_spawner(void) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, fork_forever, NULL) == 0, "thread");
}

static void do_end(void) {
    exit(0);
}

static void do_wait(void) {
    for (int status; wait(&status) > 0;)
        require(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL), "a child failed");
    errno = MARK;
}

static void do_raise(void) {
    raise((int)number());
}

static void do_crash(void) {
    *(volatile int *)(uintptr_t)(sink & 1) = 0;
}

static void do_exit_at_once(void) {
    _exit(0);
}

static void do_quick_exit(void) {
    quick_exit(0);
}

static void do_exec(void) {
    *--next_word = program;
    execv(program, next_word);
    require(0, "exec");
}

static void do_run(void) {
    execv(*next_word, next_word);
    require(0, "exec");
}

static void do_exec_true(void) {
    execl("/bin/true", "true", NULL);
    require(0, "exec");
}

/* The children wait for the end of a pipe, so all are alive at once. */
static void do_workers(void) {
    int ends[2];
    require(pipe(ends) == 0, "pipe");
    for (long n = number(); n > 0; n--) {
        if (fork() != 0) continue;
        char byte;
        close(ends[1]);
        work();
        dispatch(targets[0]);
        exit((int)read(ends[0], &byte, 1));
    }
    close(ends[1]);
    do_wait();
}

static void do_bus_error(void) {
    sink = *(volatile int *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
}

static void do_pause(void) {
    char line;
    require(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &line, 1) >= 0, "pause");
}

static void do_chdir(void) {
    require(chdir(word()) == 0, "chdir");
}

static void do_close_all(void) {
    for (int fd = 0; fd < 256; fd++) close(fd);
    errno = MARK;
}

static void do_use_all_descriptors(void) {
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0, "limit");
    while (dup(STDIN_FILENO) >= 0) continue;
    errno = MARK;
}

/* Waits until the first process has ended. */
static void do_be_orphaned(void) {
    while (kill(first_process, 0) == 0) usleep(1000);
    usleep(50000); // for any that came between
    errno = MARK;
}

static void do_chroot(void) {
    if ((getuid() != 0 && unshare(CLONE_NEWUSER) != 0) || chroot(word()) != 0 || chdir("/") != 0)
        _exit(UNAVAILABLE);
}

static void do_setuid(void) {
    if (setuid((uid_t)number()) != 0) _exit(UNAVAILABLE);
}

static void do_seteuid(void) {
    if (seteuid((uid_t)number()) != 0) _exit(UNAVAILABLE);
}

#define IF_CALL(call, action)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))

static void do_no_new_privs(void) {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) _exit(UNAVAILABLE);
}

static void install_filter(struct sock_filter *filter, size_t size) {
    struct sock_fprog rules = {(unsigned short)(size / sizeof *filter), filter};
    do_no_new_privs();
    long result = getenv("AS_LIBSECCOMP") ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &rules)
                                          : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &rules);
    if (result != 0) _exit(UNAVAILABLE);
}

static void do_forbid_sockets(void) {
    struct sock_filter filter[] = {LOAD_CALL, IF_CALL(socket, KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

/* Takes numbers with commas between them. */
static void filter_calls(uint32_t for_listed, uint32_t for_others) {
    struct sock_filter filter[256] = {LOAD_CALL}, *end = filter + 1;
    for (char *list = word(); *list; list += *list == ',') {
        *end++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strtoul(list, &list, 10), 0, 1);
        *end++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, for_listed);
    }
    *end++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, for_others);
    install_filter(filter, (size_t)(end - filter) * sizeof *filter);
}

static void do_forbid(void) {
    filter_calls(SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
}

static void do_refuse(void) {
    filter_calls(SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
}

static void do_allow_only(void) {
    filter_calls(SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
}

static void do_forbid_executable_memory(void) {
    struct sock_filter filter[] = {LOAD_CALL,
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 4),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
                                   BPF_STMT(BPF_ALU | BPF_AND | BPF_K, PROT_EXEC),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

static void do_in_thread(void) {
    char **words = next_word;
    pthread_t thread;
    require(pthread_create(&thread, NULL, run_once, (void *)&words) == 0, "thread");
    pthread_join(thread, NULL);
    skip_past_end();
}

/* The verdict depends on an argument. */
static void do_forbid_writable_files(void) {
    struct sock_filter filter[] = {LOAD_CALL,
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
                                   BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

static void do_refuse_rare_calls(void) {
    struct sock_filter filter[] = {LOAD_CALL, IF_CALL(ioctl, KILL_PROCESS), IF_CALL(fchmod, ERRNO | EPERM),
                                   IF_CALL(linkat, ERRNO | ENOSYS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

/* As an old kernel, or with 0 as an emulator that only pretends. */
static void do_fail_madvise(void) {
    uint32_t error = (uint32_t)number();
    struct sock_filter filter[] = {LOAD_CALL, IF_CALL(madvise, ERRNO | error),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

static void do_refuse_files(void) {
    struct sock_filter filter[] = {LOAD_CALL, IF_CALL(openat, ERRNO | EACCES),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

/* Allows changes to files only under one directory. */
static void do_landlock(void) {
    uint64_t changes =
        LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE;
    struct landlock_path_beneath_attr rule = {changes, open(word(), O_PATH)};
    long rules = syscall(SYS_landlock_create_ruleset, &changes, sizeof changes, 0);
    if (rules < 0) _exit(UNAVAILABLE);
    do_no_new_privs();
    require(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0, "rule");
    require(syscall(SYS_landlock_restrict_self, rules, 0) == 0, "landlock");
}

static void do_forbid_files(void) {
    struct sock_filter filter[] = {LOAD_CALL, IF_CALL(openat, KILL_PROCESS), IF_CALL(utimensat, KILL_PROCESS),
                                   IF_CALL(ftruncate, KILL_PROCESS),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    install_filter(filter, sizeof filter);
}

static void do_forbid_all(void) {
    struct sock_filter filter[] = {LOAD_CALL, IF_CALL(exit_group, ALLOW),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    install_filter(filter, sizeof filter);
}

static void do_forbid_all_but_fork(void) {
    struct sock_filter filter[] = {LOAD_CALL,
                                   IF_CALL(exit_group, ALLOW),
                                   IF_CALL(clone, ALLOW),
                                   IF_CALL(set_robust_list, ALLOW),
                                   IF_CALL(rt_sigprocmask, ALLOW),
                                   IF_CALL(wait4, ALLOW),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    install_filter(filter, sizeof filter);
}

static void *library;

static void do_dlopen(void) {
    library = dlopen(word(), RTLD_NOW);
    require(library != NULL, "dlopen");
    ((void (*)(long))dlsym(library, "library_run"))(number());
    errno = MARK;
}

static void do_in_library(void) {
    int (*function)(void) = (int (*)(void))dlsym(library, word());
    require(function && function() == 0, "a library's function");
    errno = MARK;
}

static void do_dlclose(void) {
    dlclose(library);
}

static void do_unload(void) {
    void *loaded = dlopen(word(), RTLD_NOW | RTLD_NOLOAD);
    require(loaded && dlclose(loaded) == 0 && dlclose(loaded) == 0, "unload");
    errno = MARK;
}

/* The number of memory mappings, descriptors and signal handlers. */
static void do_census(void) {
    int n_mappings = 0, n_descriptors = 0, n_handlers = 0;
    for (int fd = 0; fd < 256; fd++) n_descriptors += isatty(fd) || errno != EBADF;
    FILE *maps = fopen("/proc/self/maps", "r");
    require(maps != NULL, "maps");
    for (char line[8192]; fgets(line, sizeof line, maps);) n_mappings++;
    fclose(maps);
    struct sigaction action;
    for (int i = 1; i < NSIG; i++)
        n_handlers +=
            sigaction(i, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    printf("%d %d %d\n", n_mappings, n_descriptors, n_handlers);
    errno = MARK;
}

#ifdef USE_API
#include "scenario_api.h"
#endif

static const struct {
    const char *name;
    void (*run)(void);
} commands[] = {{"work", do_work},                   /* N */
                {"call", do_call},                   /* FIRST_TARGET N_TARGETS ROUNDS */
                {"start-threads", do_start_threads}, /* N FIRST_TARGET N_TARGETS ROUNDS */
                {"join-threads", do_join_threads},
                {"call-outside", do_call_outside}, /* N */
                {"copy", do_copy},                 /* SIZE N */
                {"decide", do_decide},             /* A B */
                {"before-all", before_all},
                {"alarms", do_alarms},
                {"start-churn", do_start_churn},
                {"suspend", do_suspend},
                {"resume", do_resume},
                {"spin", do_spin},
                {"fork", do_fork},
                {"raw-fork", do_raw_fork},
                {"plain-fork", do_plain_fork},
                {"clone-fork", do_clone_fork},
                {"syscall-fork", do_syscall_fork},
                {"at-fork", do_at_fork},             /* before|parent|child|elsewhere COMMANDS... end */
                {"in-destructor", do_in_destructor}, /* COMMANDS... end */
                {"start-spawner", do_start_spawner},
                {"end", do_end},
                {"wait", do_wait},
                {"raise", do_raise}, /* SIGNAL */
                {"crash", do_crash},
                {"abort", abort},
                {"_exit", do_exit_at_once},
                {"quick_exit", do_quick_exit},
                {"exec", do_exec},
                {"run", do_run}, /* PROGRAM ARGUMENTS... */
                {"exec-true", do_exec_true},
                {"workers", do_workers}, /* N */
                {"bus-error", do_bus_error},
                {"forbid-all-but-fork", do_forbid_all_but_fork},
                {"pause", do_pause},
                {"chdir", do_chdir}, /* DIRECTORY */
                {"close-all", do_close_all},
                {"use-all-descriptors", do_use_all_descriptors},
                {"be-orphaned", do_be_orphaned},
                {"chroot", do_chroot},   /* DIRECTORY */
                {"setuid", do_setuid},   /* USER */
                {"seteuid", do_seteuid}, /* USER */
                {"no-new-privs", do_no_new_privs},
                {"forbid-sockets", do_forbid_sockets},
                {"forbid", do_forbid},         /* CALL,CALL... */
                {"refuse", do_refuse},         /* CALL,CALL... */
                {"allow-only", do_allow_only}, /* CALL,CALL... */
                {"forbid-executable-memory", do_forbid_executable_memory},
                {"in-thread", do_in_thread}, /* COMMANDS... end */
                {"forbid-writable-files", do_forbid_writable_files},
                {"refuse-rare-calls", do_refuse_rare_calls},
                {"fail-madvise", do_fail_madvise}, /* ERRNO */
                {"refuse-files", do_refuse_files},
                {"landlock", do_landlock}, /* DIRECTORY */
                {"forbid-files", do_forbid_files},
                {"forbid-all", do_forbid_all},
                {"dlopen", do_dlopen},         /* LIBRARY N */
                {"in-library", do_in_library}, /* FUNCTION, of the one that dlopen has named last */
                {"dlclose", do_dlclose},
                {"unload", do_unload}, /* LIBRARY, which dlopen has named once */
                {"census", do_census},
#ifdef USE_API
                API_COMMANDS
#endif
};

static void run_command(void) {
    const char *name = word();
    size_t i = 0;
    while (strcmp(commands[i].name, name) != 0) require(++i < sizeof commands / sizeof *commands, name);
    errno = MARK;
    commands[i].run();
    require(errno == MARK, "errno has changed");
}

static int run_commands(void *nothing) {
    (void)nothing;
    while (*next_word) run_command();
    return 0;
}

int main(int argc, char **argv) {
    require(argc > 0 && (errno == 0 || getenv("IS_LLVM")), "errno at the start");
    program = argv[0];
    first_process = getpid();
    next_word = argv + 1;
    return run_commands(NULL);
}
