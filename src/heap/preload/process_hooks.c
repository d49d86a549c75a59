/* The library's start, and the calls that change what a process is or what it has loaded. */
#include "heap/preload/allocator_hooks.h"
#include "heap/preload/events.h"
#include "source/alloc/linux/meeting.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved */

/* The process joins at once, so that unspool knows of it even if it allocates nothing. */
__attribute__((constructor)) static void start(void) {
    usp_visit visit;
    if (usp_start() && usp_visit_begin(&visit)) {
        usp_hook_allocator();
        usp_visit_end(&visit);
    }
}

/* AddressSanitizer would otherwise end a program in which another library comes before it. */
USP_API const char *sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void) {
    return "verify_asan_link_order=0";
}

/* Other code may come to lie at the library's addresses, so all stacks get new keys. */
USP_API int dlclose(void *library) {
    usp_start();
    int result = usp_next.dlclose(library);
    if (usp_program.process) {
        usp_own_unload_epoch++;
        usp_program.process->shrink_count++;
    }
    return result;
}

/* Stops recording a child that was forked by a signal handler which had interrupted our own code.
 * That code goes on if the handler returns, so the child gets private memory in place of the
 * parent's ring. */
static void leave_child_alone(usp_watched_process *process, usp_alloc_ring *ring) {
    process->stage = USP_PROCESS_LEFT_ALONE;
    process->ring = ring;
    usp_program.lobby->has_failures = true;
    if (ring)
        usp_next.mmap(ring, sizeof *ring, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

/* A child starts sampling afresh, or all children would sample the same bytes. It notes its pid, so
 * that it can be told from a child that it starts with vfork. */
USP_API pid_t fork(void) {
    usp_start();
    usp_watched_process *process = usp_program.process;
    usp_alloc_ring *ring = process && usp_thread.is_inside ? process->ring : NULL;
    pid_t pid = usp_next.fork();
    if (pid != 0 || !process)
        return pid;
    usp_thread.random = usp_thread.bytes_left = 0;
    process->pid = (uint32_t)getpid();
    if (usp_thread.is_inside)
        leave_child_alone(process, ring);
    return 0;
}

/* Tells unspool that a program is about to start. `pid` is that of the new program, or 0 if it is
 * not known. */
static void expect(const char *path, pid_t pid) {
    if (usp_start() && usp_program.lobby)
        usp_lobby_expect(usp_program.lobby, path, (uint32_t)pid);
}

/* Takes the expectation back if the program could not start. Returns `failure`, which is 0 if the
 * program has started. */
static int settle(const char *path, pid_t pid, int failure) {
    if (failure && usp_program.lobby)
        usp_lobby_stop_expecting(usp_program.lobby, path, (uint32_t)pid);
    return failure;
}

USP_API int execve(const char *path, char *const arguments[], char *const environment[]) {
    expect(path, getpid());
    return settle(path, getpid(), usp_next.execve(path, arguments, environment));
}

USP_API int execv(const char *path, char *const arguments[]) {
    expect(path, getpid());
    return settle(path, getpid(), usp_next.execv(path, arguments));
}

USP_API int execvp(const char *name, char *const arguments[]) {
    expect(name, getpid());
    return settle(name, getpid(), usp_next.execvp(name, arguments));
}

USP_API int execvpe(const char *name, char *const arguments[], char *const environment[]) {
    expect(name, getpid());
    return settle(name, getpid(), usp_next.execvpe(name, arguments, environment));
}

USP_API int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const arguments[],
                        char *const environment[]) {
    expect(path, 0);
    return settle(path, 0,
                  usp_next.posix_spawn(pid, path, actions, attributes, arguments, environment));
}

USP_API int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const arguments[],
                         char *const environment[]) {
    expect(name, 0);
    return settle(name, 0,
                  usp_next.posix_spawnp(pid, name, actions, attributes, arguments, environment));
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
