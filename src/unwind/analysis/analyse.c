/* Chooses between the two directions of analysis, and lets each check the other. */
#include "unwind/analysis/analyse.h"

#include "unwind/analysis/finding.h"

enum {
    LONGEST_SEARCH_BACK = 16384, /* bytes in which to look for a start that nothing names */
    MAX_CALLED_STARTS = 3,
    MAX_LIKELY_STARTS = 3,
    MAX_POSSIBLE_STARTS = 16,
    LONGEST_HELPER = 96,
    ENTRY_STUB_SIZE = 256,
    ENTRY_STUB_BLOCKS = 16,
};

/* Whether the finding from the function's start (`behind`) and the one from the pc onwards
 * (`ahead`) show the same frame. Corrects the guesses in `behind` if that makes them agree. */
static bool agree(const usp_analysis *analysis, usp_finding *behind, const usp_finding *ahead) {
    if (ahead->trust == USP_TRUST_NONE || (ahead->saved & ~behind->saved))
        return false;
    usp_location *cfa = &behind->rule.cfa;
    if (!usp_analysis_is_sp_based(analysis, &ahead->rule))
        return cfa->base == ahead->rule.cfa.base
                   ? cfa->kind == ahead->rule.cfa.kind && cfa->offset == ahead->rule.cfa.offset
                   : !usp_analysis_is_sp_based(analysis, &behind->rule);
    int32_t popped_more = 0;
    if (behind->frame_size < 0 ||
        !usp_guesses_balance(&behind->guesses, &ahead->guesses,
                             behind->frame_size - ahead->rule.cfa.offset, &popped_more))
        return false;
    return !usp_analysis_is_sp_based(analysis, &behind->rule) ||
           !__builtin_sub_overflow(cfa->offset, popped_more, &cfa->offset);
}

static bool is_better(const usp_finding *a, const usp_finding *b) {
    if (a->trust != b->trust)
        return a->trust > b->trust;
    if (a->rests_on_guesses != b->rests_on_guesses)
        return !a->rests_on_guesses;
    return a->risk <= b->risk;
}

/* How sure we are that a function starts somewhere. */
typedef enum start_kind {
    START_POSSIBLE,
    START_LIKELY,
    START_CALLED, /* surely a start, but perhaps that of an earlier function */
    START_KNOWN,
} start_kind;

/* A path that passes a call and loses the caller's registers has probably left its function. */
static bool has_strayed(const usp_finding *ahead) {
    return ahead->trust == USP_TRUST_LIKELY && ahead->loses_registers;
}

/* Whether the way from an address to a return shows that there is a frame already. */
static bool is_within_function(usp_analysis *analysis, uint64_t address) {
    const usp_arch *arch = analysis->arch;
    usp_analysis_request request = *analysis->request;
    request.pc = address;
    request.is_exact = true;
    usp_analysis inner = *analysis;
    inner.request = &request;
    usp_finding ahead;
    usp_analyse_forward(&inner, (usp_pushes){.unsaved = request.convention->preserved}, &ahead);
    analysis->work = inner.work;
    if (ahead.trust < USP_TRUST_LIKELY || has_strayed(&ahead))
        return false;
    usp_rule leaf;
    usp_rule_init_leaf(&leaf, arch);
    return (ahead.saved & ~usp_bit(arch->pc)) || ahead.rule.cfa.base != arch->sp ||
           (ahead.rule.cfa.offset != leaf.cfa.offset && !ahead.rests_on_guesses);
}

static bool has_built_frame(const usp_analysis *analysis, const usp_finding *behind) {
    const usp_arch *arch = analysis->arch;
    return (behind->saved & ~usp_bit(arch->pc)) ||
           (!analysis->request->convention->pushes_arguments &&
            behind->frame_size > arch->word_size);
}

/* Whether the way ahead returns through a frame pointer that this function has saved but never set,
 * which makes that return another function's. */
static bool refutes_frame_pointer(const usp_finding *behind, const usp_finding *ahead) {
    if (ahead->trust != USP_TRUST_LIKELY || behind->trust < USP_TRUST_LIKELY)
        return false;
    unsigned base = ahead->rule.cfa.base;
    return base < USP_RULE_REGISTERS && (behind->saved & ~behind->pointers_into_frame) >> base & 1;
}

/* Whether to believe the finding from a start although the way ahead does not bear it out. */
static bool outweighs(usp_analysis *analysis, uint64_t start, start_kind kind,
                      const usp_finding *behind, const usp_finding *ahead) {
    bool is_ahead_unfounded = !ahead->trust || (ahead->trust == USP_TRUST_WEAK && !ahead->returns);
    /* A guess that pops too much takes saved registers off the stack with the arguments. */
    if (behind->rests_on_guesses && ahead->trust >= USP_TRUST_LIKELY &&
        (ahead->saved & ~behind->saved))
        return false;
    if (kind == START_KNOWN)
        return is_ahead_unfounded || is_better(behind, ahead);
    /* The path may have passed a call that never returns, into a function that is never called
     * directly. */
    if (kind == START_CALLED)
        return is_ahead_unfounded ||
               (is_better(behind, ahead) && (behind->trust > ahead->trust || !ahead->returns));
    /* Code in the middle of a function looks like the start of one that saves nothing. */
    if (!(behind->saved >> analysis->arch->pc & 1) ||
        (kind == START_POSSIBLE && !has_built_frame(analysis, behind)))
        return false;
    if (kind == START_LIKELY && refutes_frame_pointer(behind, ahead))
        return true;
    bool is_stronger = behind->trust > ahead->trust;
    if (kind == START_POSSIBLE)
        is_stronger = is_ahead_unfounded;
    else if (behind->trust == ahead->trust)
        is_stronger = ahead->trust == USP_TRUST_WEAK ||
                      (has_strayed(ahead) && !behind->loses_registers) ||
                      (ahead->rests_on_guesses && !(ahead->saved & ~behind->saved) &&
                       is_better(behind, ahead));
    return is_stronger && !is_within_function(analysis, start);
}

/* A prologue that realigns stores the old sp, and may leave it in a register, which other paths
 * overwrite. The way ahead shows where the function itself looks for it. */
static bool rests_on_scratch_register(const usp_analysis *analysis, const usp_finding *behind,
                                      const usp_finding *ahead) {
    unsigned base = behind->rule.cfa.base;
    uint64_t lasting = analysis->request->convention->preserved | usp_bit(analysis->arch->sp);
    return behind->has_stored_sp && ahead->trust == USP_TRUST_CERTAIN &&
           ahead->rule.cfa.base != base && base < USP_RULE_REGISTERS && !(lasting >> base & 1);
}

typedef struct choice {
    usp_analysis *analysis;
    usp_finding ahead;
    usp_finding best;
    bool has_start;    /* `best` came from analysing from `start` */
    bool is_borne_out; /* by both directions, or by a sure start and no guess */
    uint64_t start;
} choice;

/* True if no other start need be tried. A start that nothing confirms may be the head of a loop, so
 * it gives way to an earlier start that leads to the pc as plainly. */
static bool try_start(choice *c, usp_code_range function, start_kind kind) {
    usp_analysis *analysis = c->analysis;
    const usp_analysis_request *request = analysis->request;
    uint64_t start = function.start | (request->pc & request->arch->thumb_bit);
    usp_finding behind;
    usp_analyse_from_start(analysis, start, function.end, &behind);
    if (behind.trust == USP_TRUST_NONE || (behind.crosses_cut && function.end == 0) ||
        (c->has_start && behind.trust < USP_TRUST_LIKELY))
        return c->has_start;
    if (rests_on_scratch_register(analysis, &behind, &c->ahead))
        return true;
    if (kind < START_CALLED)
        behind.trust = usp_trust_at_most(behind.trust, USP_TRUST_LIKELY);
    usp_finding ahead = c->ahead;
    if (ahead.trust && ahead.rests_on_guesses)
        usp_analyse_forward(analysis, behind.pushes, &ahead);
    bool is_confirmed = agree(analysis, &behind, &ahead);
    if (!is_confirmed && !outweighs(analysis, start, kind, &behind, &ahead))
        return kind == START_KNOWN || c->has_start;
    if (kind == START_POSSIBLE)
        behind.trust = is_confirmed ? ahead.trust : USP_TRUST_WEAK;
    else if (is_confirmed)
        behind.trust = behind.trust == USP_TRUST_CERTAIN || ahead.trust == USP_TRUST_CERTAIN
                           ? USP_TRUST_CERTAIN
                           : USP_TRUST_LIKELY;
    behind.rule.parameter_size = ahead.trust ? ahead.rule.parameter_size : 0;
    c->best = behind;
    c->has_start = true;
    c->start = start;
    c->is_borne_out = behind.trust >= USP_TRUST_LIKELY &&
                      (is_confirmed || (kind >= START_CALLED && !behind.rests_on_guesses));
    return is_confirmed || kind != START_LIKELY;
}

/* Tries as starts the places whose code has this likeness to a function's entry, from the pc back
 * to `*lowest`. Raises `*lowest` to the nearest place that was tried without settling the
 * choice. */
static bool try_starts_like(choice *c, usp_likeness likeness, uint64_t *lowest) {
    const usp_analysis_request *request = c->analysis->request;
    const usp_arch *arch = request->arch;
    bool is_likely = likeness == USP_LIKE_ENTRY;
    uint64_t thumb = request->pc & arch->thumb_bit;
    uint64_t pc = request->pc - thumb;
    uint64_t limit = usp_max(*lowest, pc - usp_min(pc, LONGEST_SEARCH_BACK));
    size_t left = is_likely ? MAX_LIKELY_STARTS : MAX_POSSIBLE_STARTS;
    for (uint64_t start = pc + (request->is_exact ? arch->smallest_instruction : 0);
         start > limit && start - limit >= arch->smallest_instruction && left;) {
        start -= arch->smallest_instruction;
        c->analysis->work++;
        if (arch->test_entry(request->code, start | thumb) != likeness)
            continue;
        if (try_start(c, (usp_code_range){start, 0}, is_likely ? START_LIKELY : START_POSSIBLE))
            return true;
        *lowest = usp_max(*lowest, start);
        left--;
    }
    return c->has_start;
}

/* Tries the targets of direct calls as starts. The nearest target may not start the pc's function:
 * MSVC calls a `finally` block, and places the block within its function. */
static bool try_called_starts(choice *c, uint64_t lowest, uint64_t address) {
    lowest = usp_max(lowest, address - usp_min(address, LONGEST_SEARCH_BACK));
    for (size_t tried = 0; tried < MAX_CALLED_STARTS; tried++) {
        uint64_t start = usp_analysis_find_called(c->analysis, lowest, address);
        if (start == 0)
            return false;
        /* In a helper that removes its caller's frame, only the way ahead gives the rule. */
        if (c->ahead.trust == USP_TRUST_CERTAIN &&
            usp_callee_shows_result(usp_analysis_survey(c->analysis, start)))
            return true;
        if (try_start(c, (usp_code_range){start, 0}, START_CALLED))
            return true;
        address = start - 1;
    }
    return false;
}

/* MSVC jumps to a function that never returns without first removing its own frame, as `operator
 * new` does. Code that nothing calls is then the rest of the function that jumps to it. */
static void try_start_of_jumper(choice *c) {
    usp_analysis *analysis = c->analysis;
    uint64_t target = c->start;
    if (!analysis->request->find_called || analysis->request->entry.end ||
        usp_analysis_is_called(analysis, target))
        return;
    uint64_t lowest = target - usp_min(target, LONGEST_SEARCH_BACK);
    for (uint64_t at = target; at-- > lowest;) {
        usp_instruction jump;
        /* A short jump is too easily spelled by chance. */
        if (usp_analysis_decode(analysis, at, 0, &jump) && jump.flow == USP_FLOW_JUMP &&
            jump.is_direct && jump.target == target && jump.size > analysis->arch->word_size) {
            uint64_t start = usp_analysis_find_called(analysis, lowest, at);
            if (start)
                try_start(c, (usp_code_range){start, 0}, START_CALLED);
            return;
        }
    }
}

static void try_starts(choice *c) {
    const usp_analysis_request *request = c->analysis->request;
    uint64_t address = (request->pc & ~(uint64_t)request->arch->thumb_bit) - !request->is_exact;
    usp_function_bounds function = {0};
    if (request->find_function && request->find_function(request->context, address, &function) &&
        (function.is_fragment ||
         (!function.may_hold_others && try_start(c, function.range, START_KNOWN))))
        return;
    /* An entry of a table, or an exported symbol, may stand for a run of functions. */
    uint64_t lowest = usp_max(function.range.start, request->entry.start);
    bool is_start = lowest && (lowest == function.range.start || request->entry_starts_function);
    if (is_start && address - lowest < LONGEST_SEARCH_BACK &&
        try_start(c, (usp_code_range){lowest, 0}, START_KNOWN))
        return;
    lowest += is_start;
    if (try_called_starts(c, lowest, address))
        return;
    if (!try_starts_like(c, USP_LIKE_ENTRY, &lowest) &&
        (c->ahead.trust < USP_TRUST_LIKELY || request->convention->pushes_arguments))
        try_starts_like(c, USP_MAYBE_ENTRY, &lowest);
}

/* Whether the rule finds some slots through sp, although it finds the frame through another
 * register. */
static bool mixes_bases(const usp_analysis *analysis, const usp_rule *rule) {
    if (!analysis->request->convention->pushes_arguments ||
        usp_analysis_is_sp_based(analysis, rule))
        return false;
    for (uint64_t left = rule->described; left; left &= left - 1)
        if (rule->registers[usp_lowest_bit(left)].base != USP_BASE_CFA)
            return true;
    return false;
}

/* In a helper such as __SEH_prolog4 or _chkstk, the caller's registers are those that it started
 * with. Only the way ahead shows where it has moved the return address. */
static bool look_back_in_helper(usp_analysis *analysis, usp_finding *ahead) {
    const usp_analysis_request *request = analysis->request;
    const usp_arch *arch = analysis->arch;
    if (!request->convention->callees_pop || !request->is_exact ||
        ahead->trust != USP_TRUST_CERTAIN || !ahead->returns ||
        ahead->rule.cfa.kind != USP_LOCATION_VALUE)
        return false;
    usp_location pc = ahead->rule.registers[arch->pc];
    if (pc.base == USP_BASE_CFA) {
        pc.base = ahead->rule.cfa.base;
        if (__builtin_add_overflow(pc.offset, ahead->rule.cfa.offset, &pc.offset))
            return false;
    }
    for (uint64_t start = request->pc; request->pc - start < LONGEST_HELPER; start--) {
        if (start != request->entry.start && !usp_analysis_is_called(analysis, start) &&
            arch->test_entry(request->code, start) == USP_UNLIKE_ENTRY)
            continue;
        usp_callee helper = usp_analysis_survey(analysis, start);
        if (!helper.sets_frame_pointer && !helper.is_probe)
            continue;
        usp_finding behind;
        usp_analyse_from_start(analysis, start, 0, &behind);
        if (behind.trust != USP_TRUST_CERTAIN)
            continue;
        ahead->rule = behind.rule;
        if (!helper.is_probe)
            usp_rule_set(&ahead->rule, arch->pc, pc);
        else if (!usp_analysis_is_sp_based(analysis, &ahead->rule))
            ahead->rule.flags |= USP_RULE_BUILDS_CALLERS_FRAME;
        return true;
    }
    return false;
}

static bool needs_start(const usp_analysis *analysis, const usp_finding *ahead) {
    if (analysis->request->seeks_only_epilogue)
        return false;
    if (ahead->trust != USP_TRUST_CERTAIN)
        return true;
    return !usp_rule_is_root(&ahead->rule, analysis->arch) && mixes_bases(analysis, &ahead->rule);
}

static usp_trust choose_rule(usp_analysis *analysis, usp_rule *rule) {
    const usp_analysis_request *request = analysis->request;
    choice c = {.analysis = analysis};
    usp_analyse_forward(analysis, (usp_pushes){0}, &c.ahead);
    c.best = c.ahead;
    if (!look_back_in_helper(analysis, &c.best) && needs_start(analysis, &c.ahead)) {
        usp_analysis_refresh(analysis);
        try_starts(&c);
        if (c.has_start && c.ahead.trust == USP_TRUST_NONE)
            try_start_of_jumper(&c);
    }
    if (c.best.trust == USP_TRUST_NONE) {
        bool is_at_start = request->is_exact &&
                           request->arch->test_entry(request->code, request->pc) == USP_LIKE_ENTRY;
        usp_rule_init_leaf(rule, request->arch);
        rule->flags |= USP_RULE_ASSUMED;
        return is_at_start ? USP_TRUST_WEAK : USP_TRUST_NONE;
    }
    *rule = c.best.rule;
    if (c.best.trust != USP_TRUST_CERTAIN && !c.is_borne_out)
        rule->flags |= USP_RULE_ASSUMED;
    bool is_below_sp = usp_analysis_is_sp_based(analysis, rule) && rule->cfa.offset < 0;
    return is_below_sp && !(rule->flags & USP_RULE_BUILDS_CALLERS_FRAME) ? USP_TRUST_NONE
                                                                         : c.best.trust;
}

usp_trust usp_analyse(const usp_analysis_request *request, usp_rule *rule) {
    if (usp_analysis_is_refused(request))
        return USP_TRUST_NONE;
    usp_analysis analysis;
    usp_analysis_init(&analysis, request);
    usp_trust trust = choose_rule(&analysis, rule);
    usp_analysis_charge(&analysis);
    return trust;
}

/* Whether the path overwrites the link register without saving it, as only a stack's root can. */
static __attribute__((noinline)) bool discards_return_address(usp_analysis *analysis,
                                                              const usp_paths *paths) {
    unsigned link = analysis->arch->link;
    usp_simulation sim;
    usp_simulation_init(&sim, analysis);
    if (link == USP_NO_REGISTER || !usp_simulation_follow(&sim, paths) || sim.call_count > 0 ||
        (sim.state.stored >> link & 1))
        return false;
    for (unsigned reg = 0; reg < analysis->arch->register_count; reg++)
        if (usp_value_is_first(sim.state.registers[reg], link))
            return false;
    return true;
}

static bool is_reached_from_entry(usp_analysis *analysis, uint64_t entry) {
    usp_paths paths;
    usp_paths_init(&paths, analysis, entry, true, ENTRY_STUB_BLOCKS);
    usp_path_end end = USP_PATH_CALL;
    while (end != USP_PATH_NONE && end != USP_PATH_GOAL)
        end = usp_paths_next(&paths);
    if (end != USP_PATH_GOAL)
        return false;
    for (uint16_t at = paths.last; at; at = paths.blocks[at].parent)
        if (paths.blocks[at].edge == USP_EDGE_CUT_OFF)
            return false;
    /* What lies ahead may mislead: on ARM, constants follow the stub, and can pass for code. */
    if (discards_return_address(analysis, &paths))
        return true;
    /* The stub's last call never returns, so a path that does return has left the stub. */
    usp_finding ahead;
    usp_analyse_forward(analysis, (usp_pushes){0}, &ahead);
    return ahead.trust < USP_TRUST_LIKELY || !ahead.returns;
}

bool usp_analysis_is_in_entry_stub(const usp_analysis_request *request, uint64_t entry) {
    if (request->pc - entry >= ENTRY_STUB_SIZE || usp_analysis_is_refused(request))
        return false;
    usp_analysis analysis;
    usp_analysis_init(&analysis, request);
    bool is_in_stub = is_reached_from_entry(&analysis, entry);
    usp_analysis_charge(&analysis);
    return is_in_stub;
}
