#include "unwind/analysis/simulation.h"

enum {
    CALLEE_BLOCKS = 160, /* how far to look for a callee's return */
    HELPER_BLOCKS = 8,
    MAX_RETURNS_TRIED = 4,
};

void usp_simulation_init(usp_simulation *sim, usp_analysis *analysis) {
    sim->analysis = analysis;
    usp_state_init(&sim->state, analysis->arch);
    sim->unproven_calls = 0;
    sim->doubts = 0;
    sim->crosses_cut = false;
    sim->dead_end = 0;
    sim->call_count = 0;
    sim->pushes = (usp_pushes){0};
    sim->popped_registers = 0;
    sim->guesses.count = 0;
}

/* Instructions. */

static void execute(usp_simulation *sim, const usp_instruction *instruction) {
    const usp_arch *arch = sim->state.arch;
    usp_state_execute(&sim->state, instruction);
    if (!sim->analysis->request->convention->pushes_arguments)
        return;
    usp_pushes_note(&sim->pushes, arch, instruction);
    if (usp_sp_change(arch, instruction) > 0)
        sim->popped_registers |= usp_pushed_or_popped(arch, instruction);
}

/* Runs all but the block's last instruction, which is left in `last`. A conditional instruction
 * runs only if it has `condition`, under which the path leaves the block. */
static bool run_block(usp_simulation *sim, uint64_t *address, uint64_t stop, unsigned condition,
                      usp_instruction *last) {
    last->it_state = 0;
    last->flow = USP_FLOW_NEXT;
    for (; *address != stop; *address += last->size) {
        if (!usp_analysis_decode(sim->analysis, *address, last->it_state, last))
            return false;
        if (last->flow != USP_FLOW_NEXT)
            break;
        if (last->condition == USP_ALWAYS || last->condition == condition)
            execute(sim, last);
    }
    return true;
}

/* Runs a block of a path, and its last instruction too unless that is a call or ends the path. */
static bool run_listed_block(usp_simulation *sim, const usp_paths *paths, const uint16_t *blocks,
                             size_t left, uint64_t *address, usp_instruction *last) {
    const usp_block *block = &paths->blocks[blocks[0]];
    bool is_last = left == 1;
    usp_edge edge = is_last ? USP_EDGE_TAKEN : paths->blocks[blocks[1]].edge;
    bool is_passed = edge == USP_EDGE_ONWARD && block->exit_condition != USP_ALWAYS;
    *address = block->start;
    if (!run_block(sim, address, is_last ? paths->last_address : UINT64_MAX,
                   block->exit_condition ^ is_passed, last))
        return false;
    if (is_passed && block->exit_condition != USP_SOMETIMES)
        last->flow = USP_FLOW_NEXT;
    else if (!is_last && last->flow != USP_FLOW_CALL && last->flow != USP_FLOW_NEXT)
        execute(sim, last);
    return true;
}

/* Callees. */

static bool ends_function(const usp_analysis *analysis, uint64_t return_address) {
    const usp_analysis_request *request = analysis->request;
    uint64_t address = return_address & ~(uint64_t)request->arch->thumb_bit;
    usp_function_bounds function;
    return request->find_function &&
           request->find_function(request->context, address - 1, &function) &&
           function.range.end == address;
}

/* Assembly may run on from a call into a function, but only after a callee that plainly returns. */
static bool runs_into_function(const usp_analysis *analysis, usp_callee callee,
                               uint64_t return_address) {
    return callee.returning != USP_RETURNS_SURELY &&
           usp_analysis_is_called(analysis, return_address);
}

static usp_path_end find_way_out(usp_paths *paths) {
    for (;;) {
        usp_path_end end = usp_paths_next(paths);
        if (end == USP_PATH_NONE || end == USP_PATH_RETURN)
            return end;
        paths->is_incomplete |= end == USP_PATH_INDIRECT_JUMP;
    }
}

/* Makes the call, and runs a path that has no calls through to its return. */
static bool run_leaf(usp_simulation *sim, const usp_paths *paths) {
    const usp_arch *arch = sim->state.arch;
    usp_value return_address = usp_value_of(arch->pc);
    if (arch->link == USP_NO_REGISTER) {
        usp_state_move_sp(&sim->state, -arch->word_size);
        usp_state_store(&sim->state, usp_state_sp(&sim->state), return_address);
    } else {
        usp_state_set(&sim->state, arch->link, return_address);
    }
    uint16_t blocks[USP_MAX_BLOCKS];
    size_t count = usp_paths_list(paths, blocks);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = 0;
        usp_instruction last;
        if (!run_listed_block(sim, paths, blocks + i, count - i, &address, &last))
            return false;
    }
    usp_state_execute(&sim->state, &paths->last_instruction);
    usp_state_forget(&sim->state, usp_bit(arch->link));
    sim->pushes.argument_size = 0;
    return true;
}

static void look_for_frame_changes(usp_callee *callee, const usp_paths *paths) {
    const usp_arch *arch = paths->analysis->arch;
    usp_simulation trial;
    usp_simulation_init(&trial, paths->analysis);
    if (paths->block_count > HELPER_BLOCKS || !run_leaf(&trial, paths))
        return;
    usp_value sp = usp_state_sp(&trial.state);
    bool keeps_fp = usp_value_is_first(trial.state.registers[arch->fp], arch->fp);
    callee->is_probe = keeps_fp && sp.base > USP_VALUE_CONSTANT &&
                       paths->analysis->request->convention->pushes_arguments;
    bool moves_sp = sp.base < USP_VALUE_CONSTANT && !usp_value_is_first(sp, arch->sp);
    callee->is_helper = !keeps_fp || moves_sp;
    usp_value fp = trial.state.registers[arch->fp];
    callee->sets_frame_pointer = arch->link == USP_NO_REGISTER && fp.base == arch->sp && !fp.loads;
}

/* Whether a path that makes calls comes to its own function's return, not to the next one's. */
static bool stays_in_function(const usp_paths *paths) {
    usp_analysis *analysis = paths->analysis;
    const usp_arch *arch = analysis->arch;
    usp_simulation trial;
    usp_simulation_init(&trial, analysis);
    uint16_t blocks[USP_MAX_BLOCKS];
    size_t count = usp_paths_list(paths, blocks);
    bool is_cut_off = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = 0;
        usp_instruction last;
        is_cut_off |= paths->blocks[blocks[i]].edge == USP_EDGE_CUT_OFF;
        if (!run_listed_block(&trial, paths, blocks + i, count - i, &address, &last) ||
            (last.flow == USP_FLOW_CALL && ends_function(analysis, address + last.size)))
            return false;
    }
    if (analysis->request->convention->callees_pop) /* so sp cannot be followed past calls */
        return !is_cut_off;
    usp_value sp = usp_state_sp(&trial.state);
    int64_t left = (int64_t)usp_value_offset(sp) + usp_sp_change(arch, &paths->last_instruction);
    return sp.base != arch->sp || sp.loads ||
           left >= (arch->link == USP_NO_REGISTER ? arch->word_size : 0);
}

usp_callee usp_analysis_survey(usp_analysis *analysis, uint64_t address) {
    usp_callee callee = {.address = address, .returning = USP_RETURNS_NEVER};
    usp_paths paths;
    usp_paths_init(&paths, analysis, address, false, CALLEE_BLOCKS);
    for (size_t tried = 0; tried < MAX_RETURNS_TRIED && find_way_out(&paths) == USP_PATH_RETURN;
         tried++) {
        bool makes_calls = paths.blocks[paths.last].cost != 0;
        if (makes_calls && !stays_in_function(&paths)) {
            callee.returning = USP_RETURNS_HARDLY;
            continue;
        }
        callee.returning = makes_calls ? USP_RETURNS_PROBABLY : USP_RETURNS_SURELY;
        callee.knows_popped = true;
        callee.popped = paths.last_instruction.popped;
        if (!makes_calls)
            look_for_frame_changes(&callee, &paths);
        return callee;
    }
    if (paths.is_incomplete && callee.returning == USP_RETURNS_NEVER)
        callee.returning = USP_RETURNS_PROBABLY;
    return callee;
}

usp_callee usp_analysis_callee(usp_analysis *analysis, const usp_instruction *call) {
    if (!call->is_direct)
        return (usp_callee){.returning = USP_RETURNS_PROBABLY};
    for (size_t i = 0; i < usp_min(analysis->callee_count, USP_KNOWN_CALLEES); i++)
        if (analysis->callees[i].address == call->target)
            return analysis->callees[i];
    usp_callee callee = usp_analysis_survey(analysis, call->target);
    analysis->callees[analysis->callee_count++ % USP_KNOWN_CALLEES] = callee;
    return callee;
}

/* Calls. */

static bool run_helper(usp_simulation *sim, const usp_callee *callee) {
    usp_paths paths;
    usp_paths_init(&paths, sim->analysis, callee->address, false, CALLEE_BLOCKS);
    return find_way_out(&paths) == USP_PATH_RETURN && run_leaf(sim, &paths);
}

static void run_probe(usp_state *state) {
    usp_value size = state->registers[state->arch->probe_register];
    if (size.base == USP_VALUE_CONSTANT)
        usp_state_move_sp(state, -(int64_t)size.offsets[0]);
    else
        usp_state_forget(state, usp_bit(state->arch->sp));
}

static void forget_volatile_registers(usp_simulation *sim) {
    const usp_arch *arch = sim->state.arch;
    uint64_t kept = sim->analysis->request->convention->preserved | usp_bit(arch->sp);
    /* A probe that leaves the lowering of sp to its caller also leaves it the size. */
    if (arch->probe_register != USP_NO_REGISTER &&
        sim->state.registers[arch->probe_register].base == USP_VALUE_CONSTANT)
        kept |= usp_bit(arch->probe_register);
    usp_state_forget(&sim->state, ~kept);
}

bool usp_simulation_call(usp_simulation *sim, const usp_instruction *call,
                         uint64_t return_address) {
    usp_analysis *analysis = sim->analysis;
    usp_callee callee = usp_analysis_callee(analysis, call);
    if (callee.is_helper)
        return run_helper(sim, &callee);
    /* Even a callee that can return need not do so here: its arguments may tell it to abort. */
    bool is_cut_off = usp_analysis_looks_cut_off(analysis, return_address);
    bool is_proven = callee.returning == USP_RETURNS_SURELY && !is_cut_off;
    if (callee.returning == USP_RETURNS_NEVER ||
        runs_into_function(analysis, callee, return_address) ||
        (!is_proven && ends_function(analysis, return_address))) {
        sim->dead_end = return_address;
        return false;
    }
    if (callee.is_probe)
        run_probe(&sim->state);
    if (!callee.knows_popped && analysis->request->convention->callees_pop) {
        usp_state_move_sp(&sim->state,
                          usp_guess_popped(analysis, return_address, &sim->pushes, &sim->guesses));
    } else {
        usp_state_move_sp(&sim->state, callee.popped);
        sim->pushes.argument_size = 0;
    }
    forget_volatile_registers(sim);
    sim->latest_calls[sim->call_count++ % USP_COUNT_OF(sim->latest_calls)] =
        (usp_passed_call){usp_state_sp(&sim->state), call->is_direct, is_proven};
    sim->unproven_calls += !is_proven;
    sim->crosses_cut |= is_cut_off;
    sim->doubts += is_cut_off || callee.returning == USP_RETURNS_HARDLY;
    return true;
}

bool usp_simulation_follow(usp_simulation *sim, const usp_paths *paths) {
    uint16_t blocks[USP_MAX_BLOCKS];
    size_t count = usp_paths_list(paths, blocks);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = 0;
        usp_instruction last;
        if (!run_listed_block(sim, paths, blocks + i, count - i, &address, &last))
            return false;
        if (i + 1 == count)
            break;
        usp_edge edge = paths->blocks[blocks[i + 1]].edge;
        if (last.flow == USP_FLOW_CALL && !usp_simulation_call(sim, &last, address + last.size)) {
            if (edge != USP_EDGE_SUPPOSED) /* a landing pad is reached without a return */
                return false;
            sim->dead_end = 0;
        }
        sim->doubts += edge == USP_EDGE_SUPPOSED;
    }
    return true;
}
