/* The places that the user named, and the order in which a file is looked for in them and in the
 * system's own. Only proposes paths: module/search.h judges the files. */
#ifndef USP_LOCATE_PLACES_H
#define USP_LOCATE_PLACES_H

#include "module/search.h"

typedef enum usp_place_kind {
    USP_PLACE_FILE,
    USP_PLACE_FOLDER, /* flat, or any kind of store */
} usp_place_kind;

typedef struct usp_place {
    usp_place_kind kind;
    const char *location;
} usp_place;

typedef struct usp_places {
    usp_arena text;
    const char *sysroot; /* "" if none */
    USP_VECTOR(usp_place) list;
} usp_places;

/* `sysroot` may be NULL. Deinitialise it after a failure too. */
usp_status usp_places_init(usp_places *places, const usp_allocator *allocator, const char *sysroot,
                           usp_error *err);
void usp_places_deinit(usp_places *places);
usp_status usp_places_add(usp_places *places, const char *place, usp_error *err);

/* A locator's `propose`, whose state is a usp_places. */
void usp_places_propose(void *places, const usp_file_request *request, usp_offer_fn *offer,
                        void *search);

static inline const usp_places *usp_locator_places(const usp_locator *locator) {
    return locator->state;
}

#endif
