#include "format/wasm/crash.h"

#include "base/text.h"

enum {
    MISSING_VALUE = 0x01,
    F32_VALUE = 0x7d,
    F64_VALUE = 0x7c,
};

static bool is_digit(uint8_t byte, bool is_hex) {
    return (byte >= '0' && byte <= '9') || (is_hex && byte >= 'a' && byte <= 'f');
}

/* All engines' forms end in "[FUNCTION]:0xOFFSET". */
bool usp_wasm_parse_frame(usp_bytes line, usp_wasm_frame *frame) {
    static const char mark[] = "]:0x";
    for (size_t at = line.size; at-- > 0;) {
        if (!usp_bytes_start_with(usp_bytes_clip(line, at, UINT64_MAX), mark, strlen(mark)))
            continue;
        size_t start = at;
        size_t hex_start = at + strlen(mark);
        size_t end = hex_start;
        while (start > 0 && is_digit(line.data[start - 1], false))
            start--;
        while (end < line.size && is_digit(line.data[end], true))
            end++;
        uint64_t function = 0;
        uint64_t offset = 0;
        if (start == 0 || line.data[start - 1] != '[' ||
            !usp_parse_decimal(usp_bytes_clip(line, start, at - start), &function) ||
            !usp_parse_hex(usp_bytes_clip(line, hex_start, end - hex_start), &offset) ||
            function > UINT32_MAX || offset > UINT32_MAX)
            return false;
        *frame = (usp_wasm_frame){(uint32_t)function, (uint32_t)offset};
        return true;
    }
    return false;
}

static void take_version(usp_cursor *c) {
    if (usp_cursor_u8(c) != 0)
        usp_cursor_fail(c, "a stack is of an unknown version");
}

usp_wasm_core_stack usp_wasm_core_stack_open(const usp_wasm *core,
                                             const usp_wasm_section *section) {
    usp_wasm_core_stack stack = {.frames = usp_wasm_cursor(core, section->contents)};
    take_version(&stack.frames);
    stack.name = usp_wasm_take_name(&stack.frames);
    stack.frames_left = usp_wasm_take_u32(&stack.frames);

    /* Nothing marks the version, and not all writers of the later one list their instances. */
    usp_wasm_core_stack trial = stack;
    usp_wasm_frame frame;
    uint32_t instance = 0;
    trial.has_instances = true;
    while (usp_wasm_core_stack_next(&trial, &frame, &instance))
        continue;
    stack.has_instances = usp_wasm_find_custom(core, "coreinstances") ||
                          (!trial.frames.failure && usp_cursor_remaining(&trial.frames) == 0);
    return stack;
}

static void skip_values(usp_cursor *c) {
    for (uint32_t left = usp_wasm_take_count(c); left > 0; left--) {
        uint8_t type = usp_cursor_u8(c);
        if (type == USP_WASM_I32 || type == USP_WASM_I64)
            usp_cursor_sleb128(c);
        else if (type == F32_VALUE || type == F64_VALUE)
            usp_cursor_skip(c, type == F32_VALUE ? sizeof(uint32_t) : sizeof(uint64_t));
        else if (type != MISSING_VALUE)
            usp_cursor_fail(c, "a value is of no known type");
    }
}

bool usp_wasm_core_stack_next(usp_wasm_core_stack *stack, usp_wasm_frame *frame,
                              uint32_t *instance) {
    usp_cursor *c = &stack->frames;
    if (stack->frames_left == 0)
        return false;
    stack->frames_left--;
    take_version(c);
    *instance = stack->has_instances ? usp_wasm_take_u32(c) : 0;
    *frame = (usp_wasm_frame){.function = usp_wasm_take_u32(c)};
    frame->offset = usp_wasm_take_u32(c);
    skip_values(c); /* locals */
    skip_values(c); /* operands */
    return !c->failure;
}
