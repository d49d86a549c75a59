/* Steps from a frame of HotSpot's generated code on x86_64 to its caller. A caller is taken only if
 * its pc is one that such a frame can return to. */
#ifndef USP_RUNTIME_HOTSPOT_FRAMES_H
#define USP_RUNTIME_HOTSPOT_FRAMES_H

#include "runtime/hotspot/sites.h"
#include "runtime/language.h"

/* Pushes the frame's Java frames or its name, and fills in the answer. The pc is in the code
 * cache. */
usp_language_outcome usp_jvm_step(usp_jvm_code *code, const usp_address_space *space,
                                  usp_language_step *step);

#endif
