#include "stack/jit_walk.h"

#include "unwind/cfi_rule.h"
#include "unwind/space_rules.h"
#include "unwind/walker.h"

typedef struct jit_environment {
    usp_step_environment base; /* first, so that a pointer to it leads to the rest */
    usp_jit *jit;
    uint64_t time;
} jit_environment;

/* NULL unless the address is in generated code whose unwinding data is known for certain. */
static const usp_jit_code *find_described_code(const jit_environment *environment,
                                               const usp_address_space *space, uint64_t address) {
    const usp_mapping *mapping = usp_address_space_mapping_at(space, address);
    if (!mapping || mapping->module)
        return NULL;
    usp_jit_match match = usp_jit_find(environment->jit, address, environment->time);
    return match.code && !match.is_doubtful && match.code->eh_frame.size ? match.code : NULL;
}

/* A JIT that buffers its log may have replaced the function without our knowing yet. So the rule is
 * doubtful, and the step checks where it leads. */
static void look_up_rule(const usp_walk_target *target, uint64_t pc, bool is_exact,
                         usp_rule_lookup *lookup) {
    const jit_environment *environment = (const jit_environment *)target->environment;
    usp_space_look_up_rule(target, pc, is_exact, lookup);
    uint64_t thumb = pc & target->arch->thumb_bit;
    usp_rule_query query = {NULL, target->arch, pc - thumb, is_exact, thumb != 0, NULL};
    const usp_jit_code *code =
        find_described_code(environment, target->space, usp_query_address(&query));
    if (!code)
        return;
    uint64_t moved_by = code->start - code->first_start;
    usp_cfi_section section = {code->eh_frame,
                               usp_jitdump_eh_frame_address(code->first_start, code->size),
                               target->arch->word_size, false};
    usp_table_entry entry = {0};
    query.pc -= moved_by;
    if (usp_cfi_find_entry(&section, NULL, &query, &entry, NULL) != USP_OK)
        return;
    lookup->found.source = "jitdump";
    lookup->found.method = USP_METHOD_TABLE;
    lookup->found.rule = entry.rule;
    lookup->found.rule.flags |= USP_RULE_DOUBTFUL;
    lookup->bias = moved_by;
    lookup->is_lasting = false;
}

void usp_jit_improve_walk(usp_jit *jit, uint64_t time, usp_walker *walker, usp_walk *walk) {
    if (!jit || !usp_jit_has_eh_frames(jit, time))
        return;
    jit_environment environment = {usp_space_environment, jit, time};
    environment.base.look_up_rule = look_up_rule;
    for (size_t i = 0; i < walk->frame_count; i++) {
        uint64_t address = usp_frame_lookup_address(usp_walk_frame_at(walk, i));
        if (find_described_code(&environment, walk->space, address)) {
            usp_walker_run_in(walker, &environment.base, walk);
            return;
        }
    }
}
