#include "source/process/linux/system_call.h"

#include "base/text.h"
#include "machine/arch.h"
#include "source/process/linux/arm_call.h"
#include "source/process/live.h"

#include <errno.h>

enum { LONGEST_INSTRUCTION = 4, CPSR_SLOT = 16, CPSR_THUMB = 1 << 5 };

/* The kernel's own error numbers, which only a tracer sees. */
enum { KERNEL_ERESTARTSYS = 512, KERNEL_ERESTARTNOHAND = 514, KERNEL_ERESTART_RESTARTBLOCK = 516 };

/* The slots are words of the block of registers that ptrace gives. */
typedef struct convention {
    uint8_t argument_slots[USP_CALL_ARGUMENTS];
    uint8_t result_slot, number_slot, pc_slot;
    uint8_t instruction[LONGEST_INSTRUCTION], instruction_size;
    int32_t close_number;
    /* The number goes into the result's register, and the kernel keeps it in a slot of its own for
     * as long as the thread is in the call. */
    bool kernel_keeps_number;
} convention;

static const convention conventions[] = {
    [USP_CPU_X86_64] = {{14, 13, 12, 7, 9, 8}, 10, 15, 16, {0x0f, 0x05}, 2, 3, true}, /* syscall */
    [USP_CPU_X86] = {{0, 1, 2, 3, 4, 5}, 6, 11, 12, {0xcd, 0x80}, 2, 6, true},        /* int 0x80 */
    [USP_CPU_AARCH64] = {{0, 1, 2, 3, 4, 5}, 0, 8, 32, {0x01, 0, 0, 0xd4}, 4, 57, false}, /* svc */
    [USP_CPU_ARM] = {{0, 1, 2, 3, 4, 5}, 0, 7, 15, {0, 0, 0, 0xef}, 4, 6, false},
};
static const convention thumb_convention = {{0, 1, 2, 3, 4, 5}, 0, 7, 15, {0, 0xdf}, 2, 6, false};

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

static void store_slot(usp_register_block *block, size_t slot, uint64_t value) {
    memcpy(block->bytes + slot * block->arch->word_size, &value, block->arch->word_size);
}

/* NULL if the registers cannot be read. */
static const convention *read_block(uint32_t tid, usp_register_block *block) {
    if (!usp_read_register_block(tid, block))
        return NULL;
    bool is_thumb = block->arch->thumb_bit && (usp_register_slot(block, CPSR_SLOT) & CPSR_THUMB);
    return is_thumb ? &thumb_convention : &conventions[block->arch->cpu];
}

bool usp_read_stopped_call(uint32_t tid, usp_system_call *call) {
    usp_register_block block;
    const convention *slots = read_block(tid, &block);
    if (!slots)
        return false;
    uint64_t result = usp_register_slot(&block, slots->result_slot);
    *call =
        (usp_system_call){.cpu = block.arch->cpu,
                          .number = (int32_t)usp_register_slot(&block, slots->number_slot),
                          .result = block.arch->word_size == 8 ? (int64_t)result : (int32_t)result,
                          .pc = usp_register_slot(&block, slots->pc_slot)};
    for (size_t i = 0; i < USP_CALL_ARGUMENTS; i++)
        call->arguments[i] = usp_register_slot(&block, slots->argument_slots[i]);
    return true;
}

/* A call through sysenter returns to just after an int 0x80, so that the kernel can restart it. */
bool usp_confirm_call(uint32_t tid, usp_system_call *call) {
    usp_register_block block;
    const convention *usual = call->number >= 0 ? read_block(tid, &block) : NULL;
    uint8_t code[LONGEST_INSTRUCTION];
    return usual &&
           usp_live_read_memory(tid, call->pc - usual->instruction_size, code,
                                usual->instruction_size) &&
           memcmp(code, usual->instruction, usual->instruction_size) == 0 &&
           (usual->kernel_keeps_number ||
            (call->cpu == USP_CPU_ARM &&
             usp_recover_first_argument(tid, &block, &call->arguments[0])));
}

static void store_call(usp_register_block *block, const convention *slots,
                       const usp_system_call *call) {
    for (size_t i = 0; i < USP_CALL_ARGUMENTS; i++)
        store_slot(block, slots->argument_slots[i], call->arguments[i]);
    store_slot(block, slots->number_slot, (uint64_t)(int64_t)call->number);
    store_slot(block, slots->pc_slot, call->pc);
}

bool usp_write_stopped_call(uint32_t tid, const usp_system_call *call) {
    usp_register_block block;
    const convention *slots = read_block(tid, &block);
    if (!slots)
        return false;
    store_call(&block, slots, call);
    store_slot(&block, slots->result_slot, (uint64_t)call->result);
    return usp_write_register_block(tid, &block);
}

bool usp_reissue_call(uint32_t tid, const usp_system_call *call) {
    usp_register_block block;
    const convention *slots = read_block(tid, &block);
    if (!slots)
        return false;
    store_call(&block, slots, call);
    store_slot(&block, slots->pc_slot, call->pc - slots->instruction_size);
    if (slots->kernel_keeps_number) {
        store_slot(&block, slots->result_slot, (uint64_t)call->number);
        store_slot(&block, slots->number_slot, (uint64_t)USP_NO_CALL);
    }
    return usp_write_register_block(tid, &block);
}

bool usp_call_was_interrupted(const usp_system_call *call) {
    return call->result == -EINTR ||
           (call->result <= -KERNEL_ERESTARTSYS && call->result >= -KERNEL_ERESTART_RESTARTBLOCK);
}

static bool is_same_wait(const usp_system_call *call, const usp_system_call *seen) {
    return call->pc == seen->pc && call->number == seen->number &&
           memcmp(call->arguments + 1, seen->arguments + 1,
                  sizeof call->arguments - sizeof *call->arguments) == 0;
}

/* An x86 kernel decides about a restart after the stop, so it can still let a handler that runs by
 * then end the call. An ARM kernel has decided already. */
void usp_restart_interrupted_call(uint32_t tid, const usp_system_call *seen_waiting) {
    usp_system_call call;
    /* An interrupted close has closed its descriptor all the same, so it must not be repeated. */
    if (!usp_read_stopped_call(tid, &call) || call.number < 0 || call.result != -EINTR ||
        call.number == conventions[call.cpu].close_number)
        return;
    call.result = -KERNEL_ERESTARTNOHAND;
    if (conventions[call.cpu].kernel_keeps_number)
        usp_write_stopped_call(tid, &call);
    else if (is_same_wait(&call, seen_waiting))
        usp_reissue_call(tid, seen_waiting);
    else if (usp_confirm_call(tid, &call))
        usp_reissue_call(tid, &call);
}
