/* Demangling is not written yet. */
#include "symbol/demangle.h"

const char *usp_demangle(const char *name, bool with_parameters, usp_arena *arena) {
    (void)with_parameters, (void)arena;
    return name;
}
