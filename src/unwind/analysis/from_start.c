/* Analysis from a function's start to the pc. It yields the registers and the stack in terms of
 * those at the start; the rule says the opposite, so it must find where each first value went. */
#include "unwind/analysis/finding.h"
#include "unwind/analysis/lead_in.h"

enum {
    BLOCKS_IN_RESERVE = 64, /* for going on from a supposed block */
    NO_BLOCK = UINT16_MAX,
};

/* From the state at the pc to a rule. */

static const usp_slot *slot_holding(const usp_state *state, usp_value value) {
    for (size_t i = 0; i < state->slot_count; i++)
        if (usp_value_equals(state->slots[i].contents, value))
            return &state->slots[i];
    return NULL;
}

/* A frame pointer points at the slot where it is saved, or on ARM at the return address beside that
 * slot. Any other register may point into the frame on this path only. */
static bool is_frame_pointer(const usp_state *state, unsigned reg) {
    if (reg == USP_NO_REGISTER || !slot_holding(state, usp_value_of(reg)))
        return false;
    usp_value pointee = usp_state_load(state, state->registers[reg]);
    return usp_value_is_first(pointee, reg) || usp_value_is_first(pointee, state->arch->link);
}

static bool is_offset_from(const usp_state *state, unsigned reg, usp_value value,
                           usp_location *location) {
    int64_t distance = 0;
    if (!usp_value_distance(value, state->registers[reg], &distance) ||
        distance != (int32_t)distance)
        return false;
    *location = usp_location_value(reg, (int32_t)distance);
    return true;
}

/* A value as a register plus an offset. A frame pointer outlasts alloca, so it comes first. */
static usp_location express(const usp_state *state, usp_value value) {
    const usp_arch *arch = state->arch;
    usp_location location = usp_location_undefined();
    for (size_t i = 0; i < USP_HOT_REGISTERS; i++)
        if (is_frame_pointer(state, arch->hot[i]) &&
            is_offset_from(state, arch->hot[i], value, &location))
            return location;
    if (is_offset_from(state, arch->sp, value, &location) ||
        is_offset_from(state, arch->fp, value, &location))
        return location;
    for (unsigned reg = 0; reg < arch->register_count; reg++)
        if (is_offset_from(state, reg, value, &location))
            break;
    return location;
}

static usp_location saved_at(const usp_state *state, usp_value address, usp_value cfa) {
    int64_t distance = 0;
    if (usp_value_distance(address, cfa, &distance) && distance == (int32_t)distance)
        return usp_location_saved(USP_BASE_CFA, (int32_t)distance);
    usp_location location = express(state, address);
    if (location.kind == USP_LOCATION_VALUE)
        location.kind = USP_LOCATION_SAVED;
    return location;
}

/* Finds where the value that `reg` had at the start is at the pc. A slot is preferred, since
 * another path may have overwritten the register, but none the slot. */
static usp_location find_first_value(const usp_state *state, unsigned reg, usp_value cfa) {
    const usp_slot *slot = slot_holding(state, usp_value_of(reg));
    if (slot)
        return saved_at(state, slot->address, cfa);
    if (usp_value_is_first(state->registers[reg], reg))
        return usp_location_value(reg, 0);
    return express(state, usp_value_of(reg));
}

static usp_value first_cfa(const usp_arch *arch) {
    return usp_value_plus(usp_value_of(arch->sp),
                          arch->link == USP_NO_REGISTER ? arch->word_size : 0);
}

static bool make_rule(const usp_simulation *sim, usp_rule *rule) {
    const usp_state *state = &sim->state;
    const usp_arch *arch = state->arch;
    bool has_link = arch->link != USP_NO_REGISTER;
    usp_value cfa = first_cfa(arch);
    usp_rule_init(rule, express(state, cfa));
    const usp_slot *kept = slot_holding(state, cfa); /* as GCC does when it realigns */
    if (kept && rule->cfa.base != arch->sp && !is_frame_pointer(state, rule->cfa.base))
        rule->cfa = saved_at(state, kept->address, usp_value_of(USP_VALUE_UNKNOWN));

    for (uint64_t left = sim->analysis->request->convention->preserved; left; left &= left - 1) {
        unsigned reg = usp_lowest_bit(left);
        usp_location location = find_first_value(state, reg, cfa);
        if (!usp_location_is(location, USP_LOCATION_VALUE, reg) || location.offset != 0)
            usp_rule_set(rule, reg, location);
    }
    usp_location pc = has_link ? find_first_value(state, arch->link, cfa)
                               : usp_location_saved(USP_BASE_CFA, -arch->word_size);
    usp_rule_set(rule, arch->pc, pc);
    bool is_above_sp = !usp_analysis_is_sp_based(sim->analysis, rule) || sim->guesses.count ||
                       rule->cfa.offset >= (has_link ? 0 : arch->word_size);
    return rule->cfa.kind != USP_LOCATION_UNDEFINED && pc.kind != USP_LOCATION_UNDEFINED &&
           is_above_sp;
}

/* The search. */

/* The block to suppose that the pc is reached from, when no branch leads there. The cases of a
 * switch have the frame of its jump, and landing pads that of a call. Nearly every function makes a
 * call, so a call counts only if the pc is known to be in this function. */
typedef struct dispatch {
    uint16_t block;
    bool is_switch;
} dispatch;

static bool jumps_with_frame(const usp_paths *paths) {
    usp_simulation sim;
    usp_simulation_init(&sim, paths->analysis);
    return usp_simulation_follow(&sim, paths) &&
           !usp_value_is_first(usp_state_sp(&sim.state), sim.state.arch->sp);
}

static void note_dispatch(const usp_paths *paths, usp_path_end end, usp_code_range function,
                          dispatch *best) {
    uint64_t limit = function.end ? function.end : paths->analysis->request->pc;
    if (paths->last_address < function.start || paths->last_address >= limit)
        return;
    bool has_unseen_cases = function.end || paths->last_instruction.target == 0;
    bool is_switch = (end == USP_PATH_SWITCH && has_unseen_cases) ||
                     (end == USP_PATH_INDIRECT_JUMP && !best->is_switch && jumps_with_frame(paths));
    if (is_switch && !best->is_switch)
        *best = (dispatch){paths->last, true};
    else if (end == USP_PATH_CALL && best->block == NO_BLOCK && function.end)
        best->block = paths->last;
}

static bool search(usp_paths *paths, usp_code_range function, dispatch *best) {
    for (;;) {
        usp_path_end end = usp_paths_next(paths);
        if (end == USP_PATH_NONE || end == USP_PATH_GOAL)
            return end == USP_PATH_GOAL;
        note_dispatch(paths, end, function, best);
    }
}

static bool find_path(usp_paths *paths, uint64_t start, uint64_t end) {
    usp_analysis *analysis = paths->analysis;
    usp_code_range function = {start & ~(uint64_t)analysis->arch->thumb_bit, end};
    dispatch best = {.block = NO_BLOCK};
    if (search(paths, function, &best))
        return true;
    uint64_t nearest = start;
    for (size_t i = 0; i < paths->block_count; i++)
        if (paths->blocks[i].start < analysis->request->pc)
            nearest = usp_max(nearest, paths->blocks[i].start);
    usp_lead_in lead_in;
    if (best.block == NO_BLOCK ||
        !usp_analysis_read_lead_in(analysis, nearest, analysis->request->pc, &lead_in))
        return false;
    usp_paths_suppose(paths, best.block, lead_in.start);
    return search(paths, function, &best);
}

static bool finish_call(usp_simulation *sim, const usp_instruction *call) {
    const usp_analysis_request *request = sim->analysis->request;
    if (usp_callee_shows_result(usp_analysis_callee(sim->analysis, call)))
        return usp_simulation_call(sim, call, request->pc);
    usp_state_forget(&sim->state, ~request->convention->preserved & ~usp_bit(request->arch->sp));
    return true;
}

static uint64_t pointers_into_frame(const usp_state *state) {
    uint64_t pointers = 0;
    for (unsigned reg = 0; reg < state->arch->register_count; reg++) {
        usp_value value = state->registers[reg];
        bool is_from_renamed_sp = value.base >= USP_VALUE_FIRST_NAMED && usp_value_is_known(value);
        if (value.base == state->arch->sp || is_from_renamed_sp)
            pointers |= usp_bit(reg);
    }
    return pointers;
}

static bool has_stored_sp(const usp_state *state) {
    for (size_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].contents.base == state->arch->sp && !state->slots[i].contents.loads)
            return true;
    return false;
}

void usp_analyse_from_start(usp_analysis *analysis, uint64_t start, uint64_t end,
                            usp_finding *finding) {
    usp_paths paths;
    usp_simulation sim;
    finding->trust = USP_TRUST_NONE;
    finding->returns = false;
    for (bool is_followed = false; !is_followed;) {
        usp_paths_init(&paths, analysis, start, true, USP_MAX_BLOCKS - BLOCKS_IN_RESERVE);
        if (!find_path(&paths, start, end))
            return;
        usp_simulation_init(&sim, analysis);
        sim.pushes.unsaved = analysis->request->convention->preserved;
        is_followed = usp_simulation_follow(&sim, &paths);
        if (!is_followed && !usp_simulation_note_dead_end(&sim))
            return;
    }
    if (!analysis->request->is_exact && !finish_call(&sim, &paths.last_instruction))
        return;
    if (!usp_value_distance(first_cfa(analysis->arch), usp_state_sp(&sim.state),
                            &finding->frame_size))
        finding->frame_size = -1;
    finding->pointers_into_frame = pointers_into_frame(&sim.state);
    finding->has_stored_sp = has_stored_sp(&sim.state);
    if (make_rule(&sim, &finding->rule))
        usp_finding_weigh(finding, &sim);
}
