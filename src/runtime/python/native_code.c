#include "runtime/python/native_code.h"

#include "base/sorted.h"
#include "base/text.h"
#include "format/elf/symbols.h"
#include "machine/instruction.h"
#include "module/binary_elf.h"
#include "module/exports.h"
#include "runtime/eh_frame.h"

enum { INIT_NAME_SIZE = 256 };

static bool holds(usp_python_span span, uint64_t offset) {
    return offset - span.start < span.size;
}

/* The range of the unwind entry that covers an offset; empty if none does. */
static usp_python_span find_unwind_range(const usp_binary *binary, uint64_t offset) {
    usp_cfi_header header;
    uint64_t start = 0;
    uint64_t entry = 0;
    usp_fde fde;
    if (!usp_eh_frame_read_header(binary, &header) ||
        !usp_cfi_header_search(&header, binary->link_base + offset, &start, &entry) ||
        !usp_eh_frame_read_entry(binary, &header, entry, &fde))
        return (usp_python_span){0};
    usp_python_span range = {fde.start - binary->link_base, fde.end - fde.start};
    return holds(range, offset) ? range : (usp_python_span){0};
}

/* The cold part has no exported name, but any conditional jump that leaves the function leads
 * there. */
static usp_python_span find_cold_part(const usp_binary *binary, const usp_definition *function) {
    const usp_arch *arch = usp_arch_of(binary->cpu);
    usp_python_span hot = {function->offset, function->bytes.size};
    usp_memory code = {.window_address = hot.start,
                       .window = function->bytes.data,
                       .window_size = function->bytes.size};
    usp_instruction instruction;
    for (uint64_t at = hot.start;
         arch && holds(hot, at) && usp_decode(arch, &code, at, 0, &instruction);
         at += instruction.size)
        if (instruction.flow == USP_FLOW_JUMP && instruction.is_direct &&
            instruction.condition != USP_ALWAYS && !holds(hot, instruction.target))
            return find_unwind_range(binary, instruction.target);
    return (usp_python_span){0};
}

/* An embedding program's own modules have functions called PyInit_NAME too. */
static bool is_pythons_name(const char *name) {
    return (usp_starts_with(name, "Py") || usp_starts_with(name, "_Py")) &&
           !usp_starts_with(name, "PyInit_");
}

static bool list_global_functions(usp_python_native_code *code, const usp_binary *binary,
                                  const usp_allocator *allocator) {
    const usp_elf *elf = usp_binary_elf(binary);
    usp_elf_symbols symbols = usp_elf_find_symbols(elf, USP_SHT_SYMTAB);
    if (symbols.count == 0)
        symbols = usp_elf_find_symbols(elf, USP_SHT_DYNSYM);
    for (size_t i = 0; i < symbols.count; i++) {
        usp_elf_symbol symbol = usp_elf_symbol_at(&symbols, i);
        if (symbol.type != USP_STT_FUNC || symbol.binding == USP_STB_LOCAL ||
            symbol.section == USP_SHN_UNDEF || !symbol.name)
            continue;
        usp_python_global_function function = {{symbol.value - binary->link_base, symbol.size},
                                               is_pythons_name(symbol.name)};
        if (!usp_vector_push(allocator, &code->functions, function))
            return false;
    }
    return usp_vector_sort(allocator, &code->functions);
}

bool usp_python_native_code_init(usp_python_native_code *code, usp_module *module) {
    const usp_binary *binary = usp_module_file(module, USP_ROLE_CODE);
    usp_definition loop;
    if (usp_module_find_definition(module, "_PyEval_EvalFrameDefault", &loop)) {
        code->loop = (usp_python_span){loop.offset, loop.size};
        code->cold_loop = find_cold_part(binary, &loop);
    }
    const char *name = usp_module_name(module);
    return usp_starts_with(name, "python") || usp_starts_with(name, "libpython") ||
           list_global_functions(code, binary, usp_module_allocator(module));
}

void usp_python_native_code_deinit(usp_python_native_code *code, const usp_allocator *allocator) {
    usp_vector_deinit(allocator, &code->functions);
}

bool usp_python_is_in_loop(const usp_python_native_code *code, uint64_t offset) {
    return holds(code->loop, offset) || holds(code->cold_loop, offset);
}

/* All of CPython's global functions start with "Py" or "_Py", and a linker keeps the functions of
 * one library together. So a static function is CPython's if both of its global neighbours are. */
bool usp_python_is_interpreters_code(const usp_python_native_code *code, uint64_t offset) {
    if (code->functions.count == 0)
        return true;
    size_t next = usp_vector_count_up_to(&code->functions, offset);
    if (next == 0 || !code->functions.items[next - 1].is_pythons)
        return false;
    return holds(code->functions.items[next - 1].span, offset) ||
           (next < code->functions.count && code->functions.items[next].is_pythons);
}

static bool seek_init_function(void *index, usp_module *module) {
    const char *file = usp_module_name(module);
    char name[INIT_NAME_SIZE];
    usp_definition found;
    *(bool *)index = usp_format(name, sizeof name, "PyInit_%.*s", (int)strcspn(file, "."), file) &&
                     usp_module_find_export(module, name, &found);
    return true;
}

bool usp_python_is_extension(usp_module *module) {
    static const usp_index_type type = {sizeof(bool), seek_init_function, NULL};
    const bool *has_init_function = usp_module_index(module, &type);
    return has_init_function && *has_init_function;
}
