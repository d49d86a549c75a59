/* PE images in this process. The loader has accepted their headers, so those are used as they
 * lie. */
#include "self/windows/image.h"

#include "self/windows/loader.h"
#include "self/windows/region.h"

enum { PDB_GUID_AT = 4, PDB_AGE_AT = 20, PDB_PATH_AT = 24 };
enum { ANY_RESOURCE = 0, VERSION_RESOURCE = 16, FIXED_INFO_AT = 40 };

static const IMAGE_NT_HEADERS *headers_at(uintptr_t start) {
    return (const IMAGE_NT_HEADERS *)(start + (DWORD)((const IMAGE_DOS_HEADER *)start)->e_lfanew);
}

static void describe(uintptr_t start, bool is_program, usp_image *image) {
    const IMAGE_NT_HEADERS *headers = headers_at(start);
    *image = (usp_image){
        .start = start,
        .end = start + headers->OptionalHeader.SizeOfImage,
        .bias = start,
        .headers =
            (const uint8_t *)&headers->OptionalHeader + headers->FileHeader.SizeOfOptionalHeader,
        .header_count = headers->FileHeader.NumberOfSections,
        .is_program = is_program,
    };
}

bool usp_image_find(uintptr_t address, usp_image *image) {
    describe((uintptr_t)GetModuleHandleW(NULL), true, image);
    if (usp_image_holds(image, address))
        return true;
    MEMORY_BASIC_INFORMATION region;
    if (!usp_region_find(address, &region) || region.Type != MEM_IMAGE)
        return false;
    uintptr_t start = (uintptr_t)region.AllocationBase;
    const IMAGE_DOS_HEADER *stub = region.AllocationBase;
    if (!usp_own_page_is_readable(start) || stub->e_magic != IMAGE_DOS_SIGNATURE ||
        (DWORD)stub->e_lfanew > USP_PROBE_SIZE - sizeof(IMAGE_NT_HEADERS) ||
        headers_at(start)->OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR_MAGIC)
        return false;
    describe(start, false, image);
    return address < image->end;
}

/* This library counts as permanent, since the cache of rules is unloaded with it. */
bool usp_image_is_permanent(const usp_image *image) {
    return image->is_program || usp_image_holds(image, (uintptr_t)&usp_own_os);
}

/* Two builds may be linked within a second, or with no time at all; a checksum tells those apart.
 * MSVC leaves it out by default, but then a timestamp of 0 does not occur. */
uint64_t usp_image_stamp(const usp_image *image) {
    const IMAGE_NT_HEADERS *headers = headers_at(image->start);
    uint64_t stamp =
        (uint64_t)headers->OptionalHeader.CheckSum << 32 | headers->FileHeader.TimeDateStamp;
    if (stamp == 0)
        return 0;
    const uint64_t parts[] = {image->start, image->end, headers->OptionalHeader.SizeOfCode};
    for (size_t i = 0; i < USP_COUNT_OF(parts); i++)
        stamp = (stamp ^ stamp >> 32 ^ parts[i]) * UINT64_C(0xff51afd7ed558ccd);
    return stamp;
}

usp_bytes usp_image_segment(const usp_image *image, uintptr_t address, bool *is_executable) {
    const IMAGE_SECTION_HEADER *sections = image->headers;
    for (const IMAGE_SECTION_HEADER *s = sections; s < sections + image->header_count; s++) {
        uintptr_t start = image->start + s->VirtualAddress;
        if ((s->Characteristics & IMAGE_SCN_MEM_READ) && address - start < s->Misc.VirtualSize) {
            *is_executable = s->Characteristics & IMAGE_SCN_MEM_EXECUTE;
            return (usp_bytes){(const uint8_t *)start, s->Misc.VirtualSize};
        }
    }
    *is_executable = false;
    return (usp_bytes){0};
}

/* No entry point is reported, since on Windows it is called like any function. */
uintptr_t usp_image_entry_point(const usp_image *image) {
    (void)image;
    return 0;
}

static usp_bytes bytes_at(const usp_image *image, DWORD offset, DWORD size) {
    uintptr_t address = image->start + offset;
    usp_bytes section = usp_image_segment(image, address, &(bool){false});
    return usp_bytes_clip(section, address - (uintptr_t)section.data, size);
}

const IMAGE_FILE_HEADER *usp_image_file_header(const usp_image *image) {
    return &headers_at(image->start)->FileHeader;
}

/* The offset that a directory of resources gives for an id, or for its first entry; else 0. */
static DWORD find_resource(usp_bytes resources, DWORD directory_at, DWORD id) {
    usp_cursor c = usp_cursor_at("the resources", resources, directory_at);
    usp_cursor_skip(&c, offsetof(IMAGE_RESOURCE_DIRECTORY, NumberOfNamedEntries));
    unsigned count = usp_cursor_u16(&c);
    for (count += usp_cursor_u16(&c); count > 0; count--) {
        DWORD found = usp_cursor_u32(&c);
        DWORD offset = usp_cursor_u32(&c) & ~(DWORD)IMAGE_RESOURCE_DATA_IS_DIRECTORY;
        if (id == ANY_RESOURCE || found == id)
            return offset;
    }
    return 0;
}

usp_bytes usp_image_version_info(const usp_image *image) {
    const IMAGE_DATA_DIRECTORY *directory =
        &headers_at(image->start)->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_RESOURCE];
    usp_bytes resources = bytes_at(image, directory->VirtualAddress, directory->Size);
    DWORD names = find_resource(resources, 0, VERSION_RESOURCE);
    DWORD languages = names ? find_resource(resources, names, ANY_RESOURCE) : 0;
    DWORD data = languages ? find_resource(resources, languages, ANY_RESOURCE) : 0;
    usp_cursor c = usp_cursor_at("the resources", resources, data);
    usp_bytes info = bytes_at(image, usp_cursor_u32(&c) + FIXED_INFO_AT, sizeof(VS_FIXEDFILEINFO));
    bool is_found = data && info.size == sizeof(VS_FIXEDFILEINFO) &&
                    usp_load_le32(info.data) == (DWORD)VS_FFI_SIGNATURE;
    return is_found ? info : (usp_bytes){0};
}

usp_bytes usp_image_pdb_record(const usp_image *image) {
    const IMAGE_DATA_DIRECTORY *directory =
        &headers_at(image->start)->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    usp_bytes entries = bytes_at(image, directory->VirtualAddress, directory->Size);
    IMAGE_DEBUG_DIRECTORY entry;
    for (size_t at = 0; at + sizeof entry <= entries.size; at += sizeof entry) {
        memcpy(&entry, entries.data + at, sizeof entry);
        usp_bytes record = bytes_at(image, entry.AddressOfRawData, entry.SizeOfData);
        if (entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW && record.size >= PDB_PATH_AT &&
            usp_bytes_start_with(record, "RSDS", PDB_GUID_AT))
            return record;
    }
    return (usp_bytes){0};
}

usp_bytes usp_image_debug_file(const usp_image *image) {
    usp_bytes path = usp_bytes_clip(usp_image_pdb_record(image), PDB_PATH_AT, UINT64_MAX);
    return usp_bytes_clip(path, 0, path.size ? strnlen((const char *)path.data, path.size) : 0);
}

void usp_image_identify(const usp_image *image, usp_identity *identity, char path[USP_PATH_SIZE]) {
    const IMAGE_NT_HEADERS *headers = headers_at(image->start);
    *identity = (usp_identity){.timestamp = headers->FileHeader.TimeDateStamp,
                               .image_size = headers->OptionalHeader.SizeOfImage};
    usp_bytes pdb = usp_image_pdb_record(image);
    if (pdb.size)
        usp_identity_set_guid(identity, pdb.data + PDB_GUID_AT,
                              usp_load_le32(pdb.data + PDB_AGE_AT));
    path[0] = '\0';
    for (usp_loader_entry entry = {0}; !path[0] && usp_loader_next(&entry);)
        if (entry.start == image->start)
            usp_loader_read_path(&entry, path);
}
