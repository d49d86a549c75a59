/* The copy of /proc/PID/maps in a Linux minidump, which corrects and refines its module list. */
#ifndef USP_SOURCE_DUMP_LINUX_MAPS_H
#define USP_SOURCE_DUMP_LINUX_MAPS_H

#include "format/minidump/minidump.h"
#include "source/process/maps.h"
#include "source/snapshot.h"

typedef USP_VECTOR(usp_process_mapping) usp_dump_maps;

/* Sorted; empty if the dump has none. The caller deinitialises it. */
usp_dump_maps usp_dump_read_maps(usp_snapshot *snapshot, const usp_minidump *dump);

/* LLDB lists only the first segment of a module, and old Breakpad only the executable one. */
void usp_dump_maps_widen(const usp_dump_maps *maps, usp_loaded_module *loaded);

/* Before the modules: executable memory is generated code wherever none of them claims it. */
void usp_dump_maps_add_code(const usp_dump_maps *maps, usp_snapshot *snapshot);
/* After the threads. */
void usp_dump_maps_mark_data(const usp_dump_maps *maps, usp_snapshot *snapshot);

#endif
