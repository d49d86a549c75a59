#include "unwind/analysis/finding.h"

enum { RISK_OF_DOUBT = 64 };

void usp_finding_weigh(usp_finding *finding, const usp_simulation *sim) {
    finding->trust = sim->doubts           ? USP_TRUST_WEAK
                     : sim->unproven_calls ? USP_TRUST_LIKELY
                                           : USP_TRUST_CERTAIN;
    finding->risk = sim->unproven_calls + RISK_OF_DOUBT * sim->doubts;
    finding->crosses_cut = sim->crosses_cut;
    finding->pushes = sim->pushes;
    finding->saved = 0;
    const usp_rule *rule = &finding->rule;
    finding->loses_registers = false;
    for (uint64_t left = rule->described; left; left &= left - 1) {
        usp_location_kind kind = rule->registers[usp_lowest_bit(left)].kind;
        if (kind == USP_LOCATION_SAVED)
            finding->saved |= usp_bit(usp_lowest_bit(left));
        finding->loses_registers |= kind == USP_LOCATION_UNDEFINED && sim->guesses.count == 0;
    }
    finding->guesses = sim->guesses;
    finding->rests_on_guesses = sim->guesses.count && usp_analysis_is_sp_based(sim->analysis, rule);
}

bool usp_simulation_note_dead_end(const usp_simulation *sim) {
    usp_analysis *analysis = sim->analysis;
    if (sim->dead_end == 0 || analysis->dead_end_count == USP_MAX_DEAD_ENDS)
        return false;
    analysis->dead_ends[analysis->dead_end_count++] = sim->dead_end;
    return true;
}
