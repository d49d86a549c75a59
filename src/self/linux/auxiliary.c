#include "self/linux/auxiliary.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { TYPE_COUNT = AT_SYSINFO_EHDR + 1 };

static uintptr_t values[TYPE_COUNT];
static atomic_bool is_remembered;

uintptr_t usp_auxiliary_value(unsigned long type) {
    if (is_remembered && type < TYPE_COUNT)
        return values[type];
    int saved_errno = errno;
    uintptr_t value = getauxval(type);
    errno = saved_errno;
    return value;
}

void usp_auxiliary_remember(void) {
    if (is_remembered)
        return;
    for (unsigned long type = 0; type < TYPE_COUNT; type++)
        values[type] = usp_auxiliary_value(type);
    is_remembered = true;
}
