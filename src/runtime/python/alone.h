/* Reads the Python frames of a thread that has run on since its sample. They are those of a later
 * moment, so they cannot be placed among the sample's native frames. */
#ifndef USP_RUNTIME_PYTHON_ALONE_H
#define USP_RUNTIME_PYTHON_ALONE_H

#include "runtime/language.h"

/* The hook of a usp_language, for a runtime whose details are a usp_python_build. */
bool usp_python_read_alone(usp_runtime_instance *instance, const usp_runtime_thread *thread);

#endif
