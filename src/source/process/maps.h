/* One mapping of a Linux process, and the text of /proc/PID/maps. */
#ifndef USP_SOURCE_PROCESS_MAPS_H
#define USP_SOURCE_PROCESS_MAPS_H

#include "base/text.h"
#include "module/search.h"

typedef struct usp_process_mapping {
    uint64_t start, size, file_offset;
    bool is_readable, is_writable, is_executable;
    usp_bytes path; /* as the kernel shows it: empty, a name in brackets, perhaps " (deleted)" */
    usp_file_origin origin;
    usp_bytes build_id; /* empty if it is not known */
} usp_process_mapping;

/* Takes the next well-formed line off `text`, which the mapping borrows from. */
bool usp_maps_next(usp_bytes *text, usp_process_mapping *mapping);

/* The path that a mapped file had, whether or not it has been deleted since. */
void usp_mapping_path(usp_bytes shown, char path[USP_PATH_SIZE]);

#endif
