#include "source/wasm/linux/threads.h"

#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    TEXT_SIZE = 1024,
    /* The fields of stat, counted from the one after the name. */
    STATE_FIELD = 0,
    PARENT_FIELD = 1,
    USER_TIME_FIELD = 11,
    SYSTEM_TIME_FIELD = 12,
};

/* Empty if it cannot be read. */
static usp_bytes read_file(uint32_t pid, uint32_t tid, const char *name, uint8_t text[TEXT_SIZE]) {
    char path[sizeof "/proc/4294967295/task/4294967295/schedstat"];
    usp_format(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return (usp_bytes){0};
    ssize_t size = read(file, text, TEXT_SIZE);
    close(file);
    return (usp_bytes){text, size > 0 ? (size_t)size : 0};
}

bool usp_thread_status_read(uint32_t pid, uint32_t tid, usp_thread_status *status) {
    uint8_t text[TEXT_SIZE];
    usp_bytes line = read_file(pid, tid, "stat", text);
    const uint8_t *name_end = line.size ? memrchr(line.data, ')', line.size) : NULL;
    if (!name_end)
        return false;
    line = usp_bytes_clip(line, (uint64_t)(name_end - text) + 1, UINT64_MAX);
    *status = (usp_thread_status){0};
    for (int field = 0; field <= SYSTEM_TIME_FIELD; field++) {
        usp_bytes word = usp_take_word(&line);
        uint64_t number = 0;
        usp_parse_decimal(word, &number);
        if (field == STATE_FIELD)
            status->is_running = usp_bytes_start_with(word, "R", 1);
        else if (field == PARENT_FIELD)
            status->parent = (uint32_t)number;
        else if (field >= USER_TIME_FIELD)
            status->cpu_ns += number * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
    }
    return true;
}

static void keep_running(usp_guest_thread *thread) {
    usp_thread_ids *ids = &thread->candidates;
    size_t kept = 0;
    usp_thread_status status;
    for (size_t i = 0; i < ids->count; i++)
        if (usp_thread_status_read(thread->pid, ids->items[i], &status) && status.is_running)
            ids->items[kept++] = ids->items[i];
    ids->count = kept;
}

bool usp_guest_thread_identify(usp_guest_thread *thread) {
    usp_thread_ids *ids = &thread->candidates;
    uint32_t earlier = ids->count ? ids->items[0] : 0;
    keep_running(thread);
    if (ids->count == 0 &&
        usp_live_list_threads(thread->allocator, thread->pid, ids, NULL) == USP_OK)
        keep_running(thread);
    return ids->count && ids->items[0] != earlier;
}

bool usp_guest_thread_status(const usp_guest_thread *thread, usp_thread_status *status) {
    if (thread->candidates.count == 0 ||
        !usp_thread_status_read(thread->pid, thread->candidates.items[0], status))
        return false;
    uint8_t text[TEXT_SIZE];
    usp_bytes line = read_file(thread->pid, thread->candidates.items[0], "schedstat", text);
    uint64_t fine = 0;
    if (line.size && usp_parse_decimal(usp_take_word(&line), &fine) && fine)
        status->cpu_ns = fine;
    return true;
}
