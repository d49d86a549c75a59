/* Instructions that fail by themselves, on any system: traps, unknown ones and divisions. */
#include "machine/memory.h"
#include "machine/x86_encoding.h"
#include "snapshot/crash_site.h"

bool usp_explain_trap(usp_crash_site *site) {
    /* musl ends a process with hlt, which only the kernel may run. */
    static const char *const traps[] = {"ud0", "ud1", "ud2", "ud2b", "int3",
                                        "hlt", "brk", "udf", "bkpt", "trap"};
    const usp_disassembly *instruction = usp_site_instruction(site);
    for (size_t i = 0; instruction && i < USP_COUNT_OF(traps); i++)
        if (strcmp(instruction->mnemonic, traps[i]) == 0)
            return usp_site_say(site, "trap instruction `%s`", instruction->text);
    return false;
}

bool usp_explain_bad_instruction(usp_crash_site *site) {
    enum { SHOWN_BYTES = 4 };
    if (usp_explain_trap(site))
        return true;
    const usp_disassembly *instruction = usp_site_instruction(site);
    if (instruction)
        return usp_site_say(site, "illegal instruction `%s`", instruction->text);
    uint8_t bytes[SHOWN_BYTES];
    return site->registers &&
           usp_memory_read(&site->memory, usp_site_pc(site), bytes, sizeof bytes) &&
           usp_site_say(site,
                        "illegal instruction, which starts with the bytes %02x %02x %02x %02x",
                        bytes[0], bytes[1], bytes[2], bytes[3]);
}

/* False unless the instruction is an x86 division of 32 or 64 bits, whose divisor is known. */
static bool read_divisor(usp_crash_site *site, uint64_t *divisor) {
    enum { DIVISION_OPCODE = 0xf7 };
    const usp_disassembly *instruction = usp_site_instruction(site);
    bool is_64 = site->arch->cpu == USP_CPU_X86_64;
    uint8_t bytes[USP_X86_LOOKAHEAD] = {0};
    usp_x86_fields fields;
    if (!instruction || !strstr(instruction->mnemonic, "div") ||
        !usp_memory_read(&site->memory, usp_site_pc(site), bytes, instruction->size) ||
        !usp_x86_split(bytes, is_64, &fields) || fields.opcode != DIVISION_OPCODE ||
        fields.is_16_bit)
        return false;
    size_t size = fields.rex & USP_REX_W ? 8 : 4;
    if (fields.is_memory)
        return instruction->are_accesses_known && instruction->access_count == 1 &&
               usp_memory_read_uint(&site->memory, instruction->accesses[0].address, size, divisor);
    unsigned number = is_64 ? usp_x86_64_dwarf_number(fields.rm) : fields.rm;
    *divisor = site->registers->values[number] & (size == 8 ? UINT64_MAX : UINT32_MAX);
    return usp_registers_has(site->registers, number);
}

/* x86 has one fault for a divisor of zero and for a quotient that is too large. */
bool usp_explain_division(usp_crash_site *site) {
    uint64_t divisor = 0;
    if (site->arch->cpu != USP_CPU_X86 && site->arch->cpu != USP_CPU_X86_64)
        usp_site_say(site, "integer division by zero");
    else if (!read_divisor(site, &divisor))
        usp_site_say(site, "integer division by zero, or one that overflows");
    else
        usp_site_say(site,
                     divisor ? "integer division that overflows" : "integer division by zero");
    return usp_site_say_instruction(site);
}
