/* The runtime may have freed the thread's state, or be half way through changing a frame. So no
 * page is read before the kernel has said that it can be. Those answers are kept until memory may
 * have been unmapped. */
#include "heap/preload/chain.h"

#include "base/bytes.h"
#include "self/host.h"
#include "self/walk.h"

#include <pthread.h>
#include <unistd.h>

enum { MAX_FRAMES = 1 << 16, POINTER_TAGS = 3, SAMPLES_BETWEEN_PROBES = 256 };

typedef struct page_checker {
    usp_watched_process *process;
    uint64_t salt;
} page_checker;

/* The C library unmaps memory without passing through us. So pages are probed anew when the break
 * has gone down, and also after every so many samples. */
static page_checker start_checking(usp_watched_process *process) {
    uintptr_t now = (uintptr_t)sbrk(0);
    uintptr_t before = process->latest_break;
    if (now != before)
        process->latest_break = now;
    if (now < before || usp_thread.sample_count % SAMPLES_BETWEEN_PROBES == 0)
        process->shrink_count++;
    return (page_checker){process, usp_hash_u64((uint64_t)process->shrink_count + 1)};
}

/* An aligned value lies within one page. 0 if it cannot be read. */
static inline uint64_t load(const page_checker *checker, uint64_t object, uint32_t offset,
                            size_t size) {
    uintptr_t address = (uintptr_t)(object + offset);
    uintptr_t page = address / USP_PROBE_SIZE;
    _Atomic uint64_t *known = &checker->process->readable_pages[page % USP_READABLE_PAGES_SIZE];
    if (!object || (address & (size - 1)))
        return 0;
    if (atomic_load_explicit(known, memory_order_relaxed) != (page ^ checker->salt)) {
        if (!usp_own_page_is_readable(page * USP_PROBE_SIZE))
            return 0;
        atomic_store_explicit(known, page ^ checker->salt, memory_order_relaxed);
    }
    if (size == sizeof(uint64_t))
        return *(const volatile uint64_t *)address;
    return size == sizeof(uint32_t) ? *(const volatile uint32_t *)address
                                    : *(const volatile uint8_t *)address;
}

static void add_frame(const page_checker *checker, const usp_frame_chain *chain, uint64_t frame,
                      usp_chain_hash *sum) {
    uint64_t bases[USP_MAX_CHAIN_READS + 1];
    bases[0] = frame;
    for (uint32_t i = 0; i < chain->read_count; i++) {
        const usp_chain_read *read = &chain->reads[i];
        uint64_t value = load(checker, bases[read->base], read->offset, read->size);
        sum->hash = usp_own_hash_add(sum->hash, value);
        if (read->limit && value >= read->limit)
            return;
        bases[i + 1] = value & ~(uint64_t)POINTER_TAGS;
    }
    sum->frame_count++;
}

usp_chain_hash usp_hash_own_chain(usp_watched_process *process) {
    const usp_frame_chain *chain = &usp_thread.chain;
    usp_chain_hash sum = {0};
    page_checker checker = start_checking(process);
    if (load(&checker, chain->root, chain->owner_offset, sizeof(void *)) !=
        (uintptr_t)pthread_self())
        return sum;
    uint64_t frame = chain->root;
    for (uint32_t i = 0; i < chain->hop_count; i++)
        frame = load(&checker, frame, chain->hops[i], sizeof(void *));
    for (size_t i = 0; frame && i < MAX_FRAMES; i++) {
        add_frame(&checker, chain, frame, &sum);
        frame = load(&checker, frame, chain->caller_offset, sizeof(void *));
    }
    return sum;
}
