/* The Java frames that one frame of a compiled method stands for: the calls that the compiler has
 * inlined at a pc, and then the method itself. */
#ifndef USP_RUNTIME_HOTSPOT_SCOPES_H
#define USP_RUNTIME_HOTSPOT_SCOPES_H

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"

enum { USP_JVM_MAX_SCOPES = 256 };

/* Fills in the frames, innermost first, and returns how many there are: 0 if they cannot be
 * read. */
size_t usp_jvm_read_scopes(const usp_jvm *jvm, usp_jvm_methods *methods, const usp_jvm_blob *blob,
                           uint64_t pc, usp_language_frame frames[USP_JVM_MAX_SCOPES]);

#endif
