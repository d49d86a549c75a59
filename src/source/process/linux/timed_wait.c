#include "source/process/linux/timed_wait.h"

#include "base/cursor.h"
#include "machine/arch.h"
#include "os/thread.h"
#include "source/process/live.h"

#include <errno.h>

enum { LARGEST_WORD = 8 };

typedef enum timeout_form { MILLISECONDS, TIMESPEC, TIMESPEC_64 } timeout_form;

static const struct {
    usp_call_numbers numbers;
    uint8_t argument;
    timeout_form form;
    int32_t result;
} kinds[] = {
    {{232, 256, USP_NO_CALL, 252}, 3, MILLISECONDS, 0},   /* epoll_wait */
    {{281, 319, 22, 346}, 3, MILLISECONDS, 0},            /* epoll_pwait */
    {{441, 441, 441, 441}, 3, TIMESPEC_64, 0},            /* epoll_pwait2 */
    {{128, 177, 137, 177}, 2, TIMESPEC, -EAGAIN},         /* rt_sigtimedwait */
    {{220, USP_NO_CALL, 192, 312}, 3, TIMESPEC, -EAGAIN}, /* semtimedop */
    {{208, 247, 4, 245}, 4, TIMESPEC, 0},                 /* io_getevents */
};

static bool read_timeout(uint32_t tid, usp_cpu cpu, timeout_form form, uint64_t argument,
                         uint64_t *timeout_ns) {
    if (form == MILLISECONDS) {
        *timeout_ns = (uint32_t)argument * USP_NS_PER_MS;
        return (int32_t)argument >= 0;
    }
    uint8_t bytes[2 * LARGEST_WORD];
    size_t word_size = form == TIMESPEC ? usp_arch_of(cpu)->word_size : LARGEST_WORD;
    if (!usp_live_read_memory(tid, argument, bytes, 2 * word_size))
        return false;
    usp_cursor c = usp_cursor_over("timeout", (usp_bytes){bytes, 2 * word_size});
    uint64_t seconds = usp_cursor_uint(&c, word_size);
    *timeout_ns = seconds * USP_NS_PER_SECOND + (uint32_t)usp_cursor_uint(&c, word_size);
    return seconds <= UINT32_MAX;
}

bool usp_timed_wait_recognise(uint32_t tid, usp_timed_wait *wait) {
    usp_system_call *call = &wait->timed_out;
    if (!usp_read_stopped_call(tid, call) || call->number < 0 || call->result != -EINTR)
        return false;
    for (size_t i = 0; i < USP_COUNT_OF(kinds); i++) {
        if (usp_call_number(&kinds[i].numbers, call->cpu) != call->number)
            continue;
        call->result = kinds[i].result;
        return usp_confirm_call(tid, call) &&
               read_timeout(tid, call->cpu, kinds[i].form, call->arguments[kinds[i].argument],
                            &wait->timeout_ns);
    }
    return false;
}
