/* Looks for a program's last words in what a core or a dump has saved of its memory. */
#include "machine/memory.h"
#include "runtime/last_words/last_words.h"
#include "snapshot/crash_site.h"

static const usp_loaded_module *module_around(const usp_snapshot *snapshot, uint64_t address) {
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const usp_loaded_module *loaded = &snapshot->modules.items[i];
        if (address - loaded->address < loaded->size)
            return loaded;
    }
    return NULL;
}

static uint64_t find_image_start(void *context, uint64_t address) {
    const usp_crash_site *site = context;
    const usp_loaded_module *loaded = module_around(site->snapshot, address);
    return loaded ? loaded->address : 0;
}

static bool copy_start(usp_bytes bytes, void *buffer, size_t size) {
    if (bytes.size >= size && size > 0)
        memcpy(buffer, bytes.data, size);
    return bytes.size >= size;
}

static bool read_saved(void *context, uint64_t address, void *buffer, size_t size) {
    const usp_crash_site *site = context;
    return copy_start(usp_snapshot_bytes_at(site->snapshot, address), buffer, size);
}

/* MSVC puts the names of types among the writable data, though nothing changes them. */
static bool read_with_initial_data(void *context, uint64_t address, void *buffer, size_t size) {
    const usp_crash_site *site = context;
    if (usp_memory_read(&site->memory, address, buffer, size))
        return true;
    const usp_loaded_module *loaded = module_around(site->snapshot, address);
    const usp_binary *binary = loaded ? usp_module_file(loaded->module, USP_ROLE_CODE) : NULL;
    return binary &&
           copy_start(usp_binary_bytes_at(binary, binary->link_base + address - loaded->address),
                      buffer, size);
}

bool usp_site_find_last_words(usp_crash_site *site) {
    if (!site->registers)
        return false;
    const usp_snapshot *snapshot = site->snapshot;
    usp_memory saved = {.read = read_saved, .context = site};
    usp_memory with_data = {.read = read_with_initial_data, .context = site};
    bool is_msvc_throw = site->exception->code == USP_STATUS_MSVC_THROW;
    usp_dying_process process = {.memory = is_msvc_throw ? &with_data : &site->memory,
                                 .saved_memory = &saved,
                                 .registers = site->registers,
                                 .os = snapshot->system.os,
                                 .exception = site->exception,
                                 .image_start = find_image_start,
                                 .context = site,
                                 .thread_pointer = snapshot->facts.thread_pointer,
                                 .loader = snapshot->facts.loader};
    usp_safe_text text = USP_SAFE_TEXT_IN(site->text);
    return usp_find_last_words(&process, &text);
}
