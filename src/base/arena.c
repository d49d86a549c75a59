#include "base/arena.h"

#include "base/bytes.h"

enum {
    ALIGNMENT = 8,
    FIRST_BLOCK_SIZE = 2 << 10,
    LARGEST_BLOCK_SIZE = 256 << 10,
};

typedef struct usp_arena_block {
    struct usp_arena_block *older;
    size_t size;
    _Alignas(ALIGNMENT) uint8_t data[];
} block;

static bool add_block(usp_arena *arena, size_t needed) {
    size_t usual = arena->newest ? (size_t)usp_min(arena->newest->size, LARGEST_BLOCK_SIZE / 2) * 2
                                 : FIRST_BLOCK_SIZE;
    size_t size = (size_t)usp_max(needed, usual);
    block *added = usp_resize(arena->allocator, NULL, 1, sizeof *added + size);
    if (!added)
        return false;
    added->older = arena->newest;
    added->size = size;
    arena->newest = added;
    arena->used = 0;
    return true;
}

void *usp_arena_alloc(usp_arena *arena, size_t count, size_t item_size) {
    size_t size = 0;
    if (__builtin_mul_overflow(count, item_size, &size) || size > PTRDIFF_MAX)
        return NULL;
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    bool fits = arena->newest && size <= arena->newest->size - arena->used;
    if (!fits && !add_block(arena, size))
        return NULL;
    void *result = arena->newest->data + arena->used;
    arena->used += size;
    return result;
}

void *usp_arena_copy(usp_arena *arena, const void *data, size_t size) {
    uint8_t *copy = size < SIZE_MAX ? usp_arena_alloc(arena, size + 1, 1) : NULL;
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, data, size);
    copy[size] = 0;
    return copy;
}

static void free_blocks(const usp_allocator *allocator, block *newest) {
    while (newest) {
        block *older = newest->older;
        usp_free(allocator, newest);
        newest = older;
    }
}

void usp_arena_clear(usp_arena *arena) {
    if (arena->newest) {
        free_blocks(arena->allocator, arena->newest->older);
        arena->newest->older = NULL;
    }
    arena->used = 0;
}

void usp_arena_deinit(usp_arena *arena) {
    free_blocks(arena->allocator, arena->newest);
    *arena = (usp_arena){.allocator = arena->allocator};
}
