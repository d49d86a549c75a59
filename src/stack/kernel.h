/* The code of the kernel that samples were taken under: where its parts lay, and the kallsyms list
 * that names its functions. A source fills it in, and the namer reads it.
 *
 * The running kernel writes its list as it is read, which takes tens of milliseconds. So the list
 * is read only up to the end of the kernel's own code, unless an address lies elsewhere. That part
 * never changes, and can be read early; modules and BPF programs come and go. */
#ifndef USP_STACK_KERNEL_H
#define USP_STACK_KERNEL_H

#include "module/address_space.h"
#include "os/file.h"
#include "os/read_all.h"
#include "os/thread.h"
#include "symbol/name_list.h"

#include <stdatomic.h>

#define USP_KERNEL_NAME "[kernel.kallsyms]"

typedef struct usp_kernel_code {
    usp_address_space *space; /* its modules have names only */
    /* The address of one symbol, by which a list from another boot can be moved. */
    char *anchor_name; /* owned; NULL if none was recorded */
    uint64_t anchor_address;
    /* The kernel's frames get no offsets, which would tell a profile's readers where it was
     * loaded. */
    bool hides_addresses;

    const char *list_path;     /* borrowed; NULL if no list of this kernel's names is at hand */
    bool is_list_users_choice; /* so that a list that cannot be read is an error */

    atomic_bool has_core; /* once it is set, the bounds of the core in `names` stay as they are */
    usp_mutex lock;       /* for the fields below */
    bool is_list_open, has_list_ended;
    usp_file list;
    uint64_t size_read;
    usp_buffer unfinished_line;
    usp_name_list names;
} usp_kernel_code;

/* Deinitialise `kernel` after a failure too. */
usp_status usp_kernel_code_init(usp_kernel_code *kernel, usp_context *context, usp_error *err);
void usp_kernel_code_deinit(usp_kernel_code *kernel);

/* Reads a little more of the names of the kernel's own code. Thread-safe. */
usp_status usp_kernel_code_prepare(usp_kernel_code *kernel, bool *is_prepared, usp_error *err);

/* Whether the address is in the kernel's own code, and that code's names have been read.
 * Thread-safe. */
static inline bool usp_kernel_code_has_lasting_name(const usp_kernel_code *kernel,
                                                    uint64_t address) {
    return kernel->has_core && usp_name_list_is_in_core(&kernel->names, address);
}

/* Reads as much of the list as is needed. `*name` is NULL if the address has no name.
 * Thread-safe. */
usp_status usp_kernel_code_find(usp_kernel_code *kernel, uint64_t address, const char **name,
                                usp_error *err);

#endif
