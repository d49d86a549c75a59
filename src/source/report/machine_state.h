/* The signal and the registers that a report in text gives. */
#ifndef USP_SOURCE_REPORT_MACHINE_STATE_H
#define USP_SOURCE_REPORT_MACHINE_STATE_H

#include "source/report/draft.h"

/* Takes the crashed thread's registers from a line of names and values, such as "x0 0000002a",
 * "x0: 0x2a" or "rax = 0x2a". The first name shows the CPU. A register keeps its first value. */
void usp_draft_read_registers(usp_draft *draft, usp_bytes line);
/* Sets one of the crashed thread's registers by name, unless it has a value already. */
void usp_draft_set_register(usp_draft *draft, usp_bytes name, uint64_t value);

/* 0 if Linux has no signal of that name. */
uint32_t usp_linux_signal_number(usp_bytes name);
/* Sets the exception and the reason. `code` is si_code. */
void usp_draft_set_signal(usp_draft *draft, uint32_t signal, uint32_t code);
void usp_draft_set_crash_address(usp_draft *draft, uint64_t address);

#endif
