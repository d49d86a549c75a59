/* Analysis from the pc onwards. A path ends at a return, at a tail call, or at a call for which a
 * table has the rule. The registers are then the caller's, in terms of those at the pc. */
#include "unwind/analysis/finding.h"
#include "unwind/analysis/lead_in.h"

enum {
    MAX_PATHS_TRIED = 12,
    REGISTER_ARGUMENTS = 4, /* on ARM */
};

typedef struct forward {
    usp_analysis *analysis;
    usp_simulation first; /* the state at the pc */
    usp_simulation sim;
    usp_paths paths;
    bool is_after_indirect_call;
    bool lacks_arguments; /* the call in progress pops some, and only its callee knows how many */
    usp_rule table_rule;  /* for the call that ends the path */

    /* Whether an epilogue leads to the pc is costly to find, and seldom matters in the end. */
    bool is_after_epilogue;
    bool has_doubted_jump; /* one that `is_after_epilogue` would show to be a tail call */
} forward;

/* From the caller's registers to a rule. */

static bool is_in_registers(const usp_arch *arch, usp_value value) {
    return value.base < arch->register_count && value.base != arch->pc;
}

/* `cfa` is the value that the rule's CFA has. */
static usp_location location_of(const usp_arch *arch, usp_value value, usp_value cfa) {
    usp_value source = usp_value_source(value);
    int64_t distance = 0;
    if (usp_value_distance(source, cfa, &distance) && distance == (int32_t)distance)
        return usp_location_saved(USP_BASE_CFA, (int32_t)distance);
    if (!is_in_registers(arch, value))
        return usp_location_undefined();
    if (value.loads == 0)
        return usp_location_value(value.base, value.offsets[0]);
    if (usp_value_is_known(source) && source.loads == 0)
        return usp_location_saved(source.base, source.offsets[0]);
    return usp_location_undefined();
}

/* `cfa` receives the value that the rule's CFA has. */
static bool init_rule(const usp_state *state, usp_rule *rule, usp_value *cfa) {
    const usp_arch *arch = state->arch;
    usp_value sp = usp_state_sp(state);
    bool is_raised = sp.base == state->raised_name && usp_value_is_known(sp) && sp.loads == 0;
    *cfa = sp.loads || is_raised ? usp_value_plus(sp, -(int64_t)usp_value_offset(sp)) : sp;
    usp_rule_init(rule, location_of(arch, is_raised ? state->raised_by : *cfa,
                                    usp_value_of(USP_VALUE_UNKNOWN)));
    rule->flags = is_raised ? USP_RULE_CFA_IS_SIZE : 0;
    if (!usp_value_equals(sp, *cfa))
        usp_rule_set(rule, arch->sp, usp_location_value(USP_BASE_CFA, usp_value_offset(sp)));
    return rule->cfa.kind != USP_LOCATION_UNDEFINED;
}

/* Whether the path itself saved the register and then restored it, through different base
 * registers, so that the two slots look like different words. Spills look like saves too, but lie
 * in the frame that was there at the pc. */
static bool is_saved_on_path(const usp_simulation *sim, unsigned reg, usp_value value) {
    const usp_state *state = &sim->state;
    const usp_arch *arch = state->arch;
    bool is_past_probe_loop = value.base != arch->hot[0] && value.base != arch->hot[1];
    return (is_past_probe_loop ? state->stored : state->pushed) >> reg & 1 && value.loads == 1 &&
           value.base != arch->sp && !sim->analysis->request->convention->pushes_arguments;
}

static bool make_rule(const usp_simulation *sim, usp_rule *rule) {
    const usp_state *state = &sim->state;
    const usp_arch *arch = state->arch;
    usp_value cfa;
    if (!init_rule(state, rule, &cfa))
        return false;
    for (uint64_t left = sim->analysis->request->convention->preserved; left; left &= left - 1) {
        unsigned reg = usp_lowest_bit(left);
        if (usp_value_is_first(state->registers[reg], reg) ||
            is_saved_on_path(sim, reg, state->registers[reg]))
            continue;
        usp_location location = location_of(arch, state->registers[reg], cfa);
        if (sim->guesses.count && location.base == arch->sp)
            location = usp_location_undefined();
        usp_rule_set(rule, reg, location);
    }
    usp_location pc = location_of(arch, state->registers[arch->pc], cfa);
    if (is_saved_on_path(sim, arch->link, state->registers[arch->pc]))
        pc = usp_location_value(arch->link, 0);
    usp_rule_set(rule, arch->pc, pc);
    return pc.kind == USP_LOCATION_SAVED || (pc.kind == USP_LOCATION_VALUE && pc.offset == 0);
}

/* Checks on the result. */

/* A helper may return with sp anywhere. Where we cannot tell, its caller gets the sp of the call.
 */
static void settle_sp_of_helper(usp_state *state) {
    const usp_arch *arch = state->arch;
    usp_value pc = state->registers[arch->pc];
    unsigned base = usp_state_sp(state).base;
    if (base < USP_VALUE_CONSTANT || base == state->raised_name)
        return;
    usp_value slot = pc.loads ? usp_value_source(pc) : usp_value_of(arch->sp);
    if (slot.loads == 0 && slot.base != arch->fp && arch->link == USP_NO_REGISTER)
        state->registers[arch->sp] = usp_value_plus(slot, pc.loads ? arch->word_size : 0);
}

static bool has_possible_frame(const usp_simulation *sim, bool returns, usp_rule *rule) {
    const usp_arch *arch = sim->state.arch;
    usp_location pc = rule->registers[arch->pc];
    if (!usp_analysis_is_sp_based(sim->analysis, rule))
        return true;
    if (pc.kind == USP_LOCATION_SAVED && pc.base == USP_BASE_CFA &&
        (int64_t)pc.offset + rule->cfa.offset < 0 && !sim->guesses.count)
        return false;
    if (rule->cfa.offset > 0 || (rule->cfa.offset == 0 && pc.kind == USP_LOCATION_VALUE))
        return true;
    if (sim->guesses.count)
        return true;
    rule->flags |= USP_RULE_BUILDS_CALLERS_FRAME;
    return returns && sim->call_count == 0 && sim->analysis->request->is_exact;
}

/* A path that runs from a call into another function finds that one's return address just where
 * the call left sp, and on x86_64 finds that the call was misaligned. Compilers misalign only
 * calls to code that they can see. */
static void check_calls(const usp_simulation *sim, usp_finding *finding) {
    const usp_arch *arch = sim->state.arch;
    unsigned alignment = sim->analysis->request->convention->call_alignment;
    for (size_t i = 0; i < usp_min(sim->call_count, USP_COUNT_OF(sim->latest_calls)); i++) {
        const usp_passed_call *call = &sim->latest_calls[i];
        int64_t size = 0;
        if (!usp_value_distance(usp_state_sp(&sim->state), call->sp, &size))
            continue;
        bool is_misaligned = alignment && size % alignment != 0;
        bool is_empty = size <= (arch->link == USP_NO_REGISTER ? arch->word_size : 0);
        if (is_misaligned || (is_empty && !call->is_proven)) {
            bool is_absurd = is_misaligned && (sim->doubts || !call->is_direct);
            finding->trust =
                is_absurd ? USP_TRUST_NONE : usp_trust_at_most(finding->trust, USP_TRUST_WEAK);
        }
    }
}

/* The ends of paths. */

static void return_at_once(usp_state *state) {
    const usp_arch *arch = state->arch;
    if (arch->link != USP_NO_REGISTER) {
        state->registers[arch->pc] = state->registers[arch->link];
        return;
    }
    state->registers[arch->pc] = usp_state_load(state, usp_state_sp(state));
    usp_state_move_sp(state, arch->word_size);
}

static bool follows_epilogue(usp_analysis *analysis) {
    const usp_analysis_request *request = analysis->request;
    usp_lead_in lead_in;
    return request->entry.end && !request->convention->pushes_arguments &&
           usp_analysis_read_lead_in(
               analysis, request->entry.start | (request->pc & request->arch->thumb_bit),
               request->pc, &lead_in) &&
           lead_in.removes_frame;
}

/* A jump is a tail call if the frame is gone, which only an epilogue before it shows. Returns the
 * most that the result can be trusted. */
static usp_trust leave_by_jump(forward *f) {
    usp_state *state = &f->sim.state;
    const usp_arch *arch = state->arch;
    const usp_instruction *jump = &f->paths.last_instruction;
    usp_state_forget(state, usp_bit(arch->pc));
    usp_state_execute(state, jump);
    usp_value target = state->registers[arch->pc];
    if (target.base == USP_VALUE_SUM)
        return USP_TRUST_NONE;
    /* Old Thumb code pops its return address into any register, and then its spilled arguments. */
    int64_t depth = 0;
    if (arch->thumb_bit && !usp_value_is_known(state->registers[arch->link]) &&
        usp_value_distance(usp_state_sp(state), usp_value_source(target), &depth) && depth > 0 &&
        depth <= (1 + REGISTER_ARGUMENTS) * arch->word_size)
        return USP_TRUST_LIKELY;

    int64_t rise = 0;
    bool has_epilogue =
        !usp_value_distance(usp_state_sp(state), usp_value_of(arch->sp), &rise) || rise > 0;
    bool goes_through_stub = !jump->is_direct && target.base == USP_VALUE_UNKNOWN;
    return_at_once(state);
    if (has_epilogue)
        return jump->is_direct || target.base == USP_VALUE_ENTRY ? USP_TRUST_LIKELY
                                                                 : USP_TRUST_CERTAIN;
    bool is_tail_call =
        goes_through_stub || f->is_after_epilogue ||
        (!jump->is_direct && usp_analysis_follows_restores(f->analysis, f->paths.last_address));
    f->has_doubted_jump |= !is_tail_call;
    return is_tail_call ? USP_TRUST_LIKELY : USP_TRUST_WEAK;
}

static usp_value value_at(const usp_state *state, usp_location location, usp_value cfa) {
    bool is_plain = location.kind == USP_LOCATION_VALUE || location.kind == USP_LOCATION_SAVED;
    if (!is_plain || location.base == USP_NO_REGISTER)
        return usp_value_of(USP_VALUE_UNKNOWN);
    usp_value base = location.base == USP_BASE_CFA ? cfa : state->registers[location.base];
    usp_value value = usp_value_plus(base, location.offset);
    return location.kind == USP_LOCATION_SAVED ? usp_state_load(state, value) : value;
}

static void leave_by_rule(usp_state *state, const usp_rule *rule) {
    usp_value cfa = value_at(state, rule->cfa, usp_value_of(USP_VALUE_UNKNOWN));
    usp_value restored[USP_RULE_REGISTERS];
    for (uint64_t left = rule->described; left; left &= left - 1)
        restored[usp_lowest_bit(left)] =
            value_at(state, rule->registers[usp_lowest_bit(left)], cfa);
    state->registers[state->arch->sp] = cfa;
    for (uint64_t left = rule->described; left; left &= left - 1)
        state->registers[usp_lowest_bit(left)] = restored[usp_lowest_bit(left)];
}

static bool ends_at_described_call(forward *f) {
    const usp_analysis_request *request = f->analysis->request;
    const usp_instruction *call = &f->paths.last_instruction;
    const usp_rule *rule = &f->table_rule;
    if (!usp_analysis_describe_call(f->analysis, f->paths.last_address + call->size,
                                    &f->table_rule) ||
        rule->flags || rule->registers[request->arch->pc].kind != USP_LOCATION_SAVED)
        return false;
    /* Calls to these come before the frame is whole. */
    usp_callee callee = usp_analysis_callee(f->analysis, call);
    return !callee.is_helper && !callee.is_probe;
}

static void evaluate(forward *f, usp_path_end end, usp_finding *finding) {
    usp_simulation *sim = &f->sim;
    finding->trust = USP_TRUST_NONE;
    finding->returns = end == USP_PATH_RETURN;
    *sim = f->first;
    if (!usp_simulation_follow(sim, &f->paths))
        return;
    usp_trust most = USP_TRUST_CERTAIN;
    if (end == USP_PATH_RETURN)
        usp_state_execute(&sim->state, &f->paths.last_instruction);
    else if (end == USP_PATH_CALL)
        leave_by_rule(&sim->state, &f->table_rule);
    else
        most = leave_by_jump(f);
    if (finding->returns && sim->call_count == 0)
        settle_sp_of_helper(&sim->state);
    if (most == USP_TRUST_NONE || !make_rule(sim, &finding->rule) ||
        !has_possible_frame(sim, finding->returns, &finding->rule))
        return;
    if (f->lacks_arguments && usp_analysis_is_sp_based(f->analysis, &finding->rule))
        finding->rule.flags |= USP_RULE_AFTER_PARAMETERS;
    finding->rule.parameter_size = f->paths.last_instruction.popped;
    usp_finding_weigh(finding, sim);
    if (sim->guesses.count) /* a wrong guess makes the pops miss what the path pushed */
        finding->saved = sim->popped_registers & ~sim->state.stored &
                         f->analysis->request->convention->preserved;
    finding->trust = usp_trust_at_most(finding->trust, most);
    check_calls(sim, finding);
}

/* The search. */

/* At a return address, the path starts with what is left of the call. False if it never returns. */
static bool start(forward *f, usp_pushes pushes) {
    const usp_analysis_request *request = f->analysis->request;
    usp_simulation_init(&f->first, f->analysis);
    f->first.pushes = pushes;
    f->is_after_indirect_call = false;
    f->lacks_arguments = false;
    if (request->is_exact)
        return true;
    usp_instruction call;
    if (!usp_decode_call_before(request->arch, request->code, request->pc, &call))
        return false;
    f->is_after_indirect_call = !call.is_direct;
    if (usp_callee_shows_result(usp_analysis_callee(f->analysis, &call))) {
        usp_state_forget(&f->first.state, usp_bit(request->arch->link));
        return true;
    }
    if (!usp_simulation_call(&f->first, &call, request->pc))
        return false;
    f->lacks_arguments = f->first.guesses.count && f->first.guesses.corrections[0] == 0 &&
                         !usp_caller_removes_arguments(f->analysis, request->pc);
    return true;
}

/* The cases of a switch usually follow its jump. */
static void suppose_case_follows(usp_paths *paths) {
    usp_paths_suppose(paths, paths->last, paths->last_address + paths->last_instruction.size);
}

/* Tells a tail call through an array of functions from a switch. The array is filled at run time or
 * leads far away, so no cases are found, and the frame is gone before the jump. */
static bool jumps_through_array_of_functions(forward *f) {
    return f->paths.last_instruction.target && !f->paths.has_found_cases &&
           usp_analysis_follows_restores(f->analysis, f->paths.last_address);
}

static void set_to_root(const usp_analysis *analysis, usp_finding *finding) {
    *finding = (usp_finding){.trust = USP_TRUST_CERTAIN};
    usp_rule_init_root(&finding->rule, analysis->arch);
}

/* True if no path that ends in a jump could have given a better finding. */
static bool search(forward *f, usp_pushes pushes, usp_finding *finding) {
    usp_analysis *analysis = f->analysis;
    finding->trust = USP_TRUST_NONE;
    finding->returns = false;
    finding->rests_on_guesses = false;
    if (!start(f, pushes))
        return true;
    usp_paths_init(&f->paths, analysis, analysis->request->pc, false, USP_MAX_BLOCKS);
    for (size_t tried = 0; tried < MAX_PATHS_TRIED;) {
        usp_path_end end = usp_paths_next(&f->paths);
        if (end == USP_PATH_NONE)
            return false;
        if (end == USP_PATH_SWITCH && jumps_through_array_of_functions(f))
            end = USP_PATH_INDIRECT_JUMP;
        if (end == USP_PATH_SWITCH && !f->paths.last_instruction.target)
            suppose_case_follows(&f->paths);
        /* Code that calls a function through a pointer, and then ends the thread, is the thread's
         * root. */
        if (end == USP_PATH_THREAD_EXIT && f->is_after_indirect_call && f->paths.last == 0) {
            set_to_root(analysis, finding);
            return true;
        }
        if (end == USP_PATH_THREAD_EXIT || end == USP_PATH_SWITCH ||
            (end == USP_PATH_CALL && !ends_at_described_call(f)))
            continue;
        usp_finding found;
        evaluate(f, end, &found);
        if (end == USP_PATH_INDIRECT_JUMP && found.trust == USP_TRUST_NONE)
            suppose_case_follows(&f->paths);
        bool is_jump = end == USP_PATH_JUMP_AWAY || end == USP_PATH_INDIRECT_JUMP;
        if (found.trust > finding->trust ||
            (found.trust == finding->trust && found.trust == USP_TRUST_LIKELY && !is_jump))
            *finding = found;
        if (found.trust == USP_TRUST_CERTAIN || (found.trust == USP_TRUST_LIKELY && !is_jump))
            return true;
        if (usp_simulation_note_dead_end(&f->sim))
            usp_paths_init(&f->paths, analysis, analysis->request->pc, false, USP_MAX_BLOCKS);
        else
            tried++;
    }
    return false;
}

void usp_analyse_forward(usp_analysis *analysis, usp_pushes pushes, usp_finding *finding) {
    forward f;
    f.analysis = analysis;
    f.is_after_epilogue = f.has_doubted_jump = false;
    usp_analysis before = *analysis;
    if (search(&f, pushes, finding) || !f.has_doubted_jump || !follows_epilogue(analysis))
        return;
    before.work = analysis->work;
    *analysis = before;
    f.is_after_epilogue = true;
    search(&f, pushes, finding);
}
