/* Makes the system calls that a sampler could cut short, and prints what they did. The output is
 * the same in every run. The argument picks a group of calls. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#ifndef ROUNDS
#define ROUNDS 12
#endif

enum { SIZE = 3 << 20, PART_COUNT = 5, STATUS = 7 };

static uint8_t data[SIZE], received[SIZE];
static volatile sig_atomic_t signals_seen;

typedef ssize_t transfer_fn(int descriptor);

static void split(struct iovec parts[PART_COUNT], void *bytes) {
    static const size_t starts[PART_COUNT + 1] = {0, 100001, 100001, SIZE / 2, SIZE - 3, SIZE};
    for (int i = 0; i < PART_COUNT; i++)
        parts[i] = (struct iovec){(char *)bytes + starts[i], starts[i + 1] - starts[i]};
}

static ssize_t by_write(int descriptor) {
    return write(descriptor, data, SIZE);
}

static ssize_t by_writev(int descriptor) {
    struct iovec parts[PART_COUNT];
    split(parts, data);
    return writev(descriptor, parts, PART_COUNT);
}

static ssize_t by_send(int descriptor) {
    return send(descriptor, data, SIZE, MSG_NOSIGNAL);
}

static ssize_t by_sendmsg(int descriptor) {
    struct iovec parts[PART_COUNT];
    split(parts, data);
    return sendmsg(descriptor, &(struct msghdr){.msg_iov = parts, .msg_iovlen = PART_COUNT}, 0);
}

static ssize_t by_sendfile(int descriptor) {
    static int file;
    if (!file && write(file = memfd_create("data", 0), data, SIZE) != SIZE)
        return -1;
    off_t offset = 0;
    return sendfile(descriptor, file, &offset, SIZE);
}

static ssize_t by_reads(int descriptor) {
    ssize_t done = 0;
    for (ssize_t count = 1; count > 0 && done<SIZE; done += count> 0 ? count : 0)
        count = read(descriptor, received + done, (size_t)(SIZE - done));
    return done;
}

static ssize_t by_recv(int descriptor) {
    return recv(descriptor, received, SIZE, MSG_WAITALL);
}

static ssize_t by_recvmsg(int descriptor) {
    struct iovec parts[PART_COUNT];
    split(parts, received);
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = PART_COUNT};
    return recvmsg(descriptor, &message, MSG_WAITALL);
}

/* A child reads from ends[0] what we write to ends[1]. */
static void exchange(const char *name, const int ends[2], transfer_fn *out, transfer_fn *in) {
    pid_t reader = fork();
    if (reader == 0) {
        close(ends[1]);
        int whole = 0;
        for (int i = 0; i < ROUNDS; i++) {
            memset(received, 0, SIZE);
            whole += in(ends[0]) == SIZE && memcmp(received, data, SIZE) == 0;
        }
        _exit(whole);
    }
    close(ends[0]);
    int whole = 0;
    for (int i = 0; i < ROUNDS; i++)
        whole += out(ends[1]) == SIZE;
    if (whole < ROUNDS)
        kill(reader, SIGKILL);
    int status = 0;
    waitpid(reader, &status, 0);
    close(ends[1]);
    printf("%s: %d sent whole, %d arrived whole\n", name, whole, WEXITSTATUS(status));
}

static void pipes(void) {
    int ends[2];
    if (pipe(ends) == 0)
        exchange("write", ends, by_write, by_reads);
    if (pipe(ends) == 0)
        exchange("writev", ends, by_writev, by_reads);
}

static void sockets(void) {
    static const struct {
        const char *name;
        transfer_fn *out, *in;
    } rows[] = {{"send and recv", by_send, by_recv},
                {"sendmsg and recvmsg", by_sendmsg, by_recvmsg},
                {"sendfile", by_sendfile, by_reads},
                {"write", by_write, by_recv}};
    int ends[2];
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0)
            exchange(rows[i].name, ends, rows[i].out, rows[i].in);

    /* A datagram that is shorter than the buffer must not be joined with the next. */
    int single = 0;
    socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    send(ends[1], data, 9000, 0);
    for (int i = 0; i < 1500 * ROUNDS; i++)
        single += send(ends[1], data, 9000, 0) > 0 && by_recv(ends[0]) == 9000;
    printf("datagrams: %d\n", single);
}

static void terminals(void) {
    int ends[2] = {posix_openpt(O_RDWR | O_NOCTTY), -1};
    struct termios mode;
    if (unlockpt(ends[0]) != 0 || (ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY)) < 0 ||
        tcgetattr(ends[1], &mode) != 0)
        return;
    cfmakeraw(&mode);
    tcsetattr(ends[1], TCSANOW, &mode);
    exchange("write", ends, by_write, by_reads);
}

static void devices(void) {
    int zeros = open("/dev/zero", O_RDONLY);
    int whole = 0;
    for (int i = 0; i < 100 * ROUNDS; i++)
        whole += read(zeros, received, SIZE) == SIZE;
    for (int i = 0; i < ROUNDS; i++)
        whole += getrandom(received, SIZE, 0) == SIZE;
    printf("%d read whole\n", whole);
}

static long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long)(now.tv_sec % 1000) * 1000000 + now.tv_nsec / 1000;
}

static int sleep_briefly(int way, int poller) {
    struct timespec millisecond = {.tv_nsec = 1000000};
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    switch (way) {
    case 0:
        return nanosleep(&millisecond, NULL);
    case 1:
        return poll(NULL, 0, 1);
    case 2:
        return select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 1000});
    case 3:
        return epoll_wait(poller, &event, 1, 1);
    default:
        return sigtimedwait(&none, NULL, &millisecond) < 0 && errno == EAGAIN ? 0 : -1;
    }
}

static void sleeps(void) {
    int poller = epoll_create1(0);
    int failed = 0;
    int early = 0;
    for (int i = 0; i < 35 * ROUNDS; i++) {
        long started = microseconds();
        failed += sleep_briefly(i % 5, poller) != 0;
        early += labs(microseconds() - started) < 1000;
    }
    printf("%d failed, %d ended early\n", failed, early);
}

static void count_signal(int number) {
    (void)number;
    signals_seen++;
}

/* An ignored signal must not end a transfer, and one that has a handler must. */
static void signals(void) {
    int ends[2];
    pid_t pest = fork();
    while (pest == 0 && kill(getppid(), SIGWINCH) == 0)
        usleep(200);
    if (pipe(ends) == 0)
        exchange("under ignored signals", ends, by_write, by_reads);
    kill(pest, SIGKILL);

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    ualarm(100000, 0);
    if (pipe(ends) == 0)
        printf("under a handled signal: %d\n", by_write(ends[1]) == fcntl(ends[1], F_GETPIPE_SZ));
    for (int i = 0; i < 400 * ROUNDS; i++)
        raise(SIGALRM);
    printf("%d signals\n", signals_seen);
}

/* The write waits for as long as nobody reads standard output. */
static void blocks(void) {
    fprintf(stderr, "%zd\n", by_write(STDOUT_FILENO));
}

/* Ends when standard input does. */
static void waits(void) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    printf("%d\n", epoll_wait(poller, &event, 1, -1));
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } groups[] = {{"pipes", pipes},     {"sockets", sockets}, {"terminals", terminals},
                  {"devices", devices}, {"sleeps", sleeps},   {"signals", signals},
                  {"blocks", blocks},   {"waits", waits}};
    signal(SIGPIPE, SIG_IGN);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (uint32_t i = 0; i < SIZE; i++)
        data[i] = (uint8_t)(i * 2654435761U >> 24);
    for (size_t i = 0; argc > 1 && i < sizeof groups / sizeof groups[0]; i++)
        if (strcmp(argv[1], groups[i].name) == 0)
            groups[i].run();
    return STATUS;
}
