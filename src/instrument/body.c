/* A sample goes to the first poll after the request, so polls stand at the ends of stretches of
 * work: at loops, at returns, after calls to the host, and before calls that follow much code. */
#include "instrument/body.h"

enum {
    LONG_STRETCH = 64, /* instructions */
    TIGHT_LOOP = 64,
};

typedef struct rewriter {
    usp_emitter *e;
    const usp_wasm_plan *plan;
    const usp_function_plan *function;
    usp_cursor c;
    size_t copied; /* the original is written up to here */
    bool records_calls;
    uint32_t calls_size_local; /* the size of the calls that led to this function */
    size_t stretch;            /* since the last poll */
} rewriter;

static void copy_to(rewriter *r, size_t position) {
    usp_emit_bytes(r->e, r->c.data + r->copied, position - r->copied);
    r->copied = position;
}

static uint32_t site_at(const rewriter *r, size_t position) {
    return (uint32_t)(position - r->plan->wasm->code_offset);
}

/* The position is pushed between these two. */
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

/* The size stops growing when the mailbox is full. */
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

/* Each call starts from the local, so exceptions and longjmp need no care. */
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
        /* A tail call, which a caught exception may precede. */
        usp_emit(r->e, USP_WASM_LOCAL_GET, r->calls_size_local);
        usp_emit_added_global(r->e, USP_WASM_GLOBAL_SET, USP_GLOBAL_CALLS_SIZE);
    }
}

static bool leaves_function(uint8_t opcode) {
    return opcode == USP_WASM_RETURN || opcode == USP_WASM_RETURN_CALL ||
           opcode == USP_WASM_RETURN_CALL_INDIRECT || opcode == USP_WASM_RETURN_CALL_REF;
}

/* `c` is at the start of a loop's body. If that is short, calls nothing and can end, this gives
 * the place after it where its exits meet; else 0. */
static size_t end_of_tight_loop(usp_cursor c) {
    usp_wasm_instruction i = {0};
    bool can_end = false;
    for (int64_t depth = 1, count = 0; depth > 0; count++) {
        bool follows_condition = i.opcode == USP_WASM_BR_IF;
        if (count == TIGHT_LOOP || !usp_wasm_decode(&c, &i) || i.opcode == USP_WASM_LOOP ||
            usp_wasm_is_call(i.opcode) || leaves_function(i.opcode))
            return 0;
        bool is_branch = i.opcode == USP_WASM_BR || i.opcode == USP_WASM_BR_IF;
        can_end |= (is_branch && i.operand >= depth) ||
                   (follows_condition && depth == 1 && i.opcode == USP_WASM_END);
        depth += usp_wasm_opens_block(i.opcode);
        depth -= usp_wasm_closes_block(i.opcode);
    }
    while (usp_cursor_remaining(&c) > 1 && c.data[c.pos] == USP_WASM_END)
        c.pos++;
    return can_end ? c.pos : 0;
}

/* A poll would weigh on a tight loop, so it follows the loop. The sample then comes late, and
 * counts for all the time that it was waited for. */
static void rewrite_loop(rewriter *r) {
    size_t start = r->c.pos;
    size_t end = end_of_tight_loop(r->c);
    if (end)
        usp_cursor_seek(&r->c, end);
    poll(r, r->c.pos, start);
}

static void rewrite_plain(rewriter *r) {
    for (usp_wasm_instruction i; usp_cursor_remaining(&r->c) && usp_wasm_decode(&r->c, &i);) {
        r->stretch++;
        if (i.opcode == USP_WASM_LOOP)
            rewrite_loop(r);
        else if (usp_wasm_is_call(i.opcode))
            rewrite_call(r, &i);
        else if (leaves_function(i.opcode) || usp_cursor_remaining(&r->c) == 0)
            rewrite_exit(r, &i);
    }
}

static void push_go_sp(rewriter *r) {
    usp_emit(r->e, USP_WASM_GLOBAL_GET, USP_GO_WASM_SP_GLOBAL);
}

/* mallocgc's first argument, above the return address, is the size. It stands for the block too,
 * so that a size of 0 is passed over. The report follows the block that calls morestack, since that
 * starts the function again. */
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

/* Go's stack is in memory, so its calls need no record. Its one loop is the dispatch for all jumps,
 * of which only those that go back are polled. A result of 1 is a switch of goroutines. */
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
