/* Looks for a program's last words in what a core or a dump has saved of its memory. */
#include "machine/memory.h"
#include "runtime/last_words/last_words.h"
#include "snapshot/crash_site.h"

static uint64_t find_image_start(void *context, uint64_t address) {
    const usp_crash_site *site = context;
    const usp_loaded_module *loaded = usp_snapshot_module_around(site->snapshot, address);
    return loaded ? loaded->address : 0;
}

static bool read_saved(void *context, uint64_t address, void *buffer, size_t size) {
    const usp_crash_site *site = context;
    usp_bytes saved = usp_snapshot_bytes_at(site->snapshot, address);
    usp_memory window = {.window = saved.data, .window_size = saved.size};
    return usp_memory_read(&window, 0, buffer, size);
}

bool usp_site_find_last_words(usp_crash_site *site, usp_safe_text *words) {
    if (!site->registers)
        return false;
    const usp_snapshot *snapshot = site->snapshot;
    usp_memory saved = {.read = read_saved, .context = site};
    usp_memory descriptions = usp_site_descriptions(site);
    usp_dying_process process = {.memory = &descriptions,
                                 .saved_memory = &saved,
                                 .registers = site->registers,
                                 .os = snapshot->system.os,
                                 .exception = site->exception,
                                 .image_start = find_image_start,
                                 .context = site,
                                 .thread_pointer = snapshot->facts.thread_pointer,
                                 .loader = snapshot->facts.loader};
    return usp_find_last_words(&process, words);
}
