#include "source/process/moved_code.h"

#include "source/process/live.h"

enum { COMPARED_SIZE = 128 };

/* A library may have been unloaded, which no recording shows, and a JIT may have got its addresses.
 * So a library's bytes must be seen at `address`. An executable passes unseen: it is never
 * unloaded, and may still be copying its code. */
static bool is_copy(const usp_binary *binary, usp_bytes code, uint64_t address, uint32_t live_pid) {
    uint8_t seen[COMPARED_SIZE];
    code = usp_bytes_clip(code, 0, sizeof seen);
    return binary->entry ||
           (live_pid && code.size && usp_live_read_memory(live_pid, address, seen, code.size) &&
            memcmp(seen, code.data, code.size) == 0);
}

/* `bias` is what the loader has added to the binary's addresses. */
static bool find_with_bias(const usp_binary *binary, uint64_t bias,
                           const usp_process_mapping *anonymous, uint32_t live_pid,
                           usp_moved_code *moved) {
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        uint64_t address = segment->address + bias;
        uint64_t first = usp_max(address, anonymous->start);
        uint64_t end = usp_min(address + segment->size, anonymous->start + anonymous->size);
        if (!segment->is_executable || first >= end ||
            !is_copy(binary, usp_bytes_clip(segment->bytes, first - address, UINT64_MAX), first,
                     live_pid))
            continue;
        moved->start = usp_max(first - first % USP_SMALLEST_PAGE, anonymous->start);
        moved->size = end - moved->start;
        moved->file_offset = segment->file_offset + moved->start - address;
        return true;
    }
    return false;
}

/* Segments can share a page of the file, so `known` may be a mapping of any of several. */
bool usp_find_moved_code(const usp_binary *binary, const usp_process_mapping *known,
                         const usp_process_mapping *anonymous, uint32_t live_pid,
                         usp_moved_code *moved) {
    for (size_t i = 0; i < binary->segments.count; i++) {
        const usp_segment *segment = &binary->segments.items[i];
        bool may_be_mapped = segment->is_executable == known->is_executable &&
                             segment->file_offset < known->file_offset + known->size &&
                             segment->file_offset + segment->bytes.size > known->file_offset;
        uint64_t address = known->start - known->file_offset + segment->file_offset;
        if (may_be_mapped &&
            find_with_bias(binary, address - segment->address, anonymous, live_pid, moved))
            return true;
    }
    return false;
}
