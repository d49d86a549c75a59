/* The search for last words, in a small memory where a changed byte often changes a pointer that is
 * followed. The input is a CPU, a kind of crash, and then the memory: an image with the stack in
 * it.
 */
#include "harness.h"

#include "base/cursor.h"
#include "machine/arch.h"
#include "runtime/last_words/last_words.h"

enum { HEADER_SIZE = 8, START = 0x10000, STACK = START + 0x100, THREAD = START + 0x200 };

static const struct {
    usp_os os;
    uint32_t code;
} crashes[] = {
    {USP_OS_LINUX, 6},
    {USP_OS_ANDROID, 6},
    {USP_OS_WINDOWS, USP_STATUS_FATAL_APP_EXIT},
    {USP_OS_WINDOWS, USP_STATUS_MSVC_THROW},
    {USP_OS_WINDOWS, USP_STATUS_GCC_THROW},
};

static const usp_cpu cpus[] = {USP_CPU_X86_64, USP_CPU_X86, USP_CPU_AARCH64, USP_CPU_ARM};

static uint64_t start_of_image(void *context, uint64_t address) {
    const usp_memory *memory = context;
    return address - START < memory->window_size ? START : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < HEADER_SIZE)
        return 0;
    usp_memory memory = {START, data + HEADER_SIZE, size - HEADER_SIZE, NULL, NULL};
    usp_registers registers = {.cpu = cpus[data[0] % USP_COUNT_OF(cpus)]};
    usp_registers_set(&registers, usp_arch_of(registers.cpu)->pc, START);
    usp_registers_set(&registers, usp_arch_of(registers.cpu)->sp, STACK);
    size_t kind = data[1] % USP_COUNT_OF(crashes);
    usp_minidump_exception exception = {.code = crashes[kind].code, .parameter_count = 4};
    usp_cursor stack =
        usp_cursor_at("the stack", (usp_bytes){data, size}, HEADER_SIZE + STACK - START);
    for (size_t i = 0; i < exception.parameter_count; i++)
        exception.parameters[i] = usp_cursor_u64(&stack);
    usp_dying_process process = {.memory = &memory,
                                 .registers = &registers,
                                 .os = crashes[kind].os,
                                 .exception = &exception,
                                 .image_start = start_of_image,
                                 .context = &memory,
                                 .thread_pointer = THREAD};

    char words[USP_LAST_WORDS_SIZE] = "";
    bool is_found = usp_find_last_words(&process, &USP_SAFE_TEXT_IN(words));
    FUZZ_REQUIRE(is_found == (words[0] != '\0'));
    for (const char *at = words; *at; at++)
        FUZZ_REQUIRE((uint8_t)*at >= ' ');
    return 0;
}
