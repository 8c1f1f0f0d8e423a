/* usage: calls BEHAVIOUR
 * Exits with 0 if its system calls give what they give to a program that nobody traces. */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/errqueue.h>

enum {
    BLOCK_BYTES = 4 << 20,
    N_ROUNDS = 30,
};

static char sent[BLOCK_BYTES], received[BLOCK_BYTES];

static void do_nothing(int number) {
    (void)number;
}

static void keep_signalling(void (*handler)(int), int period_us) {
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, period_us}, {0, period_us}}, NULL);
}

static int receive_blocks(int fd) {
    for (int i = 0; i < N_ROUNDS; i++)
        if (recv(fd, received, BLOCK_BYTES, MSG_WAITALL) != BLOCK_BYTES ||
            memcmp(sent, received, BLOCK_BYTES) != 0)
            return 1;
    return recv(fd, received, BLOCK_BYTES, MSG_WAITALL) != 0;
}

static int transfer(int with_signals) {
    for (int i = 0; i < BLOCK_BYTES; i++) sent[i] = (char)(i % 251);
    int ends[2], status;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
    pid_t child = fork();
    if (with_signals) keep_signalling(SIG_IGN, 1000);
    close(ends[child == 0]);
    if (child == 0) return receive_blocks(ends[0]);
    struct iovec pieces[] = {
        {sent, 7}, {sent + 7, 999993}, {NULL, 0}, {sent + 1000000, BLOCK_BYTES - 1000000}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 4};
    for (int i = 0; i < N_ROUNDS; i++)
        if ((i % 2 ? writev(ends[1], pieces, 4) : sendmsg(ends[1], &message, 0)) != BLOCK_BYTES) return 2;
    close(ends[1]);
    return wait(&status) == child && status == 0 ? 0 : 3;
}

static int connect_to_self(int ends[2]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return 0;
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    return ends[1] >= 0 && connect(ends[1], (struct sockaddr *)&address, size) == 0 &&
           (ends[0] = accept(listener, NULL, NULL)) >= 0;
}

/* Waits for the number of the last send whose buffer the kernel has let go of. */
static long released_send(int fd) {
    _Alignas(struct cmsghdr) char control[128];
    struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
    if (poll(&(struct pollfd){.fd = fd}, 1, -1) != 1 || recvmsg(fd, &message, MSG_ERRQUEUE) != 0) return -1;
    return ((struct sock_extended_err *)CMSG_DATA((struct cmsghdr *)control))->ee_data;
}

/* The kernel numbers these calls, and the program must be able to keep count. */
static int send_without_copying(void) {
    enum {
        SIZE = 48 << 10, // within the oldest default limit on locked memory
        N_SENDS = 6
    };
    int ends[2];
    if (!connect_to_self(ends) || setsockopt(ends[1], SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)) != 0 ||
        setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){1}, sizeof(int)) != 0)
        return 1;
    pid_t child = fork();
    close(ends[child == 0]);
    while (child == 0)
        if (usleep(2000) != 0 || read(ends[0], received, SIZE) <= 0) return 0;
    keep_signalling(SIG_IGN, 1000);
    struct msghdr message = {.msg_iov = &(struct iovec){sent, SIZE}, .msg_iovlen = 1};
    for (int i = 0; i < N_SENDS; i++) {
        ssize_t n =
            i % 2 ? sendmsg(ends[1], &message, MSG_ZEROCOPY) : send(ends[1], sent, SIZE, MSG_ZEROCOPY);
        if (n != SIZE) return 2;
        if (released_send(ends[1]) != i) return 3;
    }
    return 0;
}

/* A message that is shorter than the buffer is whole, so asking for more would wait for ever. */
static int messages(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) return 1;
    keep_signalling(SIG_IGN, 200);
    for (int i = 0; i < 100 * N_ROUNDS; i++)
        if (send(ends[0], sent, 5, 0) != 5 || recv(ends[1], received, 100, MSG_WAITALL) != 5) return 2;
    return 0;
}

static int wait_for_nothing(int timeout_ms) {
    struct epoll_event event;
    return epoll_wait(epoll_create1(0), &event, 1, timeout_ms) == 0 ? 0 : errno;
}

static int children_end_during_waits(void) {
    for (int i = 0; i < 10; i++) {
        if (fork() == 0) _exit(usleep(2000));
        if (wait_for_nothing(30) != 0) return 2;
    }
    return 0;
}

static int reader_leaves(void) {
    int ends[2];
    if (pipe(ends) != 0) return 1;
    if (fork() == 0) return read(ends[0], received, 1) != 1;
    close(ends[0]);
    signal(SIGPIPE, SIG_IGN);
    ssize_t n = write(ends[1], sent, BLOCK_BYTES);
    return n <= 0 || n == BLOCK_BYTES;
}

int main(int argc, char **argv) {
    if (argc < 2) return 1;
    if (strcmp(argv[1], "transfers") == 0) return transfer(0);
    if (strcmp(argv[1], "transfers-with-signals") == 0) return transfer(1);
    if (strcmp(argv[1], "zero-copy") == 0) return send_without_copying();
    if (strcmp(argv[1], "messages") == 0) return messages();
    if (strcmp(argv[1], "children") == 0) return children_end_during_waits();
    if (strcmp(argv[1], "reader-leaves") == 0) return reader_leaves();
    if (strcmp(argv[1], "handled-signal") == 0) {
        keep_signalling(do_nothing, 5000);
        return wait_for_nothing(-1) != EINTR;
    }
    keep_signalling(SIG_IGN, 5000);
    wait_for_nothing(500); // it only has to end
    return 0;
}
