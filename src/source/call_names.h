/* The names of the Linux system calls in which threads wait. A 32-bit program's call has the name
 * that a 64-bit program's would have, so futex_time64 is "futex". */
#ifndef USP_SOURCE_CALL_NAMES_H
#define USP_SOURCE_CALL_NAMES_H

#include "base/bytes.h"

#include <unspool/machine.h>

enum { USP_CALL_ARGUMENTS = 6, USP_NO_CALL = -1 };

typedef struct usp_system_call {
    usp_cpu cpu;
    int32_t number; /* USP_NO_CALL if the thread entered the kernel in another way */
    uint64_t arguments[USP_CALL_ARGUMENTS];
    int64_t result; /* only for a thread that has stopped */
    uint64_t pc;
} usp_system_call;

/* A call's number on each CPU, or USP_NO_CALL. */
typedef struct usp_call_numbers {
    int32_t x86_64, x86, aarch64, arm;
} usp_call_numbers;

int32_t usp_call_number(const usp_call_numbers *numbers, usp_cpu cpu);

/* Static text, or NULL for a call that is not known to wait. */
const char *usp_call_name(const usp_system_call *call);

/* Whether this is restart_syscall, in which the kernel goes on with a timed wait after a stop. */
bool usp_call_resumes_another(const usp_system_call *call);

#endif
