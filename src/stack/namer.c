#include "stack/namer.h"

#include "module/context.h"
#include "module/module_symbols.h"
#include "module/renewal.h"
#include "stack/guest_unwinder.h"
#include "symbol/problem.h"
#include "unwind/table.h"

enum { LONGEST_OWNER_NAME = 255 };

static const char generated_code_name[] = "[anon]";
static const usp_symbol no_symbol = {.function_offset = USP_NO_OFFSET};

usp_status usp_namer_init(usp_namer *namer, usp_context *context, uint32_t flags, usp_error *err) {
    const usp_allocator *allocator = context->allocator;
    *namer = (usp_namer){.allocator = allocator, .module_numbers.allocator = allocator};
    usp_function_names_init(&namer->functions, allocator);
    usp_symbolizer_options options = {.size = sizeof options,
                                      .flags = usp_namer_symbolizer_flags(flags)};
    return usp_symbolizer_create(context, &options, &namer->symbolizer, err);
}

void usp_namer_deinit(usp_namer *namer) {
    usp_symbolizer_destroy(namer->symbolizer);
    usp_function_names_deinit(&namer->functions);
    for (size_t i = 0; i < namer->modules.count; i++) {
        usp_module_release(namer->modules.items[i].fresh);
        usp_module_release(namer->modules.items[i].given);
    }
    usp_vector_deinit(namer->allocator, &namer->modules);
    usp_map_deinit(&namer->module_numbers);
    usp_vector_deinit(namer->allocator, &namer->calls);
    *namer = (usp_namer){0};
}

/* Replaces `*fresh` with the provisional copy of the module, whose indexes are already built. A
 * copy that has met a problem is not taken: which problem a module keeps depends on the order of
 * the look-ups, and a missing file may have come since. */
static void take_over_copy(usp_module *given, usp_module **fresh) {
    usp_module *copy = usp_module_existing_copy(given);
    if (!copy || usp_symbol_problem(copy) || usp_symbol_problem(*fresh) ||
        !usp_module_has_same_files(copy, *fresh))
        return;
    usp_module_release(*fresh);
    *fresh = usp_module_retain(copy);
}

usp_status usp_namer_consult(usp_namer *namer, usp_module *given, usp_module **module,
                             usp_error *err) {
    usp_map_value *number = usp_map_insert(&namer->module_numbers, (uintptr_t)given);
    if (!number)
        return usp_fail_memory(err);
    if (number->number == 0) {
        usp_module *fresh = NULL;
        if (!usp_vector_reserve(namer->allocator, &namer->modules, namer->modules.count + 1))
            return usp_fail_memory(err);
        USP_TRY((namer->is_provisional ? usp_module_copy : usp_module_renew)(given, &fresh, err));
        if (!namer->is_provisional)
            take_over_copy(given, &fresh);
        namer->modules.items[namer->modules.count++] =
            (usp_consulted_module){usp_module_retain(given), fresh};
        number->number = namer->modules.count;
    }
    *module = namer->modules.items[number->number - 1].fresh;
    return USP_OK;
}

static usp_name_style style_of(usp_module *module) {
    if (!module)
        return USP_NAME_AS_SHOWN;
    const usp_search *pdb = usp_module_finished_search(module, USP_ROLE_PDB);
    return pdb && pdb->found ? USP_NAME_FROM_PDB : USP_NAME_FROM_LINKER;
}

static bool number_function(usp_namer *namer, usp_module *module, const usp_symbol *symbol,
                            uint32_t *function) {
    bool has_start =
        module && !(symbol->flags & USP_SYMBOL_INLINED) && symbol->function_offset != USP_NO_OFFSET;
    if (has_start && module == namer->last_module &&
        symbol->function_offset == namer->last_function_offset) {
        *function = namer->last_function;
        return true;
    }
    if (!usp_function_names_add(&namer->functions, symbol->function, style_of(module), function))
        return false;
    if (has_start) {
        namer->last_module = module;
        namer->last_function_offset = symbol->function_offset;
        namer->last_function = *function;
    }
    return true;
}

static usp_status add_call(usp_namer *namer, usp_module *module, const usp_symbol *symbol,
                           usp_error *err) {
    usp_call call = {USP_NO_FUNCTION, *symbol};
    bool has_memory =
        (!symbol->function || number_function(namer, module, symbol, &call.function)) &&
        usp_vector_push(namer->allocator, &namer->calls, call);
    return has_memory ? USP_OK : usp_fail_memory(err);
}

static usp_status name_in_module(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                                 usp_error *err) {
    USP_TRY(usp_namer_consult(namer, entry->owner.module, &naming->module, err));
    naming->owner_name = usp_module_name(naming->module);
    const usp_looked_up *known = namer->looked_up;
    if (known && known->symbols && known->module == naming->module &&
        known->place == entry->place) {
        for (size_t i = 0; i < known->count; i++)
            USP_TRY(add_call(namer, naming->module, &known->symbols[i], err));
        return USP_OK;
    }
    size_t count = 0;
    USP_TRY(usp_symbolizer_lookup(namer->symbolizer, naming->module, entry->place, &count, err));
    for (size_t i = 0; i < count; i++)
        USP_TRY(add_call(namer, naming->module, usp_symbolizer_result(namer->symbolizer, i), err));
    return USP_OK;
}

static usp_status name_in_kernel(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                                 usp_error *err) {
    usp_kernel_code *kernel = entry->owner.kernel;
    const usp_mapping *part = usp_address_space_mapping_at(kernel->space, entry->place);
    naming->owner_name = part ? usp_module_name(part->module) : USP_KERNEL_NAME;
    naming->offset = kernel->hides_addresses ? 0 : naming->offset - (part ? part->origin : 0);
    usp_symbol symbol = no_symbol;
    USP_TRY(usp_kernel_code_find(kernel, entry->place, &symbol.function, err));
    namer->lacks_kernel_names = kernel->names.entries.count == 0;
    return symbol.function ? add_call(namer, NULL, &symbol, err) : USP_OK;
}

static usp_status name_in_jit(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                              usp_error *err) {
    (void)namer, (void)entry, (void)err;
    naming->owner_name = generated_code_name;
    return USP_OK;
}

static usp_status name_in_jit_function(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                                       usp_error *err) {
    const usp_jit_code *code = entry->owner.jit_function;
    const usp_jit_line *line = usp_jit_code_line_at(code, entry->place);
    usp_symbol symbol = no_symbol;
    symbol.function = code->name;
    if (line && line->file[0]) {
        symbol.file = line->file;
        symbol.line = line->line;
    }
    naming->owner_name = generated_code_name;
    return code->name[0] ? add_call(namer, NULL, &symbol, err) : USP_OK;
}

static usp_status name_in_guest(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                                usp_error *err) {
    usp_guest_unwinder *guest = entry->owner.guest;
    uint32_t site = (uint32_t)entry->place;
    if (usp_guest_site_offset(guest, site, &naming->offset)) {
        USP_TRY(usp_namer_consult(namer, usp_guest_unwinder_module(guest), &naming->module, err));
        naming->owner_name = usp_module_name(naming->module);
    }
    size_t count = 0;
    USP_TRY(usp_guest_unwinder_lookup(guest, site, &count, err));
    for (size_t i = 0; i < count; i++)
        USP_TRY(add_call(namer, naming->module, usp_guest_unwinder_result(guest, i), err));
    return USP_OK;
}

static usp_status name_in_language(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                                   usp_error *err) {
    usp_language_call_text text =
        usp_languages_describe(entry->owner.languages, (uint32_t)entry->place);
    usp_symbol symbol = no_symbol;
    symbol.function = text.function;
    symbol.file = text.file;
    symbol.line = text.line;
    symbol.flags = text.is_inlined ? USP_SYMBOL_INLINED : 0;
    naming->language = text.language;
    naming->owner_name = text.language ? text.language->owner_name : generated_code_name;
    naming->offset = 0;
    return add_call(namer, NULL, &symbol, err);
}

static usp_status name_as_given(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                                usp_error *err) {
    (void)naming;
    usp_symbol symbol = no_symbol;
    symbol.function = entry->owner.name;
    return add_call(namer, NULL, &symbol, err);
}

static usp_status name_nothing(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                               usp_error *err) {
    (void)namer, (void)entry, (void)err;
    naming->owner_name = "[unknown]";
    return USP_OK;
}

usp_status usp_namer_name(usp_namer *namer, const usp_entry *entry, usp_naming *naming,
                          usp_error *err) {
    static usp_status (*const name_by_kind[])(usp_namer *, const usp_entry *, usp_naming *,
                                              usp_error *) = {
        [USP_OWNER_UNKNOWN] = name_nothing,
        [USP_OWNER_MODULE] = name_in_module,
        [USP_OWNER_KERNEL] = name_in_kernel,
        [USP_OWNER_JIT] = name_in_jit,
        [USP_OWNER_JIT_FUNCTION] = name_in_jit_function,
        [USP_OWNER_GUEST] = name_in_guest,
        [USP_OWNER_LANGUAGE] = name_in_language,
        [USP_OWNER_NAME] = name_as_given,
        [USP_OWNER_GAP] = name_nothing,
    };
    *naming = (usp_naming){.offset = entry->place};
    namer->calls.count = 0;
    USP_TRY(name_by_kind[entry->kind](namer, entry, naming, err));
    naming->calls = namer->calls.items;
    naming->call_count = namer->calls.count;
    return USP_OK;
}

usp_symbol *usp_namer_copy_calls(usp_namer *namer, const usp_naming *naming, usp_arena *arena) {
    usp_symbol *symbols = usp_arena_alloc(arena, naming->call_count, sizeof *symbols);
    for (size_t i = 0; symbols && i < naming->call_count; i++) {
        const usp_call *call = &naming->calls[i];
        symbols[i] = call->symbol;
        if (call->function != USP_NO_FUNCTION)
            symbols[i].function = usp_function_full_name(&namer->functions, call->function);
        if (!usp_keep_symbol_text(&symbols[i], arena))
            return NULL;
    }
    return symbols;
}

const char *usp_fallback_name(const char *owner_name, uint64_t offset,
                              char text[USP_FALLBACK_NAME_SIZE]) {
    /* A stripped binary needs thousands of these, and printf would take most of their time. */
    size_t length = (size_t)usp_min(strlen(owner_name), LONGEST_OWNER_NAME);
    memcpy(text, owner_name, length);
    memcpy(text + length, "+0x", strlen("+0x"));
    length += strlen("+0x");
    unsigned digit_count = 1;
    while (digit_count < 2 * sizeof offset && offset >> 4 * digit_count)
        digit_count++;
    while (digit_count-- > 0)
        text[length++] = "0123456789abcdef"[offset >> 4 * digit_count & 0xf];
    text[length] = '\0';
    return text;
}

bool usp_is_function_entry(usp_module *module, uint64_t function_offset) {
    if (function_offset == USP_NO_OFFSET)
        return false;
    const usp_symbol_table *table = usp_module_symbol_table(module);
    usp_function_symbol symbol;
    bool has_symbol = table && usp_symbol_table_find(table, function_offset, &symbol);
    return !has_symbol || !symbol.name || !strstr(symbol.name, ".cold");
}

usp_function_bounds usp_unnamed_function_bounds(usp_module *module, uint64_t offset) {
    const usp_binary *binary = module ? usp_module_file(module, USP_ROLE_CODE) : NULL;
    const usp_arch *arch = binary ? usp_arch_of(binary->cpu) : NULL;
    usp_rule_query query = {.module = module, .arch = arch, .pc = offset, .is_exact = true};
    usp_function_bounds bounds;
    bool is_known = arch && usp_find_function_bounds(&query, &bounds.start, &bounds.end);
    return is_known ? bounds : (usp_function_bounds){offset, offset + 1};
}
