/* What each pc in HotSpot's generated code means, with all that is kept from one walk to the
 * next. */
#ifndef USP_RUNTIME_HOTSPOT_SITES_H
#define USP_RUNTIME_HOTSPOT_SITES_H

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/routines.h"

/* Whether a pc can be a return address, and of what. */
typedef enum usp_jvm_callee {
    USP_JVM_NO_CALLEE,
    USP_JVM_CALLS_HELPER, /* it follows a call, at which the frame may be in any state */
    USP_JVM_CALLS_JAVA,   /* the frame is complete there, as it must be to call a method */
} usp_jvm_callee;

typedef struct usp_jvm_site {
    const usp_jvm_blob *blob;
    uint64_t pc;
    usp_jvm_callee callee;
    bool throws; /* the pc is in the interpreter's routine that throws exceptions */
    /* The Java frames of a compiled method, or the name of a stub. The interpreter's sites have
     * none, nor have those whose frames cannot be read. */
    size_t frame_count;
    usp_language_frame frames[];
} usp_jvm_site;

typedef struct usp_jvm_code {
    usp_jvm jvm;
    usp_jvm_methods methods;
    usp_jvm_blobs blobs;
    usp_jvm_routines routines;
    uint64_t call_stub_return; /* the return address of a method that native code has called */

    usp_map sites; /* by pc */
    usp_arena arena;
    size_t size; /* of all that has been put into the arena */

    uint64_t collection_count; /* as the epoch started */
    uint64_t epoch_end;        /* on the monotonic clock */
} usp_jvm_code;

/* Call it once the JVM's tables have been read. False if the JVM has not come far enough to run
 * Java; `code` then needs no deinit. */
bool usp_jvm_code_init(usp_jvm_code *code);
void usp_jvm_code_deinit(usp_jvm_code *code);

/* Starts a new epoch if one is due, and forgets all sites and methods if they have grown too
 * many. */
void usp_jvm_code_start_walk(usp_jvm_code *code);

/* NULL unless the pc is in a blob. The result lasts for this walk. */
const usp_jvm_site *usp_jvm_find_site(usp_jvm_code *code, uint64_t pc);

static inline bool usp_jvm_is_deopt_handler(const usp_jvm_blob *blob, uint64_t pc) {
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

#endif
