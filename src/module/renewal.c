#include "module/renewal.h"

#include "module/module_fields.h"
#include "module/staleness.h"

/* The file may have been reached through a process that has ended, so its mapping is reused. */
static usp_status share_binary(const usp_search *old, usp_search *search, usp_error *err) {
    const usp_binary *binary = old->found;
    search->is_verified = old->is_verified;
    USP_TRY(
        usp_binary_open_part(binary->file, binary->bytes, binary->path, NULL, &search->found, err));
    search->found->image_offset = binary->image_offset;
    search->found->link_base = binary->link_base;
    return USP_OK;
}

/* Decides what becomes of the binary that `old` found. A binary that has changed can be searched
 * for again only by its identity. */
static usp_status carry_binary_over(const usp_search *old, usp_module *fresh, usp_error *err) {
    const usp_identity *identity = &old->found->identity;
    bool has_changed = usp_mapped_file_has_changed(old->found->file);
    if (has_changed && usp_identity_is_known(identity)) {
        fresh->spec.identity = *identity;
        return USP_OK;
    }
    usp_search *search = usp_alloc(usp_module_allocator(fresh), 1, sizeof *search);
    if (!search)
        return usp_fail_memory(err);
    usp_lazy_publish(&fresh->searches[USP_ROLE_CODE], search);
    if (!has_changed)
        return share_binary(old, search, err);
    usp_fail_changed_file(old->found->file, &search->problem);
    return USP_OK;
}

/* A debug file from a container cannot be found again once that container has ended. */
static usp_status carry_debug_file_over(usp_module *module, usp_module *fresh, usp_error *err) {
    const usp_search *old = usp_module_finished_search(module, USP_ROLE_DWARF);
    if (!old || !old->found || usp_module_check_unchanged(module, NULL) != USP_OK)
        return USP_OK;
    usp_search *search = usp_alloc(usp_module_allocator(fresh), 1, sizeof *search);
    if (!search)
        return usp_fail_memory(err);
    usp_lazy_publish(&fresh->searches[USP_ROLE_DWARF], search);
    return share_binary(old, search, err);
}

static usp_status make_afresh(usp_module *module, usp_module **fresh, usp_error *err) {
    *fresh = usp_module_create(module->context, &module->spec);
    if (!*fresh)
        return usp_fail_memory(err);
    const usp_search *code = usp_module_finished_search(module, USP_ROLE_CODE);
    usp_status status = code && code->found ? carry_binary_over(code, *fresh, err) : USP_OK;
    if (status == USP_OK)
        status = carry_debug_file_over(module, *fresh, err);
    if (status != USP_OK) {
        usp_module_release(*fresh);
        *fresh = NULL;
    }
    return status;
}

static void release_slot(void *slot, const usp_allocator *allocator) {
    (void)allocator;
    usp_module_release(usp_lazy_peek(slot));
}

/* The module holds a reference to its copy. NULL when memory runs out. */
static usp_lazy *slot_of_copy(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_lazy), NULL, release_slot};
    return usp_module_index(module, &type);
}

/* The module that has taken a stale module's place. The stale one holds a reference to it. */
static usp_lazy *slot_of_successor(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_lazy), NULL, release_slot};
    return usp_module_index(module, &type);
}

/* Makes the module's expired searches again, for `fresh`. If they all fail as before, the old
 * searches count as just made, so that the module stays and keeps its indexes. */
static bool confirm_failures(usp_module *module, usp_module *fresh) {
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++) {
        usp_search *old = usp_lazy_peek(&module->searches[role]);
        if (!old || !usp_search_has_expired(old))
            continue;
        const usp_search *again = usp_module_search(fresh, role);
        if (!again || again->found || again->problem.status != old->problem.status ||
            again->problem.why != old->problem.why)
            return false;
        old->has_skipped_servers = again->has_skipped_servers;
        old->made_at = again->made_at;
    }
    return true;
}

/* Gives the module a successor, unless it proves not to be stale. */
static usp_status replace_if_stale(usp_module *module, usp_lazy *slot, usp_error *err) {
    bool has_changed = usp_module_check_unchanged(module, NULL) != USP_OK;
    if (!has_changed && !usp_module_has_expired_search(module))
        return USP_OK;
    usp_module *fresh = NULL;
    USP_TRY(make_afresh(module, &fresh, err));
    if ((!has_changed && confirm_failures(module, fresh)) || usp_lazy_publish(slot, fresh) != fresh)
        usp_module_release(fresh);
    return USP_OK;
}

/* A running process keeps its first module, and asks again for each profile. So a stale module
 * leads to its successor, and only the last of that chain is checked. */
usp_status usp_module_renew(usp_module *module, usp_module **fresh, usp_error *err) {
    while (!module->given) {
        usp_lazy *slot = slot_of_successor(module);
        if (!slot)
            return usp_fail_memory(err);
        bool is_latest = !usp_lazy_peek(slot);
        if (is_latest)
            USP_TRY(replace_if_stale(module, slot, err));
        if (usp_lazy_peek(slot))
            module = usp_lazy_peek(slot);
        if (is_latest)
            break;
    }
    *fresh = usp_module_retain(module);
    return USP_OK;
}

usp_module *usp_module_existing_copy(usp_module *module) {
    usp_lazy *slot = slot_of_copy(module);
    return slot ? usp_lazy_peek(slot) : NULL;
}

static usp_status open_again(usp_module *module, usp_module **copy, usp_error *err) {
    const usp_binary *binary = module->given;
    *copy = usp_module_create(module->context, &module->spec);
    if (!*copy)
        return usp_fail_memory(err);
    usp_status status =
        usp_binary_open_part(binary->file, binary->bytes, binary->path, NULL, &(*copy)->given, err);
    if (status != USP_OK) {
        usp_module_release(*copy);
        *copy = NULL;
    }
    return status;
}

usp_status usp_module_copy(usp_module *module, usp_module **copy, usp_error *err) {
    usp_lazy *slot = slot_of_copy(module);
    if (!slot)
        return usp_fail_memory(err);
    if (!usp_lazy_peek(slot)) {
        USP_TRY((module->given ? open_again : make_afresh)(module, copy, err));
        if (usp_lazy_publish(slot, *copy) != *copy)
            usp_module_release(*copy);
    }
    *copy = usp_module_retain(usp_lazy_peek(slot));
    return USP_OK;
}

/* A file has one mapping for as long as its stamp stays the same. */
static bool has_same_outcome(const usp_search *a, const usp_search *b) {
    if (!a->found || !b->found)
        return !a->found && !b->found && a->problem.status == USP_E_MISSING &&
               b->problem.status == USP_E_MISSING;
    return a->found->bytes.data == b->found->bytes.data && a->is_verified == b->is_verified &&
           strcmp(a->found->path, b->found->path) == 0;
}

bool usp_module_has_same_files(usp_module *copy, usp_module *module) {
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++) {
        const usp_search *of_copy = usp_module_finished_search(copy, role);
        const usp_search *search = of_copy ? usp_module_search(module, role) : NULL;
        if (of_copy && !(search && has_same_outcome(of_copy, search)))
            return false;
    }
    return usp_module_check_unchanged(copy, NULL) == USP_OK;
}
