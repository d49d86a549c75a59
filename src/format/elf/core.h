/* The notes of a Linux core, whose layouts ptrace and /proc share. Borrows the bytes and allocates
 * nothing. Specification: Linux's elfcore.h and fs/binfmt_elf.c. */
#ifndef USP_FORMAT_ELF_CORE_H
#define USP_FORMAT_ELF_CORE_H

#include "format/elf/elf.h"
#include "machine/arch.h"

enum {
    USP_NT_PRSTATUS = 1,
    USP_NT_PRPSINFO = 3,
    USP_NT_AUXV = 6,
    USP_NT_386_TLS = 0x200,
    USP_NT_ARM_TLS = 0x401,
    USP_NT_ARM_PAC_MASK = 0x406,
    USP_NT_SIGINFO = 0x53494749,
    USP_NT_FILE = 0x46494c45,
};
enum {
    USP_AT_PHDR = 3,
    USP_AT_PHNUM = 5,
    USP_AT_BASE = 7,
    USP_AT_ENTRY = 9,
    USP_AT_EUID = 12,
    USP_AT_RANDOM = 25,
    USP_AT_EXECFN = 31,
    USP_AT_SYSINFO_EHDR = 33,
};

/* The general registers, as in NT_PRSTATUS; `flags` receives eflags or cpsr. False if cut short. */
bool usp_core_read_registers(usp_bytes block, const usp_arch *arch, usp_registers *registers,
                             uint32_t *flags);

typedef struct usp_core_status {
    uint32_t thread_id, signal;
    usp_bytes registers;
} usp_core_status;

typedef struct usp_core_signal {
    uint32_t number, code;
    /* The signal and its code say which of these has a meaning. */
    uint64_t address;
    uint32_t sender, sender_user;
    uint32_t system_call, call_convention;
} usp_core_signal;

/* Each takes a note's contents, and is false if they are cut short. */
bool usp_core_read_status(usp_bytes note, const usp_arch *arch, usp_core_status *status);
bool usp_core_read_signal(usp_bytes note, const usp_arch *arch, usp_core_signal *signal);
bool usp_core_read_process(usp_bytes note, const usp_arch *arch, uint32_t *id, usp_bytes *name);
bool usp_core_read_pointer_auth_mask(usp_bytes note, uint64_t *mask);
/* From a thread's general registers, or its NT_386_TLS or NT_ARM_TLS. 0 if they do not give it. */
uint64_t usp_core_thread_pointer(usp_bytes registers, usp_bytes tls_note, const usp_arch *arch);

/* 0 if the auxiliary vector has no such entry. */
uint64_t usp_core_auxv_value(usp_bytes auxv, const usp_arch *arch, uint64_t tag);

typedef struct usp_core_file {
    uint64_t start, end, file_offset;
    const char *path;
} usp_core_file;

/* A reader of the NT_FILE note. A copy of it continues from the same place. */
typedef struct usp_core_files {
    uint8_t word_size;
    uint64_t page_size;
    usp_cursor ranges, paths;
} usp_core_files;

usp_core_files usp_core_files_of(usp_bytes note, const usp_arch *arch);
/* False at the end; `paths` has then failed if the note is damaged. */
bool usp_core_next_file(usp_core_files *files, usp_core_file *file);

#endif
