#include "source/process/linux/stack_copy.h"

#include <sys/uio.h>

enum {
    SMALLEST_PIECE = 8 << 10,
    LARGEST_PIECE = 64 << 20,
    /* Saved registers lie a little below the return address that is read first. */
    PIECE_ALIGNMENT = 1 << 10,
};

/* A piece that carries on from the last is twice its size, so a deep stack takes few reads. */
static size_t size_for(const usp_stack_copy *copy, uint64_t address) {
    if (copy->count == 0)
        return SMALLEST_PIECE;
    const usp_stack_piece *last = &copy->pieces[copy->count - 1];
    size_t doubled = (size_t)usp_min(2 * last->bytes.count, LARGEST_PIECE);
    return address - last->address < doubled ? (size_t)usp_max(doubled, SMALLEST_PIECE)
                                             : SMALLEST_PIECE;
}

/* The read stops short where the mapping ends. */
static bool fetch(usp_stack_copy *copy, uint64_t address) {
    if (copy->count == USP_MAX_STACK_PIECES || address > UINTPTR_MAX)
        return false;
    usp_stack_piece *piece = &copy->pieces[copy->count];
    size_t size = size_for(copy, address);
    if (!usp_vector_reserve(copy->allocator, &piece->bytes, size))
        return false;
    piece->address = address - address % PIECE_ALIGNMENT;
    struct iovec local = {piece->bytes.items, size};
    struct iovec remote = {(void *)(uintptr_t)piece->address, size};
    ssize_t copied = process_vm_readv((pid_t)copy->tid, &local, 1, &remote, 1, 0);
    if (copied <= 0)
        return false;
    piece->bytes.count = (size_t)copied;
    copy->count++;
    return true;
}

static bool find(const usp_stack_copy *copy, uint64_t address, size_t size, usp_bytes *part) {
    for (size_t i = copy->count; i-- > 0;) {
        const usp_stack_piece *piece = &copy->pieces[i];
        if (usp_bytes_slice(usp_buffer_bytes(&piece->bytes), address - piece->address, size, part))
            return true;
    }
    return false;
}

static bool read_copy(void *context, uint64_t address, void *buffer, size_t size) {
    usp_stack_copy *copy = context;
    usp_bytes part;
    if (!find(copy, address, size, &part) &&
        !(fetch(copy, address) && find(copy, address, size, &part)))
        return false;
    memcpy(buffer, part.data, size);
    return true;
}

usp_memory usp_stack_copy_start(usp_stack_copy *copy, uint32_t tid, uint64_t sp) {
    copy->tid = tid;
    copy->count = 0;
    usp_memory memory = {.read = read_copy, .context = copy};
    if (fetch(copy, sp)) {
        memory.window_address = copy->pieces[0].address;
        memory.window = copy->pieces[0].bytes.items;
        memory.window_size = copy->pieces[0].bytes.count;
    }
    return memory;
}

void usp_stack_copy_deinit(usp_stack_copy *copy) {
    for (size_t i = 0; i < USP_MAX_STACK_PIECES; i++)
        usp_vector_deinit(copy->allocator, &copy->pieces[i].bytes);
}
