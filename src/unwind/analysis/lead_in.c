#include "unwind/analysis/lead_in.h"

enum {
    LONGEST_LEAD_IN = 1 << 16,
    FARTHEST_RESTORE = 32, /* bytes from the end of an epilogue to its jump */
    RUN_UP = 48,           /* bytes in which decoding from any address falls into step */
};

/* Where arguments are pushed, small code pops them into a spare register after the call. */
static bool restores_register(const usp_analysis *analysis, const usp_instruction *instruction) {
    const usp_convention *convention = analysis->request->convention;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        const usp_effect *effect = &instruction->effects[i];
        if (effect->kind == USP_EFFECT_LOAD &&
            (!convention->pushes_arguments || convention->preserved >> effect->reg & 1))
            return true;
    }
    return false;
}

bool usp_analysis_read_lead_in(usp_analysis *analysis, uint64_t from, uint64_t to,
                               usp_lead_in *lead_in) {
    if (to - from > LONGEST_LEAD_IN)
        return false;
    *lead_in = (usp_lead_in){.start = from};
    usp_instruction instruction = {0};
    uint64_t address = from;
    for (; address < to && analysis->steps_left; address += instruction.size) {
        if (!usp_analysis_decode(analysis, address, instruction.it_state, &instruction)) {
            /* Data among the code: hope to fall into step again. */
            instruction.size = analysis->arch->smallest_instruction;
            instruction.flow = USP_FLOW_STOP;
        }
        bool falls_through =
            instruction.flow == USP_FLOW_NEXT || instruction.flow == USP_FLOW_CALL ||
            instruction.flow == USP_FLOW_SYSTEM_CALL || instruction.condition != USP_ALWAYS;
        if (!falls_through)
            lead_in->start = address + instruction.size;
        int32_t change = usp_sp_change(analysis->arch, &instruction);
        if (!falls_through || instruction.flow == USP_FLOW_CALL ||
            instruction.flow == USP_FLOW_RETURN || change < 0) {
            lead_in->removes_frame = false;
            lead_in->restore = 0;
        } else if (change > 0) {
            lead_in->removes_frame = true;
            if (restores_register(analysis, &instruction))
                lead_in->restore = address;
        }
    }
    return address == to;
}

bool usp_analysis_follows_restores(usp_analysis *analysis, uint64_t address) {
    usp_lead_in lead_in;
    return usp_analysis_read_lead_in(analysis, address - RUN_UP - FARTHEST_RESTORE, address,
                                     &lead_in) &&
           lead_in.restore && address - lead_in.restore <= FARTHEST_RESTORE;
}
