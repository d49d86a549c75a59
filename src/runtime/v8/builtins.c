#include "runtime/v8/builtins.h"

#include "base/sorted.h"
#include "base/text.h"
#include "format/elf/symbols.h"
#include "machine/memory.h"
#include "module/binary_elf.h"
#include "module/exports.h"
#include "runtime/eh_frame.h"

enum { SMALLEST_BLOCK = 1 << 20, PAGE_BYTES = 4096, COMPARED_SIZE = 256 };

static const char symbol_prefix[] = "Builtins_";

/* The first row whose text starts a builtin's name gives its role. */
static const struct {
    const char *start;
    usp_v8_role role;
} roles[] = {
    {"InterpreterEntryTrampoline", USP_V8_INTERPRETER},
    {"InterpreterEnterAt", USP_V8_INTERPRETER},
    {"BaselineOrInterpreterEnterAt", USP_V8_INTERPRETER},
    {"BaselineLeaveFrame", USP_V8_INTERPRETER},
    {"DeoptimizationEntry", USP_V8_DEOPTIMISER},
    {"Interpreter", USP_V8_GLUE},
    {"Baseline", USP_V8_GLUE},
    {"CEntry_", USP_V8_GLUE},
    {"AdaptorWithBuiltinExitFrame", USP_V8_GLUE},
    {"CallApiCallback", USP_V8_GLUE},
    {"Call_Receiver", USP_V8_GLUE},
    {"CallFunction_", USP_V8_GLUE},
    {"CallBoundFunction", USP_V8_GLUE},
    {"Construct_", USP_V8_GLUE},
    {"ConstructFunction", USP_V8_GLUE},
    {"JSBuiltinsConstructStub", USP_V8_GLUE},
    {"JSConstruct", USP_V8_GLUE},
    {"JSEntry", USP_V8_GLUE},
    {"JSRunMicrotasksEntry", USP_V8_GLUE},
    {"ResumeGenerator", USP_V8_GLUE},
    {"SuspendGenerator", USP_V8_GLUE},
};

static usp_v8_role role_of(const char *name) {
    for (size_t i = 0; i < USP_COUNT_OF(roles); i++)
        if (usp_starts_with(name, roles[i].start))
            return roles[i].role;
    return USP_V8_WORKER;
}

/* The handlers of bytecodes come last, and the first is that of the prefix Wide. */
static void mark_handlers(usp_v8_builtins *builtins) {
    bool is_handler = false;
    for (size_t i = 0; i < builtins->list.count; i++) {
        usp_v8_builtin *builtin = &builtins->list.items[i];
        is_handler |= strcmp(builtin->name + strlen(symbol_prefix), "WideHandler") == 0;
        builtin->role = is_handler ? USP_V8_GLUE : builtin->role;
    }
}

/* Raises `end` to the end of each builtin that `binary` names. False when memory runs out. */
static bool list_symbols(usp_v8_builtins *builtins, const usp_binary *binary, uint64_t *end) {
    const usp_elf *elf = binary ? usp_binary_elf(binary) : NULL;
    usp_elf_symbols symbols =
        elf ? usp_elf_find_symbols(elf, USP_SHT_SYMTAB) : (usp_elf_symbols){0};
    for (size_t i = 0; i < symbols.count; i++) {
        usp_elf_symbol symbol = usp_elf_symbol_at(&symbols, i);
        if (symbol.type != USP_STT_FUNC || !symbol.name ||
            !usp_starts_with(symbol.name, symbol_prefix))
            continue;
        usp_v8_builtin builtin = {symbol.value - binary->link_base, symbol.name,
                                  role_of(symbol.name + strlen(symbol_prefix))};
        if (!usp_vector_push(binary->allocator, &builtins->list, builtin))
            return false;
        *end = usp_max(*end, builtin.offset + symbol.size);
    }
    return true;
}

/* Without symbols, the block shows as the longest stretch of code that has no unwind tables. */
static void find_gap_in_tables(const usp_binary *binary, uint64_t *start, uint64_t *end) {
    usp_cfi_header header;
    if (!usp_eh_frame_read_header(binary, &header))
        return;
    uint64_t later = 0;
    uint64_t function = 0;
    uint64_t entry = 0;
    uint64_t longest = SMALLEST_BLOCK;
    for (size_t i = 0;
         i < header.count && usp_cfi_header_search(&header, later - 1, &function, &entry);
         i++, later = function) {
        if (i == 0 || later - function <= longest)
            continue;
        usp_fde fde;
        if (!usp_eh_frame_read_entry(binary, &header, entry, &fde))
            continue;
        longest = later - function;
        *start = fde.end - binary->link_base;
        *end = later - binary->link_base;
    }
}

bool usp_v8_builtins_find(usp_v8_builtins *builtins, usp_module *module) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    uint64_t end = 0;
    if (!list_symbols(builtins, binary, &end) ||
        (builtins->list.count == 0 &&
         !list_symbols(builtins, usp_module_file(module, USP_ROLE_DWARF), &end)) ||
        !usp_vector_sort(binary->allocator, &builtins->list))
        return false;
    mark_handlers(builtins);
    if (builtins->list.count > 0)
        builtins->offset = builtins->list.items[0].offset;
    else
        find_gap_in_tables(binary, &builtins->offset, &end);
    usp_bytes rest = usp_binary_bytes_at(binary, binary->link_base + builtins->offset);
    builtins->code = usp_bytes_clip(rest, 0, end - builtins->offset);

    usp_definition sizes;
    if (usp_module_find_definition(
            module, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE", &sizes))
        builtins->bytecode_sizes = sizes.bytes;
    return true;
}

void usp_v8_builtins_deinit(usp_v8_builtins *builtins, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &builtins->list);
}

usp_v8_builtin usp_v8_builtin_at(const usp_v8_builtins *builtins, uint64_t offset) {
    size_t count = usp_vector_count_up_to(&builtins->list, offset);
    return count ? builtins->list.items[count - 1] : (usp_v8_builtin){.role = USP_V8_UNNAMED};
}

bool usp_v8_is_return_to_interpreter(const usp_v8_builtins *builtins, uint64_t offset) {
    /* movzbl (%r12,%r9), %r10d; mov (%r15,%r10,8), %rcx; call *%rcx */
    static const uint8_t dispatch[] = {0x47, 0x0f, 0xb6, 0x14, 0x0c, 0x4b,
                                       0x8b, 0x0c, 0xd7, 0xff, 0xd1};
    uint64_t start = offset - builtins->offset - sizeof dispatch;
    return usp_bytes_start_with(usp_bytes_clip(builtins->code, start, sizeof dispatch), dispatch,
                                sizeof dispatch);
}

static bool has_bytes_at(const usp_v8_builtins *builtins, uint64_t offset,
                         const uint8_t bytes[COMPARED_SIZE]) {
    /* The block's end need not be aligned. */
    usp_bytes own = usp_bytes_clip(builtins->code, offset - builtins->offset, COMPARED_SIZE);
    return own.size > 0 && memcmp(own.data, bytes, own.size) == 0;
}

bool usp_v8_find_copy_of_builtins(const usp_v8_builtins *builtins, const usp_memory *memory,
                                  uint64_t address, uint64_t *bias) {
    uint8_t bytes[COMPARED_SIZE];
    address -= address % COMPARED_SIZE;
    if (!usp_memory_read(memory, address, bytes, sizeof bytes))
        return false;
    /* A copy keeps each byte's place within its page. */
    size_t match_count = 0;
    for (uint64_t offset = builtins->offset + (address - builtins->offset) % PAGE_BYTES;
         usp_v8_builtins_hold(builtins, offset + COMPARED_SIZE); offset += PAGE_BYTES) {
        if (has_bytes_at(builtins, offset, bytes)) {
            *bias = address - offset;
            match_count++;
        }
    }
    return match_count == 1;
}

bool usp_v8_copy_is_gone(const usp_v8_builtins *builtins, const usp_memory *memory,
                         uint64_t address, uint64_t bias) {
    uint8_t bytes[COMPARED_SIZE];
    address -= address % COMPARED_SIZE;
    return usp_memory_read(memory, address, bytes, sizeof bytes) &&
           !has_bytes_at(builtins, address - bias, bytes);
}
