/* PE images: headers, sections, data directories and the CodeView record.
 * Borrows the file's bytes and allocates nothing. Specification: Microsoft's "PE Format".
 * An RVA is an offset from the image base, and is resolved through the section table alone: real
 * programs misstate SizeOfHeaders and SizeOfImage, so nothing here depends on them. */
#ifndef USP_FORMAT_PE_PE_H
#define USP_FORMAT_PE_PE_H

#include "base/cursor.h"

#include <unspool/machine.h>

enum {
    USP_PE_SHORT_NAME_SIZE = 8,
    USP_PE_SYMBOL_SIZE = 18,
    USP_PE_GUID_SIZE = 16,
    USP_PE_SECTION_HEADER_SIZE = 40,
};

/* No linker writes this many sections, and every RVA costs a pass over them. */
#define USP_PE_MAX_SECTIONS 1024

typedef enum usp_pe_directory_kind {
    USP_PE_EXPORTS = 0,
    USP_PE_EXCEPTIONS = 3,
    USP_PE_DEBUG = 6,
} usp_pe_directory_kind;

typedef struct usp_pe_directory {
    uint32_t rva, size;
} usp_pe_directory;

typedef struct usp_pe {
    usp_bytes bytes;
    usp_cpu cpu;
    uint8_t word_size;
    uint32_t timestamp, image_size;
    uint64_t image_base;
    usp_bytes directories;
    usp_bytes section_headers;
    size_t section_count;
    usp_bytes symbols, strings; /* the COFF tables, which are not loaded into memory */
    bool are_coff_tables_cut_short;
} usp_pe;

typedef struct usp_pe_section {
    const uint8_t *stored_name; /* USP_PE_SHORT_NAME_SIZE bytes */
    uint32_t rva, size, file_offset, file_size;
    usp_bytes bytes; /* as much as the file holds, without its padding */
    bool is_executable;
    bool is_cut_short;
} usp_pe_section;

typedef struct usp_pe_codeview {
    uint8_t guid[USP_PE_GUID_SIZE];
    uint32_t age;
    const char *pdb_path; /* NULL if it is empty, as in MinGW's record */
} usp_pe_codeview;

bool usp_pe_recognise(usp_bytes file);
/* Needs the headers only, so `file` may be the first page of a loaded image. */
usp_status usp_pe_init(usp_pe *pe, usp_bytes file, usp_error *err);

/* PDBs also hold machine numbers, section characteristics and section headers, so their reader
 * shares the next three functions. */

usp_cpu usp_pe_cpu_of(uint16_t machine);

static inline bool usp_pe_is_code(uint32_t characteristics) {
    enum { HAS_CODE = 0x20, EXECUTES = 0x20000000 };
    return characteristics & (HAS_CODE | EXECUTES);
}

/* Reads a section's header, and leaves its `bytes` empty. `headers` must hold entry `index`. */
static inline usp_pe_section usp_pe_section_header_at(usp_bytes headers, size_t index) {
    const uint8_t *header = headers.data + index * USP_PE_SECTION_HEADER_SIZE;
    usp_pe_section section = {.stored_name = header,
                              .size = usp_load_le32(header + 8),
                              .rva = usp_load_le32(header + 12),
                              .file_size = usp_load_le32(header + 16),
                              .file_offset = usp_load_le32(header + 20),
                              .is_executable = usp_pe_is_code(usp_load_le32(header + 36))};
    if (section.size == 0) /* old linkers leave it out */
        section.size = section.file_size;
    return section;
}

/* `index` counts from 0, and is below `section_count`. */
usp_pe_section usp_pe_section_at(const usp_pe *pe, size_t index);
/* Follows long names into the string table. */
bool usp_pe_find_section(const usp_pe *pe, const char *name, usp_pe_section *section);
bool usp_pe_section_around(const usp_pe *pe, uint32_t rva, usp_pe_section *section);

/* The start of the file, which is loaded before the first section. */
usp_bytes usp_pe_headers(const usp_pe *pe);
/* The file's bytes from an RVA to the end of its section, or of the headers. */
usp_bytes usp_pe_bytes_at(const usp_pe *pe, uint32_t rva);

/* All zero if the image lacks the directory. */
usp_pe_directory usp_pe_directory_of(const usp_pe *pe, usp_pe_directory_kind kind);
usp_bytes usp_pe_directory_bytes(const usp_pe *pe, usp_pe_directory_kind kind);

/* The first record of the kind that has a GUID ("RSDS"). */
bool usp_pe_find_codeview(const usp_pe *pe, usp_pe_codeview *codeview);

#endif
