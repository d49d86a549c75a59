/* The CONTEXT records in which minidumps keep registers. Specification: winnt.h, and Breakpad's
 * minidump_cpu_*.h. Only a record's start is read, so extended state after it does no harm. */
#ifndef USP_FORMAT_MINIDUMP_CONTEXT_H
#define USP_FORMAT_MINIDUMP_CONTEXT_H

#include "base/bytes.h"

#include <unspool/machine.h>

/* `flags` receives eflags or cpsr. False if the record is too short. */
bool usp_minidump_read_context(usp_bytes context, usp_cpu cpu, usp_registers *registers,
                               uint32_t *flags);

/* The CPU that a record claims to be for, or USP_CPU_UNKNOWN. */
usp_cpu usp_minidump_context_cpu(usp_bytes context);

/* Whether an x86_64 record shows a thread that is running 32-bit code. */
bool usp_minidump_context_is_32_bit(usp_bytes context);

#endif
