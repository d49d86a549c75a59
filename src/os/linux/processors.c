#include "os/processors.h"

#include <sched.h>

size_t usp_processor_count(void) {
    cpu_set_t allowed;
    /* The call fails on a machine that has more processors than the set holds. */
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                               : CPU_SETSIZE;
}
