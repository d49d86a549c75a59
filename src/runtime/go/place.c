/* Source: "Go internal ABI specification", on the layout of the stack for each CPU. */
#include "runtime/go/place.h"

enum {
    LARGEST_FRAME = 1 << 30,
    /* A function that calls morestack has no frame yet, and moves its link register to the register
     * of this number. */
    LINK_AT_MORESTACK = 3,
};

/* Goes by the file's extension too, since the table's flags exist only from Go 1.18 on. */
static bool is_assembly(const usp_go_table *table, const usp_go_function *function) {
    int32_t file = usp_go_value_at(table, function, USP_GO_FILE, function->start, NULL);
    const char *name = usp_go_file_name(table, function, file);
    const char *extension = name ? strrchr(name, '.') : NULL;
    return function->writes_sp || (extension && strcmp(extension, ".s") == 0);
}

/* Before Go 1.21, a prologue lowers sp one instruction before it saves the frame pointer. */
static bool has_just_lowered_sp(const usp_go_table *table, const usp_go_function *function,
                                uint64_t pc) {
    uint64_t first_change = UINT64_MAX;
    usp_go_value_at(table, function, USP_GO_FRAME_SIZE, function->start, &first_change);
    return pc == first_change;
}

bool usp_go_find_place(const usp_go_binary *go, const usp_rule_query *query, usp_go_place *place) {
    const usp_go_table *table = &go->table;
    usp_go_function *function = &place->function;
    uint64_t pc = go->binary->link_base + usp_query_address(query);
    size_t count = usp_go_count_entries_up_to(table, pc);
    if (count == 0 || count > table->function_count ||
        !usp_go_function_at(table, count - 1, function))
        return false;
    place->go = go;
    place->query = query;
    place->frame_size = usp_go_value_at(table, function, USP_GO_FRAME_SIZE, pc, NULL);
    place->is_assembly = is_assembly(table, function);
    /* Go keeps frame pointers on 64-bit CPUs only. On aarch64 the record reaches below sp, where a
     * sample has no bytes for its innermost frame. */
    const usp_arch *arch = query->arch;
    place->has_frame_record = arch->word_size == sizeof(uint64_t) && place->frame_size > 0 &&
                              (!query->is_exact || (arch->link == USP_NO_REGISTER &&
                                                    !has_just_lowered_sp(table, function, pc)));
    return place->frame_size >= 0 && place->frame_size <= LARGEST_FRAME;
}

bool usp_go_place_is_in(const usp_go_place *place, const char *function) {
    return strcmp(place->function.name, function) == 0;
}

void usp_go_frame_rule(const usp_go_place *place, usp_location bottom, usp_rule *rule) {
    const usp_arch *arch = place->query->arch;
    bool has_link = arch->link != USP_NO_REGISTER;
    int32_t size = place->frame_size + (has_link ? 0 : arch->word_size);
    int32_t top = 0; /* of the frame, from the CFA */
    usp_rule_init(rule, bottom);
    if (bottom.kind == USP_LOCATION_VALUE) {
        rule->cfa.offset += size;
    } else {
        top = size;
        usp_rule_set(rule, arch->sp, usp_location_value(USP_BASE_CFA, top));
    }
    if (size == 0) {
        usp_rule_return_through(rule, arch,
                                place->query->is_exact ? arch->link : LINK_AT_MORESTACK);
        if (place->is_assembly && !place->query->is_exact) /* it may have called anything */
            rule->flags |= USP_RULE_DOUBTFUL;
        return;
    }
    int32_t return_slot = top - (has_link ? size : arch->word_size);
    usp_rule_set(rule, arch->pc, usp_location_saved(USP_BASE_CFA, return_slot));
    if (place->has_frame_record)
        usp_rule_set(rule, arch->fp,
                     usp_location_saved(USP_BASE_CFA, return_slot - arch->word_size));
}
