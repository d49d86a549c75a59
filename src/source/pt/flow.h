/* Follows one stream through the code: the trace gives only what the code leaves open. It stops
 * whenever its caller may have to change the thread or the mappings. Only user code is followed.
 * The kernel's branches are passed over, up to the first whose target is in user space: the kernel
 * gets there only by a far return, whose target is always traced. */
#ifndef USP_SOURCE_PT_FLOW_H
#define USP_SOURCE_PT_FLOW_H

#include "source/pt/code.h"
#include "source/pt/packets.h"

enum {
    USP_PT_BATCH = 1024,
    USP_PT_RETURN_STACK = 64, /* as in the CPU */
};

/* A block that ran. An interrupt always has a step that ends where it came, if need be empty. */
typedef struct usp_pt_step {
    uint64_t address;
    const usp_pt_block *block;
} usp_pt_step;

typedef struct usp_pt_batch {
    size_t count;
    usp_pt_step steps[USP_PT_BATCH];
} usp_pt_batch;

typedef enum usp_pt_stop {
    USP_PT_NOT_STOPPED, /* or only because the batch is full */
    USP_PT_RESUMED,     /* at a later time, perhaps in another thread */
    USP_PT_TIME_PASSED,
    USP_PT_LACKS_CODE, /* at `address`, for the reason in `gap`: map it, or call usp_pt_flow_skip */
    USP_PT_HAS_GAP,
    USP_PT_ENDED,
    USP_PT_LACKS_MEMORY,
} usp_pt_stop;

typedef enum usp_pt_flow_state {
    USP_PT_IS_LOST,
    USP_PT_IS_OUTSIDE,   /* of the code that is traced */
    USP_PT_IS_IN_KERNEL, /* which is traced, but not followed */
    USP_PT_IS_RESUMING,
    USP_PT_IS_RUNNING,
} usp_pt_flow_state;

/* Start one zeroed, with its packets initialised. */
typedef struct usp_pt_flow {
    usp_pt_packets packets;
    uint64_t address;
    usp_pt_gap gap; /* the latest */

    usp_pt_flow_state state;
    usp_pt_event awaited; /* an event that the code has yet to reach */
    bool is_32_bit, will_be_32_bit;
    unsigned untraced_blocks; /* since a branch last needed the trace */

    /* A return to where the latest call came from is traced as one bit. */
    uint64_t returns[USP_PT_RETURN_STACK];
    unsigned return_top, return_count;
} usp_pt_flow;

/* Adds to the batch. `space` is not used until the flow has first resumed. */
usp_pt_stop usp_pt_flow_run(usp_pt_flow *flow, usp_pt_code *code, const usp_address_space *space,
                            usp_pt_batch *batch);

/* Passes over the trace until it next says where the code is. */
void usp_pt_flow_skip(usp_pt_flow *flow);

#endif
