/* The child talks over a socket, and ends its answer with a zero byte. Its exit status would not
 * do: the program may ignore SIGCHLD, or reap children in another thread. */
#include "crash/linux/namer.h"

#include "crash/report.h"
#include "self/host.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_START = 127 };

/* Where a library lies may be open to others, as /tmp is. */
static bool is_trusted(const char *program, const char *library) {
    struct stat file;
    struct stat neighbour;
    return stat(program, &file) == 0 && stat(library, &neighbour) == 0 &&
           (file.st_uid == 0 || file.st_uid == neighbour.st_uid);
}

static bool try_path(usp_bytes folder, const char *rest, usp_safe_text *path) {
    path->size = 0;
    usp_safe_add_bytes(path, folder);
    usp_safe_add(path, rest);
    return path->data[0] == '/' && access(path->data, X_OK) == 0;
}

static bool find_near_library(usp_safe_text *path) {
    usp_image image;
    usp_identity identity;
    char library[USP_PATH_SIZE];
    if (!usp_image_find((uintptr_t)&usp_own_os, &image) || image.is_program)
        return false;
    usp_image_identify(&image, &identity, library);
    usp_bytes folder = {(const uint8_t *)library, (size_t)(usp_base_name(library) - library)};
    return (try_path(folder, "unspool", path) && is_trusted(path->data, library)) ||
           (try_path(folder, USP_LIBRARY_TO_PROGRAM, path) && is_trusted(path->data, library));
}

static bool find_on_path(usp_safe_text *path) {
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        size_t size = strcspn(rest, ":");
        if (try_path((usp_bytes){(const uint8_t *)rest, size}, "/unspool", path))
            return true;
        rest += size + (rest[size] == ':');
    }
    return false;
}

/* A set-user-ID program starts nothing. */
static bool find_program(usp_safe_text *path) {
    if (getauxval(AT_SECURE))
        return false;
    const char *chosen = getenv("UNSPOOL_PROGRAM");
    if (!chosen)
        return find_near_library(path) || find_on_path(path);
    usp_safe_add(path, chosen);
    return chosen[0];
}

/* The program gets no environment: it is not to be preloaded too, nor to wait for servers. Unlike
 * fork, vfork runs no handlers and does not fail for a large process. */
static pid_t start_program(char *path, int channel) {
    char *arguments[] = {(char[]){"unspool"}, (char[]){"name-trace"}, NULL};
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): posix_spawn
     * allocates, and Linux lets the child change its own descriptors. */
    pid_t child = vfork();
    if (child == 0) {
        int end = fcntl(channel, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        end = end < 0 ? channel : end;
        if (dup2(end, STDIN_FILENO) >= 0 && dup2(end, STDOUT_FILENO) >= 0)
            execve(path, arguments, &arguments[2]);
        _exit(CANNOT_START);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return child;
}

/* The C library's fork would take the locks of malloc. The copy has the record already, but waits
 * until its parent has finished sending, as the program does. */
static pid_t start_copy(usp_namer_fn *namer, usp_bytes record, int channel) {
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        poll(&(struct pollfd){channel, POLLIN, 0}, 1, USP_OWN_NAMING_TIMEOUT_MS);
        if (dup2(channel, STDERR_FILENO) >= 0)
            namer(record);
        _exit(0);
    }
    return child;
}

static bool wait_until(short event, int channel, int timeout_ms) {
    return poll(&(struct pollfd){channel, event, 0}, 1, timeout_ms) > 0;
}

static void send_record(int channel, usp_bytes record) {
    while (record.size && wait_until(POLLOUT, channel, USP_NAMING_TIMEOUT_MS)) {
        ssize_t count = send(channel, record.data, record.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count <= 0)
            break;
        record = usp_bytes_clip(record, (uint64_t)count, UINT64_MAX);
    }
    shutdown(channel, SHUT_WR);
}

static bool receive_answer(int channel, int timeout_ms, usp_safe_text *named) {
    named->size = 0;
    while (named->size < named->capacity && wait_until(POLLIN, channel, timeout_ms)) {
        ssize_t count = read(channel, named->data + named->size, named->capacity - named->size);
        if (count <= 0)
            break;
        named->size += (size_t)count;
        if (named->data[named->size - 1] == '\0')
            return --named->size > 0;
    }
    return false;
}

/* Asks the program at `path`, or else `namer`. */
static bool ask_once(char *path, usp_namer_fn *namer, usp_bytes record, bool permits_reading,
                     usp_safe_text *named) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = path ? start_program(path, ends[1]) : start_copy(namer, record, ends[1]);
    close(ends[1]);
    if (child > 0 && permits_reading)
        prctl(PR_SET_PTRACER, (unsigned long)child, 0, 0, 0);
    if (child > 0)
        send_record(ends[0], path ? record : (usp_bytes){0});
    int timeout_ms = path ? USP_NAMING_TIMEOUT_MS : USP_OWN_NAMING_TIMEOUT_MS;
    bool is_named = child > 0 && receive_answer(ends[0], timeout_ms, named);
    close(ends[0]);
    if (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return is_named;
}

/* Under Yama a child may read its parent only with permission. Giving that replaces any that the
 * program has given to another process, so it is given only to a namer that has missed it. */
static bool ask(char *path, usp_namer_fn *namer, usp_bytes record, usp_safe_text *named) {
    return ask_once(path, namer, record, false, named) &&
           (!strstr(named->data, USP_BACKTRACE_REFUSAL) ||
            ask_once(path, namer, record, true, named));
}

bool usp_name_in_child(usp_bytes record, usp_namer_fn *own_namer, usp_safe_text *named) {
    char path[USP_PATH_SIZE];
    return (find_program(&USP_SAFE_TEXT_IN(path)) && ask(path, NULL, record, named)) ||
           (own_namer && ask(NULL, own_namer, record, named));
}
