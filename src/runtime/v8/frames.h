/* Says which JavaScript calls a frame stands for. The frame's words may be some milliseconds older
 * than the heap, and by then another object may lie where one of them points. So a function is
 * believed only if two of the words lead to it independently. Not thread-safe. */
#ifndef USP_RUNTIME_V8_FRAMES_H
#define USP_RUNTIME_V8_FRAMES_H

#include "runtime/v8/memo.h"
#include "runtime/v8/optimised.h"

/* What the stack and the registers say of a frame. A word that is not at hand is 0. */
typedef struct usp_v8_frame {
    uint64_t pc;
    bool is_exact;
    bool is_at_rest; /* the words are as young as the heap */
    /* The code at the pc builds or leaves a frame, and the stack has a return address just where
     * that code says. Other code in its place would hardly fit so well. */
    bool is_between_frames;
    uint64_t context, closure;
    /* The next three words mean something only if the function is not optimised. */
    uint64_t bytecode;
    uint64_t bytecode_offset; /* baseline code keeps other things here */
    uint64_t feedback;
    bool may_be_builtins; /* the frame may be a builtin's, and those three words stale */
} usp_v8_frame;

typedef struct usp_v8_frame_reader {
    usp_bytes bytecode_sizes;
    usp_v8_functions functions;
    usp_v8_memo memo;
    usp_v8_scratch scratch;
    /* What frames have proved. Samples come in order of time, so code that an earlier frame has
     * proved, and that is still there, was there for the present frame too. */
    usp_map shared_by_bytecode, proved_code;
} usp_v8_frame_reader;

void usp_v8_frame_reader_init(usp_v8_frame_reader *reader, usp_language_stack *text,
                              usp_bytes bytecode_sizes);
void usp_v8_frame_reader_deinit(usp_v8_frame_reader *reader);

/* Each of the following functions is false if the calls cannot be proved. */

bool usp_v8_read_interpreted_frame(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                   const usp_v8_frame *frame, usp_v8_calls *calls);

/* `code` is baseline or optimised. */
bool usp_v8_read_compiled_frame(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                const usp_v8_frame *frame, const usp_v8_code *code,
                                usp_v8_calls *calls);

/* For a frame whose code is not known. The calls have no line, and none that is inlined; there are
 * none at all if the function is a builtin. */
bool usp_v8_read_frame_without_code(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                    const usp_v8_frame *frame, usp_v8_calls *calls);

#endif
