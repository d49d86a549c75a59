#include "source/alloc/linux/meeting.h"

#include "base/map.h"
#include "base/text.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KEY_COUNT = 256 };

static void *attach(int id) {
    void *segment = shmat(id, NULL, 0);
    return (intptr_t)segment == -1 ? NULL : segment;
}

/* A segment has one of the recording's keys until it is marked for removal. If its creator is
 * killed before that, the segment stays, and unspool finds it by its key. */
static key_t key_of(uint64_t token, unsigned number) {
    return (key_t)(usp_hash_u64(token + number) % INT32_MAX + 1);
}

static int create_with_free_key(size_t size, int mode, uint64_t token) {
    for (unsigned i = 0; i < KEY_COUNT; i++) {
        int id = shmget(key_of(token, i), size, IPC_CREAT | IPC_EXCL | mode);
        if (id >= 0 || errno != EEXIST)
            return id;
    }
    return shmget(IPC_PRIVATE, size, mode);
}

/* Linux lets others attach a segment that is already marked for removal. */
void *usp_segment_create(size_t size, int mode, uint64_t token, int *id) {
    *id = create_with_free_key(size, mode, token);
    if (*id < 0)
        return NULL;
    void *segment = attach(*id);
    shmctl(*id, IPC_RMID, NULL);
    return segment;
}

void usp_segment_remove_abandoned(size_t size, uint64_t token) {
    for (unsigned i = 0; i < KEY_COUNT; i++) {
        int id = shmget(key_of(token, i), 0, 0);
        struct shmid_ds facts;
        if (id >= 0 && shmctl(id, IPC_STAT, &facts) == 0 && facts.shm_segsz == size)
            shmctl(id, IPC_RMID, NULL);
    }
}

void *usp_segment_attach(int id, size_t size, uint64_t token, uint32_t *creator) {
    uint64_t *segment = attach(id);
    if (!segment)
        return NULL;
    struct shmid_ds facts;
    if (shmctl(id, IPC_STAT, &facts) == 0 && facts.shm_segsz == size && segment[0] == token) {
        *creator = (uint32_t)facts.shm_cpid;
        return segment;
    }
    shmdt(segment);
    return NULL;
}

size_t usp_segment_count_users(int id, size_t size) {
    struct shmid_ds facts;
    return shmctl(id, IPC_STAT, &facts) == 0 && facts.shm_segsz == size ? facts.shm_nattch : 0;
}

void usp_futex_wait(_Atomic uint32_t *word, uint32_t value, uint32_t timeout_ms) {
    /* This call takes two longs, whatever the C library's time_t is. */
    const long timeout[] = {(long)(timeout_ms / 1000), (long)(timeout_ms % 1000) * 1000000};
    syscall(SYS_futex, word, FUTEX_WAIT, value, timeout);
}

void usp_futex_wake(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* The marks of pids are even, and those of names are odd. */
static uint64_t pid_mark(uint32_t pid) {
    return (uint64_t)pid * 2;
}

static uint64_t name_mark(const char *name) {
    return usp_hash_bytes(name, strlen(name)) | 1;
}

/* Gives `new_mark` to one of the expected programs that has `old_mark`. NULL if none has. */
static usp_expected_program *replace_mark(usp_lobby *lobby, uint64_t old_mark, uint64_t new_mark) {
    for (size_t i = 0; i < USP_LOBBY_EXPECTED; i++) {
        usp_expected_program *place = &lobby->expected[i];
        uint64_t found = place->mark;
        if (found == old_mark && atomic_compare_exchange_strong(&place->mark, &found, new_mark))
            return place;
    }
    return NULL;
}

void usp_lobby_expect(usp_lobby *lobby, const char *path, uint32_t pid) {
    const char *name = usp_base_name(path);
    usp_expected_program *place = replace_mark(lobby, 0, pid ? pid_mark(pid) : name_mark(name));
    if (!place)
        return;
    size_t length = strnlen(name, sizeof place->name - 1);
    memcpy(place->name, name, length);
    place->name[length] = '\0';
}

void usp_lobby_stop_expecting(usp_lobby *lobby, const char *path, uint32_t pid) {
    if (!pid || !replace_mark(lobby, pid_mark(pid), 0))
        replace_mark(lobby, name_mark(usp_base_name(path)), 0);
}
