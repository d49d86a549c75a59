#include "source/process/linux/system_call.h"

#include "base/cursor.h"
#include "base/text.h"
#include "machine/arch.h"
#include "source/process/linux/registers.h"
#include "source/process/live.h"

#include <errno.h>

enum { INSTRUCTION_SIZE = 2 };

/* The kernel's own error numbers, which only a tracer sees. */
enum { KERNEL_ERESTARTSYS = 512, KERNEL_ERESTARTNOHAND = 514, KERNEL_ERESTART_RESTARTBLOCK = 516 };

/* The slots are words of the block of registers that ptrace gives. */
typedef struct convention {
    uint8_t argument_slots[USP_CALL_ARGUMENTS];
    uint8_t result_slot, number_slot, pc_slot;
    uint8_t instruction[INSTRUCTION_SIZE];
    int32_t close_number;
} convention;

static const convention *convention_of(usp_cpu cpu) {
    static const convention x86_64 = {.argument_slots = {14, 13, 12, 7, 9, 8},
                                      .result_slot = 10,
                                      .number_slot = 15,
                                      .pc_slot = 16,
                                      .instruction = {0x0f, 0x05}, /* syscall */
                                      .close_number = 3};
    static const convention x86 = {.argument_slots = {0, 1, 2, 3, 4, 5},
                                   .result_slot = 6,
                                   .number_slot = 11,
                                   .pc_slot = 12,
                                   .instruction = {0xcd, 0x80}, /* int 0x80 */
                                   .close_number = 6};
    if (cpu == USP_CPU_X86_64)
        return &x86_64;
    return cpu == USP_CPU_X86 ? &x86 : NULL;
}

/* The kernel shows the number in decimal, and then the arguments, sp and the pc. */
bool usp_parse_waiting_call(usp_bytes text, usp_cpu cpu, usp_system_call *call) {
    usp_bytes line = {0};
    uint64_t number = 0;
    usp_take_line(&text, &line);
    if (!usp_parse_decimal(usp_take_word(&line), &number) || number > INT32_MAX)
        return false;
    *call = (usp_system_call){.cpu = cpu, .number = (int32_t)number};
    for (size_t i = 0; i < USP_CALL_ARGUMENTS; i++)
        if (!usp_parse_hex(usp_take_word(&line), &call->arguments[i]))
            return false;
    usp_take_word(&line);
    return usp_parse_hex(usp_take_word(&line), &call->pc);
}

static uint64_t load_slot(const usp_register_block *block, size_t slot) {
    const uint8_t *word = block->bytes + slot * block->arch->word_size;
    return block->arch->word_size == 8 ? usp_load_le64(word) : usp_load_le32(word);
}

static void store_slot(usp_register_block *block, size_t slot, uint64_t value) {
    memcpy(block->bytes + slot * block->arch->word_size, &value, block->arch->word_size);
}

/* NULL unless the registers were read, and are those of an x86 CPU. */
static const convention *read_block(uint32_t tid, usp_register_block *block) {
    return usp_read_register_block(tid, block) ? convention_of(block->arch->cpu) : NULL;
}

bool usp_read_stopped_call(uint32_t tid, usp_system_call *call) {
    usp_register_block block;
    const convention *slots = read_block(tid, &block);
    if (!slots)
        return false;
    uint64_t result = load_slot(&block, slots->result_slot);
    *call =
        (usp_system_call){.cpu = block.arch->cpu,
                          .number = (int32_t)load_slot(&block, slots->number_slot),
                          .result = block.arch->word_size == 8 ? (int64_t)result : (int32_t)result,
                          .pc = load_slot(&block, slots->pc_slot)};
    for (size_t i = 0; i < USP_CALL_ARGUMENTS; i++)
        call->arguments[i] = load_slot(&block, slots->argument_slots[i]);
    return true;
}

bool usp_write_stopped_call(uint32_t tid, const usp_system_call *call) {
    usp_register_block block;
    const convention *slots = read_block(tid, &block);
    if (!slots)
        return false;
    for (size_t i = 0; i < USP_CALL_ARGUMENTS; i++)
        store_slot(&block, slots->argument_slots[i], call->arguments[i]);
    store_slot(&block, slots->number_slot, (uint64_t)(int64_t)call->number);
    store_slot(&block, slots->result_slot, (uint64_t)call->result);
    store_slot(&block, slots->pc_slot, call->pc);
    return usp_write_register_block(tid, &block);
}

/* A call through sysenter returns to just after an int 0x80, so that the kernel can restart it. */
bool usp_follows_call_instruction(uint32_t tid, const usp_system_call *call) {
    uint8_t code[INSTRUCTION_SIZE];
    const convention *usual = convention_of(call->cpu);
    return usual && usp_live_read_memory(tid, call->pc - sizeof code, code, sizeof code) &&
           memcmp(code, usual->instruction, sizeof code) == 0;
}

/* The number goes into the register that will hold the result. */
bool usp_reissue_call(uint32_t tid, usp_system_call call) {
    call.result = call.number;
    call.number = USP_NO_CALL;
    call.pc -= INSTRUCTION_SIZE;
    return usp_write_stopped_call(tid, &call);
}

bool usp_call_was_interrupted(const usp_system_call *call) {
    return call->result == -EINTR ||
           (call->result <= -KERNEL_ERESTARTSYS && call->result >= -KERNEL_ERESTART_RESTARTBLOCK);
}

void usp_restart_interrupted_call(uint32_t tid) {
    usp_system_call call;
    /* An interrupted close has closed all the same. */
    if (!usp_read_stopped_call(tid, &call) || call.number < 0 || call.result != -EINTR ||
        call.number == convention_of(call.cpu)->close_number)
        return;
    call.result = -KERNEL_ERESTARTNOHAND;
    usp_write_stopped_call(tid, &call);
}
