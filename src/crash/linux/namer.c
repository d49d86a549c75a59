/* The child talks over a socket, and ends its answer with a zero byte. Its exit status would not
 * do: the program may ignore SIGCHLD, or reap children in another thread. */
#include "crash/linux/namer.h"

#include "crash/linux/sandbox.h"
#include "crash/report.h"
#include "self/host.h"
#include "self/linux/auxiliary.h"
#include "self/linux/switch_stack.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_START = 127, NAMING_STACK_SIZE = 8 << 20 };

typedef struct request {
    usp_bytes record;
    usp_namer_fn *namer; /* NULL for the unspool program */
    bool permits_reading;
} request;

/* The library's folder may be open to other users, as /tmp is. So a program beside the library must
 * belong to root or to the library's owner. */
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

/* The environment lies above the first thread's frames. The overrun of a buffer reaches its
 * pointers before its strings, and the first pointer before the others. */
static const char *find_variable(const char *name) {
    bool is_intact = environ && usp_own_page_is_readable((uintptr_t)environ[0]);
    return is_intact ? getenv(name) : NULL;
}

static bool find_on_path(usp_safe_text *path) {
    for (const char *rest = find_variable("PATH"); rest && *rest;) {
        size_t size = strcspn(rest, ":");
        if (try_path((usp_bytes){(const uint8_t *)rest, size}, "/unspool", path))
            return true;
        rest += size + (rest[size] == ':');
    }
    return false;
}

/* A set-user-ID program starts nothing. */
static bool find_program(usp_safe_text *path) {
    if (usp_auxiliary_value(AT_SECURE))
        return false;
    const char *chosen = find_variable("UNSPOOL_PROGRAM");
    if (!chosen)
        return find_near_library(path) || find_on_path(path);
    usp_safe_add(path, chosen);
    return chosen[0];
}

/* The program gets no environment: it is not to be preloaded too, nor to wait for servers. */
static _Noreturn void become_program(int channel) {
    char *arguments[] = {(char[]){"unspool"}, (char[]){"name-trace"}, NULL};
    char path[USP_PATH_SIZE];
    int end = fcntl(channel, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    end = end < 0 ? channel : end;
    if (find_program(&USP_SAFE_TEXT_IN(path)) && dup2(end, STDIN_FILENO) >= 0 &&
        dup2(end, STDOUT_FILENO) >= 0)
        execve(path, arguments, &arguments[2]);
    _exit(CANNOT_START);
}

static void run_namer(void *argument) {
    const request *r = argument;
    r->namer(r->record);
}

/* The copy of the process has the record already. Like the unspool program, it still waits until
 * its parent has finished sending. */
static _Noreturn void name_in_copy(request *r, int channel) {
    usp_call_poll(channel, POLLIN, USP_OWN_NAMING_TIMEOUT_MS);
    uint8_t *stack = usp_call_map(NAMING_STACK_SIZE, MAP_PRIVATE | MAP_STACK);
    if (stack && dup2(channel, STDERR_FILENO) >= 0)
        usp_call_on_stack(run_namer, r, stack + NAMING_STACK_SIZE);
    _exit(0);
}

/* Unlike fork, vfork does not fail for a large process. */
static long start_sharing_memory(int channel) {
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): posix_spawn
     * allocates, and Linux lets the child change its own descriptors. */
    pid_t child = vfork();
    if (child == 0)
        become_program(channel);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return child;
}

/* The C library's fork would take the locks of malloc. A child that a filter may kill shares no
 * memory, since older kernels would kill its parent too; nor is it to leave a core. */
static long start_child(request *r, int channel) {
    if (!r->namer && !usp_sandbox_has_filter())
        return start_sharing_memory(channel);
    long child = USP_CALL(SYS_clone, SIGCHLD);
    if (child != 0)
        return child;
    USP_CALL(SYS_prlimit64, 0, RLIMIT_CORE, (long)(uint64_t[2]){0});
    usp_calls_confine(NULL);
    if (r->namer)
        name_in_copy(r, channel);
    become_program(channel);
}

static bool send_record(int channel, usp_bytes record) {
    while (record.size && usp_call_poll(channel, POLLOUT, USP_NAMING_TIMEOUT_MS) > 0) {
        long count = USP_CALL(SYS_sendto, channel, (long)record.data, (long)record.size,
                              MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count <= 0)
            return false;
        record = usp_bytes_clip(record, (uint64_t)count, UINT64_MAX);
    }
    return USP_CALL(SYS_shutdown, channel, SHUT_WR) == 0;
}

static bool receive_answer(int channel, int timeout_ms, usp_safe_text *named) {
    named->size = 0;
    while (named->size < named->capacity && usp_call_poll(channel, POLLIN, timeout_ms) > 0) {
        long count = USP_CALL(SYS_read, channel, (long)(named->data + named->size),
                              (long)(named->capacity - named->size));
        if (count <= 0)
            break;
        named->size += (size_t)count;
        if (named->data[named->size - 1] == '\0')
            return --named->size > 0;
    }
    return false;
}

static void end_child(long child) {
    if (USP_CALL(SYS_wait4, child, 0, WNOHANG) == 0 &&
        USP_CALL(SYS_tgkill, child, child, SIGKILL) == 0)
        USP_CALL(SYS_wait4, child);
}

static bool ask_once(request *r, usp_safe_text *named) {
    int ends[2] = {-1, -1};
    /* A child that could not be ended might wait for ever. */
    if (!USP_MAY_CALL(SYS_close, 0) || !USP_MAY_CALL(SYS_shutdown, 0) ||
        USP_CALL(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, (long)ends) != 0)
        return false;
    long child = start_child(r, ends[1]);
    usp_call_close(ends[1]);
    if (child > 0 && r->permits_reading)
        USP_CALL(SYS_prctl, PR_SET_PTRACER, child);
    int timeout_ms = r->namer ? USP_OWN_NAMING_TIMEOUT_MS : USP_NAMING_TIMEOUT_MS;
    bool is_named = child > 0 && send_record(ends[0], r->namer ? (usp_bytes){0} : r->record) &&
                    receive_answer(ends[0], timeout_ms, named);
    USP_CALL(SYS_shutdown, ends[0], SHUT_RDWR);
    usp_call_close(ends[0]);
    if (child > 0)
        end_child(child);
    return is_named;
}

/* Under Yama a child may read its parent only with permission. Giving that replaces any that the
 * program has given to another process, so it is given only to a namer that has reported a
 * refusal. */
static bool ask(usp_namer_fn *namer, usp_bytes record, usp_safe_text *named) {
    return ask_once(&(request){record, namer, false}, named) &&
           (!strstr(named->data, USP_BACKTRACE_REFUSAL) ||
            ask_once(&(request){record, namer, true}, named));
}

bool usp_name_in_child(usp_bytes record, usp_namer_fn *own_namer, usp_safe_text *named) {
    return ask(NULL, record, named) || (own_namer && ask(own_namer, record, named));
}
