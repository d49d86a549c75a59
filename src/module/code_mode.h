/* Whether an instruction of a module for 32-bit arm is ARM or Thumb code. */
#ifndef USP_MODULE_CODE_MODE_H
#define USP_MODULE_CODE_MODE_H

#include "machine/arm_mode.h"
#include "module/module.h"

/* Goes by mapping symbols, else by the function's symbol, else by the look of the code. */
usp_arm_mode usp_module_code_mode(usp_module *module, uint64_t offset);

#endif
