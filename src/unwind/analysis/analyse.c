/* Chooses between the two directions of analysis, and lets each check the other. */
#include "unwind/analysis/finding.h"

enum {
    LONGEST_SEARCH_BACK = 16384, /* bytes in which to look for a start that nothing names */
    MAX_STARTS_TRIED = 8,
    MAX_CORRECTIONS = 3, /* how many guesses may be wrong at once */
    ENTRY_STUB_SIZE = 256,
    ENTRY_STUB_BLOCKS = 16,
};

/* Whether `wanted` is the sum of at most `allowed` of the corrections. Those from `split` on
 * belong to the second path; `first_part` receives the sum of the others that were used. */
typedef struct balance {
    int32_t corrections[2 * USP_MAX_GUESSES];
    size_t count, split;
} balance;

static void add_corrections(balance *b, const usp_finding *finding) {
    for (size_t i = 0; i < finding->guess_count; i++)
        if (finding->corrections[i])
            b->corrections[b->count++] = finding->corrections[i];
}

/* NOLINTNEXTLINE(misc-no-recursion): `allowed` bounds it. */
static bool can_balance(const balance *b, size_t from, int64_t wanted, unsigned allowed,
                        int64_t *first_part) {
    *first_part = 0;
    if (wanted == 0 || allowed == 0)
        return wanted == 0;
    for (size_t i = from; i < b->count; i++) {
        if (can_balance(b, i + 1, wanted - b->corrections[i], allowed - 1, first_part)) {
            *first_part += i < b->split ? b->corrections[i] : 0;
            return true;
        }
    }
    return false;
}

/* Both directions must find one size of frame, which shows what unseen callees popped. */
static bool balance_guesses(usp_finding *behind, const usp_finding *ahead) {
    balance b = {0};
    add_corrections(&b, behind);
    b.split = b.count;
    add_corrections(&b, ahead);
    int64_t excess = (int64_t)behind->rule.cfa.offset - ahead->rule.cfa.offset;
    for (unsigned allowed = 0; allowed <= MAX_CORRECTIONS; allowed++) {
        int64_t popped_more = 0;
        if (can_balance(&b, 0, excess, allowed, &popped_more)) {
            behind->rule.cfa.offset -= (int32_t)popped_more;
            return true;
        }
    }
    return false;
}

static uint64_t saved_registers(const usp_rule *rule) {
    uint64_t saved = 0;
    for (uint64_t left = rule->described; left; left &= left - 1)
        if (rule->registers[usp_lowest_bit(left)].kind == USP_LOCATION_SAVED)
            saved |= usp_bit(usp_lowest_bit(left));
    return saved;
}

/* Corrects the guesses in `behind` if that makes the two agree. */
static bool agree(const usp_analysis *analysis, usp_finding *behind, const usp_finding *ahead) {
    uint64_t restored = saved_registers(&ahead->rule);
    uint64_t saved = saved_registers(&behind->rule);
    if (analysis->request->convention->pushes_arguments && (restored & ~saved))
        return false;
    if (behind->rule.cfa.base == ahead->rule.cfa.base)
        return behind->rule.cfa.kind == ahead->rule.cfa.kind && balance_guesses(behind, ahead);
    return (restored & ~saved) == 0 && !usp_analysis_is_sp_based(analysis, &behind->rule);
}

static bool is_better(const usp_finding *a, const usp_finding *b) {
    if (a->trust != b->trust)
        return a->trust > b->trust;
    if ((a->guess_count == 0) != (b->guess_count == 0))
        return a->guess_count == 0;
    return a->risk <= b->risk;
}

/* Leaves in `best`, which holds what lies ahead, the better of that and what a start shows. True
 * if no other start need be tried. */
static bool try_start(usp_analysis *analysis, usp_code_range function, bool is_known,
                      usp_finding *best) {
    const usp_analysis_request *request = analysis->request;
    usp_finding behind;
    usp_analyse_from_start(analysis, function.start | (request->pc & request->arch->thumb_bit),
                           function.end, &behind);
    if (behind.trust == USP_TRUST_NONE)
        return false;
    if (!is_known) {
        /* Code in the middle of a function looks like the start of one that saves nothing. */
        bool saves_link = behind.rule.registers[request->arch->pc].kind == USP_LOCATION_SAVED;
        if (!saves_link && !(best->trust && agree(analysis, &behind, best)))
            return false;
        behind.trust = usp_min(behind.trust, USP_TRUST_LIKELY);
    }
    if (best->trust && best->guess_count && behind.pushed)
        usp_analyse_forward(analysis, behind.pushed, best);
    if (best->trust == USP_TRUST_NONE) {
        *best = behind;
        return true;
    }
    bool is_confirmed = agree(analysis, &behind, best);
    if (is_confirmed)
        behind.trust = usp_max(usp_max(behind.trust, best->trust), USP_TRUST_LIKELY);
    else if (is_known ? !is_better(&behind, best) : behind.trust <= best->trust)
        return is_known;
    behind.rule.parameter_size = best->rule.parameter_size;
    *best = behind;
    return true;
}

/* Goes back no further than `lowest`, where a function may be known to start. */
static void try_likely_starts(usp_analysis *analysis, uint64_t lowest, bool is_start,
                              usp_finding *best) {
    const usp_analysis_request *request = analysis->request;
    const usp_arch *arch = request->arch;
    uint64_t thumb = request->pc & arch->thumb_bit;
    uint64_t pc = request->pc - thumb;
    uint64_t limit = usp_max(lowest, pc - usp_min(pc, LONGEST_SEARCH_BACK));
    size_t tried = 0;
    for (uint64_t start = pc + (request->is_exact ? arch->smallest_instruction : 0);
         start >= limit + arch->smallest_instruction && tried < MAX_STARTS_TRIED;) {
        start -= arch->smallest_instruction;
        bool is_entry = is_start && start == lowest;
        if (!is_entry && !arch->may_be_entry(request->code, start | thumb))
            continue;
        if (try_start(analysis, (usp_code_range){start, 0}, is_entry, best))
            return;
        tried++;
    }
}

static void try_starts(usp_analysis *analysis, usp_finding *best) {
    const usp_analysis_request *request = analysis->request;
    uint64_t address = (request->pc & ~(uint64_t)request->arch->thumb_bit) - !request->is_exact;
    usp_function_bounds function = {0};
    if (request->find_function && request->find_function(request->context, address, &function)) {
        if (function.is_fragment ||
            (!function.may_hold_others && try_start(analysis, function.range, true, best)))
            return;
    }
    uint64_t lowest = usp_max(function.range.start, request->entry.start);
    try_likely_starts(analysis, lowest,
                      lowest && (lowest == function.range.start || request->entry_starts_function),
                      best);
}

/* Slots that are found through sp in a frame that is found through another register. */
static bool mixes_bases(const usp_analysis *analysis, const usp_rule *rule) {
    if (!analysis->request->convention->pushes_arguments ||
        usp_analysis_is_sp_based(analysis, rule))
        return false;
    for (uint64_t left = rule->described; left; left &= left - 1)
        if (rule->registers[usp_lowest_bit(left)].base != USP_BASE_CFA)
            return true;
    return false;
}

static bool needs_start(const usp_analysis *analysis, const usp_finding *ahead) {
    if (analysis->request->seeks_only_epilogue)
        return false;
    if (ahead->trust != USP_TRUST_CERTAIN)
        return true;
    return !usp_rule_is_root(&ahead->rule, analysis->arch) && mixes_bases(analysis, &ahead->rule);
}

usp_trust usp_analyse(const usp_analysis_request *request, usp_rule *rule) {
    usp_analysis analysis;
    usp_analysis_init(&analysis, request);
    usp_finding best;
    usp_analyse_forward(&analysis, 0, &best);
    if (needs_start(&analysis, &best)) {
        usp_analysis_refresh(&analysis);
        try_starts(&analysis, &best);
    }
    if (best.trust == USP_TRUST_NONE)
        return USP_TRUST_NONE;
    *rule = best.rule;
    bool is_below_sp = usp_analysis_is_sp_based(&analysis, rule) && rule->cfa.offset < 0;
    return is_below_sp && !(rule->flags & USP_RULE_BUILDS_CALLERS_FRAME) ? USP_TRUST_NONE
                                                                         : best.trust;
}

bool usp_analysis_is_in_entry_stub(const usp_analysis_request *request, uint64_t entry) {
    if (request->pc - entry >= ENTRY_STUB_SIZE)
        return false;
    usp_analysis analysis;
    usp_analysis_init(&analysis, request);
    usp_paths paths;
    usp_paths_init(&paths, &analysis, entry, true, ENTRY_STUB_BLOCKS);
    usp_path_end end = USP_PATH_CALL;
    while (end != USP_PATH_NONE && end != USP_PATH_GOAL)
        end = usp_paths_next(&paths);
    if (end != USP_PATH_GOAL)
        return false;
    for (uint16_t at = paths.last; at; at = paths.blocks[at].parent)
        if (paths.blocks[at].edge == USP_EDGE_CUT_OFF)
            return false;
    /* The stub ends in a call that never returns, so the path may have left it for code that does.
     */
    usp_finding ahead;
    usp_analyse_forward(&analysis, 0, &ahead);
    return ahead.trust != USP_TRUST_CERTAIN || !ahead.returns;
}
