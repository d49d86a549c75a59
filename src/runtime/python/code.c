#include "runtime/python/code.h"

#include "base/text.h"

enum {
    REFERENCE_TAGS = 3, /* low bits of a frame's code, from 3.14 on */

    /* A string's state, from its width upwards. */
    STRING_WIDTH_MASK = 7,
    STRING_IS_COMPACT = 1 << 3,
    STRING_IS_ASCII = 1 << 4,

    MAX_CHARACTERS = 1024,
    MAX_LINE_TABLE_SIZE = 1 << 22,
};

static const uint64_t not_started = UINT64_MAX;

typedef struct code_object {
    uint64_t address;
    uint64_t name, file, line_table;
    uint32_t first_line;
    uint32_t serial; /* 0 if it has none */
} code_object;

static uint32_t add_as_utf8(usp_language_stack *stack, const uint8_t *stored, size_t length,
                            size_t width) {
    uint8_t text[MAX_CHARACTERS * sizeof(uint32_t)];
    size_t size = 0;
    for (const uint8_t *at = stored; at < stored + length * width; at += width) {
        uint32_t character = width == 1 ? *at : width == 2 ? usp_load_le16(at) : usp_load_le32(at);
        size += usp_utf8_encode(character, (char *)text + size);
    }
    return usp_language_stack_add_text(stack, (usp_bytes){text, size});
}

/* An instance of a subclass of str is not compact: it has a pointer in place of its text. */
static uint64_t find_text(usp_python_target *t, uint64_t string, uint32_t state) {
    if (!(state & STRING_IS_COMPACT))
        return usp_python_word(t, string, USP_PY_STRING_OTHER_TEXT);
    return string + t->layout->offsets[state & STRING_IS_ASCII ? USP_PY_STRING_ASCII_TEXT
                                                               : USP_PY_STRING_OTHER_TEXT];
}

/* Returns the string's number in the stack's text. A long string is cut. Freed memory rarely passes
 * for a string, since the text must end in a zero just where the length says. */
static uint32_t read_string(usp_python_target *t, uint64_t string) {
    uint32_t state =
        usp_python_u32(t, string, USP_PY_STRING_STATE) >> t->layout->string_width_shift;
    uint64_t full_length = usp_python_word(t, string, USP_PY_OBJECT_LENGTH);
    size_t length = (size_t)usp_min(full_length, MAX_CHARACTERS);
    size_t width = state & STRING_WIDTH_MASK;
    uint64_t text = find_text(t, string, state);
    uint8_t stored[MAX_CHARACTERS * sizeof(uint32_t)];
    t->reader.has_failed |= (width != 1 && width != 2 && width != 4) ||
                            usp_read_field(&t->reader, text, full_length * width, width) != 0;
    if (!usp_read_bytes(&t->reader, text, stored, length * width))
        return 0;
    return state & STRING_IS_ASCII
               ? usp_language_stack_add_text(t->stack, (usp_bytes){stored, length})
               : add_as_utf8(t->stack, stored, length, width);
}

/* In a free-threaded build from 3.14 on, each thread may run its own copy of the bytecode. A code
 * object lists the copies as a count followed by pointers. */
static uint64_t find_bytecode(usp_python_target *t, uint64_t frame, uint64_t code) {
    const uint32_t *offsets = t->layout->offsets;
    uint64_t copy = offsets[USP_PY_CODE_BYTECODE_COPIES]
                        ? usp_python_u32(t, frame, USP_PY_FRAME_BYTECODE_COPY)
                        : 0;
    if (copy == 0)
        return code + offsets[USP_PY_CODE_BYTECODE];
    uint64_t copies = usp_python_word(t, code, USP_PY_CODE_BYTECODE_COPIES);
    return usp_read_word(&t->reader, copies, (1 + copy) * t->layout->word_size);
}

/* The code unit of the frame's instruction, or `not_started`. Up to 3.10 a frame has an index,
 * which counts bytes in 3.9. Later it has a pointer. */
static uint64_t read_unit(usp_python_target *t, uint64_t frame, uint64_t code) {
    if (t->layout->line_form == USP_PY_LINE_LOCATIONS) {
        uint64_t instruction = usp_python_word(t, frame, USP_PY_FRAME_INSTRUCTION);
        uint64_t bytecode = find_bytecode(t, frame, code);
        return instruction < bytecode ? not_started
                                      : (instruction - bytecode) / USP_PYTHON_CODE_UNIT_SIZE;
    }
    uint32_t index = usp_python_u32(t, frame, USP_PY_FRAME_INSTRUCTION);
    if (index > INT32_MAX)
        return not_started;
    return t->layout->line_form == USP_PY_LINE_STEPS ? index / USP_PYTHON_CODE_UNIT_SIZE : index;
}

/* 0 if the line is not known. */
static uint32_t read_line(usp_python_target *t, const code_object *code, uint64_t unit) {
    if (unit == not_started)
        return code->first_line;
    usp_language_stack *stack = t->stack;
    uint64_t size = usp_python_word(t, code->line_table, USP_PY_OBJECT_LENGTH);
    if (size > MAX_LINE_TABLE_SIZE)
        return 0;
    if (!usp_vector_reserve(stack->allocator, &stack->scratch, (size_t)size)) {
        stack->is_out_of_memory = true;
        return 0;
    }
    uint64_t contents = code->line_table + t->layout->offsets[USP_PY_BYTES_CONTENTS];
    if (size && !usp_memory_read(t->reader.memory, contents, stack->scratch.items, (size_t)size))
        return 0;
    return usp_python_find_line(t->layout->line_form,
                                (usp_bytes){stack->scratch.items, (size_t)size}, code->first_line,
                                unit);
}

static code_object read_code(usp_python_target *t, uint64_t code) {
    bool has_serial = t->layout->offsets[USP_PY_CODE_SERIAL] != 0;
    return (code_object){.address = code,
                         .name = usp_python_word(t, code, USP_PY_CODE_NAME),
                         .file = usp_python_word(t, code, USP_PY_CODE_FILE),
                         .line_table = usp_python_word(t, code, USP_PY_CODE_LINE_TABLE),
                         .first_line = usp_python_u32(t, code, USP_PY_CODE_FIRST_LINE),
                         .serial = has_serial ? usp_python_u32(t, code, USP_PY_CODE_SERIAL) : 0};
}

/* From 3.13 on, a call of a class runs __init__ from a frame that tracebacks leave out. Its code is
 * built into the interpreter, on no line of a file called "__init__". */
static bool is_trampoline(const code_object *code) {
    return code->first_line == 0 && code->name == code->file && code->name != 0;
}

static void read_names(usp_python_target *t, const code_object *code,
                       usp_python_cached_place *place) {
    place->function = read_string(t, code->name);
    place->file = read_string(t, code->file);
}

/* Whether the code's line table can be read. The kernel's copy of the frames has no line tables, so
 * the running process must still have the same code object. */
static bool has_line_table(const usp_python_target *t, const code_object *code,
                           const usp_python_cached_place *place) {
    if (!t->copy)
        return true;
    usp_python_target later = *t;
    later.reader.memory = t->later;
    code_object now = read_code(&later, code->address);
    return memcmp(&now, code, sizeof now) == 0 &&
           read_string(&later, now.name) == place->function && !later.reader.has_failed;
}

/* A serial number tells a code object from an earlier object at its address. Without a serial
 * number the text of the names must do that, since even the pointers to the names often come out
 * the same again. */
static usp_python_cached_place find_place(usp_python_target *t, const code_object *code,
                                          uint64_t unit) {
    usp_python_cached_place place = {0};
    if (!code->serial)
        read_names(t, code, &place);
    const uint64_t identity[] = {code->address, code->name,       code->file,
                                 code->serial,  code->line_table, code->first_line,
                                 unit,          place.function,   place.file};
    place.key = usp_hash_bytes(identity, sizeof identity) | usp_bit(63);
    usp_python_cached_place *cached =
        t->cache ? &t->cache->places[place.key % USP_PYTHON_CACHED_PLACES] : NULL;
    if (cached && cached->key == place.key)
        return *cached;
    if (code->serial)
        read_names(t, code, &place);
    if (t->reader.has_failed || !has_line_table(t, code, &place))
        return place;
    place.line = read_line(t, code, unit);
    if (cached && !t->reader.has_failed && !t->stack->is_out_of_memory)
        *cached = place;
    return place;
}

bool usp_python_describe_frame(usp_python_target *target, uint64_t frame,
                               usp_language_frame *described) {
    code_object code = read_code(target, usp_python_word(target, frame, USP_PY_FRAME_CODE) &
                                             ~(uint64_t)REFERENCE_TAGS);
    if (is_trampoline(&code))
        return false;
    usp_python_cached_place place =
        find_place(target, &code, read_unit(target, frame, code.address));
    *described = (usp_language_frame){.place = USP_AT_SOURCE_LINE,
                                      .function = place.function,
                                      .file = place.file,
                                      .line = place.line};
    return !target->reader.has_failed;
}
