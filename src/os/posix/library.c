#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

bool usp_library_load(const char *file_name, const usp_import *imports, size_t count) {
    void *library = dlopen(file_name, RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; library && i < count; i++) {
        void *function = dlsym(library, imports[i].name);
        if (!function)
            return false;
        memcpy(imports[i].pointer, (const void *)&function, sizeof function);
    }
    return library != NULL;
}
