/* Runs a seccomp filter as the kernel would, to learn what it says of a call. Async-signal-safe.
 * Specification: seccomp(2), and the kernel's Documentation/networking/filter.rst. */
#ifndef USP_CRASH_PRELOAD_FILTER_H
#define USP_CRASH_PRELOAD_FILTER_H

#include "self/linux/calls.h"

/* The kernel's sock_filter. */
typedef struct usp_filter_step {
    uint16_t code;
    uint8_t skip_if_true, skip_if_false;
    uint32_t constant;
} usp_filter_step;

/* The kernel's sock_fprog. */
typedef struct usp_filter {
    uint16_t step_count;
    const usp_filter_step *steps;
} usp_filter;

/* The filter that does what strict mode does. */
extern const usp_filter usp_strict_filter;

/* Whether the call would be made. A malformed filter permits nothing. */
bool usp_filter_permits(const usp_filter *filter, const usp_system_call *call);

#endif
