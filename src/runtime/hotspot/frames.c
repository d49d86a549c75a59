#include "runtime/hotspot/frames.h"

#include "runtime/hotspot/preview.h"

enum {
    PC = USP_X86_64_RIP,
    SP = USP_X86_64_RSP,
    FP = USP_X86_64_RBP,
    /* While an exception passes from frame to frame, rdx has the pc of the next frame. */
    THROWING_PC = USP_X86_64_RDX,
    /* r13 has the interpreter's place in the bytecodes; and as an interpreted method is entered,
     * the sp that its caller had before an adapter made room for the arguments. */
    BYTECODE_POINTER = USP_X86_64_R8 + 5,
    SENDER_SP = BYTECODE_POINTER,
};

/* Offsets from the frame pointer. The last three are for interpreted frames. */
enum {
    WORD = USP_JVM_WORD,
    RECORD_SIZE = 2 * WORD, /* the caller's frame pointer, and the return address */
    SENDER_SP_BELOW = 1 * WORD,
    METHOD_BELOW = 3 * WORD,
    BYTECODE_POINTER_BELOW = 8 * WORD,
};

/* In instructions. */
enum {
    /* The most instructions for which compiled code leaves sp alone while its frame is incomplete,
     * or while it has pushed more than its frame. */
    LONGEST_CALM = 64,
    LONGEST_PREVIEW = 256,
    /* An unrolled cipher is long, and may have put the frame pointer to other use. */
    LONGEST_STUB = 4096,
};

enum {
    MOST_ARGUMENTS_SIZE = 256 * WORD,
    CONTINUATION_ENTRY_REACH = MOST_ARGUMENTS_SIZE + 64 * WORD,
};

typedef struct stepper {
    usp_jvm_code *code;
    const usp_address_space *space;
    usp_language_step *step;
    const usp_jvm_site *site;
    usp_jvm_preview preview;
} stepper;

static uint64_t value_of(const stepper *s, unsigned number) {
    return usp_jvm_preview_register(&s->preview, number);
}

/* Reads a word of the stack. If it lies beyond the copy of the stack, that is noted as the reason
 * why the step fails. */
static uint64_t word_at(stepper *s, uint64_t address) {
    uint64_t word = usp_jvm_preview_word(&s->preview, address);
    if (!word && address >= s->preview.first_sp && !usp_memory_holds(s->preview.stack, address))
        s->step->end = USP_END_STACK_EXHAUSTED;
    return word;
}

/* Starts the preview again from the frame's own registers. */
static void rewind_preview(stepper *s) {
    usp_jvm_preview_start(&s->preview, s->step->registers, s->step->thread->stack,
                          s->code->jvm.memory, s->site->blob->code, s->site->blob->code_end);
}

/* Who may have called a frame. */
typedef enum callers {
    JAVA_CALLERS = 1 << USP_JVM_CALLS_JAVA,
    HELPER_CALLERS = 1 << USP_JVM_CALLS_HELPER,
    NATIVE_CALLERS = HELPER_CALLERS << 2,
    GENERATED_CALLERS = JAVA_CALLERS | HELPER_CALLERS,
    OTHER_CALLERS = HELPER_CALLERS | NATIVE_CALLERS,
    ALL_CALLERS = GENERATED_CALLERS | NATIVE_CALLERS,
} callers;

static bool is_return_address(stepper *s, uint64_t pc, unsigned allowed) {
    if (!usp_jvm_code_heap_at(&s->code->blobs, pc))
        return (allowed & NATIVE_CALLERS) && usp_address_space_find(s->space, pc, NULL);
    const usp_jvm_site *site = usp_jvm_find_site(s->code, pc);
    return site && (allowed >> site->callee & 1);
}

static bool offer_caller(stepper *s, uint64_t pc, uint64_t sp, uint64_t fp, unsigned allowed) {
    bool goes_up = sp > s->preview.first_sp || (sp == s->preview.first_sp && s->step->is_exact);
    if (!goes_up || sp % WORD != 0 || !is_return_address(s, pc, allowed))
        return false;
    usp_registers_set(&s->step->caller, PC, pc);
    usp_registers_set(&s->step->caller, SP, sp);
    if (fp)
        usp_registers_set(&s->step->caller, FP, fp);
    return true;
}

/* Every frame ends in a record, whether or not the frame pointer points at it. */
static bool offer_record(stepper *s, uint64_t record, uint64_t sp, unsigned allowed) {
    return record && offer_caller(s, word_at(s, record + WORD), sp, word_at(s, record), allowed);
}

static bool offer_complete_frame(stepper *s, unsigned allowed) {
    uint32_t size = s->site->blob->frame_size;
    uint64_t end = value_of(s, SP) + size;
    s->step->method = USP_METHOD_TABLE;
    return value_of(s, SP) && size >= RECORD_SIZE &&
           offer_record(s, end - RECORD_SIZE, end, allowed);
}

static bool offer_frame_pointer(stepper *s, unsigned allowed) {
    s->step->method = USP_METHOD_FRAME_POINTER;
    return offer_record(s, value_of(s, FP), value_of(s, FP) + RECORD_SIZE, allowed);
}

/* An adapter from the interpreter may overwrite the register that has the sender's sp. An
 * interpreted sender needs no exact sp, since its frame pointer finds its frame. */
static uint64_t sp_before_adapter(const stepper *s) {
    uint64_t lowest = usp_max(value_of(s, SP) + WORD, s->preview.first_sp);
    return value_of(s, SENDER_SP) - lowest <= MOST_ARGUMENTS_SIZE ? value_of(s, SENDER_SP) : lowest;
}

/* Finds the caller once the preview has returned or jumped out of the blob, provided that it has
 * left no frame on the stack. */
static bool offer_exit(stepper *s, usp_jvm_event event, unsigned allowed) {
    uint64_t sp = value_of(s, SP);
    uint64_t fp = value_of(s, FP);
    s->step->method = USP_METHOD_ANALYSIS;
    if (event == USP_JVM_RETURNED)
        return offer_caller(s, value_of(s, PC), sp, fp, allowed);
    if (event != USP_JVM_JUMPED_AWAY && event != USP_JVM_JUMPED_INDIRECTLY)
        return false;
    bool is_indirect = event == USP_JVM_JUMPED_INDIRECTLY;
    if (is_indirect && offer_caller(s, value_of(s, PC), sp, fp, JAVA_CALLERS))
        return true;
    bool has_adapted = is_indirect && s->site->blob->kind == USP_JVM_BLOB_OF_ADAPTERS;
    uint64_t caller_sp = has_adapted ? sp_before_adapter(s) : sp + WORD;
    return sp && offer_caller(s, word_at(s, sp), caller_sp, fp, allowed & GENERATED_CALLERS);
}

static bool offer_throwing_frame(stepper *s, usp_jvm_event event) {
    return (event == USP_JVM_JUMPED_AWAY || event == USP_JVM_JUMPED_INDIRECTLY) &&
           offer_caller(s, value_of(s, THROWING_PC), value_of(s, SP), value_of(s, FP),
                        JAVA_CALLERS);
}

static bool push_frames(stepper *s, const usp_jvm_site *site) {
    for (size_t i = 0; i < site->frame_count; i++)
        if (!usp_language_stack_push(s->code->jvm.stack, site->frames[i]))
            return false;
    return site->frame_count > 0;
}

static bool is_text(const stepper *s, uint32_t number, const char *text) {
    return strcmp(usp_interner_get(&s->code->jvm.stack->text, number), text) == 0;
}

static const usp_jvm_method *interpreted_method(stepper *s, uint64_t fp) {
    return usp_jvm_find_method(&s->code->methods, &s->code->jvm, word_at(s, fp - METHOD_BELOW));
}

/* The return address into a frame that is to be deoptimised has been replaced by a handler's. The
 * frame keeps the original in one of its slots. */
static const usp_jvm_site *original_site(stepper *s, const usp_jvm_site *site, uint64_t sp) {
    const usp_jvm_blob *blob = site->blob;
    if (!usp_jvm_is_deopt_handler(blob, site->pc))
        return site;
    site = usp_jvm_find_site(s->code, word_at(s, sp + blob->original_pc_offset));
    return site && site->blob == blob && site->pc < blob->stubs ? site : NULL;
}

static bool returns_to_method(stepper *s, uint64_t record, const char *name) {
    const usp_jvm_site *site = usp_jvm_find_site(s->code, word_at(s, record + WORD));
    if (!site || site->callee != USP_JVM_CALLS_JAVA)
        return false;
    if (site->blob->kind == USP_JVM_BLOB_OF_INTERPRETER) {
        const usp_jvm_method *method = interpreted_method(s, word_at(s, record));
        return method && is_text(s, method->function, name);
    }
    site = original_site(s, site, record + RECORD_SIZE);
    return site && site->frame_count > 0 && is_text(s, site->frames[0].function, name);
}

/* The frame through which a carrier enters a virtual thread grows by the arguments of the frames
 * that are brought back above it. Its size is therefore unknown, but only Continuation.run calls
 * it, so the stack is searched for a return to that method. */
static bool offer_carrier(stepper *s, uint64_t from) {
    s->step->method = USP_METHOD_ANALYSIS;
    for (uint64_t offset = 0; offset < CONTINUATION_ENTRY_REACH; offset += WORD)
        if (returns_to_method(s, from + offset, "jdk.internal.vm.Continuation.run"))
            return offer_record(s, from + offset, from + offset + RECORD_SIZE, JAVA_CALLERS);
    return false;
}

/* Runs the preview on until the frame is complete or gone. */
static usp_jvm_event preview_compiled(stepper *s) {
    usp_jvm_event event = USP_JVM_WENT_ON;
    size_t calm = 0;
    for (size_t i = 0; i < LONGEST_PREVIEW && calm < LONGEST_CALM; i++) {
        uint64_t sp = value_of(s, SP);
        event = usp_jvm_preview_step(&s->preview);
        if (!usp_jvm_preview_goes_on(event) ||
            (event == USP_JVM_CALLED && usp_jvm_point_at(s->site->blob, value_of(s, PC))))
            break;
        calm = value_of(s, SP) == sp ? calm + 1 : 0;
    }
    return event;
}

static bool find_caller_of_compiled(stepper *s) {
    const usp_jvm_blob *blob = s->site->blob;
    bool is_native = blob->kind == USP_JVM_BLOB_OF_NATIVE_METHOD;
    if (!s->step->is_exact && is_native && s->site->frame_count > 0 &&
        is_text(s, s->site->frames[0].function, "jdk.internal.vm.Continuation.enterSpecial"))
        return offer_carrier(s, value_of(s, SP) + blob->frame_size - RECORD_SIZE);
    if (!s->step->is_exact && s->site->callee == USP_JVM_CALLS_JAVA)
        return offer_complete_frame(s, GENERATED_CALLERS);
    if (!s->step->is_exact && is_native && offer_complete_frame(s, JAVA_CALLERS))
        return true;
    usp_jvm_event event = preview_compiled(s);
    /* In a method's own code an indirect jump is a switch, unless the method has no frame. */
    bool switches = event == USP_JVM_JUMPED_INDIRECTLY && !is_native && s->site->pc < blob->stubs;
    if (!switches && offer_exit(s, event, GENERATED_CALLERS))
        return true;
    if (event == USP_JVM_RETURNED || !value_of(s, SP))
        rewind_preview(s);
    return offer_complete_frame(s, GENERATED_CALLERS);
}

static bool step_from_compiled(stepper *s) {
    const usp_jvm_blob *blob = s->site->blob;
    const usp_jvm_site *site =
        s->step->is_exact ? s->site : original_site(s, s->site, value_of(s, SP));
    s->step->code = site && site->pc >= blob->stubs ? USP_CODE_STUB : USP_CODE_COMPILED;
    s->step->has_gap = !site || !push_frames(s, site);
    return find_caller_of_compiled(s);
}

/* A stub that has a fixed frame has completed it by the time that it calls the JVM. */
static bool offer_exit_of_stub(stepper *s) {
    uint64_t throwing_pc = value_of(s, THROWING_PC);
    usp_jvm_event event = USP_JVM_WENT_ON;
    for (size_t i = 0; i < LONGEST_STUB && usp_jvm_preview_goes_on(event); i++) {
        event = usp_jvm_preview_step(&s->preview);
        if ((event == USP_JVM_CALLED && offer_complete_frame(s, JAVA_CALLERS)) ||
            (i == LONGEST_PREVIEW && offer_frame_pointer(s, OTHER_CALLERS)))
            return true;
    }
    bool has_set_throwing_pc = value_of(s, THROWING_PC) != throwing_pc;
    return (has_set_throwing_pc && offer_throwing_frame(s, event)) ||
           offer_exit(s, event, ALL_CALLERS) || offer_throwing_frame(s, event);
}

static bool find_caller_of_stub(stepper *s) {
    if (s->site->pc == s->code->call_stub_return && !s->step->is_exact)
        return offer_record(s, value_of(s, FP), value_of(s, FP) + RECORD_SIZE, NATIVE_CALLERS);
    if (!s->step->is_exact && offer_complete_frame(s, JAVA_CALLERS))
        return true;
    if (offer_exit_of_stub(s))
        return true;
    rewind_preview(s);
    s->preview.avoids_branches = true;
    if (offer_exit_of_stub(s))
        return true;
    rewind_preview(s);
    /* A stub with no fixed frame is called as a helper. So if the frame pointer leads to a call of
     * a method, the stub has not set it. */
    return offer_frame_pointer(s, s->site->blob->frame_size ? ALL_CALLERS : OTHER_CALLERS);
}

static bool step_from_stub(stepper *s) {
    s->step->code = USP_CODE_STUB;
    push_frames(s, s->site);
    if (s->site->blob->kind == USP_JVM_BLOB_OF_CONTINUATIONS) {
        s->step->has_gap = true;
        return offer_carrier(s, value_of(s, SP));
    }
    const usp_registers *registers = s->step->registers;
    if (usp_registers_has(registers, SENDER_SP))
        usp_registers_set(&s->step->caller, SENDER_SP, registers->values[SENDER_SP]);
    return find_caller_of_stub(s);
}

/* Runs the preview on to the next bytecode, so that a new frame is complete, but not through the
 * end of a frame. Sets `fp` to that frame's frame pointer. */
static usp_jvm_event preview_interpreter(stepper *s, uint64_t *fp) {
    usp_jvm_event event = USP_JVM_WENT_ON;
    for (size_t i = 0; i < LONGEST_PREVIEW && event <= USP_JVM_CALLED; i++) {
        *fp = value_of(s, FP);
        event = usp_jvm_preview_step(&s->preview);
    }
    return event;
}

/* The frame's own copy of the place in the bytecodes is brought up to date only for calls. A frame
 * that has no copy yet is at its start. */
static bool push_interpreted_frame(stepper *s, uint64_t fp) {
    const usp_jvm_method *method = interpreted_method(s, fp);
    if (!method)
        return false;
    const usp_registers *registers = s->step->registers;
    uint64_t slot = fp - BYTECODE_POINTER_BELOW;
    uint64_t place = method->code;
    if (usp_registers_has(registers, BYTECODE_POINTER) &&
        registers->values[BYTECODE_POINTER] - method->code < method->code_size)
        place = registers->values[BYTECODE_POINTER];
    else if (method->code_size > 0 && slot >= s->preview.first_sp && fp == registers->values[FP])
        usp_memory_read_uint(s->preview.stack, slot, WORD, &place);
    return place - method->code <= method->code_size &&
           usp_language_stack_push(s->code->jvm.stack,
                                   usp_jvm_frame_at(method, (uint32_t)(place - method->code)));
}

static bool step_from_interpreter(stepper *s) {
    s->step->code = USP_CODE_INTERPRETER;
    uint64_t fp = value_of(s, FP);
    if (s->step->is_exact || s->site->callee != USP_JVM_CALLS_JAVA) {
        usp_jvm_event event = preview_interpreter(s, &fp);
        if ((s->site->throws && offer_throwing_frame(s, event)) ||
            offer_exit(s, event, JAVA_CALLERS))
            return true;
    }
    s->step->method = USP_METHOD_TABLE;
    s->step->end = fp ? USP_END_BAD_RULE : USP_END_LOST_REGISTER;
    uint64_t sender_sp = fp ? word_at(s, fp - SENDER_SP_BELOW) : 0;
    if (sender_sp <= fp)
        return false;
    bool has_caller = offer_record(s, fp, sender_sp, GENERATED_CALLERS);
    s->step->has_gap = !push_interpreted_frame(s, fp);
    return has_caller;
}

usp_language_outcome usp_jvm_step(usp_jvm_code *code, const usp_address_space *space,
                                  usp_language_step *step) {
    stepper s; /* its preview is large, and starting that sets what is needed */
    s.code = code;
    s.space = space;
    s.step = step;
    s.site = usp_jvm_find_site(code, step->registers->values[PC]);
    if (!s.site)
        return USP_LANGUAGE_ENDS;
    rewind_preview(&s);
    bool has_caller = false;
    if (s.site->blob->kind == USP_JVM_BLOB_OF_INTERPRETER)
        has_caller = step_from_interpreter(&s);
    else if (usp_jvm_blob_is_method(s.site->blob))
        has_caller = step_from_compiled(&s);
    else
        has_caller = step_from_stub(&s);
    return has_caller ? USP_LANGUAGE_STEPS : USP_LANGUAGE_ENDS;
}
