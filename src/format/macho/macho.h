/* Mach-O files, thin or fat: load commands, segments, sections and symbols.
 * Borrows the file's bytes and allocates nothing. Little-endian images only.
 * Specification: Apple's <mach-o/loader.h>, <mach-o/nlist.h> and <mach-o/fat.h>.
 * File offsets count from the start of the image, not of the fat file around it. */
#ifndef USP_FORMAT_MACHO_MACHO_H
#define USP_FORMAT_MACHO_MACHO_H

#include "base/cursor.h"

#include <unspool/machine.h>

enum {
    USP_MH_OBJECT = 1,
    USP_MH_CORE = 4,
    USP_MH_DSYM = 10,
};

enum {
    USP_MACHO_NAME_SIZE = 16,
    USP_MACHO_UUID_SIZE = 16,
    USP_MACHO_MAX_SECTIONS = 255, /* as many as a symbol can refer to */
};

/* The parts of a symbol's type. If any bit of USP_N_STAB is set, all of it is a stab's kind. */
enum {
    USP_N_STAB = 0xe0,
    USP_N_TYPE = 0x0e,
    USP_N_SECT = 0x0e,
    USP_N_EXT = 0x01,
};
enum {
    USP_N_FUN = 0x24,
    USP_N_OSO = 0x66,
};

typedef struct usp_macho {
    usp_bytes bytes;
    usp_cpu cpu;
    uint8_t word_size;
    uint32_t type;
    usp_bytes commands;
    const uint8_t *uuid; /* or NULL */
    uint64_t entry;      /* of a program that starts without dyld, or 0 */
    usp_bytes symbols;
    usp_bytes strings; /* ends in a terminator */
    size_t symbol_count;
    usp_bytes function_starts; /* ULEB128 distances, the first from the image's start; 0 ends */
    size_t section_count;
    uint32_t section_offsets[USP_MACHO_MAX_SECTIONS]; /* of their headers, in `commands` */
    const char *damage;                               /* static; what was passed over, or NULL */
    uint64_t damage_offset;
} usp_macho;

typedef struct usp_macho_segment {
    char name[USP_MACHO_NAME_SIZE + 1];
    uint64_t address, size, file_offset, file_size;
    usp_bytes bytes; /* as much as the file holds */
    bool is_accessible, is_executable;
} usp_macho_segment;

typedef struct usp_macho_section {
    char name[USP_MACHO_NAME_SIZE + 1];
    uint64_t address, size;
    usp_bytes bytes; /* as much as the file holds */
    bool has_code;
    bool is_stubs; /* __stubs and its like, which hold jumps to other images */
} usp_macho_section;

typedef struct usp_macho_symbol {
    const char *name; /* as stored, with its underscore; "" if it has none */
    uint64_t value;
    uint8_t type;
    uint8_t section; /* counts from 1 */
} usp_macho_symbol;

/* Recognises both thin and fat files. */
bool usp_macho_recognise(usp_bytes file);

/* A thin file is its own one image. An image that lies outside the file is empty. */
size_t usp_macho_image_count(usp_bytes file);
usp_bytes usp_macho_image_at(usp_bytes file, size_t index);

usp_status usp_macho_init(usp_macho *macho, usp_bytes image, usp_error *err);

/* Start with `*position` at 0. False after the last. */
bool usp_macho_next_segment(const usp_macho *macho, size_t *position, usp_macho_segment *segment);

/* `index` counts from 0. All zero if there is no such section. */
usp_macho_section usp_macho_section_at(const usp_macho *macho, size_t index);
/* Finds a section in any segment. Only the first 16 characters of the name count. */
bool usp_macho_find_section(const usp_macho *macho, const char *name, usp_macho_section *section);

/* The symbols include stabs, and are in the file's order. `index` is below `symbol_count`. */
usp_macho_symbol usp_macho_symbol_at(const usp_macho *macho, size_t index);

#endif
