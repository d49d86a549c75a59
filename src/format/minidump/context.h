/* The CONTEXT records in which minidumps keep registers. Specification: winnt.h, and Breakpad's
 * minidump_cpu_*.h. Only a record's start is read, so extended state after it does no harm. */
#ifndef USP_FORMAT_MINIDUMP_CONTEXT_H
#define USP_FORMAT_MINIDUMP_CONTEXT_H

#include "base/bytes.h"

#include <unspool/machine.h>

enum { USP_MINIDUMP_MAX_CONTEXT_SIZE = 1232 };

/* `flags` receives eflags or cpsr. False if the record is too short. */
bool usp_minidump_read_context(usp_bytes context, usp_cpu cpu, usp_registers *registers,
                               uint32_t *flags);

/* Returns the record's size, or 0 for a CPU that has none. A record cannot leave out single
 * registers, so if any is unknown it claims only the control registers. */
size_t usp_minidump_write_context(const usp_registers *registers, uint32_t flags,
                                  uint8_t context[USP_MINIDUMP_MAX_CONTEXT_SIZE]);

/* The CPU that a record claims to be for, or USP_CPU_UNKNOWN. */
usp_cpu usp_minidump_context_cpu(usp_bytes context);

/* Whether an x86_64 record shows a thread that is running 32-bit code. */
bool usp_minidump_context_is_32_bit(usp_bytes context);

#endif
