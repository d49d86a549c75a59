/* ELF files of either class and byte order: header, segments, sections and notes.
 * Borrows the file's bytes and allocates nothing. Specification: System V gABI, chapters 4 and 5.
 * A damaged segment or section table reads as empty, so that the other can still be used. */
#ifndef USP_FORMAT_ELF_ELF_H
#define USP_FORMAT_ELF_ELF_H

#include "base/cursor.h"
#include "base/decompress.h"

#include <unspool/machine.h>

enum { USP_ET_REL = 1, USP_ET_EXEC, USP_ET_DYN, USP_ET_CORE };
enum {
    USP_PT_LOAD = 1,
    USP_PT_DYNAMIC,
    USP_PT_INTERP,
    USP_PT_NOTE,
    USP_PT_GNU_EH_FRAME = 0x6474e550,
    USP_PT_ARM_EXIDX = 0x70000001,
};
enum { USP_PF_X = 1, USP_PF_W = 2, USP_PF_R = 4 };
enum {
    USP_SHT_SYMTAB = 2,
    USP_SHT_RELA = 4,
    USP_SHT_NOTE = 7,
    USP_SHT_NOBITS = 8,
    USP_SHT_REL = 9,
    USP_SHT_DYNSYM = 11,
    USP_SHT_SYMTAB_SHNDX = 18,
};
enum {
    USP_SHF_ALLOC = 2,
    USP_SHF_EXECINSTR = 4,
    USP_SHF_GROUP = 0x200,
    USP_SHF_COMPRESSED = 0x800
};
enum {
    USP_DT_NEEDED = 1,
    USP_DT_HASH = 4,
    USP_DT_STRTAB,
    USP_DT_SYMTAB,
    USP_DT_STRSZ = 10,
    USP_DT_SONAME = 14,
    USP_DT_DEBUG = 21,
    USP_DT_GNU_HASH = 0x6ffffef5,
};

typedef struct usp_elf_table {
    usp_bytes bytes;
    size_t count, entry_size;
} usp_elf_table;

typedef struct usp_elf {
    usp_bytes bytes;
    uint8_t word_size;
    bool big_endian;
    uint16_t type;
    usp_cpu cpu;
    uint64_t entry;
    usp_elf_table segments, sections;
    usp_bytes section_names; /* ends in a terminator */
    const char *damage;      /* static; what was passed over, or NULL */
    uint64_t damage_offset;
    const uint64_t *section_addresses; /* borrowed; NULL until usp_elf_place_sections is called */
} usp_elf;

typedef struct usp_elf_segment {
    uint32_t type, flags;
    uint64_t file_offset, address, file_size, size, alignment;
    usp_bytes bytes; /* as much as the file holds */
} usp_elf_segment;

typedef struct usp_elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, file_offset, size, alignment;
    usp_bytes bytes; /* as much as the file holds */
} usp_elf_section;

typedef struct usp_elf_note {
    usp_bytes owner; /* with its terminator */
    uint32_t type;
    usp_bytes contents;
} usp_elf_note;

bool usp_elf_recognise(usp_bytes bytes);
usp_status usp_elf_init(usp_elf *elf, usp_bytes bytes, usp_error *err);

/* In an object file every section counts from 0. This puts the sections of code one after another,
 * as a linker would, so that each instruction has an address of its own. Sections, symbols and
 * relocations then have those addresses. `addresses` has room for one number for each section. */
void usp_elf_place_sections(usp_elf *elf, uint64_t *addresses);

/* A cursor in the file's byte order. */
static inline usp_cursor usp_elf_cursor(const usp_elf *elf, const char *name, usp_bytes bytes) {
    usp_cursor c = usp_cursor_over(name, bytes);
    c.big_endian = elf->big_endian;
    return c;
}

/* All zero for an index that is out of range. */
usp_elf_segment usp_elf_segment_at(const usp_elf *elf, size_t index);
usp_elf_section usp_elf_section_at(const usp_elf *elf, size_t index);

/* Returns 0 if no section has the name. An object or .dwo file can have many sections of one name,
 * one for each type unit. The result is then the section that holds the compile unit. */
size_t usp_elf_section_index(const usp_elf *elf, const char *name);
bool usp_elf_find_section(const usp_elf *elf, const char *name, usp_elf_section *section);

/* Each finds the first segment of the type, or the first dynamic entry with the tag. */
bool usp_elf_find_segment(const usp_elf *elf, uint32_t type, usp_elf_segment *segment);
bool usp_elf_find_dynamic(const usp_elf *elf, uint64_t tag, uint64_t *value);

/* The file's bytes from a link address to the end of its segment. */
usp_bytes usp_elf_bytes_at(const usp_elf *elf, uint64_t address);

/* The name that programs link a library by, or NULL. */
const char *usp_elf_soname(const usp_elf *elf);

/* Reads the header of a section that has SHF_COMPRESSED. */
usp_status usp_elf_read_compression(const usp_elf *elf, const usp_elf_section *section,
                                    usp_compression *compression, usp_bytes *payload,
                                    uint64_t *size, usp_error *err);

/* `alignment` is that of the segment or section. False at the end, or at a damaged note. */
bool usp_elf_next_note(usp_cursor *notes, uint64_t alignment, usp_elf_note *note);

/* The GNU build ID; empty if the file has none. */
usp_bytes usp_elf_build_id(const usp_elf *elf);

#endif
