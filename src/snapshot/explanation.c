/* A step lists its own attempts. But the rule that the step starts from comes from a cache, which
 * keeps no reasons, so the tables are asked again here. */
#include "snapshot/explanation.h"

#include "runtime/table.h"
#include "unwind/table.h"
#include "unwind/walker.h"

enum { MESSAGE_SIZE = 512 };

static const char *describe_damage(usp_explainer *explainer, const usp_error *err) {
    char message[MESSAGE_SIZE];
    usp_error_format(err, message, sizeof message);
    const char *copy = usp_arena_copy(explainer->arena, message, strlen(message) + 1);
    explainer->is_out_of_memory |= !copy;
    return copy;
}

/* Why the module's tables did not give the rule; NULL if they did. */
static const char *refusal_of_tables(usp_explainer *explainer, const usp_rule_query *query,
                                     const usp_found_rule *found, const char **source) {
    if (!found->source && found->failure == USP_END_NO_BINARY)
        return "the module's file is missing, damaged or of another build";
    if (usp_runtime_rule_sources(query) != USP_FROM_TABLES_AND_CODE)
        return "the runtime knows this code better than the file's unwind tables do";
    usp_table_entry entry;
    usp_error err;
    usp_status status = usp_find_table_entry(query, &entry, source, &err);
    if (status == USP_E_MISSING)
        return "no unwind table covers the address";
    if (status != USP_OK)
        return describe_damage(explainer, &err);
    if (entry.coverage == USP_COVERS_NOTHING)
        return entry.cannot_unwind ? "its entry is marked as one that cannot unwind"
                                   : "its entry holds no rule";
    if (found->source && strcmp(found->source, *source) == 0)
        return NULL;
    return "its rule does not hold at this instruction";
}

static void explain_look_up(usp_explainer *explainer, const usp_walk_target *target,
                            const usp_frame_state *frame, const usp_found_rule *found,
                            usp_step_attempts *attempts) {
    uint64_t pc = frame->registers.values[target->arch->pc];
    uint64_t thumb = pc & target->arch->thumb_bit;
    usp_rule_query query = {NULL, target->arch, pc - thumb, frame->is_exact, thumb != 0, NULL};
    uint64_t offset = 0;
    query.module = usp_address_space_find(target->space, usp_query_address(&query), &offset);
    if (!query.module) {
        if (!found->source)
            usp_note_attempt(attempts, USP_METHOD_TABLE, NULL, "the address is in no module");
        return;
    }
    query.pc = offset + !frame->is_exact;
    const char *source = NULL;
    const char *refusal = refusal_of_tables(explainer, &query, found, &source);
    if (refusal)
        usp_note_attempt(attempts, USP_METHOD_TABLE, source, refusal);
    if (!found->source && found->failure != USP_END_NO_BINARY)
        usp_note_attempt(attempts, USP_METHOD_ANALYSIS, "instruction analysis",
                         usp_module_file(query.module, USP_ROLE_CODE)
                             ? "the code does not show where the caller is"
                             : "the module's code is not at hand");
}

static void see_step(void *context, size_t index, const usp_walk_target *target,
                     const usp_frame_state *frame, const usp_rule_lookup *lookup) {
    usp_explainer *explainer = context;
    usp_step_attempts all = {0};
    explain_look_up(explainer, target, frame, &lookup->found, &all);
    for (size_t i = 0; i < target->attempts->count; i++) {
        const usp_step_attempt *attempt = &target->attempts->items[i];
        usp_note_attempt(&all, attempt->method, attempt->source, attempt->refusal);
    }
    usp_explanation step = {
        all.count, usp_arena_copy(explainer->arena, all.items, all.count * sizeof *all.items)};
    if (index == 0)
        explainer->steps.count = 0;
    if (!step.attempts || !usp_vector_push(explainer->arena->allocator, &explainer->steps, step))
        explainer->is_out_of_memory = true;
}

void usp_explainer_init(usp_explainer *explainer, usp_walker *walker, usp_arena *arena) {
    *explainer = (usp_explainer){.arena = arena};
    walker->observer = (usp_step_observer){see_step, explainer};
}

void usp_explainer_deinit(usp_explainer *explainer, usp_walker *walker) {
    walker->observer = (usp_step_observer){0};
    usp_vector_deinit(explainer->arena->allocator, &explainer->steps);
}
