#include "stack/entry.h"

usp_entry usp_entry_of_frame(const usp_address_space *space, usp_jit *jit, const usp_frame *frame) {
    usp_entry entry = {.place = usp_frame_lookup_address(frame), .method = frame->method};
    const usp_mapping *mapping = usp_address_space_mapping_at(space, entry.place);
    if (mapping && mapping->module) {
        entry.kind = USP_OWNER_MODULE;
        entry.owner.module = mapping->module;
        entry.place -= usp_address_space_load_address(space, mapping);
    } else if (mapping && jit) {
        entry.kind = USP_OWNER_JIT;
        entry.owner.jit = jit;
    }
    return entry;
}

usp_jit_match usp_entry_find_jit_function(usp_entry *entry, uint64_t time) {
    if (entry->kind != USP_OWNER_JIT)
        return (usp_jit_match){.until = USP_NEVER};
    usp_jit_match match = usp_jit_find(entry->owner.jit, entry->place, time);
    if (match.code) {
        entry->kind = USP_OWNER_JIT_FUNCTION;
        entry->owner.jit_function = match.code;
    }
    return match;
}

/* One reference serves a run of entries with the same owner. */
static bool starts_run(const usp_entry *entries, size_t index) {
    return index == 0 || entries[index].owner.any != entries[index - 1].owner.any;
}

usp_entry usp_entry_of_gap(usp_stack_end reason) {
    static char owner; /* tells gaps from addresses in unknown code, whose owner is NULL */
    return (usp_entry){.owner.any = &owner, .place = reason, .kind = USP_OWNER_GAP};
}

void usp_entries_retain(const usp_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (entries[i].kind == USP_OWNER_MODULE && starts_run(entries, i))
            usp_module_retain(entries[i].owner.module);
        if (entries[i].kind == USP_OWNER_JIT && starts_run(entries, i))
            usp_jit_retain(entries[i].owner.jit);
        if (entries[i].kind == USP_OWNER_LANGUAGE && starts_run(entries, i))
            usp_languages_retain(entries[i].owner.languages);
    }
}

void usp_entries_release(const usp_entry *entries, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (entries[i].kind == USP_OWNER_MODULE && starts_run(entries, i))
            usp_module_release(entries[i].owner.module);
        if (entries[i].kind == USP_OWNER_JIT && starts_run(entries, i))
            usp_jit_release(entries[i].owner.jit);
        if (entries[i].kind == USP_OWNER_LANGUAGE && starts_run(entries, i))
            usp_languages_release(entries[i].owner.languages);
    }
}
