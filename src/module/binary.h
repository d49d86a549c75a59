/* An opened executable, library or debug file of any format, behind one view: its identity, where
 * its bytes load, its sections and its symbols. Opening reads headers only. Thread-safe.
 * Addresses here are the file's own; an address minus `link_base` is an offset into the module. */
#ifndef USP_MODULE_BINARY_H
#define USP_MODULE_BINARY_H

#include "base/cursor.h"
#include "base/decompress.h"
#include "base/lazy.h"
#include "base/vector.h"
#include "module/identity.h"
#include "module/mapped_file.h"
#include "module/symbol_table.h"

#include <unspool/machine.h>

/* What a file can do for a module. One file may do several. */
typedef enum usp_role {
    USP_ROLE_CODE,  /* the image that was loaded */
    USP_ROLE_DWARF, /* its DWARF, or all that stripping took from it */
    USP_ROLE_PDB,
    USP_ROLE_BREAKPAD,
    USP_ROLE_COUNT,
} usp_role;

typedef struct usp_segment {
    uint64_t address, size;
    uint64_t file_offset;
    usp_bytes bytes; /* as much as the file holds */
    bool is_executable;
    bool is_constant; /* the process is known to hold just what the file does */
} usp_segment;

typedef struct usp_section {
    usp_bytes bytes;
    uint64_t address;
} usp_section;

typedef struct usp_stored_section {
    usp_section section;
    usp_compression compression;
    uint64_t expanded_size;
} usp_stored_section;

/* Picks one image from a file that holds several. All zero takes the first. */
typedef struct usp_image_choice {
    usp_cpu cpu;
    const usp_identity *identity;
} usp_image_choice;

/* How well an image answers a choice, from worst to best. */
typedef enum usp_image_fit {
    USP_FIT_NONE,
    USP_FIT_OTHER_CPU,
    USP_FIT_CPU,
    USP_FIT_IDENTITY,
} usp_image_fit;

typedef struct usp_binary usp_binary;

typedef struct usp_binary_format {
    const char *name;
    bool (*recognise)(usp_bytes file);
    /* Fills in the binary, of which `file`, `bytes` and `path` are set. */
    usp_status (*open)(usp_binary *binary, const usp_image_choice *choice, usp_error *err);

    /* The rest may be NULL. */

    /* Frees what `details` points to, but not `details` itself. Runs after a failed open too. */
    void (*close)(usp_binary *binary);
    /* `name` is spelled as in ELF. USP_E_MISSING if it is absent or has no bytes. */
    usp_status (*find_section)(const usp_binary *binary, const char *name,
                               usp_stored_section *section, usp_error *err);
    /* False when memory runs out. */
    bool (*add_symbols)(const usp_binary *binary, usp_symbol_table *table);

    /* Traits, which code asks for instead of testing which format it has. */

    bool uses_windows_convention; /* for calls, rather than the CPU's usual convention */
    /* In 64-bit code every function with a frame has an unwind entry, so the others are leaves. */
    bool lists_every_64_bit_frame;
    /* A symbol with no size reaches to the next one. In other formats it may be an export that
     * unlisted functions follow. */
    bool has_unbounded_symbols;
    /* A function named NAME.cold is called like any other, not jumped to with a frame in place. */
    bool calls_cold_parts;
    /* The bits of a stored pointer that hold its target, where the others chain it to the next
     * pointer for the loader; 0 if pointers are stored plainly. */
    uint8_t chained_pointer_bits;
} usp_binary_format;

extern const usp_binary_format usp_format_elf, usp_format_pe, usp_format_macho, usp_format_pdb,
    usp_format_breakpad, usp_format_wasm;

struct usp_binary {
    const usp_binary_format *format;
    const usp_allocator *allocator;
    usp_mapped_file *file;
    usp_bytes bytes;       /* the image: all of the file, or the part that was chosen */
    uint64_t image_offset; /* where the image starts in a fat file; else 0 */
    char *path;
    void *details; /* the format's own, from the allocator */

    unsigned roles; /* a bit for each usp_role */
    usp_cpu cpu;
    uint8_t word_size;
    usp_identity identity;
    uint64_t link_base;
    uint64_t entry; /* where a process's first thread starts, or 0 if none starts here */
    USP_VECTOR(usp_segment) segments;

    const char *debug_name; /* the debug link or PDB path, or NULL */
    bool has_debug_crc;
    uint32_t debug_crc;

    usp_error damage; /* what opening passed over; its status is USP_OK if nothing */
    usp_lazy expanded_sections;
};

/* `path` may be "ARCHIVE!/MEMBER", and `choice` NULL. Errors name the file. */
usp_status usp_binary_open(usp_file_cache *cache, const char *path, const usp_image_choice *choice,
                           usp_binary **binary, usp_error *err);
/* The same within the limits of `reach`, which may be NULL. */
usp_status usp_binary_open_within(usp_file_cache *cache, const usp_reach *reach, const char *path,
                                  const usp_image_choice *choice, usp_binary **binary,
                                  usp_error *err);
/* The same for `bytes`, a part of `file`, to which the binary takes its own reference. */
usp_status usp_binary_open_part(usp_mapped_file *file, usp_bytes bytes, const char *path,
                                const usp_image_choice *choice, usp_binary **binary,
                                usp_error *err);
void usp_binary_destroy(usp_binary *binary);

static inline bool usp_binary_has_role(const usp_binary *binary, usp_role role) {
    return binary->roles >> role & 1;
}

/* Decompresses the section on first use; the bytes last as long as the binary. */
usp_status usp_binary_section(const usp_binary *binary, const char *name, usp_section *section,
                              usp_error *err);
bool usp_binary_has_section(const usp_binary *binary, const char *name);

/* The size of the image and of the sections that have been decompressed so far. */
uint64_t usp_binary_size_in_memory(const usp_binary *binary);

/* NULL if no segment holds the address. */
const usp_segment *usp_binary_segment_at(const usp_binary *binary, uint64_t address);
/* The file's bytes from an address to the end of its segment. */
usp_bytes usp_binary_bytes_at(const usp_binary *binary, uint64_t address);

/* For the formats. */

usp_image_fit usp_image_choice_fit(const usp_image_choice *choice, usp_cpu cpu,
                                   const usp_identity *identity);
/* `link` is over a .gnu_debuglink section. */
void usp_binary_read_debug_link(usp_binary *binary, usp_cursor link);
/* Takes the header off a section that is stored under a .zdebug name. */
usp_status usp_stored_section_read_zdebug(usp_stored_section *stored, usp_error *err);

#endif
