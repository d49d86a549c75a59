/* Each thread's alternate stack, on which the handler starts when the thread's own has run out. */
#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unspool/self.h>

enum {
    /* The program's own SA_ONSTACK handlers will run here too. Untouched pages cost nothing. */
    STACK_SIZE = 256 << 10,
    GUARD_SIZE = 64 << 10,
};

static pthread_key_t owner_key;
static int key_failure;

static void release_stack(void *block) {
    stack_t current;
    bool is_in_use =
        sigaltstack(NULL, &current) == 0 && current.ss_sp == (uint8_t *)block + GUARD_SIZE;
    if (!is_in_use || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(block, GUARD_SIZE + STACK_SIZE);
}

static void create_key(void) {
    key_failure = pthread_key_create(&owner_key, release_stack);
}

static usp_status fail_to_prepare(int system_error, usp_error *err) {
    return usp_fail_system(err, system_error, "no stack can be set aside for the crash handler");
}

usp_status usp_crash_handler_prepare_thread(usp_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t current;
    if (sigaltstack(NULL, &current) == 0 && !(current.ss_flags & SS_DISABLE))
        return USP_OK;
    pthread_once(&once, create_key);
    if (key_failure)
        return fail_to_prepare(key_failure, err);

    uint8_t *block = pthread_getspecific(owner_key);
    if (!block)
        block = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (block == MAP_FAILED)
        return fail_to_prepare(errno, err);
    stack_t stack = {.ss_sp = block + GUARD_SIZE, .ss_size = STACK_SIZE};
    int failure = pthread_setspecific(owner_key, block);
    if (failure)
        munmap(block, GUARD_SIZE + STACK_SIZE);
    else if (mprotect(stack.ss_sp, STACK_SIZE, PROT_READ | PROT_WRITE) || sigaltstack(&stack, NULL))
        failure = errno;
    return failure ? fail_to_prepare(failure, err) : USP_OK;
}
