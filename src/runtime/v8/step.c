#include "runtime/v8/step.h"

#include "base/text.h"
#include "machine/instruction.h"
#include "runtime/runtime.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/places.h"

/* The words below a frame record, counted downwards from 1. */
enum {
    CONTEXT_SLOT = 1, /* holds a marker instead, unless the frame is a JavaScript function's */
    CLOSURE_SLOT = 2,
    BYTECODE_SLOT = 4,
    OFFSET_SLOT = 5,
    FEEDBACK_SLOT = 6,
    FIRST_SAVED_SLOT = 3, /* of a frame that C++ has called */
    SAVED_REGISTERS_SIZE = 256,
    MARKER_LIMIT = 128, /* a marker is twice the number of the frame's type */
};

enum {
    SP = USP_X86_64_RSP,
    FP = USP_X86_64_RBP,
    PC = USP_X86_64_RIP,
    CLOSURE_REGISTER = USP_X86_64_RDI,
    OFFSET_REGISTER = USP_X86_64_R8 + 1,
    R12 = USP_X86_64_R8 + 4,
    BYTECODE_REGISTER = R12,
};

typedef struct v8_state {
    bool is_started;
    usp_v8_places places;
    usp_v8_code_finder finder;
    usp_v8_frame_reader reader;
    /* The previous frame of this walk was its first, and a builtin without a frame of its own. */
    bool follows_frameless_leaf;
} v8_state;

typedef struct stepper {
    usp_runtime_instance *instance;
    v8_state *state;
    const usp_v8_details *details;
    usp_language_step *step;
    usp_v8_heap heap;
    uint64_t pc, sp, fp;
} stepper;

/* A word below the frame record; 0 unless it has been pushed, and is at hand. */
static uint64_t read_slot(const stepper *s, unsigned slot) {
    uint64_t distance = (uint64_t)slot * USP_V8_WORD;
    uint64_t word = 0;
    if (s->fp >= s->sp && s->fp - s->sp >= distance)
        usp_memory_read_uint(s->step->thread->stack, s->fp - distance, USP_V8_WORD, &word);
    return word;
}

/* A register's value in the thread's innermost frame; 0 if it is not known. */
static uint64_t thread_register(const stepper *s, unsigned number) {
    const usp_registers *registers = s->step->thread->registers;
    return usp_registers_has(registers, number) ? registers->values[number] : 0;
}

/* The type of a frame that is no JavaScript function's, or else 0. */
static uint64_t type_of_frame(const stepper *s) {
    uint64_t marker = read_slot(s, CONTEXT_SLOT);
    return marker % 2 == 0 && marker < MARKER_LIMIT ? marker / 2 : 0;
}

static bool has_closure(const stepper *s) {
    return usp_v8_is_pointer(read_slot(s, CONTEXT_SLOT)) &&
           usp_v8_is_pointer(read_slot(s, CLOSURE_SLOT));
}

/* What is not yet in a frame that is being built is still in its register. */
static usp_v8_frame read_frame(const stepper *s, bool has_record) {
    usp_v8_frame frame = {
        .pc = s->pc, .is_exact = s->step->is_exact, .is_at_rest = s->step->thread->is_at_rest};
    frame.is_between_frames = !has_record;
    if (has_record) {
        frame.context = read_slot(s, CONTEXT_SLOT);
        frame.closure = read_slot(s, CLOSURE_SLOT);
        frame.bytecode = read_slot(s, BYTECODE_SLOT);
        frame.bytecode_offset = read_slot(s, OFFSET_SLOT);
        frame.feedback = read_slot(s, FEEDBACK_SLOT);
    }
    if (s->step->index == 0 || s->state->follows_frameless_leaf) {
        frame.closure = frame.closure ? frame.closure : thread_register(s, CLOSURE_REGISTER);
        frame.bytecode = frame.bytecode ? frame.bytecode : thread_register(s, BYTECODE_REGISTER);
    }
    return frame;
}

static void push_calls(const stepper *s, const usp_v8_calls *calls, usp_code_kind kind) {
    s->step->code = kind;
    for (size_t i = 0; i < calls->count; i++)
        usp_language_stack_push(
            s->instance->stack,
            (usp_language_frame){.place = USP_AT_SOURCE_LINE,
                                 .traits = i + 1 < calls->count ? USP_FRAME_IS_INLINED_CALL : 0,
                                 .function = calls->items[i].function,
                                 .file = calls->items[i].file,
                                 .line = calls->items[i].line});
}

static void push_stub(const stepper *s, const char *name) {
    usp_language_stack *stack = s->instance->stack;
    s->step->code = USP_CODE_STUB;
    usp_language_stack_push(stack, (usp_language_frame){.place = USP_AT_SOURCE_LINE,
                                                        .traits = USP_FRAME_NAMES_STUB,
                                                        .function = usp_language_stack_add_text(
                                                            stack, usp_bytes_of_string(name))});
}

/* Fills in the caller. False if the record's words are not at hand. */
static bool follow_record(const stepper *s, const usp_v8_frame_record *record) {
    usp_language_step *step = s->step;
    uint64_t pc = 0;
    uint64_t fp = 0;
    if (!usp_v8_evaluate(record->return_address, step->registers, step->thread->stack, &pc) ||
        !usp_v8_evaluate(record->caller_fp, step->registers, step->thread->stack, &fp))
        return false;
    usp_v8_term slot = record->return_address;
    uint64_t sp = s->sp;
    if (slot.kind == USP_V8_STORED)
        sp = step->registers->values[slot.base] + (uint64_t)(int64_t)slot.offset + USP_V8_WORD;
    usp_registers_set(&step->caller, PC, pc);
    usp_registers_set(&step->caller, SP, sp);
    usp_registers_set(&step->caller, FP, fp);
    /* At a call, V8 itself relies on rbp. */
    bool is_sure = record->is_certain || !step->is_exact;
    step->method = !usp_v8_record_is_at_fp(record) ? USP_METHOD_ANALYSIS
                   : is_sure                       ? USP_METHOD_TABLE
                                                   : USP_METHOD_FRAME_POINTER;
    return true;
}

static usp_v8_place locate(const stepper *s, uint64_t address) {
    return usp_v8_locate(&s->state->places, s->instance->space, s->instance->memory, address);
}

static bool is_builtin(usp_v8_place place) {
    return place.kind == USP_V8_IN_BUILTIN || place.kind == USP_V8_IN_COPIED_BUILTIN;
}

static bool leads_to_code(const stepper *s) {
    uint64_t pc = s->step->caller.values[PC];
    usp_v8_place place = locate(s, pc);
    usp_memory builtins = usp_v8_builtins_memory(&s->details->builtins);
    return is_builtin(place) ? usp_follows_call(&usp_arch_x86_64, &builtins, place.offset)
                             : usp_address_space_mapping_at(s->instance->space, pc) != NULL;
}

/* Fills in the caller, and falls back to the record at rbp if `record` leads nowhere. */
static usp_language_outcome find_caller(const stepper *s, usp_v8_frame_record *record) {
    /* Code may leave its frame by counting from sp. */
    usp_v8_term saved_fp = record->caller_fp;
    if (saved_fp.kind == USP_V8_STORED && saved_fp.base == SP &&
        s->sp + (uint64_t)(int64_t)saved_fp.offset == s->fp)
        *record = usp_v8_record_at_fp(true);
    if (!usp_v8_record_is_at_fp(record)) {
        if (follow_record(s, record) && leads_to_code(s))
            return USP_LANGUAGE_STEPS;
        *record = usp_v8_record_at_fp(false);
    }
    s->step->method = USP_METHOD_FRAME_POINTER;
    bool is_possible = s->fp >= s->sp && s->fp % USP_V8_WORD == 0;
    s->step->end = is_possible ? USP_END_STACK_EXHAUSTED : USP_END_BAD_RULE;
    return is_possible && follow_record(s, record) ? USP_LANGUAGE_STEPS : USP_LANGUAGE_ENDS;
}

/* V8's code keeps no register for its caller, so an entry frame saves the registers that C++
 * expects back. */
static void restore_saved_registers(const stepper *s) {
    static const uint8_t saved[] = {R12, R12 + 1, R12 + 2, R12 + 3, USP_X86_64_RBX};
    const usp_v8_layout *layout = &s->details->layout;
    uint64_t type = type_of_frame(s);
    if (s->step->is_exact || (type != layout->entry_frame && type != layout->construct_entry_frame))
        return;
    for (unsigned i = 0; i < USP_COUNT_OF(saved); i++)
        usp_registers_set(&s->step->caller, saved[i], read_slot(s, FIRST_SAVED_SLOT + i));
}

/* Pushes the calls that have just been read, or else those that the memo had. */
static bool push_read_or_recalled(const stepper *s, usp_v8_memo_key key, const usp_v8_calls *read,
                                  usp_code_kind kind) {
    usp_v8_memo *memo = &s->state->reader.memo;
    usp_v8_calls recalled;
    if (read)
        usp_v8_memo_keep(memo, s->heap.allocator, key, read);
    else if (!usp_v8_memo_recall(memo, key, USP_V8_TRUST_LONGER, &recalled))
        return false;
    push_calls(s, read ? read : &recalled, kind);
    return true;
}

static bool push_fresh_calls(const stepper *s, usp_v8_memo_key key, usp_code_kind kind) {
    usp_v8_calls calls;
    if (!usp_v8_memo_recall(&s->state->reader.memo, key, USP_V8_TRUST_BRIEFLY, &calls))
        return false;
    push_calls(s, &calls, kind);
    return true;
}

static bool push_interpreted_frame(const stepper *s, usp_v8_role role) {
    enum { LONGEST_BYTECODE = 1 << 24 };
    usp_v8_frame frame = read_frame(s, true);
    frame.may_be_builtins = role != USP_V8_INTERPRETER;
    /* A handler stores its offset in the frame only when it calls something. */
    uint64_t offset = thread_register(s, OFFSET_REGISTER);
    if (s->state->follows_frameless_leaf &&
        frame.bytecode == thread_register(s, BYTECODE_REGISTER) &&
        offset + 1 >= s->details->layout.bytecode_header_size && offset < LONGEST_BYTECODE)
        frame.bytecode_offset = offset << 32;
    usp_v8_memo_key key = {{frame.bytecode, frame.closure, frame.bytecode_offset}};
    if (push_fresh_calls(s, key, USP_CODE_INTERPRETER))
        return true;
    usp_v8_calls calls;
    bool is_read = usp_v8_read_interpreted_frame(&s->state->reader, &s->heap, &frame, &calls);
    return push_read_or_recalled(s, key, is_read ? &calls : NULL, USP_CODE_INTERPRETER);
}

/* Pushes the JavaScript function whose frame a builtin may be running in. No return address leads
 * to that function, so a later step would miss it. */
static void push_borrowed_frame(const stepper *s) {
    usp_v8_frame frame = read_frame(s, true);
    usp_v8_calls calls;
    s->step->has_gap = !usp_v8_read_frame_without_code(&s->state->reader, &s->heap, &frame, &calls);
    if (!s->step->has_gap && calls.count > 0)
        push_calls(s, &calls, USP_CODE_INTERPRETER);
}

/* Without symbols, the interpreter shows by where bytecodes return to it, and handlers by returning
 * there. The rest of the interpreter is then found by its frame. */
static usp_v8_role infer_role(const stepper *s, usp_v8_place place, bool has_function_frame) {
    const usp_v8_builtins *builtins = &s->details->builtins;
    if (usp_v8_is_return_to_interpreter(builtins, place.offset))
        return USP_V8_INTERPRETER;
    if (has_function_frame)
        return USP_V8_UNNAMED;
    usp_v8_place caller = locate(s, s->step->caller.values[PC]);
    return is_builtin(caller) && usp_v8_is_return_to_interpreter(builtins, caller.offset)
               ? USP_V8_GLUE
               : USP_V8_WORKER;
}

static usp_language_outcome step_builtin(const stepper *s, usp_v8_place place) {
    usp_language_step *step = s->step;
    usp_v8_builtin builtin =
        usp_v8_builtin_at(&s->details->builtins, place.offset - !step->is_exact);
    /* The deoptimiser saves all registers below the frame, and later takes the frame off the stack
     * while it works out the new ones. */
    if (builtin.role == USP_V8_DEOPTIMISER && s->fp < s->sp + SAVED_REGISTERS_SIZE)
        return USP_LANGUAGE_ENDS;
    usp_v8_frame_record record = builtin.role == USP_V8_DEOPTIMISER
                                     ? usp_v8_record_at_fp(false)
                                     : usp_v8_record_of_builtin(&s->state->places, place.offset);
    usp_language_outcome outcome = find_caller(s, &record);
    bool has_record = usp_v8_record_is_at_fp(&record);
    bool has_function_frame = has_record && has_closure(s);
    usp_v8_role role =
        builtin.role == USP_V8_UNNAMED ? infer_role(s, place, has_function_frame) : builtin.role;
    if (has_record)
        restore_saved_registers(s);
    if (role == USP_V8_GLUE || role == USP_V8_INTERPRETER)
        step->code = USP_CODE_INTERPRETER;

    if (role == USP_V8_INTERPRETER && has_record && type_of_frame(s) == 0)
        step->has_gap = !push_interpreted_frame(s, role) && has_function_frame;
    else if (role == USP_V8_UNNAMED && push_interpreted_frame(s, role))
        return outcome;
    else if (has_function_frame && !record.is_certain)
        push_borrowed_frame(s);
    if (step->code == USP_CODE_NATIVE && place.kind == USP_V8_IN_COPIED_BUILTIN && builtin.name)
        push_stub(s, builtin.name);
    return outcome;
}

/* False if the code may be a copy of a builtin, or none of V8's. */
static bool describe_generated_code(const stepper *s, usp_v8_frame_record *record) {
    usp_language_step *step = s->step;
    bool has_record = usp_v8_record_is_at_fp(record);
    uint64_t type = has_record ? type_of_frame(s) : 0;
    if (type == s->details->layout.wasm_frame)
        return true;
    if (type != 0 && type != s->details->layout.regexp_frame && !step->is_exact)
        return false;
    usp_v8_frame frame = read_frame(s, has_record);
    usp_v8_memo_key key = {{frame.pc, frame.closure, frame.is_exact}};
    if (!step->is_exact && push_fresh_calls(s, key, USP_CODE_COMPILED))
        return true;

    bool has_function_frame = has_record && has_closure(s);
    usp_v8_code code =
        usp_v8_find_code(&s->state->finder, &s->heap, s->pc - !step->is_exact, has_function_frame);
    if (code.tier == USP_V8_BASELINE && step->is_exact &&
        usp_v8_is_before_first_call(&s->heap, &code, s->pc)) {
        *record = usp_v8_record_at_entry();
        frame = read_frame(s, false);
        key.words[1] = frame.closure;
    }
    if (code.tier == USP_V8_REGEXP)
        push_stub(s, "[regular expression]");
    if (code.tier == USP_V8_INTERPRETER_COPY && has_function_frame)
        step->has_gap = !push_interpreted_frame(s, USP_V8_INTERPRETER);
    if (code.tier != USP_V8_NO_CODE && code.tier < USP_V8_BASELINE)
        return true;
    usp_v8_calls calls;
    bool is_read = code.tier != USP_V8_NO_CODE &&
                   usp_v8_read_compiled_frame(&s->state->reader, &s->heap, &frame, &code, &calls);
    if (push_read_or_recalled(s, key, is_read ? &calls : NULL, USP_CODE_COMPILED))
        return true;
    step->has_gap = code.tier != USP_V8_NO_CODE || has_function_frame;
    return code.tier != USP_V8_NO_CODE;
}

static usp_language_outcome step_generated_code(const stepper *s) {
    usp_language_step *step = s->step;
    usp_v8_frame_record record = step->is_exact
                                     ? usp_v8_find_record_in_generated_code(s->heap.memory, s->pc)
                                     : usp_v8_record_at_fp(true);
    /* What the frame holds is known only once its record has been checked. */
    find_caller(s, &record);
    if (describe_generated_code(s, &record))
        return find_caller(s, &record);
    if (usp_v8_discover_copy(&s->state->places, s->heap.memory, s->pc)) {
        step->has_gap = false;
        return step_builtin(s, locate(s, s->pc));
    }
    /* The builtin that changes a frame's tier makes a call with no return address below it. */
    if (step->has_gap && !usp_address_space_mapping_at(s->instance->space, s->pc))
        step->has_gap = !push_interpreted_frame(s, USP_V8_UNNAMED);
    /* The process may have another JIT, whose frames look different. */
    bool is_v8s = has_closure(s) || type_of_frame(s) != 0 || !usp_v8_record_is_at_fp(&record);
    return is_v8s ? find_caller(s, &record) : USP_LANGUAGE_PASSES;
}

static void start(usp_runtime_instance *instance) {
    v8_state *state = instance->state;
    const usp_v8_details *details = instance->runtime->details;
    const usp_allocator *allocator = instance->stack->allocator;
    state->is_started = true;
    state->places = (usp_v8_places){.module = instance->module,
                                    .builtins = &details->builtins,
                                    .record_indexes.allocator = allocator};
    state->finder.start_by_page.allocator = state->finder.barren_pages.allocator = allocator;
    usp_v8_frame_reader_init(&state->reader, instance->stack, details->builtins.bytecode_sizes);
}

static void forget(usp_runtime_instance *instance) {
    v8_state *state = instance->state;
    if (!state->is_started)
        return;
    usp_v8_places_deinit(&state->places);
    usp_v8_code_finder_deinit(&state->finder);
    usp_v8_frame_reader_deinit(&state->reader);
}

static usp_language_outcome take_step(usp_runtime_instance *instance, usp_language_step *step) {
    v8_state *state = instance->state;
    const usp_v8_details *details = instance->runtime->details;
    const usp_registers *registers = step->registers;
    if (step->is_last_resort || registers->cpu != USP_CPU_X86_64)
        return USP_LANGUAGE_PASSES;
    if (!state->is_started)
        start(instance);
    state->reader.functions.walk += step->index == 0;
    state->reader.memo.walk_count = state->reader.functions.walk;
    state->follows_frameless_leaf &= step->index == 1;

    stepper s = {instance,
                 state,
                 details,
                 step,
                 {&details->layout, instance->memory, instance->stack->allocator},
                 registers->values[PC],
                 registers->values[SP],
                 registers->values[FP]};
    usp_v8_place place = locate(&s, s.pc);
    if (place.kind == USP_V8_IN_NATIVE_CODE)
        return USP_LANGUAGE_PASSES;
    if (!usp_registers_has(registers, FP)) {
        step->end = USP_END_LOST_REGISTER;
        return is_builtin(place) ? USP_LANGUAGE_ENDS : USP_LANGUAGE_PASSES;
    }
    usp_language_outcome outcome =
        is_builtin(place) ? step_builtin(&s, place) : step_generated_code(&s);
    state->follows_frameless_leaf =
        step->index == 0 && is_builtin(place) && step->method == USP_METHOD_ANALYSIS;
    return outcome;
}

const usp_language usp_language_javascript = {
    .name = "JavaScript",
    .owner_name = "[JavaScript]",
    .names_show_file = true,
    .library_prefix = "libnode",
    .state_size = sizeof(v8_state),
    .forget = forget,
    .step = take_step,
    .is_mapped_many_times = true,
};
