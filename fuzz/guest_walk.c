#include "guest_walk.h"

static void name(usp_guest_unwinder *unwinder, uint32_t site) {
    size_t count = 0;
    FUZZ_REQUIRE(usp_guest_unwinder_lookup(unwinder, site, &count, NULL) == USP_OK);
    for (size_t i = 0; i < count; i++) {
        fuzz_use_text(usp_guest_unwinder_result(unwinder, i)->function);
        fuzz_use_text(usp_guest_unwinder_result(unwinder, i)->file);
    }
    FUZZ_REQUIRE(!usp_guest_unwinder_result(unwinder, count));
}

void fuzz_walk_guest(usp_module *module, const usp_guest_state *state) {
    usp_guest_unwinder *unwinder = NULL;
    FUZZ_REQUIRE(usp_guest_unwinder_create(module, NULL, &unwinder, NULL) == USP_OK);
    fuzz_use_text(usp_guest_unwinder_unknown_runtime(unwinder));
    const uint32_t *sites = NULL;
    size_t count = 0;
    usp_end end = USP_END_ROOT;
    FUZZ_REQUIRE(usp_guest_unwinder_walk(unwinder, state, &sites, &count, &end, NULL) == USP_OK);
    for (size_t i = 0; i < count; i++)
        name(unwinder, sites[i]);
    usp_guest_unwinder_destroy(unwinder);
}
