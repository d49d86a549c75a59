#include "os/processors.h"

#include <windows.h>

size_t usp_processor_count(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwNumberOfProcessors;
}
