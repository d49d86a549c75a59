#include "stack/problems.h"

#include "base/text.h"
#include "runtime/table.h"
#include "symbol/problem.h"

static const usp_error shortage = {
    .status = USP_E_MEMORY,
    .why = "memory or descriptors ran out while a module's files were read",
    .offset = USP_NO_OFFSET};

/* The searches for a binary and for its debug file may fail on the same file. */
static void add(usp_problems *problems, const usp_error *error, bool was_announced) {
    if (!error || error->status == USP_OK)
        return;
    for (size_t i = 0; i < problems->count; i++)
        if (usp_errors_are_equal(problems->items[i].error, error))
            return;
    problems->items[problems->count++] = (usp_problem){error, was_announced};
}

static bool has_found_debug_file(usp_module *module) {
    for (usp_role role = USP_ROLE_DWARF; role < USP_ROLE_COUNT; role++) {
        const usp_search *search = usp_module_finished_search(module, role);
        if (search && search->found)
            return true;
    }
    return false;
}

usp_problems usp_module_list_problems(usp_module *module) {
    usp_problems problems = {0};
    const usp_error *of_binary = usp_module_problem(module);
    if (of_binary && (of_binary->status != USP_E_MISSING || !has_found_debug_file(module)))
        add(&problems, of_binary, false);
    for (usp_role role = USP_ROLE_DWARF; role < USP_ROLE_COUNT; role++) {
        const usp_search *search = usp_module_finished_search(module, role);
        if (search && search->found)
            add(&problems, &search->found->damage, false);
        else if (search && search->problem.status != USP_E_MISSING)
            add(&problems, &search->problem, search->has_warned);
    }
    add(&problems, usp_symbol_problem(module), false);
    if (problems.count == 0 && usp_module_has_met_shortage(module))
        add(&problems, &shortage, false);
    return problems;
}

const usp_error *usp_module_problem_at(usp_module *module, size_t index) {
    usp_problems problems = usp_module_list_problems(module);
    return index < problems.count ? problems.items[index].error : NULL;
}

const char *usp_explain_unread_language(usp_module *module, usp_language_access access,
                                        char text[USP_LANGUAGE_REMARK_SIZE]) {
    const usp_runtimes *runtimes =
        access == USP_LANGUAGES_ARE_UNWANTED ? NULL : usp_module_runtimes(module);
    for (size_t i = 0; runtimes && i < runtimes->count; i++) {
        const usp_runtime *runtime = &runtimes->items[i];
        const usp_language *language = runtime->kind->language;
        if (!language || (runtime->has_readable_stacks && access == USP_LANGUAGES_ARE_READ))
            continue;
        if (runtime->has_readable_stacks)
            usp_format(text, USP_LANGUAGE_REMARK_SIZE,
                       "%s frames are missing: they need the process's memory, which a recording "
                       "lacks; 'unspool record' shows them",
                       language->name);
        else
            usp_format(text, USP_LANGUAGE_REMARK_SIZE,
                       "%s frames are missing: those of %s cannot be read, so only native frames "
                       "are shown",
                       language->name, runtime->version);
        return text;
    }
    return NULL;
}
