#include "locate/places.h"

#include "locate/layouts.h"

static const char *keep(usp_places *places, const char *text) {
    return usp_arena_copy(&places->text, text, strlen(text));
}

usp_status usp_places_init(usp_places *places, const usp_allocator *allocator, const char *sysroot,
                           usp_error *err) {
    *places = (usp_places){.text.allocator = allocator, .sysroot = ""};
    if (!sysroot)
        return USP_OK;
    if (usp_path_kind(sysroot) != USP_FILE_FOLDER) {
        usp_status status = usp_fail(err, USP_E_MISSING, "the sysroot is not a folder");
        usp_error_add_subject(err, "%s", sysroot);
        return status;
    }
    places->sysroot = keep(places, sysroot);
    return places->sysroot ? USP_OK : usp_fail_memory(err);
}

void usp_places_deinit(usp_places *places) {
    usp_vector_deinit(places->text.allocator, &places->list);
    usp_arena_deinit(&places->text);
}

usp_status usp_places_add(usp_places *places, const char *place, usp_error *err) {
    usp_file_kind kind = usp_path_kind(place);
    if (kind != USP_FILE_REGULAR && kind != USP_FILE_FOLDER) {
        usp_status status = usp_fail(err, USP_E_MISSING, "no such file or folder of symbols");
        usp_error_add_subject(err, "%s", place);
        return status;
    }
    usp_place added = {kind == USP_FILE_FOLDER ? USP_PLACE_FOLDER : USP_PLACE_FILE,
                       keep(places, place)};
    if (!added.location || !usp_vector_push(places->text.allocator, &places->list, added))
        return usp_fail_memory(err);
    return USP_OK;
}

void usp_places_propose(void *state, const usp_file_request *request, usp_offer_fn *offer,
                        void *search) {
    const usp_places *places = state;
    usp_proposer proposer;
    if (!usp_proposer_init(&proposer, request, offer, search))
        return;
    for (size_t i = 0; i < places->list.count; i++) {
        const usp_place *place = &places->list.items[i];
        if (place->kind == USP_PLACE_FILE ? usp_propose_file(&proposer, place->location)
                                          : usp_propose_in_folder(&proposer, place->location))
            return;
    }
    usp_propose_in_system(&proposer, places->sysroot);
}
