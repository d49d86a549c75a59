/* A loader is the part of a runtime that runs another system's programs in a Linux process. It lays
 * out their images in its own way, and the process then stands for its program, not for the
 * runtime's executable. */
#ifndef USP_RUNTIME_LOADER_H
#define USP_RUNTIME_LOADER_H

#include "machine/memory.h"
#include "module/module.h"

/* A mapping of a file in a process. */
typedef struct usp_file_mapping {
    const char *path;
    uint64_t start, size, file_offset;
    bool is_executable;
    const usp_memory *memory; /* as much of the process's as can be read; may be NULL */
    const usp_reach *reach;   /* limits where files are opened; may be NULL */
} usp_file_mapping;

typedef struct usp_loader {
    /* Whether the mapping may be the header of an image, and so is worth opening its file for.
     * Asked of every mapping, so it must be cheap for most. */
    bool (*may_start_image)(usp_context *context, const usp_file_mapping *mapping);
    /* Reads which build an image is from the bytes of its header, if they show that. */
    void (*identify_image)(usp_bytes header, usp_identity *identity);
    /* The size of the image that starts with this mapping of the binary. 0 if the binary is not one
     * that this loader loads, or is mapped as plain data. */
    uint64_t (*image_size)(const usp_binary *binary, const usp_file_mapping *mapping);

    /* Whether the binary is one of this loader's programs, rather than a library. */
    bool (*is_program)(const usp_binary *binary);
    /* Whether the kernel's name for a thread is the name of this program, perhaps cut short. */
    bool (*is_named_after)(const char *thread_name, const char *program);
    /* Whether the runtime itself runs a program of this name, beside the user's and after them. */
    bool (*is_service)(const char *program);
} usp_loader;

#endif
