/* Describes a thread's Python frames as a usp_frame_chain. */
#ifndef USP_RUNTIME_PYTHON_CHAIN_H
#define USP_RUNTIME_PYTHON_CHAIN_H

#include "runtime/language.h"

/* The hook of a usp_language, for a runtime whose details are a usp_python_build. */
void usp_python_describe_chain(const usp_runtime_instance *instance, uint64_t thread_id,
                               usp_frame_chain *chain);

#endif
