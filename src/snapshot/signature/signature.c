#include "snapshot/signature/signature.h"

#include "base/text.h"
#include "snapshot/signature/cycle.h"
#include "snapshot/signature/failure.h"

enum {
    SIGNATURE_SIZE = 2048,
    MAX_NAMED_FUNCTIONS = 4,
    NULL_AREA_SIZE = 1 << 16,
    STACK_REACH = 1 << 21, /* of an access that overflows the stack, from sp */
    FRAMES_OF_AN_OVERFLOW = 60,
};

typedef struct signer {
    const usp_snapshot *snapshot;
    const usp_named_stack *stack;
    usp_arena *arena;
    usp_failure failure;
    usp_plain_calls calls;
    usp_blame *blame;
    char text[SIGNATURE_SIZE];
} signer;

static void append(signer *s, const char *before, const char *name) {
    size_t length = strlen(s->text);
    usp_format(s->text + length, sizeof s->text - length, "%s%s", before, name);
}

static bool is_exact(const usp_named_frame *frame) {
    return frame->frame.flags & USP_FRAME_EXACT;
}

/* A trampoline with no name shows in the walk, which marks it and the frame that it interrupted as
 * exact. A mere list of frames, or a guess, has only the handler's name to go by. */
static bool calls_handler(const signer *s, size_t index) {
    const usp_plain_call *call = &s->calls.items[index];
    if (call->part == USP_PART_SIGNAL)
        return true;
    if (call->part != USP_PART_SYSTEM || index == 0 || call->frame_index == 0)
        return false;
    if (s->stack->thread->listed_count || call->frame->doubt != USP_DOUBT_NONE)
        return !call->has_name && usp_is_own_call(call - 1) &&
               usp_is_named_like_handler(call[-1].name);
    return is_exact(call->frame) && call->frame_index + 1 < s->stack->frame_count &&
           is_exact(call->frame + 1);
}

static bool has_own_call_from(const signer *s, size_t first) {
    for (size_t i = first; i < s->calls.count; i++)
        if (s->calls.items[i].frame_index < USP_SIGNATURE_USUAL_DEPTH &&
            usp_is_own_call(&s->calls.items[i]))
            return true;
    return false;
}

/* Returns the first call that is not part of raising the failure or handling it. A fault within a
 * signal's handler is the handler's own, and a guess may be what an earlier call left behind. */
static size_t pass_over_handling(signer *s) {
    size_t first = 0;
    for (size_t i = 0; i < s->calls.count; i++) {
        const usp_plain_call *call = &s->calls.items[i];
        if (call->frame_index >= USP_SIGNATURE_USUAL_DEPTH)
            break;
        if (call->frame->frame.method == USP_METHOD_SCAN)
            continue;
        if (call->part == USP_PART_OVERFLOW && !s->failure.is_fault)
            s->failure = usp_stack_overflow;
        if (s->failure.is_unknown && call->has_name && strcmp(call->name, "abort") == 0)
            s->failure = usp_abort;
        bool may_be_handled = !s->failure.is_fault || s->failure.is_overflow;
        if ((call->part == USP_PART_DEAD_END || (may_be_handled && calls_handler(s, i))) &&
            has_own_call_from(s, i + 1))
            first = i + 1;
    }
    return first;
}

static const usp_plain_call *own_call_from(const signer *s, size_t first) {
    for (size_t i = first; i < s->calls.count; i++)
        if (usp_is_own_call(&s->calls.items[i]))
            return &s->calls.items[i];
    return NULL;
}

/* NULL at the end of the stack, or where a guess comes first. A lambda has its function's name, and
 * a recursion may have any depth, so the caller is the next function of another name. */
static const usp_plain_call *caller_of(const signer *s, const usp_plain_call *callee) {
    for (const usp_plain_call *call = callee + 1; call < s->calls.items + s->calls.count; call++) {
        if (call->frame != callee->frame && call->frame->frame.method == USP_METHOD_SCAN)
            return NULL;
        if (usp_is_own_call(call) && strcmp(call->name, callee->name) != 0)
            return call;
    }
    return NULL;
}

static bool has_system_library(const usp_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const usp_module *module = snapshot->modules.items[i].module;
        if (!usp_module_given_file(module) && usp_is_system_library(usp_module_name(module)))
            return true;
    }
    return false;
}

/* How many functions a signature lists where they have no names. Nameless code that raises a
 * failure may be a helper. In a static program it may also be the C library: memcpy if it faults,
 * and else a long chain of calls down to the system call. */
static size_t most_unnamed_functions(const signer *s) {
    enum { RAISERS = 2, STATIC_FAULTERS = 2, STATIC_RAISERS = 10 };
    if (s->failure.is_fault)
        return has_system_library(s->snapshot) ? 1 : STATIC_FAULTERS;
    return s->blame->frame == 0 ? STATIC_RAISERS : RAISERS;
}

static bool needs_caller(const signer *s, const usp_plain_call *call, size_t named_count) {
    if (!call->has_name)
        return named_count < most_unnamed_functions(s);
    return call->part == USP_PART_HELPER && named_count < MAX_NAMED_FUNCTIONS;
}

static void place_blame(signer *s, const usp_plain_call *call) {
    s->blame->is_placed = true;
    s->blame->frame = s->blame->last_frame = call->frame_index;
    s->blame->call = call->symbol_index;
}

static void name_culprit(signer *s, const usp_plain_call *call) {
    place_blame(s, call);
    append(s, " in ", call->part == USP_PART_MAIN ? "main" : call->name);
    const usp_plain_call *caller = caller_of(s, call);
    /* main() is left out: what one thread calls from main(), another may call from its own
     * start. */
    for (size_t count = 1; caller && caller->part != USP_PART_MAIN && needs_caller(s, call, count);
         count++) {
        append(s, " from ", caller->name);
        s->blame->last_frame = caller->frame_index;
        call = caller;
        caller = caller_of(s, call);
    }
    s->blame->caller = caller ? caller->name : NULL;
    s->blame->needs_depth |= !caller;
}

static void name_cycle(signer *s, const usp_cycle *cycle) {
    place_blame(s, cycle->innermost);
    for (size_t i = 0; i < cycle->name_count; i++)
        append(s, i == 0 ? " in " : ", ", cycle->names[i]);
}

/* Where no frame is the program's own, the signature names the innermost call. */
static void name_innermost_call(signer *s) {
    s->blame->needs_depth = true;
    for (size_t i = 0; i < s->calls.count; i++) {
        if (s->calls.items[i].name[0]) {
            append(s, " in ", s->calls.items[i].name);
            return;
        }
    }
}

/* Whether it takes the stack's depth to tell a bad access from an overflow. Linux gives no address
 * when there is no room for a handler's frame. */
static bool may_be_overflow(const signer *s) {
    const usp_snapshot *snapshot = s->snapshot;
    if (!s->failure.is_bad_access || !s->stack)
        return false;
    uint64_t address = snapshot->crash.address;
    if (snapshot->lacks_crash_address || strstr(snapshot->crash.reason, "SI_KERNEL"))
        return true;
    if (s->stack->thread->absence)
        return address >= NULL_AREA_SIZE;
    return address - usp_saved_thread_sp(s->stack->thread) + STACK_REACH < 2 * STACK_REACH;
}

/* A report without registers shows an overflow only by a long recursion at the top of its stack. */
static bool shows_overflow(const signer *s, const usp_cycle *cycle) {
    return s->stack->thread->listed_count && s->stack->frame_count >= FRAMES_OF_AN_OVERFLOW &&
           cycle->innermost && cycle->innermost->frame_index < USP_SIGNATURE_USUAL_DEPTH;
}

static bool sign(signer *s) {
    if (s->stack &&
        !usp_list_plain_calls(s->snapshot, s->stack, USP_SIGNATURE_DEPTH, s->arena, &s->calls))
        return false;
    size_t first = pass_over_handling(s);
    usp_cycle cycle = {0};
    s->blame->needs_depth = s->failure.is_overflow || may_be_overflow(s);
    if (s->blame->needs_depth && !usp_find_cycle(&s->calls, first, s->arena, &cycle))
        return false;
    if (s->stack && shows_overflow(s, &cycle))
        s->failure = usp_stack_overflow;
    append(s, "", s->failure.name);
    const usp_plain_call *culprit = own_call_from(s, first);
    if (s->failure.is_overflow && cycle.name_count > 0)
        name_cycle(s, &cycle);
    else if (culprit)
        name_culprit(s, culprit);
    else
        name_innermost_call(s);
    return true;
}

const char *usp_make_signature(const usp_snapshot *snapshot, const usp_named_stack *stack,
                               const usp_cause *cause, usp_arena *arena, usp_blame *blame) {
    *blame = (usp_blame){0};
    signer s = {snapshot, stack, arena, usp_failure_of(snapshot, cause), .blame = blame};
    bool has_memory = sign(&s);
    usp_vector_deinit(arena->allocator, &s.calls);
    return has_memory ? usp_arena_copy(arena, s.text, strlen(s.text)) : NULL;
}
