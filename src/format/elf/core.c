#include "format/elf/core.h"

#include "machine/register_block.h"

enum {
    SKIPPED = USP_NO_REGISTER,
    R8 = USP_X86_64_R8,
    PROCESS_NAME_SIZE = 16,
    MAX_AUXV_SIZE = 4096, /* ten times what Linux has room for */
};

static const uint8_t x86_64_order[] = {
    R8 + 7,         R8 + 6,         R8 + 5,         R8 + 4,         USP_X86_64_RBP,
    USP_X86_64_RBX, R8 + 3,         R8 + 2,         R8 + 1,         R8,
    USP_X86_64_RAX, USP_X86_64_RCX, USP_X86_64_RDX, USP_X86_64_RSI, USP_X86_64_RDI,
    SKIPPED,        USP_X86_64_RIP, SKIPPED,        SKIPPED,        USP_X86_64_RSP,
};

static const uint8_t x86_order[] = {
    USP_X86_EBX, USP_X86_ECX, USP_X86_EDX, USP_X86_ESI, USP_X86_EDI, USP_X86_EBP,
    USP_X86_EAX, SKIPPED,     SKIPPED,     SKIPPED,     SKIPPED,     SKIPPED,
    USP_X86_EIP, SKIPPED,     SKIPPED,     USP_X86_ESP,
};

static const struct {
    const uint8_t *order;
    uint8_t count, flags_index;
} layouts[] = {
    [USP_CPU_X86_64] = {x86_64_order, sizeof x86_64_order, 18},
    [USP_CPU_X86] = {x86_order, sizeof x86_order, 14},
    [USP_CPU_AARCH64] = {NULL, USP_AARCH64_PC + 1, USP_AARCH64_PC + 1},
    [USP_CPU_ARM] = {NULL, USP_ARM_PC + 1, USP_ARM_PC + 1},
};

bool usp_core_read_registers(usp_bytes block, const usp_arch *arch, usp_registers *registers,
                             uint32_t *flags) {
    usp_cursor c = usp_cursor_over("registers", block);
    usp_registers_read(&c, arch, layouts[arch->cpu].order, layouts[arch->cpu].count, registers);
    usp_cursor_seek(&c, (uint64_t)layouts[arch->cpu].flags_index * arch->word_size);
    *flags = usp_cursor_u32(&c);
    return !c.failure;
}

bool usp_core_read_status(usp_bytes note, const usp_arch *arch, usp_core_status *status) {
    size_t word = arch->word_size;
    usp_cursor c = usp_cursor_over("NT_PRSTATUS", note);
    usp_cursor_skip(&c, 12); /* a short siginfo */
    status->signal = usp_cursor_u16(&c);
    usp_cursor_skip(&c, 2 + 2 * word); /* padding; pending and blocked signals */
    status->thread_id = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 12 + 8 * word); /* parent, group and session; four times */
    status->registers = usp_cursor_bytes(&c, usp_cursor_remaining(&c));
    return !c.failure;
}

bool usp_core_read_signal(usp_bytes note, const usp_arch *arch, usp_core_signal *signal) {
    usp_cursor c = usp_cursor_over("NT_SIGINFO", note);
    signal->number = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 4); /* errno */
    signal->code = usp_cursor_u32(&c);
    usp_cursor_align(&c, arch->word_size);
    usp_cursor from_sender = c;
    signal->sender = usp_cursor_u32(&from_sender);
    signal->sender_user = usp_cursor_u32(&from_sender);
    signal->address = usp_cursor_uint(&c, arch->word_size);
    signal->system_call = usp_cursor_u32(&c);
    signal->call_convention = usp_cursor_u32(&c);
    return !c.failure;
}

uint64_t usp_core_thread_pointer(usp_bytes registers, usp_bytes tls_note, const usp_arch *arch) {
    enum { FS_BASE_OFFSET = 21 * 8, DESCRIPTOR_BASE_OFFSET = 4 };
    usp_cursor c = arch->cpu == USP_CPU_X86_64
                       ? usp_cursor_at("registers", registers, FS_BASE_OFFSET)
                       : usp_cursor_over("the thread pointer", tls_note);
    if (arch->cpu == USP_CPU_X86)
        usp_cursor_skip(&c, DESCRIPTOR_BASE_OFFSET);
    return usp_cursor_uint(&c, arch->word_size);
}

bool usp_core_read_process(usp_bytes note, const usp_arch *arch, uint32_t *id, usp_bytes *name) {
    usp_cursor c = usp_cursor_over("NT_PRPSINFO", note);
    usp_cursor_skip(&c, (size_t)3 * arch->word_size); /* state, flags, user and group */
    *id = usp_cursor_u32(&c);
    usp_cursor_skip(&c, 12); /* parent, group and session */
    *name = usp_cursor_bytes(&c, PROCESS_NAME_SIZE);
    return !c.failure;
}

bool usp_core_read_pointer_auth_mask(usp_bytes note, uint64_t *mask) {
    usp_cursor c = usp_cursor_over("NT_ARM_PAC_MASK", note);
    usp_cursor_skip(&c, 8); /* the mask for pointers to data */
    *mask = usp_cursor_u64(&c);
    return !c.failure;
}

uint64_t usp_core_auxv_value(usp_bytes auxv, const usp_arch *arch, uint64_t tag) {
    usp_cursor c = usp_cursor_over("the auxiliary vector", usp_bytes_clip(auxv, 0, MAX_AUXV_SIZE));
    for (uint64_t found; (found = usp_cursor_uint(&c, arch->word_size)) != 0;) {
        uint64_t value = usp_cursor_uint(&c, arch->word_size);
        if (found == tag)
            return value;
    }
    return 0;
}

usp_core_files usp_core_files_of(usp_bytes note, const usp_arch *arch) {
    usp_core_files files = {.word_size = arch->word_size,
                            .paths = usp_cursor_over("NT_FILE", note)};
    uint64_t count = usp_cursor_uint(&files.paths, arch->word_size);
    files.page_size = usp_cursor_uint(&files.paths, arch->word_size);
    usp_bytes ranges = usp_cursor_array(&files.paths, count, (size_t)3 * arch->word_size);
    files.ranges = usp_cursor_over("NT_FILE", ranges);
    return files;
}

bool usp_core_next_file(usp_core_files *files, usp_core_file *file) {
    if (usp_cursor_remaining(&files->ranges) == 0)
        return false;
    file->start = usp_cursor_uint(&files->ranges, files->word_size);
    file->end = usp_cursor_uint(&files->ranges, files->word_size);
    file->file_offset = usp_cursor_uint(&files->ranges, files->word_size) * files->page_size;
    file->path = usp_cursor_string(&files->paths);
    return !files->paths.failure;
}
