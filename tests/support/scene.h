/* Reads the scenes that scenes.py writes: a program, and true states of its thread. Any bytes are
 * a state, so that a fuzzer can make its own. */
#ifndef USP_TESTS_SUPPORT_SCENE_H
#define USP_TESTS_SUPPORT_SCENE_H

#include "unwind/walker.h"

#include <stdio.h>
#include <stdlib.h>

enum { SCENE_MAX_STATES = 2048, SCENE_MAX_FRAMES = 64 };

/* Its memory is kept until the process ends. */
typedef struct scene {
    usp_os os;
    const usp_arch *arch;
    uint64_t address, size;
    const char *path;
    usp_bytes file;
    usp_bytes table_ranges; /* an offset into the file and a size, for each */
    size_t state_count;
    usp_bytes states[SCENE_MAX_STATES];
} scene;

/* Empty if it cannot be read. */
static inline usp_bytes scene_read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    uint8_t *data = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size) : NULL;
    usp_bytes bytes = {data, data ? fread(data, 1, (size_t)size, file) : 0};
    if (file)
        fclose(file);
    return bytes;
}

static inline bool scene_load(scene *s, const char *path) {
    usp_cursor c = usp_cursor_over("scene", scene_read_file(path));
    s->os = usp_cursor_u8(&c);
    s->arch = usp_arch_of(usp_cursor_u8(&c));
    s->address = usp_cursor_u64(&c);
    s->size = usp_cursor_u64(&c);
    s->path = usp_cursor_string(&c);
    s->file = scene_read_file(s->path);
    s->table_ranges = usp_cursor_bytes(&c, usp_cursor_u32(&c));
    for (s->state_count = 0; usp_cursor_remaining(&c) && s->state_count < SCENE_MAX_STATES;)
        s->states[s->state_count++] = usp_cursor_bytes(&c, usp_cursor_u32(&c));
    return !c.failure && s->arch && s->file.size && s->state_count;
}

/* A state's first byte. The other bits are its user's. */
enum {
    SCENE_NO_WINDOW = 1 << 0,  /* the stack is read through the callback */
    SCENE_SHOWS_CODE = 1 << 1, /* the program is in the target's memory, as in a full dump */
};

/* Must not be copied. */
typedef struct scene_thread {
    uint8_t options;
    uint32_t frame_capacity;
    usp_registers registers;
    usp_memory stack, memory;
    const usp_binary *code; /* may be NULL */
    uint64_t load_address;
} scene_thread;

static inline bool scene_read_memory(void *context, uint64_t address, void *buffer, size_t size) {
    const scene_thread *t = context;
    if (usp_memory_read(&t->stack, address, buffer, size))
        return true;
    if (!t->code || !(t->options & SCENE_SHOWS_CODE))
        return false;
    usp_bytes bytes = usp_binary_bytes_at(t->code, t->code->link_base + address - t->load_address);
    return usp_memory_read(&(usp_memory){.window = bytes.data, .window_size = bytes.size}, 0,
                           buffer, size);
}

/* The thread borrows `state` and `code`. */
static inline void scene_thread_init(scene_thread *t, const scene *s, usp_bytes state,
                                     const usp_binary *code) {
    const usp_arch *arch = s->arch;
    usp_cursor c = usp_cursor_over("state", state);
    *t = (scene_thread){.registers.cpu = arch->cpu, .code = code, .load_address = s->address};
    t->options = usp_cursor_u8(&c);
    t->frame_capacity = 1 + usp_cursor_u8(&c) % (uint32_t)SCENE_MAX_FRAMES;
    uint64_t bytes_below_sp = usp_cursor_u8(&c);
    uint64_t lost = usp_cursor_u64(&c) & ~usp_bit(arch->pc) & ~usp_bit(arch->sp);
    for (unsigned number = 0; number < arch->register_count; number++)
        usp_registers_set(&t->registers, number, usp_cursor_u64(&c));
    t->registers.valid &= ~lost;

    usp_bytes stack = usp_cursor_bytes(&c, usp_cursor_remaining(&c));
    t->stack = (usp_memory){.window_address = t->registers.values[arch->sp] - bytes_below_sp,
                            .window = stack.data,
                            .window_size = stack.size};
    if (!(t->options & SCENE_NO_WINDOW))
        t->memory = t->stack;
    if (t->options & (SCENE_NO_WINDOW | SCENE_SHOWS_CODE))
        t->memory.read = scene_read_memory;
    t->memory.context = t;
}

static inline usp_walk scene_walk(const scene_thread *t, const usp_address_space *space,
                                  usp_frame frames[SCENE_MAX_FRAMES]) {
    return (usp_walk){.size = sizeof(usp_walk),
                      .frame_stride = sizeof(usp_frame),
                      .space = space,
                      .registers = &t->registers,
                      .memory = &t->memory,
                      .frames = frames,
                      .frame_capacity = t->frame_capacity};
}

static inline void scene_print_walk(const usp_walk *walk) {
    for (uint32_t i = 0; i < walk->frame_count; i++) {
        const usp_frame *frame = &walk->frames[i];
        fprintf(stderr, "  pc %llx sp %llx %s %x\n", (unsigned long long)frame->pc,
                (unsigned long long)frame->sp, usp_method_name(frame->method), frame->flags);
    }
    fprintf(stderr, "%s\n", usp_end_name(walk->end));
}

/* Prints both if they differ. */
static inline bool scene_walks_agree(const usp_walk *a, const usp_walk *b) {
    if (a->end == b->end && a->frame_count == b->frame_count &&
        memcmp(a->frames, b->frames, a->frame_count * sizeof *a->frames) == 0)
        return true;
    scene_print_walk(a);
    scene_print_walk(b);
    return false;
}

#endif
