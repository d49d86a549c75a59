/* Places a pc of a compiled method among the points that its compiler has recorded. Unless the JVM
 * is told otherwise, it records only calls, safepoints and checks, so most pcs have no point. */
#ifndef USP_RUNTIME_HOTSPOT_POINTS_H
#define USP_RUNTIME_HOTSPOT_POINTS_H

#include "runtime/hotspot/blobs.h"

/* The points on both sides of a pc. The pc is given the Java frames that the two share. They are
 * the same point if one point describes the pc. NULL stands for the method's entry or its
 * return. */
typedef struct usp_jvm_bounds {
    const usp_jvm_point *before, *after;
    bool follows_check; /* `before` is of a check, such as a compiler puts in front of a loop */
} usp_jvm_bounds;

usp_jvm_bounds usp_jvm_find_bounds(const usp_jvm *jvm, const usp_jvm_blob *blob, uint64_t pc);

#endif
