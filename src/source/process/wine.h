/* Windows programs as Wine lays them out in a Linux process.
 *
 * Wine reserves anonymous memory for a PE image and maps its header page from the file. A section
 * is mapped from the file only if its offset there is page-aligned, and is otherwise copied, so
 * code usually looks anonymous. The header therefore claims all of SizeOfImage. */
#ifndef USP_SOURCE_PROCESS_WINE_H
#define USP_SOURCE_PROCESS_WINE_H

#include "module/address_space.h"
#include "source/process/maps.h"

/* Whether the mapping of the file at `path` is worth opening that file for. `live_pid` may be 0. */
bool usp_wine_may_be_header(usp_context *context, const usp_process_mapping *mapping,
                            const char *path, uint32_t live_pid);

/* The size of the image that starts with this mapping of the module's first bytes; 0 if it is no
 * PE file, or is mapped as plain data. */
uint64_t usp_wine_image_size(usp_module *module, const usp_process_mapping *mapping);

/* Whether the module is a PE file that a process is started from, rather than a DLL. */
bool usp_wine_is_program(usp_module *module);

/* Whether the kernel's name for a thread is that of the program, cut to the kernel's length. */
bool usp_wine_is_named_after(const char *thread_name, const char *program);

/* Whether a program of this name is one that Wine runs beside the user's, and may outlive them. */
bool usp_wine_is_service(const char *program);

#endif
