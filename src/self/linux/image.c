/* ELF images in this process. The loader has accepted their headers, so those are used as they
 * lie. */
#include "format/elf/elf.h"
#include "self/host.h"
#include "self/linux/auxiliary.h"
#include "self/linux/loader.h"
#include "self/linux/maps.h"
#include "self/linux/program.h"

#include <link.h>
#include <stdatomic.h>

typedef ElfW(Ehdr) file_header;
typedef ElfW(Phdr) program_header;

static char remembered_path[USP_PATH_SIZE];
static atomic_bool has_remembered_path;

/* `anchor` is where the byte at `anchor_offset` of the file lies. */
static void place(usp_image *image, uintptr_t anchor, uintptr_t anchor_offset) {
    const program_header *headers = image->headers;
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t highest = 0;
    for (const program_header *h = headers; h < headers + image->header_count; h++) {
        if (h->p_type != PT_LOAD)
            continue;
        if (lowest == UINTPTR_MAX) {
            lowest = h->p_vaddr - h->p_offset;
            image->bias = anchor - anchor_offset - lowest;
        }
        highest = h->p_vaddr + h->p_memsz;
    }
    image->start = image->bias + lowest;
    image->end = highest ? image->bias + highest : image->start;
}

/* Without PT_PHDR, as in a static program, the program headers follow the file's. */
void usp_image_find_program(usp_image *image) {
    const program_header *headers = (const program_header *)usp_auxiliary_value(AT_PHDR);
    *image = (usp_image){
        .headers = headers, .header_count = usp_auxiliary_value(AT_PHNUM), .is_program = true};
    bool says_where = image->header_count && headers[0].p_type == PT_PHDR;
    place(image, (uintptr_t)headers, says_where ? headers[0].p_offset : sizeof(file_header));
}

bool usp_image_find(uintptr_t address, usp_image *image) {
    usp_image_find_program(image);
    if (usp_image_holds(image, address))
        return true;
    const file_header *file = (const file_header *)usp_loader_find_header(address);
    if (!file || memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 ||
        file->e_phentsize != sizeof(program_header) || file->e_phoff > USP_PROBE_SIZE ||
        file->e_phnum > (USP_PROBE_SIZE - file->e_phoff) / sizeof(program_header))
        return false;
    *image = (usp_image){.headers = (const uint8_t *)file + file->e_phoff,
                         .header_count = file->e_phnum};
    place(image, (uintptr_t)file, 0);
    return usp_image_holds(image, address);
}

bool usp_image_is_permanent(const usp_image *image) {
    /* This library counts as permanent, since the cache of rules is unloaded with it. */
    return image->is_program || usp_image_holds(image, (uintptr_t)&usp_own_os) ||
           usp_loader_keeps(image->bias);
}

usp_bytes usp_image_segment(const usp_image *image, uintptr_t address, bool *is_executable) {
    const program_header *headers = image->headers;
    for (const program_header *h = headers; h < headers + image->header_count; h++) {
        uintptr_t start = image->bias + h->p_vaddr;
        if (h->p_type == PT_LOAD && (h->p_flags & PF_R) && address - start < h->p_filesz) {
            *is_executable = h->p_flags & PF_X;
            return (usp_bytes){(const uint8_t *)start, h->p_filesz};
        }
    }
    *is_executable = false;
    return (usp_bytes){0};
}

uintptr_t usp_image_entry_point(const usp_image *image) {
    if (image->is_program)
        return usp_auxiliary_value(AT_ENTRY);
    bool is_loader = image->start == usp_auxiliary_value(AT_BASE);
    return is_loader ? image->bias + ((const file_header *)image->start)->e_entry : 0;
}

usp_bytes usp_image_build_id(const usp_image *image) {
    const program_header *headers = image->headers;
    for (const program_header *h = headers; h < headers + image->header_count; h++) {
        uintptr_t start = image->bias + h->p_vaddr;
        if (h->p_type != PT_NOTE || !usp_image_segment(image, start, &(bool){false}).size)
            continue;
        usp_cursor notes = usp_cursor_over("notes", (usp_bytes){(const void *)start, h->p_filesz});
        for (usp_elf_note note; usp_elf_next_note(&notes, h->p_align, &note);)
            if (note.type == NT_GNU_BUILD_ID && usp_bytes_start_with(note.owner, "GNU", 4))
                return note.contents;
    }
    return (usp_bytes){0};
}

uint64_t usp_image_file_size(const usp_image *image) {
    const file_header *file = (const file_header *)image->start;
    return file->e_shoff + (uint64_t)file->e_shnum * file->e_shentsize;
}

uint64_t usp_image_stamp(const usp_image *image) {
    usp_bytes id = usp_image_build_id(image);
    /* The same build may come back at another address, where the same pc is other code. */
    uint64_t place_hash = image->start * UINT64_C(0xff51afd7ed558ccd);
    return id.size >= sizeof(uint64_t) ? usp_load_le64(id.data) ^ place_hash : 0;
}

void usp_image_remember_program(void) {
    if (!has_remembered_path && usp_own_maps_find(usp_auxiliary_value(AT_PHDR), remembered_path))
        has_remembered_path = true;
}

/* The path that the program was started by may be relative, or that of a script. */
static const char *program_path(void) {
    return has_remembered_path ? remembered_path : (const char *)usp_auxiliary_value(AT_EXECFN);
}

void usp_image_identify(const usp_image *image, usp_identity *identity, char path[USP_PATH_SIZE]) {
    *identity = (usp_identity){0};
    usp_identity_set_build_id(identity, usp_image_build_id(image));
    /* The loader's name may be relative to a folder that the process has left. */
    if (usp_own_maps_find(image->start, path))
        return;
    const char *name = image->is_program ? program_path() : usp_loader_path(image->start);
    size_t size = name ? strnlen(name, USP_PATH_SIZE - 1) : 0;
    memcpy(path, name ? name : "", size);
    path[size] = '\0';
}

usp_bytes usp_image_debug_file(const usp_image *image) {
    (void)image;
    return (usp_bytes){0};
}
