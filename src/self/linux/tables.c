/* The unwind tables of an ELF image in this process. */
#include "format/elf/exidx.h"
#include "self/host.h"
#include "self/linux/calls.h"
#include "unwind/cfi_rule.h"
#include "unwind/ehabi_rule.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <unistd.h>

typedef ElfW(Phdr) program_header;
typedef ElfW(Shdr) section_header;

/* From an address to the end of its segment. */
static usp_bytes bytes_at(const usp_image *image, uint64_t address) {
    usp_bytes segment = usp_image_segment(image, (uintptr_t)address, &(bool){false});
    return usp_bytes_clip(segment, address - (uintptr_t)segment.data, UINT64_MAX);
}

static usp_bytes find_segment(const usp_image *image, uint32_t type) {
    const program_header *headers = image->headers;
    for (const program_header *h = headers; h < headers + image->header_count; h++)
        if (h->p_type == type)
            return usp_bytes_clip(bytes_at(image, image->bias + h->p_vaddr), 0, h->p_filesz);
    return (usp_bytes){0};
}

static usp_cfi_section as_section(usp_bytes bytes) {
    return (usp_cfi_section){bytes, (uintptr_t)bytes.data, sizeof(void *), false};
}

static bool read_at(long file, uint64_t offset, void *buffer, size_t size) {
    return USP_CALL(SYS_lseek, file, (long)offset, SEEK_SET) >= 0 &&
           USP_CALL(SYS_read, file, (long)buffer, (long)size) == (long)size;
}

static bool find_eh_frame_section(long file, section_header *section) {
    static const char wanted[] = ".eh_frame";
    ElfW(Ehdr) header = {0};
    section_header names = {0};
    if (!read_at(file, 0, &header, sizeof header) ||
        !read_at(file, header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        char name[sizeof wanted];
        if (read_at(file, header.e_shoff + i * sizeof *section, section, sizeof *section) &&
            read_at(file, names.sh_offset + section->sh_name, name, sizeof name) &&
            memcmp(name, wanted, sizeof name) == 0)
            return true;
    }
    return false;
}

/* GCC links static programs without .eh_frame_hdr, and only the file says where .eh_frame is. */
static usp_bytes find_programs_eh_frame(const usp_image *image) {
    static _Atomic uintptr_t address, size; /* racing threads store the same values */
    static atomic_bool is_known;
    if (!is_known) {
        long file = usp_call_open("/proc/self/exe", O_RDONLY);
        if (file < 0) /* the main thread may have ended */
            file = usp_call_open("/proc/thread-self/exe", O_RDONLY);
        section_header section = {0};
        if (file >= 0 && find_eh_frame_section(file, &section)) {
            address = image->bias + section.sh_addr;
            size = section.sh_size;
        }
        if (file >= 0) {
            is_known = true;
            usp_call_close(file);
        }
    }
    return usp_bytes_clip(bytes_at(image, address), 0, size);
}

static usp_status find_in_cfi(const usp_image *image, const usp_rule_query *query,
                              usp_table_entry *entry) {
    usp_cfi_header header;
    bool has_header = usp_cfi_header_init(&header, as_section(find_segment(image, PT_GNU_EH_FRAME)),
                                          NULL) == USP_OK;
    if (!has_header && !image->is_program)
        return USP_E_MISSING;
    usp_cfi_section frames = as_section(has_header ? bytes_at(image, header.eh_frame_address)
                                                   : find_programs_eh_frame(image));
    return usp_cfi_find_entry(&frames, has_header ? &header : NULL, query, entry, NULL);
}

static usp_status find_in_exidx(const usp_image *image, const usp_rule_query *query,
                                usp_table_entry *entry) {
    uint64_t address = usp_query_address(query);
    usp_bytes rows = find_segment(image, PT_ARM_EXIDX);
    usp_exidx table = {rows, (uint32_t)(uintptr_t)rows.data};
    usp_bytes code = bytes_at(image, address);
    usp_exidx_entry found;
    if (!code.size || !usp_exidx_find(&table, address, &found))
        return USP_E_MISSING;
    entry->start = found.start;
    entry->end = usp_min(found.next_start, address + code.size);
    return usp_ehabi_translate(&found, bytes_at(image, found.words_address), entry, NULL);
}

usp_status usp_image_find_entry(const usp_image *image, const usp_rule_query *query,
                                usp_table_entry *entry) {
    if (!image)
        return USP_E_MISSING;
    usp_status status = find_in_cfi(image, query, entry);
    bool has_exidx = sizeof(void *) == 4 && query->arch->cpu == USP_CPU_ARM;
    return status == USP_E_MISSING && has_exidx ? find_in_exidx(image, query, entry) : status;
}
