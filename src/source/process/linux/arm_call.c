#include "source/process/linux/arm_call.h"

#include "base/text.h"
#include "source/process/live.h"
#include "source/process/proc_text.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    ARM_FIRST_ARGUMENT_SLOT = 17,
    CALL_NUMBER_SET = 0x404, /* NT_ARM_SYSTEM_CALL */
    SMALLEST_PAGE = 4096,
    LARGEST_SIGNAL_FRAME = 5 * SMALLEST_PAGE, /* with the widest vector registers */
};

/* A handler's frame stays below sp after it has returned, and holds the registers up to the pc in
 * the order in which ptrace gives them. */
static bool has_left_signal_frame(uint32_t tid, const usp_register_block *block) {
    uint8_t below[LARGEST_SIGNAL_FRAME];
    uint64_t sp = usp_register_slot(block, block->arch->sp);
    size_t size = sizeof below;
    while (size > 0 && !usp_live_read_memory(tid, sp - size, below, size))
        size -= SMALLEST_PAGE;
    return memmem(below, size, block->bytes,
                  (size_t)(block->arch->pc + 1) * block->arch->word_size);
}

/* Go preempts its threads with this signal all the time, and handles it on a stack of its own,
 * where no frame can be found. Its programs expect interrupted calls anyway. */
static bool handles_preemption_signal(uint32_t tid, usp_buffer *text) {
    return usp_live_read_file(NULL, tid, "status", text, NULL) != USP_OK ||
           usp_status_has_signal(usp_buffer_bytes(text), "SigCgt:", SIGURG);
}

static bool set_call_number(uint32_t tid, int32_t number) {
    struct iovec space = {&number, sizeof number};
    return ptrace(PTRACE_SETREGSET, (pid_t)tid, (void *)(uintptr_t)CALL_NUMBER_SET, &space) == 0;
}

/* No register set of aarch64 has the argument. /proc shows it while the thread seems to be in a
 * call. */
static bool read_from_proc(uint32_t tid, int32_t number, usp_buffer *text, uint64_t *argument) {
    bool is_read = set_call_number(tid, number) &&
                   usp_live_read_file(NULL, tid, "syscall", text, NULL) == USP_OK;
    set_call_number(tid, -1);
    usp_bytes line = is_read ? usp_buffer_bytes(text) : (usp_bytes){0};
    usp_take_word(&line);
    return usp_parse_hex(usp_take_word(&line), argument);
}

/* A return from a signal handler can lead to the same place, and is then the latest call. */
bool usp_recover_first_argument(uint32_t tid, const usp_register_block *block, int32_t number,
                                uint64_t *argument) {
    usp_buffer text = {0};
    bool is_known = !has_left_signal_frame(tid, block) && !handles_preemption_signal(tid, &text);
    if (is_known && block->arch->cpu == USP_CPU_ARM)
        *argument = usp_register_slot(block, ARM_FIRST_ARGUMENT_SLOT);
    else if (is_known)
        is_known = read_from_proc(tid, number, &text, argument);
    usp_vector_deinit(NULL, &text);
    return is_known;
}
