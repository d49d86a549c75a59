#include "self/windows/loader.h"

#include "machine/memory.h"
#include "os/windows/wide.h"
#include "self/rules.h"
#include "self/windows/region.h"

#include <winternl.h>

enum { MAX_MODULES = 4096 };

bool usp_loader_next(usp_loader_entry *entry) {
    const TEB *thread = (const TEB *)usp_own_environment_block();
    const LIST_ENTRY *head = &thread->ProcessEnvironmentBlock->Ldr->InMemoryOrderModuleList;
    uintptr_t link = entry->count++ ? entry->next_link : (uintptr_t)head->Flink;
    LDR_DATA_TABLE_ENTRY module;
    if (link == (uintptr_t)head || entry->count > MAX_MODULES ||
        !usp_memory_read(&usp_own_memory, link - offsetof(LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks),
                         &module, sizeof module))
        return false;
    entry->start = (uintptr_t)module.DllBase;
    entry->path = (uintptr_t)module.FullDllName.Buffer;
    entry->path_size = module.FullDllName.Length;
    entry->next_link = (uintptr_t)module.InMemoryOrderLinks.Flink;
    return true;
}

void usp_loader_read_path(const usp_loader_entry *entry, char path[USP_PATH_SIZE]) {
    wchar_t wide[USP_PATH_SIZE] = L"";
    if (entry->path_size >= sizeof wide - sizeof *wide ||
        !usp_memory_read(&usp_own_memory, entry->path, wide, entry->path_size) ||
        !usp_narrow_path(wide, path, USP_PATH_SIZE))
        path[0] = '\0';
}
