/* Code that a program has copied onto anonymous pages at the same addresses, to have it on huge
 * pages: BOLT's -hugify, node's --use-largepages and PHP's huge_code_pages do so. The kernel then
 * shows no file there, but the file's other mappings still tell where its code belongs. */
#ifndef USP_SOURCE_PROCESS_MOVED_CODE_H
#define USP_SOURCE_PROCESS_MOVED_CODE_H

#include "module/binary.h"
#include "source/process/maps.h"

typedef struct usp_moved_code {
    uint64_t start, size, file_offset;
} usp_moved_code;

/* Finds the part of `anonymous` that holds the code of `binary`, of which `known` is a mapping.
 * `live_pid` is 0 unless the process's memory may be read. */
bool usp_find_moved_code(const usp_binary *binary, const usp_process_mapping *known,
                         const usp_process_mapping *anonymous, uint32_t live_pid,
                         usp_moved_code *moved);

#endif
