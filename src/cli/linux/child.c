#include "cli/linux/child.h"

#include "base/bytes.h"
#include "os/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_BY_SIGNAL = 128, EXIT_NOT_RUN = 127 };

/* After an interruption, in milliseconds. The first pause lets a signal that was sent to the whole
 * group take effect, so that the child does not get it twice. */
enum { PASS_ON_AFTER = 200, TERMINATE_AFTER = 2000, GIVE_UP_AFTER = 3000 };

static volatile sig_atomic_t interruption;
static volatile sig_atomic_t came_from_terminal; /* which tells the child too */

static void on_interruption(int number, siginfo_t *info, void *machine_state) {
    (void)machine_state;
    came_from_terminal = info->si_code == SI_KERNEL;
    interruption = number;
}

/* Only there to end a wait for samples. */
static void on_child_change(int number) {
    (void)number;
}

void cli_catch_interruptions(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_sigaction = on_interruption,
                               .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < USP_COUNT_OF(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &before, NULL);
    }
    action = (struct sigaction){.sa_handler = on_child_change, .sa_flags = SA_RESTART};
    sigaction(SIGCHLD, &action, NULL);
}

bool cli_is_interrupted(void) {
    return interruption != 0;
}

static _Noreturn void run_when_released(int channel, char **command) {
    char go = 0;
    if (read(channel, &go, 1) == 1) {
        execvp(command[0], command);
        int failure = errno;
        send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_RUN);
}

static usp_status fail_to_run(const cli_child *child, int system_error, usp_error *err) {
    usp_status status = usp_fail_system(err, system_error, "cannot be run");
    usp_error_add_subject(err, "%s", child->name);
    return status;
}

usp_status cli_child_prepare(cli_child *child, char **command, usp_error *err) {
    *child = (cli_child){.name = command[0]};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_to_run(child, errno, err);
    child->pid = fork();
    if (child->pid == 0) {
        close(ends[0]);
        run_when_released(ends[1], command);
    }
    int failure = errno;
    close(ends[1]);
    child->channel = ends[0];
    if (child->pid > 0)
        return USP_OK;
    close(ends[0]);
    return fail_to_run(child, failure, err);
}

/* A successful exec closes the channel without a word. */
usp_status cli_child_release(cli_child *child, usp_error *err) {
    int failure = 0;
    if (send(child->channel, "", 1, MSG_NOSIGNAL) == 1 &&
        read(child->channel, &failure, sizeof failure) > 0) {
        cli_child_abandon(child);
        return fail_to_run(child, failure, err);
    }
    close(child->channel);
    return USP_OK;
}

void cli_child_abandon(cli_child *child) {
    close(child->channel);
    waitpid(child->pid, NULL, 0);
}

bool cli_child_has_ended(cli_child *child, int *exit_status) {
    static uint64_t interrupted_at;
    /* A stop is reported too while we trace it, and must be left for the sampler. */
    siginfo_t event = {0};
    if (waitid(P_PID, (id_t)child->pid, &event, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        (event.si_pid != 0 && event.si_code != CLD_TRAPPED)) {
        waitpid(child->pid, NULL, WNOHANG);
        *exit_status = event.si_status + (event.si_code == CLD_EXITED ? 0 : EXIT_BY_SIGNAL);
        return true;
    }
    if (!interruption)
        return false;
    if (!interrupted_at)
        interrupted_at = usp_monotonic_ns();
    uint64_t waited = (usp_monotonic_ns() - interrupted_at) / 1000000;
    if (child->signals_sent == 0 && waited >= PASS_ON_AFTER) {
        child->signals_sent++;
        if (!came_from_terminal)
            kill(child->pid, interruption);
    } else if (child->signals_sent == 1 && waited >= TERMINATE_AFTER) {
        child->signals_sent++;
        kill(child->pid, SIGTERM);
    }
    *exit_status = EXIT_BY_SIGNAL + interruption;
    return waited >= GIVE_UP_AFTER;
}
