#include "unwind/analysis/paths.h"

enum {
    MAX_STEPS = 60000,  /* instructions decoded in each direction */
    MAX_LOOK_UPS = 128, /* of calls in tables, in each direction */
    WORK_OF_LOOK_UP = 32,
    LONGEST_PADDING = 16,
    FEWEST_CASES = 3,
    MAX_CASES = 256,
    FARTHEST_CASE = 1 << 17,
};

/* Each cost stands for a risk that the path can never be run. */
enum {
    COST_OF_CALL = 1,
    COST_OF_UNKNOWN_POPS = 3,
    COST_OF_CUT_OFF = 24,
    COST_OF_SUPPOSING = 32,
    BYTES_PER_COST = 128, /* of the distance to a goal */
};

void usp_analysis_init(usp_analysis *analysis, const usp_analysis_request *request) {
    analysis->request = request;
    analysis->arch = request->arch;
    analysis->callee_count = 0;
    analysis->work = 0;
    usp_analysis_refresh(analysis);
}

void usp_analysis_charge(const usp_analysis *analysis) {
    if (analysis->request->allowance)
        usp_allowance_spend(analysis->request->allowance, analysis->work);
}

void usp_analysis_refresh(usp_analysis *analysis) {
    analysis->steps_left = MAX_STEPS;
    analysis->look_ups_left = MAX_LOOK_UPS;
    analysis->dead_end_count = 0;
}

bool usp_analysis_describe_call(usp_analysis *analysis, uint64_t return_address, usp_rule *rule) {
    const usp_analysis_request *request = analysis->request;
    if (!request->describe_call || analysis->look_ups_left == 0)
        return false;
    analysis->look_ups_left--;
    analysis->work += WORK_OF_LOOK_UP;
    return request->describe_call(request->context, return_address, rule);
}

uint64_t usp_analysis_find_called(const usp_analysis *analysis, uint64_t lowest, uint64_t address) {
    const usp_analysis_request *request = analysis->request;
    /* A table's entry bounds the function already, which saves reading all of the module. */
    if (!request->find_called || request->entry.end)
        return 0;
    return request->find_called(request->context, lowest, address);
}

bool usp_analysis_looks_cut_off(usp_analysis *analysis, uint64_t return_address) {
    const usp_memory *code = analysis->request->code;
    uint64_t address = return_address;
    usp_instruction next;
    bool is_decoded = usp_analysis_decode(analysis, address, 0, &next);
    while (is_decoded && next.is_padding && address - return_address < LONGEST_PADDING) {
        address += next.size;
        is_decoded = usp_analysis_decode(analysis, address, 0, &next);
    }
    bool is_padded = address != return_address;
    if (usp_analysis_is_called(analysis, address))
        return true;
    /* Where arguments are pushed, aligned code after any call may look like a prologue. */
    if (!is_padded && address % LONGEST_PADDING == 0 &&
        analysis->request->convention->pushes_arguments)
        return false;
    return (is_padded && address % LONGEST_PADDING <= analysis->arch->thumb_bit) ||
           analysis->arch->test_entry(code, address) == USP_LIKE_ENTRY;
}

/* The queue is a heap of priorities, with a block's index in the low bits. The newest of equals
 * comes first. */

static void enqueue(usp_paths *paths, uint16_t index) {
    const usp_block *block = &paths->blocks[index];
    /* In a large function, stop looking for the best path while there is room to find one. */
    uint64_t priority = paths->block_count > paths->block_limit / 2 ? 0 : block->cost;
    priority *= BYTES_PER_COST;
    uint64_t goal = paths->analysis->request->pc;
    if (paths->seeks_pc)
        priority += goal >= block->start ? goal - block->start : 2 * (block->start - goal);
    priority = usp_min(priority, UINT32_MAX >> USP_BLOCK_BITS);
    uint32_t key = (uint32_t)priority << USP_BLOCK_BITS | (USP_MAX_BLOCKS - 1U - index);
    size_t at = paths->queue_size++;
    for (; at && paths->queue[(at - 1) / 2] > key; at = (at - 1) / 2)
        paths->queue[at] = paths->queue[(at - 1) / 2];
    paths->queue[at] = key;
}

static uint16_t dequeue(usp_paths *paths) {
    uint32_t first = paths->queue[0];
    uint32_t moved = paths->queue[--paths->queue_size];
    size_t at = 0;
    for (size_t child = 1; child < paths->queue_size; at = child, child = 2 * at + 1) {
        if (child + 1 < paths->queue_size && paths->queue[child + 1] < paths->queue[child])
            child++;
        if (moved <= paths->queue[child])
            break;
        paths->queue[at] = paths->queue[child];
    }
    paths->queue[at] = moved;
    return (uint16_t)(USP_MAX_BLOCKS - 1 - usp_bit_field(first, 0, USP_BLOCK_BITS));
}

static uint16_t *place_of(usp_paths *paths, uint64_t start) {
    size_t at = (size_t)(start * 0x9e3779b97f4a7c15 >> (64 - USP_BLOCK_BITS));
    while (paths->by_start[at] && paths->blocks[paths->by_start[at] - 1].start != start)
        at = (at + 1) % USP_COUNT_OF(paths->by_start);
    return &paths->by_start[at];
}

static void add_block(usp_paths *paths, uint16_t parent, uint64_t start, usp_edge edge,
                      unsigned cost) {
    cost += paths->block_count ? paths->blocks[parent].cost : 0;
    uint16_t *place = place_of(paths, start);
    if (*place && (paths->blocks[*place - 1].is_scanned || paths->blocks[*place - 1].cost <= cost))
        return;
    if (paths->queue_size == USP_MAX_BLOCKS ||
        (!*place && paths->block_count == paths->block_limit)) {
        paths->is_incomplete = true;
        return;
    }
    if (!*place)
        *place = ++paths->block_count;
    paths->blocks[*place - 1] = (usp_block){
        .start = start, .parent = parent, .cost = (uint16_t)cost, .edge = (uint8_t)edge};
    enqueue(paths, (uint16_t)(*place - 1));
}

void usp_paths_init(usp_paths *paths, usp_analysis *analysis, uint64_t start, bool seeks_pc,
                    uint16_t block_limit) {
    paths->analysis = analysis;
    paths->seeks_pc = seeks_pc;
    paths->is_incomplete = false;
    paths->block_limit = block_limit;
    paths->block_count = 0;
    paths->queue_size = 0;
    memset(paths->by_start, 0, sizeof paths->by_start);
    add_block(paths, 0, start, USP_EDGE_ONWARD, 0);
}

void usp_paths_suppose(usp_paths *paths, uint16_t parent, uint64_t start) {
    paths->block_limit = USP_MAX_BLOCKS;
    add_block(paths, parent, start, USP_EDGE_SUPPOSED, COST_OF_SUPPOSING);
}

static void pass_call(usp_paths *paths, uint64_t next) {
    usp_analysis *analysis = paths->analysis;
    const usp_instruction *call = &paths->last_instruction;
    for (size_t i = 0; i < analysis->dead_end_count; i++)
        if (analysis->dead_ends[i] == next)
            return;
    unsigned cost = COST_OF_CALL;
    if (!call->is_direct && analysis->request->convention->callees_pop)
        cost += COST_OF_UNKNOWN_POPS;
    if (usp_analysis_looks_cut_off(analysis, next))
        add_block(paths, paths->last, next, USP_EDGE_CUT_OFF, cost + COST_OF_CUT_OFF);
    else
        add_block(paths, paths->last, next, USP_EDGE_ONWARD, cost);
}

static bool is_within(usp_code_range range, uint64_t address) {
    return address >= range.start && address < range.end;
}

static usp_path_end pass_jump(usp_paths *paths) {
    const usp_instruction *jump = &paths->last_instruction;
    usp_code_range entry = paths->analysis->request->entry;
    if (!jump->is_direct)
        return USP_PATH_INDIRECT_JUMP;
    add_block(paths, paths->last, jump->target, USP_EDGE_TAKEN, 0);
    bool leaves = is_within(entry, paths->last_address) && !is_within(entry, jump->target);
    return leaves ? USP_PATH_JUMP_AWAY : USP_PATH_NONE;
}

/* Any case leads to a return, but only one may lead to the pc. */
static void pass_switch(usp_paths *paths) {
    const usp_analysis_request *request = paths->analysis->request;
    paths->is_incomplete = true;
    paths->has_found_cases = false;
    usp_case_reader cases = {0};
    while (cases.count < (paths->seeks_pc ? MAX_CASES : FEWEST_CASES)) {
        uint64_t target =
            usp_next_case(request->arch, request->code, &paths->last_instruction, &cases);
        if (target == 0 ||
            target - paths->last_address + FARTHEST_CASE > 2 * (uint64_t)FARTHEST_CASE)
            return;
        paths->has_found_cases = true;
        add_block(paths, paths->last, target, USP_EDGE_TAKEN, COST_OF_CALL);
    }
}

/* Queues what follows the block that was just scanned. */
static usp_path_end leave_block(usp_paths *paths, bool exits_thread) {
    const usp_instruction *last = &paths->last_instruction;
    uint64_t next = paths->last_address + last->size;
    bool returns = last->flow == USP_FLOW_SYSTEM_CALL && !exits_thread;
    if (last->condition != USP_ALWAYS || returns)
        add_block(paths, paths->last, next, USP_EDGE_ONWARD, 0);
    switch (last->flow) {
    case USP_FLOW_JUMP:
        return pass_jump(paths);
    case USP_FLOW_SWITCH:
        pass_switch(paths);
        return USP_PATH_SWITCH;
    case USP_FLOW_CALL:
        pass_call(paths, next);
        return USP_PATH_CALL;
    case USP_FLOW_RETURN:
        return USP_PATH_RETURN;
    case USP_FLOW_SYSTEM_CALL:
        return exits_thread ? USP_PATH_THREAD_EXIT : USP_PATH_NONE;
    default:
        return USP_PATH_NONE;
    }
}

static bool selects_exit(const usp_analysis *analysis, const usp_instruction *instruction,
                         bool did_before) {
    const usp_arch *arch = analysis->arch;
    const usp_effect *effect = &instruction->effects[0];
    if (instruction->effect_count == 0 || effect->reg != arch->system_call_register)
        return did_before && !(instruction->clobbered >> arch->system_call_register & 1);
    return effect->kind == USP_EFFECT_SET && effect->base == USP_NO_REGISTER &&
           effect->amount == arch->exit_call && analysis->request->convention == &arch->convention;
}

/* Compilers let code that cannot be reached run on, through padding, into the next function. */
static bool starts_function(const usp_analysis_request *request, uint64_t address) {
    return address % LONGEST_PADDING == 0 && !request->convention->pushes_arguments &&
           request->arch->test_entry(request->code, address) == USP_LIKE_ENTRY;
}

static usp_path_end scan_block(usp_paths *paths, usp_block *block) {
    const usp_analysis_request *request = paths->analysis->request;
    usp_instruction *instruction = &paths->last_instruction;
    bool exits_thread = false;
    bool has_run_code = false;
    block->is_scanned = true;
    block->exit_condition = USP_ALWAYS;
    instruction->it_state = 0;
    for (uint64_t address = block->start;; address += instruction->size) {
        paths->last_address = address;
        if (paths->seeks_pc && request->is_exact && address == request->pc)
            return USP_PATH_GOAL;
        if (!usp_analysis_decode(paths->analysis, address, instruction->it_state, instruction)) {
            paths->is_incomplete = true;
            return USP_PATH_NONE;
        }
        if (instruction->flow != USP_FLOW_NEXT)
            break;
        has_run_code |= !instruction->is_padding;
        if (has_run_code && instruction->is_padding &&
            starts_function(request, address + instruction->size))
            return USP_PATH_NONE;
        exits_thread = selects_exit(paths->analysis, instruction, exits_thread);
    }
    block->exit_condition = instruction->condition;
    if (paths->seeks_pc && !request->is_exact && instruction->flow == USP_FLOW_CALL &&
        paths->last_address + instruction->size == request->pc)
        return USP_PATH_GOAL;
    return leave_block(paths, exits_thread);
}

usp_path_end usp_paths_next(usp_paths *paths) {
    while (paths->queue_size) {
        paths->last = dequeue(paths);
        usp_block *block = &paths->blocks[paths->last];
        usp_path_end end = block->is_scanned ? USP_PATH_NONE : scan_block(paths, block);
        if (end != USP_PATH_NONE)
            return end;
    }
    return USP_PATH_NONE;
}

size_t usp_paths_list(const usp_paths *paths, uint16_t blocks[USP_MAX_BLOCKS]) {
    size_t count = 1;
    for (uint16_t at = paths->last; at; at = paths->blocks[at].parent)
        count++;
    uint16_t at = paths->last;
    for (size_t i = count; i-- > 0; at = paths->blocks[at].parent)
        blocks[i] = at;
    return count;
}
