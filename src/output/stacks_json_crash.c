/* The schema's crash_info. */
#include "output/stacks_json_parts.h"
#include "snapshot/bit_flips.h"

static const char *const access_names[] = {
    [USP_ACCESS_READ] = "read",
    [USP_ACCESS_WRITE] = "write",
    [USP_ACCESS_READ_WRITE] = "readwrite",
};

static const char *const inconsistency_names[USP_INCONSISTENCY_COUNT] = {
    [USP_INCONSISTENT_DIVISION] = "int_div_by_zero_not_possible",
    [USP_INCONSISTENT_PRIVILEGE] = "priv_instruction_crash_without_priv_instruction",
    [USP_INCONSISTENT_NON_CANONICAL] = "non_canonical_address_falsely_reported",
    [USP_INCONSISTENT_ALLOWED_ACCESS] = "access_violation_when_access_allowed",
    [USP_INCONSISTENT_ABSENT_ACCESS] = "crashing_access_not_found_in_memory_accesses",
};

static void put_adjusted_address(const usp_stacks_json *w, const usp_inquest *inquest) {
    if (inquest->adjustment == USP_ADJUSTMENT_NONE) {
        usp_json_null(w->json, "adjusted_address");
        return;
    }
    bool is_null = inquest->adjustment == USP_ADJUSTMENT_NULL_POINTER;
    usp_json_open_object(w->json, "adjusted_address");
    usp_json_string(w->json, "kind", is_null ? "null-pointer" : "non-canonical");
    usp_stacks_json_address(w, is_null ? "offset" : "address", inquest->adjusted_address);
    usp_json_close_object(w->json);
}

static void put_accesses(const usp_stacks_json *w, const usp_disassembly *instruction) {
    if (!instruction->are_accesses_known) {
        usp_json_null(w->json, "memory_accesses");
        return;
    }
    usp_json_open_array(w->json, "memory_accesses");
    for (size_t i = 0; i < instruction->access_count; i++) {
        const usp_access *access = &instruction->accesses[i];
        usp_json_open_object(w->json, NULL);
        usp_stacks_json_address(w, "address", access->address);
        usp_json_number_if(w->json, access->size != 0, "size", access->size);
        usp_json_string(w->json, "access_type", access_names[access->kind]);
        if (usp_is_likely_guard_page(&w->snapshot->details, access->address))
            usp_json_flag(w->json, "is_likely_guard_page", true);
        usp_json_close_object(w->json);
    }
    usp_json_close_array(w->json);
}

static void put_target(const usp_stacks_json *w, const usp_disassembly *instruction) {
    if (!instruction->has_target) {
        usp_json_null(w->json, "instruction_pointer_update");
        return;
    }
    usp_json_open_object(w->json, "instruction_pointer_update");
    usp_stacks_json_address(w, "address", instruction->target);
    usp_json_close_object(w->json);
}

typedef struct flip_list {
    const usp_stacks_json *w;
    bool is_open;
} flip_list;

static void put_bit_flip(void *context, const usp_bit_flip *flip) {
    flip_list *list = context;
    usp_json *json = list->w->json;
    if (!list->is_open)
        usp_json_open_array(json, "possible_bit_flips");
    list->is_open = true;
    usp_json_open_object(json, NULL);
    usp_stacks_json_address(list->w, "address", flip->address);
    usp_json_string(json, "source_register", flip->source_register);
    usp_json_real(json, "confidence", flip->confidence);
    usp_json_open_object(json, "details");
    usp_json_flag(json, "was_non_canonical", flip->was_non_canonical);
    usp_json_flag(json, "is_null", flip->address == 0);
    usp_json_flag(json, "was_low", flip->was_low);
    usp_json_number(json, "nearby_registers", flip->nearby_registers);
    usp_json_flag(json, "poison_registers", flip->has_poisoned_register);
    usp_json_close_object(json);
    usp_json_close_object(json);
}

static void put_bit_flips(const usp_stacks_json *w, const usp_inquest *inquest) {
    flip_list list = {.w = w};
    usp_visit_bit_flips(inquest, put_bit_flip, &list);
    if (list.is_open)
        usp_json_close_array(w->json);
    else
        usp_json_null(w->json, "possible_bit_flips");
}

static void put_inconsistencies(const usp_stacks_json *w, const usp_inquest *inquest) {
    if (!w->snapshot->has_crashed) {
        usp_json_null(w->json, "crash_inconsistencies");
        return;
    }
    usp_json_open_array(w->json, "crash_inconsistencies");
    for (size_t i = 0; i < USP_INCONSISTENCY_COUNT; i++)
        if (inquest->has_inconsistency[i])
            usp_json_string(w->json, NULL, inconsistency_names[i]);
    usp_json_close_array(w->json);
}

void usp_stacks_json_put_crash(const usp_stacks_json *w) {
    const usp_crash *crash = &w->snapshot->crash;
    size_t thread = usp_stacks_json_crashing_thread(w->snapshot);
    usp_inquest inquest;
    usp_inquest_init(&inquest, w->snapshot);

    usp_json_open_object(w->json, "crash_info");
    usp_json_string(w->json, "type", crash->reason);
    usp_stacks_json_address_if(w, crash->reason && !w->snapshot->lacks_crash_address, "address",
                               crash->address);
    usp_json_number_if(w->json, thread != USP_NO_THREAD, "crashing_thread", thread);
    usp_json_string(w->json, "assertion", w->snapshot->assertion);
    put_adjusted_address(w, &inquest);
    usp_json_string(w->json, "instruction",
                    inquest.has_instruction ? inquest.instruction.text : NULL);
    put_accesses(w, &inquest.instruction);
    put_target(w, &inquest.instruction);
    put_bit_flips(w, &inquest);
    put_inconsistencies(w, &inquest);
    usp_json_close_object(w->json);
}
