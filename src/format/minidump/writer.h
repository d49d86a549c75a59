/* Writes a minidump, in the form that Breakpad and Crashpad give it. Call `begin`, then add the
 * parts in any order, then call `finish`. Each part is written at once, so nothing stays borrowed.
 * It is async-signal-safe if the callbacks are: it allocates nothing, takes no lock, and needs
 * about 1 KiB of stack. The header goes last, so an unfinished file is not taken for a dump.
 * Specification: see minidump.h, and Crashpad's minidump_extensions.h. All text is UTF-8. */
#ifndef USP_FORMAT_MINIDUMP_WRITER_H
#define USP_FORMAT_MINIDUMP_WRITER_H

#include "format/minidump/context.h"
#include "format/minidump/minidump.h"
#include "format/minidump/output.h"

enum { USP_MINIDUMP_MAX_STREAMS = 24 };

/* Numbers may be 0, and text empty, where they are not known. */
typedef struct usp_minidump_process {
    usp_os os;
    usp_cpu cpu;
    uint32_t id;
    uint64_t time; /* in seconds since 1970 */
    uint32_t cpu_count;
    /* For Linux do as Breakpad does: leave the numbers at 0, and give uname's words as the text,
     * "Linux RELEASE VERSION MACHINE". For Windows the text is the service pack. */
    uint32_t os_version[3];
    usp_bytes os_text;

    /* The most of each that will be added. The file keeps room for so many entries, of 16 to 108
     * bytes, and any further ones are left out. A thread's own stack does not count as a range. */
    uint32_t max_threads, max_modules, max_ranges, max_annotations;
} usp_minidump_process;

/* Give `registers`, or `context`, or neither if they are not known. */
typedef struct usp_minidump_cpu_state {
    const usp_registers *registers;
    uint32_t flags;    /* eflags or cpsr */
    usp_bytes context; /* a whole CONTEXT record, as Windows gives it */
} usp_minidump_cpu_state;

typedef struct usp_minidump_new_thread {
    uint32_t id;
    usp_bytes name;
    usp_minidump_cpu_state state;
    uint64_t stack_address, stack_size; /* saved as by usp_minidump_add_memory */
    uint64_t environment_block;         /* the address of Windows' TEB */

    /* A walk from `state`, if one was made; see walk.h. It is kept up to its first guess. */
    const usp_frame *frames;
    size_t frame_count;
    bool reaches_root;
} usp_minidump_new_thread;

typedef struct usp_minidump_new_module {
    uint64_t address, size; /* from the start of the first segment to the end of the last */
    usp_bytes path;
    usp_bytes build_id; /* of an ELF file */

    /* Of a PE file. */
    uint32_t timestamp, checksum;
    usp_bytes codeview;     /* the whole record, from "RSDS" to the terminator of the PDB's name */
    usp_bytes version_info; /* a VS_FIXEDFILEINFO */
} usp_minidump_new_module;

typedef struct usp_minidump_table {
    uint32_t offset, entry_size, count, capacity;
} usp_minidump_table;

/* The writer's fields are private. The struct is too large for a signal handler's stack, so make it
 * static there. */
typedef struct usp_minidump_writer {
    usp_minidump_output out;
    uint32_t time;
    usp_minidump_table threads, thread_names, walks, modules, ranges, annotations;
    struct {
        uint32_t type;
        usp_minidump_location location;
    } streams[USP_MINIDUMP_MAX_STREAMS];
    size_t stream_count;
    uint8_t context[USP_MINIDUMP_MAX_CONTEXT_SIZE];
} usp_minidump_writer;

void usp_minidump_begin(usp_minidump_writer *writer, const usp_minidump_process *process,
                        usp_minidump_write_fn *write, void *context);

void usp_minidump_add_thread(usp_minidump_writer *writer, const usp_minidump_new_thread *thread,
                             const usp_memory *memory);

/* Add the executable before the other modules. */
void usp_minidump_add_module(usp_minidump_writer *writer, const usp_minidump_new_module *module);

/* Saves a range of memory. It passes over unreadable pages at the start, such as a stack's guard,
 * and ends at the next unreadable page. Some readers drop a range that overlaps another. */
void usp_minidump_add_memory(usp_minidump_writer *writer, const usp_memory *memory,
                             uint64_t address, uint64_t size);

/* Call this at most once. The exception's own `context` is not used. On Linux, as Crashpad has it,
 * `code` is the signal, `flags` si_code and `address` si_addr; the parameters are si_pid and si_uid
 * if a process sent the signal, and else for SIGSYS si_syscall and si_arch. */
void usp_minidump_add_exception(usp_minidump_writer *writer,
                                const usp_minidump_exception *exception,
                                const usp_minidump_cpu_state *state);

void usp_minidump_add_annotation(usp_minidump_writer *writer, usp_bytes key, usp_bytes value);

/* Adds a stream that is plain bytes, such as USP_MINIDUMP_LINUX_MAPS. A call that directly follows
 * one for the same type extends the stream, so a file can be copied piece by piece. */
void usp_minidump_add_stream(usp_minidump_writer *writer, uint32_t type, usp_bytes bytes);

/* False if any write has failed, or the file would exceed 4 GiB. The file is then of no use. */
bool usp_minidump_finish(usp_minidump_writer *writer);

#endif
