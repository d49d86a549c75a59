/* Tells the kernel how to copy a thread's Python frames. */
#ifndef USP_RUNTIME_PYTHON_COPYING_H
#define USP_RUNTIME_PYTHON_COPYING_H

#include "runtime/language.h"

/* The hook of a usp_language, for a runtime whose details are a usp_python_build. */
bool usp_python_plan_copy(const usp_runtime_instance *instance, usp_copy_plan *plan);

#endif
