#include "heap/preload/stack_key.h"

#include "heap/preload/chain.h"
#include "heap/preload/ring.h"
#include "self/cpu.h"
#include "self/host.h"
#include "self/linux/switch_stack.h"
#include "self/walk.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { GENERATED_CODE_GRAIN = 1 << 16, STACK_RECORD_HEAD_WORDS = 2 };

static uint64_t key_of(uint64_t native_hash, const usp_chain_hash *chain) {
    uint64_t hash = usp_own_hash_add(native_hash, usp_own_unload_epoch);
    return usp_hash_u64(usp_own_hash_add(hash, chain->hash)) | usp_bit(63);
}

static bool is_known(usp_watched_process *process, uint64_t key) {
    _Atomic uint64_t *row = process->known_stacks[key % USP_KNOWN_STACK_ROWS];
    for (size_t way = 0; way < USP_KNOWN_STACK_WAYS; way++)
        if (atomic_load_explicit(&row[way], memory_order_acquire) == key)
            return true;
    return false;
}

/* The row's oldest key is forgotten, and its stack is sent again if it returns. */
static void remember(usp_watched_process *process, uint64_t key) {
    _Atomic uint64_t *row = process->known_stacks[key % USP_KNOWN_STACK_ROWS];
    for (size_t way = USP_KNOWN_STACK_WAYS - 1; way > 0; way--)
        atomic_store_explicit(&row[way], row[way - 1], memory_order_release);
    atomic_store_explicit(&row[0], key, memory_order_release);
}

typedef struct full_walk {
    usp_watched_process *process;
    usp_own_walk walk;
    bool has_new_code;
} full_walk;

/* Notes whether the stack has code whose mapping unspool may not know. It has read those of the
 * libraries that the program started with. */
static void look_for_new_code(full_walk *full) {
    usp_image image = {0};
    for (size_t i = 0; i < full->walk.count; i++) {
        uintptr_t address = (uintptr_t)usp_frame_lookup_address(&full->walk.frames[i]);
        if (usp_image_holds(&image, address))
            continue;
        if (!usp_image_find(address, &image))
            image = (usp_image){.start = address - address % GENERATED_CODE_GRAIN};
        else if (usp_image_is_permanent(&image))
            continue;
        uint64_t stamp = image.end ? usp_image_stamp(&image) : 0;
        uint64_t mark = usp_hash_u64(usp_hash_u64(image.start) + stamp + usp_own_unload_epoch);
        uint64_t *known = &full->process->known_code[mark % USP_KNOWN_CODE_SIZE];
        full->has_new_code |= *known != mark;
        *known = mark;
    }
}

static void walk_fully(void *argument) {
    full_walk *full = argument;
    usp_own_walk_run(&full->walk);
    look_for_new_code(full);
}

/* Finding a rule takes more stack than a small thread or a coroutine has. Signals are held back
 * meanwhile, since a handler expects to run on its thread's own stack. */
static void walk_on_side_stack(full_walk *full) {
    uint64_t all = UINT64_MAX;
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    usp_call_on_stack(walk_fully, full, full->process->side_stack + USP_SIDE_STACK_SIZE);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
}

static uint64_t hash_frames(const usp_own_walk *walk) {
    uint64_t hash = 0;
    for (size_t i = 0; i < walk->count; i++)
        hash = usp_own_hash_add(hash, walk->frames[i].pc);
    return hash;
}

/* The record is put together on the side stack, which is free by now. */
static void send_stack(usp_watched_process *process, uint64_t key, const usp_own_walk *walk) {
    uint64_t *words = (uint64_t *)(void *)process->side_stack;
    words[0] = key;
    words[1] = walk->end;
    for (size_t i = 0; i < walk->count; i++) {
        const usp_frame *frame = &walk->frames[i];
        words[STACK_RECORD_HEAD_WORDS + i] = (frame->pc & (usp_bit(USP_PACKED_METHOD_SHIFT) - 1)) |
                                             (uint64_t)frame->method << USP_PACKED_METHOD_SHIFT |
                                             (uint64_t)frame->flags << USP_PACKED_FLAGS_SHIFT;
    }
    usp_record_header header = {USP_RECORD_STACK,
                                .word_count = (uint16_t)(STACK_RECORD_HEAD_WORDS + walk->count)};
    usp_ring_write(process, header, words);
}

static uint64_t ask(usp_watched_process *process, const usp_stack_question *question) {
    usp_record_header header = {USP_RECORD_QUESTION,
                                .word_count = sizeof *question / sizeof(uint64_t)};
    usp_ring_write(process, header, question);
    const usp_answer *answer = usp_ring_await_answer(process);
    if (!answer)
        return 0;
    if (answer->chain.root)
        usp_thread.chain = answer->chain;
    return answer->key;
}

/* Walks the stack in full, sends it to unspool unless it is known, and returns its key. `key` is 0
 * if the cached rules have not sufficed to compute it. */
static __attribute__((noinline)) uint64_t introduce(usp_watched_process *process,
                                                    const usp_registers *registers,
                                                    const usp_chain_hash *chain, uint64_t key) {
    full_walk full = {process, .walk = {.registers = registers,
                                        .start = USP_START_IN_LIBRARY,
                                        .frames = process->frames,
                                        .frame_stride = sizeof(usp_frame),
                                        .capacity = USP_MAX_SENT_FRAMES}};
    walk_on_side_stack(&full);
    if (full.has_new_code)
        usp_ring_announce_code(process);
    if (!key)
        key = key_of(hash_frames(&full.walk), chain);
    if (is_known(process, key))
        return key;
    uint64_t answered_key = key;
    if (process->has_language)
        answered_key = ask(process, &(usp_stack_question){key, usp_thread.chain.root,
                                                          (uint32_t)full.walk.count,
                                                          chain->frame_count, *registers});
    else
        send_stack(process, key, &full.walk);
    if (answered_key == key)
        remember(process, key);
    return answered_key;
}

uint64_t usp_find_stack_key(usp_watched_process *process, const void *caller) {
    usp_registers registers;
    usp_own_registers(&registers);
    usp_chain_hash chain =
        usp_thread.chain.root ? usp_hash_own_chain(process) : (usp_chain_hash){0};
    uint64_t hash = 0;
    bool is_hashed = usp_memo_walk_hash(&process->memo, &registers, (uintptr_t)caller,
                                        usp_own_unload_epoch, &hash);
    uint64_t key = is_hashed ? key_of(hash, &chain) : 0;
    if ((key && is_known(process, key)) || !usp_ring_lock(process))
        return key;
    key = introduce(process, &registers, &chain, key);
    usp_ring_unlock(process);
    return key;
}
