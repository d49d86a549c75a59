#include "module/staleness.h"

#include "module/module_fields.h"

bool usp_module_has_expired_search(usp_module *module) {
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++) {
        const usp_search *search = usp_module_finished_search(module, role);
        if (search && usp_search_has_expired(search))
            return true;
    }
    return false;
}

usp_status usp_module_check_unchanged(usp_module *module, usp_error *err) {
    for (usp_role role = 0; role < USP_ROLE_COUNT; role++) {
        const usp_search *search = usp_module_finished_search(module, role);
        if (search && search->found && usp_mapped_file_has_changed(search->found->file))
            return usp_fail_changed_file(search->found->file, err);
    }
    for (const usp_related_file *related = usp_lazy_peek(&module->related_files); related;
         related = related->next)
        if (usp_mapped_file_has_changed(related->file))
            return usp_fail_changed_file(related->file, err);
    return USP_OK;
}
