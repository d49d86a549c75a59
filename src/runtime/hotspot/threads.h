/* The anchors of Java threads. A thread notes its newest Java frame there whenever it leaves Java
 * for native code or for the JVM, so the Java frames can be found without the native ones. */
#ifndef USP_RUNTIME_HOTSPOT_THREADS_H
#define USP_RUNTIME_HOTSPOT_THREADS_H

#include "runtime/hotspot/jvm.h"

typedef struct usp_jvm_anchor {
    uint64_t pc, sp;
    uint64_t fp; /* 0 if the frame needs none */
} usp_jvm_anchor;

/* The anchor of the thread whose stack holds `sp`. False if there is no such thread, or its anchor
 * is not set. */
bool usp_jvm_read_anchor(const usp_jvm *jvm, uint64_t sp, usp_jvm_anchor *anchor);

#endif
