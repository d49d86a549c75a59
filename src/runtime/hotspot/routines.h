/* The routines within the blobs that hold many: the interpreter's codelets, and the stubs. HotSpot
 * makes them as it starts, and never frees them. */
#ifndef USP_RUNTIME_HOTSPOT_ROUTINES_H
#define USP_RUNTIME_HOTSPOT_ROUTINES_H

#include "runtime/hotspot/jvm.h"

typedef enum usp_jvm_routine_kind {
    USP_JVM_ROUTINE_OTHER,
    USP_JVM_ROUTINE_RESUMES, /* methods return here if their caller is interpreted */
    USP_JVM_ROUTINE_THROWS,  /* removes the frames that do not handle an exception */
} usp_jvm_routine_kind;

typedef struct usp_jvm_routine {
    uint64_t start, end;
    usp_jvm_routine_kind kind;
    uint32_t name; /* a number in the language stack's text */
} usp_jvm_routine;

typedef struct usp_jvm_routines {
    USP_VECTOR(usp_jvm_routine) known; /* in order */
    uint64_t stub_list; /* the address of StubCodeDesc::_list, or 0 if libjvm has no such symbol */
    uint64_t newest_stub;
    uint64_t codelets_size; /* of those that have been read */
} usp_jvm_routines;

/* NULL for an address in no routine. The result lasts until the next call. */
const usp_jvm_routine *usp_jvm_find_routine(usp_jvm_routines *routines, const usp_jvm *jvm,
                                            uint64_t address);

#endif
