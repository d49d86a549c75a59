/* The copy of /proc/PID/maps in a Linux minidump, which corrects and refines its module list. */
#ifndef USP_SOURCE_DUMP_LINUX_MAPS_H
#define USP_SOURCE_DUMP_LINUX_MAPS_H

#include "format/minidump/minidump.h"
#include "source/process/maps.h"
#include "source/snapshot.h"

typedef USP_VECTOR(usp_process_mapping) usp_dump_maps;

/* The dump's mappings, sorted; empty if it has none. The caller deinitialises the vector. */
usp_dump_maps usp_dump_read_maps(usp_snapshot *snapshot, const usp_minidump *dump);

/* NULL if nothing is mapped at the address. */
const usp_process_mapping *usp_dump_maps_find(const usp_dump_maps *maps, uint64_t address);

/* Widens a module to all the mappings of its file. LLDB lists only the first segment of a module,
 * and old Breakpad only the executable one. */
void usp_dump_maps_widen(const usp_dump_maps *maps, usp_loaded_module *loaded);

/* Marks all executable memory as generated code. Call it before adding the modules, which then
 * claim their parts. */
void usp_dump_maps_add_code(const usp_dump_maps *maps, usp_snapshot *snapshot);
/* Takes the memory that cannot be run out of the modules. Call it once the threads are added. */
void usp_dump_maps_mark_data(const usp_dump_maps *maps, usp_snapshot *snapshot);

#endif
