/* On a host whose threads we know nothing of, no memory counts as readable: walks have no
 * frames. */
#include "self/host.h"

const usp_os usp_own_os = USP_OS_UNKNOWN;

bool usp_own_context_read(const void *context, usp_registers *registers) {
    (void)context, (void)registers;
    return false;
}

bool usp_own_page_is_readable(uintptr_t page) {
    (void)page;
    return false;
}

usp_own_stack usp_own_stack_around(uintptr_t sp) {
    (void)sp;
    return (usp_own_stack){0};
}

bool usp_own_stack_has_room(size_t size) {
    (void)size;
    return false;
}
