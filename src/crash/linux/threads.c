/* A thread is stopped by a signal, and waits in that signal's handler. Unlike ptrace, this needs no
 * child process and no permission, and works under a debugger. The signal is one that glibc and
 * musl reserve for themselves, so a thread cannot block it through them. */
#include "crash/linux/threads.h"

#include "base/safe_text.h"
#include "crash/linux/action.h"
#include "self/cpu.h"
#include "self/host.h"
#include "self/linux/context.h"
#include "self/linux/reading.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum {
    STOP_SIGNAL = 33,
    MAX_THREADS = 1 << 16,
    FEW_THREADS = 256, /* where no memory can be mapped */
    /* A thread that is not yet stopped may start another. */
    MAX_LISTINGS = 4,
    ANSWER_TIMEOUT_S = 1,
    LINGER_S = 3,
    TASK_PATH_SIZE = 64,
    FUTEX_WAIT_IN_PROCESS = 128,
    FUTEX_WAKE_IN_PROCESS = 129,
};

typedef enum hold { RELEASED, HELD, RELEASED_SOON } hold;

typedef struct slot {
    long id;
    uintptr_t descriptor;
    const ucontext_t *_Atomic context; /* NULL until the thread has answered */
} slot;

static slot few_slots[FEW_THREADS];
static slot *slots = few_slots;
static size_t capacity = FEW_THREADS;
static atomic_size_t slot_count;
static atomic_int unanswered_count;
static atomic_int current_hold;

/* Waits while `word` is `value`, for ever if `seconds` is 0. False unless it has changed, or may
 * have. */
static bool wait_while(atomic_int *word, int value, long seconds) {
    long timeout[2] = {seconds, 0};
    long result =
        USP_CALL(SYS_futex, (long)word, FUTEX_WAIT_IN_PROCESS, value, seconds ? (long)timeout : 0);
    return result == 0 || result == -EAGAIN || result == -EINTR;
}

static void wake_waiters(atomic_int *word) {
    USP_CALL(SYS_futex, (long)word, FUTEX_WAKE_IN_PROCESS, INT_MAX);
}

static slot *find_slot(long id) {
    for (slot *s = slots + slot_count; s > slots;)
        if ((--s)->id == id)
            return s;
    return NULL;
}

void usp_threads_answer(const ucontext_t *context) {
    if (current_hold != HELD || unanswered_count <= 0)
        return;
    /* The thread that stops the others has found out that these calls are safe. */
    const usp_call_list *confinement = usp_calls_confine(NULL);
    slot *own = find_slot(usp_call_thread_id());
    if (own && !own->context) {
        own->descriptor = (uintptr_t)pthread_self();
        own->context = context;
        if (--unanswered_count == 0)
            wake_waiters(&unanswered_count);
    }
    usp_calls_confine(confinement);
}

static void on_stop_signal(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    usp_threads_answer(context);
    while (current_hold == HELD && wait_while(&current_hold, HELD, 0))
        continue;
    wait_while(&current_hold, RELEASED_SOON, LINGER_S);
}

typedef struct listing {
    long process;
    bool may_signal, has_new_thread;
} listing;

static void ask_thread(void *visitor, const char *name) {
    listing *l = visitor;
    uint64_t id = 0;
    if (!usp_parse_decimal(usp_bytes_of_string(name), &id) || slot_count == capacity ||
        find_slot((long)id))
        return;
    slots[slot_count] = (slot){.id = (long)id};
    slot_count++;
    l->has_new_thread = true;
    unanswered_count++;
    if (!l->may_signal || USP_CALL(SYS_tgkill, l->process, (long)id, STOP_SIGNAL) != 0)
        unanswered_count--;
}

static void await_answers(void) {
    for (int count; (count = unanswered_count) > 0;)
        if (!wait_while(&unanswered_count, count, ANSWER_TIMEOUT_S) && unanswered_count == count)
            return;
}

/* The action is copied from that of the crash's own signal, which has the C library's code for
 * returning from a handler. */
static bool install_stop_action(const usp_own_crash *crash, usp_kernel_action *previous) {
    usp_kernel_action action = {0};
    if (!USP_MAY_CALL(SYS_futex, (long)&current_hold, FUTEX_WAIT_IN_PROCESS) ||
        !usp_call_thread_id() || !usp_kernel_action_swap(crash->info->si_signo, NULL, &action))
        return false;
    action.handler = (uintptr_t)on_stop_signal;
    action.flags &= ~(unsigned long)(SA_RESETHAND | SA_NODEFER);
    action.flags |= SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    memset(action.mask, 0xff, sizeof action.mask);
    return usp_kernel_action_swap(STOP_SIGNAL, &action, previous);
}

/* Ignoring the signal for a moment discards it where it is still pending. */
static void remove_stop_action(const usp_kernel_action *previous) {
    usp_kernel_action_swap(STOP_SIGNAL, &(usp_kernel_action){.handler = (uintptr_t)SIG_IGN}, NULL);
    usp_kernel_action_swap(STOP_SIGNAL, previous, NULL);
}

size_t usp_threads_stop(const usp_own_crash *crash) {
    slot_count = 0;
    slot *many = slots == few_slots ? usp_call_map(MAX_THREADS * sizeof *many, MAP_PRIVATE) : NULL;
    if (many) {
        slots = many;
        capacity = MAX_THREADS;
    }
    slots[0] = (slot){usp_call_thread_id(), (uintptr_t)pthread_self(), crash->context};
    slot_count = 1;
    unanswered_count = 0;
    current_hold = HELD;

    usp_kernel_action previous;
    listing l = {usp_call_process_id(), install_stop_action(crash, &previous), true};
    for (int i = 0; i < MAX_LISTINGS && l.has_new_thread; i++) {
        l.has_new_thread = false;
        usp_own_list_folder("/proc/self/task", ask_thread, &l);
        if (l.has_new_thread)
            await_answers();
    }
    if (l.may_signal)
        remove_stop_action(&previous);
    return slot_count;
}

/* The line lasts as long as `reader`. */
static usp_bytes read_task_line(long id, const char *file, usp_own_lines *reader) {
    char path[TASK_PATH_SIZE];
    usp_safe_text text = USP_SAFE_TEXT_IN(path);
    usp_safe_add_decimal(&text, "/proc/self/task/", (uint64_t)id, 0);
    usp_safe_add(&text, file);
    usp_bytes line = {0};
    if (usp_own_lines_open(reader, path)) {
        usp_own_lines_next(reader, &line);
        usp_own_lines_close(reader);
    }
    return line;
}

/* For a thread that waits in the kernel, the line's last two words are its sp and pc. */
static void take_waiting_place(usp_bytes line, usp_registers *registers) {
    usp_bytes sp_word = {0};
    usp_bytes pc_word = {0};
    while (line.size) {
        sp_word = pc_word;
        pc_word = usp_take_word(&line);
    }
    uint64_t sp = 0;
    uint64_t pc = 0;
    if (usp_parse_hex(sp_word, &sp) && usp_parse_hex(pc_word, &pc) && sp) {
        usp_registers_set(registers, USP_OWN_ARCH.sp, sp);
        usp_registers_set(registers, USP_OWN_ARCH.pc, pc);
    }
}

void usp_threads_describe(size_t index, usp_own_thread *thread) {
    const slot *s = &slots[index];
    const ucontext_t *context = s->context;
    usp_own_lines reader;
    *thread = (usp_own_thread){.id = (uint32_t)s->id, .registers.cpu = USP_OWN_ARCH.cpu};
    usp_safe_add_bytes(&USP_SAFE_TEXT_IN(thread->name), read_task_line(s->id, "/comm", &reader));
    if (!context) {
        take_waiting_place(read_task_line(s->id, "/syscall", &reader), &thread->registers);
        return;
    }
    usp_own_context_read(context, &thread->registers);
    thread->flags = usp_own_context_flags(context);
    thread->descriptor = s->descriptor;
    thread->alternate_stack = context->uc_stack;
}

void usp_threads_release(void) {
    current_hold = RELEASED;
    wake_waiters(&current_hold);
}

void usp_threads_release_soon(void) {
    int expected = HELD;
    if (atomic_compare_exchange_strong(&current_hold, &expected, RELEASED_SOON))
        wake_waiters(&current_hold);
}
