#include "runtime/python/layout.h"

#include "runtime/reader.h"

enum {
    FREE_THREADING_ENTRY = 2, /* of the table of offsets */
    HEADER_WORDS = 2,
    FREE_THREADED_HEADER_WORDS = 4,
    STRING_WIDTH_SHIFT = 2,
};

typedef struct version_row {
    usp_python_run_form run_form;
    usp_python_line_form line_form;
    uint8_t minor;
    uint8_t word_size; /* 0 if the row suits any */
    bool interpreter_pointer_varies;
    bool strings_keep_wide_copy;     /* which takes a word in ASCII strings, and two in others */
    uint8_t serial_after_first_line; /* in bytes; 0 if code objects have no serial number */
    uint8_t free_threaded_string_width_shift;

    /* A field's offset comes from one of two places, in which 0 stands for "not here". */
    uint8_t bytes[USP_PY_FIELD_COUNT];
    /* From 3.13 on, _PyRuntime starts with a table of 64-bit offsets. This array has indexes into
     * that table. */
    uint8_t listed[USP_PY_FIELD_COUNT];
} version_row;

#define WITH_FRAME_OBJECTS(instruction)                                                            \
    {                                                                                              \
        [USP_PY_RUNTIME_INTERPRETER] = 32, [USP_PY_INTERPRETER_THREAD] = 8,                        \
        [USP_PY_THREAD_NEXT] = 8, [USP_PY_THREAD_FRAME] = 24, [USP_PY_THREAD_PTHREAD] = 176,       \
        [USP_PY_FRAME_PREVIOUS] = 24, [USP_PY_FRAME_CODE] = 32,                                    \
        [USP_PY_FRAME_INSTRUCTION] = (instruction), [USP_PY_CODE_FILE] = 104,                      \
        [USP_PY_CODE_NAME] = 112, [USP_PY_CODE_LINE_TABLE] = 120, [USP_PY_CODE_FIRST_LINE] = 40,   \
    }

/* The arguments are the indexes at which the table's groups for those structures start. */
#define LISTED(thread, frame, code)                                                                \
    [USP_PY_RUNTIME_INTERPRETER] = 5, [USP_PY_INTERPRETER_NEXT] = 8,                               \
    [USP_PY_INTERPRETER_THREAD] = 9, [USP_PY_THREAD_NEXT] = (thread) + 2,                          \
    [USP_PY_THREAD_FRAME] = (thread) + 4, [USP_PY_THREAD_PTHREAD] = (thread) + 5,                  \
    [USP_PY_FRAME_PREVIOUS] = (frame) + 1, [USP_PY_FRAME_CODE] = (frame) + 2,                      \
    [USP_PY_FRAME_INSTRUCTION] = (frame) + 3, [USP_PY_FRAME_OWNER] = (frame) + 5,                  \
    [USP_PY_CODE_FILE] = (code) + 1, [USP_PY_CODE_NAME] = (code) + 3,                              \
    [USP_PY_CODE_LINE_TABLE] = (code) + 4, [USP_PY_CODE_FIRST_LINE] = (code) + 5,                  \
    [USP_PY_CODE_BYTECODE] = (code) + 9

static const version_row rows[] = {
    {
        .minor = 9,
        .word_size = 8,
        .run_form = USP_PY_FRAME_FOR_EACH_RUN,
        .line_form = USP_PY_LINE_STEPS,
        .strings_keep_wide_copy = true,
        .bytes = WITH_FRAME_OBJECTS(104),
    },
    {
        .minor = 10,
        .word_size = 8,
        .run_form = USP_PY_FRAME_FOR_EACH_RUN,
        .line_form = USP_PY_LINE_RANGES,
        .strings_keep_wide_copy = true,
        .bytes = WITH_FRAME_OBJECTS(96),
    },
    {
        .minor = 11,
        .word_size = 4,
        .run_form = USP_PY_C_FRAME_FOR_EACH_RUN,
        .interpreter_pointer_varies = true,
        .strings_keep_wide_copy = true,
        .bytes =
            {
                [USP_PY_RUNTIME_INTERPRETER] = 28,
                [USP_PY_INTERPRETER_THREAD] = 16,
                [USP_PY_THREAD_NEXT] = 4,
                [USP_PY_THREAD_FRAME] = 40,
                [USP_PY_C_FRAME_CURRENT] = 4,
                [USP_PY_C_FRAME_PREVIOUS] = 8,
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
    },
    {
        .minor = 11,
        .word_size = 8,
        .run_form = USP_PY_C_FRAME_FOR_EACH_RUN,
        .strings_keep_wide_copy = true,
        .bytes =
            {
                [USP_PY_RUNTIME_INTERPRETER] = 40,
                [USP_PY_INTERPRETER_THREAD] = 16,
                [USP_PY_THREAD_NEXT] = 8,
                [USP_PY_THREAD_FRAME] = 56,
                [USP_PY_THREAD_PTHREAD] = 152,
                [USP_PY_C_FRAME_CURRENT] = 8,
                [USP_PY_C_FRAME_PREVIOUS] = 16,
                [USP_PY_FRAME_PREVIOUS] = 48,
                [USP_PY_FRAME_CODE] = 32,
                [USP_PY_FRAME_INSTRUCTION] = 56,
                [USP_PY_FRAME_OWNER] = 69,
                [USP_PY_CODE_FILE] = 112,
                [USP_PY_CODE_NAME] = 128,
                [USP_PY_CODE_LINE_TABLE] = 136,
                [USP_PY_CODE_FIRST_LINE] = 72,
                [USP_PY_CODE_BYTECODE] = 184,
            },
    },
    {
        .minor = 12,
        .word_size = 8,
        .run_form = USP_PY_C_FRAME_FOR_EACH_RUN,
        .serial_after_first_line = 24,
        .bytes =
            {
                [USP_PY_RUNTIME_INTERPRETER] = 40,
                [USP_PY_INTERPRETER_THREAD] = 72,
                [USP_PY_THREAD_NEXT] = 8,
                [USP_PY_THREAD_FRAME] = 56,
                [USP_PY_THREAD_PTHREAD] = 136,
                [USP_PY_C_FRAME_PREVIOUS] = 8,
                [USP_PY_FRAME_PREVIOUS] = 8,
                [USP_PY_FRAME_INSTRUCTION] = 56,
                [USP_PY_FRAME_OWNER] = 70,
                [USP_PY_CODE_FILE] = 112,
                [USP_PY_CODE_NAME] = 128,
                [USP_PY_CODE_LINE_TABLE] = 136,
                [USP_PY_CODE_FIRST_LINE] = 68,
                [USP_PY_CODE_BYTECODE] = 192,
            },
    },
    {
        .minor = 13,
        .run_form = USP_PY_SHIM_FOR_EACH_RUN,
        .serial_after_first_line = 24,
        .free_threaded_string_width_shift = STRING_WIDTH_SHIFT,
        .listed = {LISTED(19, 28, 34)},
    },
    {
        .minor = 14,
        .run_form = USP_PY_SHIM_FOR_EACH_RUN,
        .serial_after_first_line = 24,
        .free_threaded_string_width_shift = 8,
        .listed = {[USP_PY_FRAME_BYTECODE_COPY] = 38,
                   [USP_PY_CODE_BYTECODE_COPIES] = 49,
                   LISTED(22, 31, 39)},
    },
};

static const version_row *find_row(uint32_t version, uint8_t word_size) {
    for (const version_row *row = rows; row < rows + USP_COUNT_OF(rows); row++)
        if (version >> 16 == (3U << 8 | row->minor) &&
            (row->word_size == 0 || row->word_size == word_size))
            return row;
    return NULL;
}

/* After its header, a string or a bytes object has a word each for its length and its hash. */
static void lay_out_objects(usp_python_layout *layout, const version_row *row,
                            bool is_free_threaded) {
    uint32_t word = layout->word_size;
    uint32_t header = (is_free_threaded ? FREE_THREADED_HEADER_WORDS : HEADER_WORDS) * word;
    uint32_t *offsets = layout->offsets;
    offsets[USP_PY_OBJECT_LENGTH] = header;
    offsets[USP_PY_BYTES_CONTENTS] = offsets[USP_PY_STRING_STATE] = header + 2 * word;
    offsets[USP_PY_STRING_ASCII_TEXT] = header + (row->strings_keep_wide_copy ? 4 : 3) * word;
    offsets[USP_PY_STRING_OTHER_TEXT] = header + (row->strings_keep_wide_copy ? 7 : 5) * word;
    layout->string_width_shift =
        is_free_threaded ? row->free_threaded_string_width_shift : STRING_WIDTH_SHIFT;
}

static uint64_t read_entry(usp_reader *r, uint64_t runtime, size_t index) {
    return usp_read_field(r, runtime, index * sizeof(uint64_t), sizeof(uint64_t));
}

bool usp_python_layout_init(usp_python_layout *layout, uint32_t version, uint8_t word_size,
                            const usp_memory *memory, uint64_t runtime) {
    const version_row *row = find_row(version, word_size);
    if (!row)
        return false;
    *layout = (usp_python_layout){.word_size = word_size,
                                  .run_form = row->run_form,
                                  .line_form = row->line_form,
                                  .interpreter_pointer_varies = row->interpreter_pointer_varies};
    usp_reader r = {memory, word_size, false};
    uint32_t *offsets = layout->offsets;
    for (size_t field = 0; field < USP_PY_FIELD_COUNT; field++)
        offsets[field] = row->listed[field] ? (uint32_t)read_entry(&r, runtime, row->listed[field])
                                            : row->bytes[field];
    if (row->serial_after_first_line)
        offsets[USP_PY_CODE_SERIAL] =
            offsets[USP_PY_CODE_FIRST_LINE] + row->serial_after_first_line;
    bool may_be_free_threaded = row->free_threaded_string_width_shift != 0;
    lay_out_objects(layout, row,
                    may_be_free_threaded && read_entry(&r, runtime, FREE_THREADING_ENTRY) == 1);
    return !r.has_failed;
}
