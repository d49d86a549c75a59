#include "crash/windows/assertion.h"

#include "base/utf16.h"
#include "machine/memory.h"
#include "self/cpu.h"
#include "self/host.h"
#include "self/rules.h"

#include <windows.h>

enum {
    SEARCHED_FRAMES = 8,
    MAX_TEXT_SIZE = 400,
    MAX_CALL_SEQUENCE_SIZE = 48,
    JUMP_SEARCH_DISTANCE = 64 << 10,

    /* The numbers by which x86_64 instructions name registers. */
    RCX = 1,
    RDX = 2,
    R8 = 8,
    REGISTER_COUNT = 16,
};

static struct {
    const wchar_t *runtime;
    bool is_wide;
    uintptr_t address; /* 0 if the runtime is not loaded */
} functions[] = {
    {L"msvcrt.dll", false, 0},
    {L"msvcrt.dll", true, 0},
    {L"ucrtbase.dll", false, 0},
    {L"ucrtbase.dll", true, 0},
};

typedef struct arguments {
    uint64_t expression, file, line;
} arguments;

void usp_assertion_prepare(void) {
    for (size_t i = 0; i < USP_COUNT_OF(functions); i++) {
        HMODULE runtime = GetModuleHandleW(functions[i].runtime);
        if (runtime)
            functions[i].address =
                (uintptr_t)GetProcAddress(runtime, functions[i].is_wide ? "_wassert" : "_assert");
    }
}

/* Where the frame's function starts; 0 unless the image's unwind tables say. */
static uint64_t start_of_function(const usp_frame *frame) {
    usp_rule_query query = {.arch = &USP_OWN_ARCH, .pc = frame->pc};
    usp_table_entry entry = {0};
    usp_image image;
    bool is_found = usp_image_find((uintptr_t)frame->pc, &image) &&
                    usp_image_find_entry(&image, &query, &entry) == USP_OK;
    return is_found ? entry.start : 0;
}

static bool read_pushed_arguments(const usp_frame *caller, arguments *found) {
    uint32_t words[3];
    if (!usp_memory_read(&usp_own_memory, caller->sp, words, sizeof words))
        return false;
    *found = (arguments){words[0], words[1], words[2]};
    return true;
}

static uint64_t read_relative_address(usp_cursor *c, size_t size) {
    uint64_t distance = (uint64_t)usp_sign_extend(usp_cursor_uint(c, size), 8 * (unsigned)size);
    return (uintptr_t)c->data + c->pos + distance;
}

/* Runs one instruction of the few kinds that put constants in registers. False for any other. */
static bool run_instruction(usp_cursor *c, uint64_t values[REGISTER_COUNT]) {
    enum { REX = 0x40, REX_W = 8, REX_R = 4, REX_B = 1 };
    enum { MOVE_CONSTANT = 0xb8, MOVE_FROM = 0x89, LOAD = 0x8b, LOAD_ADDRESS = 0x8d };
    enum { MODE_AND_BASE = 0xc7, RELATIVE_TO_RIP = 0x05, TWO_REGISTERS = 0xc0 };
    unsigned opcode = usp_cursor_u8(c);
    unsigned prefix = (opcode & 0xf0) == REX ? opcode : 0;
    if (prefix)
        opcode = usp_cursor_u8(c);
    unsigned high_base = prefix & REX_B ? R8 : 0;
    if ((opcode & ~7U) == MOVE_CONSTANT && !(prefix & REX_W)) {
        values[high_base + (opcode & 7)] = usp_cursor_u32(c);
        return !c->failure;
    }
    unsigned operands = usp_cursor_u8(c);
    unsigned named = (prefix & REX_R ? R8 : 0) + (operands >> 3 & 7);
    if (opcode == MOVE_FROM && operands >= TWO_REGISTERS) {
        values[high_base + (operands & 7)] = values[named];
    } else if ((opcode == LOAD_ADDRESS || opcode == LOAD) &&
               (operands & MODE_AND_BASE) == RELATIVE_TO_RIP) {
        uint64_t address = read_relative_address(c, 4);
        values[named] = opcode == LOAD_ADDRESS ? address : 0;
    } else {
        return false;
    }
    return (prefix & REX_W) && !c->failure;
}

static bool is_only_a_call(usp_bytes code) {
    return (code.size == 5 && code.data[0] == 0xe8) ||
           (code.size == 6 && usp_bytes_start_with(code, "\xff\x15", 2)) ||
           (code.size == 2 && usp_bytes_start_with(code, "\xff\xd0", 2));
}

/* A compiler may let several assertions share one call, and the others then jump to it. */
static bool may_be_jumped_into(usp_bytes section, usp_bytes sequence) {
    enum { NEAR_JUMP = 0xe9, SHORT_JUMP = 0xeb };
    size_t offset = (size_t)(sequence.data - section.data);
    size_t before = (size_t)usp_min(offset, JUMP_SEARCH_DISTANCE);
    usp_bytes code = usp_bytes_clip(section, offset - before, before + JUMP_SEARCH_DISTANCE);
    for (size_t at = 0; at < code.size; at++) {
        if (code.data[at] != NEAR_JUMP && code.data[at] != SHORT_JUMP)
            continue;
        usp_cursor c = usp_cursor_at("code", code, at + 1);
        uint64_t target = read_relative_address(&c, code.data[at] == NEAR_JUMP ? 4 : 1);
        if (target > (uintptr_t)sequence.data && target < (uintptr_t)sequence.data + sequence.size)
            return true;
    }
    return false;
}

/* On x86_64 the registers have been used again since, so this seeks the shortest run of
 * instructions before the call that sets all three arguments. */
static bool read_loaded_arguments(const usp_frame *caller, arguments *found) {
    uintptr_t call = (uintptr_t)usp_frame_lookup_address(caller);
    usp_image image;
    if (!usp_image_find(call, &image))
        return false;
    usp_bytes section = usp_image_segment(&image, call, &(bool){false});
    uint64_t end = caller->pc - (uintptr_t)section.data;
    for (size_t size = 1; size <= MAX_CALL_SEQUENCE_SIZE; size++) {
        usp_bytes sequence = usp_bytes_clip(section, end - size, size);
        uint64_t values[REGISTER_COUNT] = {0};
        usp_cursor c = usp_cursor_over("code", sequence);
        size_t done = 0;
        while (run_instruction(&c, values))
            done = c.pos;
        *found = (arguments){values[RCX], values[RDX], values[R8]};
        if (is_only_a_call(usp_bytes_clip(sequence, done, size)) && found->expression &&
            found->file && found->line)
            return !may_be_jumped_into(section, sequence);
    }
    return false;
}

/* Adds `before` and the string at `address`, which must be a constant in one of the images. */
static bool add_text(usp_safe_text *text, const char *before, uint64_t address, bool is_wide) {
    usp_image image;
    if (!usp_image_find((uintptr_t)address, &image))
        return false;
    usp_bytes section = usp_image_segment(&image, (uintptr_t)address, &(bool){false});
    usp_bytes bytes = usp_bytes_clip(section, address - (uintptr_t)section.data, UINT64_MAX);
    char narrow[MAX_TEXT_SIZE] = "";
    usp_cursor c = usp_cursor_over("text", bytes);
    if (is_wide)
        usp_utf16_decode(&c, narrow, sizeof narrow);
    else
        usp_safe_add_bytes(&USP_SAFE_TEXT_IN(narrow), bytes);
    usp_safe_add(text, before);
    usp_safe_add_name(text, narrow);
    return narrow[0] != '\0';
}

static void add_message(usp_safe_text *text, const usp_frame *caller, bool is_wide) {
    usp_safe_add(text, "Assertion failed");
    size_t plain_size = text->size;
    arguments found;
    bool is_known = USP_OWN_ARCH.cpu == USP_CPU_X86 ? read_pushed_arguments(caller, &found)
                                                    : read_loaded_arguments(caller, &found);
    if (is_known && add_text(text, ": ", found.expression, is_wide) &&
        add_text(text, ", file ", found.file, is_wide))
        usp_safe_add_decimal(text, ", line ", found.line, 0);
    else
        usp_safe_cut(text, plain_size);
}

/* One assert function may call another, so the outermost counts. */
bool usp_assertion_describe(const usp_own_walk *walk, usp_safe_text *text) {
    for (size_t caller = (size_t)usp_min(walk->count, SEARCHED_FRAMES); caller-- > 1;) {
        uint64_t start = start_of_function(&walk->frames[caller - 1]);
        for (size_t i = 0; start && i < USP_COUNT_OF(functions); i++) {
            if (functions[i].address == start) {
                add_message(text, &walk->frames[caller], functions[i].is_wide);
                return true;
            }
        }
    }
    return false;
}
