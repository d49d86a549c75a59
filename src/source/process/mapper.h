/* Puts a Linux process's mappings into its address space: files as modules, the vDSO from memory,
 * a loader's images whole, and other executable memory as generated code, unless a file's code has
 * been moved there. One mapper serves many processes. Not thread-safe. */
#ifndef USP_SOURCE_PROCESS_MAPPER_H
#define USP_SOURCE_PROCESS_MAPPER_H

#include "module/address_space.h"
#include "runtime/loader.h"
#include "source/process/limited_files.h"
#include "source/process/maps.h"
#include "stack/jit.h"

/* A mapping that owns its text. */
typedef struct usp_kept_mapping {
    const usp_address_space *space; /* only compared; NULL if there is no mapping */
    usp_process_mapping mapping;    /* without its `path` */
    char path[USP_PATH_SIZE];
    uint8_t build_id[USP_MAX_BUILD_ID_SIZE];
} usp_kept_mapping;

typedef struct usp_mapper {
    usp_context *context;
    /* The processes ran on this machine's kernel, so our own vDSO can stand in for theirs. */
    bool is_this_kernel;
    usp_module *latest;        /* a reference to the module that was declared last */
    usp_module *vdsos[2];      /* those read from memory, of 32-bit and 64-bit processes */
    usp_kept_mapping previous; /* the mapping that was added last */

    /* If the processes are not trusted, the owner initialises `limited_files`, and sets `reach` to
     * that of the process whose mappings it adds next. */
    usp_limited_files limited_files;
    const usp_reach *reach;
} usp_mapper;

void usp_mapper_init(usp_mapper *mapper, usp_context *context);
void usp_mapper_deinit(usp_mapper *mapper);

/* `jit`, unless it is NULL, hears of generated code and of jitdump files. `live_pid` is 0
 * unless the process may still be running, and then the id of one of its threads. Its files are
 * then opened at once, through /proc where the path is of no use: deleted, replaced or in a
 * container. */
usp_status usp_mapper_add(usp_mapper *mapper, usp_address_space *space, usp_jit *jit,
                          uint32_t live_pid, const usp_process_mapping *mapping, usp_error *err);

/* The path under /proc that leads to the file which a running process has mapped at `address`, even
 * if that file has been deleted. Only root may open it. False if no file is mapped there. */
bool usp_find_mapped_file(const usp_allocator *allocator, uint32_t live_pid, uint64_t address,
                          char handle[USP_PATH_SIZE]);

/* The module whose image a loader has laid out from `address` on; else NULL. */
usp_module *usp_mapper_image_at(const usp_address_space *space, uint64_t address);

/* Both add every mapping in /proc/PID/maps. The first is given the file's text, and the second
 * reads the file. */
usp_status usp_mapper_add_listed(usp_mapper *mapper, usp_address_space *space, usp_jit *jit,
                                 uint32_t pid, usp_bytes maps, usp_error *err);
usp_status usp_mapper_add_live_process(usp_mapper *mapper, usp_address_space *space, uint32_t pid,
                                       usp_error *err);

#endif
