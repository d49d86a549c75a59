/* Loads Capstone and decodes one instruction with it. Capstone fills in tables of its own on first
 * use without a lock, so one lock here covers every call. The library and its handles stay until
 * the process ends. */
#include "base/alloc.h"
#include "base/lazy.h"
#include "base/text.h"
#include "disassembly/capstone/operands.h"
#include "machine/memory.h"
#include "os/library.h"
#include "os/thread.h"

enum { MAX_INSTRUCTION_SIZE = 15 };

typedef struct instruction_set {
    usp_cpu cpu;
    bool is_thumb;
    cs_arch arch;
    cs_mode mode;
    usp_operands_fn *read_operands;
} instruction_set;

static const instruction_set instruction_sets[] = {
    {USP_CPU_X86_64, false, CS_ARCH_X86, CS_MODE_64, usp_x86_read_operands},
    {USP_CPU_X86, false, CS_ARCH_X86, CS_MODE_32, usp_x86_read_operands},
    {USP_CPU_AARCH64, false, CS_ARCH_ARM64, CS_MODE_ARM, usp_aarch64_read_operands},
    {USP_CPU_ARM, false, CS_ARCH_ARM, CS_MODE_ARM, usp_arm_read_operands},
    {USP_CPU_ARM, true, CS_ARCH_ARM, CS_MODE_THUMB, usp_arm_read_operands},
};

typedef struct capstone {
    bool is_loaded;
    usp_mutex mutex;
    csh handles[USP_COUNT_OF(instruction_sets)]; /* each is 0 until it is needed */
    cs_err (*open)(cs_arch, cs_mode, csh *);
    cs_err (*set)(csh, cs_opt_type, size_t);
    size_t (*decode)(csh, const uint8_t *, size_t, uint64_t, size_t, cs_insn **);
    void (*release)(cs_insn *, size_t);
    const char *(*name)(csh, unsigned);
} capstone;

static bool load(capstone *library) {
    const usp_import imports[] = {
        {"cs_open", (void *)&library->open},      {"cs_option", (void *)&library->set},
        {"cs_disasm", (void *)&library->decode},  {"cs_free", (void *)&library->release},
        {"cs_insn_name", (void *)&library->name},
    };
    /* The layout of Capstone's structs changes with its major version. */
    char file_name[32];
    usp_format(file_name, sizeof file_name, "libcapstone.so.%d", CS_API_MAJOR);
    return usp_library_load(file_name, imports, USP_COUNT_OF(imports));
}

/* NULL when memory runs out. */
static capstone *shared_library(void) {
    static usp_lazy shared;
    capstone *published = usp_lazy_peek(&shared);
    if (published)
        return published;
    capstone *built = usp_alloc(NULL, 1, sizeof *built);
    if (!built)
        return NULL;
    built->is_loaded = load(built);
    usp_mutex_init(&built->mutex);
    published = usp_lazy_publish(&shared, built);
    if (published != built) {
        usp_mutex_deinit(&built->mutex);
        usp_free(NULL, built);
    }
    return published;
}

static const instruction_set *set_of(usp_cpu cpu, bool is_thumb) {
    for (size_t i = 0; i < USP_COUNT_OF(instruction_sets); i++)
        if (instruction_sets[i].cpu == cpu && instruction_sets[i].is_thumb == is_thumb)
            return &instruction_sets[i];
    return NULL;
}

/* The code may end right after the instruction, so this reads as much as there is. */
static size_t read_code(const usp_memory *memory, uint64_t address,
                        uint8_t code[MAX_INSTRUCTION_SIZE]) {
    size_t size = MAX_INSTRUCTION_SIZE;
    while (size > 0 && !usp_memory_read(memory, address, code, size))
        size--;
    return size;
}

/* The caller holds the lock. */
static usp_status decode(capstone *library, const instruction_set *set, usp_bytes code,
                         uint64_t address, usp_operands operands, usp_error *err) {
    csh *handle = &library->handles[set - instruction_sets];
    if (!*handle && library->open(set->arch, set->mode, handle) != CS_ERR_OK)
        return usp_fail(err, USP_E_UNSUPPORTED, "this Capstone was built without that CPU");
    library->set(*handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *instruction = NULL;
    if (library->decode(*handle, code.data, code.size, address, 1, &instruction) == 0)
        return usp_fail(err, USP_E_MALFORMED, "Capstone does not know the instruction");

    usp_disassembly *result = operands.result;
    const char *mnemonic = library->name(*handle, instruction->id);
    usp_format(result->mnemonic, sizeof result->mnemonic, "%s", mnemonic ? mnemonic : "");
    usp_format(result->text, sizeof result->text, "%s%s%s", instruction->mnemonic,
               instruction->op_str[0] ? " " : "", instruction->op_str);
    result->size = (uint8_t)instruction->size;
    result->are_accesses_known = true;
    operands.instruction = instruction;
    set->read_operands(&operands);
    if (!result->are_accesses_known)
        result->access_count = 0;
    library->release(instruction, 1);
    return USP_OK;
}

usp_status usp_disassemble(const usp_registers *registers, const usp_memory *memory,
                           usp_disassembly *result, usp_error *err) {
    *result = (usp_disassembly){0};
    const usp_arch *arch = usp_arch_of(registers->cpu);
    uint64_t pc = arch ? registers->values[arch->pc] : 0;
    const instruction_set *set = arch ? set_of(arch->cpu, pc & arch->thumb_bit) : NULL;
    if (!set)
        return usp_fail(err, USP_E_UNSUPPORTED, "this CPU's instructions cannot be shown");
    uint64_t address = pc & ~(uint64_t)arch->thumb_bit;
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    usp_bytes code = {bytes, read_code(memory, address, bytes)};
    if (!usp_registers_has(registers, arch->pc) || code.size == 0)
        return usp_fail(err, USP_E_MISSING, "the instruction's bytes are not at hand");

    capstone *library = shared_library();
    if (!library)
        return usp_fail_memory(err);
    if (!library->is_loaded)
        return usp_fail(err, USP_E_UNSUPPORTED,
                        "showing an instruction needs Capstone: install libcapstone4");
    usp_operands operands = {
        .arch = arch, .registers = registers, .memory = memory, .result = result};
    usp_mutex_lock(&library->mutex);
    usp_status status = decode(library, set, code, address, operands, err);
    usp_mutex_unlock(&library->mutex);
    return status;
}
