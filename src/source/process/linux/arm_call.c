#include "source/process/linux/arm_call.h"

#include "source/process/live.h"
#include "source/process/proc_text.h"

#include <signal.h>

enum { FIRST_ARGUMENT_SLOT = 17, LARGEST_SIGNAL_FRAME = 2048 };

/* A handler's frame stays below sp after it has returned, and holds the registers up to the pc in
 * the order in which ptrace gives them. */
static bool has_left_signal_frame(uint32_t tid, const usp_register_block *block) {
    uint8_t below[LARGEST_SIGNAL_FRAME];
    uint64_t sp = usp_register_slot(block, block->arch->sp);
    size_t size = (size_t)(block->arch->pc + 1) * block->arch->word_size;
    return !usp_live_read_memory(tid, sp - sizeof below, below, sizeof below) ||
           memmem(below, sizeof below, block->bytes, size);
}

/* Go preempts its threads with this signal all the time, and handles it on a stack of its own,
 * where no frame can be found. Its programs expect interrupted calls anyway. */
static bool handles_preemption_signal(uint32_t tid, usp_buffer *text) {
    return usp_live_read_file(NULL, tid, "status", text, NULL) != USP_OK ||
           usp_status_has_signal(usp_buffer_bytes(text), "SigCgt:", SIGURG);
}

/* A return from a signal handler can lead to the same place, and is then the latest call. */
bool usp_recover_first_argument(uint32_t tid, const usp_register_block *block, uint64_t *argument) {
    usp_buffer text = {0};
    bool is_known = !has_left_signal_frame(tid, block) && !handles_preemption_signal(tid, &text);
    usp_vector_deinit(NULL, &text);
    *argument = usp_register_slot(block, FIRST_ARGUMENT_SLOT);
    return is_known;
}
