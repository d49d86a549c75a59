#include "symbol/problem.h"

#include "base/allowance.h"

static void deinit_slot(void *slot, const usp_allocator *allocator) {
    usp_free(allocator, usp_lazy_peek(slot));
}

static usp_lazy *slot_of(usp_module *module) {
    static const usp_index_type type = {sizeof(usp_lazy), NULL, deinit_slot};
    return usp_module_index(module, &type);
}

const usp_error *usp_symbol_problem(usp_module *module) {
    usp_lazy *slot = slot_of(module);
    return slot ? usp_lazy_peek(slot) : NULL;
}

void usp_note_symbol_problem(usp_module *module, const usp_error *err) {
    if (usp_error_is_shortage(err))
        usp_module_note_shortage(module);
    usp_lazy *slot = slot_of(module);
    if (!slot || usp_lazy_peek(slot))
        return;
    usp_error *copy = usp_alloc(usp_module_allocator(module), 1, sizeof *copy);
    if (!copy)
        return;
    *copy = *err;
    if (usp_lazy_publish(slot, copy) != copy)
        usp_free(usp_module_allocator(module), copy);
}

void usp_note_allowance_spent(usp_module *module, const usp_binary *file) {
    usp_error err;
    usp_fail(&err, USP_E_LIMIT,
             "its debug data would be read more than " USP_DIGITS_OF(
                 USP_ALLOWED_PASSES) " times over, so the rest is left out");
    usp_error_add_subject(&err, "%s", file->path);
    usp_note_symbol_problem(module, &err);
}
