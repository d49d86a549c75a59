/* An ELF core while it is being loaded, as the files of this folder share it. */
#ifndef USP_SOURCE_CORE_CORE_H
#define USP_SOURCE_CORE_CORE_H

#include "format/elf/core.h"
#include "source/snapshot_loader.h"

typedef struct usp_core_segment {
    uint64_t address, size;
    bool is_readable, is_executable;
} usp_core_segment;

typedef struct usp_core {
    usp_snapshot *snapshot;
    const usp_arch *arch;
    const usp_snapshot_input *input;
    USP_VECTOR(usp_core_segment) segments;  /* sorted */
    usp_bytes auxv, files, signal, process; /* the first note of each type, or empty */
    usp_bytes first_registers, first_tls;   /* of the first thread, which took the signal */
    uint32_t first_signal;
} usp_core;

/* Call this once the threads and the segments are read. */
void usp_core_set_crash(const usp_core *core);

/* Adds the modules that the NT_FILE note lists. */
void usp_core_add_mapped_files(const usp_core *core);
/* For a core without that note: adds the executable, and the libraries in its loader's list. */
void usp_core_add_loaded_files(const usp_core *core);

bool usp_core_is_jit_dump(const usp_core_file *file);
/* Finds the names of generated code, once the modules are known. */
void usp_core_add_jit(const usp_core *core);

/* The named file that fits what the auxiliary vector says of the executable, or NULL. */
const char *usp_core_named_executable(const usp_core *core);

/* NULL if no segment holds the address. */
const usp_core_segment *usp_core_segment_at(const usp_core *core, uint64_t address);
/* The headers and the identity of the image whose first page is at `address`. Both need the core to
 * hold that page. */
bool usp_core_headers_at(const usp_core *core, uint64_t address, usp_elf *elf);
usp_identity usp_core_identity_at(const usp_core *core, uint64_t address);

static inline uint64_t usp_core_auxv(const usp_core *core, uint64_t tag) {
    return usp_core_auxv_value(core->auxv, core->arch, tag);
}

#endif
