#include "instrument/helpers.h"

#define FIELD(name) offsetof(usp_mailbox, name)

enum {
    PATIENCE = 1 << 30, /* spins: about a second */
};

/* The helpers' parameters. */
enum {
    SITE,
    POSITION,
    REASON,
    BLOCK = REASON,
    SIZE,
    FREED_BLOCK = 0,
    FREED_BIT, /* a local */
};

static void set_field(usp_emitter *e, size_t offset, uint32_t value) {
    usp_emit_i32(e, 0);
    usp_emit_i32(e, value);
    usp_emit_access(e, USP_WASM_I32_STORE, offset);
}

static void set_wide_field(usp_emitter *e, size_t offset, int64_t value) {
    usp_emit_i32(e, 0);
    usp_emit_i64(e, value);
    usp_emit_access(e, USP_WASM_I64_STORE, offset);
}

static void set_field_from_local(usp_emitter *e, size_t offset, unsigned local) {
    usp_emit_i32(e, 0);
    usp_emit(e, USP_WASM_LOCAL_GET, local);
    usp_emit_access(e, USP_WASM_I32_STORE, offset);
}

static void combine(usp_emitter *e, uint8_t opcode, uint32_t value) {
    usp_emit_i32(e, value);
    usp_emit_byte(e, opcode);
}

static void count_up(usp_emitter *e, size_t offset) {
    usp_emit_i32(e, 0);
    usp_emit_field(e, offset);
    combine(e, USP_WASM_I32_ADD, 1);
    usp_emit_access(e, USP_WASM_I32_STORE, offset);
}

static void open_block(usp_emitter *e, uint8_t opcode) {
    usp_emit(e, opcode, USP_WASM_NO_RESULT);
}

/* Emits a return that takes its condition from the stack. It must not be used within a block. */
static void return_if(usp_emitter *e) {
    usp_emit(e, USP_WASM_BR_IF, 0);
}

static void return_unless(usp_emitter *e) {
    usp_emit_byte(e, USP_WASM_I32_EQZ);
    return_if(e);
}

/* Emits a call of the stop helper, which takes a site and a position from the stack. */
static void stop_for(usp_emitter *e, usp_stop_reason reason) {
    usp_emit_i32(e, reason);
    usp_emit_call_helper(e, USP_HELPER_STOP);
}

/* The mailbox is cleared first, since memory that the host supplies may have been used before. */
static void emit_start(usp_emitter *e) {
    for (size_t offset = 0; offset < FIELD(freed); offset += sizeof(int64_t))
        set_wide_field(e, offset, 0);
    set_field(e, FIELD(is_heard), true);
    usp_emit_i32(e, 0);
    usp_emit_i32(e, 0);
    stop_for(e, USP_STOP_START);
    if (e->plan->wasm->start != USP_WASM_NONE)
        usp_emit(e, USP_WASM_CALL, e->plan->wasm->start);
}

static void emit_freed(usp_emitter *e) {
    usp_emit(e, USP_WASM_LOCAL_GET, FREED_BLOCK);
    combine(e, USP_WASM_I32_MUL, USP_MAILBOX_HASH_FACTOR);
    combine(e, USP_WASM_I32_SHR_U, USP_MAILBOX_FILTER_SHIFT);
    usp_emit(e, USP_WASM_LOCAL_TEE, FREED_BIT);
    combine(e, USP_WASM_I32_SHR_U, 5); /* the bit's word */
    combine(e, USP_WASM_I32_MUL, sizeof(uint32_t));
    usp_emit_access(e, USP_WASM_I32_LOAD, FIELD(filter));
    usp_emit(e, USP_WASM_LOCAL_GET, FREED_BIT);
    usp_emit_byte(e, USP_WASM_I32_SHR_U);
    combine(e, USP_WASM_I32_AND, 1);
    return_unless(e);

    usp_emit_field(e, FIELD(freed_count));
    combine(e, USP_WASM_I32_AND, USP_MAILBOX_FREED_COUNT - 1);
    combine(e, USP_WASM_I32_MUL, sizeof(uint32_t));
    usp_emit(e, USP_WASM_LOCAL_GET, FREED_BLOCK);
    usp_emit_access(e, USP_WASM_I32_STORE, FIELD(freed));
    count_up(e, FIELD(freed_count));

    usp_emit_field(e, FIELD(freed_count));
    combine(e, USP_WASM_I32_AND, USP_MAILBOX_FREED_COUNT - 1);
    return_if(e);
    usp_emit_i32(e, 0);
    usp_emit_i32(e, 0);
    stop_for(e, USP_STOP_FLUSH);
}

static void emit_sample(usp_emitter *e) {
    usp_emit(e, USP_WASM_LOCAL_GET, SITE);
    usp_emit(e, USP_WASM_LOCAL_GET, POSITION);
    stop_for(e, USP_STOP_SAMPLE);
}

static void emit_report(usp_emitter *e) {
    set_field_from_local(e, FIELD(site), SITE);
    set_field_from_local(e, FIELD(position), POSITION);
    set_field_from_local(e, FIELD(reason), REASON);
    bool is_go = e->plan->language == USP_WASM_GO;
    if (is_go || e->plan->memory_base != USP_WASM_NONE) {
        usp_emit_i32(e, 0);
        usp_emit(e, USP_WASM_GLOBAL_GET, is_go ? USP_GO_WASM_G_GLOBAL : e->plan->memory_base);
        if (is_go)
            usp_emit_byte(e, USP_WASM_I32_WRAP_I64);
        usp_emit_access(e, USP_WASM_I32_STORE, FIELD(anchor));
    }
    count_up(e, FIELD(stops));
    set_wide_field(e, FIELD(module_id), (int64_t)e->plan->mailbox.module_id);
    set_wide_field(e, FIELD(magic), (int64_t)USP_MAILBOX_MAGIC);
}

/* The loop's store keeps compilers from taking its loads for constants. */
static void emit_stop(usp_emitter *e, uint32_t start_patience) {
    const unsigned spins_left = REASON;
    set_field(e, FIELD(wants_sample), false);
    usp_emit_field(e, FIELD(is_heard));
    open_block(e, USP_WASM_IF);
    emit_report(e);
    usp_emit_i32(e, PATIENCE);
    usp_emit_i32(e, start_patience);
    usp_emit(e, USP_WASM_LOCAL_GET, REASON);
    usp_emit_byte(e, USP_WASM_SELECT);
    usp_emit(e, USP_WASM_LOCAL_SET, spins_left);

    open_block(e, USP_WASM_LOOP);
    set_field_from_local(e, FIELD(spins), spins_left);
    usp_emit_field(e, FIELD(released));
    usp_emit_field(e, FIELD(stops));
    usp_emit_byte(e, USP_WASM_I32_EQ);
    usp_emit(e, USP_WASM_BR_IF, 2); /* returns */
    usp_emit(e, USP_WASM_LOCAL_GET, spins_left);
    combine(e, USP_WASM_I32_SUB, 1);
    usp_emit(e, USP_WASM_LOCAL_TEE, spins_left);
    usp_emit(e, USP_WASM_BR_IF, 0);
    usp_emit_byte(e, USP_WASM_END);

    set_field(e, FIELD(is_heard), false);
    count_up(e, FIELD(timeouts));
    usp_emit_byte(e, USP_WASM_END);
    set_wide_field(e, FIELD(bytes_left), INT64_MAX);
}

static void push_bytes_left(usp_emitter *e) {
    usp_emit_i32(e, 0);
    usp_emit_access(e, USP_WASM_I64_LOAD, FIELD(bytes_left));
}

static void emit_allocated(usp_emitter *e) {
    usp_emit(e, USP_WASM_LOCAL_GET, BLOCK);
    return_unless(e);
    usp_emit_i32(e, 0);
    push_bytes_left(e);
    usp_emit(e, USP_WASM_LOCAL_GET, SIZE);
    usp_emit_byte(e, USP_WASM_I64_EXTEND_I32_U);
    usp_emit_byte(e, USP_WASM_I64_SUB);
    usp_emit_access(e, USP_WASM_I64_STORE, FIELD(bytes_left));
    push_bytes_left(e);
    usp_emit_i64(e, 0);
    usp_emit_byte(e, USP_WASM_I64_GT_S);
    return_if(e);

    set_field_from_local(e, FIELD(block), BLOCK);
    set_field_from_local(e, FIELD(block_size), SIZE);
    usp_emit(e, USP_WASM_LOCAL_GET, SITE);
    usp_emit(e, USP_WASM_LOCAL_GET, POSITION);
    stop_for(e, USP_STOP_ALLOCATION);
}

void usp_emit_helpers(usp_emitter *e, uint32_t start_patience) {
    for (usp_helper helper = 0; helper < USP_HELPER_COUNT; helper++) {
        size_t start = usp_emit_open_sized(e);
        usp_emit_locals_and_one(e, 0, (usp_bytes){0});
        if (helper == USP_HELPER_START)
            emit_start(e);
        else if (helper == USP_HELPER_FREED)
            emit_freed(e);
        else if (helper == USP_HELPER_SAMPLE)
            emit_sample(e);
        else if (helper == USP_HELPER_STOP)
            emit_stop(e, start_patience);
        else
            emit_allocated(e);
        usp_emit_byte(e, USP_WASM_END);
        usp_emit_close_sized(e, start);
    }
}

static void push_parameter(usp_emitter *e, uint8_t number) {
    usp_emit(e, USP_WASM_LOCAL_GET, number - 1U);
}

static void call_original(usp_emitter *e, const usp_allocator_shape *shape, uint32_t original) {
    for (uint8_t i = 1; i <= shape->parameter_count; i++)
        push_parameter(e, i);
    usp_emit(e, USP_WASM_CALL, original);
}

static void set_allocating(usp_emitter *e, bool is_allocating) {
    usp_emit_i32(e, is_allocating);
    usp_emit_added_global(e, USP_WASM_GLOBAL_SET, USP_GLOBAL_IS_ALLOCATING);
}

/* A realloc that fails keeps the old block, unless the new size is 0. */
static void report_free(usp_emitter *e, const usp_allocator_shape *shape, unsigned result) {
    if (shape->size) {
        usp_emit_i32(e, true);
        push_parameter(e, shape->size);
        usp_emit_byte(e, USP_WASM_I32_EQZ);
        usp_emit(e, USP_WASM_LOCAL_GET, result);
        usp_emit_byte(e, USP_WASM_SELECT);
        open_block(e, USP_WASM_IF);
    }
    push_parameter(e, shape->old_block);
    usp_emit_call_helper(e, USP_HELPER_FREED);
    if (shape->size)
        usp_emit_byte(e, USP_WASM_END);
}

/* Where the block is returned through a pointer, a result of 0 means success. */
static void report_allocation(usp_emitter *e, uint32_t function, unsigned result) {
    const usp_allocator_shape *shape = e->plan->functions[function].allocator;
    if (shape->result_pointer) {
        usp_emit(e, USP_WASM_LOCAL_GET, result);
        usp_emit_byte(e, USP_WASM_I32_EQZ);
        open_block(e, USP_WASM_IF);
    }
    usp_emit_i32(e, (uint32_t)e->plan->wasm->functions.items[function].address);
    usp_emit_added_global(e, USP_WASM_GLOBAL_GET, USP_GLOBAL_CALLS_SIZE);
    if (shape->result_pointer) {
        push_parameter(e, shape->result_pointer);
        usp_emit(e, USP_WASM_I32_LOAD, 0);
        usp_emit_unsigned(e, 0);
    } else {
        usp_emit(e, USP_WASM_LOCAL_GET, result);
    }
    push_parameter(e, shape->size);
    if (shape->item_count) {
        push_parameter(e, shape->item_count);
        usp_emit_byte(e, USP_WASM_I32_MUL);
    }
    usp_emit_call_helper(e, USP_HELPER_ALLOCATED);
    if (shape->result_pointer)
        usp_emit_byte(e, USP_WASM_END);
}

/* Allocators are built on each other, and only the outermost counts. */
void usp_emit_allocator_wrapper(usp_emitter *e, uint32_t function, uint32_t original) {
    const usp_allocator_shape *shape = e->plan->functions[function].allocator;
    const unsigned result = shape->parameter_count;
    usp_emit_locals_and_one(e, 0, (usp_bytes){0});
    usp_emit_added_global(e, USP_WASM_GLOBAL_GET, USP_GLOBAL_IS_ALLOCATING);
    open_block(e, USP_WASM_IF);
    call_original(e, shape, original);
    usp_emit_byte(e, USP_WASM_RETURN);
    usp_emit_byte(e, USP_WASM_END);

    set_allocating(e, true);
    call_original(e, shape, original);
    if (shape->size)
        usp_emit(e, USP_WASM_LOCAL_SET, result);
    set_allocating(e, false);
    if (shape->old_block)
        report_free(e, shape, result);
    if (shape->size) {
        report_allocation(e, function, result);
        usp_emit(e, USP_WASM_LOCAL_GET, result);
    }
    usp_emit_byte(e, USP_WASM_END);
}
