/* A Linux thread's registers and stack. */
#include "machine/register_block.h"
#include "self/cpu.h"
#include "self/host.h"
#include "self/linux/auxiliary.h"
#include "self/linux/calls.h"
#include "self/linux/context.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <ucontext.h>

enum {
    NO_SUCH_OPERATION = -1,
    CPSR_THUMB = 1 << 5,
    LARGEST_PRESUMED_STACK = 9 << 20,
    LARGEST_REMEMBERED_STACK = 256 << 20,
};

const usp_os usp_own_os = USP_OS_LINUX;

bool usp_own_context_read(const void *context, usp_registers *registers) {
    /* The words of a sigcontext that come before its general registers. */
    static const uint8_t leading_words[] = {
        [USP_CPU_X86_64] = 0, [USP_CPU_X86] = 4, [USP_CPU_AARCH64] = 1, [USP_CPU_ARM] = 3};
    const usp_arch *arch = &USP_OWN_ARCH;
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    usp_cursor c = usp_cursor_at("a context", (usp_bytes){(const void *)machine, sizeof *machine},
                                 leading_words[arch->cpu] * sizeof(void *));
    usp_registers_read(&c, arch, arch->signal_context, (unsigned)arch->signal_context_count,
                       registers);
    if (arch->thumb_bit && (usp_cursor_u32(&c) & CPSR_THUMB))
        registers->values[arch->pc] |= arch->thumb_bit;
    return !c.failure;
}

uint32_t usp_own_context_flags(const void *context) {
    static const uint8_t places[] = {
        [USP_CPU_X86_64] = 17, [USP_CPU_X86] = 16, [USP_CPU_AARCH64] = 34, [USP_CPU_ARM] = 19};
    const uint8_t *machine = (const uint8_t *)&((const ucontext_t *)context)->uc_mcontext;
    return usp_load_le32(machine + places[USP_OWN_ARCH.cpu] * sizeof(void *));
}

/* rt_sigprocmask reads the new mask before it looks at the operation, so it fails with EINVAL only
 * if the page is readable. Unlike process_vm_readv or a pipe, this call needs no descriptor and
 * passes every sandbox. */
bool usp_own_page_is_readable(uintptr_t page) {
    return page != 0 && USP_CALL(SYS_rt_sigprocmask, NO_SUCH_OPERATION, (long)page, 0,
                                 USP_KERNEL_SIGSET_SIZE) == -EINVAL;
}

/* Only the thread's own stack is remembered: a coroutine's may be unmapped at any time. Each field
 * is true by itself, so a handler may interrupt an update. */
static _Thread_local USP_HANDLER_SAFE struct {
    _Atomic uintptr_t high;
    _Atomic uintptr_t low;     /* 0 until some of it is known */
    _Atomic uintptr_t barrier; /* a page below `low` that was not readable */
} known;

/* The kernel puts AT_RANDOM's bytes above the first thread's frames, and the C libraries put each
 * other thread's descriptor above its frames. 0 if the calls that tell the first thread from the
 * others are not permitted. */
static uintptr_t find_top(void) {
    long process = usp_call_process_id();
    long thread = usp_call_thread_id();
    if (!process || !thread)
        return 0;
    uintptr_t top = process == thread ? usp_auxiliary_value(AT_RANDOM) : (uintptr_t)pthread_self();
    return top - top % sizeof top;
}

/* If nothing but readable pages lies between `sp` and the known stack, they are part of it. */
static bool extend_down_to(uintptr_t sp, uintptr_t low) {
    if (!low || low - sp > LARGEST_REMEMBERED_STACK || sp < known.barrier)
        return false;
    uintptr_t first = sp - sp % USP_PROBE_SIZE;
    for (uintptr_t page = first; page < low; page += USP_PROBE_SIZE) {
        if (!usp_own_page_is_readable(page)) {
            known.barrier = page;
            return false;
        }
    }
    known.low = first;
    return true;
}

static bool can_test_pages(void) {
    return usp_own_page_is_readable((uintptr_t)&usp_own_os);
}

/* Where a filter forbids testing pages, a stack pointer that is close below either of find_top's
 * candidates is believed. */
static __attribute__((noinline)) usp_own_stack presume_stack(uintptr_t sp) {
    uintptr_t size =
        (uintptr_t)usp_min((uintptr_t)pthread_self() - sp, usp_auxiliary_value(AT_RANDOM) - sp);
    if (size > LARGEST_PRESUMED_STACK || can_test_pages())
        return (usp_own_stack){0};
    return (usp_own_stack){sp - sp % USP_PROBE_SIZE, sp + size, true};
}

usp_own_stack usp_own_stack_around(uintptr_t sp) {
    uintptr_t low = known.low;
    if (low == 0 && known.high == 0)
        known.high = find_top();
    if ((low == 0 || sp < low) && !extend_down_to(sp, low ? low : known.high))
        return presume_stack(sp);
    return sp < known.high ? (usp_own_stack){known.low, known.high, false} : (usp_own_stack){0};
}

bool usp_own_stack_has_room(size_t size) {
    stack_t alternate = {0};
    USP_CALL(SYS_sigaltstack, 0, (long)&alternate);
    return !(alternate.ss_flags & SS_ONSTACK) ||
           (uintptr_t)__builtin_frame_address(0) - (uintptr_t)alternate.ss_sp >= size;
}
