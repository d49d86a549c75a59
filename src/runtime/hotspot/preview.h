/* Runs a thread's next instructions on a copy of its registers. HotSpot describes only complete
 * frames, so a frame that is being built or taken down is run on until it is complete or gone.
 * Every path through a routine treats its frame alike, so branches need not be decided truly. */
#ifndef USP_RUNTIME_HOTSPOT_PREVIEW_H
#define USP_RUNTIME_HOTSPOT_PREVIEW_H

#include "machine/instruction.h"

enum { USP_JVM_MAX_STORES = 48, USP_JVM_MAX_BRANCHES = 32 };

/* What an instruction did. Only the first three let the preview go on. */
typedef enum usp_jvm_event {
    USP_JVM_WENT_ON,
    USP_JVM_CALLED,      /* and the callee has returned */
    USP_JVM_RESTORED_FP, /* from the stack */
    USP_JVM_RETURNED,
    USP_JVM_JUMPED_AWAY,       /* to a fixed place outside the code */
    USP_JVM_JUMPED_INDIRECTLY, /* the pc is known if it came from the stack or a register */
    USP_JVM_STOPPED,
} usp_jvm_event;

typedef struct usp_jvm_store {
    uint64_t address, value;
    bool is_known;
} usp_jvm_store;

typedef struct usp_jvm_preview {
    const usp_memory *code, *stack;
    uint64_t code_start, code_end;
    uint64_t first_sp;
    bool avoids_branches; /* for a routine whose branches forwards lead to its rare cases */

    uint64_t values[USP_NO_REGISTER + 1];
    uint64_t known; /* a bit for each register */
    usp_jvm_store stores[USP_JVM_MAX_STORES];
    size_t store_count;
    uint64_t branches[USP_JVM_MAX_BRANCHES]; /* those that are to go the other way next time */
    size_t branch_count;
} usp_jvm_preview;

/* The code that may be run is from `start` to `end`. */
void usp_jvm_preview_start(usp_jvm_preview *preview, const usp_registers *registers,
                           const usp_memory *stack, const usp_memory *code, uint64_t start,
                           uint64_t end);

usp_jvm_event usp_jvm_preview_step(usp_jvm_preview *preview);

static inline bool usp_jvm_preview_goes_on(usp_jvm_event event) {
    return event <= USP_JVM_RESTORED_FP;
}

/* This function and usp_jvm_preview_word give 0 for a value that is not known. */

static inline uint64_t usp_jvm_preview_register(const usp_jvm_preview *preview, unsigned number) {
    return preview->known >> number & 1 ? preview->values[number] : 0;
}

/* A word of the stack, as the instructions so far have left it. */
uint64_t usp_jvm_preview_word(const usp_jvm_preview *preview, uint64_t address);

#endif
