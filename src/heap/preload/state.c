#include "heap/preload/state.h"

#include "base/text.h"
#include "self/host.h"
#include "source/alloc/linux/meeting.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

static void free_after_starting(void *block) {
    if (usp_start())
        usp_next.free(block);
}

usp_next_functions usp_next = {.free = free_after_starting};
usp_watched_program usp_program;
_Thread_local usp_watched_thread usp_thread __attribute__((tls_model("initial-exec")));
_Atomic uint32_t usp_block_filter[USP_FILTER_SIZE / 32];

#define FIND(name) (usp_next.name = (__typeof__(usp_next.name))(uintptr_t)dlsym(RTLD_NEXT, #name))

/* All the functions are looked up at once, since a later dlsym would change what the program's
 * dlerror says. */
static void find_next_functions(void) {
    FIND(free);
    FIND(calloc);
    FIND(realloc);
    FIND(mmap);
    FIND(munmap);
    FIND(mmap64);
    FIND(malloc);
    FIND(posix_memalign);
    FIND(aligned_alloc);
    FIND(memalign);
    FIND(valloc);
    FIND(pvalloc);
    FIND(mremap);
    FIND(dlclose);
    FIND(fork);
    FIND(execve);
    FIND(execv);
    FIND(execvp);
    FIND(execvpe);
    FIND(posix_spawn);
    FIND(posix_spawnp);
    dlerror();
}

void *usp_map_own_memory(size_t size) {
    void *memory =
        usp_next.mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* bash has a getenv of its own, which is of no use until its main has run. */
static usp_bytes find_lobby_setting(void) {
    static const char start[] = USP_LOBBY_VARIABLE "=";
    for (char **setting = environ; *setting; setting++)
        if (usp_starts_with(*setting, start))
            return usp_bytes_of_string(*setting + strlen(start));
    return (usp_bytes){0};
}

static usp_lobby *find_lobby(void) {
    usp_bytes text = find_lobby_setting();
    uint64_t id = 0;
    uint64_t token = 0;
    uint32_t creator = 0;
    if (!usp_parse_hex(usp_take_word(&text), &id) || !usp_parse_hex(text, &token))
        return NULL;
    return usp_segment_attach((int)id, sizeof(usp_lobby), token, &creator);
}

static void prepare_recording(usp_lobby *lobby) {
    usp_program.lobby = lobby;
    usp_program.interval = lobby->interval;
    const char *path = (const char *)getauxval(AT_EXECFN);
    usp_lobby_stop_expecting(lobby, path ? path : "", (uint32_t)getpid());
    usp_watched_process *process = usp_map_own_memory(sizeof *process);
    if (!process || madvise(process, sizeof *process, MADV_WIPEONFORK) != 0) {
        lobby->has_failures = true;
        return;
    }
    usp_image allocator;
    if (usp_image_find((uintptr_t)usp_next.malloc, &allocator) &&
        !usp_image_holds(&allocator, (uintptr_t)usp_next.execv)) {
        usp_program.allocator_start = allocator.start;
        usp_program.allocator_end = allocator.end;
    }
    if (usp_reports_all_frees())
        memset((void *)usp_block_filter, UINT8_MAX, sizeof usp_block_filter);
    usp_own_unload_epoch = 1;
    usp_program.process = process;
}

/* No second thread can run yet, since starting one allocates. The loader may allocate before the C
 * library knows the environment, and the lobby is then left to a later call. */
bool usp_start_slowly(void) {
    if (usp_thread.is_inside)
        return usp_next.malloc != NULL;
    int saved_errno = errno;
    usp_thread.is_inside = true;
    if (!usp_next.malloc)
        find_next_functions();
    if (environ) {
        usp_lobby *lobby = find_lobby();
        if (lobby && !lobby->is_closed)
            prepare_recording(lobby);
        usp_program.has_started = true;
    }
    usp_thread.is_inside = false;
    errno = saved_errno;
    return true;
}
