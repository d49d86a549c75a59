/* Declares the modules of running processes that are not trusted. Each file is opened within the
 * limits of its process, and a module is shared only among processes that have the same limits, so
 * that none can read through another's, or pass its own files off as another's. Not thread-safe. */
#ifndef USP_SOURCE_PROCESS_LIMITED_FILES_H
#define USP_SOURCE_PROCESS_LIMITED_FILES_H

#include "module/module.h"
#include "source/process/maps.h"

typedef struct usp_limited_files {
    usp_context *context;
    usp_reach anybodys; /* an unprivileged user's reach in our root; unlimited before init */
    /* References to the modules declared lately. Opening a file within limits is slow, and programs
     * are started again and again. */
    usp_map recent;
} usp_limited_files;

void usp_limited_files_init(usp_limited_files *files, usp_context *context);
/* Lets go of the recent modules. This also deinitialises the files. */
void usp_limited_files_forget(usp_limited_files *files);

/* `*module` receives a reference, or NULL if too many modules are in use. `handle` is the kernel's
 * link to the mapped file. */
usp_status usp_limited_files_declare(usp_limited_files *files, const usp_reach *reach, uint32_t pid,
                                     usp_module_spec spec, const char *handle, usp_module **module,
                                     usp_error *err);

#endif
