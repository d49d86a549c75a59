/* Where a target's code is: modules, and the address spaces that they are loaded in. */
#ifndef UNSPOOL_MODULE_H
#define UNSPOOL_MODULE_H

#include <unspool/machine.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Finds and shares files. Thread-safe once its symbol places are added. It must outlive all that
 * is created from it. */
typedef struct usp_context usp_context;

enum {
    /* Read files instead of mapping them. Slower, but a file that is truncated while in use then
     * raises no SIGBUS. */
    USP_CONTEXT_READ_FILES = 1 << 0,
};

typedef struct usp_context_options {
    uint32_t size;
    uint32_t flags;
    const usp_allocator *allocator; /* copied */
    const char *sysroot;            /* copied; prefixes the paths that inputs record */
    const char *cache_folder;       /* copied; for downloads. By default $XDG_CACHE_HOME/unspool */

    /* Each may be NULL. They run in the thread that needed a file, and must not use the context. */

    /* `total` is 0 while it is not known. A call with no `url` ends each download. */
    void (*on_progress)(void *listener, const char *url, uint64_t received, uint64_t total);
    /* A symbol place has a fault, and the search goes on without it. */
    void (*on_warning)(void *listener, const usp_error *problem);
    void *listener;

    /* Polled at least once a second while a server is waited for. As long as it returns true,
     * downloads are given up and none is started. A module then does without those files. */
    bool (*cancels_downloads)(void *listener);
    /* How many bytes of files and indexes are kept for modules that nothing refers to, in case a
     * later input has the same builds. With 0, a module goes with its last reference. */
    size_t module_budget;

    /* How many bytes of decompressed sections and indexes are kept on disk for later runs. With 0,
     * none is read or written. The results are the same either way. */
    size_t disk_cache_size;
    const char *disk_cache_folder; /* copied. By default .indexes in the folder for downloads */
} usp_context_options;

/* `options` may be NULL. */
USP_API usp_status usp_context_create(const usp_context_options *options, usp_context **context,
                                      usp_error *err);
USP_API void usp_context_destroy(usp_context *context);

/* Adds a place to look for binaries and debug files: a file, a folder with its subfolders, a
 * store, or an http, https or file URL. Any call that needs a module's files may then wait for that
 * server. */
USP_API usp_status usp_context_add_symbols(usp_context *context, const char *place, usp_error *err);
/* Adds the places in DEBUGINFOD_URLS and _NT_SYMBOL_PATH, and applies the other DEBUGINFOD_
 * variables to all servers. The environment is ignored otherwise. Call it after adding others. */
USP_API usp_status usp_context_add_symbols_from_environment(usp_context *context, usp_error *err);

/* One build of one executable or library, with its debug files. Reference counted and thread-safe.
 * An "offset" into a module is an address minus the module's load address. */
typedef struct usp_module usp_module;

/* `path` is a binary, a debug file or a dSYM bundle. `cpu` picks among the slices of a fat file,
 * and may be USP_CPU_UNKNOWN. */
USP_API usp_status usp_module_open(usp_context *context, const char *path, usp_cpu cpu,
                                   usp_module **module, usp_error *err);
/* Copies the `size` bytes of a file's contents. */
USP_API usp_status usp_module_open_memory(usp_context *context, const char *name, const void *data,
                                          size_t size, usp_module **module, usp_error *err);

/* What a crash report or a profile records of a module. The ids are hexadecimal, in either case and
 * with or without dashes. At least one of them is needed; what is not known is NULL or 0. */
typedef struct usp_module_identity {
    uint32_t size;
    usp_os os; /* needed for a `code_id` that is no build ID */
    usp_cpu cpu;
    uint32_t reserved; /* 0 */
    const char *path;  /* where the process had the binary, or only its name; needed */
    /* An ELF build ID, a Mach-O UUID, or a PE file's timestamp and size. */
    const char *code_id;
    const char *debug_id;   /* a GUID and an age, as symbol stores spell them */
    const char *debug_name; /* such as "app.pdb" */
} usp_module_identity;

/* Opens nothing yet. The context searches for the module's files when they are first needed, and
 * takes only those of that build. Equal identities give the same module. */
USP_API usp_status usp_module_from_identity(usp_context *context,
                                            const usp_module_identity *identity,
                                            usp_module **module, usp_error *err);

USP_API usp_module *usp_module_retain(usp_module *module);
USP_API void usp_module_release(usp_module *module);

/* Borrowed from the module. The name is the path's last part. */
USP_API const char *usp_module_path(const usp_module *module);
USP_API const char *usp_module_name(const usp_module *module);

#define USP_ID_SIZE 129

/* Each writes that part of the module's identity, or "" if it is not known, and returns `text`. */
USP_API const char *usp_module_code_id(const usp_module *module, char text[USP_ID_SIZE]);
USP_API const char *usp_module_debug_id(const usp_module *module, char text[USP_ID_SIZE]);

/* The next five search for the module's files, if that has not been done. */

/* The paths of the files that were found, borrowed from the module; NULL where none was. A binary
 * that holds its own debug data is both. */
USP_API const char *usp_module_binary_path(usp_module *module);
USP_API const char *usp_module_debug_path(usp_module *module);

/* What to take off one of the file's own addresses, as nm prints them, to get an offset. */
USP_API uint64_t usp_module_link_base(usp_module *module);

/* Where a section such as ".text" lies in the module. */
USP_API usp_status usp_module_find_section(usp_module *module, const char *name, uint64_t *offset,
                                           uint64_t *size, usp_error *err);

/* What has cost the module's frames their names or callers so far: a binary that is missing, a file
 * that is damaged or of another build. Borrowed from the module; NULL past the last. */
USP_API const usp_error *usp_module_problem_at(usp_module *module, size_t index);

/* The code that one process has loaded. Any number of threads may walk or look up in it at once,
 * but none while it is being changed. It holds a reference to each of its modules. */
typedef struct usp_address_space usp_address_space;

USP_API usp_status usp_address_space_create(usp_context *context, usp_os os,
                                            usp_address_space **space, usp_error *err);
/* A copy, as after fork, in constant time. */
USP_API usp_status usp_address_space_clone(const usp_address_space *original,
                                           usp_address_space **space, usp_error *err);
USP_API void usp_address_space_destroy(usp_address_space *space);

/* Each of these three replaces whatever the range overlaps. */

/* A whole image whose first byte is at `load_address`. A NULL module stands for generated code. */
USP_API usp_status usp_address_space_add_image(usp_address_space *space, usp_module *module,
                                               uint64_t load_address, uint64_t size,
                                               usp_error *err);
/* One executable mapping of the module's file, as a line of /proc/PID/maps describes it. */
USP_API usp_status usp_address_space_add_mapping(usp_address_space *space, usp_module *module,
                                                 uint64_t address, uint64_t size,
                                                 uint64_t file_offset, usp_error *err);
USP_API usp_status usp_address_space_remove(usp_address_space *space, uint64_t address,
                                            uint64_t size, usp_error *err);

/* The bits that aarch64 pointer authentication may set in a return address. By default: those
 * above the highest mapping, and never the low 47. */
USP_API void usp_address_space_set_pointer_auth_mask(usp_address_space *space, uint64_t mask);

/* The module at `address`, borrowed, and the offset into it; NULL if there is none. */
USP_API usp_module *usp_address_space_find(const usp_address_space *space, uint64_t address,
                                           uint64_t *offset);

#ifdef __cplusplus
}
#endif

#endif
