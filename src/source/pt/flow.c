#include "source/pt/flow.h"

enum {
    MAX_UNTRACED_BLOCKS = 4096 /* more can only be a loop of jumps */
};

void usp_pt_flow_skip(usp_pt_flow *flow) {
    flow->state = USP_PT_IS_LOST;
    flow->awaited.kind = USP_PT_NOTHING;
    flow->return_count = 0;
}

static usp_pt_stop reject(usp_pt_flow *flow) {
    usp_pt_flow_skip(flow);
    usp_pt_packets_reject(&flow->packets);
    return USP_PT_NOT_STOPPED;
}

static usp_pt_stop report_gap(usp_pt_flow *flow, usp_pt_gap gap) {
    usp_pt_flow_skip(flow);
    flow->gap = gap;
    return USP_PT_HAS_GAP;
}

static bool is_traced_kernel(const usp_pt_flow *flow, uint64_t address) {
    return address > INT64_MAX &&
           !usp_pt_recording_event(flow->packets.window.recording)->attributes.excludes_kernel;
}

static void resume_at(usp_pt_flow *flow, uint64_t address) {
    if (address) {
        flow->state = is_traced_kernel(flow, address) ? USP_PT_IS_IN_KERNEL : USP_PT_IS_RESUMING;
        flow->address = address;
    }
}

static usp_pt_stop take_event(usp_pt_flow *flow) {
    usp_pt_event event;
    if (!usp_pt_packets_event(&flow->packets, &event))
        return USP_PT_LACKS_MEMORY;
    bool is_running = flow->state == USP_PT_IS_RUNNING;
    switch (event.kind) {
    case USP_PT_ENTER:
        if (is_running)
            return reject(flow);
        resume_at(flow, event.to);
        break;
    case USP_PT_LEAVE:
    case USP_PT_INTERRUPT:
        if (is_running)
            flow->awaited = event;
        else if (is_traced_kernel(flow, event.to))
            resume_at(flow, event.to);
        break;
    case USP_PT_STATUS:
        flow->is_32_bit = flow->will_be_32_bit = !event.is_64_bit;
        if (is_running)
            return USP_PT_TIME_PASSED;
        resume_at(flow, event.to);
        break;
    case USP_PT_MODE:
        flow->will_be_32_bit = !event.is_64_bit;
        if (!is_running || event.to == flow->address)
            flow->is_32_bit = flow->will_be_32_bit;
        break;
    case USP_PT_BREAK:
        report_gap(flow, event.gap);
        resume_at(flow, event.to);
        return USP_PT_HAS_GAP;
    case USP_PT_END:
        return USP_PT_ENDED;
    case USP_PT_NOTHING:
        break;
    }
    return USP_PT_NOT_STOPPED;
}

/* In user code, not even a branch's target is a place to go on from: the CPU may have held it back
 * behind the conditions of later branches. */
static usp_pt_stop pass_over_outcome(usp_pt_flow *flow) {
    bool is_taken = false;
    uint64_t target = 0;
    if (flow->state == USP_PT_IS_OUTSIDE)
        return reject(flow);
    if (usp_pt_packets_condition(&flow->packets, &is_taken))
        return USP_PT_NOT_STOPPED;
    if (!usp_pt_packets_target(&flow->packets, &target))
        return reject(flow);
    if (flow->state == USP_PT_IS_IN_KERNEL || is_traced_kernel(flow, target))
        resume_at(flow, target);
    return USP_PT_NOT_STOPPED;
}

static void push_return(usp_pt_flow *flow, uint64_t address) {
    flow->returns[++flow->return_top % USP_PT_RETURN_STACK] = address;
    flow->return_count += flow->return_count < USP_PT_RETURN_STACK;
}

/* 0 if the stack of returns is empty. */
static uint64_t pop_return(usp_pt_flow *flow) {
    if (flow->return_count == 0)
        return 0;
    flow->return_count--;
    return flow->returns[flow->return_top-- % USP_PT_RETURN_STACK];
}

static usp_pt_stop follow_target(usp_pt_flow *flow) {
    flow->is_32_bit = flow->will_be_32_bit;
    return usp_pt_packets_target(&flow->packets, &flow->address) ? USP_PT_NOT_STOPPED
                                                                 : reject(flow);
}

static usp_pt_stop follow_far_target(usp_pt_flow *flow) {
    usp_pt_stop stop = follow_target(flow);
    if (flow->state == USP_PT_IS_RUNNING && is_traced_kernel(flow, flow->address))
        flow->state = USP_PT_IS_IN_KERNEL;
    return stop;
}

static usp_pt_stop follow_return(usp_pt_flow *flow) {
    bool is_taken = false;
    flow->address = pop_return(flow);
    if (!usp_pt_packets_condition(&flow->packets, &is_taken))
        return follow_target(flow);
    if (!is_taken || (!flow->address && !flow->gap))
        return reject(flow);
    /* Without an address, its call fell into the last gap. */
    return flow->address ? USP_PT_NOT_STOPPED : report_gap(flow, flow->gap);
}

static uint64_t direct_target(const usp_pt_block *block, uint64_t end) {
    uint64_t target = end + (uint64_t)(int64_t)block->distance;
    return block->is_64_bit ? target : (uint32_t)target;
}

static bool needs_trace(const usp_pt_block *block) {
    return block->exit != USP_PT_GOES_ON && block->exit != USP_PT_JUMPS &&
           block->exit != USP_PT_CALLS;
}

/* Moves on from the block's end. */
static usp_pt_stop follow_exit(usp_pt_flow *flow, const usp_pt_block *block) {
    uint64_t end = flow->address;
    bool is_taken = false;
    flow->untraced_blocks = needs_trace(block) ? 0 : flow->untraced_blocks + 1;
    switch (block->exit) {
    case USP_PT_BRANCHES:
        if (!usp_pt_packets_condition(&flow->packets, &is_taken))
            return reject(flow);
        flow->address = is_taken ? direct_target(block, end) : end;
        return USP_PT_NOT_STOPPED;
    case USP_PT_RETURNS:
        return follow_return(flow);
    case USP_PT_CALLS_INDIRECTLY:
        push_return(flow, end);
        return follow_target(flow);
    case USP_PT_JUMPS_INDIRECTLY:
        return follow_target(flow);
    case USP_PT_GOES_FAR:
        return follow_far_target(flow);
    case USP_PT_CALLS:
        push_return(flow, end);
        flow->address = direct_target(block, end);
        break;
    case USP_PT_JUMPS:
        flow->address = direct_target(block, end);
        break;
    default:
        break;
    }
    return flow->untraced_blocks > MAX_UNTRACED_BLOCKS ? reject(flow) : USP_PT_NOT_STOPPED;
}

/* Moves on from the block's end while an event is awaited. No branch's outcome can come before that
 * event. */
static usp_pt_stop approach_event(usp_pt_flow *flow, const usp_pt_block *block) {
    const usp_pt_event *event = &flow->awaited;
    bool is_leaving = event->kind == USP_PT_LEAVE;
    if (is_leaving && block->exit == USP_PT_GOES_FAR) {
        flow->awaited.kind = USP_PT_NOTHING;
        flow->state = USP_PT_IS_OUTSIDE;
        return USP_PT_NOT_STOPPED;
    }
    if (is_leaving && event->to &&
        (needs_trace(block) || direct_target(block, flow->address) == event->to))
        return report_gap(flow, USP_PT_GAP_FILTER);
    return needs_trace(block) ? reject(flow) : follow_exit(flow, block);
}

static usp_pt_stop interrupt(usp_pt_flow *flow, usp_pt_code *code, const usp_pt_block *whole,
                             usp_pt_batch *batch) {
    usp_pt_gap why = USP_PT_NO_GAP;
    const usp_pt_block *part = usp_pt_code_cut(code, whole, flow->awaited.at - flow->address, &why);
    if (!part)
        return why ? reject(flow) : USP_PT_LACKS_MEMORY;
    batch->steps[batch->count++] = (usp_pt_step){flow->address, part};
    flow->awaited.kind = USP_PT_NOTHING;
    flow->address = flow->awaited.to;
    flow->state = flow->address ? USP_PT_IS_RUNNING : USP_PT_IS_OUTSIDE;
    if (is_traced_kernel(flow, flow->address))
        flow->state = USP_PT_IS_IN_KERNEL;
    return USP_PT_NOT_STOPPED;
}

/* Most blocks are at hand and end in a direct branch or call. This runs them as run_block() would,
 * up to the first that needs more. */
static void run_branches(usp_pt_flow *flow, usp_pt_code *code, const usp_address_space *space,
                         usp_pt_batch *batch) {
    uint64_t generation = space->table->generation;
    uint64_t address = flow->address;
    size_t count = batch->count;
    while (count < USP_PT_BATCH - 1 && !flow->packets.has_event) {
        const usp_pt_recent_block *recent = usp_pt_code_recall(code, generation, address, true);
        bool is_taken = true;
        if (!recent)
            break;
        if (recent->exit == USP_PT_BRANCHES) {
            if (!usp_pt_packets_condition(&flow->packets, &is_taken))
                break;
            flow->untraced_blocks = 0;
        } else if ((recent->exit == USP_PT_JUMPS || recent->exit == USP_PT_CALLS) &&
                   flow->untraced_blocks < MAX_UNTRACED_BLOCKS) {
            flow->untraced_blocks++;
            if (recent->exit == USP_PT_CALLS)
                push_return(flow, address + recent->size);
        } else {
            break;
        }
        batch->steps[count++] = (usp_pt_step){address, recent->block};
        address += recent->size + (is_taken ? (uint64_t)(int64_t)recent->distance : 0);
    }
    flow->address = address;
    batch->count = count;
}

static usp_pt_stop run_block(usp_pt_flow *flow, usp_pt_code *code, const usp_address_space *space,
                             usp_pt_batch *batch) {
    usp_pt_gap why = USP_PT_NO_GAP;
    const usp_pt_block *block =
        usp_pt_code_find(code, space, flow->address, !flow->is_32_bit, &why);
    if (!block) {
        flow->gap = why;
        return why ? USP_PT_LACKS_CODE : USP_PT_LACKS_MEMORY;
    }
    if (flow->awaited.kind == USP_PT_INTERRUPT && flow->awaited.at - flow->address < block->size)
        return interrupt(flow, code, block, batch);
    batch->steps[batch->count++] = (usp_pt_step){flow->address, block};
    flow->address += block->size;
    return flow->awaited.kind ? approach_event(flow, block) : follow_exit(flow, block);
}

usp_pt_stop usp_pt_flow_run(usp_pt_flow *flow, usp_pt_code *code, const usp_address_space *space,
                            usp_pt_batch *batch) {
    usp_pt_stop stop = USP_PT_NOT_STOPPED;
    while (stop == USP_PT_NOT_STOPPED && batch->count < USP_PT_BATCH) {
        if (flow->state == USP_PT_IS_RUNNING && !flow->awaited.kind && !flow->is_32_bit)
            run_branches(flow, code, space, batch);
        bool has_event = flow->packets.has_event && !flow->awaited.kind;
        if (flow->state == USP_PT_IS_RUNNING && !has_event) {
            stop = run_block(flow, code, space, batch);
        } else if (flow->state == USP_PT_IS_RESUMING) {
            flow->state = USP_PT_IS_RUNNING;
            flow->untraced_blocks = 0;
            stop = USP_PT_RESUMED;
        } else {
            stop = has_event ? take_event(flow) : pass_over_outcome(flow);
        }
    }
    return stop;
}
