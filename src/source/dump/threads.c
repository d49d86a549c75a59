/* A minidump's threads, and which of them crashed and why. */
#include "source/dump/dump.h"

#include "base/map.h"
#include "format/minidump/context.h"

#include <inttypes.h>

static bool set_context(usp_saved_thread *thread, usp_bytes context, usp_cpu cpu) {
    usp_registers registers;
    uint32_t flags = 0;
    if (!usp_minidump_read_context(context, cpu, &registers, &flags))
        return false;
    thread->absence = NULL;
    thread->registers = registers;
    usp_saved_thread_set_flags(thread, flags);
    return true;
}

void usp_dump_add_threads(usp_snapshot *snapshot, const usp_minidump *dump) {
    usp_minidump_list list = usp_minidump_list_of(dump, USP_MINIDUMP_THREADS);
    for (usp_minidump_thread entry; usp_minidump_next_thread(&list, &entry);) {
        usp_saved_thread thread = {.view.id = entry.id, .absence = "no registers were saved"};
        set_context(&thread, entry.context, snapshot->system.cpu);
        usp_snapshot_add_thread(snapshot, &thread);
    }
    usp_dump_check_list(snapshot, &list);
}
