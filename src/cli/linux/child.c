#include "cli/linux/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_BY_SIGNAL = 128, EXIT_NOT_RUN = 127 };

enum {
    /* The kernel signals the members of a group one after another. */
    GROUP_SIGNAL_DELAY_NS = 2 * 1000 * 1000,
    AWAIT_PERIOD_NS = 50 * 1000 * 1000,
};

/* Each setting comes as its size and then its text, and a size of 0 ends them. */
static bool receive_settings(int channel) {
    for (size_t size = 0; recv(channel, &size, sizeof size, MSG_WAITALL) == sizeof size;) {
        if (size == 0)
            return true;
        char *setting =
            calloc(1, size + 1); /* NOLINT(clang-analyzer-unix.Malloc): putenv keeps it */
        if (!setting || recv(channel, setting, size, MSG_WAITALL) != (ssize_t)size ||
            putenv(setting) != 0)
            return false;
    }
    return false;
}

static bool send_setting(int channel, const char *setting) {
    size_t size = strlen(setting);
    return send(channel, &size, sizeof size, MSG_NOSIGNAL) == sizeof size &&
           (size == 0 || send(channel, setting, size, MSG_NOSIGNAL) == (ssize_t)size);
}

static _Noreturn void run_when_released(int channel, char **command) {
    if (receive_settings(channel)) {
        execvp(command[0], command);
        int failure = errno;
        send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_RUN);
}

static usp_status fail_to_run(cli_child *child, int system_error, usp_error *err) {
    cli_witness_dismiss(&child->witness);
    usp_status status = usp_fail_system(err, system_error, "cannot be run");
    usp_error_add_subject(err, "%s", child->name);
    return status;
}

usp_status cli_child_prepare(cli_child *child, char **command, usp_error *err) {
    *child = (cli_child){.name = command[0]};
    int ends[2];
    if (!cli_witness_start(&child->witness) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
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

/* A successful exec closes the channel with nothing sent; a failed one sends its errno. */
usp_status cli_child_release(cli_child *child, const char *const *settings, usp_error *err) {
    int failure = 0;
    bool is_sent = true;
    for (; is_sent && settings && *settings; settings++)
        is_sent = send_setting(child->channel, *settings);
    if (is_sent && send_setting(child->channel, "") &&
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
    cli_witness_dismiss(&child->witness);
}

/* A command that has left our process group has missed the signals to that group too. */
static void pass_on_interruptions(const cli_child *child) {
    for (int number; (number = cli_take_interruption());) {
        nanosleep(&(struct timespec){.tv_nsec = GROUP_SIGNAL_DELAY_NS}, NULL);
        bool went_to_group = cli_witness_has_seen(&child->witness, number);
        if (!went_to_group || getpgid(child->pid) != getpgrp())
            kill(child->pid, number);
    }
}

bool cli_child_has_ended(cli_child *child) {
    if (child->has_ended)
        return true;
    /* A stop is reported too while we trace the command, and must be left for the sampler. */
    siginfo_t event = {0};
    child->has_ended = waitid(P_PID, (id_t)child->pid, &event, WEXITED | WNOHANG | WNOWAIT) != 0 ||
                       (event.si_pid != 0 && event.si_code != CLD_TRAPPED);
    if (!child->has_ended) {
        pass_on_interruptions(child);
        return false;
    }
    waitpid(child->pid, NULL, WNOHANG);
    child->exit_status = event.si_status + (event.si_code == CLD_EXITED ? 0 : EXIT_BY_SIGNAL);
    cli_witness_dismiss(&child->witness);
    return true;
}

/* A thread that was asked to stop for a last sample, and was slow to do so, is let go here. */
static void release_late_stops(void) {
    for (;;) {
        siginfo_t event = {0};
        if (waitid(P_ALL, 0, &event, WSTOPPED | WNOHANG | __WALL) != 0 || event.si_pid == 0)
            return;
        int pending_signal = event.si_status < NSIG ? event.si_status : 0;
        if (event.si_code == CLD_TRAPPED)
            ptrace(PTRACE_DETACH, event.si_pid, NULL, (void *)(intptr_t)pending_signal);
    }
}

void cli_child_await(cli_child *child) {
    while (!cli_child_has_ended(child)) {
        nanosleep(&(struct timespec){.tv_nsec = AWAIT_PERIOD_NS}, NULL);
        release_late_stops();
    }
}
