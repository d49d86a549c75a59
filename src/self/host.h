/* What a walk of this process needs from its host. Each call is async-signal-safe, and keeps errno.
 * An image is an executable or library as it lies in memory; all addresses are absolute. */
#ifndef USP_SELF_HOST_H
#define USP_SELF_HOST_H

#include "base/text.h"
#include "unwind/table.h"

enum {
    USP_PROBE_SIZE = 4096 /* no host has smaller pages */
};

extern const usp_os usp_own_os;

/* From a ucontext_t or a CONTEXT. The pc gets its Thumb bit. */
bool usp_own_context_read(const void *context, usp_registers *registers);

/* Whether the USP_PROBE_SIZE bytes at an aligned address can be read. Costs a system call. */
bool usp_own_page_is_readable(uintptr_t page);

typedef struct usp_own_stack {
    uintptr_t low, high; /* all between them is readable */
    bool is_whole;       /* so no frame lies outside */
} usp_own_stack;

/* As much as is known of the stack that `sp` points into, which may be nothing. */
usp_own_stack usp_own_stack_around(uintptr_t sp);
/* False if the stack that this call runs on is known to have less than `size` left. */
bool usp_own_stack_has_room(size_t size);

typedef struct usp_image {
    uintptr_t start, end;
    uintptr_t bias; /* from the file's addresses */
    const void *headers;
    size_t header_count;
    bool is_program;
} usp_image;

static inline bool usp_image_holds(const usp_image *image, uintptr_t address) {
    return address >= image->start && address < image->end;
}

bool usp_image_find(uintptr_t address, usp_image *image);

/* The start of the image that holds `address`, or 0. It is a usp_image_start_fn. */
static inline uint64_t usp_own_image_start(void *context, uint64_t address) {
    (void)context;
    usp_image image;
    return usp_image_find((uintptr_t)address, &image) ? image.start : 0;
}

/* Whether the image can never be unloaded. */
bool usp_image_is_permanent(const usp_image *image);
/* Tells this build from others that may be loaded in its place. 0 if nothing does. */
uint64_t usp_image_stamp(const usp_image *image);
/* The readable segment around an address; empty if there is none. */
usp_bytes usp_image_segment(const usp_image *image, uintptr_t address, bool *is_executable);
/* Where the process started, if that is in this image; else 0. */
uintptr_t usp_image_entry_point(const usp_image *image);

/* As a usp_table_find_fn. Without an image it asks the tables that generated code registered. */
usp_status usp_image_find_entry(const usp_image *image, const usp_rule_query *query,
                                usp_table_entry *entry);

/* The path is "" if it is not known. */
void usp_image_identify(const usp_image *image, usp_identity *identity, char path[USP_PATH_SIZE]);
/* The path of the debug file that the image itself names, such as a PDB's; or empty. */
usp_bytes usp_image_debug_file(const usp_image *image);

/* Puts the current folder before a relative path, which need not exist. Not for signal handlers. */
bool usp_own_absolute_path(const char *path, char absolute[USP_PATH_SIZE]);

#endif
