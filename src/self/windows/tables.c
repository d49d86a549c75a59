/* The unwind tables of a PE image in this process, and those that generated code has registered. */
#include "self/host.h"
#include "self/windows/region.h"
#include "unwind/cfi_rule.h"
#include "unwind/windows_x64_rule.h"

enum {
    CIE_ID_AT = 4,
    CIE_START_SIZE = 6,
};

/* The readers of unwind data go through a file's section table, so memory is presented as a file
 * with one section whose offset is its address. */
typedef struct loaded_pe {
    usp_pe pe;
    IMAGE_SECTION_HEADER section;
} loaded_pe;

static void present_as_file(loaded_pe *loaded, uintptr_t base, DWORD start, DWORD end) {
    start = start ? start : 1; /* an offset of 0 stands for no bytes */
    loaded->section = (IMAGE_SECTION_HEADER){.Misc.VirtualSize = end - start,
                                             .VirtualAddress = start,
                                             .SizeOfRawData = end - start,
                                             .PointerToRawData = start};
    loaded->pe =
        (usp_pe){.bytes = {(const uint8_t *)base, end},
                 .cpu = USP_CPU_X86_64,
                 .section_headers = {(const void *)&loaded->section, sizeof loaded->section},
                 .section_count = 1};
}

static usp_status translate(const usp_pe *pe, usp_pe_function function, const usp_rule_query *query,
                            usp_table_entry *entry) {
    uintptr_t base = (uintptr_t)pe->bytes.data;
    USP_TRY(usp_windows_x64_translate(pe, function, usp_query_address(query) - base, entry, NULL));
    entry->start += base;
    entry->end += base;
    return USP_OK;
}

static usp_status find_in_pdata(const usp_image *image, const usp_rule_query *query,
                                usp_table_entry *entry) {
    usp_pe headers;
    USP_TRY(usp_pe_init(&headers, (usp_bytes){(const void *)image->start, USP_PROBE_SIZE}, NULL));
    loaded_pe loaded;
    present_as_file(&loaded, image->start, 0, headers.image_size);
    loaded.pe.directories = headers.directories;
    usp_pe_functions functions = usp_pe_find_functions(&loaded.pe);
    usp_pe_function function;
    if (!usp_pe_function_around(&functions, usp_query_address(query) - image->start, &function))
        return USP_E_MISSING;
    return translate(&loaded.pe, function, query, entry);
}

/* Only the system knows the tables that generated code has registered, some of which are
 * callbacks. */
static usp_status find_registered(const usp_rule_query *query, usp_table_entry *entry) {
#ifdef __x86_64__
    DWORD64 base = 0;
    const RUNTIME_FUNCTION *row = RtlLookupFunctionEntry(usp_query_address(query), &base, NULL);
    MEMORY_BASIC_INFORMATION region;
    if (!row || !usp_region_find(base + row->UnwindData, &region) ||
        !usp_region_is_readable(&region))
        return USP_E_MISSING;
    uint64_t start = usp_max((uintptr_t)region.BaseAddress, base);
    uint64_t end = (uintptr_t)region.BaseAddress + region.RegionSize;
    loaded_pe loaded;
    present_as_file(&loaded, base, (DWORD)(start - base), (DWORD)usp_min(end - base, UINT32_MAX));
    usp_pe_function function = {row->BeginAddress, row->EndAddress, row->UnwindData};
    return translate(&loaded.pe, function, query, entry);
#else
    (void)query, (void)entry;
    return USP_E_MISSING;
#endif
}

/* MinGW's .eh_frame may have a long name, which only the file spells out. It starts with a CIE: an
 * id of 0, version 1, and an augmentation from 'z'. */
static bool is_eh_frame(const IMAGE_SECTION_HEADER *section, usp_bytes bytes) {
    return (section->Name[0] == '/' ||
            memcmp(section->Name, ".eh_fram", sizeof section->Name) == 0) &&
           usp_bytes_start_with(usp_bytes_clip(bytes, CIE_ID_AT, CIE_START_SIZE), "\0\0\0\0\1z",
                                CIE_START_SIZE);
}

static usp_status find_in_eh_frame(const usp_image *image, const usp_rule_query *query,
                                   usp_table_entry *entry) {
    const IMAGE_SECTION_HEADER *sections = image->headers;
    for (const IMAGE_SECTION_HEADER *s = sections; s < sections + image->header_count; s++) {
        uintptr_t address = image->start + s->VirtualAddress;
        usp_cfi_section frames = {usp_image_segment(image, address, &(bool){false}), address,
                                  sizeof(void *), false};
        if (!(s->Characteristics & IMAGE_SCN_MEM_DISCARDABLE) && is_eh_frame(s, frames.bytes))
            return usp_cfi_find_entry(&frames, NULL, query, entry, NULL);
    }
    return USP_E_MISSING;
}

usp_status usp_image_find_entry(const usp_image *image, const usp_rule_query *query,
                                usp_table_entry *entry) {
    if (!image)
        return find_registered(query, entry);
    return query->arch->cpu == USP_CPU_X86_64 ? find_in_pdata(image, query, entry)
                                              : find_in_eh_frame(image, query, entry);
}
