/* CPython's stacks: the chain of interpreter frames of its newest thread, on wasm32.
 * Source: CPython's Include/internal/pycore_debug_offsets.h and InternalDocs/code_objects.md.
 * Code objects are freed and their addresses reused, so nothing is remembered by address. */
#include "machine/memory.h"
#include "unwind/guest/unwinder.h"

enum {
    POINTER_SIZE = 4,
    CODE_UNIT_SIZE = 2,
    REFERENCE_TAGS = 3,   /* low bits of a frame's code, from 3.14 on */
    FIRST_SHIM_OWNER = 3, /* frames that stand for C code, from 3.12 on */

    OBJECT_LENGTH = 8,
    BYTES_CONTENTS = 16,
    STRING_STATE = 16,
    STRING_WIDTH_SHIFT = 2,
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 5,
    STRING_IS_ASCII = 1 << 6,
    MAX_CHARACTERS = 1024,
    MAX_LINE_TABLE_SIZE = 1 << 22,

    INTERPRETER_PLACES = 4,
    RUNTIME_SIZE_LIMIT = 128 << 10,
    C_FRAME_CURRENT_FRAME = 4, /* 3.11's threads reach their frame through one of these */
};

/* The forms of an entry in a line table. */
enum {
    ENTRY_MARK = 0x80,
    FIRST_ONE_LINE_FORM = 10,
    NO_COLUMNS_FORM = 13,
    LONG_FORM = 14,
    NO_LOCATION_FORM = 15,
};

/* Where each group starts, in 64-bit words, in the table at the start of _PyRuntime. */
typedef struct offset_groups {
    uint8_t thread, frame, code;
} offset_groups;

static uint32_t listed_offset(const usp_wasm_runtime *runtime, unsigned word) {
    usp_cursor c = usp_cursor_at("_PyRuntime", usp_wasm_image_at(runtime, runtime->python_runtime),
                                 word * sizeof(uint64_t));
    return usp_cursor_u32(&c);
}

usp_python_layout usp_python_layout_of(const usp_wasm_runtime *runtime) {
    if (runtime->minor_version == 11)
        return (usp_python_layout){.first_interpreter = 28,
                                   .first_thread = 16,
                                   .current_frame = 40,
                                   .previous = 24,
                                   .code = 16,
                                   .instruction = 28,
                                   .owner = 37,
                                   .file = 80,
                                   .name = 88,
                                   .line_table = 92,
                                   .first_line = 48,
                                   .bytecode = 116,
                                   .ascii_text = 24,
                                   .other_text = 36};
    offset_groups at =
        runtime->minor_version == 13 ? (offset_groups){19, 28, 34} : (offset_groups){22, 31, 39};
    return (usp_python_layout){.first_interpreter = listed_offset(runtime, 5),
                               .first_thread = listed_offset(runtime, 9),
                               .current_frame = listed_offset(runtime, at.thread + 4U),
                               .previous = listed_offset(runtime, at.frame + 1U),
                               .code = listed_offset(runtime, at.frame + 2U),
                               .instruction = listed_offset(runtime, at.frame + 3U),
                               .owner = listed_offset(runtime, at.frame + 5U),
                               .file = listed_offset(runtime, at.code + 1U),
                               .name = listed_offset(runtime, at.code + 3U),
                               .line_table = listed_offset(runtime, at.code + 4U),
                               .first_line = listed_offset(runtime, at.code + 5U),
                               .bytecode = listed_offset(runtime, at.code + 9U),
                               .ascii_text = 20,
                               .other_text = 28};
}

typedef struct walk {
    usp_guest_unwinder *unwinder;
    const usp_python_layout *layout;
    const usp_memory *memory;
    bool has_failed; /* sticky */
} walk;

/* 0 for a field of no object. */
static uint32_t field(walk *w, uint64_t object, uint32_t offset) {
    uint64_t value = 0;
    if (object)
        w->has_failed |= !usp_memory_read_uint(w->memory, object + offset, POINTER_SIZE, &value);
    return (uint32_t)value;
}

static size_t encode_utf8(uint32_t character, uint8_t *text) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        text[i] = (uint8_t)(0x80 | (character & 0x3f));
    text[0] = (uint8_t)(leads[size] | character);
    return size;
}

/* Returns its number among the unwinder's text. A long one is cut. */
static uint32_t read_string(walk *w, uint64_t object) {
    uint32_t state = field(w, object, STRING_STATE);
    size_t length = (size_t)usp_min(field(w, object, OBJECT_LENGTH), MAX_CHARACTERS);
    size_t width = state >> STRING_WIDTH_SHIFT & STRING_WIDTH_MASK;
    uint32_t start = state & STRING_IS_ASCII ? w->layout->ascii_text : w->layout->other_text;
    uint8_t stored[MAX_CHARACTERS * sizeof(uint32_t)];
    w->has_failed |= !(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4) ||
                     !usp_memory_read(w->memory, object + start, stored, length * width);
    if (w->has_failed)
        return 0;

    uint8_t text[sizeof stored];
    size_t size = 0;
    usp_cursor c = usp_cursor_over("string", (usp_bytes){stored, length * width});
    while (usp_cursor_remaining(&c))
        size += encode_utf8((uint32_t)usp_cursor_uint(&c, width), text + size);
    uint32_t number = 0;
    w->unwinder->is_out_of_memory |= !usp_interner_add(&w->unwinder->text, text, size, &number);
    return number;
}

/* Six bits a byte, with the sign in the lowest. */
static uint32_t take_line_change(usp_cursor *c) {
    const uint8_t more = 1 << 6;
    uint32_t value = 0;
    uint8_t byte = more;
    for (unsigned shift = 0; shift < 32 && (byte & more); shift += 6) {
        byte = usp_cursor_u8(c);
        value |= (uint32_t)(byte & (more - 1)) << shift;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* 0 if the instruction has none. Only an entry's first byte has its top bit set. */
static uint32_t find_line(usp_bytes table, uint32_t line, uint64_t unit) {
    usp_cursor c = usp_cursor_over("line table", table);
    for (uint64_t end = 0; usp_cursor_remaining(&c);) {
        uint8_t first = usp_cursor_u8(&c);
        if (!(first & ENTRY_MARK))
            continue;
        unsigned form = first >> 3 & NO_LOCATION_FORM;
        if (form == NO_COLUMNS_FORM || form == LONG_FORM)
            line += take_line_change(&c);
        else if (form >= FIRST_ONE_LINE_FORM && form != NO_LOCATION_FORM)
            line += form - FIRST_ONE_LINE_FORM;
        end += (first & 7U) + 1;
        if (unit < end)
            return form == NO_LOCATION_FORM || line > INT32_MAX ? 0 : line;
    }
    return 0;
}

static uint32_t read_line(walk *w, uint64_t code, uint64_t instruction) {
    usp_guest_unwinder *unwinder = w->unwinder;
    uint32_t first_line = field(w, code, w->layout->first_line);
    uint64_t bytecode = code + w->layout->bytecode;
    if (instruction < bytecode) /* it has not started */
        return first_line;
    uint64_t table = field(w, code, w->layout->line_table);
    size_t size = field(w, table, OBJECT_LENGTH);
    if (size == 0 || size > MAX_LINE_TABLE_SIZE)
        return 0;
    if (!usp_vector_reserve(unwinder->allocator, &unwinder->line_table, size)) {
        unwinder->is_out_of_memory = true;
        return 0;
    }
    if (!usp_memory_read(w->memory, table + BYTES_CONTENTS, unwinder->line_table.items, size))
        return 0;
    return find_line((usp_bytes){unwinder->line_table.items, size}, first_line,
                     (instruction - bytecode) / CODE_UNIT_SIZE);
}

/* In 3.11 the pointer's place differs between builds, but it leads into _PyRuntime itself. */
static uint32_t find_main_interpreter(walk *w, uint64_t runtime) {
    for (uint32_t i = 0; i < INTERPRETER_PLACES; i++) {
        uint32_t pointer = field(w, runtime, w->layout->first_interpreter + i * POINTER_SIZE);
        if (pointer - runtime < RUNTIME_SIZE_LIMIT)
            return pointer;
    }
    return 0;
}

static uint32_t innermost_frame(walk *w, uint64_t runtime) {
    bool is_old = w->unwinder->runtime->minor_version == 11;
    uint32_t interpreter = is_old ? find_main_interpreter(w, runtime)
                                  : field(w, runtime, w->layout->first_interpreter);
    uint32_t thread = field(w, interpreter, w->layout->first_thread);
    uint32_t current = field(w, thread, w->layout->current_frame);
    return is_old ? field(w, current, C_FRAME_CURRENT_FRAME) : current;
}

usp_end usp_guest_walk_python(usp_guest_unwinder *unwinder, const usp_guest_state *state) {
    const usp_python_layout *layout = &unwinder->python;
    walk w = {unwinder, layout, state->memory, false};
    uint32_t frame = innermost_frame(&w, state->memory_base + unwinder->runtime->python_runtime);
    uint32_t landmark = 0; /* a chain that loops comes back to it */
    for (size_t depth = 1; frame; depth++, frame = field(&w, frame, layout->previous)) {
        if (frame == landmark)
            return USP_END_BAD_RULE;
        if (depth > USP_GUEST_MAX_DEPTH)
            return USP_END_DEPTH_LIMIT;
        if ((depth & (depth - 1)) == 0)
            landmark = frame;
        if ((uint8_t)field(&w, frame, layout->owner) >= FIRST_SHIM_OWNER)
            continue;
        uint32_t code = field(&w, frame, layout->code) & ~(uint32_t)REFERENCE_TAGS;
        usp_guest_site site = {.language = USP_WASM_PYTHON};
        site.function = read_string(&w, field(&w, code, layout->name));
        site.file = read_string(&w, field(&w, code, layout->file));
        if (w.has_failed)
            break;
        site.line = read_line(&w, code, field(&w, frame, layout->instruction));
        if (!usp_guest_push(unwinder, site))
            return USP_END_DEPTH_LIMIT;
    }
    return w.has_failed ? USP_END_BAD_RULE : USP_END_ROOT;
}
