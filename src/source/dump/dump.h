/* What the loaders of minidumps and microdumps share. */
#ifndef USP_SOURCE_DUMP_DUMP_H
#define USP_SOURCE_DUMP_DUMP_H

#include "source/dump/linux_maps.h"
#include "source/snapshot_loader.h"

void usp_dump_add_modules(usp_snapshot *snapshot, const usp_minidump *dump,
                          const usp_dump_maps *maps);
/* Call this once the modules and the memory are added. It also sets the crash. */
void usp_dump_add_threads(usp_snapshot *snapshot, const usp_minidump *dump);
/* After the threads. */
void usp_dump_add_details(usp_snapshot *snapshot, const usp_minidump *dump,
                          const usp_dump_maps *maps);
/* After the threads. */
void usp_dump_add_facts(usp_snapshot *snapshot, const usp_minidump *dump,
                        const usp_dump_maps *maps);

/* Call this once the modules are added and the snapshot has its pid. */
void usp_dump_add_runtimes(usp_snapshot *snapshot, const usp_minidump *dump,
                           const usp_dump_maps *maps);

/* False, and the thread is unchanged, if the record is damaged. */
bool usp_dump_set_context(usp_saved_thread *thread, usp_bytes context, usp_cpu cpu);

/* A value of the auxiliary vector in a Linux dump, or 0. */
uint64_t usp_dump_auxv(const usp_snapshot *snapshot, const usp_minidump *dump, uint64_t tag);

/* A UTF-16 string as UTF-8 that the snapshot keeps. */
const char *usp_dump_keep_string(usp_snapshot *snapshot, usp_bytes string);
/* Warns if a list that was read to its end claimed more. */
void usp_dump_check_list(usp_snapshot *snapshot, const usp_minidump_list *list);

#endif
