#include "crash/windows/native.h"

#include "base/bytes.h"

usp_native_calls usp_native;

bool usp_native_load(void) {
    const struct {
        const char *name;
        void *place;
    } calls[] = {
        {"NtCreateFile", (void *)&usp_native.create_file},
        {"NtWriteFile", (void *)&usp_native.write_file},
        {"NtSetInformationFile", (void *)&usp_native.set_file},
        {"NtQueryDirectoryFile", (void *)&usp_native.list_folder},
        {"NtGetNextThread", (void *)&usp_native.next_thread},
        {"NtQueryInformationThread", (void *)&usp_native.query_thread},
        {"RtlGetVersion", (void *)&usp_native.get_version},
    };
    HMODULE ntdll = GetModuleHandleW(L"ntdll.dll");
    for (size_t i = 0; i < USP_COUNT_OF(calls); i++) {
        FARPROC function = GetProcAddress(ntdll, calls[i].name);
        if (!function)
            return false;
        memcpy(calls[i].place, (const void *)&function, sizeof function);
    }
    usp_native.is_wine = GetProcAddress(ntdll, "wine_get_version") != NULL;
    return true;
}
