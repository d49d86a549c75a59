/* The code of the kernel that samples were taken under: where its parts lay, and the kallsyms list
 * that names its functions. A source fills it in, and the namer reads it. Not thread-safe. */
#ifndef USP_STACK_KERNEL_H
#define USP_STACK_KERNEL_H

#include "module/address_space.h"
#include "symbol/name_list.h"

#define USP_KERNEL_NAME "[kernel.kallsyms]"

typedef struct usp_kernel_code {
    usp_address_space *space; /* its modules have names only */
    /* The address of one symbol, by which a list from another boot can be moved. */
    char *anchor_name; /* owned; NULL if none was recorded */
    uint64_t anchor_address;

    const char *list_path;     /* borrowed; NULL if no list of this kernel's names is at hand */
    bool is_list_users_choice; /* so that a list that cannot be read is an error */
    bool has_read_list;
    usp_name_list names;
} usp_kernel_code;

/* Deinitialise it after a failure too. */
usp_status usp_kernel_code_init(usp_kernel_code *kernel, usp_context *context, usp_error *err);
void usp_kernel_code_deinit(usp_kernel_code *kernel);

/* Reads the list on first use. `*name` is NULL if the address has no name. */
usp_status usp_kernel_code_find(usp_kernel_code *kernel, uint64_t address, const char **name,
                                usp_error *err);

#endif
