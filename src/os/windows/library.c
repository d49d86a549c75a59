#include "os/library.h"

#include <string.h>
#include <windows.h>

bool usp_library_load(const char *file_name, const usp_import *imports, size_t count) {
    HMODULE library = LoadLibraryExA(file_name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    for (size_t i = 0; library && i < count; i++) {
        FARPROC function = GetProcAddress(library, imports[i].name);
        if (!function)
            return false;
        memcpy(imports[i].pointer, (const void *)&function, sizeof function);
    }
    return library != NULL;
}
