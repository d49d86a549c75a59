/* The stacks must not cost the program threads or memory that it would otherwise have had. So they
 * lie in a few large mappings, each twice the size of the one before, and take only a small part of
 * any limit on memory. There is no lock, since the process may fork at any time. */
#include "crash/linux/thread_stack.h"

#include "base/bytes.h"
#include "crash/linux/sandbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* The program's own SA_ONSTACK handlers will run here too. Untouched pages cost no memory. */
    STACK_SIZE = 256 << 10,
    /* A process with 32-bit addresses has few to spare. */
    SLAB_COUNT = sizeof(void *) == 8 ? 16 : 6,
    MAX_STACKS = (1 << SLAB_COUNT) - 1,
    ROOM_TO_START = 4 << 10,
    WORD_BITS = 32,
    PARTS_OF_A_LIMIT = 256,
    INSTALL_GUARD = 102, /* MADV_GUARD_INSTALL: unlike mprotect, it splits no mapping */
};

static uint8_t *_Atomic slabs[SLAB_COUNT];
static _Atomic uint32_t taken[MAX_STACKS / WORD_BITS + 1];

static pthread_key_t owner_key;
static int key_failure;

static bool is_within_limit(int resource, uint64_t size) {
    uint64_t limits[2] = {0};
    USP_CALL(SYS_prlimit64, 0, resource, 0, (long)limits);
    return size <= limits[0] / PARTS_OF_A_LIMIT;
}

/* The first stack is worth having under any limit. */
static uint8_t *find_slab(unsigned number) {
    size_t size = (size_t)STACK_SIZE << number;
    uint64_t total = 2 * (uint64_t)size;
    if (slabs[number] ||
        (number > 0 && !(is_within_limit(RLIMIT_AS, total) && is_within_limit(RLIMIT_DATA, total))))
        return slabs[number];
    uint8_t *slab = usp_call_map(size, MAP_PRIVATE | MAP_STACK);
    /* After mlockall, a new mapping counts against the program's limit on locked memory. */
    if (slab && number > 0 && !usp_sandbox_had_filter())
        USP_CALL(SYS_munlock, (long)slab, (long)size);
    uint8_t *absent = NULL;
    if (slab && !atomic_compare_exchange_strong(&slabs[number], &absent, slab))
        usp_call_unmap(slab, size);
    return slabs[number];
}

static uint8_t *find_bottom(unsigned index) {
    unsigned number = WORD_BITS - 1 - (unsigned)__builtin_clz(index + 1);
    uint8_t *slab = number < SLAB_COUNT ? find_slab(number) : NULL;
    return slab ? slab + (size_t)(index + 1 - (1U << number)) * STACK_SIZE : NULL;
}

static bool take_index(unsigned *index) {
    for (unsigned i = 0; i < USP_COUNT_OF(taken); i++) {
        for (uint32_t word = taken[i]; word != UINT32_MAX;) {
            unsigned bit = (unsigned)__builtin_ctz(~word);
            *index = i * WORD_BITS + bit;
            if (atomic_compare_exchange_weak(&taken[i], &word, word | 1U << bit))
                return true;
        }
    }
    return false;
}

static void free_index(unsigned index) {
    taken[index / WORD_BITS] &= ~(1U << index % WORD_BITS);
}

usp_thread_stack *usp_thread_stack_claim(void) {
    unsigned index = 0;
    if (usp_sandbox_is_tailored() || !take_index(&index))
        return NULL;
    uint8_t *bottom = find_bottom(index);
    if (!bottom) {
        free_index(index);
        return NULL;
    }
    usp_thread_stack *stack = (usp_thread_stack *)(void *)(bottom + STACK_SIZE) - 1;
    stack->index = index;
    return stack;
}

void usp_thread_stack_give_back(usp_thread_stack *stack) {
    free_index(stack->index);
}

/* A stack that cannot be taken out of use stays taken. */
static void release_at_thread_end(void *index_plus_one) {
    unsigned index = (unsigned)(uintptr_t)index_plus_one - 1;
    stack_t current = {0};
    if (!usp_sandbox_is_tailored() && USP_CALL(SYS_sigaltstack, 0, (long)&current) == 0 &&
        (current.ss_sp != find_bottom(index) ||
         USP_CALL(SYS_sigaltstack, (long)&(stack_t){.ss_flags = SS_DISABLE}) == 0))
        free_index(index);
}

/* pthread_once would make a system call, which a filter may forbid. */
static void create_key(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool is_done;
    if (is_done)
        return;
    pthread_mutex_lock(&lock);
    if (!is_done)
        key_failure = pthread_key_create(&owner_key, release_at_thread_end);
    is_done = true;
    pthread_mutex_unlock(&lock);
}

static bool has_alternate_stack(void) {
    stack_t current = {0};
    return USP_CALL(SYS_sigaltstack, 0, (long)&current) == 0 && !(current.ss_flags & SS_DISABLE);
}

static int enable(unsigned index) {
    stack_t stack = {.ss_sp = find_bottom(index), .ss_size = STACK_SIZE};
    if (!usp_sandbox_had_filter())
        USP_CALL(SYS_madvise, (long)stack.ss_sp, getpagesize(), INSTALL_GUARD);
    return (int)-USP_CALL(SYS_sigaltstack, (long)&stack);
}

/* The thread may have had one of our stacks before, and have disabled it. */
int usp_thread_stack_use(usp_thread_stack *stack) {
    create_key();
    unsigned index = stack->index;
    if (key_failure || has_alternate_stack()) {
        free_index(index);
        return key_failure;
    }
    uintptr_t earlier = (uintptr_t)pthread_getspecific(owner_key);
    int failure = earlier ? 0 : pthread_setspecific(owner_key, (void *)((uintptr_t)index + 1));
    if (earlier || failure)
        free_index(index);
    return failure ? failure : enable(earlier ? (unsigned)earlier - 1 : index);
}

/* A second signal takes about as much as the first one has taken. */
bool usp_stack_is_cramped(const stack_t *stack, uintptr_t sp) {
    uintptr_t room = sp - (uintptr_t)stack->ss_sp;
    return room < stack->ss_size && room < stack->ss_size - room + ROOM_TO_START;
}

int usp_thread_stack_provide(void) {
    if (!usp_sandbox_is_tailored() && has_alternate_stack())
        return 0;
    usp_thread_stack *stack = usp_thread_stack_claim();
    return stack ? usp_thread_stack_use(stack) : ENOMEM;
}
