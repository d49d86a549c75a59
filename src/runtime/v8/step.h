/* Steps through the frames of V8's builtins and generated code, and says what each of them is. */
#ifndef USP_RUNTIME_V8_STEP_H
#define USP_RUNTIME_V8_STEP_H

#include "runtime/language.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/layout.h"

/* The details of the runtime. */
typedef struct usp_v8_details {
    usp_v8_layout layout;
    usp_v8_builtins builtins;
} usp_v8_details;

extern const usp_language usp_language_javascript;

#endif
