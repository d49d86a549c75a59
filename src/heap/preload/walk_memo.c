#include "heap/preload/walk_memo.h"

#include "base/map.h"
#include "self/cpu.h"
#include "self/host.h"

/* Another thread may be writing the entry, so nothing in it is trusted before the version has been
 * seen not to change. `room` is how many words of the stack can be read from `sp` on. */
static inline bool recall(const usp_memo_entry *entry, const uintptr_t *sp, size_t room,
                          uint32_t generation, uint64_t *hash) {
    uint32_t version = atomic_load_explicit(&entry->version, memory_order_acquire);
    const volatile usp_own_evidence *evidence = &entry->evidence;
    size_t count = evidence->count;
    if (evidence->sp != (uintptr_t)sp || entry->generation != generation)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t place = evidence->places[i];
        if (place >= room || sp[place] != evidence->words[i])
            return false;
    }
    *hash = entry->hash;
    atomic_thread_fence(memory_order_acquire);
    return version % 2 == 0 &&
           atomic_load_explicit(&entry->version, memory_order_relaxed) == version;
}

static __attribute__((noinline)) bool walk_and_keep(usp_walk_memo *memo,
                                                    const usp_registers *registers, uint64_t tag,
                                                    uint32_t generation, uint64_t *hash) {
    usp_own_evidence evidence;
    if (!usp_own_walk_hash(registers, hash, &evidence))
        return false;
    size_t row = tag % USP_MEMO_ROWS;
    size_t way = memo->turns[row]++ % USP_MEMO_WAYS;
    usp_memo_entry *entry = &memo->entries[row][way];
    uint32_t version = entry->version & ~1U;
    if (evidence.count > USP_MAX_EVIDENCE ||
        !atomic_compare_exchange_strong(&entry->version, &version, version + 1))
        return true;
    atomic_thread_fence(memory_order_release);
    entry->generation = generation;
    entry->hash = *hash;
    entry->evidence.sp = evidence.sp;
    entry->evidence.count = evidence.count;
    memcpy(entry->evidence.places, evidence.places, evidence.count * sizeof *evidence.places);
    memcpy(entry->evidence.words, evidence.words, evidence.count * sizeof *evidence.words);
    atomic_store_explicit(&memo->tags[row][way], tag, memory_order_relaxed);
    atomic_store_explicit(&entry->version, version + 2, memory_order_release);
    return true;
}

bool usp_memo_walk_hash(usp_walk_memo *memo, const usp_registers *registers, uintptr_t hint,
                        uint32_t generation, uint64_t *hash) {
    uintptr_t sp = (uintptr_t)registers->values[USP_OWN_ARCH.sp];
    uint64_t tag = usp_hash_u64(usp_own_hash_add(sp, hint));
    size_t row = tag % USP_MEMO_ROWS;
    usp_own_stack stack = usp_own_stack_around(sp);
    size_t room = sp >= stack.low && sp < stack.high ? (stack.high - sp) / sizeof sp : 0;
    for (size_t way = 0; way < USP_MEMO_WAYS; way++)
        if (atomic_load_explicit(&memo->tags[row][way], memory_order_relaxed) == tag &&
            recall(&memo->entries[row][way], (const uintptr_t *)sp, room, generation, hash))
            return true;
    return walk_and_keep(memo, registers, tag, generation, hash);
}
