/* Chooses between the two directions of analysis, and lets each check the other. */
#include "unwind/analysis/finding.h"

enum {
    LONGEST_SEARCH_BACK = 16384, /* bytes in which to look for a start that nothing names */
    MAX_LIKELY_STARTS = 4,
    MAX_POSSIBLE_STARTS = 16,
    LONGEST_HELPER = 96,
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

/* Corrects the guesses in `behind` if that makes the two agree. */
static bool agree(const usp_analysis *analysis, usp_finding *behind, const usp_finding *ahead) {
    if (ahead->trust == USP_TRUST_NONE || (ahead->saved & ~behind->saved))
        return false;
    if (behind->rule.cfa.base == ahead->rule.cfa.base)
        return behind->rule.cfa.kind == ahead->rule.cfa.kind && balance_guesses(behind, ahead);
    return !usp_analysis_is_sp_based(analysis, &behind->rule);
}

static bool is_better(const usp_finding *a, const usp_finding *b) {
    if (a->trust != b->trust)
        return a->trust > b->trust;
    if ((a->guess_count == 0) != (b->guess_count == 0))
        return a->guess_count == 0;
    return a->risk <= b->risk;
}

/* How sure we are that a function starts somewhere. */
typedef enum start_kind {
    START_POSSIBLE,
    START_LIKELY,
    START_KNOWN,
} start_kind;

/* Whether to believe a start that what lies ahead does not bear out. */
static bool outweighs(const usp_finding *behind, start_kind kind, const usp_finding *ahead,
                      const usp_arch *arch) {
    if (kind == START_KNOWN)
        return is_better(behind, ahead);
    /* Code in the middle of a function looks like the start of one that saves nothing. */
    if (kind == START_POSSIBLE || behind->rule.registers[arch->pc].kind != USP_LOCATION_SAVED)
        return false;
    if (behind->trust != ahead->trust)
        return behind->trust > ahead->trust;
    return ahead->guess_count && is_better(behind, ahead);
}

/* `best` holds what lies ahead. Replaces it if a start shows more. True if no other start need be
 * tried. */
static bool try_start(usp_analysis *analysis, usp_code_range function, start_kind kind,
                      usp_finding *best) {
    const usp_analysis_request *request = analysis->request;
    usp_finding behind;
    usp_analyse_from_start(analysis, function.start | (request->pc & request->arch->thumb_bit),
                           function.end, &behind);
    if (behind.trust == USP_TRUST_NONE)
        return false;
    if (kind != START_KNOWN)
        behind.trust = usp_min(behind.trust, USP_TRUST_LIKELY);
    usp_finding ahead = *best;
    if (ahead.trust && ahead.guess_count)
        usp_analyse_forward(analysis, behind.pushes, &ahead);
    if (agree(analysis, &behind, &ahead) &&
        (kind != START_POSSIBLE || ahead.trust >= USP_TRUST_LIKELY ||
         behind.trust >= USP_TRUST_LIKELY))
        behind.trust = usp_max(usp_max(behind.trust, ahead.trust), USP_TRUST_LIKELY);
    else if (!outweighs(&behind, kind, &ahead, request->arch))
        return kind == START_KNOWN;
    behind.rule.parameter_size = ahead.trust ? ahead.rule.parameter_size : 0;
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
    size_t left[] = {[START_POSSIBLE] = best->trust ? MAX_POSSIBLE_STARTS : 0,
                     [START_LIKELY] = MAX_LIKELY_STARTS,
                     [START_KNOWN] = 1};
    for (uint64_t start = pc + (request->is_exact ? arch->smallest_instruction : 0);
         start >= limit + arch->smallest_instruction && left[START_LIKELY];) {
        start -= arch->smallest_instruction;
        usp_likeness likeness = arch->test_entry(request->code, start | thumb);
        start_kind kind = is_start && start == lowest  ? START_KNOWN
                          : likeness == USP_LIKE_ENTRY ? START_LIKELY
                                                       : START_POSSIBLE;
        if ((likeness == USP_UNLIKE_ENTRY && kind != START_KNOWN) || left[kind] == 0)
            continue;
        if (try_start(analysis, (usp_code_range){start, 0}, kind, best))
            return;
        left[kind]--;
    }
}

static void try_starts(usp_analysis *analysis, usp_finding *best) {
    const usp_analysis_request *request = analysis->request;
    uint64_t address = (request->pc & ~(uint64_t)request->arch->thumb_bit) - !request->is_exact;
    usp_function_bounds function = {0};
    if (request->find_function && request->find_function(request->context, address, &function)) {
        if (function.is_fragment ||
            (!function.may_hold_others && try_start(analysis, function.range, START_KNOWN, best)))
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

/* In a helper such as __SEH_prolog4, the caller's registers are those that it started with. Only
 * the way ahead shows where it has moved the return address. */
static bool look_back_in_helper(usp_analysis *analysis, usp_finding *ahead) {
    const usp_analysis_request *request = analysis->request;
    const usp_arch *arch = analysis->arch;
    if (!request->convention->callees_pop || !request->is_exact ||
        ahead->trust != USP_TRUST_CERTAIN || !ahead->returns ||
        ahead->rule.cfa.kind != USP_LOCATION_VALUE)
        return false;
    usp_location pc = ahead->rule.registers[arch->pc];
    if (pc.base == USP_BASE_CFA)
        pc = usp_location_saved(ahead->rule.cfa.base, ahead->rule.cfa.offset + pc.offset);
    for (uint64_t start = request->pc; request->pc - start < LONGEST_HELPER; start--) {
        if (arch->test_entry(request->code, start) == USP_UNLIKE_ENTRY ||
            !usp_analysis_survey(analysis, start).sets_frame_pointer)
            continue;
        usp_finding behind;
        usp_analyse_from_start(analysis, start, 0, &behind);
        if (behind.trust != USP_TRUST_CERTAIN)
            continue;
        ahead->rule = behind.rule;
        usp_rule_set(&ahead->rule, arch->pc, pc);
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

usp_trust usp_analyse(const usp_analysis_request *request, usp_rule *rule) {
    usp_analysis analysis;
    usp_analysis_init(&analysis, request);
    usp_finding best;
    usp_analyse_forward(&analysis, (usp_pushes){0}, &best);
    if (!look_back_in_helper(&analysis, &best) && needs_start(&analysis, &best)) {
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
    usp_analyse_forward(&analysis, (usp_pushes){0}, &ahead);
    return ahead.trust != USP_TRUST_CERTAIN || !ahead.returns;
}
