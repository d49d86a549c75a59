#include "runtime/python/frames.h"

#include "base/cursor.h"
#include "runtime/python/lines.h"

enum {
    CODE_UNIT_SIZE = 2,
    REFERENCE_TAGS = 3,   /* low bits of a frame's code, from 3.14 on */
    FIRST_SHIM_OWNER = 3, /* frames that stand for C code, from 3.12 on */

    STRING_WIDTH_SHIFT = 2,
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    MAX_CHARACTERS = 1024,
    MAX_LINE_TABLE_SIZE = 1 << 22,

    INTERPRETER_PLACES = 4,
    RUNTIME_SIZE_LIMIT = 128 << 10,
};

typedef struct reader {
    const usp_python_layout *layout;
    const usp_memory *memory;
    bool has_failed; /* sticky */
} reader;

/* Every field of a null object reads as 0, so a chain of pointers needs only one check. */
static uint64_t read_at(reader *r, uint64_t object, uint64_t offset, size_t size) {
    uint64_t value = 0;
    if (object)
        r->has_failed |= !usp_memory_read_uint(r->memory, object + offset, size, &value);
    return value;
}

static uint64_t read_word(reader *r, uint64_t object, usp_python_field field) {
    return read_at(r, object, r->layout->offsets[field], r->layout->word_size);
}

static uint32_t read_u32(reader *r, uint64_t object, usp_python_field field) {
    return (uint32_t)read_at(r, object, r->layout->offsets[field], sizeof(uint32_t));
}

static uint8_t read_u8(reader *r, uint64_t object, usp_python_field field) {
    return (uint8_t)read_at(r, object, r->layout->offsets[field], sizeof(uint8_t));
}

static size_t encode_utf8(uint32_t character, uint8_t *text) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        text[i] = (uint8_t)(0x80 | (character & 0x3f));
    text[0] = (uint8_t)(leads[size] | character);
    return size;
}

/* Returns the string's number in the stack's text. A long string is cut. */
static uint32_t read_string(reader *r, uint64_t object, usp_language_stack *stack) {
    uint32_t state = read_u32(r, object, USP_PY_STRING_STATE);
    size_t length = (size_t)usp_min(read_word(r, object, USP_PY_OBJECT_LENGTH), MAX_CHARACTERS);
    size_t width = state >> STRING_WIDTH_SHIFT & STRING_WIDTH_MASK;
    usp_python_field start =
        state & STRING_IS_ASCII ? USP_PY_STRING_ASCII_TEXT : USP_PY_STRING_OTHER_TEXT;
    uint8_t stored[MAX_CHARACTERS * sizeof(uint32_t)];
    r->has_failed |=
        !(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
        !usp_memory_read(r->memory, object + r->layout->offsets[start], stored, length * width);
    if (r->has_failed)
        return 0;

    uint8_t text[sizeof stored];
    size_t size = 0;
    usp_cursor c = usp_cursor_over("string", (usp_bytes){stored, length * width});
    while (usp_cursor_remaining(&c))
        size += encode_utf8((uint32_t)usp_cursor_uint(&c, width), text + size);
    uint32_t number = 0;
    stack->is_out_of_memory |= !usp_interner_add(&stack->text, text, size, &number);
    return number;
}

/* 0 if the line is not known. */
static uint32_t read_line(reader *r, uint64_t code, uint64_t instruction,
                          usp_language_stack *stack) {
    const uint32_t *offsets = r->layout->offsets;
    uint32_t first_line = read_u32(r, code, USP_PY_CODE_FIRST_LINE);
    uint64_t bytecode = code + offsets[USP_PY_CODE_BYTECODE];
    if (instruction < bytecode) /* the frame has not started */
        return first_line;
    uint64_t table = read_word(r, code, USP_PY_CODE_LINE_TABLE);
    uint64_t size = read_word(r, table, USP_PY_OBJECT_LENGTH);
    if (size == 0 || size > MAX_LINE_TABLE_SIZE)
        return 0;
    if (!usp_vector_reserve(stack->allocator, &stack->scratch, (size_t)size)) {
        stack->is_out_of_memory = true;
        return 0;
    }
    uint8_t *copy = stack->scratch.items;
    if (!usp_memory_read(r->memory, table + offsets[USP_PY_BYTES_CONTENTS], copy, (size_t)size))
        return 0;
    return usp_python_find_line((usp_bytes){copy, (size_t)size}, first_line,
                                (instruction - bytecode) / CODE_UNIT_SIZE);
}

/* The main interpreter lies within _PyRuntime, which tells its pointer from the neighbours. */
static uint64_t search_for_interpreter(reader *r, uint64_t runtime) {
    uint8_t word_size = r->layout->word_size;
    uint64_t first_place = r->layout->offsets[USP_PY_RUNTIME_INTERPRETER];
    for (uint64_t i = 0; i < INTERPRETER_PLACES; i++) {
        uint64_t pointer = read_at(r, runtime, first_place + i * word_size, word_size);
        if (pointer - runtime < RUNTIME_SIZE_LIMIT)
            return pointer;
    }
    return 0;
}

bool usp_python_find_newest_thread(const usp_python_layout *layout, const usp_memory *memory,
                                   uint64_t runtime, uint64_t *thread) {
    reader r = {layout, memory, false};
    uint64_t interpreter = layout->interpreter_pointer_varies
                               ? search_for_interpreter(&r, runtime)
                               : read_word(&r, runtime, USP_PY_RUNTIME_INTERPRETER);
    *thread = read_word(&r, interpreter, USP_PY_INTERPRETER_THREAD);
    return !r.has_failed;
}

static uint64_t innermost_frame(reader *r, uint64_t thread) {
    uint8_t word_size = r->layout->word_size;
    uint64_t current = read_word(r, thread, USP_PY_THREAD_FRAME);
    return r->layout->has_c_frames ? read_at(r, current, word_size, word_size) : current;
}

usp_end usp_python_walk_thread(const usp_python_layout *layout, const usp_memory *memory,
                               uint64_t thread, usp_language_stack *stack) {
    reader r = {layout, memory, false};
    uint64_t frame = innermost_frame(&r, thread);
    uint64_t landmark = 0; /* moves up at each power of two, so a chain that loops meets it again */
    for (size_t depth = 1; frame; depth++, frame = read_word(&r, frame, USP_PY_FRAME_PREVIOUS)) {
        if (frame == landmark)
            return USP_END_BAD_RULE;
        if (depth > USP_MAX_LANGUAGE_DEPTH)
            return USP_END_DEPTH_LIMIT;
        if ((depth & (depth - 1)) == 0)
            landmark = frame;
        if (read_u8(&r, frame, USP_PY_FRAME_OWNER) >= FIRST_SHIM_OWNER)
            continue;
        uint64_t code = read_word(&r, frame, USP_PY_FRAME_CODE) & ~(uint64_t)REFERENCE_TAGS;
        usp_language_frame found = {.place = USP_AT_SOURCE_LINE};
        found.function = read_string(&r, read_word(&r, code, USP_PY_CODE_NAME), stack);
        found.file = read_string(&r, read_word(&r, code, USP_PY_CODE_FILE), stack);
        if (r.has_failed)
            break;
        found.line = read_line(&r, code, read_word(&r, frame, USP_PY_FRAME_INSTRUCTION), stack);
        if (!usp_language_stack_push(stack, found))
            return USP_END_DEPTH_LIMIT;
    }
    return r.has_failed ? USP_END_BAD_RULE : USP_END_ROOT;
}
