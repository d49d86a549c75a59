#include "runtime/python/layout.h"

/* A field's offset comes from one of three places, in which 0 stands for "not here". */
typedef struct version_row {
    uint8_t minor;
    uint8_t word_size; /* 0 if the row suits any */
    bool has_c_frames, interpreter_pointer_varies;
    uint8_t bytes[USP_PY_FIELD_COUNT];
    uint8_t words[USP_PY_FIELD_COUNT];
    /* From 3.13 on, _PyRuntime starts with a table of 64-bit offsets. These are indexes into it. */
    uint8_t listed[USP_PY_FIELD_COUNT];
} version_row;

#define OBJECT_WORDS(ascii_text, other_text)                                                       \
    {                                                                                              \
        [USP_PY_OBJECT_LENGTH] = 2, [USP_PY_BYTES_CONTENTS] = 4, [USP_PY_STRING_STATE] = 4,        \
        [USP_PY_STRING_ASCII_TEXT] = (ascii_text), [USP_PY_STRING_OTHER_TEXT] = (other_text),      \
    }

/* The arguments are the indexes at which the table's groups for those structures start. */
#define LISTED(thread, frame, code)                                                                \
    {                                                                                              \
        [USP_PY_RUNTIME_INTERPRETER] = 5, [USP_PY_INTERPRETER_THREAD] = 9,                         \
        [USP_PY_THREAD_FRAME] = (thread) + 4, [USP_PY_FRAME_PREVIOUS] = (frame) + 1,               \
        [USP_PY_FRAME_CODE] = (frame) + 2, [USP_PY_FRAME_INSTRUCTION] = (frame) + 3,               \
        [USP_PY_FRAME_OWNER] = (frame) + 5, [USP_PY_CODE_FILE] = (code) + 1,                       \
        [USP_PY_CODE_NAME] = (code) + 3, [USP_PY_CODE_LINE_TABLE] = (code) + 4,                    \
        [USP_PY_CODE_FIRST_LINE] = (code) + 5, [USP_PY_CODE_BYTECODE] = (code) + 9,                \
    }

static const version_row rows[] = {
    {
        .minor = 11,
        .word_size = 4,
        .has_c_frames = true,
        .interpreter_pointer_varies = true,
        .bytes =
            {
                [USP_PY_RUNTIME_INTERPRETER] = 28,
                [USP_PY_INTERPRETER_THREAD] = 16,
                [USP_PY_THREAD_FRAME] = 40,
                [USP_PY_FRAME_PREVIOUS] = 24,
                [USP_PY_FRAME_CODE] = 16,
                [USP_PY_FRAME_INSTRUCTION] = 28,
                [USP_PY_FRAME_OWNER] = 37,
                [USP_PY_CODE_FILE] = 80,
                [USP_PY_CODE_NAME] = 88,
                [USP_PY_CODE_LINE_TABLE] = 92,
                [USP_PY_CODE_FIRST_LINE] = 48,
                [USP_PY_CODE_BYTECODE] = 116,
            },
        .words = OBJECT_WORDS(6, 9),
    },
    {.minor = 13, .words = OBJECT_WORDS(5, 7), .listed = LISTED(19, 28, 34)},
    {.minor = 14, .words = OBJECT_WORDS(5, 7), .listed = LISTED(22, 31, 39)},
};

static const version_row *find_row(uint32_t version, uint8_t word_size) {
    for (const version_row *row = rows; row < rows + USP_COUNT_OF(rows); row++)
        if (version >> 16 == (3U << 8 | row->minor) &&
            (row->word_size == 0 || row->word_size == word_size))
            return row;
    return NULL;
}

bool usp_python_layout_init(usp_python_layout *layout, uint32_t version, uint8_t word_size,
                            const usp_memory *memory, uint64_t runtime) {
    const version_row *row = find_row(version, word_size);
    if (!row)
        return false;
    layout->word_size = word_size;
    layout->has_c_frames = row->has_c_frames;
    layout->interpreter_pointer_varies = row->interpreter_pointer_varies;
    for (size_t field = 0; field < USP_PY_FIELD_COUNT; field++) {
        uint64_t offset = row->bytes[field] + (uint64_t)row->words[field] * word_size;
        uint64_t entry = runtime + row->listed[field] * sizeof(uint64_t);
        if (row->listed[field] && !usp_memory_read_uint(memory, entry, sizeof(uint64_t), &offset))
            return false;
        layout->offsets[field] = (uint32_t)offset;
    }
    return true;
}
