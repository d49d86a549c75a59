#include "source/alloc/linux/meeting.h"

#include "base/map.h"
#include "base/text.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *attach(int id) {
    void *segment = shmat(id, NULL, 0);
    return (intptr_t)segment == -1 ? NULL : segment;
}

/* Linux lets others attach a segment that is already marked for removal. */
static void *create_for_removal(size_t size, int mode, int *id) {
    *id = shmget(IPC_PRIVATE, size, mode);
    if (*id < 0)
        return NULL;
    void *segment = attach(*id);
    shmctl(*id, IPC_RMID, NULL);
    return segment;
}

/* A signal that ended the process before the segment is marked would leave that behind for good. */
void *usp_segment_create(size_t size, int mode, int *id) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    void *segment = create_for_removal(size, mode, id);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return segment;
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

static uint64_t hash_name(const char *name) {
    return usp_hash_bytes(name, strlen(name)) | 1;
}

/* Changes one place in the list; NULL if none has the old hash. */
static usp_expected_program *replace_hash(usp_lobby *lobby, uint64_t old_hash, uint64_t new_hash) {
    for (size_t i = 0; i < USP_LOBBY_EXPECTED; i++) {
        usp_expected_program *place = &lobby->expected[i];
        uint64_t found = place->name_hash;
        if (found == old_hash &&
            atomic_compare_exchange_strong(&place->name_hash, &found, new_hash))
            return place;
    }
    return NULL;
}

void usp_lobby_expect(usp_lobby *lobby, const char *path) {
    const char *name = usp_base_name(path);
    usp_expected_program *place = replace_hash(lobby, 0, hash_name(name));
    if (!place)
        return;
    size_t length = strnlen(name, sizeof place->name - 1);
    memcpy(place->name, name, length);
    place->name[length] = '\0';
}

void usp_lobby_stop_expecting(usp_lobby *lobby, const char *path) {
    replace_hash(lobby, hash_name(usp_base_name(path)), 0);
}
