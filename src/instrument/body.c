/* A sample goes to the first poll after the request, so polls stand at the ends of stretches of
 * work: in loops, at returns, after calls to the host, and before calls that follow much code.
 * No stretch of the guest's own code may be long. A profiler that wakes late cannot tell how much
 * time a stretch took, and a guest that can stop in few places falls into step with its stops. */
#include "instrument/body.h"

enum {
    /* In instructions. */
    LONG_STRETCH = 64,
    TIGHT_LOOP = 64,
    UNROLLED_LOOP = 128,

    MAX_UNROLLED_ROUNDS = 8,
    ADDED_LABELS = 2, /* around a round of an unrolled loop: the new loop, and the way out of it */
};

typedef struct rewriter {
    usp_emitter *e;
    const usp_wasm_plan *plan;
    const usp_function_plan *function;
    usp_cursor c;
    size_t copied; /* the original body is written up to this position */
    bool records_calls;
    uint32_t calls_size_local; /* the size of the calls that led to this function */
    size_t stretch;            /* instructions since the last poll */
} rewriter;

static void copy_to(rewriter *r, size_t position) {
    usp_emit_bytes(r->e, r->c.data + r->copied, position - r->copied);
    r->copied = position;
}

static uint32_t site_at(const rewriter *r, size_t position) {
    return (uint32_t)(position - r->plan->wasm->code_offset);
}

/* The caller pushes the report's `position` between open_poll and close_poll. */
static void open_poll(rewriter *r, uint32_t site) {
    usp_emit_field(r->e, offsetof(usp_mailbox, wants_sample));
    usp_emit(r->e, USP_WASM_IF, USP_WASM_NO_RESULT);
    usp_emit_i32(r->e, site);
}

static void close_poll(rewriter *r) {
    usp_emit_call_helper(r->e, USP_HELPER_SAMPLE);
    usp_emit_byte(r->e, USP_WASM_END);
    r->stretch = 0;
}

static void poll(rewriter *r, size_t where, size_t site_position) {
    copy_to(r, where);
    open_poll(r, site_at(r, site_position));
    if (r->records_calls)
        usp_emit(r->e, USP_WASM_LOCAL_GET, r->calls_size_local);
    else
        usp_emit_added_global(r->e, USP_WASM_GLOBAL_GET, USP_GLOBAL_CALLS_SIZE);
    close_poll(r);
}

static void flush(rewriter *r, size_t where) {
    copy_to(r, where);
    usp_emit_i32(r->e, 0);
    usp_emit_i32(r->e, 0);
    usp_emit_i32(r->e, USP_STOP_FLUSH);
    usp_emit_call_helper(r->e, USP_HELPER_STOP);
}

/* Emits code that keeps the size of the recorded calls in a local, capped at what the mailbox
 * holds. */
static void load_calls_size(rewriter *r) {
    uint32_t limit = r->plan->mailbox.call_capacity * USP_MAILBOX_CALL_SIZE;
    usp_emit_added_global(r->e, USP_WASM_GLOBAL_GET, USP_GLOBAL_CALLS_SIZE);
    usp_emit(r->e, USP_WASM_LOCAL_TEE, r->calls_size_local);
    usp_emit_i32(r->e, limit);
    usp_emit(r->e, USP_WASM_LOCAL_GET, r->calls_size_local);
    usp_emit_i32(r->e, limit);
    usp_emit_byte(r->e, USP_WASM_I32_LT_U);
    usp_emit_byte(r->e, USP_WASM_SELECT);
    usp_emit(r->e, USP_WASM_LOCAL_SET, r->calls_size_local);
}

/* Each call is recorded at the size that the function's local holds, so exceptions and longjmp
 * need no care. */
static void record_call(rewriter *r, const usp_wasm_instruction *call) {
    usp_emitter *e = r->e;
    copy_to(r, call->position);
    usp_emit(e, USP_WASM_LOCAL_GET, r->calls_size_local);
    usp_emit_i32(e, site_at(r, call->position));
    usp_emit_access(e, USP_WASM_I32_STORE, sizeof(usp_mailbox));
    usp_emit(e, USP_WASM_LOCAL_GET, r->calls_size_local);
    usp_emit_i32(e, USP_MAILBOX_CALL_SIZE);
    usp_emit_byte(e, USP_WASM_I32_ADD);
    usp_emit_added_global(e, USP_WASM_GLOBAL_SET, USP_GLOBAL_CALLS_SIZE);
    copy_to(r, r->c.pos);
    usp_emit(e, USP_WASM_LOCAL_GET, r->calls_size_local);
    usp_emit_added_global(e, USP_WASM_GLOBAL_SET, USP_GLOBAL_CALLS_SIZE);
}

static void rewrite_call(rewriter *r, const usp_wasm_instruction *call) {
    bool is_direct = call->opcode == USP_WASM_CALL;
    bool is_import = is_direct && call->operand < r->plan->wasm->imported_functions;
    if (is_direct && r->plan->functions[call->operand].is_trivial)
        return;
    if (r->stretch >= LONG_STRETCH)
        poll(r, call->position, call->position);
    if (is_import && r->plan->functions[call->operand].ends_program)
        flush(r, call->position);
    if (r->records_calls)
        record_call(r, call);
    if (is_import)
        poll(r, r->c.pos, call->position);
}

static void rewrite_exit(rewriter *r, const usp_wasm_instruction *exit) {
    if (!r->function->is_trivial)
        poll(r, exit->position, exit->position);
    if (r->function->ends_program)
        flush(r, exit->position);
    if (r->records_calls && exit->opcode != USP_WASM_END && exit->opcode != USP_WASM_RETURN) {
        /* Before a tail call the size is restored, since a caught exception may have left it too
         * large. */
        usp_emit(r->e, USP_WASM_LOCAL_GET, r->calls_size_local);
        usp_emit_added_global(r->e, USP_WASM_GLOBAL_SET, USP_GLOBAL_CALLS_SIZE);
    }
}

static bool leaves_function(uint8_t opcode) {
    return opcode == USP_WASM_RETURN || opcode == USP_WASM_RETURN_CALL ||
           opcode == USP_WASM_RETURN_CALL_INDIRECT || opcode == USP_WASM_RETURN_CALL_REF;
}

/* A loop so short that a poll in every round would slow it down. */
typedef struct tight_loop {
    size_t start, end; /* of its body, without the closing `end` */
    size_t length;     /* in instructions */
} tight_loop;

/* Whether an instruction can be repeated in a new place, with at most one label changed. */
static bool is_movable(uint8_t opcode) {
    bool handles_exceptions =
        (opcode >= USP_WASM_TRY && opcode <= USP_WASM_RETHROW) || opcode == USP_WASM_TRY_TABLE;
    return !handles_exceptions && !usp_wasm_is_call(opcode) && !leaves_function(opcode) &&
           opcode != USP_WASM_LOOP && opcode != USP_WASM_BR_TABLE &&
           opcode != USP_WASM_BR_ON_NULL && opcode != USP_WASM_BR_ON_NON_NULL;
}

/* `c` is at the start of a loop's body. */
static bool find_tight_loop(usp_cursor c, tight_loop *loop) {
    *loop = (tight_loop){.start = c.pos};
    for (size_t depth = 1; depth > 0; loop->length++) {
        usp_wasm_instruction i;
        if (loop->length == TIGHT_LOOP || !usp_wasm_decode(&c, &i) || !is_movable(i.opcode))
            return false;
        depth += usp_wasm_opens_block(i.opcode);
        depth -= usp_wasm_closes_block(i.opcode);
        loop->end = i.position;
    }
    return true;
}

/* Writes the loop's body in a block that takes the loop's label, so that a branch to the next round
 * leads to whatever follows the block. */
static void emit_round(rewriter *r, const tight_loop *loop) {
    usp_emit(r->e, USP_WASM_BLOCK, USP_WASM_NO_RESULT);
    r->copied = loop->start;
    usp_cursor_seek(&r->c, loop->start);
    int64_t depth = 0;
    for (usp_wasm_instruction i; r->c.pos < loop->end && usp_wasm_decode(&r->c, &i);) {
        if ((i.opcode == USP_WASM_BR || i.opcode == USP_WASM_BR_IF) && i.operand > depth) {
            copy_to(r, i.position);
            usp_emit(r->e, i.opcode, (uint64_t)i.operand + ADDED_LABELS);
            r->copied = r->c.pos;
        }
        depth += usp_wasm_opens_block(i.opcode);
        depth -= usp_wasm_closes_block(i.opcode);
    }
    copy_to(r, loop->end);
    usp_emit(r->e, USP_WASM_BR, ADDED_LABELS);
    usp_emit_byte(r->e, USP_WASM_END);
}

/* Writes `block loop ROUND... POLL br 0 end end`, where the last `end` is the original loop's. */
static void unroll(rewriter *r, size_t position, const tight_loop *loop) {
    copy_to(r, position);
    usp_emit(r->e, USP_WASM_BLOCK, USP_WASM_NO_RESULT);
    usp_emit(r->e, USP_WASM_LOOP, USP_WASM_NO_RESULT);
    for (size_t i = 0; i < MAX_UNROLLED_ROUNDS && i * loop->length < UNROLLED_LOOP; i++)
        emit_round(r, loop);
    poll(r, loop->end, loop->start);
    usp_emit(r->e, USP_WASM_BR, 0);
    usp_emit_byte(r->e, USP_WASM_END);
}

/* A loop is polled at the start of each round. A tight loop is polled once in several rounds, and
 * again where its exits meet, so that it is credited with its last rounds too. */
static void rewrite_loop(rewriter *r, const usp_wasm_instruction *opening) {
    size_t start = r->c.pos;
    bool has_values = r->c.data[opening->position + 1] != USP_WASM_NO_RESULT;
    tight_loop loop;
    if (!has_values && find_tight_loop(r->c, &loop)) {
        unroll(r, opening->position, &loop);
        while (usp_cursor_remaining(&r->c) > 1 && r->c.data[r->c.pos] == USP_WASM_END)
            usp_cursor_skip(&r->c, 1);
    }
    poll(r, r->c.pos, start);
}

static void rewrite_plain(rewriter *r) {
    for (usp_wasm_instruction i; usp_cursor_remaining(&r->c) && usp_wasm_decode(&r->c, &i);) {
        r->stretch++;
        if (i.opcode == USP_WASM_LOOP)
            rewrite_loop(r, &i);
        else if (usp_wasm_is_call(i.opcode))
            rewrite_call(r, &i);
        else if (leaves_function(i.opcode) || usp_cursor_remaining(&r->c) == 0)
            rewrite_exit(r, &i);
    }
}

static void push_go_sp(rewriter *r) {
    usp_emit(r->e, USP_WASM_GLOBAL_GET, USP_GO_WASM_SP_GLOBAL);
}

/* mallocgc's first argument, above the return address, is the size. The size is reported as the
 * block too, so that a size of 0 is passed over. The report follows the block that calls morestack,
 * because morestack starts the function again. */
static void report_go_allocation(rewriter *r) {
    usp_emitter *e = r->e;
    usp_cursor c = r->c;
    bool has_called = false;
    for (usp_wasm_instruction i;
         usp_wasm_decode(&c, &i) && !(has_called && i.opcode == USP_WASM_END);)
        has_called |= i.opcode == USP_WASM_CALL;
    if (c.failure)
        return;
    copy_to(r, c.pos);
    usp_emit_i32(e, site_at(r, r->c.pos) | USP_MAILBOX_NO_FRAME);
    push_go_sp(r);
    for (int i = 0; i < 2; i++) {
        push_go_sp(r);
        usp_emit(e, USP_WASM_I32_LOAD, 0);
        usp_emit_unsigned(e, USP_GO_WASM_WORD_SIZE);
    }
    usp_emit_call_helper(e, USP_HELPER_ALLOCATED);
}

static void poll_go(rewriter *r, const usp_wasm_instruction *i, bool is_return) {
    copy_to(r, i->position);
    open_poll(r, site_at(r, i->position) | (is_return ? USP_MAILBOX_NO_FRAME : 0));
    push_go_sp(r);
    if (is_return) { /* the return address is popped, but still there */
        usp_emit_i32(r->e, USP_GO_WASM_WORD_SIZE);
        usp_emit_byte(r->e, USP_WASM_I32_SUB);
    }
    close_poll(r);
}

static bool is(const usp_wasm_instruction *i, uint8_t opcode, int64_t operand) {
    return i->opcode == opcode && i->operand == operand;
}

/* Go's stack is in memory, so its calls need no record. A Go function's only loop dispatches all
 * its jumps, and only the backward jumps are polled. A return with the result 1 switches
 * goroutines, and is not polled. */
static void rewrite_go(rewriter *r) {
    if (r->function->is_go_allocator)
        report_go_allocation(r);
    usp_go_parts parts = {0};
    usp_wasm_instruction second_last = {0};
    usp_wasm_instruction last = {0};
    for (usp_wasm_instruction i; usp_cursor_remaining(&r->c) && usp_wasm_decode(&r->c, &i);
         second_last = last, last = i) {
        usp_go_parts_advance(&parts, &r->c, &i);
        if (i.position < r->copied)
            continue;
        if (i.opcode == USP_WASM_BR && is(&last, USP_WASM_LOCAL_SET, 0) &&
            second_last.opcode == USP_WASM_I32_CONST && second_last.operand < parts.step_count)
            poll_go(r, &i, false);
        else if (i.opcode == USP_WASM_RETURN && is(&last, USP_WASM_I32_CONST, 0) &&
                 is(&second_last, USP_WASM_GLOBAL_SET, USP_GO_WASM_SP_GLOBAL))
            poll_go(r, &i, true);
    }
}

void usp_emit_instrumented_body(usp_emitter *e, uint32_t function) {
    const usp_wasm *wasm = e->plan->wasm;
    const usp_wasm_type *type = usp_wasm_type_of(wasm, function);
    rewriter r = {.e = e,
                  .plan = e->plan,
                  .function = &e->plan->functions[function],
                  .c = usp_wasm_cursor(wasm, wasm->functions.items[function].body)};
    r.copied = r.c.pos;
    r.records_calls = r.function->has_calls && e->plan->mailbox.call_capacity;
    usp_cursor locals = r.c;
    r.calls_size_local = type->parameter_count + (uint32_t)usp_wasm_take_locals(&r.c);
    if (r.records_calls) {
        uint32_t groups = usp_wasm_take_u32(&locals);
        usp_emit_locals_and_one(e, groups, usp_cursor_bytes(&locals, r.c.pos - locals.pos));
        r.copied = r.c.pos;
        load_calls_size(&r);
    }
    copy_to(&r, r.c.pos);
    if (e->plan->language != USP_WASM_GO)
        rewrite_plain(&r);
    else if (type->is_all_i32 && type->parameter_count == 1 && type->result_count == 1)
        rewrite_go(&r);
    copy_to(&r, r.c.size);
}
