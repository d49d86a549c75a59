#include "unwind/analysis/finding.h"

enum { RISK_OF_DOUBT = 64 };

void usp_finding_weigh(usp_finding *finding, const usp_trace *trace) {
    finding->trust = trace->doubts           ? USP_TRUST_WEAK
                     : trace->unproven_calls ? USP_TRUST_LIKELY
                                             : USP_TRUST_CERTAIN;
    finding->risk = trace->unproven_calls + RISK_OF_DOUBT * trace->doubts;
    finding->crosses_cut = trace->crosses_cut;
    finding->pushes = trace->pushes;
    finding->saved = 0;
    const usp_rule *rule = &finding->rule;
    for (uint64_t left = rule->described; left; left &= left - 1)
        if (rule->registers[usp_lowest_bit(left)].kind == USP_LOCATION_SAVED)
            finding->saved |= usp_bit(usp_lowest_bit(left));
    finding->guesses = trace->guesses;
    finding->rests_on_guesses =
        trace->guesses.count && usp_analysis_is_sp_based(trace->analysis, rule);
}

bool usp_trace_note_dead_end(const usp_trace *trace) {
    usp_analysis *analysis = trace->analysis;
    if (trace->dead_end == 0 || analysis->dead_end_count == USP_MAX_DEAD_ENDS)
        return false;
    analysis->dead_ends[analysis->dead_end_count++] = trace->dead_end;
    return true;
}
