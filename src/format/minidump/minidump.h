/* Minidumps: the stream directory, and the records that describe a process.
 * Borrows the file's bytes and allocates nothing. Specification: minidumpapiset.h of the Windows
 * SDK, and Breakpad's minidump_format.h for its extensions.
 * Writers use offset 0 for "absent", so a location there reads as empty, not as the header. */
#ifndef USP_FORMAT_MINIDUMP_MINIDUMP_H
#define USP_FORMAT_MINIDUMP_MINIDUMP_H

#include "base/cursor.h"
#include "format/minidump/walk.h"

#include <unspool/machine.h>

typedef enum usp_minidump_stream_type {
    USP_MINIDUMP_THREADS = 3,
    USP_MINIDUMP_MODULES,
    USP_MINIDUMP_MEMORY,
    USP_MINIDUMP_EXCEPTION,
    USP_MINIDUMP_SYSTEM,
    USP_MINIDUMP_MEMORY_64 = 9,
    USP_MINIDUMP_HANDLES = 12,
    USP_MINIDUMP_UNLOADED_MODULES = 14,
    USP_MINIDUMP_MISCELLANY,
    USP_MINIDUMP_MEMORY_MAP,
    USP_MINIDUMP_THREAD_NAMES = 24,
    USP_MINIDUMP_WINE_MODULES = 0xfff0,
    USP_MINIDUMP_CRASHPAD = 0x43500001,
    USP_MINIDUMP_BREAKPAD_THREADS = 0x47670001,
    USP_MINIDUMP_BREAKPAD_ASSERTION,
    USP_MINIDUMP_LINUX_CPUS,
    USP_MINIDUMP_LINUX_STATUS,
    USP_MINIDUMP_LINUX_RELEASE,
    USP_MINIDUMP_LINUX_AUXV = 0x47670008,
    USP_MINIDUMP_LINUX_MAPS = 0x47670009,
    USP_MINIDUMP_APPLE_CRASH_INFO = 0x4d7a0001,
    USP_MINIDUMP_BOOT_ARGUMENTS = 0x4d7a0002,
    USP_MINIDUMP_LINUX_LIMITS,
    USP_MINIDUMP_WRITER_ERRORS,
    USP_MINIDUMP_WALKS = 0x55530001, /* see walk.h; all of unspool's dumps have it */
    /* Its presence says that the dump holds the memory in which languages keep their frames. */
    USP_MINIDUMP_RUNTIME_MEMORY = 0x55540001,
} usp_minidump_stream_type;

enum { USP_MINIDUMP_MAX_PARAMETERS = 15 };

typedef struct usp_minidump {
    usp_bytes bytes;
    usp_bytes directory; /* as much as the file holds */
    uint64_t directory_end;
    uint32_t time; /* in seconds since 1970 */
} usp_minidump;

bool usp_minidump_recognise(usp_bytes bytes);
usp_status usp_minidump_init(usp_minidump *dump, usp_bytes bytes, usp_error *err);

/* A cursor over as much of the first stream of a type as the file holds. False if there is none. */
bool usp_minidump_stream(const usp_minidump *dump, usp_minidump_stream_type type,
                         usp_cursor *stream);

/* Reads a size and an offset, and gives as much of what they locate as the file holds. */
usp_bytes usp_minidump_read_location(const usp_minidump *dump, usp_cursor *c);

/* How large the file must be to hold its directory, streams, contexts and memory. */
uint64_t usp_minidump_needed_size(const usp_minidump *dump);

/* A stream that is a list. Each `next` below is false after the last entry that is whole; `entries`
 * has then failed if the list claimed more. */
typedef struct usp_minidump_list {
    const usp_minidump *dump;
    usp_minidump_stream_type type;
    usp_cursor entries;
    uint64_t count_left, entry_size;
    uint64_t next_offset; /* of the 64-bit memory list's next range */
} usp_minidump_list;

/* Opens a list, which is empty if the stream is absent. */
usp_minidump_list usp_minidump_list_of(const usp_minidump *dump, usp_minidump_stream_type type);

/* Strings are UTF-16, without a terminator. */

typedef struct usp_minidump_range {
    uint64_t address;
    usp_bytes bytes;   /* as much as the file holds */
    uint64_t file_end; /* the offset at which it would end in a whole file */
} usp_minidump_range;

typedef struct usp_minidump_thread {
    uint32_t id;
    uint64_t environment_block;
    usp_minidump_range stack;
    usp_bytes context;
} usp_minidump_thread;

typedef struct usp_minidump_module {
    uint64_t address;
    uint32_t size, timestamp;
    usp_bytes path;
    bool has_version;
    uint32_t file_version[2], product_version[2]; /* the high half first */
    usp_bytes codeview;
} usp_minidump_module;

typedef struct usp_minidump_handle {
    uint64_t value;
    usp_bytes type_name, object_name; /* `data` is NULL for one that is absent or empty */
} usp_minidump_handle;

/* A run of pages that have one protection, which is made of Windows' PAGE_ constants. */
typedef struct usp_minidump_pages {
    uint64_t address, size;
    uint32_t protection;
} usp_minidump_pages;

bool usp_minidump_next_handle(usp_minidump_list *list, usp_minidump_handle *handle);
bool usp_minidump_next_pages(usp_minidump_list *list, usp_minidump_pages *pages);
bool usp_minidump_next_thread(usp_minidump_list *list, usp_minidump_thread *thread);
bool usp_minidump_next_thread_name(usp_minidump_list *list, uint32_t *id, usp_bytes *name);
bool usp_minidump_next_walk(usp_minidump_list *list, usp_minidump_walk *walk);
/* Reads USP_MINIDUMP_MEMORY or USP_MINIDUMP_MEMORY_64. */
bool usp_minidump_next_range(usp_minidump_list *list, usp_minidump_range *range);
/* Reads a list of loaded or of unloaded modules. */
bool usp_minidump_next_module(usp_minidump_list *list, usp_minidump_module *module);

typedef struct usp_minidump_system {
    usp_cpu cpu;
    usp_os os;
    bool is_ios; /* its `os` is USP_OS_MACOS */
    uint16_t cpu_level, cpu_revision;
    uint8_t cpu_count;
    uint32_t version[3];
    usp_bytes service_pack;
    usp_bytes cpu_vendor; /* ASCII; x86 only */
} usp_minidump_system;

typedef struct usp_minidump_exception {
    uint32_t thread_id, code, flags;
    uint64_t address;
    uint32_t parameter_count;
    uint64_t parameters[USP_MINIDUMP_MAX_PARAMETERS];
    usp_bytes context;
} usp_minidump_exception;

/* Each gives USP_E_MISSING if its stream is absent. */
usp_status usp_minidump_read_system(const usp_minidump *dump, usp_minidump_system *system,
                                    usp_error *err);
usp_status usp_minidump_read_exception(const usp_minidump *dump, usp_minidump_exception *exception,
                                       usp_error *err);

/* Each is false if the dump does not say. */
bool usp_minidump_process_id(const usp_minidump *dump, uint32_t *id);
bool usp_minidump_writing_thread(const usp_minidump *dump, uint32_t *id);
bool usp_minidump_requesting_thread(const usp_minidump *dump, uint32_t *id);
bool usp_minidump_uptime(const usp_minidump *dump, uint64_t *seconds);
bool usp_minidump_assertion(const usp_minidump *dump, usp_bytes *expression);
bool usp_minidump_boot_arguments(const usp_minidump *dump, usp_bytes *string);

/* Writes UTF-8 and a terminator, as far as it fits. A lone surrogate becomes U+FFFD. */
void usp_minidump_decode_string(usp_bytes string, char *text, size_t size);

#endif
