/* From the registers of a perf sample, in each CPU's perf_regs.h order, to ours. */
#ifndef USP_FORMAT_PERF_REGISTERS_H
#define USP_FORMAT_PERF_REGISTERS_H

#include "format/perf/records.h"
#include "machine/arch.h"

/* `machine` is the kernel's CPU; a 32-bit process gets its own. False unless the pc and sp are
 * there. On arm the pc lacks its Thumb bit, which perf does not record. */
bool usp_perf_convert_registers(usp_cpu machine, const usp_perf_sample *sample,
                                usp_registers *registers);

/* The mask that asks for every register that unwinding can use. */
uint64_t usp_perf_register_mask(usp_cpu machine);

/* Guesses the CPU from a register mask, for a recording that has lost its description. `likely`
 * settles what the mask leaves open. */
usp_cpu usp_perf_guess_machine(uint64_t mask, usp_cpu likely);

#endif
