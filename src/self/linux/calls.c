#include "self/linux/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_ERROR_NUMBER = 4095 };

static _Thread_local USP_HANDLER_SAFE const usp_call_list *confinement;
static usp_call_judge_fn *_Atomic current_judge;

const usp_call_list *usp_calls_confine(const usp_call_list *list) {
    const usp_call_list *previous = confinement;
    confinement = list;
    return previous;
}

void usp_calls_set_judge(usp_call_judge_fn *judge) {
    current_judge = judge;
}

bool usp_call_is_listed(const usp_call_list *list, long number) {
    for (size_t i = 0; i < list->count; i++)
        if (list->numbers[i] == number)
            return true;
    return false;
}

bool usp_call_is_permitted(const usp_system_call *call) {
    usp_call_judge_fn *judge = current_judge;
    return (!confinement || usp_call_is_listed(confinement, call->number)) &&
           (!judge || judge(call));
}

long usp_call_make(const usp_system_call *call) {
    if (!usp_call_is_permitted(call))
        return -EPERM;
    int saved_errno = errno;
    const long *a = call->arguments;
    long result = syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result == -1)
        result = -errno;
    errno = saved_errno;
    return result;
}

long usp_call_process_id(void) {
    long id = USP_CALL(SYS_getpid, 0);
    return id < 0 ? 0 : id;
}

long usp_call_thread_id(void) {
    long id = USP_CALL(SYS_gettid, 0);
    return id < 0 ? 0 : id;
}

long usp_call_open(const char *path, int flags) {
    return USP_CALL(SYS_openat, AT_FDCWD, (long)path, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

void usp_call_close(long descriptor) {
    USP_CALL(SYS_close, descriptor);
}

long usp_call_poll(long descriptor, short events, int timeout_ms) {
    struct pollfd watched = {(int)descriptor, events, 0};
    long timeout = USP_SYS_POLL == SYS_ppoll
                       ? (long)(long[]){timeout_ms / 1000, timeout_ms % 1000 * 1000000L}
                       : timeout_ms;
    /* The kernel refuses more entries than the process may have descriptors. */
    return USP_CALL(USP_SYS_POLL, (long)&watched, descriptor >= 0, timeout);
}

void *usp_call_map(size_t size, int flags) {
    long address = USP_CALL(USP_SYS_MMAP, 0, (long)size, PROT_READ | PROT_WRITE,
                            flags | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return address < 0 && address >= -LARGEST_ERROR_NUMBER ? NULL : (void *)address;
}

void usp_call_unmap(void *block, size_t size) {
    USP_CALL(SYS_munmap, (long)block, (long)size);
}
