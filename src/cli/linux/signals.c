#include "cli/linux/signals.h"

#include "base/bytes.h"
#include "cli/downloads.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

static atomic_bool is_interrupted;
static atomic_uint untaken_signals; /* a bit for each number */

static void on_interruption(int number) {
    atomic_store(&is_interrupted, true);
    atomic_fetch_or(&untaken_signals, 1U << number);
    if (number != SIGUSR1 && number != SIGUSR2)
        cli_interrupt_downloads();
}

static void on_child_change(int number) {
    (void)number;
}

void cli_catch_interruptions(void) {
    struct sigaction action = {.sa_handler = on_interruption, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < USP_COUNT_OF(interruptions); i++) {
        struct sigaction before;
        sigaction(interruptions[i], &action, &before);
        if (interruptions[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &before, NULL);
    }
    action.sa_handler = on_child_change;
    sigaction(SIGCHLD, &action, NULL);
}

bool cli_is_interrupted(void) {
    return atomic_load(&is_interrupted);
}

int cli_take_interruption(void) {
    for (size_t i = 0; atomic_load(&untaken_signals) && i < USP_COUNT_OF(interruptions); i++) {
        unsigned bit = 1U << interruptions[i];
        if (atomic_fetch_and(&untaken_signals, ~bit) & bit)
            return interruptions[i];
    }
    return 0;
}

/* The witness keeps the signals blocked, so each stays pending until we ask for it. */
static _Noreturn void bear_witness(int channel) {
    prctl(PR_SET_NAME, "signal-witness", 0UL, 0UL, 0UL); /* so that pkill unspool spares it */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (stream != channel)
            close(stream);
    for (int number = 0; read(channel, &number, sizeof number) == sizeof number;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, number);
        bool has_seen = sigtimedwait(&wanted, NULL, &(struct timespec){0}) == number;
        send(channel, &has_seen, sizeof has_seen, MSG_NOSIGNAL);
    }
    _exit(0);
}

bool cli_witness_start(cli_witness *witness) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    *witness = (cli_witness){fork(), ends[0]};
    if (witness->pid == 0) {
        close(ends[0]);
        bear_witness(ends[1]);
    }
    int failure = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (witness->pid < 0)
        close(ends[0]);
    errno = failure;
    return witness->pid > 0;
}

void cli_witness_dismiss(cli_witness *witness) {
    if (witness->pid <= 0)
        return;
    close(witness->channel);
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}

/* The witness may have been stopped along with the group, and not continued along with us. */
bool cli_witness_has_seen(const cli_witness *witness, int number) {
    bool has_seen = false;
    kill(witness->pid, SIGCONT);
    return send(witness->channel, &number, sizeof number, MSG_NOSIGNAL) == sizeof number &&
           read(witness->channel, &has_seen, sizeof has_seen) == sizeof has_seen && has_seen;
}
