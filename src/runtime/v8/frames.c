#include "runtime/v8/frames.h"

#include "runtime/v8/hints.h"
#include "runtime/v8/tables.h"

enum { FEEDBACK_SHARED = 24 };

void usp_v8_frame_reader_init(usp_v8_frame_reader *reader, usp_language_stack *text,
                              usp_bytes bytecode_sizes) {
    *reader = (usp_v8_frame_reader){.bytecode_sizes = bytecode_sizes,
                                    .shared_by_bytecode.allocator = text->allocator,
                                    .proved_code.allocator = text->allocator};
    usp_v8_functions_init(&reader->functions, text);
}

void usp_v8_frame_reader_deinit(usp_v8_frame_reader *reader) {
    const usp_allocator *allocator = reader->proved_code.allocator;
    usp_v8_functions_deinit(&reader->functions);
    usp_v8_memo_deinit(&reader->memo, allocator);
    usp_v8_scratch_deinit(&reader->scratch, allocator);
    usp_map_deinit(&reader->shared_by_bytecode);
    usp_map_deinit(&reader->proved_code);
}

static usp_v8_object shared_of_frame(const usp_v8_heap *heap, const usp_v8_frame *frame) {
    return usp_v8_shared_of_closure(heap, usp_v8_follow(heap, frame->closure));
}

static usp_v8_object shared_of_feedback(const usp_v8_heap *heap, uint64_t word) {
    usp_v8_object vector =
        usp_v8_as(usp_v8_follow(heap, word), heap->layout->types.feedback_vector);
    return usp_v8_field(heap, vector, FEEDBACK_SHARED);
}

static bool owns(const usp_v8_heap *heap, usp_v8_object shared, usp_v8_object bytecode) {
    return bytecode.address && shared.type == heap->layout->types.shared &&
           usp_v8_bytecode_of(heap, shared).address == bytecode.address;
}

/* Finds the function that owns a frame's bytecode. Bytecode does not point at its function. The
 * frame's closure does, but closures are often young and soon moved, so the feedback vector is
 * tried too. */
static usp_v8_object find_owner(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                const usp_v8_frame *frame, usp_v8_object bytecode) {
    if (!bytecode.address)
        return (usp_v8_object){0};
    usp_v8_object shared = shared_of_frame(heap, frame);
    if (frame->may_be_builtins)
        return owns(heap, shared, bytecode) ? shared : (usp_v8_object){0};
    if (!owns(heap, shared, bytecode))
        shared = shared_of_feedback(heap, frame->feedback);
    if (!owns(heap, shared, bytecode))
        shared = shared_of_feedback(heap, frame->bytecode_offset);
    if (owns(heap, shared, bytecode)) {
        usp_v8_keep_hint(&reader->shared_by_bytecode, bytecode.address, shared.address + 1);
        return shared;
    }
    /* An earlier frame's proof comes last, since a function that has died since then may still
     * point at the address of its bytecode. */
    const usp_map_value *known = usp_map_find(&reader->shared_by_bytecode, bytecode.address);
    shared = usp_v8_follow(heap, known ? known->number : 0);
    if (owns(heap, shared, bytecode))
        return shared;
    /* A debugger runs a copy of the bytecode, which holds its breakpoints. */
    return frame->is_at_rest ? shared_of_frame(heap, frame) : (usp_v8_object){0};
}

static usp_v8_object bytecode_of_frame(const usp_v8_heap *heap, const usp_v8_frame *frame) {
    return usp_v8_as(usp_v8_follow(heap, frame->bytecode), heap->layout->types.bytecode);
}

bool usp_v8_read_interpreted_frame(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                   const usp_v8_frame *frame, usp_v8_calls *calls) {
    usp_v8_object bytecode = bytecode_of_frame(heap, frame);
    usp_v8_object shared = find_owner(reader, heap, frame, bytecode);
    /* The frame's offset counts from the tagged address of the bytecode's array. */
    int64_t offset =
        (int64_t)usp_v8_integer(frame->bytecode_offset) + 1 - heap->layout->bytecode_header_size;
    int32_t position = USP_V8_NO_POSITION;
    if (usp_v8_is_integer(frame->bytecode_offset) && offset < usp_v8_length(heap, bytecode))
        position = usp_v8_position_of_bytecode(heap, bytecode, offset, &reader->scratch);
    calls->count = 0;
    return usp_v8_add_call(&reader->functions, heap, shared, position, calls);
}

static int32_t position_in_baseline_code(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                         const usp_v8_frame *frame, const usp_v8_code *code,
                                         usp_v8_object bytecode) {
    const usp_v8_layout *layout = heap->layout;
    usp_v8_scratch *scratch = &reader->scratch;
    usp_v8_object array = usp_v8_field(heap, code->object, layout->release->code_positions);
    usp_bytes table = usp_v8_copy_bytes(heap, array, &scratch->table);
    usp_bytes bytes = usp_v8_copy(heap, bytecode.address + layout->bytecode_header_size,
                                  usp_v8_length(heap, bytecode), &scratch->other_table);
    int64_t offset = 0;
    return usp_v8_find_baseline_bytecode(table, bytes, reader->bytecode_sizes,
                                         frame->pc - !frame->is_exact - code->start, &offset)
               ? usp_v8_position_of_bytecode(heap, bytecode, offset, scratch)
               : USP_V8_NO_POSITION;
}

/* A hash that differs for any code that takes the same place later, since a script's id is never
 * used again. */
static uint64_t identity_of(const usp_v8_heap *heap, const usp_v8_code *code,
                            usp_v8_object shared) {
    uint64_t traits[] = {code->start, code->size, code->object.address, shared.address,
                         usp_v8_id_of_script(heap, usp_v8_script_of(heap, shared))};
    return usp_hash_bytes(traits, sizeof traits);
}

/* Whether the frame's words lead to the function whose code is at the pc now. */
static bool frame_agrees(const usp_v8_heap *heap, const usp_v8_frame *frame,
                         const usp_v8_code *code, usp_v8_object shared) {
    return frame->is_at_rest || frame->is_between_frames ||
           shared_of_frame(heap, frame).address == shared.address ||
           (code->tier == USP_V8_BASELINE && owns(heap, shared, bytecode_of_frame(heap, frame)));
}

bool usp_v8_read_compiled_frame(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                const usp_v8_frame *frame, const usp_v8_code *code,
                                usp_v8_calls *calls) {
    bool is_baseline = code->tier == USP_V8_BASELINE;
    usp_v8_object bytecode =
        is_baseline ? usp_v8_bytecode_in(heap, code->object) : (usp_v8_object){0};
    usp_v8_object shared =
        is_baseline ? find_owner(reader, heap, frame, bytecode) : usp_v8_shared_of_code(heap, code);
    if (!shared.address)
        return false;
    uint64_t identity = identity_of(heap, code, shared);
    usp_v8_memo_key key = {{frame->pc, identity, frame->is_exact}};
    if (usp_v8_memo_recall(&reader->memo, key, USP_V8_TRUST_ALWAYS, calls))
        return true;

    bool is_call_site = false;
    calls->count = 0;
    bool is_read =
        is_baseline
            ? usp_v8_add_call(&reader->functions, heap, shared,
                              position_in_baseline_code(reader, heap, frame, code, bytecode), calls)
            : usp_v8_read_optimised_calls(&reader->functions, heap, code, frame->pc,
                                          frame->is_exact, &reader->scratch, calls, &is_call_site);
    if (!is_read || !(is_call_site || usp_map_find(&reader->proved_code, identity) ||
                      frame_agrees(heap, frame, code, shared)))
        return false;
    usp_v8_keep_hint(&reader->proved_code, identity, 0);
    /* V8 may yet collect the positions of a function that has none. */
    if (calls->items[0].line != 0)
        usp_v8_memo_keep(&reader->memo, heap->allocator, key, calls);
    return true;
}

bool usp_v8_read_frame_without_code(usp_v8_frame_reader *reader, const usp_v8_heap *heap,
                                    const usp_v8_frame *frame, usp_v8_calls *calls) {
    usp_v8_object closure = usp_v8_follow(heap, frame->closure);
    usp_v8_object shared = usp_v8_shared_of_closure(heap, closure);
    calls->count = 0;
    if (!usp_v8_script_of(heap, shared).address)
        return shared.address != 0;
    uint64_t context = usp_v8_field(heap, closure, heap->layout->function_context).address;
    bool agrees = frame->is_at_rest || owns(heap, shared, bytecode_of_frame(heap, frame)) ||
                  (context && context == usp_v8_follow(heap, frame->context).address);
    return agrees && usp_v8_add_call(&reader->functions, heap, shared, USP_V8_NO_POSITION, calls);
}
