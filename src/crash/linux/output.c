#include "crash/linux/output.h"

#include "self/linux/calls.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    OUTPUT_TIMEOUT_MS = 5000,
    ATOMIC_WRITE_SIZE = 4096,
};

static bool has_stalled, has_broken_pipe, has_exceeded_file_size;

long usp_crash_write(long descriptor, usp_bytes bytes) {
    while (bytes.size) {
        long count = USP_CALL(SYS_write, descriptor, (long)bytes.data, (long)bytes.size);
        has_broken_pipe |= count == -EPIPE;
        has_exceeded_file_size |= count == -EFBIG;
        if (count <= 0)
            return count < 0 ? count : -EIO;
        bytes = usp_bytes_clip(bytes, (uint64_t)count, UINT64_MAX);
    }
    return 0;
}

void usp_crash_say(usp_safe_text *text) {
    for (size_t done = 0; done < text->size && !has_stalled; done += ATOMIC_WRITE_SIZE) {
        usp_bytes part = usp_bytes_clip(usp_safe_text_bytes(text), done, ATOMIC_WRITE_SIZE);
        has_stalled = usp_call_poll(STDERR_FILENO, POLLOUT, OUTPUT_TIMEOUT_MS) == 0;
        if (!has_stalled && usp_crash_write(STDERR_FILENO, part) != 0)
            break;
    }
    text->size = 0;
}

static void take_back(int number, ucontext_t *context) {
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    long no_time[2] = {0};
    long result =
        USP_CALL(SYS_rt_sigtimedwait, (long)&wanted, 0, (long)no_time, USP_KERNEL_SIGSET_SIZE);
    if (result < 0 && result != -EAGAIN)
        sigaddset(&context->uc_sigmask, number);
}

void usp_crash_finish_output(void *context) {
    if (has_broken_pipe)
        take_back(SIGPIPE, context);
    if (has_exceeded_file_size)
        take_back(SIGXFSZ, context);
    has_stalled = has_broken_pipe = has_exceeded_file_size = false;
}
